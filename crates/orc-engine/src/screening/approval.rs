//! Finds out whether only a person may ship a change.

use std::path::Path;

use orc_git::{Changed, Repo};
use orc_model::config::Autonomy;
use orc_model::error::Result;
use orc_model::policy;
use orc_model::policy::Facts;

/// Why only a person may ship these changes, if that is so.
pub fn needs_person(
    repo: &Repo,
    changes: &[Changed],
    autonomy: Autonomy,
) -> Result<Option<String>> {
    let name = |path: &Path| path.to_string_lossy().into_owned();
    let those = |which: &dyn Fn(&Changed) -> bool| {
        changes
            .iter()
            .filter(|c| which(c))
            .map(|c| name(&c.path))
            .collect::<Vec<_>>()
    };
    let tests = changes
        .iter()
        .filter(|change| orc_ecosystem::is_test(&name(&change.path)));
    let added_tests: std::collections::HashSet<_> = tests
        .filter(|test| test.old.is_none())
        .flat_map(|test| &test.new)
        .map(|new| &new.oid)
        .collect();
    let facts = Facts {
        autonomy,
        has_checks: !repo.settings.checks.is_empty(),
        files: &those(&|_| true),
        // A test that has only moved is still there.
        deleted_tests: &those(&|change| {
            change.new.is_none()
                && orc_ecosystem::is_test(&name(&change.path))
                && change
                    .old
                    .as_ref()
                    .is_some_and(|old| !added_tests.contains(&old.oid))
        }),
        scripts: &[repo.scripts_that_git_runs()?, repo.hook_scripts()?].concat(),
        hooks_path: repo.hooks_in_checkout()?,
        moved_submodules: &those(&|change| {
            change.new.as_ref().is_some_and(|new| new.is_submodule())
        }),
    };
    Ok(repo
        .settings
        .gates
        .iter()
        .find_map(|gate| policy::needs_person(gate, &facts)))
}
