//! Says which layer of a stack each of the flow's commits is in, and which commits may still move.
//!
//! A commit that a pull request has held stays in that pull request. Only a new commit can be moved
//! to a higher layer.

use orc_git::withdrawn::Commit;
use orc_model::names::Oid;

/// A commit of the flow, with the layer that is to have it.
#[derive(Clone, Debug)]
pub struct PlacedCommit {
    pub commit: Commit,
    /// The commit to copy. That is the pull request's version where it has one, since a person may
    /// have reworded it.
    pub version: Oid,
    /// An index into [`Placement::keys`].
    pub layer: usize,
    /// Whether that layer's pull request has its change already.
    pub is_published: bool,
}

/// The division of a flow's commits into layers.
#[derive(Clone, Debug)]
pub struct Placement {
    /// What each layer is for, bottom first: the id of a slice's task, or else that of a commit.
    pub keys: Vec<String>,
    /// The commits that are still to land, oldest first.
    pub commits: Vec<PlacedCommit>,
}

impl Placement {
    /// Returns the index of the layer `key`, which is added on top if there is none.
    pub fn find_or_add_layer(&mut self, key: &str) -> usize {
        if let Some(index) = self.keys.iter().position(|known| known == key) {
            return index;
        }
        self.keys.push(key.to_owned());
        self.top_layer()
    }

    /// Returns the commits of the layer at `index`, oldest first.
    pub fn in_layer(&self, index: usize) -> impl Iterator<Item = &PlacedCommit> {
        self.commits
            .iter()
            .filter(move |placed| placed.layer == index)
    }

    /// Returns the index of `commit` in [`Self::commits`].
    pub fn index_of(&self, commit: &Oid) -> Option<usize> {
        self.commits
            .iter()
            .position(|placed| placed.commit.id == *commit)
    }

    /// Returns whether the commit at `index` may move to the next higher layer.
    pub fn can_move_up(&self, index: usize) -> bool {
        let placed = &self.commits[index];
        !placed.is_published && placed.layer < self.top_layer()
    }

    /// Returns the indexes of the new commits that the flow has after the one at index `failed`,
    /// but that the stack has in a lower layer. The newest comes first.
    ///
    /// Without a failed commit, it returns those of all new commits below the top layer.
    pub fn new_commits_applied_before(&self, failed: Option<usize>) -> Vec<usize> {
        let (first, failed_layer) = match failed {
            Some(index) => (index + 1, self.commits[index].layer),
            None => (0, self.top_layer()),
        };
        let is_new_and_lower =
            |placed: &PlacedCommit| !placed.is_published && placed.layer < failed_layer;
        (first..self.commits.len())
            .rev()
            .filter(|&index| is_new_and_lower(&self.commits[index]))
            .collect()
    }

    fn top_layer(&self) -> usize {
        self.keys.len().saturating_sub(1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns a placement with one new commit for each of `keys`, in the layer of that key.
    fn placement(keys: &[&str]) -> Placement {
        let mut placement = Placement {
            keys: Vec::new(),
            commits: Vec::new(),
        };
        for (index, key) in keys.iter().enumerate() {
            let layer = placement.find_or_add_layer(key);
            let id = Oid::new(index.to_string());
            let commit = Commit {
                id: id.clone(),
                parents: Vec::new(),
                authorship: String::new(),
                subject: String::new(),
            };
            placement.commits.push(PlacedCommit {
                commit,
                version: id,
                layer,
                is_published: false,
            });
        }
        placement
    }

    #[test]
    fn only_a_new_commit_below_the_top_layer_can_move_up() {
        let mut placement = placement(&["api", "form", "api"]);
        placement.commits[0].is_published = true;
        assert_eq!(placement.keys, ["api", "form"]);
        assert!(!placement.can_move_up(0));
        assert!(!placement.can_move_up(1));
        assert!(placement.can_move_up(2));
    }

    #[test]
    fn finds_the_later_commits_that_went_into_lower_layers() {
        let mut placement = placement(&["api", "form", "api", "form", "api", "api"]);
        placement.commits[4].is_published = true;
        assert_eq!(placement.new_commits_applied_before(Some(1)), [5, 2]);
        assert_eq!(placement.new_commits_applied_before(None), [5, 2, 0]);
        assert!(placement.new_commits_applied_before(Some(0)).is_empty());
    }
}
