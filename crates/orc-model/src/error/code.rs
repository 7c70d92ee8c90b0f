//! The stable codes of errors.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter};

/// The kind of an error, for programs. `--json` and MCP show it in snake case, so a variant keeps
/// its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display, EnumIter)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Code {
    // Mistakes in a command or a request.
    Usage,
    InvalidParams,
    MalformedRequest,
    UnknownMethod,
    UnknownPage,
    Protocol,
    AmbiguousId,
    BadBranch,
    BadPriority,
    BadTitle,
    EmptyNote,
    Filter,
    TooLarge,
    Cycle,
    ChooseFlow,
    ChooseRepos,
    NotPermitted,

    // The command was stopped, or waits for a confirmation.
    Interrupted,
    Cancelled,
    Aborted,
    Confirm,
    Declined,
    Editor,

    // Something that was named does not exist.
    NotFound,
    UnknownAgent,
    UnknownComment,
    UnknownDecision,
    UnknownFile,
    UnknownFlow,
    UnknownPatchSet,
    UnknownPull,
    UnknownRepo,
    UnknownSaved,
    UnknownTask,
    UnknownWorktree,
    NoFile,
    NoFlow,
    NoPatchSet,
    NoRepo,
    NoRepoHere,
    NoSuchFolder,

    // The configuration.
    Config,
    ConfigChanged,
    ConfigExists,
    ConfigMissing,
    UntrustedConfig,

    // The machine and its files.
    Io,
    DiskFull,
    Unreadable,
    DamagedFile,
    Locked,
    NoHome,
    NoSandbox,
    NotAFile,
    NotEmpty,
    NotText,
    PathRefused,
    Doctor,
    Version,
    Internal,

    // The store.
    Store,
    StoreDamage,
    StoreLost,
    StoreTooNew,
    OwnStore,

    // Git and its repos.
    Git,
    GitTimeout,
    NoGit,
    NoCommits,
    DubiousOwnership,
    Checkout,
    CheckedOut,
    Commit,
    Conflict,
    Hook,
    Signing,
    Push,
    RemoteAhead,
    LocalCommits,
    Submodule,
    SubmoduleUnpushed,
    ChangedScript,

    // Agents and their results.
    AgentAccount,
    AgentAuth,
    AgentMissing,
    AgentModel,
    AgentUnreachable,
    RateLimit,
    Budget,
    NoPrices,
    Autonomy,
    Malformed,
    Reviewer,
    Review,
    OutOfScope,
    Unfinished,

    // Tasks, and the trees in which they are worked on.
    WrongState,
    WrongRepo,
    WrongWorktree,
    TaskNotReady,
    NoChange,
    HasChanges,
    NestedWork,
    Snapshot,
    TreeLost,
    Setup,
    Denied,
    Superseded,
    Loose,

    // Plans and flows.
    Plan,
    TwoPlans,
    ContractChanged,
    FlowBusy,
    FlowExists,
    FlowGone,
    FlowOver,
    ForeignSession,
    RepoNotInFlow,
    Incomplete,
    QaFailed,
    Blame,
    Unlanded,

    // Decisions, checks and landing.
    Decision,
    StaleDecision,
    PendingReview,
    NotShip,
    Checks,
    ChecksCannotFail,
    ChecksCannotRun,
    Gate,
    Changed,
    Landing,
    LandingWithdrawn,
    Withdrawn,
    NothingToEvict,
    NotLanded,
    Target,
    TargetMoving,
    TestsChanged,
    Collision,
    Refused,

    // Forges and pull requests.
    Forge,
    ForgeAuth,
    NoForge,
    NoToken,
    BodyTooLong,
    Ci,
    Draft,
    HasPulls,
    MergeRefused,
    Merged,
    NotMerged,
    NotReady,
    NotShipped,
    OverBudget,
    PullChanged,
    PullClosed,
    Retargeted,
    Stack,
    UnrelatedPulls,

    // The beads tracker.
    BadBead,
    Bd,
    BdTimeout,
    NoBd,
    NoTracker,
    IdTaken,
    Sync,

    // Services and their ports.
    NoServices,
    NotUp,
    NoPort,
    Port,
    NoDocker,
    ComposeDown,
    #[serde(rename = "keeper")]
    #[strum(serialize = "keeper")]
    ServiceClient,

    // Nomad and its nodes.
    Nomad,
    Node,
    NodeLost,
    Tls,
    Unplaced,
}

impl Code {
    /// Returns whether the fault affects all tasks alike, as a full disk or Ctrl-C does.
    ///
    /// Such an error ends the whole run, and no task is blocked for it.
    pub fn stops_everything(self) -> bool {
        matches!(
            self,
            Self::Interrupted | Self::ConfigChanged | Self::DiskFull | Self::Store | Self::Nomad
        )
    }
}

#[cfg(test)]
mod tests {
    use strum::IntoEnumIterator;

    use super::*;

    #[test]
    fn a_code_is_spelled_alike_in_json_and_in_text() {
        for code in Code::iter() {
            assert_eq!(serde_json::json!(code), code.to_string());
        }
    }

    #[test]
    fn a_variant_with_a_plainer_name_keeps_its_published_code() {
        assert_eq!(Code::ServiceClient.to_string(), "keeper");
    }
}
