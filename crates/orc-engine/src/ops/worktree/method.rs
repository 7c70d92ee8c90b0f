//! The methods that a client can call, and the autonomy that each needs.

use orc_model::config::Autonomy;
use strum::{Display, EnumIter, EnumString};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumIter, EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Method {
    CreateWorktree,
    GetWorktree,
    ListWorktrees,
    ReadFile,
    ProposeDiff,
    WriteFile,
    RunCommand,
    Commit,
    UpdateWorktree,
    SubmitPatchSet,
    Evaluate,
    Decide,
    GateMerge,
    CleanupWorktree,
    AddTask,
    AnswerTask,
    EditTask,
    StopTask,
    RetryTask,
    ListTasks,
    Status,
    Report,
}

impl Method {
    /// Returns the lowest autonomy at which the method may be called.
    pub(super) fn level(self) -> Autonomy {
        use Method::*;
        match self {
            Commit | GateMerge => Autonomy::L3,
            // An answer directs a worker, as the text of a new task does.
            AnswerTask => Autonomy::L2,
            WriteFile | RunCommand | UpdateWorktree | SubmitPatchSet | Evaluate | AddTask
            | EditTask | StopTask | RetryTask => Autonomy::L2,
            CreateWorktree | GetWorktree | ListWorktrees | ReadFile | ProposeDiff | Decide
            | CleanupWorktree | ListTasks | Status | Report => Autonomy::L1,
        }
    }
}
