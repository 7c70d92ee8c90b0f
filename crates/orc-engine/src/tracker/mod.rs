//! Talks to the user's beads trackers, for a sync and for a run.

mod bd;
mod claim;

pub use self::bd::{Tracker, lock_file, over_limit_error, too_large_error, viewer};
pub use self::claim::claim;
