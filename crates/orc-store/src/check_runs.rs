//! The runs of checks, which are kept so that a result can be reused.

use orc_model::error::Result;
use orc_model::names::Owner;
use orc_model::records::{CheckResult, CheckRun, EventKind, PatchSet};
use rusqlite::params;

use crate::row::{Columns, to_json};
use crate::{Db, now};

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
        self.execute(
            "INSERT INTO check_runs VALUES (?, ?, ?, ?, ?, ?)",
            params![run.id, key, passed, results, owner.as_str(), now()],
        )?;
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
        let sql = "SELECT * FROM check_runs WHERE key = ? AND (passed OR owner = ?)
                   ORDER BY rowid DESC LIMIT 1";
        self.one(sql, [key, owner.as_str()], |row| {
            Ok(CheckRun {
                id: row.get("id")?,
                results: row.json("results")?,
            })
        })
    }

    /// Returns whether the latest run whose key begins with `prefix` has passed.
    pub fn has_pass_with_prefix(&self, prefix: &str) -> Result<bool> {
        // The `+` makes SQLite use the index on `key`, instead of scanning in the order of rows.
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
