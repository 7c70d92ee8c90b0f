//! Finds the commits of a flow's branch that its base does not have.

use orc_git::Repo;
use orc_model::error::Result;
use orc_model::names::Oid;
use orc_model::records::Part;
use orc_store::Store;

/// Returns the commits up to `head`, with their subjects, that are in neither the local nor the
/// remote base.
pub(super) fn unlanded_commits(
    store: &Store,
    repo: &Repo,
    part: &Part,
    head: &Oid,
) -> Result<Vec<(Oid, String)>> {
    // A revert leaves the commits in the base's history, but they no longer count as landed.
    if part.reverted {
        return repo.commits_between(&part.start, head);
    }
    let local_base = repo.tip(&part.base)?;
    let remote_base = repo.upstream(&part.base)?.map(|(_, commit)| commit);
    let bases: Vec<Oid> = [local_base, remote_base].into_iter().flatten().collect();

    // A squash leaves none of the commits in the base. Its own commit counts for them, unless the
    // base was reset.
    for landing in store.read(|db| db.landings_of(&repo.name, head))? {
        if bases
            .iter()
            .any(|base| repo.contains(base, &landing).unwrap_or(false))
        {
            return Ok(Vec::new());
        }
    }
    let Some((first_base, other_bases)) = bases.split_first() else {
        return repo.commits_between(&part.start, head);
    };
    let mut unlanded = repo.unlanded(head, first_base)?;
    for base in other_bases {
        if unlanded.is_empty() {
            break;
        }
        let missing_from_base = repo.unlanded(head, base)?;
        unlanded.retain(|commit| missing_from_base.contains(commit));
    }
    Ok(unlanded)
}
