//! The gate: the only code that moves a target branch.
//!
//! There is one way to land. The task queue, a flow, a flow's pull requests, a replay and the revert
//! of a task each build [candidates](candidate::Candidate).
//! [`evaluate`](evaluate::evaluate) checks them under the
//! [`GateLock`], and is the only source of a [`Cleared`](evaluate::Cleared).
//! [`journal::land`] takes nothing else, and makes every move: local, by a push, or by a merge on
//! a forge. `clippy.toml` bans those three calls everywhere else.

mod candidate;
mod checks;
mod decision;
mod evaluate;
mod flow;
mod flow_candidate;
mod flow_spans;
mod forge;
mod forge_merges;
mod hooks;
mod integrate;
mod journal;
mod local_commits;
mod lock;
mod past_moves;
mod push_guard;
mod queue;
mod readiness;
mod replace;
mod report;
mod revert_task;
mod rounds;
mod test_changes;

pub use self::decision::changed_files;
pub use self::flow::land_flow;
pub use self::forge::{check_proposals, land_pulls};
pub use self::journal::reconcile;
pub use self::local_commits::{
    describe_landed, describe_unrelated, local_commits, unrelated_error,
};
pub use self::lock::GateLock;
pub use self::queue::{QueuedTask, Report, land_queued};
pub use self::readiness::{LandOptions, refuse_unready};
pub use self::replace::{Replacement, replace_branch};
pub use self::report::Landed;
pub use self::revert_task::{Revert, RevertOutcome, revert_task};
