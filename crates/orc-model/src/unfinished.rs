//! Describes a rebase, merge or stash that a worker left unfinished.
//!
//! The files in such a worker's tree do not show all of its work.

use serde::{Deserialize, Serialize};

use crate::names::Oid;
use crate::suggest::quoted;

/// The local branch from which every commit and stash of an unfinished tree can be reached.
pub const UNFINISHED_BRANCH: &str = "orc/unfinished";

/// The file that holds the patches that `git am` had yet to apply.
pub const MAILBOX_FILE: &str = "remaining.mbox";

/// The most unmerged paths that a message lists.
const MAX_NAMED_PATHS: usize = 10;

/// The state in which a worker left git.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unfinished {
    /// The git command that was under way, such as `rebase`.
    pub operation: Option<String>,
    /// Unmerged paths that the worker has not edited, so that each still holds one side of its
    /// conflict.
    pub unresolved: Vec<String>,
    /// Whether the operation had more to do after the step at which it stopped.
    pub has_more_steps: bool,
    pub pending: Vec<Pending>,
    /// The tree object of the files as they were left.
    pub tree: Oid,
}

/// Work that git had not yet applied to the tree's files when the worker ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pending {
    pub kind: PendingKind,
    pub commit: Oid,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum PendingKind {
    /// The tip of what was being rebased or merged.
    Branch,
    /// One commit that was to be cherry-picked.
    Pick,
    Stash,
    /// A commit that holds only [`MAILBOX_FILE`].
    Mailbox,
}

impl Unfinished {
    /// Returns whether git was stopped in the middle of something, as opposed to only having a
    /// stash.
    pub fn is_interrupted(&self) -> bool {
        self.operation.is_some() || !self.unresolved.is_empty()
    }

    /// Returns whether the files are known to be incomplete, so that a worker has to edit them
    /// again.
    pub fn needs_edits(&self) -> bool {
        self.has_more_steps || !self.unresolved.is_empty()
    }

    /// Returns what was under way, as in "the tree was left in the middle of `git rebase`".
    pub fn describe(&self) -> String {
        let mut parts = Vec::new();
        if let Some(operation) = &self.operation {
            parts.push(format!(
                "the tree was left in the middle of `git {operation}`"
            ));
        }
        if !self.unresolved.is_empty() {
            parts.push(format!(
                "nobody resolved the unmerged paths {}",
                quoted(self.unresolved.iter().take(MAX_NAMED_PATHS))
            ));
        }
        parts.join(", and ")
    }
}

impl Pending {
    /// Returns where the work is, with the command that brings it into a tree.
    pub fn describe(&self) -> String {
        let commit = self.commit.short();
        match self.kind {
            PendingKind::Branch => {
                format!("`git merge {commit}` brings in the commits that were not applied yet")
            }
            PendingKind::Pick => {
                format!("`git cherry-pick {commit}` brings in a commit that was not applied yet")
            }
            PendingKind::Stash => {
                // `git stash` takes an argument that has only digits for a position in its list,
                // and about one short id in 43 has only digits.
                let commit = &self.commit;
                format!("`git stash apply {commit}` brings back what was stashed")
            }
            PendingKind::Mailbox => {
                format!("`git show {commit}:{MAILBOX_FILE}` prints the patches that were left")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stash_is_named_by_its_full_id() {
        let id = "12345678abcdef0123456789abcdef0123456789";
        let stash = Pending {
            kind: PendingKind::Stash,
            commit: Oid::new(id),
        };
        assert!(
            stash
                .describe()
                .contains(&format!("`git stash apply {id}`"))
        );
    }
}
