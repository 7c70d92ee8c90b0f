//! What the store holds, in the shapes that `--json` prints.
//!
//! The doc comments of types that derive `JsonSchema` appear in the schemas of the MCP tools.

mod attempt;
mod check;
mod event;
mod flow;
mod patch_set;
mod question;
mod run;
mod task;
mod worktree;

pub use self::attempt::{Attempt, Outcome, RemoteJob, Role};
pub use self::check::{CheckEnd, CheckResult, CheckRun, FlakyTest};
pub use self::event::{Event, EventKind};
pub use self::flow::{Flow, FlowStatus, Part, Phase};
pub use self::patch_set::{Decision, PatchSet, Saved};
pub use self::question::{Answer, Question};
pub use self::run::{Pause, Run, RunError, RunState};
pub use self::task::{Note, Scope, Step, Task};
pub use self::worktree::{Worktree, WorktreeStatus};
