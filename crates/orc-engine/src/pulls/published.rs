//! Reads what each pull request of a repo holds on the remote, and tells orc's own pushes from
//! those of people.

use orc_git::Repo;
use orc_git::withdrawn::{Commit, RemoteBranch};
use orc_model::error::Result;
use orc_model::names::{Branch, Oid};
use orc_model::readiness::PullState;
use orc_store::LinkedPull;
use orc_sys::process::Cancel;

use super::folded::{carrier, is_absorbed, is_folded};

/// A pull request together with its commits on the remote.
#[derive(Clone, Debug)]
pub struct Published {
    pub pull: LinkedPull,
    /// Its branch, or for a merged pull request the head that was merged. The former tips are only
    /// those since orc's last push, because what orc itself has replaced was not withdrawn by
    /// anyone. `None` if the branch is deleted.
    pub remote: Option<RemoteBranch>,
    /// What orc last pushed there. It has pushed nothing to a pull request that it took in from the
    /// registry.
    pub pushed: Option<Oid>,
    /// Its commits without those of the base and of the layers below it, newest first.
    pub own: Vec<Commit>,
    /// Those of `own` that people have added since orc's last push, other than by merging a layer
    /// into it.
    pub added: Vec<Commit>,
}

impl Published {
    /// Reads `pulls`, which are those of one repo, bottom first. Layers that another has absorbed
    /// are left out.
    pub fn read_all(
        repo: &Repo,
        pulls: &[LinkedPull],
        base: &RemoteBranch,
        cancel: &Cancel,
    ) -> Result<Vec<Self>> {
        let mut all: Vec<Self> = Vec::new();
        let mut below = vec![base.tip.clone()];
        for pull in pulls {
            if is_absorbed(pull, pulls) {
                continue;
            }
            let published = Self::read(repo, pull, &below, cancel)?;
            // A single pull request that a stack is replacing holds the commits of every layer.
            if pull.stack_position.is_some() {
                below.extend(published.tip().cloned());
                below.extend(published.pushed.clone());
            }
            all.push(published);
        }
        for index in 0..all.len() {
            let (lower, upper) = all.split_at_mut(index + 1);
            lower[index].find_commits(repo, upper, pulls, base)?;
        }
        Ok(all)
    }

    fn read(repo: &Repo, pull: &LinkedPull, below: &[Oid], cancel: &Cancel) -> Result<Self> {
        let tip = match pull.state {
            PullState::Merged => repo
                .pull_head(pull.number, cancel)?
                .or_else(|| Some(pull.head.clone())),
            PullState::Open | PullState::Closed => repo.published(&pull.branch, cancel)?,
        };
        let pushed = last_push(repo, pull, tip.as_ref())?;
        let mut published = Self {
            pull: pull.clone(),
            remote: None,
            pushed,
            own: Vec::new(),
            added: Vec::new(),
        };
        if let Some(tip) = tip {
            let mut remote = repo.published_with_past(&pull.branch, &tip)?;
            if let Some(pushed) = &published.pushed {
                remote.former_tips = tips_since(repo, pushed, &remote.former_tips)?;
            }
            // What was pushed to the branch after the merge has never been in the pull request.
            if pull.state == PullState::Merged
                && let Some((_, latest)) = repo.upstream(&pull.branch)?
            {
                remote.former_tips = tips_not_in(repo, &latest, remote.former_tips)?;
            }
            remote
                .former_tips
                .push(published.pushed.as_ref().unwrap_or(&pull.head).clone());
            remote.still_published = below.to_vec();
            published.remote = Some(remote);
        }
        Ok(published)
    }

    /// Fills in `own` and `added`. Among the layers `above`, some may have been merged into this
    /// one.
    fn find_commits(
        &mut self,
        repo: &Repo,
        above: &[Self],
        pulls: &[LinkedPull],
        base: &RemoteBranch,
    ) -> Result<()> {
        let Some(remote) = &mut self.remote else {
            return Ok(());
        };
        let tip = [remote.tip.clone()];
        let mut excluded = [remote.still_published.as_slice(), &base.former_tips].concat();
        self.own = repo.commits_of(&tip, &excluded)?;

        excluded.extend(self.pushed.clone());
        let mut merges_of_layers = Vec::new();
        for layer in above {
            if !is_folded(&layer.pull, pulls)
                || carrier(&layer.pull, pulls).branch != self.pull.branch
            {
                continue;
            }
            excluded.extend(layer.tip().cloned());
            let Some(merge) = &layer.pull.merged_as else {
                continue;
            };
            merges_of_layers.push(merge);
            // This branch has held that layer, even if the merge was pushed away before orc saw it.
            if self.pull.state != PullState::Merged && !repo.has_in_history(&remote.tip, merge)? {
                remote.former_tips.extend(layer.tip().cloned());
            }
        }
        self.added = repo.commits_of(&tip, &excluded)?;
        self.added
            .retain(|commit| !merges_of_layers.contains(&&commit.id));
        Ok(())
    }

    pub fn tip(&self) -> Option<&Oid> {
        self.remote.as_ref().map(|remote| &remote.tip)
    }

    pub fn branch(&self) -> &Branch {
        &self.pull.branch
    }

    /// Returns whether the branch is exactly as orc left it.
    pub fn is_untouched(&self) -> bool {
        self.tip() == self.pushed.as_ref()
    }

    /// Returns whether people have added a change that the flow's branch, whose head is `source`,
    /// does not have.
    pub fn is_ahead_of(&self, repo: &Repo, source: &Oid, upstream: &Oid) -> Result<bool> {
        let Some(tip) = self.tip() else {
            return Ok(false);
        };
        if self.added.is_empty() || repo.contains(source, tip)? {
            return Ok(false);
        }
        let in_flow =
            repo.commits_of(std::slice::from_ref(source), std::slice::from_ref(upstream))?;
        let flow_patches = repo.patches_of(&in_flow)?;
        let added_patches = repo.patches_of(&self.added)?;
        for commit in &self.added {
            let is_in_flow = match added_patches.get(&commit.id) {
                _ if in_flow.contains(commit) => true,
                Some(patch) => flow_patches.values().any(|own| own == patch),
                None => !changes_something(repo, commit)?,
            };
            if !is_in_flow {
                // The user may have squashed it into another commit.
                return Ok(!repo.unlanded(tip, source)?.is_empty());
            }
        }
        Ok(false)
    }
}

/// Returns whether two commits are the same one, perhaps after a rebase or an amendment.
pub fn is_version_of(one: &Commit, other: &Commit) -> bool {
    one.authorship == other.authorship && one.subject == other.subject
}

/// Returns false for an empty commit, and for a merge such as the forge's "Update branch" button
/// makes.
fn changes_something(repo: &Repo, commit: &Commit) -> Result<bool> {
    match commit.parents.as_slice() {
        [] => Ok(true),
        [parent] => Ok(repo.git.tree_of(parent)? != repo.git.tree_of(&commit.id)?),
        _ => repo.has_edits_of_its_own(commit),
    }
}

/// The record has orc's last push, unless orc died between a push and the writing of the record.
fn last_push(repo: &Repo, pull: &LinkedPull, tip: Option<&Oid>) -> Result<Option<Oid>> {
    let noted = repo.last_published(&pull.branch)?;
    let recorded = if pull.commits.is_empty() {
        None
    } else {
        Some(pull.head.clone())
    };
    if let (Some(tip), Some(noted)) = (tip, noted)
        && noted != pull.head
        && repo.contains(tip, &noted)?
        && !repo.has_in_history(tip, &pull.head)?
    {
        return Ok(Some(noted));
    }
    Ok(recorded)
}

/// Returns those of `tips` that are not in the history of `commit`.
fn tips_not_in(repo: &Repo, commit: &Oid, tips: Vec<Oid>) -> Result<Vec<Oid>> {
    let mut others = Vec::new();
    for tip in tips {
        if !repo.has_in_history(commit, &tip)? {
            others.push(tip);
        }
    }
    Ok(others)
}

/// Returns those of `tips`, which are in the order of their first sighting, that came after
/// `pushed`.
fn tips_since(repo: &Repo, pushed: &Oid, tips: &[Oid]) -> Result<Vec<Oid>> {
    let first_later = tips
        .iter()
        .position(|tip| tip == pushed)
        .unwrap_or(tips.len());
    let mut later = Vec::new();
    for (index, tip) in tips.iter().enumerate() {
        if index > first_later || (tip != pushed && repo.has_in_history(tip, pushed)?) {
            later.push(tip.clone());
        }
    }
    Ok(later)
}
