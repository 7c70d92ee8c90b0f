//! The settings of `orc.toml`, with their defaults.

mod parse;
pub mod services;
mod values;

use std::collections::BTreeMap;
use std::num::{NonZeroU32, NonZeroU64};

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

pub use self::parse::{Invalid, Layer, merge};
pub use self::values::{CommandLine, Dollars, Patterns, Period, Size};
use crate::names::{Branch, RepoName};
use crate::roles::{Inputs, Role, Template};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub run: Run,
    pub agents: BTreeMap<String, Agent>,
    repo: RepoKeys,
    repos: BTreeMap<RepoName, RepoKeys>,
    pub gate: Gate,
    /// What members have in an `orc.toml` of their own.
    #[serde(skip)]
    pub members: BTreeMap<RepoName, Config>,
    pub sandbox: Sandbox,
    pub ship: Ship,
    pub roles: BTreeMap<Role, RoleKeys>,
    pub qa: Qa,
    pub pool: Pool,
    pub hooks: Hooks,
    pub services: BTreeMap<String, services::Service>,
    pub env: services::Environment,
    /// The text of the last file that was read, and the settings in it that loosen the sandbox.
    #[serde(skip)]
    pub source: String,
    #[serde(skip)]
    pub loosening: Vec<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Sandbox {
    pub enabled: bool,
    pub writable: Vec<String>,
    pub readable: Vec<String>,
    pub hidden: Vec<String>,
    pub sockets: Vec<String>,
}

impl Default for Sandbox {
    fn default() -> Self {
        Self { enabled: true, writable: Vec::new(), readable: Vec::new(), hidden: Vec::new(), sockets: Vec::new() }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Pool {
    /// The disk that the trees of workers and checks may take. Beyond it, idle ones are deleted.
    pub max_size: Size,
}

impl Default for Pool {
    fn default() -> Self {
        Self { max_size: Size(50_000_000_000) }
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Hooks {
    /// Runs, outside the sandbox, when a task comes to wait for a person and when a run ends.
    pub notify: Option<CommandLine>,
}

/// How far a worker's result may go without a person.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, Display, EnumString)]
#[strum(ascii_case_insensitive)]
pub enum Autonomy {
    /// No worker runs.
    L0,
    /// It reads, and proposes a diff.
    L1,
    /// It writes and tests.
    L2,
    /// Its work goes through the gate.
    #[default]
    L3,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Run {
    pub agent: String,
    pub workers: NonZeroU32,
    pub attempts: NonZeroU32,
    /// For one worker, one `setup` or one check.
    pub timeout: Period,
    /// For git commands that wait on someone else: a remote, or a signer.
    pub git_timeout: Period,
    pub autonomy: Autonomy,
    /// How long a worker may print nothing.
    pub silence: Period,
    /// The first pause after a rate limit.
    pub backoff: Period,
    pub budget_usd: Option<Dollars>,
    pub budget_tokens: Option<NonZeroU64>,
    /// How many levels of children a task may have, and how many children at each.
    pub max_depth: u32,
    pub max_children: u32,
}

impl Default for Run {
    fn default() -> Self {
        Self {
            agent: "claude".into(),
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

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Agent {
    pub command: Option<CommandLine>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RoleKeys {
    pub agent: Option<String>,
    pub prompt: Option<Template>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Qa {
    /// Whether an agent tries the acceptance lines.
    pub walk: bool,
    /// How often `orc flow` has failures mended, and runs QA again, before it stops.
    pub rounds: Option<u32>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct RepoKeys {
    base: Option<Branch>,
    remote: Option<String>,
    setup: Option<CommandLine>,
    checks: Option<Vec<CommandLine>>,
    cache: Option<Patterns>,
    volatile: Option<Patterns>,
    needs: Option<Vec<RepoName>>,
    landing: Option<Landing>,
    strategy: Option<Strategy>,
    forge: Option<ForgeKind>,
    forge_url: Option<String>,
    push_remote: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Landing {
    #[default]
    Local,
    /// The base takes only pull requests.
    Pr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ForgeKind {
    Github,
    #[serde(alias = "forgejo")]
    Gitea,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Ship {
    /// The lines that one pull request may add and delete.
    pub max_loc: u32,
    /// Files that do not count, beyond the usual ones.
    pub not_counted: Patterns,
    pub style: Style,
    /// How often to ask the forge while waiting for it.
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Display, EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Style {
    Verbose,
    Caveman,
}

/// One repo's settings: its table, over its own `orc.toml`, over `[repo]`.
#[derive(Clone, Debug)]
pub struct RepoSettings {
    pub base: Option<Branch>,
    pub remote: Option<String>,
    pub setup: Option<CommandLine>,
    pub checks: Vec<CommandLine>,
    pub cache: Patterns,
    /// Tracked files that checks may rewrite.
    pub volatile: Patterns,
    pub needs: Vec<RepoName>,
    pub landing: Landing,
    pub strategy: Strategy,
    pub forge: Option<ForgeKind>,
    pub forge_url: Option<String>,
    pub push_remote: Option<String>,
    /// The workspace's rules for approval, and the repo's own.
    pub gates: Vec<Gate>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Gate {
    pub approval: Approval,
    /// The agent that reviews; by default the one that works.
    pub reviewer: Option<String>,
    pub protected: Patterns,
    /// Run in a folder that holds all the repos.
    pub checks: Vec<CommandLine>,
    /// How often failed checks run again before the failure counts.
    pub retries: u8,
    pub on_conflict: OnConflict,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OnConflict {
    #[default]
    Block,
    Rework,
}

/// How a flow's commits reach the base.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Strategy {
    /// By fast-forward where that is possible.
    #[default]
    Merge,
    Squash,
    Rebase,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Approval {
    #[default]
    Checks,
    Agent,
    Human,
}

impl RepoKeys {
    fn or(self, under: Self) -> Self {
        Self {
            base: self.base.or(under.base),
            remote: self.remote.or(under.remote),
            setup: self.setup.or(under.setup),
            checks: self.checks.or(under.checks),
            cache: self.cache.or(under.cache),
            volatile: self.volatile.or(under.volatile),
            needs: self.needs.or(under.needs),
            landing: self.landing.or(under.landing),
            strategy: self.strategy.or(under.strategy),
            forge: self.forge.or(under.forge),
            forge_url: self.forge_url.or(under.forge_url),
            push_remote: self.push_remote.or(under.push_remote),
        }
    }
}

impl Config {
    pub fn reviewer(&self) -> &str {
        self.agent_for(Role::Reviewer)
    }

    pub fn agent_for(&self, role: Role) -> &str {
        let own = self.roles.get(&role).and_then(|keys| keys.agent.as_ref());
        own.or(self.gate.reviewer.as_ref().filter(|_| role == Role::Reviewer)).unwrap_or(&self.run.agent)
    }

    pub fn instructions(&self, role: Role, inputs: &Inputs) -> Result<String, String> {
        role.instructions(self.roles.get(&role).and_then(|keys| keys.prompt.as_ref()), inputs)
    }

    fn keys(&self, name: &RepoName) -> RepoKeys {
        let own_file = self.members.get(name).map(|own| own.keys(name)).unwrap_or_default();
        // Nobody has confirmed a member's file, so it has no say in where a token goes.
        let own_file = RepoKeys { forge: None, forge_url: None, ..own_file };
        self.repos.get(name).cloned().unwrap_or_default().or(own_file).or(self.repo.clone())
    }

    pub fn repo(&self, name: &RepoName) -> RepoSettings {
        let RepoKeys {
            base,
            remote,
            setup,
            checks,
            cache,
            volatile,
            needs,
            landing,
            strategy,
            forge,
            forge_url,
            push_remote,
        } = self.keys(name);
        RepoSettings {
            base,
            remote,
            setup,
            checks: checks.unwrap_or_default(),
            cache: cache.unwrap_or_else(|| Patterns::builtin(&["target", "node_modules", ".venv"])),
            volatile: volatile.unwrap_or_default(),
            needs: needs.into_iter().flatten().filter(|needed| needed != name).collect(),
            landing: landing.unwrap_or_default(),
            strategy: strategy.unwrap_or_default(),
            forge,
            forge_url,
            push_remote,
            gates: [self].into_iter().chain(self.members.get(name)).map(|config| config.gate.clone()).collect(),
        }
    }
}
