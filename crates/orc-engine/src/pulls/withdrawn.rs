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
    /// Makes the replay of `head` put people's versions in the place of the oldest withdrawn
    /// commit.
    ///
    /// A layer often holds copies of the flow's commits. The replay then leaves the flow's commit
    /// out, and does not build on the layer, so it would lose the part of an amended commit that
    /// people have kept.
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
        let in_flow = repo.match_copies(
            &self.added,
            &repo.commits_of(from_ref(head), &self.remote.still_published)?,
        )?;
        let lacking = self
            .added
            .iter()
            .rev()
            .filter(|commit| commit.parents.len() == 1 && !in_flow.contains_key(&commit.id));
        // After a conflict, `orc ship` asks the user to bring them in.
        if let Rebase::Clean(replacement) = repo.pick(lacking.map(|commit| &commit.id), parent)? {
            replacements.insert(oldest.id.clone(), replacement);
        }
        Ok(())
    }
}

/// Returns the published branches of `part` that have dropped something which it still has, for a
/// replay to go through.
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
    let pulls = pulls_in(ws, flow, &part.repo)?;
    let mut found = Vec::new();
    // The replay knows the branch on the repo's own remote, but not the one on a fork.
    if pulls.is_empty()
        && repo.push_remote()? != repo.remote()?
        && let Some(remote) = pushed_by_hand(repo, part, &base, cancel)?
    {
        found.push(ForcePush::from(remote));
    }
    for layer in Published::read_all(repo, &pulls, &base, cancel)? {
        let is_single = layer.pull.stack_position.is_none() && !has_landed(&layer.pull, &pulls);
        let is_affected = is_single || withdrawn_from(repo, &layer, &pulls, &source)?.is_some();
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
    let mut own = repo.published_with_past(&part.branch, &tip)?;
    own.still_published.push(base.tip.clone());
    Ok(Some(own))
}

/// Fails if pushing `source`, the head of the flow's branch, would publish again what a person has
/// withdrawn.
pub(super) fn refuse_withdrawn(
    repo: &Repo,
    part: &Part,
    source: &Oid,
    base: &RemoteBranch,
    published: &[Published],
    pulls: &[LinkedPull],
    cancel: &Cancel,
) -> Result<()> {
    refuse_if_any(repo, part, &repo.withdrawn(base, source)?)?;
    if pulls.is_empty()
        && let Some(own) = pushed_by_hand(repo, part, base, cancel)?
    {
        refuse_if_any(repo, part, &repo.withdrawn(&own, source)?)?;
    }
    for layer in published {
        if let Some(withdrawn) = withdrawn_from(repo, layer, pulls, source)? {
            refuse_if_any(repo, part, &withdrawn)?;
        }
    }
    Ok(())
}

pub(super) fn refuse_if_any(repo: &Repo, part: &Part, withdrawn: &Withdrawn) -> Result<()> {
    if withdrawn.is_empty() {
        Ok(())
    } else {
        Err(withdrawn.error(repo, &part.branch).hint(REPLAY_HINT))
    }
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
    Ok(if withdrawn.commits.is_empty() {
        None
    } else {
        Some(withdrawn)
    })
}
