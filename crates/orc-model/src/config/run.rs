//! The tables that say which agents run, and within which limits.

use std::collections::BTreeMap;
use std::num::{NonZeroU32, NonZeroU64};
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

use super::nomad::RunnerKind;
use super::prices::Prices;
use super::values::{CommandLine, Dollars, Period};
use crate::roles::Template;

/// How far a worker's result may go without a person.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Deserialize,
    Serialize,
    Display,
    EnumString,
    JsonSchema,
)]
#[strum(ascii_case_insensitive)]
pub enum Autonomy {
    /// No worker runs.
    L0,
    /// A worker reads the code and proposes a diff.
    L1,
    /// A worker writes and tests, and its work waits for your approval.
    L2,
    /// A worker's result lands if it passes the gate.
    #[default]
    L3,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Run {
    /// The agent that works on tasks. `orc run --agent` overrides it, and a task's own agent
    /// overrides both.
    pub agent: String,
    /// The agents that take over, in this order, while an agent is at its usage limit or has no
    /// credit left. A task that names its own agent waits for that one.
    pub fallback: Vec<String>,
    /// Where attempts and checks run. `--runner` overrides it.
    pub runner: RunnerKind,
    /// How many tasks are worked on at once. `--workers` overrides it.
    pub workers: NonZeroU32,
    /// How many attempts a task gets to pass its checks before it is blocked.
    pub attempts: NonZeroU32,
    /// The time limit for each worker, `setup` command or check.
    pub timeout: Period,
    /// The time limit for a git command that waits on a remote or a signing program.
    pub git_timeout: Period,
    /// How far work goes without you. `--autonomy` overrides it.
    pub autonomy: Autonomy,
    /// How long a worker may print nothing before it is stopped.
    pub silence: Period,
    /// The length of the first pause after a rate limit.
    pub backoff: Period,
    /// The most dollars that all agents together may spend.
    pub budget_usd: Option<Dollars>,
    /// The most tokens that all agents together may use.
    pub budget_tokens: Option<NonZeroU64>,
    /// How many levels deep workers may split a task into children. 0 forbids splitting.
    pub max_depth: u32,
    /// How many children a task may have.
    pub max_children: u32,
}

impl Default for Run {
    fn default() -> Self {
        Self {
            agent: "claude".into(),
            fallback: Vec::new(),
            runner: RunnerKind::Local,
            workers: const { NonZeroU32::new(4).unwrap() },
            attempts: const { NonZeroU32::new(3).unwrap() },
            timeout: Period::minutes(45),
            git_timeout: Period::minutes(2),
            autonomy: Autonomy::default(),
            silence: Period::minutes(15),
            backoff: Period(Duration::from_secs(5)),
            budget_usd: None,
            budget_tokens: None,
            max_depth: 3,
            max_children: 20,
        }
    }
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Agent {
    /// The command that starts the agent. In an array, a relative path to the program starts at the
    /// workspace's root. All other relative paths start at the worker's tree.
    ///
    /// Default: none; for a built-in agent, the program of the same name.
    pub command: Option<CommandLine>,
    /// Arguments to append to the command.
    pub args: Vec<String>,
    /// Environment variables to set for the agent, and for no other job. A value such as
    /// `"$OPENAI_API_KEY"` is taken from your environment.
    pub env: BTreeMap<String, String>,
    /// The hosts that the agent needs for its model, written as in `sandbox.network`. No check
    /// reaches them.
    ///
    /// Default: none; a built-in agent always reaches the endpoint that its own settings name.
    pub hosts: Option<Vec<crate::sandbox::HostRule>>,
    /// What the agent's tokens cost, if it reports no cost itself. `run.budget_usd` needs this for
    /// `codex` and `gemini`.
    pub prices: Option<Prices>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RoleKeys {
    /// The agent for this role. `--agent` and a task's own agent override it.
    ///
    /// Default: `run.agent`.
    pub agent: Option<String>,
    /// A Jinja template for the role's instructions. It may use the variables `repo`, `repoPath`,
    /// `siblingRepos`, `crossRepoContract`, and `default`, which holds the built-in text.
    ///
    /// Default: built in.
    #[schemars(with = "Option<String>")]
    pub prompt: Option<Template>,
}
