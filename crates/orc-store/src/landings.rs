//! What the landings and reverts of a flow mean for its tasks.

use orc_model::error::Result;
use orc_model::names::{FlowId, Oid, RepoName, TaskId};
use orc_model::records::{EventKind, Task};
use orc_model::task::Change;

use crate::Db;

impl Db<'_> {
    /// Marks the tasks as reverted whose work was in the flow's latest landing in `repo`. `place`
    /// says where the revert is.
    ///
    /// The store still has them as landed, because their commits are on the flow's branch, where
    /// other tasks of the flow may build on them.
    pub fn mark_tasks_reverted(&self, flow: &FlowId, repo: &RepoName, place: &str) -> Result<()> {
        // These are the tasks that reached the flow's branch before the flow itself last landed.
        let in_latest_landing = "
            SELECT DISTINCT tasks.id FROM tasks
            JOIN cargo USING (patch_set)
            JOIN moves task_move ON task_move.id = cargo.move
            WHERE tasks.flow = ?1 AND tasks.repo = ?2 AND resolution = 'landed'
            AND NOT tasks.reverted AND task_move.state = 'made'
            AND task_move.id < (SELECT max(id) FROM moves
                                WHERE flow = ?1 AND repo = ?2 AND state = 'made' AND NOT reverts)";
        let tasks: Vec<TaskId> = self.names(in_latest_landing, [flow.as_str(), repo.as_str()])?;
        for task in tasks {
            self.change_only(&self.task(&task)?, &Change::Revert, place)?;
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
        let reverted = "SELECT id FROM tasks WHERE flow = ? AND repo = ? AND reverted";
        let tasks: Vec<TaskId> = self.names(reverted, [flow.as_str(), repo.as_str()])?;
        for task in tasks {
            self.change_only(&self.task(&task)?, &Change::LandAgain, place)?;
        }
        Ok(())
    }

    /// Returns the commit of every task that has landed in `repo`.
    pub fn commits_of_tasks(&self, repo: &RepoName) -> Result<Vec<Oid>> {
        let sql = "SELECT commit_id FROM moves JOIN cargo ON moves.id = move
                   WHERE flow IS NULL AND repo = ? AND state = 'made'";
        self.names(sql, [repo.as_str()])
    }

    /// Returns the tasks of a flow that were rejected or given up.
    pub fn undone_tasks(&self, flow: &FlowId) -> Result<Vec<Task>> {
        let sql = "SELECT id FROM tasks
                   WHERE flow = ? AND (given_up OR resolution = 'rejected') ORDER BY seq";
        let ids: Vec<TaskId> = self.names(sql, [flow.as_str()])?;
        ids.iter().map(|id| self.task(id)).collect()
    }

    /// Returns the repos whose work a person has dropped from the flow.
    pub fn dropped_repos(&self, flow: &FlowId) -> Result<Vec<RepoName>> {
        let sql = "SELECT message FROM events WHERE flow = ? AND kind = ? ORDER BY id";
        self.names(sql, [flow.as_str(), &EventKind::Dropped.to_string()])
    }
}
