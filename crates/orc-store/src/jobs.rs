//! The jobs that have been submitted to a cluster.

use orc_model::error::Result;
use orc_model::names::TaskId;
use orc_model::records::{Attempt, RemoteJob};

use crate::Db;
use crate::row::Columns;

impl Db<'_> {
    /// Stores a job. If it runs an attempt, the job's owner becomes that of the attempt too.
    pub fn put_job(&self, job: &RemoteJob) -> Result<()> {
        let owner = job.owner.as_str();
        let sql = "REPLACE INTO jobs VALUES (?, ?, ?, ?)";
        self.execute(sql, [&job.id, &job.purpose, owner, &job.secret])?;
        let sql = "UPDATE attempts SET owner = ? WHERE id = ?";
        self.execute(sql, [owner, &job.purpose])
    }

    /// Returns every job that has been submitted to a cluster and not yet forgotten, whichever
    /// process owns it.
    pub fn jobs(&self) -> Result<Vec<RemoteJob>> {
        self.all("SELECT * FROM jobs", [], |row| {
            Ok(RemoteJob {
                id: row.get("id")?,
                purpose: row.get("purpose")?,
                owner: row.text("owner")?,
                secret: row.get("secret")?,
            })
        })
    }

    pub fn forget_job(&self, id: &str) -> Result<()> {
        self.execute("DELETE FROM jobs WHERE id = ?", [id])
    }

    /// Returns the attempt that the job runs, or `None` if it runs checks.
    pub fn attempt_of_job(&self, job: &RemoteJob) -> Result<Option<Attempt>> {
        self.find_attempt(&job.purpose)
    }

    /// Returns the task's attempt that is still under way on a cluster.
    pub fn remote_attempt(&self, task: &TaskId) -> Result<Option<Attempt>> {
        let sql = "SELECT attempts.id FROM jobs JOIN attempts ON attempts.id = purpose
                   WHERE task = ? AND outcome IS NULL";
        match self.names::<String>(sql, [task.as_str()])?.last() {
            Some(id) => self.find_attempt(id),
            None => Ok(None),
        }
    }
}
