//! Flows, and their parts in each repo.

use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, FlowId, Oid, Owner, RepoName, TaskId};
use orc_model::records::{EventKind, Flow, FlowStatus, Part};
use rusqlite::{Params, Row, params};

use crate::row::Columns;
use crate::{Db, now};

/// Reads a flow without its parts.
fn read_flow(row: &Row) -> rusqlite::Result<Flow> {
    Ok(Flow {
        id: row.text("id")?,
        branch: row.text("branch")?,
        status: row.parsed("status")?,
        phase: row.parsed("phase")?,
        parts: Vec::new(),
        title: row.get("title")?,
        created_at: row.get("created_at")?,
        updated_at: row.get("updated_at")?,
        suffix: row.get("suffix")?,
        folder: row.get("folder")?,
        starter: row.optional_text("starter")?,
        context: row.get("context")?,
        contract_hash: row.get("contract_hash")?,
        contract: row.get("contract")?,
    })
}

/// Reads a row of `flow_repos`, which is a flow's branch and worktree in one repo.
fn read_part(row: &Row) -> rusqlite::Result<Part> {
    Ok(Part {
        repo: row.text("repo")?,
        branch: row.text("branch")?,
        base: row.text("base")?,
        worktree: row.text("worktree")?,
        start: row.text("start")?,
        adopted: row.optional_text("adopted")?,
        landed: row.optional_text("landed")?,
        reverted: row.get("reverted")?,
        cleaned: row.get("cleaned")?,
    })
}

impl Db<'_> {
    /// Records that the process `starter` is about to create a flow's branches and worktrees.
    ///
    /// The flow is not listed until [`flow_started`](Self::flow_started).
    pub fn add_flow(
        &self,
        id: &FlowId,
        branch: &Branch,
        suffix: Option<&str>,
        folder: &str,
        starter: &Owner,
        parts: &[Part],
    ) -> Result<()> {
        self.execute(
            "INSERT INTO flows (id, branch, suffix, folder, status, phase, starter, context,
                                created_at, updated_at)
             VALUES (?, ?, ?, ?, 'in_progress', 'start', ?, '', ?6, ?6)",
            params![
                id.as_str(),
                branch.as_str(),
                suffix,
                folder,
                starter.as_str(),
                now()
            ],
        )?;
        for (position, part) in (0_u32..).zip(parts) {
            self.add_part(id, position, part)?;
        }
        Ok(())
    }

    /// Stores a flow's branch and worktree in one repo. `position` is the repo's place in the order
    /// of merging.
    fn add_part(&self, flow: &FlowId, position: u32, part: &Part) -> Result<()> {
        self.execute(
            "INSERT INTO flow_repos (flow, repo, position, branch, base, worktree, start, adopted)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                flow.as_str(),
                part.repo.as_str(),
                position,
                part.branch.as_str(),
                part.base.as_str(),
                part.worktree.to_string_lossy(),
                part.start.as_str(),
                part.adopted.as_ref().map(Oid::as_str)
            ],
        )
    }

    /// Records that all of the flow's branches and worktrees exist.
    pub fn flow_started(&self, id: &FlowId) -> Result<()> {
        let sql = "UPDATE flows SET starter = NULL WHERE id = ?";
        self.execute(sql, [id.as_str()])?;
        self.flow_event(id, EventKind::Started, "branches and worktrees made")?;
        self.refresh_phase(id)
    }

    /// Deletes a flow that never finished starting.
    pub fn drop_flow(&self, id: &FlowId) -> Result<()> {
        let sql = "DELETE FROM flows WHERE id = ? AND starter IS NOT NULL";
        self.execute(sql, [id.as_str()])
    }

    /// Returns the flows that meet the SQL `condition`, oldest first, with their parts.
    fn select_flows(&self, condition: &str, params: impl Params) -> Result<Vec<Flow>> {
        // The columns are listed, to leave out the texts of the plan.
        let sql = format!(
            "SELECT id, branch, status, phase, title, created_at, updated_at, suffix, folder,
                    starter, context, contract, contract_hash
             FROM flows WHERE {condition} ORDER BY rowid"
        );
        let mut flows = self.all(&sql, params, read_flow)?;
        for flow in &mut flows {
            let sql = "SELECT * FROM flow_repos WHERE flow = ? ORDER BY position";
            flow.parts = self.all(sql, [flow.id.as_str()], read_part)?;
        }
        Ok(flows)
    }

    /// Returns the flow, or fails with `unknown_flow`.
    pub fn flow(&self, id: &FlowId) -> Result<Flow> {
        let found = self.select_flows("id = ?", [id.as_str()])?.pop();
        found.ok_or_else(|| Error::usage(Code::UnknownFlow, format!("there is no flow `{id}`")))
    }

    /// Returns the flows that have started, oldest first.
    pub fn flows(&self) -> Result<Vec<Flow>> {
        self.select_flows("starter IS NULL", [])
    }

    /// Returns the flows that have not finished starting.
    pub fn starting_flows(&self) -> Result<Vec<Flow>> {
        self.select_flows("starter IS NOT NULL", [])
    }

    pub fn set_title(&self, id: &FlowId, title: &str) -> Result<()> {
        let sql = "UPDATE flows SET title = ? WHERE id = ?";
        self.execute(sql, [title, id.as_str()])
    }

    /// Sets the flow's status, and updates its phase and the tasks that wait for it.
    pub fn set_flow_status(&self, id: &FlowId, status: FlowStatus) -> Result<()> {
        let status = status.to_string();
        let sql = "UPDATE flows SET status = ?1 WHERE id = ?2 AND status != ?1";
        if self.changes_rows(sql, [&status, id.as_str()])? {
            self.flow_event(id, EventKind::Status, &status)?;
            self.refresh_dependents_of_flow(id)?;
        }
        self.refresh_phase(id)
    }

    /// Puts a completed flow back in progress, as when a task joins it.
    pub fn reopen_flow(&self, id: &FlowId) -> Result<()> {
        match self.flow(id)?.status {
            FlowStatus::Completed => self.set_flow_status(id, FlowStatus::InProgress),
            _ => self.refresh_phase(id),
        }
    }

    /// Moves a task that is in no flow to one that was started for its pull request.
    pub fn move_to_flow(&self, task: &TaskId, flow: &FlowId) -> Result<()> {
        let sql = "UPDATE tasks SET flow = ? WHERE id = ? AND flow IS NULL";
        self.execute(sql, [flow.as_str(), task.as_str()])?;
        let branch = self.flow(flow)?.branch;
        let message = format!("goes on `{branch}`, for a pull request of its own");
        self.event(task, EventKind::Flow, &message)?;
        self.refresh_phase(flow)
    }

    /// Returns whether some task waits for a flow that has an open pull request.
    pub fn waits_for_a_flow(&self) -> Result<bool> {
        let sql = "
            SELECT 1 FROM pulls
            JOIN tasks other USING (flow)
            JOIN edges ON depends_on = other.id
            JOIN tasks own ON own.id = edges.task
            WHERE pulls.state = 'open' AND own.status = 'open' AND own.waiting";
        self.exists(sql, [])
    }

    /// Records that the flow's branch in `repo` has landed at `head`.
    pub fn part_landed(&self, id: &FlowId, repo: &RepoName, head: &Oid) -> Result<()> {
        let sql = "UPDATE flow_repos SET landed = ?, reverted = 0 WHERE flow = ? AND repo = ?";
        self.execute(sql, [head.as_str(), id.as_str(), repo.as_str()])
    }

    /// Records that what the flow had landed in `repo` has been reverted.
    pub fn part_reverted(&self, id: &FlowId, repo: &RepoName) -> Result<()> {
        let sql = "UPDATE flow_repos SET reverted = 1 WHERE flow = ? AND repo = ?";
        self.execute(sql, [id.as_str(), repo.as_str()])
    }

    /// Records that the flow's branch and worktree in `repo` have been removed.
    pub fn part_cleaned(&self, id: &FlowId, repo: &RepoName) -> Result<()> {
        let sql = "UPDATE flow_repos SET cleaned = 1 WHERE flow = ? AND repo = ?";
        self.execute(sql, [id.as_str(), repo.as_str()])?;
        self.flow_event(id, EventKind::Cleaned, repo.as_str())
    }

    /// Updates a flow's commit ids in `repo` after its branch has been rebuilt.
    ///
    /// `start` is the new id of the commit that the branch started from, and `landed` that of the
    /// head that has landed. An `adopted` commit that was the start moves with it.
    pub fn part_replayed(
        &self,
        flow: &FlowId,
        repo: &RepoName,
        start: &Oid,
        landed: Option<&Oid>,
    ) -> Result<()> {
        self.execute(
            "UPDATE flow_repos
             SET adopted = iif(adopted = start, ?1, adopted), start = ?1, landed = ?2
             WHERE flow = ?3 AND repo = ?4",
            params![
                start.as_str(),
                landed.map(Oid::as_str),
                flow.as_str(),
                repo.as_str()
            ],
        )?;
        let message = format!("in `{repo}`, without commits that the remote has withdrawn");
        self.flow_event(flow, EventKind::Replayed, &message)
    }

    /// Changes the flow's base in `repo`, because a person has retargeted its pull request.
    pub fn retarget_part(&self, flow: &FlowId, repo: &RepoName, base: &Branch) -> Result<()> {
        let sql = "UPDATE flow_repos SET base = ? WHERE flow = ? AND repo = ?";
        self.execute(sql, [base.as_str(), flow.as_str(), repo.as_str()])?;
        let message = format!("`{repo}` now lands on `{base}`");
        self.flow_event(flow, EventKind::Retargeted, &message)
    }
}
