//! The edges between tasks, and which tasks they hold back.

use std::collections::{HashSet, VecDeque};

use orc_model::beads::{Link, LinkKind};
use orc_model::error::Result;
use orc_model::names::{FlowId, TaskId};
use orc_model::task::{Change, Reason, Resolution};
use rusqlite::params;

use crate::Db;
use crate::row::Columns;

/// How far up a task's ancestors are looked for.
const GENERATIONS: u32 = 32;

const CHILDREN: &str = "SELECT id FROM tasks WHERE parent = ?1 UNION ALL SELECT task FROM edges WHERE depends_on = ?1 AND kind = 'parent-child'";

/// The edges of a task that may hold it back. Work on a flow's branch reaches tasks outside that flow only when the
/// flow lands. An edge to an id that is neither a task nor a bead holds nothing back.
const UNMET: &str = "
    SELECT depends_on, kind,
           iif(kind = 'blocks', other.resolution IS 'rejected' OR other.given_up IS 1 OR flows.status IS 'abandoned',
               coalesce(other.status = 'closed', beads.closed, 0)) AS in_vain
    FROM edges JOIN tasks own ON own.id = edges.task
    LEFT JOIN tasks other ON other.id = depends_on LEFT JOIN beads ON beads.key = depends_on
    LEFT JOIN flows ON flows.id = other.flow AND other.flow IS NOT own.flow AND other.resolution = 'landed'
    WHERE edges.task = ? AND CASE kind
        WHEN 'blocks' THEN coalesce(other.status != 'closed', NOT beads.closed)
                           OR other.resolution = 'rejected' OR other.given_up OR flows.status != 'completed'
        WHEN 'conditional-blocks' THEN coalesce(other.id, beads.key) IS NOT NULL AND other.resolution IS NOT 'rejected'
                           AND other.given_up IS NOT 1
                           AND NOT (beads.failed IS 1 AND (other.id IS NULL OR other.resolution IS 'done'))
        WHEN 'parent-child' THEN other.stalled
        ELSE TRUE END";

impl Db<'_> {
    pub fn prerequisites(&self, id: &TaskId) -> Result<Vec<TaskId>> {
        self.names(
            "SELECT depends_on FROM edges WHERE task = ? AND kind = 'blocks' ORDER BY rowid",
            [id.as_str()],
        )
    }

    /// Its edges of every kind.
    pub fn links(&self, id: &TaskId) -> Result<Vec<Link>> {
        let sql = "SELECT depends_on, kind FROM edges WHERE task = ? ORDER BY rowid";
        self.all(sql, [id.as_str()], |row| {
            Ok(Link {
                to: row.name("depends_on")?,
                kind: row.word("kind")?,
            })
        })
    }

    /// Adds an edge. The caller rules out a cycle, in the same transaction.
    pub fn add_edge(&self, id: &TaskId, depends_on: &TaskId) -> Result<()> {
        self.put_link(
            id,
            &Link {
                to: depends_on.clone(),
                kind: LinkKind::Blocks,
            },
        )?;
        // This is how a task gets a new child.
        self.refresh([id.clone()].into_iter().chain(self.gathering(id)?))
    }

    pub fn remove_edge(&self, id: &TaskId, depends_on: &TaskId) -> Result<()> {
        self.drop_link(id, depends_on)?;
        self.refresh([id.clone()].into_iter().chain(self.gathering(depends_on)?))
    }

    /// The caller refreshes the graph, once for all of its edges.
    pub fn put_link(&self, id: &TaskId, link: &Link) -> Result<()> {
        let sql = "REPLACE INTO edges (task, depends_on, kind) VALUES (?, ?, ?)";
        self.execute(sql, [id.as_str(), link.to.as_str(), &link.kind.to_string()])
            .map(drop)
    }

    /// The caller refreshes the graph, once for all of its edges.
    pub fn drop_link(&self, id: &TaskId, to: &TaskId) -> Result<()> {
        self.execute(
            "DELETE FROM edges WHERE task = ? AND depends_on = ?",
            [id.as_str(), to.as_str()],
        )
        .map(drop)
    }

    pub fn children_of(&self, id: &TaskId) -> Result<Vec<TaskId>> {
        self.names(
            &format!("SELECT DISTINCT id FROM ({CHILDREN})"),
            [id.as_str()],
        )
    }

    /// The tasks that have an edge to `id`.
    pub fn dependents(&self, id: &TaskId) -> Result<Vec<TaskId>> {
        self.names("SELECT task FROM edges WHERE depends_on = ?", [id.as_str()])
    }

    /// Closes a task that is no longer wanted. It counts as given up if another task still depends on it.
    pub fn close_unwanted(&self, id: &TaskId, why: &str) -> Result<()> {
        let sql = "SELECT 1 FROM edges JOIN tasks ON id = task WHERE depends_on = ? AND status != 'closed'";
        let is_needed = self.one(sql, [id.as_str()], |_| Ok(()))?.is_some();
        self.change(
            id,
            &if is_needed {
                Change::GiveUp
            } else {
                Change::Close(Resolution::Done)
            },
            why,
        )?;
        Ok(())
    }

    /// The tasks that wait for the children of `id`.
    fn gathering(&self, id: &TaskId) -> Result<Vec<TaskId>> {
        let sql = "SELECT task FROM edges WHERE depends_on = ? AND kind IN ('waits-for', 'waits-for-any')";
        self.names(sql, [id.as_str()])
    }

    pub(super) fn is_closed(&self, id: &TaskId) -> Result<bool> {
        Ok(self
            .one(
                "SELECT 1 FROM tasks WHERE id = ? AND status = 'closed'",
                [id.as_str()],
                |_| Ok(()),
            )?
            .is_some())
    }

    /// Whether `id` is `ancestor` or lies below it.
    pub(super) fn descends(&self, id: &TaskId, ancestor: &TaskId) -> Result<bool> {
        let sql =
            "WITH RECURSIVE line (id) AS (SELECT ?1 UNION ALL SELECT parent FROM tasks JOIN line USING (id) LIMIT ?3)
                   SELECT 1 FROM line WHERE id = ?2";
        Ok(self
            .one(
                sql,
                params![id.as_str(), ancestor.as_str(), GENERATIONS],
                |_| Ok(()),
            )?
            .is_some())
    }

    pub(super) fn refresh_around(&self, id: &TaskId) -> Result<()> {
        self.refresh_around_all(std::slice::from_ref(id))
    }

    /// Passes on the effect of any change to these tasks, looking once at each task that it may reach.
    pub fn refresh_around_all(&self, ids: &[TaskId]) -> Result<()> {
        let (mut reached, mut parents) = (ids.to_vec(), HashSet::<TaskId>::new());
        for id in ids {
            let sql = "SELECT task FROM edges WHERE depends_on = ? AND kind != 'parent-child'";
            reached.extend(self.names(sql, [id.as_str()])?);
            let sql = "SELECT parent FROM tasks WHERE id = ?1 AND parent IS NOT NULL
                       UNION ALL SELECT depends_on FROM edges WHERE task = ?1 AND +kind = 'parent-child'";
            parents.extend(self.names(sql, [id.as_str()])?);
        }
        for parent in &parents {
            reached.extend(self.gathering(parent)?);
        }
        self.refresh(reached)
    }

    pub(super) fn refresh_after_flow(&self, flow: &FlowId) -> Result<()> {
        let sql = "SELECT DISTINCT task FROM edges JOIN tasks ON id = depends_on WHERE flow = ?";
        self.refresh(self.names(sql, [flow.as_str()])?)
    }

    fn refresh(&self, ids: impl IntoIterator<Item = TaskId>) -> Result<()> {
        let mut queued = HashSet::new();
        let mut queue: VecDeque<_> = ids
            .into_iter()
            .filter(|id| queued.insert(id.clone()))
            .collect();
        while let Some(id) = queue.pop_front() {
            queued.remove(&id);
            if self.reconsider(&id)? {
                // First, so that a change runs down a long line once and not once for each generation.
                for child in self.children_of(&id)? {
                    queued.insert(child.clone());
                    queue.push_front(child);
                }
            }
        }
        Ok(())
    }

    /// Works out again whether the task waits, and whether it waits in vain. Says whether its children are affected.
    fn reconsider(&self, id: &TaskId) -> Result<bool> {
        let edges: Vec<(TaskId, LinkKind, bool)> = self.all(UNMET, [id.as_str()], |row| {
            Ok((
                row.name("depends_on")?,
                row.word("kind")?,
                row.get("in_vain")?,
            ))
        })?;
        let (mut waiting, mut stalled, mut in_vain) = (false, false, None);
        for (other, kind, is_vain) in edges {
            match kind {
                LinkKind::WaitsFor | LinkKind::WaitsForAny
                    if !self.awaits_children(id, &other, kind)? =>
                {
                    continue;
                }
                LinkKind::Blocks if is_vain => {
                    in_vain = Some(format!(
                        "it depends on {other}, which was rejected or given up"
                    ));
                }
                LinkKind::ConditionalBlocks if is_vain => {
                    in_vain = Some(format!(
                        "it runs only if {other} fails, which closed without failing"
                    ));
                }
                _ => {}
            }
            waiting = true;
            stalled = stalled || !self.descends(&other, id)?;
        }
        self.execute(
            "UPDATE tasks SET waiting = ?1 WHERE id = ?2 AND waiting != ?1",
            params![waiting, id.as_str()],
        )?;
        self.execute(
            "UPDATE tasks SET attention_code = iif(?2 IS NULL, NULL, ?1), attention_message = ?2
             WHERE id = ?3 AND status = 'open' AND coalesce(attention_code, ?1) = ?1 AND attention_message IS NOT ?2",
            params![Reason::Dependency.to_string(), in_vain, id.as_str()],
        )?;
        let sql = "UPDATE tasks SET stalled = NOT stalled WHERE id = ?2 AND stalled != (?1 AND status != 'closed')";
        Ok(self.execute(sql, params![stalled, id.as_str()])? > 0)
    }

    fn awaits_children(&self, id: &TaskId, parent: &TaskId, kind: LinkKind) -> Result<bool> {
        let sql = format!(
            "SELECT 1 FROM ({CHILDREN}) JOIN tasks USING (id) WHERE id != ?2 AND (status = 'closed') = ?3"
        );
        let has_child = |closed: bool| {
            self.one(&sql, params![parent.as_str(), id.as_str(), closed], |_| {
                Ok(())
            })
            .map(|child| child.is_some())
        };
        Ok(has_child(false)? && !(kind == LinkKind::WaitsForAny && has_child(true)?))
    }
}
