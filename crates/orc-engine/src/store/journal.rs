//! The gate's journal: each move of a branch is written down before it is made.

use orc_model::names::{Branch, DecisionId, FlowId, Oid, Owner, PatchSetId, RepoName};
use rusqlite::params;

use super::row::Columns;
use super::{Db, now};
use crate::error::Result;

#[derive(Clone, Debug)]
pub struct Move {
    /// Given by the store.
    pub id: i64,
    /// Shared by the moves of one landing.
    pub landing: String,
    pub owner: Owner,
    /// The flow, when it is a flow that lands.
    pub flow: Option<FlowId>,
    pub repo: RepoName,
    pub branch: Branch,
    pub old: Option<Oid>,
    pub new: Oid,
    pub checks: String,
    pub cargo: Vec<Cargo>,
}

#[derive(Clone, Debug)]
pub struct Cargo {
    pub patch_set: PatchSetId,
    pub decision: DecisionId,
    pub commit: Oid,
}

impl Db<'_> {
    pub fn intend(&self, step: &mut Move) -> Result<()> {
        self.execute(
            "INSERT INTO moves (landing, owner, flow, repo, branch, old, new, checks, at) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                step.landing,
                step.owner.as_str(),
                step.flow.as_ref().map(FlowId::as_str),
                step.repo.as_str(),
                step.branch.as_str(),
                step.old.as_ref().map(Oid::as_str),
                step.new.as_str(),
                step.checks,
                now()
            ],
        )?;
        step.id = self.0.last_insert_rowid();
        for Cargo { patch_set, decision, commit } in &step.cargo {
            let values = params![step.id, patch_set.as_str(), decision.as_str(), commit.as_str()];
            self.execute("INSERT INTO cargo VALUES (?, ?, ?, ?)", values)?;
        }
        Ok(())
    }

    /// The moves that are neither made nor given up, in order.
    pub fn pending_moves(&self) -> Result<Vec<Move>> {
        let sql = "SELECT * FROM moves INDEXED BY moves_pending WHERE state = 'pending' ORDER BY id";
        let mut moves = self.all(sql, [], |row| {
            Ok(Move {
                id: row.get("id")?,
                landing: row.get("landing")?,
                owner: row.name("owner")?,
                flow: row.maybe("flow")?,
                repo: row.name("repo")?,
                branch: row.name("branch")?,
                old: row.maybe("old")?,
                new: row.name("new")?,
                checks: row.get("checks")?,
                cargo: Vec::new(),
            })
        })?;
        for step in &mut moves {
            step.cargo = self.all("SELECT * FROM cargo WHERE move = ? ORDER BY rowid", [step.id], |row| {
                let (patch_set, decision) = (row.name("patch_set")?, row.name("decision")?);
                Ok(Cargo { patch_set, decision, commit: row.name("commit_id")? })
            })?;
        }
        Ok(moves)
    }

    pub fn settle_move(&self, step: &Move, made: bool) -> Result<()> {
        let state = if made { "made" } else { "dropped" };
        self.execute("UPDATE moves SET state = ? WHERE id = ?", params![state, step.id]).map(drop)
    }

    /// Whether the gate is moving a branch with this patch set, so that nothing else may change its task.
    pub fn is_landing(&self, id: &PatchSetId) -> Result<bool> {
        let sql = "SELECT 1 FROM cargo JOIN moves ON moves.id = move WHERE patch_set = ? AND state = 'pending'";
        Ok(self.one(sql, [id.as_str()], |_| Ok(()))?.is_some())
    }

    pub fn landed_as(&self, id: &PatchSetId) -> Result<Option<Oid>> {
        let sql = "SELECT commit_id FROM cargo JOIN moves ON moves.id = move WHERE patch_set = ? AND state = 'made'";
        Ok(self.names(sql, [id.as_str()])?.pop())
    }
}
