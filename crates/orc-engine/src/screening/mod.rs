//! Judges a change before any check runs: by its files, by the repo's hooks, and by who has to
//! approve it.

mod approval;
pub mod hooks;
pub mod ignored_files;
mod lint;
mod lint_scan;
pub mod message;
mod problem;
pub mod problems;
mod unfinished;

pub use self::approval::{needs_person, sensitive_change};
pub use self::message::message_through_hooks;
pub use self::problems::{Problem, problems, problems_in_files, waits_for_problems};
