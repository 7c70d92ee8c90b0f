//! Describes what is to be checked: which commands, on which commits.

use orc_git::{Repo, Signature};
use orc_model::config::{CommandLine, Config};
use orc_model::error::Result;
use orc_model::names::{Branch, Oid};
use orc_model::records::{PatchSet, Task};

use crate::services;

/// Several repos, each with the commit to check out.
pub type Trees<'a> = Vec<(&'a Repo, Oid)>;

/// Says which of the configured checks run.
#[derive(Clone)]
pub enum Suite {
    /// The checks of the first tree's repo, whose base branch has this name. The other trees lie beside it.
    Repo(Branch),
    /// The `[gate] checks`, which run in a folder that holds all the trees.
    Across,
}

#[derive(Clone)]
pub struct Subject<'a> {
    pub suite: Suite,
    pub trees: Trees<'a>,
    /// The same repos without the change.
    pub before: Trees<'a>,
}

impl<'a> Subject<'a> {
    /// Describes a change to one repo, from `base` to `commit`.
    pub fn change(
        repo: &'a Repo,
        base_name: &Branch,
        [base, commit]: [&Oid; 2],
        needs: &[(&'a Repo, Oid)],
    ) -> Self {
        let trees_at = |commit: &Oid| {
            let mut trees = vec![(repo, commit.clone())];
            trees.extend_from_slice(needs);
            trees
        };
        Self {
            suite: Suite::Repo(base_name.clone()),
            trees: trees_at(commit),
            before: trees_at(base),
        }
    }

    /// Describes a task's patch set as the commit that would land it, so that the gate can reuse a pass if the target
    /// has not moved.
    pub fn patch_set(
        repo: &'a Repo,
        base_name: &Branch,
        task: &Task,
        patch_set: &PatchSet,
        needs: &[(&'a Repo, Oid)],
    ) -> Result<Self> {
        let tree = repo.git.tree_of(&patch_set.head)?;
        let message = patch_set.commit_message(task);
        let commit = repo.commit(&tree, &[&patch_set.base], &message, Signature::UserUnsigned)?;
        Ok(Self::change(
            repo,
            base_name,
            [&patch_set.base, &commit],
            needs,
        ))
    }

    pub fn commands(&self, config: &'a Config) -> &'a [CommandLine] {
        match self.suite {
            Suite::Repo(_) => {
                let (repo, _) = &self.trees[0];
                &repo.settings.checks
            }
            Suite::Across => &config.gate.checks,
        }
    }

    pub fn needs_services(&self, config: &Config) -> bool {
        matches!(self.suite, Suite::Across)
            && !config.gate.checks.is_empty()
            && services::is_configured(config)
    }

    /// Returns the trees that the checks may write, and whose `setup` runs.
    pub fn own(&self) -> &[(&'a Repo, Oid)] {
        match self.suite {
            Suite::Repo(_) => &self.trees[..1],
            Suite::Across => &self.trees,
        }
    }
}
