//! Checks several repos out as equals in one slot, for services and for checks across repos.

use orc_git::Repo;
use orc_model::error::Result;
use orc_model::names::{Oid, RepoName};
use orc_sys::parallel;
use orc_sys::process::Program;

use super::slot::{MULTI_REPO_FOLDER, Purpose, Slot};
use crate::machine::Machine;

impl Slot {
    /// Takes a slot for checks, and checks each of `trees` out in it.
    pub fn side_by_side(machine: &Machine, trees: &[(&Repo, Oid)]) -> Result<Self> {
        Self::side_by_side_for(machine, Purpose::Check, trees)
    }

    /// Takes a slot for `purpose` among those that hold several repos, and checks each of `trees`
    /// out in it, in parallel.
    pub fn side_by_side_for(
        machine: &Machine,
        purpose: Purpose,
        trees: &[(&Repo, Oid)],
    ) -> Result<Self> {
        let slot = Self::take(machine, &RepoName::new(MULTI_REPO_FOLDER), purpose, None)?;
        slot.check_out_side_by_side(trees)?;
        Ok(slot)
    }

    /// Makes the slot hold clean checkouts of `trees`, and nothing else.
    pub(crate) fn check_out_side_by_side(&self, trees: &[(&Repo, Oid)]) -> Result<()> {
        let repos: Vec<_> = trees.iter().map(|(repo, _)| *repo).collect();
        self.clear_except(repos.iter().copied())?;
        self.prepare_home(&repos)?;
        let results = parallel::map(trees, |(repo, commit)| {
            self.check_out_repo(repo, commit, &[("refs/heads/orc/candidate".into(), commit)])
        });
        for result in results {
            result?;
        }
        // The repos share one home, so a `setup` that has to run again takes back all the others.
        // That has to happen before any of them is found to be done.
        for repo in repos {
            if self.sandbox.is_on() && self.home_has_setup(repo) {
                self.prepare_setup(repo)?;
            }
        }
        Ok(())
    }

    /// Makes `program` run in the folder above the trees, and lets it write the trees in
    /// `writable`.
    pub fn run_above_trees(&self, program: &mut Program, writable: &[(&Repo, Oid)]) {
        program.cwd.clone_from(&self.path);
        program
            .set("PWD", &self.path)
            .set("ORC_REPO", "")
            .set("ORC_REPO_PATH", "");
        program.allow(|rules| rules.write(writable.iter().map(|(repo, _)| self.tree(&repo.name))));
    }
}
