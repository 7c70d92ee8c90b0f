//! One repo's settings, and how its tables lie over each other.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{CommandLine, Config, Gate, Patterns, Size, nomad};
use crate::names::{Branch, RepoName};

const CACHED: [&str; 3] = ["target", "node_modules", ".venv"];

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct RepoKeys {
    /// The branch that work ends up on. A guess is recorded, and does not follow your checkout.
    ///
    /// Default: the remote's default branch; else a local one with a usual name such as `main`; else the current one.
    base: Option<Branch>,
    /// The remote to fetch. A repo may have none.
    ///
    /// Default: the one that the base follows; else `origin`; else the only one.
    remote: Option<String>,
    /// Prepares a tree for a worker or for checks. It runs on a tree's first use, and again when the command, a lock
    /// file or a dependency manifest such as `package.json` changes. With the default `cache`, it also runs again for
    /// checks when a file that it read or installed has changed. If it writes outside `cache`, it runs on every use.
    setup: Option<CommandLine>,
    /// Commands that must all exit 0. They run in order at the top of a clean tree, up to the first failure. With none,
    /// each task waits for your decision. A pass is reused only while all that the checks can see is the same.
    #[schemars(extend("default" = []))]
    checks: Option<Vec<CommandLine>>,
    /// What survives from one use of a tree to the next, provided that git ignores it. What you name here is kept as it
    /// is, so an earlier check can sway a later one through it.
    ///
    /// Default: `target`, `node_modules` and `.venv`, of which checks keep only cargo's own output and what `setup`
    /// installed.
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

/// One repo's settings: its table, over its own `orc.toml`, over `[repo]`.
#[derive(Clone, Debug)]
pub struct RepoSettings {
    pub base: Option<Branch>,
    pub remote: Option<String>,
    pub setup: Option<CommandLine>,
    pub checks: Vec<CommandLine>,
    pub cache: Patterns,
    /// Whether orc chose `cache`, and so has to make sure that it changes no verdict.
    pub cache_is_default: bool,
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
    fn keys(&self, name: &RepoName) -> RepoKeys {
        let own_file = self
            .members
            .get(name)
            .map(|own| own.keys(name))
            .unwrap_or_default();
        // Nobody has confirmed a member's file, so it has no say in where a token goes.
        let own_file = RepoKeys {
            forge: None,
            forge_url: None,
            ..own_file
        };
        self.repos
            .get(name)
            .cloned()
            .unwrap_or_default()
            .or(own_file)
            .or(self.repo.clone())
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
            cache_is_default: cache.is_none(),
            cache: cache.unwrap_or_else(|| Patterns::builtin(&CACHED)),
            volatile: volatile.unwrap_or_default(),
            needs: needs
                .into_iter()
                .flatten()
                .filter(|needed| needed != name)
                .collect(),
            landing: landing.unwrap_or_default(),
            strategy: strategy.unwrap_or_default(),
            forge,
            forge_url,
            push_remote,
            cpu: cpu.map_or(1000, NonZeroU32::get),
            memory: memory.unwrap_or(Size(2_000_000_000)),
            constraints: constraints.unwrap_or_default(),
            gates: [self]
                .into_iter()
                .chain(self.members.get(name))
                .map(|config| config.gate.clone())
                .collect(),
        }
    }
}
