//! The jobs that have been given to a cluster.

use orc_model::error::Result;
use orc_model::names::TaskId;
use orc_model::records::{Attempt, RemoteJob};

use crate::Db;
use crate::row::Columns;

impl Db<'_> {
    /// Its owner becomes that of its attempt too.
    pub fn put_job(
        &self,
        RemoteJob {
            id,
            purpose,
            owner,
            secret,
        }: &RemoteJob,
    ) -> Result<()> {
        self.execute(
            "REPLACE INTO jobs VALUES (?, ?, ?, ?)",
            [id, purpose, owner.as_str(), secret],
        )?;
        self.execute(
            "UPDATE attempts SET owner = ? WHERE id = ?",
            [owner.as_str(), purpose],
        )
        .map(drop)
    }

    pub fn jobs(&self) -> Result<Vec<RemoteJob>> {
        self.all("SELECT * FROM jobs", [], |row| {
            Ok(RemoteJob {
                id: row.get("id")?,
                purpose: row.get("purpose")?,
                owner: row.name("owner")?,
                secret: row.get("secret")?,
            })
        })
    }

    pub fn forget_job(&self, id: &str) -> Result<()> {
        self.execute("DELETE FROM jobs WHERE id = ?", [id])
            .map(drop)
    }

    pub fn attempt_of_job(&self, job: &RemoteJob) -> Result<Option<Attempt>> {
        self.names("SELECT id FROM attempts WHERE id = ?", [&job.purpose])?
            .pop()
            .map(|id| self.attempt(&id))
            .transpose()
    }

    /// The task's attempt that is still under way on a cluster.
    pub fn remote_attempt(&self, task: &TaskId) -> Result<Option<Attempt>> {
        let sql = "SELECT attempts.id FROM jobs JOIN attempts ON attempts.id = purpose WHERE task = ? AND outcome IS NULL";
        self.names(sql, [task.as_str()])?
            .pop()
            .map(|id| self.attempt(&id))
            .transpose()
    }
}
