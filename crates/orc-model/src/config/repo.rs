//! One repo's settings, as they are written and as they apply.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::gate::Gate;
use super::nomad;
use super::patterns::{OneOrMorePatterns, Patterns};
use super::values::{CommandLine, Size};
use crate::names::{Branch, RepoName};

const DEFAULT_CPU_MHZ: u32 = 1000;
const DEFAULT_MEMORY: Size = Size(2_000_000_000);

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct RepoKeys {
    /// The branch that work lands on. If orc has to guess it, it remembers the guess, whatever you
    /// check out later.
    ///
    /// Default: the remote's default branch; else a local one with a usual name such as `main`;
    /// else the current one.
    base: Option<Branch>,
    /// The remote to fetch from. A repo may have none.
    ///
    /// Default: the one that the base branch tracks; else `origin`; else the only one.
    remote: Option<String>,
    /// A command that prepares a tree for a worker or for checks. It runs on a tree's first use,
    /// and again when the command, a lock file or a dependency manifest such as `package.json`
    /// changes. With the default `cache`, it also runs again for checks when a file that it read or
    /// installed has changed. If it writes outside `cache`, it runs on every use.
    setup: Option<CommandLine>,
    /// Commands that must all exit 0. They run in order at the top of a clean tree, and stop at the
    /// first failure. Without checks, each task waits for your decision. A pass is reused only if
    /// everything that the checks can see is unchanged.
    #[schemars(extend("default" = []))]
    checks: Option<Vec<CommandLine>>,
    /// Paths that are kept from one use of a tree to the next, provided that git ignores them.
    /// Paths that you list are kept unchanged, so an earlier check can affect a later one through
    /// them.
    ///
    /// Default: `target`, `node_modules` and `.venv`, of which checks keep only cargo's own output
    /// and what `setup` installed.
    cache: Option<Patterns>,
    /// Tracked files that checks may rewrite. A check that changes any other tracked file fails,
    /// because it tested a different tree from the one that would land.
    #[schemars(extend("default" = []))]
    volatile: Option<Patterns>,
    /// Files that belong to the test suite, besides those that orc recognises. When a change
    /// touches the suite, the target's own tests have to pass on its code too.
    #[schemars(extend("default" = []))]
    test_paths: Option<OneOrMorePatterns>,
    /// The JUnit XML or TAP files that the checks write, for a test runner that orc does not know.
    #[schemars(extend("default" = []))]
    test_report: Option<OneOrMorePatterns>,
    /// Tests that already fail on the base, by the names that `orc doctor` lists. A check whose
    /// only failures are these counts as passed, if it runs nothing after its tests.
    #[schemars(extend("default" = []))]
    known_failures: Option<Vec<String>>,
    /// Repos to check out next to the tree as `../NAME`, together with the repos that they need. A
    /// needed repo is at the flow's branch, or at its base if the task has no flow or the flow
    /// leaves that repo out. During `orc land` it is at the commit that is about to land. Its own
    /// `setup` is not run there. A change to its base also has to pass the checks of the repos that
    /// need it.
    #[schemars(extend("default" = []))]
    needs: Option<Vec<RepoName>>,
    /// How work reaches the base branch.
    #[schemars(extend("default" = Landing::default()))]
    landing: Option<Landing>,
    /// How a flow's commits reach the base.
    #[schemars(extend("default" = Strategy::default()))]
    strategy: Option<Strategy>,
    /// The kind of forge that hosts the remote.
    ///
    /// Default: `"github"` on GitHub's own hosts.
    forge: Option<ForgeKind>,
    /// The base URL of the forge's web pages, such as `"https://git.example.com:3000"`.
    ///
    /// Default: derived from the remote's URL.
    forge_url: Option<String>,
    /// The remote to which the branches of pull requests are pushed. Set it if you work in a fork.
    ///
    /// Default: git's `remote.pushDefault`; else `remote`.
    push_remote: Option<String>,
    /// The CPU, in MHz, that Nomad reserves for an attempt or a check.
    ///
    /// Default: `1000`.
    cpu: Option<NonZeroU32>,
    /// The memory that Nomad reserves for an attempt or a check. Nomad may enforce it as a limit.
    ///
    /// Default: `"2 GB"`.
    memory: Option<Size>,
    /// Conditions that a node must meet to run an attempt or a check, as in `"${attr.cpu.arch} =
    /// arm64"`.
    ///
    /// Default: `[]`.
    constraints: Option<Vec<nomad::Constraint>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Landing {
    /// orc moves your local base branch. It moves the remote's only with `orc land --push`.
    #[default]
    Local,
    /// Work reaches the base branch only through pull requests. `orc init` proposes this for a
    /// remote on GitHub.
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

/// The settings that apply to one repo, with the defaults filled in.
#[derive(Clone, Debug)]
pub struct RepoSettings {
    pub base: Option<Branch>,
    pub remote: Option<String>,
    pub setup: Option<CommandLine>,
    pub checks: Vec<CommandLine>,
    /// The `cache` key, if the user has set it. `orc_ecosystem::cache_patterns` adds the default,
    /// which depends on languages.
    pub configured_cache: Option<Patterns>,
    /// Tracked files that checks may rewrite.
    pub volatile: Patterns,
    pub test_paths: Patterns,
    pub test_report: Patterns,
    pub known_failures: Vec<String>,
    pub needs: Vec<RepoName>,
    pub landing: Landing,
    pub strategy: Strategy,
    /// The strategy, unless it is only the default.
    pub configured_strategy: Option<Strategy>,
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
    /// The commits land unchanged, by fast-forward where that is possible.
    #[default]
    Merge,
    /// The commits are combined into one.
    Squash,
    /// The commits are replayed on top of the base.
    Rebase,
}

impl RepoKeys {
    /// Fills in the keys that `self` does not set from `under`.
    pub fn or(self, under: Self) -> Self {
        Self {
            base: self.base.or(under.base),
            remote: self.remote.or(under.remote),
            setup: self.setup.or(under.setup),
            checks: self.checks.or(under.checks),
            cache: self.cache.or(under.cache),
            volatile: self.volatile.or(under.volatile),
            test_paths: self.test_paths.or(under.test_paths),
            test_report: self.test_report.or(under.test_report),
            known_failures: self.known_failures.or(under.known_failures),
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

    /// Removes the keys that say where a forge token is sent.
    pub fn without_forge(self) -> Self {
        Self {
            forge: None,
            forge_url: None,
            ..self
        }
    }

    /// Returns the settings of the repo `name`, with a default for each key that is not set.
    pub fn into_settings(self, name: &RepoName, gates: Vec<Gate>) -> RepoSettings {
        let mut needs = self.needs.unwrap_or_default();
        // A list under `[repo]` applies to the needed repos too, and none of them needs itself.
        needs.retain(|needed| needed != name);
        RepoSettings {
            base: self.base,
            remote: self.remote,
            setup: self.setup,
            checks: self.checks.unwrap_or_default(),
            configured_cache: self.cache,
            volatile: self.volatile.unwrap_or_default(),
            test_paths: self.test_paths.map(|paths| paths.0).unwrap_or_default(),
            test_report: self.test_report.map(|paths| paths.0).unwrap_or_default(),
            known_failures: self.known_failures.unwrap_or_default(),
            needs,
            landing: self.landing.unwrap_or_default(),
            strategy: self.strategy.unwrap_or_default(),
            configured_strategy: self.strategy,
            forge: self.forge,
            forge_url: self.forge_url,
            push_remote: self.push_remote,
            cpu: self.cpu.map_or(DEFAULT_CPU_MHZ, NonZeroU32::get),
            memory: self.memory.unwrap_or(DEFAULT_MEMORY),
            constraints: self.constraints.unwrap_or_default(),
            gates,
        }
    }
}
