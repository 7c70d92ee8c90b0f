//! Reads what each pull request of a repo holds on the remote, and tells orc's own pushes from
//! those of people.

use std::slice::from_ref;

use orc_git::Repo;
use orc_git::withdrawn::{Commit, RemoteBranch};
use orc_model::error::Result;
use orc_model::names::{Branch, Oid};
use orc_model::readiness::PullState;
use orc_store::LinkedPull;
use orc_sys::process::Cancel;

use super::folded::{is_absorbed, is_folded_into};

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
            // A single pull request that a stack is replacing holds the commits of every layer, so
            // it is not below any of them.
            if pull.stack_position.is_some() {
                if let Some(tip) = published.tip() {
                    below.push(tip.clone());
                }
                if let Some(pushed) = &published.pushed {
                    below.push(pushed.clone());
                }
            }
            all.push(published);
        }
        for index in 0..all.len() {
            let (lower, upper) = all.split_at_mut(index + 1);
            lower[index].find_commits(repo, upper, pulls, base)?;
        }
        Ok(all)
    }

    /// Reads one pull request, but leaves `own` and `added` empty. `below` has the tips of the base
    /// and of the lower layers.
    fn read(repo: &Repo, pull: &LinkedPull, below: &[Oid], cancel: &Cancel) -> Result<Self> {
        let tip = match pull.state {
            PullState::Merged => {
                let merged_head = repo.pull_head(pull.number, cancel)?;
                Some(merged_head.unwrap_or_else(|| pull.head.clone()))
            }
            PullState::Open | PullState::Closed => repo.published(&pull.branch, cancel)?,
        };
        let pushed = last_push(repo, pull, tip.as_ref())?;
        let remote = match &tip {
            Some(tip) => Some(read_branch(repo, pull, tip, pushed.as_ref(), below)?),
            None => None,
        };
        Ok(Self {
            pull: pull.clone(),
            remote,
            pushed,
            own: Vec::new(),
            added: Vec::new(),
        })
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

        if let Some(pushed) = &self.pushed {
            excluded.push(pushed.clone());
        }
        let mut merges_of_layers = Vec::new();
        for layer in above {
            if !is_folded_into(&layer.pull, &self.pull.branch, pulls) {
                continue;
            }
            if let Some(folded_tip) = layer.tip() {
                excluded.push(folded_tip.clone());
            }
            let Some(merge) = &layer.pull.merged_as else {
                continue;
            };
            merges_of_layers.push(merge);
            // This branch has held that layer, even if the merge was pushed away before orc saw it.
            if self.pull.state != PullState::Merged
                && !repo.has_in_history(&remote.tip, merge)?
                && let Some(folded_tip) = layer.tip()
            {
                remote.former_tips.push(folded_tip.clone());
            }
        }
        self.added = repo.commits_of(&tip, &excluded)?;
        self.added
            .retain(|commit| !merges_of_layers.contains(&&commit.id));
        Ok(())
    }

    /// Returns the head on the remote, unless the branch is deleted.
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
    /// does not have. `upstream` is the tip of the remote's base.
    pub fn is_ahead_of(&self, repo: &Repo, source: &Oid, upstream: &Oid) -> Result<bool> {
        let Some(tip) = self.tip() else {
            return Ok(false);
        };
        if self.added.is_empty() || repo.contains(source, tip)? {
            return Ok(false);
        }
        let flow_commits = repo.commits_of(from_ref(source), from_ref(upstream))?;
        let flow_patches = repo.patches_of(&flow_commits)?;
        let added_patches = repo.patches_of(&self.added)?;
        for commit in &self.added {
            if flow_commits.contains(commit) {
                continue;
            }
            let is_in_flow = match added_patches.get(&commit.id) {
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

/// Returns the branch of `pull`, which is at `tip`, with the tips that it has had since orc pushed
/// `pushed`.
fn read_branch(
    repo: &Repo,
    pull: &LinkedPull,
    tip: &Oid,
    pushed: Option<&Oid>,
    below: &[Oid],
) -> Result<RemoteBranch> {
    let mut remote = repo.published_with_past(&pull.branch, tip)?;
    if let Some(pushed) = pushed {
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
        .push(pushed.unwrap_or(&pull.head).clone());
    remote.still_published = below.to_vec();
    Ok(remote)
}

/// Returns whether `commit` has a change of its own. An empty commit has none, and neither has a
/// merge such as the forge's "Update branch" button makes.
fn changes_something(repo: &Repo, commit: &Commit) -> Result<bool> {
    match commit.parents.as_slice() {
        [] => Ok(true),
        [parent] => Ok(repo.git.tree_of(parent)? != repo.git.tree_of(&commit.id)?),
        _ => repo.has_edits_of_its_own(commit),
    }
}

/// Returns what orc last pushed to the branch of `pull`, which is now at `tip`.
///
/// That is the head in the record, unless orc died between a push and the writing of the record.
/// The ref that orc sets before each push then has it.
fn last_push(repo: &Repo, pull: &LinkedPull, tip: Option<&Oid>) -> Result<Option<Oid>> {
    if let Some(in_ref) = repo.last_published(&pull.branch)?
        && let Some(tip) = tip
        && in_ref != pull.head
        && repo.contains(tip, &in_ref)?
        && !repo.has_in_history(tip, &pull.head)?
    {
        return Ok(Some(in_ref));
    }
    // A record without commits is that of a pull request which another tool has opened.
    if pull.commits.is_empty() {
        return Ok(None);
    }
    Ok(Some(pull.head.clone()))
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

/// Returns those of `tips` that orc saw after `pushed`, or that build on it. `tips` are in the
/// order in which orc first saw them.
fn tips_since(repo: &Repo, pushed: &Oid, tips: &[Oid]) -> Result<Vec<Oid>> {
    let pushed_index = tips.iter().position(|tip| tip == pushed);
    let mut later = Vec::new();
    for (index, tip) in tips.iter().enumerate() {
        let was_seen_later = pushed_index.is_some_and(|pushed_index| index > pushed_index);
        if was_seen_later || (tip != pushed && repo.has_in_history(tip, pushed)?) {
            later.push(tip.clone());
        }
    }
    Ok(later)
}
