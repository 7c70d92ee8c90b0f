//! The runs of checks, which are kept so that a result can be reused.

use orc_model::error::Result;
use orc_model::names::{Owner, RepoName};
use orc_model::records::{CheckResult, CheckRun, EventKind, PatchSet};
use orc_model::test_results::TestReport;
use rusqlite::{Params, Row, params};

use crate::row::{Columns, to_json};
use crate::{Db, now};

/// How many runs keep the result of each test. A large suite takes megabytes for each run.
const KEPT_REPORTS: u32 = 200;

/// Selects the runs that can stand in for a new one, which are those that still have their reports.
const SELECT_WHOLE: &str = "SELECT check_runs.*, coalesce(reports, '[]') AS reports FROM check_runs
    LEFT JOIN test_reports ON run = check_runs.id WHERE (reports IS NOT NULL OR NOT has_reports)";

/// Reads a row that `SELECT_WHOLE` selects, and gives each result the test report that is stored
/// apart from it.
fn read_run(row: &Row) -> rusqlite::Result<CheckRun> {
    let mut results: Vec<CheckResult> = row.json("results")?;
    let reports: Vec<TestReport> = row.json("reports")?;
    for (result, report) in results.iter_mut().zip(reports) {
        result.report = report;
    }
    Ok(CheckRun {
        id: row.get("id")?,
        results,
    })
}

/// Describes the outcome of a run for the task's history.
fn describe(run: &CheckRun) -> String {
    if let Some(failure) = run.failure() {
        return format!("`{}` failed", failure.command);
    }
    let mut text = "passed".to_owned();
    for result in &run.results {
        if result.flaky {
            text += &format!("; `{}` is flaky", result.command);
        }
    }
    text
}

impl Db<'_> {
    /// Stores the results of a run. `key` is a digest of all that they depend on.
    ///
    /// The test reports of all but the latest `KEPT_REPORTS` runs that have any are deleted.
    pub fn add_check_run(
        &self,
        key: &str,
        owner: &Owner,
        results: Vec<CheckResult>,
    ) -> Result<CheckRun> {
        let id = self.next_id("cr")?;
        let run = CheckRun { id, results };
        let passed = run.failure().is_none();
        let results = to_json(&run.results);
        let reports: Vec<_> = run.results.iter().map(|result| &result.report).collect();
        let has_reports = reports
            .iter()
            .any(|report| **report != TestReport::NoRunner);
        self.execute(
            "INSERT INTO check_runs VALUES (?, ?, ?, ?, ?, ?, ?)",
            params![
                run.id,
                key,
                passed,
                results,
                owner.as_str(),
                now(),
                has_reports
            ],
        )?;
        if has_reports {
            let sql = "INSERT INTO test_reports (run, reports) VALUES (?, ?)";
            self.execute(sql, [&run.id, &to_json(&reports)])?;
            let sql = "DELETE FROM test_reports WHERE id <= ? - ?";
            self.execute(sql, params![self.last_inserted_id(), KEPT_REPORTS])?;
        }
        Ok(run)
    }

    /// Makes `run` the latest checks of the patch set, and records that in its task's history.
    pub fn attach_checks(&self, patch_set: &PatchSet, run: &CheckRun) -> Result<()> {
        let sql = "UPDATE patch_sets SET checks = ? WHERE id = ?";
        self.execute(sql, [&run.id, patch_set.id.as_str()])?;
        let Some(task) = &patch_set.task else {
            return Ok(());
        };
        if run.results.is_empty() {
            return Ok(());
        }
        // The run may have been made for another task, or at the gate.
        for result in &run.results {
            self.record_denials(task.as_str(), &result.job_denials())?;
        }
        let message = format!("{}: {}", patch_set.id, describe(run));
        self.event(task, EventKind::Checks, &message)?;
        if run.failure().is_some() {
            let sql = "UPDATE events SET failed = 1 WHERE id = ?";
            self.execute(sql, [self.last_inserted_id()])?;
        }
        Ok(())
    }

    /// Returns the latest run with `key` whose result the process `owner` may reuse.
    ///
    /// A failure is reused only by the process that saw it, because its cause may be a missing tool
    /// that the user has installed since.
    pub fn known_check_run(&self, key: &str, owner: &Owner) -> Result<Option<CheckRun>> {
        let condition = "key = ? AND (passed OR owner = ?)";
        self.latest_whole_run(condition, [key, owner.as_str()])
    }

    /// Returns the latest run that has passed among those whose key begins with `prefix`.
    pub fn pass_with_prefix(&self, prefix: &str) -> Result<Option<CheckRun>> {
        self.latest_whole_run("key > ?1 AND key < ?1 || '~' AND passed", [prefix])
    }

    /// Returns the run of the patch set that has last landed in `repo`.
    pub fn run_of_last_landing(&self, repo: &RepoName) -> Result<Option<CheckRun>> {
        let condition = "check_runs.id = (
            SELECT patch_sets.checks FROM moves
            JOIN cargo ON cargo.move = moves.id
            JOIN patch_sets ON patch_sets.id = cargo.patch_set
            WHERE moves.repo = ? AND state = 'made' ORDER BY moves.id DESC LIMIT 1)";
        self.latest_whole_run(condition, [repo.as_str()])
    }

    /// Returns the latest run that meets the SQL `condition` and has not lost its test reports.
    fn latest_whole_run(&self, condition: &str, params: impl Params) -> Result<Option<CheckRun>> {
        // The `+` makes SQLite use the index on `key`, instead of scanning in the order of rows.
        let sql = format!("{SELECT_WHOLE} AND {condition} ORDER BY +check_runs.rowid DESC LIMIT 1");
        self.one(&sql, params, read_run)
    }

    /// Returns whether the latest run whose key begins with `prefix` has passed.
    pub fn has_latest_with_prefix_passed(&self, prefix: &str) -> Result<bool> {
        let sql = "SELECT passed FROM check_runs WHERE key > ?1 AND key < ?1 || '~'
                   ORDER BY +rowid DESC LIMIT 1";
        Ok(self.value(sql, [prefix])?.unwrap_or(false))
    }

    /// Returns the results of the run with the id `run`, or none if there is no such run.
    pub fn check_results(&self, run: &str) -> Result<Vec<CheckResult>> {
        let sql = "SELECT results FROM check_runs WHERE id = ?";
        let results = self.one(sql, [run], |row| row.json("results"))?;
        Ok(results.unwrap_or_default())
    }
}
