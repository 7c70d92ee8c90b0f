//! Names the ignored files that a worker left, and finds those that its patch set cannot do without.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::path::Path;

use orc_ecosystem::ignored;
use orc_git::Repo;
use orc_model::error::Result;
use orc_model::ignored::IgnoredFiles;
use orc_model::names::{Oid, SavedId, TaskId};
use orc_model::records::EventKind;
use orc_model::records::PatchSet;
use orc_model::text::visible;
use orc_store::Db;

use super::problem::Problem;
use crate::workspace::Workspace;

/// The reason of saved work contains this text if its commit has ignored files.
pub const WITH_IGNORED_FILES: &str = ", with files that git ignores";

/// Names the files in the task's log, and in a note that the next worker reads.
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

/// Finds the ignored files of the task's workers that the patch set refers to and does not hold.
///
/// A worker is told of each once. No person is needed after that, as code may well refer to a generated file.
pub fn missing_from(ws: &Workspace, repo: &Repo, patch_set: &PatchSet) -> Result<Vec<Problem>> {
    let mut saved = ws.store.read(|db| db.unlanded_saved())?;
    saved.retain(|it| {
        it.task.is_some() && it.task == patch_set.task && it.reason.contains(WITH_IGNORED_FILES)
    });
    if saved.is_empty() {
        return Ok(Vec::new());
    }
    let code = ignored::added_code(&String::from_utf8_lossy(
        &repo.diff(&patch_set.base, &patch_set.head)?,
    ));
    let held = repo.git.entries(&patch_set.head)?;
    let marks_a_project = |name: &OsStr| ignored::marks_a_project(&name.to_string_lossy());
    let manifests = held
        .iter()
        .filter(|entry| entry.path.file_name().is_some_and(marks_a_project));
    let projects: HashSet<_> = manifests
        .filter_map(|entry| entry.path.parent())
        .chain([Path::new("")])
        .collect();
    let is_project = |folder: &Path| projects.contains(folder);
    let mut problems: Vec<Problem> = Vec::new();
    for saved in saved.iter().rev() {
        // The first parent of saved work has its files without the ignored ones.
        let Some(without) = repo.git.resolve(&format!("{}^", saved.commit))? else {
            continue;
        };
        for change in repo.git.changes(&without, &saved.commit)? {
            let path = &change.path;
            if ignored::is_output(path, is_project) || !ignored::refers_to(&code, path) {
                continue;
            }
            let name = visible(&path.to_string_lossy());
            let what = format!("the change refers to `{name}`, which git ignores");
            if held.iter().any(|entry| entry.path == *path)
                || problems.iter().any(|known| known.what == what)
            {
                continue;
            }
            let advice = format!(
                "If it belongs in the repo, add it with `git checkout {} -- {name}`.",
                saved.commit
            );
            problems.push(Problem::for_the_worker(what).with_advice(&advice));
        }
    }
    Ok(problems)
}
