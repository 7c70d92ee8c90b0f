//! What every system tells about a process.

use std::time::Duration;

pub struct Status {
    /// The start of its program's file name.
    pub name: String,
    /// Whether it only waits for its parent to collect it.
    pub has_ended: bool,
    pub age: Duration,
}
