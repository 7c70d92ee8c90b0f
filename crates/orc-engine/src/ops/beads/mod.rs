//! Imports tasks from a beads backlog, and writes back what became of them.

mod backlog;
mod changes;
mod edit;
mod export;
mod import;
mod pending;
mod placement;
mod reading;
mod send;
mod sync;

pub use self::export::export;
pub use self::import::{Imported, import};
pub use self::reading::{read_file, read_stream};
pub use self::send::{Refusal, Sent};
pub use self::sync::{Synced, sync};
