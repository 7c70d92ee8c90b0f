//! Tracks the work that a worker left in a stash or in the middle of a git operation.

use std::collections::BTreeSet;

use orc_git::{Merge, Repo};
use orc_model::error::Result;
use orc_model::names::{Oid, TaskId};
use orc_model::records::PatchSet;
use orc_model::suggest;
use orc_model::text::visible;
use orc_model::unfinished::{Pending, PendingKind, Unfinished};
use orc_store::{Db, UnfinishedWork};

use super::problem::Problem;

const STASHED: &str = "some work was left in a stash";

/// How many of the paths that lack their changes a problem names.
const MAX_NAMED_PATHS: usize = 10;

/// Records what the task's latest tree was left in the middle of. `saved` has that tree's commits
/// in its history.
///
/// What an earlier tree was left with is remembered, because the next worker starts from the files
/// alone.
pub fn record_unfinished(
    db: &Db,
    task: &TaskId,
    latest: Option<&Unfinished>,
    saved: Option<&Oid>,
) -> Result<()> {
    db.update_findings(task, |findings| {
        findings.unfinished = combine(findings.unfinished.take(), latest, saved);
    })
}

/// Merges the `earlier` record with what the `latest` tree was left with.
///
/// The result has the pending work of both. It keeps the earlier git operation unless the latest
/// tree was left in one of its own.
fn combine(
    earlier: Option<UnfinishedWork>,
    latest: Option<&Unfinished>,
    saved: Option<&Oid>,
) -> Option<UnfinishedWork> {
    let Some(latest) = latest else {
        return earlier.map(|earlier| UnfinishedWork {
            is_current: false,
            ..earlier
        });
    };
    let mut work = UnfinishedWork {
        state: latest.clone(),
        saved: saved.cloned(),
        is_current: true,
    };
    let Some(earlier) = earlier else {
        return Some(work);
    };
    if earlier.state.is_interrupted() && !latest.is_interrupted() {
        work.state = Unfinished {
            pending: latest.pending.clone(),
            ..earlier.state.clone()
        };
        work.is_current = false;
    }
    for pending in earlier.state.pending {
        if !latest.pending.contains(&pending) {
            work.state.pending.push(pending);
        }
    }
    Some(work)
}

/// Tells the next worker, in a note, of the stashes of an attempt that did not get to its end.
pub fn announce_stashes(db: &Db, task: &TaskId, unfinished: &Unfinished) -> Result<()> {
    let stashes: Vec<_> = unfinished
        .pending
        .iter()
        .filter(|pending| pending.kind == PendingKind::Stash)
        .map(Pending::describe)
        .collect();
    if stashes.is_empty() {
        return Ok(());
    }
    db.note(task, "orc", &format!("{STASHED}: {}", stashes.join("; ")))?;
    db.update_findings(task, |findings| findings.reported.push(STASHED.into()))
}

/// Returns the problem, if the patch set still lacks some of the unfinished work.
pub(super) fn problem_with(
    repo: &Repo,
    patch_set: &PatchSet,
    work: &UnfinishedWork,
) -> Result<Option<Problem>> {
    let state = &work.state;
    // An earlier tree's operation still counts if its files needed edits, and nobody has made any.
    let still_needs_edits =
        state.needs_edits() && state.tree == repo.git.tree_of(&patch_set.head)?;
    let is_under_way = state.is_interrupted() && (work.is_current || still_needs_edits);

    let mut missing = BTreeSet::new();
    let mut instructions = Vec::new();
    for pending in &state.pending {
        // Saved work can be dropped, and a commit that holds an included file is never saved.
        if repo.git.resolve(pending.commit.as_str())?.is_none() {
            continue;
        }
        let paths = missing_paths(repo, patch_set, pending)?;
        if !paths.is_empty() || is_under_way {
            instructions.push(format!("\n{}", pending.describe()));
        }
        missing.extend(paths);
    }
    if missing.is_empty() && !is_under_way {
        return Ok(None);
    }

    let mut detail = String::new();
    if state.is_interrupted() {
        detail += &format!(": {}", state.describe());
    }
    if !missing.is_empty() {
        let paths = suggest::quoted(missing.iter().take(MAX_NAMED_PATHS));
        detail += &format!("\nthe patch set lacks its changes to {paths}");
    }
    detail += &instructions.concat();
    // People often commit while they have a stash, so a worker that has been told may leave one,
    // unless the patch set is empty without it. The stash stays saved.
    let needs_person = state.is_interrupted() || patch_set.files.is_empty();
    let what = if state.is_interrupted() {
        "the work is unfinished"
    } else {
        STASHED
    };
    Ok(Some(Problem {
        what: what.into(),
        detail,
        needs_person,
    }))
}

/// Returns the paths that would change if the pending work were applied to the patch set.
fn missing_paths(repo: &Repo, patch_set: &PatchSet, pending: &Pending) -> Result<Vec<String>> {
    let commit = &pending.commit;
    let head = &patch_set.head;
    let parent = match pending.kind {
        PendingKind::Branch => repo.merge_base(commit, &patch_set.base)?,
        PendingKind::Pick | PendingKind::Stash => repo.git.resolve(&format!("{commit}^"))?,
        PendingKind::Mailbox => None,
    };
    let Some(parent) = parent else {
        return Ok(Vec::new());
    };

    let mut paths = match repo.apply_change(&parent, commit, head)? {
        Merge::Clean(tree) => changed_paths(repo, head, &tree)?,
        // A conflict may mean that the worker has brought the work in and resolved it. So only the
        // files count that do not conflict, and that the worker has not changed.
        Merge::Conflict(conflicts) => {
            let mut paths = changed_paths(repo, &parent, commit)?;
            let differing = changed_paths(repo, commit, head)?;
            paths.retain(|path| {
                !patch_set.files.contains(path)
                    && differing.contains(path)
                    && !conflicts.contains(path)
            });
            paths
        }
    };
    // A stash keeps its untracked files in a third parent.
    if pending.kind == PendingKind::Stash
        && let Some(untracked) = repo.git.resolve(&format!("{commit}^3"))?
    {
        for entry in repo.git.entries(&untracked)? {
            let path = entry.path.to_string_lossy().into_owned();
            if !patch_set.files.contains(&path) {
                paths.push(path);
            }
        }
    }
    Ok(paths.iter().map(|path| visible(path)).collect())
}

fn changed_paths(repo: &Repo, from: &Oid, to: &Oid) -> Result<Vec<String>> {
    let changes = repo.git.changes(from, to)?;
    Ok(changes
        .into_iter()
        .map(|change| change.path.to_string_lossy().into_owned())
        .collect())
}
