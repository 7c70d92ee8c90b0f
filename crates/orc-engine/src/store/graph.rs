//! The edges between tasks, and which tasks they hold back.

use orc_model::graph::find_cycle;
use orc_model::names::{FlowId, TaskId};
use orc_model::task::Reason;
use rusqlite::params;

use super::Db;
use super::row::Columns;
use crate::error::{Error, Result};

impl Db<'_> {
    pub fn prerequisites(&self, id: &TaskId) -> Result<Vec<TaskId>> {
        self.names("SELECT depends_on FROM edges WHERE task = ? AND kind = 'blocks' ORDER BY rowid", [id.as_str()])
    }

    /// Adds an edge. The caller rules out a cycle, in the same transaction.
    pub fn add_edge(&self, id: &TaskId, depends_on: &TaskId) -> Result<()> {
        self.execute("REPLACE INTO edges (task, depends_on) VALUES (?, ?)", [id.as_str(), depends_on.as_str()])?;
        self.refresh(id)
    }

    pub fn remove_edge(&self, id: &TaskId, depends_on: &TaskId) -> Result<()> {
        self.execute("DELETE FROM edges WHERE task = ? AND depends_on = ?", [id.as_str(), depends_on.as_str()])?;
        self.refresh(id)
    }

    /// Fails, naming the tasks, if a cycle can be reached from `roots`.
    pub fn refuse_cycles(&self, roots: impl IntoIterator<Item = TaskId>) -> Result<()> {
        let mut fault = None;
        let cycle = find_cycle(roots, |id| self.prerequisites(id).map_err(|e| fault = Some(e)).unwrap_or_default());
        fault.map_or(Ok(()), Err)?;
        let Some(cycle) = cycle else { return Ok(()) };
        let named = cycle.iter().take(12).map(|id| Ok(format!("{id} ({})", self.task(id)?.title)));
        let path = named.collect::<Result<Vec<_>>>()?.join(" → ");
        Err(Error::usage("cycle", format!("these tasks would wait for each other: {path}"))
            .hint("leave out one of these dependencies"))
    }

    pub(super) fn refresh_around(&self, id: &TaskId) -> Result<()> {
        self.refresh(id)?;
        let dependents: Vec<TaskId> = self.names("SELECT task FROM edges WHERE depends_on = ?", [id.as_str()])?;
        dependents.iter().try_for_each(|dependent| self.refresh(dependent))
    }

    pub(super) fn refresh_after_flow(&self, flow: &FlowId) -> Result<()> {
        let sql = "SELECT DISTINCT task FROM edges JOIN tasks ON id = depends_on WHERE flow = ?";
        self.names::<TaskId>(sql, [flow.as_str()])?.iter().try_for_each(|dependent| self.refresh(dependent))
    }

    /// Works out again whether the task waits, and whether it waits in vain.
    fn refresh(&self, id: &TaskId) -> Result<()> {
        // Work on a flow's branch reaches tasks outside that flow only when the flow lands.
        let unmet: Option<(TaskId, bool)> = self.one(
            "SELECT other.id, other.resolution IS 'rejected' OR flows.status IS 'abandoned' AS rejected
             FROM edges JOIN tasks own ON own.id = edges.task JOIN tasks other ON other.id = depends_on
             LEFT JOIN flows ON flows.id = other.flow AND other.flow IS NOT own.flow AND other.resolution = 'landed'
             WHERE edges.task = ? AND kind = 'blocks'
               AND (other.status != 'closed' OR other.resolution = 'rejected' OR flows.status != 'completed')
             ORDER BY rejected DESC LIMIT 1",
            [id.as_str()],
            |row| Ok((row.name("id")?, row.get("rejected")?)),
        )?;
        self.execute(
            "UPDATE tasks SET waiting = ?1 WHERE id = ?2 AND waiting != ?1",
            params![unmet.is_some(), id.as_str()],
        )?;
        let rejected = unmet.filter(|(_, rejected)| *rejected).map(|(other, _)| other);
        self.execute(
            "UPDATE tasks SET attention_code = iif(?2 IS NULL, NULL, ?1), attention_message = ?2
             WHERE id = ?3 AND status = 'open' AND coalesce(attention_code, ?1) = ?1 AND attention_message IS NOT ?2",
            params![
                Reason::Dependency.to_string(),
                rejected.map(|other| format!("it depends on {other}, which was rejected or given up")),
                id.as_str()
            ],
        )
        .map(drop)
    }
}
