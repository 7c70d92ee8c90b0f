//! What landings, reverts and replays mean for a flow's tasks and parts.

use orc_model::error::Result;
use orc_model::names::{FlowId, Oid, RepoName, TaskId};
use orc_model::records::{EventKind, Task};
use rusqlite::params;

use crate::{Db, now};

impl Db<'_> {
    /// Marks the tasks whose work the flow's latest landing in `repo` had. `place` says where the revert is.
    ///
    /// The store still has them as landed, because their commits are on the flow's branch, where other tasks of the
    /// flow may build on them.
    pub fn mark_tasks_reverted(&self, flow: &FlowId, repo: &RepoName, place: &str) -> Result<()> {
        let sql = "SELECT DISTINCT tasks.id FROM tasks JOIN cargo USING (patch_set) JOIN moves own ON own.id = cargo.move
                   WHERE tasks.flow = ?1 AND tasks.repo = ?2 AND resolution = 'landed' AND NOT tasks.reverted
                   AND own.state = 'made' AND own.id < (SELECT max(id) FROM moves
                                                        WHERE flow = ?1 AND repo = ?2 AND state = 'made' AND NOT reverts)";
        let tasks: Vec<TaskId> = self.names(sql, [flow.as_str(), repo.as_str()])?;
        for task in tasks {
            self.set_reverted(&task, true)?;
            self.event(&task, EventKind::Reverted, place)?;
        }
        Ok(())
    }

    /// Takes the mark off the tasks that an earlier revert of the flow in `repo` had undone.
    pub fn mark_tasks_landed_again(
        &self,
        flow: &FlowId,
        repo: &RepoName,
        place: &str,
    ) -> Result<()> {
        let sql = "SELECT id FROM tasks WHERE flow = ? AND repo = ? AND reverted";
        let tasks: Vec<TaskId> = self.names(sql, [flow.as_str(), repo.as_str()])?;
        for task in tasks {
            self.set_reverted(&task, false)?;
            self.event(&task, EventKind::LandedAgain, place)?;
        }
        Ok(())
    }

    fn set_reverted(&self, task: &TaskId, reverted: bool) -> Result<()> {
        let sql = "UPDATE tasks SET reverted = ?, updated_at = ? WHERE id = ?";
        self.execute(sql, params![reverted, now(), task.as_str()])
            .map(drop)
    }

    /// Records the new ids of the commit that a part was cut from, and of its head that has landed.
    pub fn part_replayed(
        &self,
        flow: &FlowId,
        repo: &RepoName,
        start: &Oid,
        landed: Option<&Oid>,
    ) -> Result<()> {
        let sql = "UPDATE flow_repos SET adopted = iif(adopted = start, ?1, adopted), start = ?1, landed = ?2
                   WHERE flow = ?3 AND repo = ?4";
        self.execute(
            sql,
            params![
                start.as_str(),
                landed.map(Oid::as_str),
                flow.as_str(),
                repo.as_str()
            ],
        )?;
        self.flow_event(
            flow,
            EventKind::Replayed,
            &format!("in `{repo}`, without commits that the remote has withdrawn"),
        )
    }

    /// The commit of every task that has landed in `repo`.
    pub fn commits_of_tasks(&self, repo: &RepoName) -> Result<Vec<Oid>> {
        let sql = "SELECT commit_id FROM moves JOIN cargo ON moves.id = move
                   WHERE flow IS NULL AND repo = ? AND state = 'made'";
        self.names(sql, [repo.as_str()])
    }

    /// The tasks of a flow that were rejected or given up.
    pub fn undone_tasks(&self, flow: &FlowId) -> Result<Vec<Task>> {
        let sql = "SELECT id FROM tasks WHERE flow = ? AND (given_up OR resolution = 'rejected') ORDER BY seq";
        let ids: Vec<TaskId> = self.names(sql, [flow.as_str()])?;
        ids.iter().map(|id| self.task(id)).collect()
    }

    /// The repos whose work a person has dropped from the flow.
    pub fn dropped_repos(&self, flow: &FlowId) -> Result<Vec<RepoName>> {
        self.names(
            "SELECT message FROM events WHERE flow = ? AND kind = 'dropped' ORDER BY id",
            [flow.as_str()],
        )
    }
}
