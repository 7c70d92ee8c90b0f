//! Judges a change by what it holds, before any check runs: its files, the repo's hooks, and who has to approve it.

mod approval;
pub mod hooks;
pub mod ignored_files;
mod lint;
pub mod message;
mod problem;
pub mod problems;
mod unfinished;

pub use self::approval::needs_person;
pub use self::message::message_through_hooks;
pub use self::problems::{Problem, problems, problems_in_files, waits_for_problems};
