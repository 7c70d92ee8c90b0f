//! Describes what is to be checked: which commands, on which commits.

use orc_git::{Repo, Signature};
use orc_model::config::{CommandLine, Config};
use orc_model::error::Result;
use orc_model::names::{Branch, Oid};
use orc_model::records::PatchSet;
use orc_model::test_results::TestSelection;

use crate::services;

/// Several repos, each with the commit to check out.
pub type Trees<'a> = Vec<(&'a Repo, Oid)>;

/// Says which of the configured checks run.
#[derive(Clone)]
pub enum CheckSet {
    /// The checks of the first tree's repo, whose base branch has this name. The other trees lie beside it.
    Repo(Branch),
    /// The `[gate] checks`, which run in a folder that holds all the trees.
    Across,
}

#[derive(Clone)]
pub struct Subject<'a> {
    pub checks: CheckSet,
    pub trees: Trees<'a>,
    /// The same repos without the change.
    pub before: Trees<'a>,
    pub tests: TestSelection,
    /// Whether all the trees are as the user handed them over, without any code that orc has
    /// landed. Only such a run teaches orc hosts, and fills the package caches that others start from.
    pub is_handed_over: bool,
}

impl<'a> Subject<'a> {
    /// Describes a change to one repo, from `base` to `commit`.
    pub fn change(
        repo: &'a Repo,
        base_name: &Branch,
        base: &Oid,
        commit: &Oid,
        needs: &[(&'a Repo, Oid)],
    ) -> Self {
        let trees_at = |commit: &Oid| {
            let mut trees = vec![(repo, commit.clone())];
            trees.extend_from_slice(needs);
            trees
        };
        Self {
            checks: CheckSet::Repo(base_name.clone()),
            trees: trees_at(commit),
            before: trees_at(base),
            tests: TestSelection::AsConfigured,
            is_handed_over: false,
        }
    }

    /// Describes a task's patch set as the commit that would land it, so that the gate can reuse a pass if the target
    /// has not moved.
    pub fn patch_set(
        repo: &'a Repo,
        base_name: &Branch,
        patch_set: &PatchSet,
        message: &str,
        needs: &[(&'a Repo, Oid)],
    ) -> Result<Self> {
        let tree = repo.git.tree_of(&patch_set.head)?;
        let commit = repo.commit(&tree, &[&patch_set.base], message, Signature::UserUnsigned)?;
        Ok(Self::change(
            repo,
            base_name,
            &patch_set.base,
            &commit,
            needs,
        ))
    }

    /// Describes the same checks on the repos without the change.
    pub fn without_change(&self) -> Self {
        Self {
            trees: self.before.clone(),
            ..self.clone()
        }
    }

    pub fn commands(&self, config: &'a Config) -> &'a [CommandLine] {
        match self.checks {
            CheckSet::Repo(_) => {
                let (repo, _) = &self.trees[0];
                &repo.settings.checks
            }
            CheckSet::Across => &config.gate.checks,
        }
    }

    /// Returns the tests that may fail in these checks.
    pub fn known_failures(&self) -> &'a [String] {
        match self.checks {
            CheckSet::Repo(_) => &self.trees[0].0.settings.known_failures,
            CheckSet::Across => &[],
        }
    }

    pub fn needs_services(&self, config: &Config) -> bool {
        matches!(self.checks, CheckSet::Across)
            && !config.gate.checks.is_empty()
            && services::is_configured(config)
    }

    /// Returns the trees that the checks may write, and whose `setup` runs.
    pub fn own(&self) -> &[(&'a Repo, Oid)] {
        match self.checks {
            CheckSet::Repo(_) => &self.trees[..1],
            CheckSet::Across => &self.trees,
        }
    }
}
