//! The settings of `orc.toml`, with their defaults.
//!
//! The comments on keys are the configuration reference. A default that is no plain value goes in a last paragraph
//! that starts with `Default:`.

mod ignored_keys;
pub mod nomad;
mod parse;
mod protected;
mod repo;
mod schema;
pub mod services;
mod values;

use std::collections::BTreeMap;
use std::num::{NonZeroU32, NonZeroU64};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

pub use self::parse::{Invalid, Layer, merge};
pub use self::protected::ProtectedPaths;
use self::repo::RepoKeys;
pub use self::repo::{ForgeKind, Landing, RepoSettings, Strategy};
pub use self::schema::schema;
pub use self::values::{CommandLine, Dollars, Patterns, Period, Size};
use crate::names::RepoName;
use crate::roles::{Inputs, Role, Template};

/// orc reads your defaults from `~/.config/orc/config.toml` (it honours `XDG_CONFIG_HOME`), then `orc.toml` at the root
/// of the workspace or lone repo. The second wins key by key; a list replaces a list. Both are optional, and `orc init`
/// writes a first `orc.toml`. An unknown key is an error that gives its line.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// How tasks are worked on.
    pub run: Run,
    /// Defines an agent, or adjusts a built-in one: `claude`, `codex`, `gemini` or `opencode`.
    pub agents: BTreeMap<String, Agent>,
    /// The settings of all repos.
    repo: RepoKeys,
    /// The settings of the repo in the folder `NAME`. A key here replaces the one in `[repo]`.
    repos: BTreeMap<RepoName, RepoKeys>,
    /// What work must pass before it lands.
    pub gate: Gate,
    /// What members have in an `orc.toml` of their own.
    #[serde(skip)]
    pub members: BTreeMap<RepoName, Config>,
    /// What workers, `setup`, checks and services may reach, beyond the defaults.
    ///
    /// A path may start with `~` or a variable, as in `"$SSH_AUTH_SOCK"`; a relative one starts at the workspace's
    /// root. A path that passes through a symlink in a writable folder grants nothing, as a job could have made that
    /// link.
    pub sandbox: Sandbox,
    /// Pull requests.
    pub ship: Ship,
    /// The agent and the instructions of a role.
    pub roles: BTreeMap<Role, RoleKeys>,
    /// The QA phase of a flow.
    pub qa: Qa,
    /// The trees that are kept for workers and checks.
    pub pool: Pool,
    /// Placing attempts and checks on a Nomad cluster.
    pub nomad: nomad::Nomad,
    /// Commands of your own that orc calls.
    pub hooks: Hooks,
    /// A service of a flow's environment.
    ///
    /// It has its own port as `PORT`, and must listen there on `127.0.0.1`. Services, probes and the checks that run
    /// against them have every port as `ORC_PORT_<NAME>`: `web-app` gives `ORC_PORT_WEB_APP`.
    pub services: BTreeMap<String, services::Service>,
    /// How a flow's environment runs.
    pub env: services::Environment,
    /// The text of the last file that was read, and the settings in it that loosen the sandbox.
    #[serde(skip)]
    pub source: String,
    #[serde(skip)]
    pub loosening: Vec<String>,
    /// All the files that were read, as one.
    #[serde(skip)]
    pub effective: String,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Sandbox {
    /// Whether jobs are confined. With `false`, they have all your rights.
    pub enabled: bool,
    /// More paths to write and read, hidden ones below them included. A missing one is made as a folder.
    pub writable: Vec<String>,
    /// Exceptions to what is hidden.
    pub readable: Vec<String>,
    /// More paths to hide.
    pub hidden: Vec<String>,
    /// Unix sockets, or folders of them, that jobs may connect to.
    pub sockets: Vec<String>,
}

impl Default for Sandbox {
    fn default() -> Self {
        Self {
            enabled: true,
            writable: Vec::new(),
            readable: Vec::new(),
            hidden: Vec::new(),
            sockets: Vec::new(),
        }
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Pool {
    /// The disk that the trees of workers and checks may take. Beyond it, idle ones are deleted.
    pub max_size: Size,
}

impl Default for Pool {
    fn default() -> Self {
        Self {
            max_size: Size(50_000_000_000),
        }
    }
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Hooks {
    /// Runs, outside the sandbox, when a task comes to wait for a person and when a run ends.
    pub notify: Option<CommandLine>,
}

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
    /// A worker reads, and proposes a diff.
    L1,
    /// A worker writes and tests, and its work waits for you.
    L2,
    /// A worker's result goes through the gate.
    #[default]
    L3,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Run {
    /// The agent. `orc run --agent` overrides it, and a task's own agent overrides both.
    pub agent: String,
    /// Where attempts and checks run; also `--runner`.
    pub runner: nomad::RunnerKind,
    /// How many tasks are worked on at once; also `--workers`.
    pub workers: NonZeroU32,
    /// Tries of a task whose checks fail, before it is blocked.
    pub attempts: NonZeroU32,
    /// The time for each worker, `setup` or check.
    pub timeout: Period,
    /// The time for a git command that waits on a remote or a signer.
    pub git_timeout: Period,
    /// How far work goes without you; also `--autonomy`.
    pub autonomy: Autonomy,
    /// How long a worker may print nothing.
    pub silence: Period,
    /// The first pause after a rate limit.
    pub backoff: Period,
    /// The dollars that all agents together may spend.
    pub budget_usd: Option<Dollars>,
    /// The tokens that all agents together may spend.
    pub budget_tokens: Option<NonZeroU64>,
    /// How many levels deep workers may split a task; 0 forbids it.
    pub max_depth: u32,
    /// How many children a task may have.
    pub max_children: u32,
}

impl Default for Run {
    fn default() -> Self {
        Self {
            agent: "claude".into(),
            runner: nomad::RunnerKind::Local,
            workers: const { NonZeroU32::new(4).unwrap() },
            attempts: const { NonZeroU32::new(3).unwrap() },
            timeout: Period::minutes(45),
            git_timeout: Period::minutes(2),
            autonomy: Autonomy::default(),
            silence: Period::minutes(15),
            backoff: Period(std::time::Duration::from_secs(5)),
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
    /// The command. In an array, a relative program is found from the workspace's root. All other paths are seen from
    /// the worker's tree.
    ///
    /// Default: none; for a built-in agent, the program of its name.
    pub command: Option<CommandLine>,
    /// Arguments to append.
    pub args: Vec<String>,
    /// Variables to set for it.
    pub env: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RoleKeys {
    /// The agent of this role. `--agent` and a task's own agent override it.
    ///
    /// Default: `run.agent`.
    pub agent: Option<String>,
    /// A Jinja template for its instructions. It may name `repo`, `repoPath`, `siblingRepos`, `crossRepoContract`, and
    /// `default` for the built-in text.
    ///
    /// Default: built in.
    #[schemars(with = "Option<String>")]
    pub prompt: Option<Template>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Qa {
    /// Whether an agent tries the acceptance lines.
    pub walk: bool,
    /// How often `orc flow` has failures mended, and runs QA again, before it stops.
    ///
    /// Default: `2`; with `--plan`, `0`.
    pub rounds: Option<u32>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Ship {
    /// The size budget: the lines that one pull request may add and delete; also `--max-loc`.
    pub max_loc: u32,
    /// Files to leave out of that count, beyond the usual ones.
    pub not_counted: Patterns,
    /// The form of the Linked PRs block; also `--style`.
    pub style: Style,
    /// How often `orc land` and `orc address --watch` ask the forge.
    pub poll: Period,
}

impl Default for Ship {
    fn default() -> Self {
        Self {
            max_loc: 300,
            not_counted: Patterns::default(),
            style: Style::Verbose,
            poll: Period(std::time::Duration::from_secs(20)),
        }
    }
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, Display, EnumString, JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Style {
    Verbose,
    Caveman,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Gate {
    /// Who decides that work may land.
    pub approval: Approval,
    /// The agent that reviews.
    ///
    /// Default: `run.agent`.
    pub reviewer: Option<String>,
    /// A task that changes a matching file waits for `orc decide`. Letter case does not matter, and a path may start
    /// with its repo's name. Files that can make code run on your machine or in CI are always protected.
    #[schemars(with = "Patterns")]
    pub protected: ProtectedPaths,
    /// Commands that run before a base moves, in a folder that holds all the repos.
    pub checks: Vec<CommandLine>,
    /// How often failed checks run again before the failure counts.
    pub retries: u8,
    /// What becomes of a task whose work no longer applies.
    pub on_conflict: OnConflict,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum OnConflict {
    /// It waits for you.
    #[default]
    Block,
    /// A worker redoes it on the new base.
    Rework,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Approval {
    /// What passes the checks ships.
    #[default]
    Checks,
    /// A reviewing agent is asked as well.
    Agent,
    /// Work waits for `orc decide`.
    Human,
}

impl Config {
    pub fn reviewer(&self) -> &str {
        self.agent_for(Role::Reviewer)
    }

    pub fn agent_for(&self, role: Role) -> &str {
        let own = self.roles.get(&role).and_then(|keys| keys.agent.as_ref());
        own.or(self
            .gate
            .reviewer
            .as_ref()
            .filter(|_| role == Role::Reviewer))
            .unwrap_or(&self.run.agent)
    }

    pub fn instructions(&self, role: Role, inputs: &Inputs) -> Result<String, String> {
        role.instructions(
            self.roles.get(&role).and_then(|keys| keys.prompt.as_ref()),
            inputs,
        )
    }
}
