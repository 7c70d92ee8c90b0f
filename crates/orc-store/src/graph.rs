//! The edges between tasks. Which tasks they hold back is worked out in `waiting`.

use orc_model::beads::{Link, LinkKind};
use orc_model::error::Result;
use orc_model::names::TaskId;
use rusqlite::params;

use crate::Db;
use crate::row::Columns;

/// A task's ancestors are followed for this many generations at most.
const MAX_GENERATIONS: u32 = 32;

/// Selects the children of the task `?1`, by their `parent` column and by `parent-child` edges. A
/// child that has both appears twice.
pub(crate) const CHILDREN: &str = "
    SELECT id FROM tasks WHERE parent = ?1
    UNION ALL SELECT task FROM edges WHERE depends_on = ?1 AND kind = 'parent-child'";

impl Db<'_> {
    /// Returns the tasks that block `id`, whether or not they have closed.
    pub fn prerequisites(&self, id: &TaskId) -> Result<Vec<TaskId>> {
        let sql = "SELECT depends_on FROM edges WHERE task = ? AND kind = 'blocks' ORDER BY rowid";
        self.names(sql, [id.as_str()])
    }

    /// Returns the task's edges of every kind.
    pub fn links(&self, id: &TaskId) -> Result<Vec<Link>> {
        let sql = "SELECT depends_on, kind FROM edges WHERE task = ? ORDER BY rowid";
        self.all(sql, [id.as_str()], |row| {
            Ok(Link {
                to: row.text("depends_on")?,
                kind: row.parsed("kind")?,
            })
        })
    }

    /// Makes `id` wait for `depends_on`. The caller rules out a cycle, in the same transaction.
    pub fn add_edge(&self, id: &TaskId, depends_on: &TaskId) -> Result<()> {
        let link = Link {
            to: depends_on.clone(),
            kind: LinkKind::Blocks,
        };
        self.put_link(id, &link)?;
        // When `id` is split, `depends_on` is its new child, and other tasks may wait for its
        // children.
        let mut affected = vec![id.clone()];
        affected.extend(self.tasks_awaiting_children_of(id)?);
        self.refresh_waiting(affected)
    }

    /// Deletes an edge, and updates which tasks wait.
    pub fn remove_edge(&self, id: &TaskId, depends_on: &TaskId) -> Result<()> {
        self.drop_link(id, depends_on)?;
        let mut affected = vec![id.clone()];
        affected.extend(self.tasks_awaiting_children_of(depends_on)?);
        self.refresh_waiting(affected)
    }

    /// Writes an edge. The caller calls `refresh_around_all`, once for all of its edges.
    pub fn put_link(&self, id: &TaskId, link: &Link) -> Result<()> {
        let sql = "REPLACE INTO edges (task, depends_on, kind) VALUES (?, ?, ?)";
        self.execute(sql, [id.as_str(), link.to.as_str(), &link.kind.to_string()])
    }

    /// Deletes an edge. The caller calls `refresh_around_all`, once for all of its edges.
    pub fn drop_link(&self, id: &TaskId, to: &TaskId) -> Result<()> {
        let sql = "DELETE FROM edges WHERE task = ? AND depends_on = ?";
        self.execute(sql, [id.as_str(), to.as_str()])
    }

    pub fn children_of(&self, id: &TaskId) -> Result<Vec<TaskId>> {
        let sql = format!("SELECT DISTINCT id FROM ({CHILDREN})");
        self.names(&sql, [id.as_str()])
    }

    /// Returns the tasks that have an edge to `id`.
    pub fn dependents(&self, id: &TaskId) -> Result<Vec<TaskId>> {
        self.names("SELECT task FROM edges WHERE depends_on = ?", [id.as_str()])
    }

    /// Returns the tasks that wait for all children of `id`, or for any one of them.
    pub(crate) fn tasks_awaiting_children_of(&self, id: &TaskId) -> Result<Vec<TaskId>> {
        let sql = "SELECT task FROM edges
                   WHERE depends_on = ? AND kind IN ('waits-for', 'waits-for-any')";
        self.names(sql, [id.as_str()])
    }

    /// Returns whether `id` is `ancestor` or one of its descendants.
    pub(crate) fn descends_from(&self, id: &TaskId, ancestor: &TaskId) -> Result<bool> {
        let sql = "
            WITH RECURSIVE ancestors (id) AS (
                SELECT ?1 UNION ALL SELECT parent FROM tasks JOIN ancestors USING (id) LIMIT ?3)
            SELECT 1 FROM ancestors WHERE id = ?2";
        self.exists(
            sql,
            params![id.as_str(), ancestor.as_str(), MAX_GENERATIONS],
        )
    }
}
