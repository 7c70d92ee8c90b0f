//! The settings of `orc.toml`, with their defaults.
//!
//! The comments on keys are the configuration reference. A default that is no plain value goes in a last paragraph
//! that starts with `Default:`.

pub mod nomad;
mod parse;
mod schema;
pub mod services;
mod values;

use std::collections::BTreeMap;
use std::num::{NonZeroU32, NonZeroU64};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

pub use self::parse::{Invalid, Layer, merge};
pub use self::schema::schema;
pub use self::values::{CommandLine, Dollars, Patterns, Period, Size};
use crate::names::{Branch, RepoName};
use crate::roles::{Inputs, Role, Template};

const CACHED: [&str; 3] = ["target", "node_modules", ".venv"];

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
        Self { enabled: true, writable: Vec::new(), readable: Vec::new(), hidden: Vec::new(), sockets: Vec::new() }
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
        Self { max_size: Size(50_000_000_000) }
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
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, Display, EnumString, JsonSchema,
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

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
struct RepoKeys {
    /// The branch that work ends up on. A guess is recorded, and does not follow your checkout.
    ///
    /// Default: the remote's default branch; else a local one with a usual name such as `main`; else the current one.
    base: Option<Branch>,
    /// The remote to fetch. A repo may have none.
    ///
    /// Default: the one that the base follows; else `origin`; else the only one.
    remote: Option<String>,
    /// Prepares a tree for a worker or for checks. It runs on a tree's first use, and again when the command, a lock
    /// file or a dependency manifest such as `package.json` changes. If it makes files outside `cache`, it runs on
    /// every use.
    setup: Option<CommandLine>,
    /// Commands that must all exit 0. They run in order at the top of a clean tree, up to the first failure. With none,
    /// each task waits for your decision. A pass is reused while the commands, the repo's files and those of its
    /// `needs` are all the same.
    #[schemars(extend("default" = []))]
    checks: Option<Vec<CommandLine>>,
    /// What survives from one use of a tree to the next, provided that git ignores it.
    #[schemars(extend("default" = CACHED))]
    cache: Option<Patterns>,
    /// Tracked files that checks may rewrite. A check that changes any other tracked file fails, as it has passed a
    /// tree that would not land.
    #[schemars(extend("default" = []))]
    volatile: Option<Patterns>,
    /// Repos to lay beside the tree as `../NAME`, with those that they need. A needed repo lies at the flow's branch,
    /// or at its base if the task has no flow or the flow leaves that repo out. During `orc land` it lies at the commit
    /// that is about to land. Its own `setup` is not run there. A change to its base also has to pass the checks of the
    /// repos that need it.
    #[schemars(extend("default" = []))]
    needs: Option<Vec<RepoName>>,
    /// How work reaches the base.
    #[schemars(extend("default" = Landing::default()))]
    landing: Option<Landing>,
    /// How a flow's commits reach the base.
    #[schemars(extend("default" = Strategy::default()))]
    strategy: Option<Strategy>,
    /// The kind of forge that the remote is on.
    ///
    /// Default: `"github"` on GitHub's own hosts.
    forge: Option<ForgeKind>,
    /// Where the forge's web pages start, such as `"https://git.example.com:3000"`.
    ///
    /// Default: told from the remote's URL.
    forge_url: Option<String>,
    /// The remote that branches of pull requests go to, for a fork.
    ///
    /// Default: git's `remote.pushDefault`; else `remote`.
    push_remote: Option<String>,
    /// The MHz that Nomad reserves for an attempt or a check.
    ///
    /// Default: `1000`.
    cpu: Option<NonZeroU32>,
    /// The memory that Nomad reserves for one, and may hold it to.
    ///
    /// Default: `"2 GB"`.
    memory: Option<Size>,
    /// What a node must be like to run one, as in `"${attr.cpu.arch} = arm64"`.
    ///
    /// Default: `[]`.
    constraints: Option<Vec<nomad::Constraint>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Landing {
    /// orc moves your own base, and the remote's only with `orc land --push`.
    #[default]
    Local,
    /// The base takes only pull requests. `orc init` proposes this for a remote on GitHub.
    Pr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(extend("enum" = ["github", "gitea", "forgejo"]))]
pub enum ForgeKind {
    Github,
    #[serde(alias = "forgejo")]
    Gitea,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, Display, EnumString, JsonSchema)]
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
    pub cpu: u32,
    pub memory: Size,
    pub constraints: Vec<nomad::Constraint>,
    /// The workspace's rules for approval, and the repo's own.
    pub gates: Vec<Gate>,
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
    /// A task that changes a matching file waits for `orc decide`. Files that can make code run on your machine or in
    /// CI are always protected.
    pub protected: Patterns,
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

/// How a flow's commits reach the base.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Strategy {
    /// As they are, by fast-forward where that is possible.
    #[default]
    Merge,
    /// As one commit.
    Squash,
    /// Replayed on top of the base.
    Rebase,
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
            cpu: self.cpu.or(under.cpu),
            memory: self.memory.or(under.memory),
            constraints: self.constraints.or(under.constraints),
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
            cpu,
            memory,
            constraints,
        } = self.keys(name);
        RepoSettings {
            base,
            remote,
            setup,
            checks: checks.unwrap_or_default(),
            cache: cache.unwrap_or_else(|| Patterns::builtin(&CACHED)),
            volatile: volatile.unwrap_or_default(),
            needs: needs.into_iter().flatten().filter(|needed| needed != name).collect(),
            landing: landing.unwrap_or_default(),
            strategy: strategy.unwrap_or_default(),
            forge,
            forge_url,
            push_remote,
            cpu: cpu.map_or(1000, NonZeroU32::get),
            memory: memory.unwrap_or(Size(2_000_000_000)),
            constraints: constraints.unwrap_or_default(),
            gates: [self].into_iter().chain(self.members.get(name)).map(|config| config.gate.clone()).collect(),
        }
    }
}
