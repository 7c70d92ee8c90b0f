//! A slot that holds several repos as equals, for checks across them and for services.

use orc_git::Repo;
use orc_model::error::Result;
use orc_model::names::{Oid, RepoName};
use orc_sys::process::Program;

use super::{Purpose, Slot};
use crate::machine::Machine;

/// Stands for a repo's name in the pool. A hidden folder is never a member.
pub(super) const ACROSS: &str = ".across";

impl Slot {
    pub fn side_by_side(machine: &Machine, trees: &[(&Repo, Oid)]) -> Result<Self> {
        Self::side_by_side_for(machine, Purpose::Check, trees)
    }

    pub fn side_by_side_for(
        machine: &Machine,
        purpose: Purpose,
        trees: &[(&Repo, Oid)],
    ) -> Result<Self> {
        let slot = Self::take(machine, &RepoName::new(ACROSS), purpose, None)?;
        slot.clear_but(trees.iter().map(|(repo, _)| *repo))?;
        let check_out = |(repo, commit): &(&Repo, Oid)| {
            slot.lay_repo(repo, commit, &[("refs/heads/orc/candidate".into(), commit)])
        };
        orc_sys::parallel::map(trees, check_out)
            .into_iter()
            .collect::<Result<()>>()?;
        Ok(slot)
    }

    /// Has a program run in the folder above the trees, with all of them writable.
    pub fn widen(&self, program: &mut Program, trees: &[(&Repo, Oid)]) {
        program.cwd.clone_from(&self.path);
        program
            .set("PWD", &self.path)
            .set("ORC_REPO", "")
            .set("ORC_REPO_PATH", "");
        program.allow(|rules| rules.write(trees.iter().map(|(repo, _)| self.tree(&repo.name))));
    }
}
