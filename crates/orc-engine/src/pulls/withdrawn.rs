//! Finds what people have force-pushed out of a flow's pull requests, or off its base, and the flow
//! still has.

use std::slice::from_ref;

use orc_git::withdrawn::{Commit, RemoteBranch, Replacements, Withdrawn};
use orc_git::{Rebase, Repo};
use orc_model::error::Result;
use orc_model::names::Oid;
use orc_model::records::{Flow, Part};
use orc_store::LinkedPull;
use orc_sys::process::Cancel;

use super::branch_state::BranchState;
use super::folded::has_landed;
use super::published::Published;
use super::records::pulls_in;
use crate::targets::REPLAY_HINT;
use crate::workspace::Workspace;

/// A remote branch that may have dropped some of a flow's commits.
pub struct ForcePush {
    pub remote: RemoteBranch,
    /// What people have put there in their place, newest first.
    added: Vec<Commit>,
}

impl From<RemoteBranch> for ForcePush {
    fn from(remote: RemoteBranch) -> Self {
        Self {
            remote,
            added: Vec::new(),
        }
    }
}

impl ForcePush {
    /// Adds an entry to `replacements`, so that the replay of `head` puts the commits that people
    /// have pushed in the place of the oldest withdrawn commit.
    ///
    /// This matters when a person amends a commit in a layer that holds copies of the flow's
    /// commits. The replay leaves the flow's commit out, and does not build on the layer, so it
    /// would also lose the part of that commit which the person has kept.
    pub fn keep_additions(
        &self,
        repo: &Repo,
        withdrawn: &Withdrawn,
        head: &Oid,
        replacements: &mut Replacements,
    ) -> Result<()> {
        let Some(oldest) = withdrawn.commits.last() else {
            return Ok(());
        };
        let Some(parent) = oldest.parents.first() else {
            return Ok(());
        };
        // With a superseded commit, the replay builds on the remote's tip, which has the additions.
        if self.added.is_empty() || !withdrawn.superseded.is_empty() {
            return Ok(());
        }
        let flow_commits = repo.commits_of(from_ref(head), &self.remote.still_published)?;
        let copies_in_flow = repo.match_copies(&self.added, &flow_commits)?;
        let missing_from_flow = self
            .added
            .iter()
            .rev()
            .filter(|commit| commit.parents.len() == 1 && !copies_in_flow.contains_key(&commit.id))
            .map(|commit| &commit.id);
        // After a conflict, `orc ship` asks the user to bring them in.
        if let Rebase::Clean(replacement) = repo.pick(missing_from_flow, parent)? {
            replacements.insert(oldest.id.clone(), replacement);
        }
        Ok(())
    }
}

/// Returns the published branches of `part` that may have dropped a commit which the flow's branch
/// still has. A replay checks each of them.
pub fn force_pushes(
    ws: &Workspace,
    flow: &Flow,
    part: &Part,
    cancel: &Cancel,
) -> Result<Vec<ForcePush>> {
    let repo = ws.repo(&part.repo)?;
    let Some(source) = repo.tip(&part.branch)? else {
        return Ok(Vec::new());
    };
    let Some(base) = repo.upstream_with_past(&part.base)? else {
        return Ok(Vec::new());
    };
    let pulls = pulls_in(&ws.store, flow, &part.repo)?;
    let mut found = Vec::new();
    // The replay knows the branch on the repo's own remote, but not the one on a fork.
    if pulls.is_empty()
        && repo.push_remote()? != repo.remote()?
        && let Some(remote) = pushed_by_hand(repo, part, &base, cancel)?
    {
        found.push(ForcePush::from(remote));
    }
    for layer in Published::read_all(repo, &pulls, &base, cancel)? {
        let is_unlanded_single =
            layer.pull.stack_position.is_none() && !has_landed(&layer.pull, &pulls);
        let is_affected =
            is_unlanded_single || withdrawn_from(repo, &layer, &pulls, &source)?.is_some();
        if is_affected && let Some(remote) = layer.remote {
            found.push(ForcePush {
                remote,
                added: layer.added,
            });
        }
    }
    Ok(found)
}

/// Returns the flow's branch on the remote, where the user may have pushed it before it had a pull
/// request.
fn pushed_by_hand(
    repo: &Repo,
    part: &Part,
    base: &RemoteBranch,
    cancel: &Cancel,
) -> Result<Option<RemoteBranch>> {
    let Some(tip) = repo.published(&part.branch, cancel)? else {
        return Ok(None);
    };
    let mut remote = repo.published_with_past(&part.branch, &tip)?;
    remote.still_published.push(base.tip.clone());
    Ok(Some(remote))
}

/// Fails if pushing the flow's branch would publish again what a person has withdrawn.
pub(super) fn refuse_withdrawn(state: &BranchState, part: &Part, cancel: &Cancel) -> Result<()> {
    let BranchState {
        repo,
        source,
        base,
        pulls,
        published,
    } = *state;
    refuse_if_any(repo, part, &repo.withdrawn(base, source)?)?;
    if pulls.is_empty()
        && let Some(remote) = pushed_by_hand(repo, part, base, cancel)?
    {
        refuse_if_any(repo, part, &repo.withdrawn(&remote, source)?)?;
    }
    for layer in published {
        if let Some(withdrawn) = withdrawn_from(repo, layer, pulls, source)? {
            refuse_if_any(repo, part, &withdrawn)?;
        }
    }
    Ok(())
}

/// Fails if `withdrawn` has any commit, with a hint to replay the part's branch.
pub(super) fn refuse_if_any(repo: &Repo, part: &Part, withdrawn: &Withdrawn) -> Result<()> {
    if withdrawn.is_empty() {
        return Ok(());
    }
    Err(withdrawn.error(repo, &part.branch).hint(REPLAY_HINT))
}

/// Returns what `source` has of the changes that `layer` has dropped. A rebase of the layer drops
/// no change.
fn withdrawn_from(
    repo: &Repo,
    layer: &Published,
    pulls: &[LinkedPull],
    source: &Oid,
) -> Result<Option<Withdrawn>> {
    let Some(remote) = &layer.remote else {
        return Ok(None);
    };
    let mut withdrawn = repo.withdrawn(remote, source)?;
    if has_landed(&layer.pull, pulls) {
        // The record lists the commits that reached the base, even if someone squashed them before
        // the merge.
        withdrawn
            .commits
            .retain(|commit| !layer.pull.commits.contains(&commit.id));
        withdrawn.superseded.clear();
    }
    if withdrawn.commits.is_empty() {
        return Ok(None);
    }
    Ok(Some(withdrawn))
}
