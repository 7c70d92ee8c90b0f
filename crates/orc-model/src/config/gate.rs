//! The `[gate]` table: what work must pass before it lands.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::patterns::Patterns;
use super::protected::ProtectedPaths;
use super::values::CommandLine;

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Gate {
    /// Who decides that work may land.
    pub approval: Approval,
    /// The agent that reviews work.
    ///
    /// Default: `run.agent`.
    pub reviewer: Option<String>,
    /// A task that changes a matching file waits for `orc decide`. Letter case does not matter, and
    /// a path may start with its repo's name. Files that can make code run on your machine or in CI
    /// are always protected.
    #[schemars(with = "Patterns")]
    pub protected: ProtectedPaths,
    /// Commands that must pass before a base branch moves. They run in a folder that holds all the
    /// repos.
    pub checks: Vec<CommandLine>,
    /// How many times failed checks run again before the failure counts.
    ///
    /// Default: only if orc can name the tests that failed. They then run once more, or up to three
    /// times while each run fails in other tests.
    pub retries: Option<u8>,
    /// What happens when a change passes only because it has changed the tests.
    pub tests: TestGuard,
    /// What happens to a task whose work conflicts with what has landed since it started.
    pub on_conflict: OnConflict,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TestGuard {
    /// orc reads no test names, and does not run the target's tests.
    Off,
    /// The evidence shows it, and the change lands.
    Report,
    /// It goes back to the worker, or to a reviewer if the worker has declared it.
    #[default]
    Guard,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OnConflict {
    /// The task is blocked, and waits for you.
    Block,
    /// A worker sees both sides, and redoes the task on the new base. Tasks on the same files take
    /// turns.
    #[default]
    Rework,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Approval {
    /// Work that passes the checks is approved.
    #[default]
    Checks,
    /// A reviewing agent must approve it as well.
    Agent,
    /// Work waits for `orc decide`.
    Human,
}
