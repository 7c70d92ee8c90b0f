//! Finds out whether only a person may ship a change.

use std::path::Path;

use orc_git::{Changed, Repo};
use orc_model::config::{Autonomy, Gate};
use orc_model::error::Result;
use orc_model::policy;
use orc_model::policy::Facts;
use orc_model::records::{PatchSet, Task};

/// Returns why only a person may ship the patch set, if that is so. `changes` are what it does to
/// its target.
pub fn needs_person(
    repo: &Repo,
    task: &Task,
    patch_set: &PatchSet,
    changes: &[Changed],
    autonomy: Autonomy,
) -> Result<Option<String>> {
    apply_rule(
        policy::needs_person,
        repo,
        task,
        patch_set,
        changes,
        autonomy,
    )
}

/// Works like [`needs_person`], but looks only at what changes, and not at the repo's `approval`.
pub fn sensitive_change(
    repo: &Repo,
    task: &Task,
    patch_set: &PatchSet,
    changes: &[Changed],
) -> Result<Option<String>> {
    apply_rule(
        policy::sensitive_change,
        repo,
        task,
        patch_set,
        changes,
        Autonomy::L3,
    )
}

/// Gathers the facts about a change, and returns the first objection that `rule` has under one of
/// the repo's gates.
fn apply_rule(
    rule: fn(&Gate, &Facts) -> Option<String>,
    repo: &Repo,
    task: &Task,
    patch_set: &PatchSet,
    changes: &[Changed],
    autonomy: Autonomy,
) -> Result<Option<String>> {
    let moved_submodules = changes
        .iter()
        .filter(|change| change.new.as_ref().is_some_and(|new| new.is_submodule()));
    let facts = Facts {
        autonomy,
        has_checks: !repo.settings.checks.is_empty(),
        files: &changes.iter().map(path_of).collect::<Vec<_>>(),
        deleted_tests: &unexplained_deletions(repo, task, patch_set, changes)?,
        scripts: &[repo.scripts_that_git_runs()?, repo.hook_scripts()?].concat(),
        hooks_path: repo.hooks_in_checkout()?,
        moved_submodules: &moved_submodules.map(path_of).collect::<Vec<_>>(),
    };
    Ok(repo
        .settings
        .gates
        .iter()
        .find_map(|gate| rule(gate, &facts)))
}

/// Returns the deleted test files of which it is not known what has become of their tests.
fn unexplained_deletions(
    repo: &Repo,
    task: &Task,
    patch_set: &PatchSet,
    changes: &[Changed],
) -> Result<Vec<String>> {
    let mut deleted: Vec<String> = changes
        .iter()
        .filter(|change| change.new.is_none())
        .map(path_of)
        .filter(|path| orc_ecosystem::is_test(path))
        .collect();
    if let Some(evidence) = &patch_set.evidence {
        deleted.retain(|path| !evidence.followed_files.contains(path));
    }
    if deleted.is_empty() || task.changes_tests {
        return Ok(Vec::new());
    }
    for (new, old) in repo.renames(&patch_set.base, &patch_set.head)? {
        if orc_ecosystem::is_test(&new.to_string_lossy()) {
            deleted.retain(|path| Path::new(path) != old);
        }
    }
    Ok(deleted)
}

fn path_of(change: &Changed) -> String {
    change.path.to_string_lossy().into_owned()
}
