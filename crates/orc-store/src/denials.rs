//! What the sandbox has refused jobs.

use orc_model::error::Result;
use orc_model::names::TaskId;
use orc_model::records::{EventKind, Scope, Task};
use orc_model::sandbox::{Denial, DenialRecord, JobDenials, allow_hint, describe_denials};
use rusqlite::{Row, params};

use crate::row::{Columns, to_json};
use crate::scope::{IN_SCOPE, scope_params};
use crate::{Db, now};

fn read_record(row: &Row) -> rusqlite::Result<DenialRecord> {
    let task: String = row.get("task")?;
    let task = (!task.is_empty()).then(|| TaskId::new(task));
    Ok(DenialRecord::new(
        row.json("denial")?,
        row.get("job")?,
        task,
    ))
}

/// Keeps only the first record of each access.
fn without_repeats(records: Vec<DenialRecord>) -> Vec<DenialRecord> {
    let mut seen = std::collections::HashSet::new();
    let mut kept = Vec::new();
    for record in records {
        if seen.insert(record.command.clone()) {
            kept.push(record);
        }
    }
    kept
}

impl Db<'_> {
    /// Records the denials of a job that worked on `subject`. If that is the id of a task, the
    /// denials that are new for this job also enter the task's history.
    pub fn record_denials(&self, subject: &str, job: &JobDenials) -> Result<()> {
        let is_task = self.exists("SELECT 1 FROM tasks WHERE id = ?", [subject])?;
        let task = if is_task { subject } else { "" };
        let shown = job.worth_showing();
        let mut new = Vec::new();
        for denial in &job.denials {
            let kind = denial.kind.to_string();
            let is_shown = shown.contains(denial);
            let sql = "SELECT 1 FROM denials
                       WHERE task = ? AND job = ? AND kind = ? AND name = ? AND is_shown";
            if is_shown && !self.exists(sql, [task, &job.job, &kind, &denial.name])? {
                new.push(denial.clone());
            }
            self.execute(
                "INSERT INTO denials VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)
                 ON CONFLICT DO UPDATE SET denial = ?5, has_passed = has_passed OR ?6,
                                           is_shown = is_shown OR ?7, last_at = ?8",
                params![
                    task,
                    job.job,
                    kind,
                    denial.name,
                    to_json(denial),
                    job.passed,
                    is_shown,
                    now()
                ],
            )?;
        }
        if is_task && !new.is_empty() {
            let message = format!(
                "{}: {}; {}",
                job.job,
                describe_denials(&new),
                allow_hint(&new)
            );
            self.event(&TaskId::new(task), EventKind::Denied, &message)?;
        }
        Ok(())
    }

    /// Tells whether the job called `job` has ever succeeded although it was refused this.
    pub fn has_passed_despite(&self, job: &str, denial: &Denial) -> Result<bool> {
        let sql = "SELECT 1 FROM denials WHERE job = ? AND kind = ? AND name = ? AND has_passed";
        self.exists(sql, [job, &denial.kind.to_string(), &denial.name])
    }

    /// Returns the denials of the task's jobs, first those that it waits for.
    pub(crate) fn denials_of(&self, task: &Task) -> Result<Vec<DenialRecord>> {
        let mut records = Vec::new();
        if let Some(denied) = &task.denied {
            for denial in &denied.denials {
                records.push(DenialRecord {
                    blocks: true,
                    ..DenialRecord::new(denial.clone(), denied.job.clone(), Some(task.id.clone()))
                });
            }
        }
        let sql = "SELECT * FROM denials WHERE task = ? AND is_shown ORDER BY last_at DESC, rowid";
        records.extend(self.all(sql, [task.id.as_str()], read_record)?);
        Ok(without_repeats(records))
    }

    /// Returns what has been refused in the last 7 days, the latest first. With a flow in `scope`,
    /// only the jobs of its tasks count.
    pub fn recent_denials(&self, scope: &Scope) -> Result<Vec<DenialRecord>> {
        let sql = format!(
            "SELECT * FROM denials WHERE is_shown AND last_at > date('now', '-7 days')
                 AND (task = '' AND {} OR task IN (SELECT id FROM tasks WHERE {IN_SCOPE}))
             ORDER BY last_at DESC, rowid",
            scope.flow.is_none()
        );
        let records = self.all(&sql, scope_params(scope), read_record)?;
        Ok(without_repeats(records))
    }
}
