//! Sees a regression test fail before its fix is written, and sees that the fix keeps it.

use std::path::PathBuf;

use orc_exec::checks::Subject;
use orc_git::{Merge, Repo};
use orc_model::error::Result;
use orc_model::names::Oid;
use orc_model::records::{CheckRun, EventKind, PatchSet, Step};
use orc_model::suggest;
use orc_model::task::{Change, Reason};
use orc_model::task_kind::TaskKind;
use orc_store::Db;

use super::{TaskRun, hold_for_target, send_back};
use crate::targets::Target;
use crate::verify;
use crate::verify::Reuse;

impl TaskRun<'_> {
    /// The checks have to pass without the test, and fail with it.
    pub(super) fn judge_test(
        &self,
        test: &PatchSet,
        subject: &Subject,
        run: &CheckRun,
        target: &Target,
    ) -> Result<()> {
        let (ws, task) = (self.ws, self.task());
        let is_a_check = |command: &str| {
            target
                .repo
                .settings
                .checks
                .iter()
                .any(|check| check.to_string() == command)
        };
        let Some(failed) = run.failure().filter(|failed| is_a_check(&failed.command)) else {
            let why = run.failure().map_or_else(
                || "the checks pass with this test, so it does not show the fault, or they do not run it".into(),
                |setup| setup.describe(" as the tree's setup"),
            );
            return self.settle(
                |db| send_back(ws, db, test, "orc", Reason::Checks, &why),
                &why,
            );
        };
        let before = Subject {
            trees: subject.before.clone(),
            ..subject.clone()
        };
        if let Some(already) = verify::verify(ws, &before, Reuse::Any, self.watch)?.failure() {
            return self.settle(|db| hold_for_target(db, task, target, already, ""), "");
        }
        let mut seen = failed
            .describe(" with the regression test, which is in your tree and has to stay as it is");
        let files = test_files(target.repo, [&test.base, &test.head])?;
        if !files.is_empty() {
            let names = suggest::quoted(files.iter().map(|file| file.display()));
            seen += &format!("\nChange nothing in {names}; any further test goes in another file.");
        }
        let hand_over = |db: &Db| {
            db.set_kind(
                &task.id,
                &TaskKind::PassTest {
                    base: test.base.clone(),
                    head: test.head.clone(),
                },
            )?;
            db.event(
                &task.id,
                EventKind::Red,
                &format!("{} fails on {}, as it should", test.id, test.base.short()),
            )?;
            db.note(&task.id, "orc", &seen)?;
            db.set_next_step(&task.id, Step::Rework)?;
            db.renew_attempts(&task.id).map(|()| Change::Release)
        };
        self.settle(hand_over, "the test fails without a fix, as it should")
    }
}

/// The files of the test that hold only tests, going by their names. Any other may be where the fault is.
fn test_files(repo: &Repo, [base, head]: [&Oid; 2]) -> Result<Vec<PathBuf>> {
    let paths = repo
        .git
        .changes(base, head)?
        .into_iter()
        .map(|change| change.path);
    Ok(paths
        .filter(|path| orc_ecosystem::is_test(&path.to_string_lossy()))
        .collect())
}

/// Whether `fix` holds all that the test changed, so that applying the test again adds nothing, and leaves its files
/// alone: a line elsewhere in one, or a new name, can turn it off.
pub(super) fn has_test(repo: &Repo, [base, head]: [&Oid; 2], fix: &PatchSet) -> Result<bool> {
    let own = repo.git.tree_of(&fix.head)?;
    if !matches!(repo.apply_change(base, head, &fix.head)?, Merge::Clean(tree) if tree == own) {
        return Ok(false);
    }
    // What has landed in those files since is not the fixer's doing, and neither is a conflict with it.
    let Merge::Clean(unfixed) = repo.apply_change(base, head, &fix.base)? else {
        return Ok(true);
    };
    let files = test_files(repo, [base, head])?;
    Ok(repo
        .git
        .changes(&unfixed, &own)?
        .iter()
        .all(|change| !files.contains(&change.path)))
}
