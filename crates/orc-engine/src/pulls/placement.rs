//! Decides which layer of a stack each of the flow's commits belongs to.
//!
//! A commit that a pull request has held stays in that pull request. Only a new commit can be moved
//! to a higher layer.

use std::collections::HashMap;

use orc_git::Repo;
use orc_git::withdrawn::Commit;
use orc_model::commit_message::TASK_TRAILER;
use orc_model::error::Result;
use orc_model::names::Oid;
use orc_model::readiness::PullState;
use orc_model::records::Task;
use orc_store::LinkedPull;

use super::folded::{carrier, has_landed};
use super::published::{Published, is_version_of};

/// The key in a task's metadata that names the layer which it fixes.
pub const LAYER: &str = "orc_layer";

/// A commit of the flow, with the layer that is to have it.
#[derive(Clone, Debug)]
pub struct Placed {
    pub commit: Commit,
    /// The commit to copy. That is the pull request's version where it has one, since a person may
    /// have reworded it.
    pub version: Oid,
    /// An index into [`Placement::keys`].
    pub layer: usize,
    /// Whether that layer's pull request has its change already.
    pub is_published: bool,
}

#[derive(Clone, Debug)]
pub struct Placement {
    /// What each layer is for, bottom first: the id of a slice's task, or else that of a commit.
    pub keys: Vec<String>,
    /// The commits that are still to land, oldest first.
    pub commits: Vec<Placed>,
}

impl Placement {
    /// Returns the commits of the layer at `index`, oldest first.
    pub fn in_layer(&self, index: usize) -> impl Iterator<Item = &Placed> {
        self.commits
            .iter()
            .filter(move |placed| placed.layer == index)
    }
}

/// The flow's commits in one repo, and the pull requests to compare them with.
pub struct Sorter<'a> {
    repo: &'a Repo,
    pulls: &'a [LinkedPull],
    published: &'a [Published],
    /// Oldest first, and without merges.
    commits: &'a [Commit],
    patches: HashMap<Oid, String>,
}

impl<'a> Sorter<'a> {
    pub fn new(
        repo: &'a Repo,
        pulls: &'a [LinkedPull],
        published: &'a [Published],
        commits: &'a [Commit],
    ) -> Result<Self> {
        let mut patches = repo.patches_of(commits)?;
        for layer in published {
            patches.extend(repo.patches_of(&layer.own)?);
        }
        Ok(Self {
            repo,
            pulls,
            published,
            commits,
            patches,
        })
    }

    /// Sorts the commits by the slice that they are for. One that names no task goes with the one
    /// before it.
    pub fn by_slice(&self, tasks: &[Task]) -> Result<Placement> {
        let unmerged = self
            .pulls
            .iter()
            .filter(|pull| pull.state != PullState::Merged);
        let mut keys: Vec<String> = unmerged.filter_map(|pull| pull.layer.clone()).collect();
        let mut commits = Vec::new();
        let mut previous: Option<String> = None;
        for commit in self.distinct_commits()? {
            let holder = self.holder(commit).and_then(|pull| pull.layer.clone());
            let is_published = holder.is_some();
            let wanted = match holder.or_else(|| self.layer_of_earlier_version(commit)) {
                Some(key) => Some(key),
                None => self.layer_of_task(commit, tasks)?.or(previous),
            };
            let key = wanted
                .and_then(|key| self.unmerged_layer(key))
                .or_else(|| keys.first().cloned())
                .unwrap_or_else(|| commit.id.short().into());
            if !keys.contains(&key) {
                keys.push(key.clone());
            }
            let layer = keys
                .iter()
                .position(|known| *known == key)
                .unwrap_or_default();
            commits.push(Placed {
                commit: commit.clone(),
                version: self.published_version(commit),
                layer,
                is_published,
            });
            previous = Some(key);
        }
        Ok(Placement { keys, commits })
    }

    /// Puts every commit into one layer, for a pull request that is no stack.
    pub fn all_in_one(&self) -> Result<Vec<Placed>> {
        let place = |commit: &Commit| Placed {
            commit: commit.clone(),
            version: commit.id.clone(),
            layer: 0,
            is_published: self.holder(commit).is_some(),
        };
        Ok(self.distinct_commits()?.into_iter().map(place).collect())
    }

    /// Returns the commits that have not landed, each change once. A layer's commits are often
    /// copies of the flow's, so the flow has both after the user merges a layer's branch into it.
    fn distinct_commits(&self) -> Result<Vec<&'a Commit>> {
        let landed = self
            .published
            .iter()
            .filter(|layer| has_landed(&layer.pull, self.pulls));
        let mut taken: Vec<&Commit> = landed.flat_map(|layer| &layer.own).collect();
        let mut copies = Vec::new();
        let (recorded, others): (Vec<_>, Vec<_>) = self
            .commits
            .iter()
            .partition(|commit| self.recorded_in(commit).is_some());
        taken.extend(recorded);
        for commit in others {
            let is_copy = taken
                .iter()
                .any(|other| other.id == commit.id || self.are_copies(commit, other));
            if is_copy && !self.is_applied_again(commit)? {
                copies.push(&commit.id);
            } else {
                taken.push(commit);
            }
        }
        let mut distinct = Vec::new();
        for commit in self.commits {
            let is_landed = self
                .recorded_in(commit)
                .is_some_and(|pull| has_landed(pull, self.pulls));
            if !is_landed && !copies.contains(&&commit.id) {
                distinct.push(commit);
            }
        }
        Ok(distinct)
    }

    fn have_same_patch(&self, one: &Commit, other: &Commit) -> bool {
        self.patches
            .get(&one.id)
            .is_some_and(|patch| self.patches.get(&other.id) == Some(patch))
    }

    fn are_copies(&self, one: &Commit, other: &Commit) -> bool {
        one.authorship == other.authorship && self.have_same_patch(one, other)
    }

    /// Returns whether `commit` repeats one of its own ancestors, as a cherry-pick after a revert
    /// does.
    fn is_applied_again(&self, commit: &Commit) -> Result<bool> {
        for other in self.commits {
            if other.id != commit.id
                && self.are_copies(commit, other)
                && self.repo.contains(&commit.id, &other.id)?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn recorded_in(&self, commit: &Commit) -> Option<&'a LinkedPull> {
        self.pulls
            .iter()
            .find(|pull| pull.commits.contains(&commit.id))
    }

    /// Returns the pull request that has `commit`: because orc sent it there, or because a person
    /// did.
    fn holder(&self, commit: &Commit) -> Option<&'a LinkedPull> {
        let has_it = |layer: &&Published| {
            layer.own.iter().any(|own| own.id == commit.id)
                || layer
                    .added
                    .iter()
                    .any(|added| self.have_same_patch(added, commit))
        };
        self.recorded_in(commit)
            .or_else(|| self.unlanded_layers().find(has_it).map(|layer| &layer.pull))
    }

    fn published_version(&self, commit: &Commit) -> Oid {
        let recorded = self.recorded_in(commit).map(|pull| &pull.url);
        let layer = self
            .published
            .iter()
            .find(|layer| Some(&layer.pull.url) == recorded);
        let copy =
            layer.and_then(|layer| layer.own.iter().find(|own| self.are_copies(own, commit)));
        copy.unwrap_or(commit).id.clone()
    }

    /// Returns the layer that has the commit from which `commit` was rebased or amended.
    fn layer_of_earlier_version(&self, commit: &Commit) -> Option<String> {
        let is_version = |own: &Commit| is_version_of(own, commit);
        let rebased = self
            .unlanded_layers()
            .find(|layer| layer.own.iter().any(|own| self.are_copies(own, commit)));
        let layer = rebased.or_else(|| {
            self.unlanded_layers()
                .find(|layer| layer.own.iter().any(is_version))
        })?;
        layer.pull.layer.clone()
    }

    fn unlanded_layers(&self) -> impl Iterator<Item = &'a Published> {
        let pulls = self.pulls;
        self.published
            .iter()
            .filter(move |layer| !has_landed(&layer.pull, pulls))
    }

    fn layer_of_task(&self, commit: &Commit, tasks: &[Task]) -> Result<Option<String>> {
        Ok(task_of(self.repo, &commit.id)?.and_then(|id| key_of(&id, tasks)))
    }

    /// Returns the layer that takes what is meant for the layer `key`. There is none if that layer
    /// has landed.
    fn unmerged_layer(&self, key: String) -> Option<String> {
        let Some(pull) = self
            .pulls
            .iter()
            .find(|pull| pull.layer.as_ref() == Some(&key))
        else {
            return Some(key);
        };
        if has_landed(pull, self.pulls) {
            None
        } else {
            carrier(pull, self.pulls).layer.clone()
        }
    }
}

/// Returns the id of the task whose work `commit` is. A person's commit has none.
pub fn task_of(repo: &Repo, commit: &Oid) -> Result<Option<String>> {
    repo.trailer(commit, TASK_TRAILER)
}

/// Returns the layer of the task with this id: the one that it fixes, or else that of the task
/// which it was split from.
fn key_of(id: &str, tasks: &[Task]) -> Option<String> {
    let task = tasks.iter().find(|task| task.id.as_str() == id)?;
    if let Some(fixed) = task.metadata.get(LAYER).and_then(|layer| layer.as_str()) {
        return Some(fixed.to_owned());
    }
    let of_parent = task
        .parent
        .as_ref()
        .and_then(|parent| key_of(parent.as_str(), tasks));
    Some(of_parent.unwrap_or_else(|| id.to_owned()))
}
