//! Copies the flow's commits onto the head of a layer.

use orc_git::{Rebase, Repo};
use orc_model::error::Result;
use orc_model::names::Oid;

use super::placement::PlacedCommit;

/// The result of cherry-picking some commits.
pub enum Picked {
    /// All of them applied, and this is the new head.
    Head(Oid),
    Conflict(Conflict),
}

/// A commit of the flow that does not apply, and the files in which it conflicts.
pub struct Conflict {
    pub commit: Oid,
    pub files: Vec<String>,
}

/// Cherry-picks `commits` onto `onto`, and stops at the first conflict.
pub fn cherry_pick<'a>(
    repo: &Repo,
    commits: impl IntoIterator<Item = &'a PlacedCommit>,
    onto: &Oid,
) -> Result<Picked> {
    let mut head = onto.clone();
    for placed in commits {
        match repo.pick([&placed.version], &head)? {
            Rebase::Clean(next) => head = next,
            Rebase::Conflict(files) => {
                let commit = placed.commit.id.clone();
                return Ok(Picked::Conflict(Conflict { commit, files }));
            }
        }
    }
    Ok(Picked::Head(head))
}
