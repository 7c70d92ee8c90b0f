//! Finds out whether only a person may ship a change.

use std::collections::HashSet;

use orc_git::{Changed, Repo};
use orc_model::config::Autonomy;
use orc_model::error::Result;
use orc_model::policy;
use orc_model::policy::Facts;

/// Returns why only a person may ship these changes, if that is so.
pub fn needs_person(
    repo: &Repo,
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
        deleted_tests: &deleted_tests(changes),
        scripts: &[repo.scripts_that_git_runs()?, repo.hook_scripts()?].concat(),
        hooks_path: repo.hooks_in_checkout()?,
        moved_submodules: &moved_submodules.map(path_of).collect::<Vec<_>>(),
    };
    Ok(repo
        .settings
        .gates
        .iter()
        .find_map(|gate| policy::needs_person(gate, &facts)))
}

/// Returns the paths of the tests that are deleted. A test that has only moved does not count.
fn deleted_tests(changes: &[Changed]) -> Vec<String> {
    let mut added_blobs = HashSet::new();
    let mut deleted = Vec::new();
    for change in changes {
        let path = path_of(change);
        if !orc_ecosystem::is_test(&path) {
            continue;
        }
        match (&change.old, &change.new) {
            (None, Some(new)) => {
                added_blobs.insert(&new.oid);
            }
            (Some(old), None) => deleted.push((path, &old.oid)),
            _ => {}
        }
    }
    deleted.retain(|(_, blob)| !added_blobs.contains(blob));
    deleted.into_iter().map(|(path, _)| path).collect()
}

fn path_of(change: &Changed) -> String {
    change.path.to_string_lossy().into_owned()
}
