//! Finds what people have force-pushed out of a flow's pull requests, or off its base, and the flow still has.

use orc_model::names::Oid;

use super::folded::has_landed;
use super::published::Published;
use crate::error::Result;
use crate::git::Repo;
use crate::git::withdrawn::{RemoteBranch, Withdrawn};
use crate::process::Cancel;
use crate::records::Part;
use crate::store::LinkedPull;
use crate::sync::REPLAY_HINT;

/// Fails if pushing `source`, the head of the flow's branch, would publish again what a person has withdrawn.
pub(super) fn refuse_withdrawn(
    repo: &Repo,
    part: &Part,
    source: &Oid,
    base: &RemoteBranch,
    published: &[Published],
    pulls: &[LinkedPull],
    cancel: &Cancel,
) -> Result<()> {
    refuse(repo, part, &repo.withdrawn(base, source)?)?;
    // The user may have pushed the branch by hand before it had a pull request.
    if pulls.is_empty()
        && let Some(tip) = repo.published(&part.branch, cancel)?
    {
        let mut own = repo.published_with_past(&part.branch, &tip)?;
        own.still_published.push(base.tip.clone());
        refuse(repo, part, &repo.withdrawn(&own, source)?)?;
    }
    for layer in published {
        if let Some(withdrawn) = withdrawn_from(repo, layer, pulls, source)? {
            refuse(repo, part, &withdrawn)?;
        }
    }
    Ok(())
}

pub(super) fn refuse(repo: &Repo, part: &Part, withdrawn: &Withdrawn) -> Result<()> {
    if withdrawn.is_empty() { Ok(()) } else { Err(withdrawn.error(repo, &part.branch).hint(REPLAY_HINT)) }
}

/// What `source` has of the changes that `layer` has dropped. A rebase of the layer drops no change.
fn withdrawn_from(repo: &Repo, layer: &Published, pulls: &[LinkedPull], source: &Oid) -> Result<Option<Withdrawn>> {
    let Some(remote) = &layer.remote else { return Ok(None) };
    let mut withdrawn = repo.withdrawn(remote, source)?;
    if has_landed(&layer.pull, pulls) {
        // The record lists the commits that reached the base, even if someone squashed them before the merge.
        withdrawn.commits.retain(|commit| !layer.pull.commits.contains(&commit.id));
        withdrawn.superseded.clear();
    }
    Ok(if withdrawn.commits.is_empty() { None } else { Some(withdrawn) })
}
