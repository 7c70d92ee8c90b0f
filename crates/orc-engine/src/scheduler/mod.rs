//! Picks the tasks to work on and to land, and turns what comes of that into their next state.
//!
//! `dispatch` is the loop of `orc run`. `settle` is the one place where the outcome of a worker, of
//! the checks or of the gate changes a task.

mod causes;
mod denied;
mod dispatch;
mod holds;
pub mod notify;
mod options;
mod pick;
mod preflight;
mod prune;
mod retries;
mod settle;
mod steps;
mod threads;

pub use self::denied::{Release, release_denied};
pub use self::dispatch::work_through;
pub use self::options::Options;
pub use self::preflight::check_agents;
pub use self::steps::{judge_client_work, judge_user_work, land_queued};
