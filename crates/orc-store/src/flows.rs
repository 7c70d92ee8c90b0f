//! Flows, their parts in each repo, and each repo's recorded base.

use std::path::{Path, PathBuf};

use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, FlowId, Oid, Owner, RepoName, TaskId};
use orc_model::plan::Plan;
use orc_model::records::{Event, EventKind, Flow, FlowStatus, Part, Phase};
use rusqlite::{Row, params};
use sha2::{Digest, Sha256};

use crate::row::Columns;
use crate::{Db, now};

fn flow(row: &Row) -> rusqlite::Result<Flow> {
    Ok(Flow {
        id: row.name("id")?,
        branch: row.name("branch")?,
        status: row.word("status")?,
        phase: row.word("phase")?,
        parts: Vec::new(),
        title: row.get("title")?,
        created_at: row.get("created_at")?,
        updated_at: row.get("updated_at")?,
        suffix: row.get("suffix")?,
        folder: row.get("folder")?,
        starter: row.maybe("starter")?,
        context: row.get("context")?,
        contract_hash: row.get("contract_hash")?,
        contract: row.get("contract")?,
    })
}

fn part(row: &Row) -> rusqlite::Result<Part> {
    Ok(Part {
        repo: row.name("repo")?,
        branch: row.name("branch")?,
        base: row.name("base")?,
        worktree: row.name("worktree")?,
        start: row.name("start")?,
        adopted: row.maybe("adopted")?,
        landed: row.maybe("landed")?,
        reverted: row.get("reverted")?,
        cleaned: row.get("cleaned")?,
    })
}

/// Blind to how the lines are wrapped.
pub fn contract_hash(plan: &Plan) -> Option<String> {
    Some(hex::encode(Sha256::digest(
        plan.contract
            .as_ref()?
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" "),
    )))
}

impl Db<'_> {
    /// Records the intent to start a flow.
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
            "INSERT INTO flows (id, branch, suffix, folder, status, phase, starter, context, created_at, updated_at)
             VALUES (?, ?, ?, ?, 'in_progress', 'start', ?, '', ?6, ?6)",
            params![id.as_str(), branch.as_str(), suffix, folder, starter.as_str(), &now()],
        )?;
        for (position, part) in (0_u32..).zip(parts) {
            self.execute(
                "INSERT INTO flow_repos (flow, repo, position, branch, base, worktree, start, adopted)
                 VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                params![
                    id.as_str(),
                    part.repo.as_str(),
                    position,
                    part.branch.as_str(),
                    part.base.as_str(),
                    part.worktree.to_string_lossy(),
                    part.start.as_str(),
                    part.adopted.as_ref().map(Oid::as_str)
                ],
            )?;
        }
        Ok(())
    }

    pub fn flow_started(&self, id: &FlowId) -> Result<()> {
        self.execute(
            "UPDATE flows SET starter = NULL WHERE id = ?",
            [id.as_str()],
        )?;
        self.flow_event(id, EventKind::Started, "branches and worktrees made")?;
        self.refresh_phase(id)
    }

    /// Forgets a flow that never finished starting.
    pub fn drop_flow(&self, id: &FlowId) -> Result<()> {
        self.execute(
            "DELETE FROM flows WHERE id = ? AND starter IS NOT NULL",
            [id.as_str()],
        )
        .map(drop)
    }

    /// Keeps the plan's text, its contract and its merge order.
    pub fn set_plan(&self, id: &FlowId, text: &str, plan: &Plan) -> Result<()> {
        self.execute(
            "UPDATE flows SET contract = ?, contract_hash = ?, plan = ?, title = ?, context = ? WHERE id = ?",
            params![plan.contract, contract_hash(plan), text, plan.title, plan.context, id.as_str()],
        )?;
        let mut parts = self.flow(id)?.parts;
        let order = plan.merge_order.as_deref().unwrap_or_default();
        parts.sort_by_key(|part| {
            order
                .iter()
                .position(|repo| *repo == part.repo)
                .unwrap_or(usize::MAX)
        });
        for (position, part) in (0_u32..).zip(parts) {
            let sql = "UPDATE flow_repos SET position = ? WHERE flow = ? AND repo = ?";
            self.execute(sql, params![position, id.as_str(), part.repo.as_str()])?;
        }
        Ok(())
    }

    pub fn plan_text(&self, id: &FlowId) -> Result<Option<String>> {
        Ok(self
            .one(
                "SELECT plan FROM flows WHERE id = ?",
                [id.as_str()],
                |row| row.get(0),
            )?
            .flatten())
    }

    /// `path` is from the root, where it lies below that.
    pub fn set_plan_source(&self, id: &FlowId, path: &Path, text: &str) -> Result<()> {
        let path = path.to_string_lossy();
        // A file serves the flow that read it last.
        self.execute(
            "UPDATE flows SET plan_source = NULL WHERE plan_source = ?",
            [&path],
        )?;
        self.execute(
            "UPDATE flows SET plan_source = ?, source_text = ? WHERE id = ?",
            [&path, text, id.as_str()],
        )
        .map(drop)
    }

    pub fn plan_source(&self, id: &FlowId) -> Result<Option<(PathBuf, String)>> {
        let sql =
            "SELECT plan_source, source_text FROM flows WHERE id = ? AND plan_source IS NOT NULL";
        self.one(sql, [id.as_str()], |row| {
            Ok((row.name("plan_source")?, row.get("source_text")?))
        })
    }

    pub fn flows_behind_their_views(&self) -> Result<Vec<FlowId>> {
        self.names("SELECT id FROM flows WHERE viewed < (SELECT max(events.id) FROM events WHERE flow = flows.id)", [])
    }

    pub fn set_viewed(&self, id: &FlowId, event: i64) -> Result<()> {
        self.execute(
            "UPDATE flows SET viewed = ? WHERE id = ?",
            params![event, id.as_str()],
        )
        .map(drop)
    }

    fn select_flows(&self, condition: &str, params: impl rusqlite::Params) -> Result<Vec<Flow>> {
        let columns = "id, branch, status, phase, title, created_at, updated_at, suffix, folder, starter, context, contract, contract_hash";
        let mut flows = self.all(
            &format!("SELECT {columns} FROM flows WHERE {condition} ORDER BY rowid"),
            params,
            flow,
        )?;
        for flow in &mut flows {
            flow.parts = self.all(
                "SELECT * FROM flow_repos WHERE flow = ? ORDER BY position",
                [flow.id.as_str()],
                part,
            )?;
        }
        Ok(flows)
    }

    pub fn flow(&self, id: &FlowId) -> Result<Flow> {
        let found = self.select_flows("id = ?", [id.as_str()])?.pop();
        found.ok_or_else(|| Error::usage(Code::UnknownFlow, format!("there is no flow `{id}`")))
    }

    /// Oldest first.
    pub fn flows(&self) -> Result<Vec<Flow>> {
        self.select_flows("starter IS NULL", [])
    }

    pub fn starting_flows(&self) -> Result<Vec<Flow>> {
        self.select_flows("starter IS NOT NULL", [])
    }

    pub fn set_flow_status(&self, id: &FlowId, status: FlowStatus) -> Result<()> {
        let sql = "UPDATE flows SET status = ?1 WHERE id = ?2 AND status != ?1";
        if self.execute(sql, [&status.to_string(), id.as_str()])? > 0 {
            self.flow_event(id, EventKind::Status, &status.to_string())?;
            self.refresh_after_flow(id)?;
        }
        self.refresh_phase(id)
    }

    pub(super) fn refresh_phase(&self, id: &FlowId) -> Result<()> {
        let facts = self.one(
            "SELECT status, EXISTS (SELECT 1 FROM tasks WHERE flow = ?1) AS planned,
                    EXISTS (SELECT 1 FROM tasks WHERE flow = ?1 AND status != 'closed') AS unfinished
             FROM flows WHERE id = ?1",
            [id.as_str()],
            |row| Ok((row.word("status")?, row.get::<_, bool>("planned")?, row.get::<_, bool>("unfinished")?)),
        )?;
        let phase = match facts {
            Some((FlowStatus::Completed | FlowStatus::Abandoned, ..)) => Phase::Cleanup,
            Some(_) if !self.pulls(id)?.is_empty() => Phase::Address,
            Some((FlowStatus::PartlyLanded, _, false) | (_, true, false)) => Phase::Ship,
            Some(_) => Phase::Implement,
            None => Phase::Start,
        };
        // The facts do not show that QA is owed, or that shipping stopped halfway. New work makes QA owed again.
        let phase = match self.checkpoint(id)? {
            Some(Phase::Ship) if phase == Phase::Implement && self.has_qa(id)? => {
                self.set_checkpoint(id, Phase::Qa).map(|()| phase)?
            }
            Some(reached) if phase != Phase::Cleanup => phase.min(reached.max(Phase::Qa)),
            _ => phase,
        };
        let sql = "UPDATE flows SET phase = ?, updated_at = ? WHERE id = ?";
        self.execute(sql, [&phase.to_string(), &now(), id.as_str()])
            .map(drop)
    }

    /// Puts a flow back in progress, as when a task joins it.
    pub fn reopen_flow(&self, id: &FlowId) -> Result<()> {
        let status = self.flow(id)?.status;
        self.set_flow_status(
            id,
            if status == FlowStatus::Completed {
                FlowStatus::InProgress
            } else {
                status
            },
        )
    }

    pub fn move_to_flow(&self, task: &TaskId, flow: &FlowId) -> Result<()> {
        self.execute(
            "UPDATE tasks SET flow = ? WHERE id = ? AND flow IS NULL",
            [flow.as_str(), task.as_str()],
        )?;
        self.event(
            task,
            EventKind::Flow,
            &format!(
                "goes on `{}`, for a pull request of its own",
                self.flow(flow)?.branch
            ),
        )?;
        self.refresh_phase(flow)
    }

    /// Whether some task waits for a flow that has pull requests.
    pub fn waits_for_a_flow(&self) -> Result<bool> {
        let sql = "SELECT 1 FROM pulls JOIN tasks other USING (flow) JOIN edges ON depends_on = other.id
                   JOIN tasks own ON own.id = edges.task WHERE pulls.state = 'open' AND own.status = 'open' AND own.waiting";
        Ok(self.one(sql, [], |_| Ok(()))?.is_some())
    }

    pub fn part_landed(&self, id: &FlowId, repo: &RepoName, head: &Oid) -> Result<()> {
        let sql = "UPDATE flow_repos SET landed = ?, reverted = 0 WHERE flow = ? AND repo = ?";
        self.execute(sql, [head.as_str(), id.as_str(), repo.as_str()])
            .map(drop)
    }

    pub fn part_reverted(&self, id: &FlowId, repo: &RepoName) -> Result<()> {
        self.execute(
            "UPDATE flow_repos SET reverted = 1 WHERE flow = ? AND repo = ?",
            [id.as_str(), repo.as_str()],
        )
        .map(drop)
    }

    pub fn part_cleaned(&self, id: &FlowId, repo: &RepoName) -> Result<()> {
        self.execute(
            "UPDATE flow_repos SET cleaned = 1 WHERE flow = ? AND repo = ?",
            [id.as_str(), repo.as_str()],
        )?;
        self.flow_event(id, EventKind::Cleaned, repo.as_str())
    }

    pub fn flow_event(&self, id: &FlowId, kind: EventKind, message: &str) -> Result<()> {
        let sql = "INSERT INTO events (at, flow, kind, message) VALUES (?, ?, ?, ?)";
        self.execute(sql, [&now(), id.as_str(), &kind.to_string(), message])
            .map(drop)
    }

    pub fn events_of_flow(&self, id: &FlowId) -> Result<Vec<Event>> {
        self.all(
            "SELECT * FROM events WHERE flow = ? ORDER BY id",
            [id.as_str()],
            super::tasks::event,
        )
    }

    pub fn base(&self, repo: &RepoName) -> Result<Option<Branch>> {
        Ok(self
            .names("SELECT branch FROM bases WHERE repo = ?", [repo.as_str()])?
            .pop())
    }

    pub fn set_base(&self, repo: &RepoName, branch: &Branch) -> Result<()> {
        self.execute(
            "REPLACE INTO bases VALUES (?, ?)",
            [repo.as_str(), branch.as_str()],
        )
        .map(drop)
    }
}
