//! Finds the commit that the user has handed over: the newest of a base with no code that orc landed.

use std::collections::HashSet;

use orc_git::Repo;
use orc_model::commit_message::{FLOW_TRAILER, PATCH_SET_TRAILER, TASK_TRAILER};
use orc_model::error::Result;
use orc_model::names::{Branch, Oid};
use orc_model::proof::newest_commit_before;
use orc_store::LandedRange;

use crate::workspace::Workspace;

/// Returns the newest commit of `base`, whose tip is `tip`, that holds no code of orc's.
///
/// The trailers show orc's commits without the store. The store shows them where a squash or a
/// rebase has dropped the trailers.
pub(super) fn find(ws: &Workspace, repo: &Repo, base: &Branch, tip: &Oid) -> Result<Option<Oid>> {
    let name = &repo.name;
    if ws.store.read(|db| db.is_flow_branch(name, base))? {
        return Ok(None);
    }
    let trailers = [TASK_TRAILER, PATCH_SET_TRAILER, FLOW_TRAILER];
    let mut landed = HashSet::from_iter(repo.commits_with_trailer(tip, &trailers)?);
    landed.extend(ws.store.read(|db| db.landed_commits(name))?);
    let mut found = tip.clone();
    if !landed.is_empty() {
        match newest_commit_before(&repo.whole_history(tip)?, &landed) {
            Some(commit) => found = commit.clone(),
            None => return Ok(None),
        }
    }
    for range in ws.store.read(|db| db.landed_ranges(name))? {
        if range.branch != *base && !has_work_of(repo, &found, &range)? {
            continue;
        }
        if repo.git.resolve(range.before.as_str())?.is_none() {
            return Ok(None);
        }
        match repo.merge_base(&found, &range.before)? {
            Some(commit) => found = commit,
            None => return Ok(None),
        }
    }
    Ok(Some(found))
}

/// Tells whether `commit` has some of what orc landed on another branch, under other commit ids.
fn has_work_of(repo: &Repo, commit: &Oid, range: &LandedRange) -> Result<bool> {
    let latest = &range.latest;
    if repo.git.resolve(latest.as_str())?.is_none() || repo.has_in_history(&range.before, commit)? {
        return Ok(false);
    }
    Ok(repo.unlanded(latest, commit)?.len() < repo.commits_between(commit, latest)?.len())
}
