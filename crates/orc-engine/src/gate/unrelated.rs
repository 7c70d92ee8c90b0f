//! Finds the commits that a push would publish although they are neither a flow's work nor anything
//! that orc landed.
//!
//! A flow is cut from the local base and lands on it, so both can hold commits that the user has
//! never pushed.

use std::collections::HashSet;

use orc_git::Repo;
use orc_git::withdrawn::{Commit, list_commits};
use orc_model::error::{Code, Error, Result};
use orc_model::names::Oid;
use orc_model::records::Part;
use orc_model::text::count;
use orc_store::MoveState;

use crate::workspace::Workspace;

/// A person has to see what they agree to publish, so the limit is generous.
const MAX_NAMED: usize = 50;

/// The commits of the local base that would go out with a flow, newest first.
#[derive(Debug, Default)]
pub struct LocalCommits {
    /// Those that came through the gate, with an earlier task or flow, or with this one.
    pub landed: Vec<Commit>,
    /// All others.
    pub unrelated: Vec<Commit>,
}

/// Returns what a push of `heads` would publish of the local base, where the remote's base is at
/// `upstream`.
pub fn local_commits(
    ws: &Workspace,
    part: &Part,
    upstream: Option<&Oid>,
    heads: &[Oid],
) -> Result<LocalCommits> {
    let repo = ws.repo(&part.repo)?;
    let published = Vec::from_iter(upstream.cloned());
    let mut of_base = repo.commits_of(&Vec::from_iter(repo.tip(&part.base)?), &published)?;
    // The base may have been reset since the flow was cut from it. An adopted branch starts at work
    // of its own.
    if part.adopted.as_ref() != Some(&part.start) {
        let mut excluded = published.clone();
        excluded.extend(repo.upstream(&part.branch)?.map(|(_, tip)| tip));
        of_base.extend(repo.commits_of(std::slice::from_ref(&part.start), &excluded)?);
    }
    let mut found = LocalCommits::default();
    if of_base.is_empty() {
        return Ok(found);
    }

    // A rebase of either branch changes a commit's id, and keeps its authorship and its subject.
    let of_base: HashSet<_> = of_base
        .iter()
        .map(|commit| (&commit.authorship, &commit.subject))
        .collect();
    let mut outgoing = repo.commits_of(heads, &published)?;
    outgoing.retain(|commit| of_base.contains(&(&commit.authorship, &commit.subject)));
    let landed = landed_commits(ws, repo, &published)?;
    let landed_ids: HashSet<&Oid> = landed.commits.iter().map(|commit| &commit.id).collect();
    let mut unknown = Vec::new();
    for commit in outgoing {
        if commit.parents.len() > 1 && !repo.has_edits_of_its_own(&commit)? {
            continue;
        }
        if landed_ids.contains(&commit.id) {
            found.landed.push(commit);
        } else {
            unknown.push(commit);
        }
    }
    // A trailer would prove nothing, because it survives an amendment.
    let originals = repo.match_copies(&unknown, &landed.commits)?;
    for commit in unknown {
        if originals.contains_key(&commit.id) {
            found.landed.push(commit);
        } else {
            found.unrelated.push(commit);
        }
    }

    let outgoing_landings: HashSet<&Oid> = found
        .landed
        .iter()
        .map(|commit| originals.get(&commit.id).unwrap_or(&commit.id))
        .collect();
    for (landing, carried) in &landed.carried {
        if !outgoing_landings.contains(landing) {
            continue;
        }
        for commit in carried {
            if !landed_ids.contains(&commit.id) && !has_copy(&found.unrelated, commit) {
                found.unrelated.push(commit.clone());
            }
        }
    }
    Ok(found)
}

/// Tells whether `commits` has `commit`, or what a rebase has made of it.
fn has_copy(commits: &[Commit], commit: &Commit) -> bool {
    commits
        .iter()
        .any(|other| other.authorship == commit.authorship && other.subject == commit.subject)
}

/// What the gate has put on the branches of a repo, and the remote lacks.
struct Landed {
    commits: Vec<Commit>,
    /// The last commit of a flow's landing, with the commits that [`carried_commits`] finds for it.
    carried: Vec<(Oid, Vec<Commit>)>,
}

/// Returns the commits from which a flow was cut at `start`, and which are in none of `bases`.
///
/// The user has taken them off the base since. A squash or a rebase of the flow puts their changes
/// back, under commits that orc made.
fn carried_commits(repo: &Repo, start: &Oid, bases: &[Oid]) -> Result<Vec<Commit>> {
    let start = std::slice::from_ref(start);
    let mut carried = repo.commits_of(start, bases)?;
    if !carried.is_empty() {
        let on_bases = repo.commits_of(bases, start)?;
        carried.retain(|commit| commit.parents.len() < 2 && !has_copy(&on_bases, commit));
    }
    Ok(carried)
}

/// Returns the commits that the gate has put on a branch of `repo`, and that `published` lacks.
fn landed_commits(ws: &Workspace, repo: &Repo, published: &[Oid]) -> Result<Landed> {
    let of_tasks = ws.store.read(|db| db.commits_of_tasks(&repo.name))?;
    let mut landed = repo.commits_of(&of_tasks, published)?;
    let of_tasks: HashSet<Oid> = of_tasks.into_iter().collect();
    landed.retain(|commit| of_tasks.contains(&commit.id));

    let mut carried = Vec::new();
    for flow in ws.store.read(|db| db.flows())? {
        let Some(part) = flow.part(&repo.name) else {
            continue;
        };
        let mut moves = ws.store.read(|db| db.moves_of_flow(&flow.id))?;
        moves.retain(|step| step.repo == repo.name && step.state == MoveState::Made);
        // A landing that was pushed at once has nothing that the remote lacks.
        let pushed: HashSet<Oid> = moves
            .iter()
            .filter(|step| step.is_push)
            .map(|step| step.new.clone())
            .collect();
        for step in moves.into_iter().filter(|step| !pushed.contains(&step.new)) {
            let mut excluded = [published, &[step.base]].concat();
            let bases = excluded.clone();
            let was_cut_from_base = part.adopted.as_ref() != Some(&part.start);
            if was_cut_from_base {
                excluded.push(part.start.clone());
            }
            let commits = repo.commits_of(std::slice::from_ref(&step.new), &excluded)?;
            if was_cut_from_base && !step.reverts && !commits.is_empty() {
                carried.push((step.new, carried_commits(repo, &part.start, &bases)?));
            }
            landed.extend(commits);
        }
    }
    Ok(Landed {
        commits: landed,
        carried,
    })
}

/// Says that `commits`, which orc landed locally, would go out with `part`.
pub fn describe_landed(part: &Part, commits: &[Commit]) -> String {
    format!(
        "in `{}`, the push includes {} that orc landed on `{}` earlier",
        part.repo,
        count(commits.len(), "commit"),
        part.base
    )
}

/// Says which `commits` of the user's would go out with `part`.
pub fn describe_unrelated(part: &Part, commits: &[Commit]) -> String {
    format!(
        "in `{}`, the push includes {} from your local `{}` that orc did not land:{}",
        part.repo,
        count(commits.len(), "commit"),
        part.base,
        list_commits(commits, MAX_NAMED)
    )
}

/// Returns the error for the descriptions of all repos, since one answer covers them all. `command`
/// is `land` or `ship`.
pub fn unrelated_error(command: &str, descriptions: &[String]) -> Error {
    Error::needs_person(Code::LocalCommits, descriptions.join("\n")).hint(format!(
        "pass --with-local-commits to `orc {command}` to publish them; \
         to keep them private, move them off the base and the flow's branch with `git rebase --interactive`"
    ))
}
