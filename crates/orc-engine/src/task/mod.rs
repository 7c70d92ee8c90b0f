//! Takes one leased task from its sync to its decision, and returns the outcome. It never changes
//! the task's state.
//!
//! [`run`] is the whole path: `sync` finds the start point, `local` or `remote` runs a worker,
//! `attempt` stores its patch set, and `judge` screens it, verifies it and decides.

mod assignment;
mod attempt;
mod context;
mod earlier_work;
mod ending;
mod judge;
mod local;
mod regression;
mod remote;
mod review;
mod run;
mod salvage;
mod screen;
mod sync;
mod test_changes;
mod work;

pub use self::judge::proposal_waits;
pub use self::remote::recall;
pub use self::run::{judge_client_work, judge_user_work, run};
pub use self::salvage::salvage;
pub use self::test_changes::check_patch_set;
pub use self::work::Work;
