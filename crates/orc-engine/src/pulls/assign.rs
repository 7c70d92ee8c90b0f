//! Assigns each of the flow's commits to a layer, by the pull request that has it or by its task.

use std::collections::{HashMap, HashSet};

use orc_git::Repo;
use orc_git::withdrawn::Commit;
use orc_model::commit_message::TASK_TRAILER;
use orc_model::error::Result;
use orc_model::names::Oid;
use orc_model::readiness::PullState;
use orc_model::records::Task;
use orc_store::LinkedPull;

use super::branch_state::BranchState;
use super::folded::{has_landed, landing_pull};
use super::placement::{PlacedCommit, Placement};
use super::published::Published;

/// The key in a task's metadata that names the layer which it fixes.
pub const LAYER: &str = "orc_layer";

/// Matches the flow's commits in one repo with those of its pull requests.
pub struct LayerAssigner<'a> {
    state: &'a BranchState<'a>,
    /// The flow's commits, oldest first and without merges.
    commits: &'a [Commit],
    /// The patch ids of those commits, and of the pull requests' own.
    patch_ids: HashMap<Oid, String>,
}

impl<'a> LayerAssigner<'a> {
    /// Prepares to assign `commits`. It reads their patch ids and those of the published layers, by
    /// which copies of a commit are recognized.
    pub fn new(state: &'a BranchState<'a>, commits: &'a [Commit]) -> Result<Self> {
        let mut patch_ids = state.repo.patches_of(commits)?;
        for layer in state.published {
            patch_ids.extend(state.repo.patches_of(&layer.own)?);
        }
        Ok(Self {
            state,
            commits,
            patch_ids,
        })
    }

    /// Puts each commit into the layer of the slice that it is for. A commit that names no task
    /// goes with the one before it.
    pub fn by_slice(&self, tasks: &[Task]) -> Result<Placement> {
        let pulls = self.state.pulls;
        let unmerged = pulls.iter().filter(|pull| pull.state != PullState::Merged);
        let mut placement = Placement {
            keys: unmerged.filter_map(|pull| pull.layer.clone()).collect(),
            commits: Vec::new(),
        };
        let mut previous_key = None;
        for commit in self.distinct_unlanded_commits()? {
            let published_key = self.pull_with(commit).and_then(|pull| pull.layer.clone());
            let is_published = published_key.is_some();
            let preferred_key = match published_key {
                Some(key) => Some(key),
                None => self.key_for_new_commit(commit, tasks)?.or(previous_key),
            };
            // A commit with no layer to go to joins the bottom one, or else starts it.
            let key = preferred_key
                .and_then(|key| unlanded_key(key, pulls))
                .or_else(|| placement.keys.first().cloned())
                .unwrap_or_else(|| commit.id.short().into());
            let layer = placement.find_or_add_layer(&key);
            placement.commits.push(PlacedCommit {
                commit: commit.clone(),
                version: self.published_copy(commit).unwrap_or(commit).id.clone(),
                layer,
                is_published,
            });
            previous_key = Some(key);
        }
        Ok(placement)
    }

    /// Puts every commit into one layer, for a pull request that is not in a stack.
    pub fn all_in_one(&self) -> Result<Vec<PlacedCommit>> {
        let mut placed = Vec::new();
        for commit in self.distinct_unlanded_commits()? {
            placed.push(PlacedCommit {
                commit: commit.clone(),
                version: commit.id.clone(),
                layer: 0,
                is_published: self.pull_with(commit).is_some(),
            });
        }
        Ok(placed)
    }

    /// Returns the commits that have not landed, each change once.
    fn distinct_unlanded_commits(&self) -> Result<Vec<&'a Commit>> {
        let duplicates = self.duplicates()?;
        let is_landed = |commit: &Commit| {
            self.record_with(commit)
                .is_some_and(|pull| has_landed(pull, self.state.pulls))
        };
        Ok(self
            .commits
            .iter()
            .filter(|commit| !is_landed(commit) && !duplicates.contains(&commit.id))
            .collect())
    }

    /// Returns the commits that only duplicate a landed, a recorded or an earlier commit.
    ///
    /// A layer's commits are often copies of the flow's, so the flow has both after the user merges
    /// a layer's branch into it.
    fn duplicates(&self) -> Result<HashSet<&'a Oid>> {
        let (mut originals, unrecorded): (Vec<&Commit>, Vec<&Commit>) = self
            .commits
            .iter()
            .partition(|commit| self.record_with(commit).is_some());
        for layer in self.state.landed_layers() {
            originals.extend(&layer.own);
        }
        let mut duplicates = HashSet::new();
        for commit in unrecorded {
            let has_original = originals
                .iter()
                .any(|other| other.id == commit.id || self.are_copies(commit, other));
            if has_original && !self.repeats_an_ancestor(commit)? {
                duplicates.insert(&commit.id);
            } else {
                originals.push(commit);
            }
        }
        Ok(duplicates)
    }

    /// Returns whether `commit` repeats one of its own ancestors, as a cherry-pick after a revert
    /// does.
    fn repeats_an_ancestor(&self, commit: &Commit) -> Result<bool> {
        for other in self.commits {
            if other.id != commit.id
                && self.are_copies(commit, other)
                && self.state.repo.contains(&commit.id, &other.id)?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn are_copies(&self, one: &Commit, other: &Commit) -> bool {
        one.authorship == other.authorship && self.have_same_patch(one, other)
    }

    fn have_same_patch(&self, one: &Commit, other: &Commit) -> bool {
        let patch_id = self.patch_ids.get(&one.id);
        patch_id.is_some() && patch_id == self.patch_ids.get(&other.id)
    }

    /// Returns the pull request whose record lists `commit`.
    fn record_with(&self, commit: &Commit) -> Option<&'a LinkedPull> {
        let pulls = self.state.pulls;
        pulls.iter().find(|pull| pull.commits.contains(&commit.id))
    }

    /// Returns the pull request that has `commit`, whether orc or a person has pushed it there.
    fn pull_with(&self, commit: &Commit) -> Option<&'a LinkedPull> {
        if let Some(pull) = self.record_with(commit) {
            return Some(pull);
        }
        for layer in self.state.unlanded_layers() {
            let has_commit = layer.own.iter().any(|own| own.id == commit.id);
            let has_same_patch = |added: &Commit| self.have_same_patch(added, commit);
            if has_commit || layer.added.iter().any(has_same_patch) {
                return Some(&layer.pull);
            }
        }
        None
    }

    /// Returns the copy of `commit` in the pull request whose record lists it.
    fn published_copy(&self, commit: &Commit) -> Option<&'a Commit> {
        let record = self.record_with(commit)?;
        let layers = self.state.published;
        let layer = layers.iter().find(|layer| layer.pull.url == record.url)?;
        layer.own.iter().find(|own| self.are_copies(own, commit))
    }

    /// Returns the key of the layer for a commit that no layer has: the layer with an earlier
    /// version of it, or else that of its task.
    fn key_for_new_commit(&self, commit: &Commit, tasks: &[Task]) -> Result<Option<String>> {
        if let Some(layer) = self.layer_with_earlier_version(commit)
            && let Some(key) = &layer.pull.layer
        {
            return Ok(Some(key.clone()));
        }
        let task = task_of(self.state.repo, &commit.id)?;
        Ok(task.and_then(|id| key_of_task(&id, tasks)))
    }

    /// Returns the layer that has the commit from which `commit` was rebased or amended.
    fn layer_with_earlier_version(&self, commit: &Commit) -> Option<&'a Published> {
        for layer in self.state.unlanded_layers() {
            if layer.own.iter().any(|own| self.are_copies(own, commit)) {
                return Some(layer);
            }
        }
        self.state
            .unlanded_layers()
            .find(|layer| layer.own.iter().any(|own| own.is_version_of(commit)))
    }
}

/// Returns the key of the layer that takes the commits which are meant for the layer `key`.
///
/// That is another layer if this one was merged into it, and none if this one has landed.
fn unlanded_key(key: String, pulls: &[LinkedPull]) -> Option<String> {
    match pulls.iter().find(|pull| pull.layer.as_ref() == Some(&key)) {
        None => Some(key),
        Some(pull) if has_landed(pull, pulls) => None,
        Some(pull) => landing_pull(pull, pulls).layer.clone(),
    }
}

/// Returns the id of the task whose work `commit` is. A person's commit has none.
pub fn task_of(repo: &Repo, commit: &Oid) -> Result<Option<String>> {
    repo.trailer(commit, TASK_TRAILER)
}

/// Returns the key of the layer for the task with this id: the layer that it fixes, or else that of
/// the task which it was split from, or else a layer of its own.
fn key_of_task(id: &str, tasks: &[Task]) -> Option<String> {
    let task = tasks.iter().find(|task| task.id.as_str() == id)?;
    if let Some(fixed) = task.metadata.get(LAYER).and_then(|layer| layer.as_str()) {
        return Some(fixed.to_owned());
    }
    if let Some(parent) = &task.parent
        && let Some(key) = key_of_task(parent.as_str(), tasks)
    {
        return Some(key);
    }
    Some(id.to_owned())
}
