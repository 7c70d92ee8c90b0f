//! A slot that holds several repos as equals, for checks across them and for services.

use orc_model::names::{Oid, RepoName};

use super::{Purpose, Slot};
use crate::error::Result;
use crate::git::Repo;
use crate::process::Program;
use crate::workspace::Workspace;

/// Stands for a repo's name in the pool. A hidden folder is never a member.
pub(super) const ACROSS: &str = ".across";

impl Slot {
    pub fn side_by_side(ws: &Workspace, trees: &[(&Repo, Oid)]) -> Result<Self> {
        Self::side_by_side_for(ws, Purpose::Check, trees)
    }

    pub fn side_by_side_for(ws: &Workspace, purpose: Purpose, trees: &[(&Repo, Oid)]) -> Result<Self> {
        let slot = Self::take(ws, &RepoName::new(ACROSS), purpose, None)?;
        slot.clear_but(trees.iter().map(|(repo, _)| *repo))?;
        let lay =
            |(repo, commit): &(&Repo, Oid)| slot.lay_repo(repo, commit, &[("refs/heads/orc/candidate".into(), commit)]);
        crate::parallel::map(trees, lay).into_iter().collect::<Result<()>>()?;
        Ok(slot)
    }

    /// Has a program run in the folder above the trees, with all of them writable.
    pub fn widen(&self, program: &mut Program, trees: &[(&Repo, Oid)]) {
        program.cwd.clone_from(&self.path);
        program.set("PWD", &self.path).set("ORC_REPO", "").set("ORC_REPO_PATH", "");
        program.allow(|rules| rules.write(trees.iter().map(|(repo, _)| self.tree(&repo.name))));
    }
}
