//! Tracks the work that a worker left in a stash or in the middle of a git operation.

use std::collections::BTreeSet;
use std::path::PathBuf;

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

/// Records what the task's latest tree was left in the middle of. `saved` has that tree's commits in its history.
///
/// What an earlier tree was left with is remembered, since the next worker starts from the files alone.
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
    let stashes = unfinished
        .pending
        .iter()
        .filter(|pending| pending.kind == PendingKind::Stash);
    let stashes: Vec<_> = stashes.map(Pending::describe).collect();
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
    let is_untouched = state.needs_edits() && state.tree == repo.git.tree_of(&patch_set.head)?;
    let is_under_way = state.is_interrupted() && (work.is_current || is_untouched);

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
        detail += &format!(
            "\nthe patch set lacks its changes to {}",
            suggest::quoted(missing.iter().take(10))
        );
    }
    detail += &instructions.concat();
    // People commit with a stash lying about, so a worker that has been asked may leave one. It stays saved.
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
    let start = match pending.kind {
        PendingKind::Branch => repo.merge_base(commit, &patch_set.base)?,
        PendingKind::Pick | PendingKind::Stash => repo.git.resolve(&format!("{commit}^"))?,
        PendingKind::Mailbox => None,
    };
    let Some(start) = start else {
        return Ok(Vec::new());
    };

    let is_left_alone = |path: &String| !patch_set.files.contains(path);
    let mut paths = match repo.apply_change(&start, commit, head)? {
        Merge::Clean(tree) => changed_paths(repo, head, &tree)?,
        // A conflict in a file that the worker has changed is how a resolution looks.
        Merge::Conflict(conflicts) => {
            let mut paths = changed_paths(repo, &start, commit)?;
            let differing = changed_paths(repo, commit, head)?;
            paths.retain(|path| {
                is_left_alone(path) && differing.contains(path) && !conflicts.contains(path)
            });
            paths
        }
    };
    // A stash keeps its untracked files in a third parent.
    if pending.kind == PendingKind::Stash
        && let Some(untracked) = repo.git.resolve(&format!("{commit}^3"))?
    {
        paths.extend(
            repo.git
                .entries(&untracked)?
                .into_iter()
                .map(|entry| to_text(entry.path))
                .filter(is_left_alone),
        );
    }
    Ok(paths.iter().map(|path| visible(path)).collect())
}

fn changed_paths(repo: &Repo, from: &Oid, to: &Oid) -> Result<Vec<String>> {
    let changes = repo.git.changes(from, to)?;
    Ok(changes
        .into_iter()
        .map(|change| to_text(change.path))
        .collect())
}

fn to_text(path: PathBuf) -> String {
    path.to_string_lossy().into_owned()
}
