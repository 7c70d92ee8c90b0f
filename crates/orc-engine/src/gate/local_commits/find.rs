//! Lists the commits of the local base that a push includes, and sorts them by whether orc landed
//! them.

use std::collections::HashSet;
use std::slice::from_ref;

use orc_git::Repo;
use orc_git::withdrawn::Commit;
use orc_model::error::Result;
use orc_model::names::Oid;
use orc_model::records::Part;

use super::landed::{UnpushedLandings, has_copy, rebase_key, starts_on_base};
use crate::workspace::Workspace;

/// The commits of the local base that would be pushed with a flow, newest first.
#[derive(Debug, Default)]
pub struct LocalCommits {
    /// Those that came through the gate, with an earlier task or flow, or with this one.
    pub landed: Vec<Commit>,
    /// All others.
    pub unrelated: Vec<Commit>,
}

/// Returns the commits of the local base that a push of `heads` would publish.
///
/// `upstream` is the tip of the base on the remote, if the remote has that branch.
pub fn local_commits(
    ws: &Workspace,
    part: &Part,
    upstream: Option<&Oid>,
    heads: &[Oid],
) -> Result<LocalCommits> {
    let repo = ws.repo(&part.repo)?;
    let published = Vec::from_iter(upstream.cloned());
    let unpushed = unpushed_commits_of_base(repo, part, &published)?;
    if unpushed.is_empty() {
        return Ok(LocalCommits::default());
    }
    let outgoing = outgoing_copies(repo, &unpushed, heads, &published)?;
    let landings = UnpushedLandings::read(ws, repo, &published)?;
    sort_by_origin(repo, outgoing, &landings)
}

/// Returns the commits that the local base has, or had when the flow started, and that `published`
/// lacks.
fn unpushed_commits_of_base(repo: &Repo, part: &Part, published: &[Oid]) -> Result<Vec<Commit>> {
    let base_tip = Vec::from_iter(repo.tip(&part.base)?);
    let mut commits = repo.commits_of(&base_tip, published)?;
    // The user may have reset the base since the flow started. The flow's branch still has the old
    // commits.
    if starts_on_base(part) {
        let mut pushed = published.to_vec();
        if let Some((_, remote_flow_tip)) = repo.upstream(&part.branch)? {
            pushed.push(remote_flow_tip);
        }
        commits.extend(repo.commits_of(from_ref(&part.start), &pushed)?);
    }
    Ok(commits)
}

/// Returns those commits of a push of `heads` that are among `wanted`, or are rebased copies of
/// them.
///
/// A merge that only joins its parents is left out, because it publishes no change of its own.
fn outgoing_copies(
    repo: &Repo,
    wanted: &[Commit],
    heads: &[Oid],
    published: &[Oid],
) -> Result<Vec<Commit>> {
    let wanted: HashSet<_> = wanted.iter().map(rebase_key).collect();
    let mut outgoing = Vec::new();
    for commit in repo.commits_of(heads, published)? {
        if !wanted.contains(&rebase_key(&commit)) {
            continue;
        }
        let is_merge = commit.parents.len() > 1;
        if !is_merge || repo.has_edits_of_its_own(&commit)? {
            outgoing.push(commit);
        }
    }
    Ok(outgoing)
}

/// Sorts the `outgoing` commits into those that orc landed and the rest.
fn sort_by_origin(
    repo: &Repo,
    outgoing: Vec<Commit>,
    landings: &UnpushedLandings,
) -> Result<LocalCommits> {
    let landed_ids: HashSet<&Oid> = landings.commits.iter().map(|commit| &commit.id).collect();
    let (mut landed, others): (Vec<Commit>, Vec<Commit>) = outgoing
        .into_iter()
        .partition(|commit| landed_ids.contains(&commit.id));

    // The user may have rebased what orc landed, so the others are compared with it by their
    // changes. orc's trailers would prove nothing, because they survive an amendment.
    let originals = repo.match_copies(&others, &landings.commits)?;
    let (copies, mut unrelated): (Vec<Commit>, Vec<Commit>) = others
        .into_iter()
        .partition(|commit| originals.contains_key(&commit.id));
    landed.extend(copies);

    // A landing that is pushed also publishes the changes of the user's that it has absorbed.
    let outgoing_originals: HashSet<&Oid> = landed
        .iter()
        .map(|commit| originals.get(&commit.id).unwrap_or(&commit.id))
        .collect();
    for flow_landing in &landings.flow_landings {
        if !outgoing_originals.contains(&flow_landing.tip) {
            continue;
        }
        for commit in &flow_landing.absorbed {
            if !landed_ids.contains(&commit.id) && !has_copy(&unrelated, commit) {
                unrelated.push(commit.clone());
            }
        }
    }
    Ok(LocalCommits { landed, unrelated })
}
