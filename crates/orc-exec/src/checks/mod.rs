//! Runs `setup` and the checks on exact commits.

mod execute;

use orc_git::{Repo, Signature};
use orc_model::config::CommandLine;
use orc_model::error::Result;
use orc_model::names::{Branch, Oid};
use orc_model::records::{CheckResult, PatchSet, Task};
use orc_sys::progress::Watch;

pub use self::execute::{EXCERPT, execute, run_all, set_up};
use crate::machine::Machine;
use crate::services;

pub type Trees<'a> = Vec<(&'a Repo, Oid)>;

#[derive(Clone)]
pub enum Suite {
    /// The checks of the first tree's repo, whose base has this name. The other trees lie beside it.
    Repo(Branch),
    /// `[gate] checks`, in a folder that holds all the trees.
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
    /// A change to one repo, from `base` to `commit`.
    pub fn change(
        repo: &'a Repo,
        base_name: &Branch,
        [base, commit]: [&Oid; 2],
        needs: &[(&'a Repo, Oid)],
    ) -> Self {
        let at = |commit: &Oid| {
            [(repo, commit.clone())]
                .iter()
                .chain(needs)
                .cloned()
                .collect()
        };
        Self {
            suite: Suite::Repo(base_name.clone()),
            trees: at(commit),
            before: at(base),
        }
    }

    /// A task's patch set, as the commit that would land it. The gate reuses the pass if the target has not moved.
    pub fn patch_set(
        repo: &'a Repo,
        base_name: &Branch,
        task: &Task,
        patch_set: &PatchSet,
        needs: &[(&'a Repo, Oid)],
    ) -> Result<Self> {
        let tree = repo.git.tree_of(&patch_set.head)?;
        let commit = repo.commit(
            &tree,
            &[&patch_set.base],
            &patch_set.commit_message(task),
            Signature::UserUnsigned,
        )?;
        Ok(Self::change(
            repo,
            base_name,
            [&patch_set.base, &commit],
            needs,
        ))
    }

    pub fn commands(&self, config: &'a orc_model::config::Config) -> &'a [CommandLine] {
        match self.suite {
            Suite::Repo(_) => &self.trees[0].0.settings.checks,
            Suite::Across => &config.gate.checks,
        }
    }

    pub fn needs_services(&self, config: &orc_model::config::Config) -> bool {
        matches!(self.suite, Suite::Across)
            && !config.gate.checks.is_empty()
            && services::is_configured(config)
    }

    /// The trees that the checks may write, and whose `setup` runs.
    pub fn own(&self) -> &[(&'a Repo, Oid)] {
        if matches!(self.suite, Suite::Across) {
            &self.trees
        } else {
            &self.trees[..1]
        }
    }
}

/// Runs the checks once on this machine, with services of their own if they need any.
pub fn run_here(machine: &Machine, subject: &Subject, watch: Watch) -> Result<Vec<CheckResult>> {
    if !subject.needs_services(&machine.config) {
        return execute::run_all(machine, subject, &[], watch);
    }
    match services::for_checks(machine, None, &subject.trees, watch)? {
        Ok(running) => execute::run_all(machine, subject, &running.variables(), watch),
        Err(not_up) => Ok(vec![not_up.result]),
    }
}
