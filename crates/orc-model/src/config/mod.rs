//! The settings of `orc.toml`, with their defaults.

mod parse;
mod values;

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use serde::Deserialize;

pub use self::parse::{Invalid, Layer, merge};
pub use self::values::{CommandLine, Patterns, Period};
use crate::names::{Branch, RepoName};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub run: Run,
    pub agents: BTreeMap<String, Agent>,
    repo: RepoKeys,
    repos: BTreeMap<RepoName, RepoKeys>,
    pub gate: Gate,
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
}

impl Default for Run {
    fn default() -> Self {
        Self {
            agent: "claude".into(),
            workers: const { NonZeroU32::new(4).unwrap() },
            attempts: const { NonZeroU32::new(3).unwrap() },
            timeout: Period::minutes(45),
            git_timeout: Period::minutes(2),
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
struct RepoKeys {
    base: Option<Branch>,
    remote: Option<String>,
    setup: Option<CommandLine>,
    checks: Option<Vec<CommandLine>>,
    cache: Option<Patterns>,
    volatile: Option<Patterns>,
    needs: Option<Vec<RepoName>>,
    landing: Option<Landing>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Landing {
    #[default]
    Local,
}

/// One repo's settings: its own table over `[repo]`.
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
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Gate {
    pub approval: Approval,
    pub protected: Patterns,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Approval {
    #[default]
    Checks,
    Human,
}

impl Config {
    pub fn repo(&self, name: &RepoName) -> RepoSettings {
        let own = self.repos.get(name).cloned().unwrap_or_default();
        let all = self.repo.clone();
        RepoSettings {
            base: own.base.or(all.base),
            remote: own.remote.or(all.remote),
            setup: own.setup.or(all.setup),
            checks: own.checks.or(all.checks).unwrap_or_default(),
            cache: own.cache.or(all.cache).unwrap_or_else(|| Patterns::builtin(&["target", "node_modules", ".venv"])),
            volatile: own.volatile.or(all.volatile).unwrap_or_default(),
            needs: own.needs.or(all.needs).into_iter().flatten().filter(|needed| needed != name).collect(),
            landing: own.landing.or(all.landing).unwrap_or_default(),
        }
    }
}
