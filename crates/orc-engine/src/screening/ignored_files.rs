//! Reports the ignored files that a worker left, and finds those that its patch set needs.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use orc_ecosystem::ignored;
use orc_git::{Entry, Repo};
use orc_model::error::Result;
use orc_model::ignored::IgnoredFiles;
use orc_model::names::{Oid, SavedId, TaskId};
use orc_model::records::{EventKind, PatchSet};
use orc_model::text::visible;
use orc_store::{Db, Store};

use super::problem::Problem;

/// Names the files in the task's log, and in a note that the next worker reads. `saved` is the
/// saved work that holds them, if any does.
pub fn announce(
    db: &Db,
    task: &TaskId,
    files: &IgnoredFiles,
    saved: Option<(&SavedId, &Oid)>,
) -> Result<()> {
    if let Some(line) = files.output_line() {
        db.event(task, EventKind::Ignored, &line)?;
    }
    let saved = saved.map(|(id, commit)| (id.as_str(), commit.as_str()));
    if let (Some(headline), Some(note)) = (files.headline(), files.note(saved)) {
        db.event(task, EventKind::Ignored, &headline)?;
        db.note(task, "orc", &note)?;
    }
    Ok(())
}

/// Returns a problem for each ignored file of the task's workers that the patch set refers to but
/// does not hold.
///
/// A worker is told of each once. No person is needed after that, because code may well refer to a
/// generated file.
pub fn missing_from(store: &Store, repo: &Repo, patch_set: &PatchSet) -> Result<Vec<Problem>> {
    let mut saved_work = store.read(|db| db.unlanded_saved())?;
    saved_work.retain(|saved| {
        let is_of_task = saved.task.is_some() && saved.task == patch_set.task;
        is_of_task && saved.has_ignored_files
    });
    if saved_work.is_empty() {
        return Ok(Vec::new());
    }
    let diff = repo.diff(&patch_set.base, &patch_set.head)?;
    let added_code = ignored::added_code(&String::from_utf8_lossy(&diff));
    let committed = repo.git.entries(&patch_set.head)?;
    let projects = project_folders(&committed);

    let mut problems: Vec<Problem> = Vec::new();
    // The newest saved work comes first, so that the advice names the latest version of a file.
    for saved in saved_work.iter().rev() {
        for path in ignored_paths_in(repo, &saved.commit)? {
            let is_build_output = ignored::is_output(&path, |folder| projects.contains(folder));
            if is_build_output || !ignored::refers_to(&added_code, &path) {
                continue;
            }
            if committed.iter().any(|entry| entry.path == path) {
                continue;
            }
            let problem = missing_file_problem(&path, &saved.commit);
            if !problems.iter().any(|known| known.what == problem.what) {
                problems.push(problem);
            }
        }
    }
    Ok(problems)
}

/// Returns the top folder of each project among `files`. The root of the repo always counts as one.
fn project_folders(files: &[Entry]) -> HashSet<&Path> {
    let mut folders = HashSet::from([Path::new("")]);
    for file in files {
        if let Some(name) = file.path.file_name()
            && ignored::marks_a_project(&name.to_string_lossy())
            && let Some(folder) = file.path.parent()
        {
            folders.insert(folder);
        }
    }
    folders
}

/// Returns the paths of the ignored files in the commit of some saved work.
fn ignored_paths_in(repo: &Repo, saved: &Oid) -> Result<Vec<PathBuf>> {
    // The first parent of saved work has its files without the ignored ones.
    let Some(parent) = repo.git.resolve(&format!("{saved}^"))? else {
        return Ok(Vec::new());
    };
    let changes = repo.git.changes(&parent, saved)?;
    Ok(changes.into_iter().map(|change| change.path).collect())
}

/// Describes the ignored file at `path`, with the command that takes it from the commit `saved`.
fn missing_file_problem(path: &Path, saved: &Oid) -> Problem {
    let name = visible(&path.to_string_lossy());
    let what = format!("the change refers to `{name}`, which git ignores");
    let advice =
        format!("If it belongs in the repo, add it with `git checkout {saved} -- {name}`.");
    Problem::for_the_worker(what).with_advice(&advice)
}
