//! Finds the newest commit of a branch that has none of orc's commits in its history.

use std::collections::{HashMap, HashSet};

use crate::names::Oid;

pub struct Commit {
    pub id: Oid,
    pub parents: Vec<Oid>,
}

/// Returns the newest commit on the first-parent line that has none of `landed` in its history.
///
/// `history` lists parents before their children, and ends with the tip of the branch.
pub fn newest_commit_before<'a>(history: &'a [Commit], landed: &HashSet<Oid>) -> Option<&'a Oid> {
    let mut with_landed_code = HashSet::new();
    let mut first_parents = HashMap::new();
    for Commit { id, parents } in history {
        let inherits = parents
            .iter()
            .any(|parent| with_landed_code.contains(parent));
        if inherits || landed.contains(id) {
            with_landed_code.insert(id);
            first_parents.insert(id, parents.first());
        }
    }
    let mut commit = &history.last()?.id;
    while let Some(parent) = first_parents.get(commit) {
        commit = (*parent)?;
    }
    Some(commit)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each word of `history` is a commit's letter, followed by those of its parents.
    fn newest(history: &str, landed: &str) -> Option<String> {
        let commit = |word: &str| {
            let mut ids = word.chars().map(Oid::new);
            Commit {
                id: ids.next().unwrap(),
                parents: ids.collect(),
            }
        };
        let history: Vec<_> = history.split(' ').map(commit).collect();
        let landed = landed.chars().map(Oid::new).collect();
        newest_commit_before(&history, &landed).map(Oid::to_string)
    }

    #[test]
    fn commits_on_top_of_landed_code_and_merges_of_it_do_not_count() {
        assert_eq!(newest("a ba cb", "").unwrap(), "c");
        assert_eq!(newest("a ba cb dc", "b").unwrap(), "a");
        assert_eq!(newest("a xa ba cbx dc", "x").unwrap(), "b");
        assert_eq!(newest("a ba", "a"), None);
    }
}
