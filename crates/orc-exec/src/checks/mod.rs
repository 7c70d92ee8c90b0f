//! Runs `setup` and the checks on exact commits.

mod copies;
mod counting;
mod execute;
mod hooks;
mod run;
mod scripts;
mod subject;
mod trial;
pub mod wrapper;
mod written_files;

pub(crate) use self::execute::execute;
pub use self::execute::{EXCERPT, set_up};
pub use self::run::{run_all, run_here};
pub use self::subject::{CheckSet, Subject, Trees};
pub use self::trial::{Spoiled, Trial, TrialCaches, run_trial};
