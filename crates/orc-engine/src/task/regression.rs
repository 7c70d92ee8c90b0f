//! Makes sure that a regression test fails before its fix is written, and that the fix makes it
//! pass.

use std::path::PathBuf;

use orc_ecosystem::is_lint;
use orc_ecosystem::unrelated_error;
use orc_exec::checks::Subject;
use orc_git::{Merge, Repo};
use orc_model::error::Result;
use orc_model::names::Oid;
use orc_model::outcome::{FailingTest, TaskOutcome};
use orc_model::records::{CheckResult, CheckRun, PatchSet};
use orc_model::suggest;
use orc_model::task::Reason;
use orc_model::task_kind::TaskKind;
use orc_model::test_results::TestStatus;
use orc_model::text::plain;

use super::context::{StartPoint, TaskRun};
use crate::evidence;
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
    let without_test = subject.without_change();
    if let Some(fails_anyway) =
        verify::verify(run.ws, &without_test, Reuse::Any, run.watch)?.failure()
    {
        if let Some(error) = crate::denials::check_error(&run.ws.store, fails_anyway, "")? {
            return Ok(TaskOutcome::of_error(&error, Reason::Denied));
        }
        return Ok(verify::target_failure(&start.target, fails_anyway, ""));
    }

    let report = format!("{}\n{}", run.task.title, run.task.description);
    let mut objection = objection_to_failure(failed, &report);
    if objection.is_none() && breaks_code_instead(run, subject, failed)? {
        objection = Some("it adds no test that fails on the code as it was".into());
    }
    if let Some(why) = objection {
        let why = format!(
            "the regression test does not show the fault: {why}\n{}",
            failed.describe("")
        );
        return Ok(TaskOutcome::sent_back(&test.id, Reason::Checks, why));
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
        tests: failed.failed_tests.clone(),
        note,
    }))
}

/// Tells whether the check fails only because the test's author has changed the code.
fn breaks_code_instead(run: &TaskRun, subject: &Subject, failed: &CheckResult) -> Result<bool> {
    if !evidence::touches_suite(run.ws, subject)? {
        // Where tests have no names, the test may stand in a file that orc takes for code.
        return Ok(!failed.failed_tests.is_empty());
    }
    let on_old_code = evidence::verify_with_code_of_target(run.ws, subject, run.watch)?;
    Ok(on_old_code.is_some_and(|checks| checks.failure().is_none()))
}

/// Returns why a failed check does not show the fault that `report` describes, if orc can tell.
fn objection_to_failure(failed: &CheckResult, report: &str) -> Option<String> {
    if failed.report.build_failed() {
        return Some("it does not compile; use only what the code offers today".into());
    }
    let failed_tests: Vec<_> = failed.report.with_status(TestStatus::Failed).collect();
    if failed_tests.is_empty() {
        // A crash may be the fault itself, and a runner that orc does not know names no test.
        let has_only_passes = failed
            .report
            .results()
            .is_some_and(|tests| !tests.is_cut_short);
        return (has_only_passes || is_lint(&failed.command))
            .then(|| "the check fails, but no test does".into());
    }
    let objections: Option<Vec<String>> = failed_tests
        .iter()
        .map(|case| {
            unrelated_error(&case.output, report).map(|error| {
                format!(
                    "`{}` fails with {error}, which is not what was reported",
                    case.id.name
                )
            })
        })
        .collect();
    objections?.into_iter().next()
}

/// Returns why a fix cannot stand with its task's regression test, or `None` if it can or there is
/// no such test.
pub(super) fn objection_to_fix(
    run: &TaskRun,
    fix: &PatchSet,
    subject: &Subject,
    checks: &CheckRun,
) -> Result<Option<String>> {
    let TaskKind::PassTest { base, head, tests } = &run.task.kind else {
        return Ok(None);
    };
    let (repo, _) = subject.trees[0];
    let unfixed = repo.apply_change(base, head, &fix.base)?;
    if !keeps_test(repo, base, head, fix, &unfixed)? {
        let why = "the regression test has been changed or removed; put it back as it was, and fix the fault";
        return Ok(Some(why.into()));
    }
    if checks.failure().is_some() {
        return Ok(None);
    }
    let disabled = "the regression test has been turned off; undo that, and fix the fault";
    if let Some(test) = first_not_passed(tests, checks) {
        return Ok(Some(format!("{disabled}\n`{test}` has not passed")));
    }

    // Another file of the suite can turn the test off too, so it also runs with the suite that its
    // author left.
    let Merge::Clean(unfixed) = unfixed else {
        return Ok(None);
    };
    let mut fix_alone = subject.clone();
    fix_alone.before[0].1 =
        repo.git
            .scratch_commit(&unfixed, &[&fix.base], "Add the regression test")?;
    let Some(as_written) = evidence::verify_with_suite_of_target(run.ws, &fix_alone, run.watch)?
    else {
        return Ok(None);
    };
    let has_passed = if tests.is_empty() {
        as_written.failure().is_none()
    } else {
        first_not_passed(tests, &as_written).is_none()
    };
    // After a change of signature other tests may not build. The evidence compares their text.
    let did_not_build = as_written
        .results
        .iter()
        .any(|result| result.report.build_failed());
    if has_passed || did_not_build {
        return Ok(None);
    }
    let details = as_written
        .failure()
        .map(|failure| failure.describe(" without your changes to the suite"));
    Ok(Some(format!("{disabled}\n{}", details.unwrap_or_default())))
}

/// Returns the first of the named tests that has not passed in `run`.
fn first_not_passed<'a>(tests: &'a [String], run: &CheckRun) -> Option<&'a String> {
    let cases = || run.results.iter().flat_map(|result| result.report.cases());
    tests.iter().find(|name| {
        // A file that could not be loaded is reported under its own name, and its tests are once it
        // can be.
        !cases().any(|case| {
            let is_meant = plain(&case.id.name) == **name || case.id.file.as_ref() == Some(name);
            is_meant && case.status == TestStatus::Passed
        })
    })
}

/// Returns the files of the test that hold only tests, going by their names. Any other may be where
/// the fault is.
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

/// Tells whether `fix` keeps the test, which is the change from `base` to `head`. `unfixed` is
/// the base of the fix with that test.
///
/// The fix has to hold all of that change, and to leave the test's files alone: a line elsewhere in
/// one, or a new name, can turn the test off.
fn keeps_test(
    repo: &Repo,
    base: &Oid,
    head: &Oid,
    fix: &PatchSet,
    unfixed: &Merge,
) -> Result<bool> {
    let fixed = repo.git.tree_of(&fix.head)?;
    let holds_test =
        matches!(repo.apply_change(base, head, &fix.head)?, Merge::Clean(tree) if tree == fixed);
    if !holds_test {
        return Ok(false);
    }
    // What has landed in those files since is not the fixer's doing, and neither is a conflict with
    // it.
    let Merge::Clean(unfixed) = unfixed else {
        return Ok(true);
    };
    let files = test_files(repo, base, head)?;
    Ok(repo
        .git
        .changes(unfixed, &fixed)?
        .iter()
        .all(|change| !files.contains(&change.path)))
}
