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
    pub(crate) fn side_by_side_for(
        machine: &Machine,
        purpose: Purpose,
        trees: &[(&Repo, Oid)],
    ) -> Result<Self> {
        let slot = Self::take(machine, &RepoName::new(MULTI_REPO_FOLDER), purpose, None)?;
        let repos: Vec<_> = trees.iter().map(|(repo, _)| *repo).collect();
        slot.clear_except(repos.iter().copied())?;
        slot.prepare_home(&repos)?;
        let results = parallel::map(trees, |(repo, commit)| {
            slot.check_out_repo(repo, commit, &[("refs/heads/orc/candidate".into(), commit)])
        });
        for result in results {
            result?;
        }
        // The repos share one home, so a `setup` that has to run again takes back all the others.
        // That has to happen before any of them is found to be done.
        for repo in repos {
            if slot.sandbox.is_on() && slot.home_has_setup(repo) {
                slot.prepare_setup(repo)?;
            }
        }
        Ok(slot)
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
