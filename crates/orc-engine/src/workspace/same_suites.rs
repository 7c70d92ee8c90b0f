//! Remembers the changes that leave their repo's test suite alone.

use std::collections::HashSet;

use orc_model::config::CommandLine;
use orc_model::names::{Oid, RepoName};
use parking_lot::Mutex;

/// A run that stays up forgets them all when it has this many.
const MAX_CHANGES: usize = 1000;

/// Finding that out lists every file of the repo, and the gate would do so again for the same change.
#[derive(Default)]
pub(crate) struct SameSuites(Mutex<HashSet<ChangeKey>>);

/// All that the answer depends on, apart from the settings, with which the workspace is loaded anew.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct ChangeKey {
    repo: RepoName,
    checks: Vec<String>,
    base: Oid,
    tree: Oid,
}

impl ChangeKey {
    pub(crate) fn new(repo: &RepoName, checks: &[CommandLine], base: &Oid, tree: Oid) -> Self {
        Self {
            repo: repo.clone(),
            checks: checks.iter().map(ToString::to_string).collect(),
            base: base.clone(),
            tree,
        }
    }
}

impl SameSuites {
    pub(crate) fn contains(&self, change: &ChangeKey) -> bool {
        self.0.lock().contains(change)
    }

    pub(crate) fn insert(&self, change: ChangeKey) {
        let mut changes = self.0.lock();
        if changes.len() >= MAX_CHANGES {
            changes.clear();
        }
        changes.insert(change);
    }
}
