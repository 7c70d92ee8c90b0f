//! Makes sure that a regression test fails before its fix is written, and that the fix keeps the test.

use std::path::PathBuf;

use orc_exec::checks::Subject;
use orc_git::{Merge, Repo};
use orc_model::error::Result;
use orc_model::names::Oid;
use orc_model::outcome::{FailingTest, TaskOutcome};
use orc_model::records::{CheckRun, PatchSet};
use orc_model::suggest;
use orc_model::task::Reason;

use super::context::{StartPoint, TaskRun};
use crate::verify::{self, Reuse};

/// Judges a new regression test. The checks have to fail with it, and pass without it.
pub(super) fn judge_test(
    run: &TaskRun,
    test: &PatchSet,
    start: &StartPoint,
    subject: &Subject,
    checks: &CheckRun,
) -> Result<TaskOutcome> {
    let repo = start.repo();
    let Some(failed) = checks.failure() else {
        let why =
            "the checks pass with this test, so it does not show the fault, or they do not run it";
        return Ok(TaskOutcome::sent_back(&test.id, Reason::Checks, why.into()));
    };
    if repo
        .settings
        .checks
        .iter()
        .all(|check| check.to_string() != failed.command)
    {
        return Ok(TaskOutcome::sent_back(
            &test.id,
            Reason::Checks,
            failed.describe(" as the tree's setup"),
        ));
    }
    let without_test = Subject {
        trees: subject.before.clone(),
        ..subject.clone()
    };
    if let Some(fails_anyway) =
        verify::verify(run.ws, &without_test, Reuse::Any, run.watch)?.failure()
    {
        return Ok(verify::target_failure(&start.target, fails_anyway, ""));
    }

    let mut note = failed
        .describe(" with the regression test, which is in your tree and has to stay as it is");
    let files = test_files(repo, &test.base, &test.head)?;
    if !files.is_empty() {
        let names = suggest::quoted(files.iter().map(|file| file.display()));
        note += &format!("\nChange nothing in {names}; any further test goes in another file.");
    }
    Ok(TaskOutcome::TestFails(FailingTest {
        patch_set: test.id.clone(),
        base: test.base.clone(),
        head: test.head.clone(),
        note,
    }))
}

/// Returns the files of the test that hold only tests, going by their names. Any other may be where the fault is.
fn test_files(repo: &Repo, base: &Oid, head: &Oid) -> Result<Vec<PathBuf>> {
    let paths = repo
        .git
        .changes(base, head)?
        .into_iter()
        .map(|change| change.path);
    Ok(paths
        .filter(|path| orc_ecosystem::is_test(&path.to_string_lossy()))
        .collect())
}

/// Tells whether `fix` keeps the test, which is the change from `base` to `head`.
///
/// The fix has to hold all of that change, and to leave the test's files alone: a line elsewhere in one, or a new
/// name, can turn the test off.
pub(super) fn keeps_test(repo: &Repo, base: &Oid, head: &Oid, fix: &PatchSet) -> Result<bool> {
    let fixed = repo.git.tree_of(&fix.head)?;
    let holds_test =
        matches!(repo.apply_change(base, head, &fix.head)?, Merge::Clean(tree) if tree == fixed);
    if !holds_test {
        return Ok(false);
    }
    // What has landed in those files since is not the fixer's doing, and neither is a conflict with it.
    let Merge::Clean(unfixed) = repo.apply_change(base, head, &fix.base)? else {
        return Ok(true);
    };
    let files = test_files(repo, base, head)?;
    Ok(repo
        .git
        .changes(&unfixed, &fixed)?
        .iter()
        .all(|change| !files.contains(&change.path)))
}
