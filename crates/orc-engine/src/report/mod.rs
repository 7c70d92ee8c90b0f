//! Records each run, and gathers the report of what has happened since some point.

mod gather;
pub mod runs;

pub use self::gather::{gather, to_markdown};
