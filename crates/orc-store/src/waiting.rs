//! Keeps the columns up to date that say which tasks their dependencies hold back.
//!
//! `waiting` says that a task cannot start, so that finding the ready tasks reads only those.
//! `stalled` says that it waits for something other than its own descendants, so that its children
//! wait too. A task whose dependency can never be met is held for a person.

use std::collections::{HashSet, VecDeque};

use orc_model::beads::LinkKind;
use orc_model::error::Result;
use orc_model::names::{FlowId, TaskId};
use rusqlite::{Row, params};

use crate::Db;
use crate::graph::CHILDREN;
use crate::row::Columns;

/// Selects the edges of the task `?` that may keep it waiting.
///
/// `own` is that task. The edge leads to the task `other`, or to a row of `beads` that has no task.
/// An id that is neither may be a typo, so `blocks` waits for it too. `flows` is joined only if `other` has
/// landed on the branch of a different flow, because its work reaches `own` only when that flow
/// lands.
///
/// | Kind | The edge is unmet while |
/// |---|---|
/// | `blocks` | the other task is not closed, was rejected, given up or reverted, or its flow has not landed |
/// | `conditional-blocks` | the other task has not failed |
/// | `parent-child` | the parent is stalled |
/// | `waits-for`, `waits-for-any` | always selected; [`Db::awaits_children`] decides |
const UNMET_EDGES: &str = "
    SELECT depends_on, kind, flows.status IS 'abandoned' AS is_abandoned,
           coalesce(other.id, beads.key) IS NULL AS is_missing,
           other.resolution IS 'reverted' AS is_reverted,
           iif(kind = 'blocks',
               other.resolution IS 'rejected' OR other.given_up IS 1 OR flows.status IS 'abandoned',
               coalesce(other.status = 'closed', beads.closed, 0)) AS is_final
    FROM edges
    JOIN tasks own ON own.id = edges.task
    LEFT JOIN tasks other ON other.id = depends_on
    LEFT JOIN beads ON beads.key = depends_on
    LEFT JOIN flows
        ON flows.id = other.flow AND other.flow IS NOT own.flow AND other.resolution = 'landed'
    WHERE edges.task = ? AND CASE kind
        WHEN 'blocks' THEN
            coalesce(other.status != 'closed', NOT beads.closed, TRUE)
            OR other.resolution IN ('rejected', 'reverted') OR other.given_up
            OR flows.status != 'completed'
        WHEN 'conditional-blocks' THEN
            coalesce(other.id, beads.key) IS NOT NULL
            AND other.resolution IS NOT 'rejected' AND other.given_up IS NOT 1
            AND NOT (beads.failed IS 1 AND (other.id IS NULL OR other.resolution IS 'done'))
        WHEN 'parent-child' THEN other.stalled
        ELSE TRUE END";

struct UnmetEdge {
    other: TaskId,
    kind: LinkKind,
    /// Whether the other task has ended, so that it will not meet the edge later either.
    is_final: bool,
    /// Whether its work is on the branch of a flow that was given up.
    is_abandoned: bool,
    /// Whether no task and no bead has its id.
    is_missing: bool,
    /// Whether the other task's own commit was reverted.
    is_reverted: bool,
}

impl UnmetEdge {
    /// Reads a row that `UNMET_EDGES` selects.
    fn read(row: &Row) -> rusqlite::Result<Self> {
        Ok(Self {
            other: row.text("depends_on")?,
            kind: row.parsed("kind")?,
            is_final: row.get("is_final")?,
            is_abandoned: row.get("is_abandoned")?,
            is_missing: row.get("is_missing")?,
            is_reverted: row.get("is_reverted")?,
        })
    }

    /// Returns why the edge can never be met, if that is so.
    fn why_never_met(&self) -> Option<String> {
        let other = &self.other;
        match self.kind {
            LinkKind::Blocks if self.is_missing => Some(format!(
                "it depends on {other}, which does not exist; import that bead, or correct the id"
            )),
            LinkKind::Blocks if self.is_abandoned => Some(format!(
                "it depends on {other}, whose flow was given up before it landed"
            )),
            LinkKind::Blocks if self.is_reverted => {
                Some(format!("it depends on {other}, which was reverted"))
            }
            LinkKind::Blocks if self.is_final => Some(format!(
                "it depends on {other}, which was rejected or given up"
            )),
            LinkKind::ConditionalBlocks if self.is_final => Some(format!(
                "it runs only if {other} fails, which closed without failing"
            )),
            _ => None,
        }
    }
}

/// What a task's edges mean for it.
#[derive(Default)]
struct Waiting {
    /// Whether the task itself cannot start.
    is_waiting: bool,
    /// Whether its children cannot start either.
    is_stalled: bool,
    /// The message for a person, if one of its edges can never be met.
    why_never_ready: Option<String>,
}

impl Db<'_> {
    /// Updates every task that a change to the tasks `ids` may affect, and looks at each only once.
    pub fn refresh_around_all(&self, ids: &[TaskId]) -> Result<()> {
        let dependents_sql =
            "SELECT task FROM edges WHERE depends_on = ? AND kind != 'parent-child'";
        // The `+` keeps SQLite from using the index on `kind`.
        let parents_sql = "
            SELECT parent FROM tasks WHERE id = ?1 AND parent IS NOT NULL
            UNION ALL SELECT depends_on FROM edges WHERE task = ?1 AND +kind = 'parent-child'";
        let mut affected = ids.to_vec();
        let mut parents = HashSet::<TaskId>::new();
        for id in ids {
            affected.extend(self.names(dependents_sql, [id.as_str()])?);
            parents.extend(self.names(parents_sql, [id.as_str()])?);
        }
        for parent in &parents {
            affected.extend(self.tasks_awaiting_children_of(parent)?);
        }
        self.refresh_waiting(affected)
    }

    /// Updates the tasks that depend on a task of `flow`.
    pub(crate) fn refresh_dependents_of_flow(&self, flow: &FlowId) -> Result<()> {
        let sql = "SELECT DISTINCT task FROM edges JOIN tasks ON id = depends_on WHERE flow = ?";
        self.refresh_waiting(self.names(sql, [flow.as_str()])?)
    }

    /// Updates the tasks `ids`, and the descendants that a change in them affects.
    ///
    /// For each, it writes whether it waits and whether it is stalled, and holds it for a person if
    /// a dependency can never be met.
    pub(crate) fn refresh_waiting(&self, ids: Vec<TaskId>) -> Result<()> {
        let mut queued = HashSet::new();
        let mut queue = VecDeque::new();
        for id in ids {
            if queued.insert(id.clone()) {
                queue.push_back(id);
            }
        }
        while let Some(id) = queue.pop_front() {
            let waiting = self.work_out_waiting(&id)?;
            self.set_waiting(&id, &waiting)?;
            self.update_dependency_hold(&id, waiting.why_never_ready.as_deref())?;
            let has_stalled_changed = self.update_stalled(&id, &waiting)?;
            if has_stalled_changed {
                // Children go first, so that a change runs down a long line of descendants once,
                // and not once for each generation.
                for child in self.children_of(&id)? {
                    queue.push_front(child);
                }
            }
        }
        Ok(())
    }

    /// Reads the task's unmet edges, and returns what they add up to.
    fn work_out_waiting(&self, id: &TaskId) -> Result<Waiting> {
        let mut waiting = Waiting::default();
        for edge in self.all(UNMET_EDGES, [id.as_str()], UnmetEdge::read)? {
            let is_about_children = matches!(edge.kind, LinkKind::WaitsFor | LinkKind::WaitsForAny);
            if is_about_children && !self.awaits_children(id, &edge)? {
                continue;
            }
            waiting.is_waiting = true;
            if let Some(why) = edge.why_never_met() {
                waiting.why_never_ready = Some(why);
            }
            if !waiting.is_stalled {
                waiting.is_stalled = !self.descends_from(&edge.other, id)?;
            }
        }
        Ok(waiting)
    }

    /// Returns the task that `id` is held for, if that one's flow was given up before it landed.
    pub(crate) fn abandoned_dependency(&self, id: &TaskId) -> Result<Option<TaskId>> {
        let mut edges = self.all(UNMET_EDGES, [id.as_str()], UnmetEdge::read)?;
        edges.retain(|edge| edge.why_never_met().is_some());
        // The message of the hold names the last of these edges.
        Ok(match edges.pop() {
            Some(edge) if edge.kind == LinkKind::Blocks && edge.is_abandoned => Some(edge.other),
            _ => None,
        })
    }

    fn set_waiting(&self, id: &TaskId, waiting: &Waiting) -> Result<()> {
        let sql = "UPDATE tasks SET waiting = ?1 WHERE id = ?2 AND waiting != ?1";
        self.execute(sql, params![waiting.is_waiting, id.as_str()])
    }

    /// Writes whether the task is stalled, and returns whether that changed. A closed task is never
    /// stalled.
    fn update_stalled(&self, id: &TaskId, waiting: &Waiting) -> Result<bool> {
        let sql = "UPDATE tasks SET stalled = (?1 AND status != 'closed')
                   WHERE id = ?2 AND stalled != (?1 AND status != 'closed')";
        self.changes_rows(sql, params![waiting.is_stalled, id.as_str()])
    }

    /// Returns whether `id` still waits for children of the task that `edge` leads to.
    fn awaits_children(&self, id: &TaskId, edge: &UnmetEdge) -> Result<bool> {
        let has_child_where = |condition: &str| {
            let sql = format!(
                "SELECT 1 FROM ({CHILDREN}) JOIN tasks USING (id) WHERE id != ?2 AND {condition}"
            );
            self.exists(&sql, [edge.other.as_str(), id.as_str()])
        };
        // The `+` keeps SQLite from starting at the index on `status`.
        if !has_child_where("+status != 'closed'")? {
            return Ok(false);
        }
        if edge.kind == LinkKind::WaitsForAny {
            return Ok(!has_child_where("+status = 'closed'")?);
        }
        Ok(true)
    }
}
