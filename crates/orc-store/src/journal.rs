//! The gate's journal: each move of a branch is written down before it is made.

use orc_model::error::Result;
use orc_model::names::{Branch, DecisionId, FlowId, Oid, Owner, PatchSetId, RepoName};
use rusqlite::params;
use strum::{Display, EnumString};

use crate::row::{Columns, json};
use crate::{Db, now};

#[derive(Clone, Debug)]
pub struct Move {
    /// Given by the store.
    pub id: i64,
    /// Shared by the moves of one landing.
    pub landing: String,
    pub owner: Owner,
    /// The flow, when it is a flow that lands or is reverted.
    pub flow: Option<FlowId>,
    pub reverts: bool,
    pub repo: RepoName,
    pub branch: Branch,
    /// Whether it is the remote's branch that moves.
    pub is_push: bool,
    /// The pull request by whose merge the forge makes the move. Until then `new` is its head.
    pub pull: Option<u32>,
    pub old: Option<Oid>,
    /// What `new` was built on: `old` with whatever had been fetched.
    pub base: Oid,
    pub new: Oid,
    /// The check runs that cleared the landing.
    pub checks: Vec<String>,
    pub state: MoveState,
    pub cargo: Vec<LandedPatch>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum MoveState {
    Pending,
    Made,
    Dropped,
    /// A push that was cut short, and had not arrived when orc last looked.
    Unsure,
}

#[derive(Clone, Debug)]
pub struct LandedPatch {
    pub patch_set: PatchSetId,
    pub decision: DecisionId,
    pub commit: Oid,
}

impl Db<'_> {
    pub fn intend(&self, step: &mut Move) -> Result<()> {
        self.execute(
            "INSERT INTO moves (landing, owner, flow, reverts, repo, branch, is_push, pull, old, base, new, checks, at)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                step.landing,
                step.owner.as_str(),
                step.flow.as_ref().map(FlowId::as_str),
                step.reverts,
                step.repo.as_str(),
                step.branch.as_str(),
                step.is_push,
                step.pull,
                step.old.as_ref().map(Oid::as_str),
                step.base.as_str(),
                step.new.as_str(),
                json(&step.checks),
                now()
            ],
        )?;
        step.id = self.0.last_insert_rowid();
        for LandedPatch {
            patch_set,
            decision,
            commit,
        } in &step.cargo
        {
            let values = params![
                step.id,
                patch_set.as_str(),
                decision.as_str(),
                commit.as_str()
            ];
            self.execute("INSERT INTO cargo VALUES (?, ?, ?, ?)", values)?;
        }
        Ok(())
    }

    fn select_moves(&self, condition: &str, params: impl rusqlite::Params) -> Result<Vec<Move>> {
        let mut moves = self.all(
            &format!("SELECT * FROM moves {condition} ORDER BY id"),
            params,
            |row| {
                Ok(Move {
                    id: row.get("id")?,
                    landing: row.get("landing")?,
                    owner: row.name("owner")?,
                    flow: row.maybe("flow")?,
                    reverts: row.get("reverts")?,
                    repo: row.name("repo")?,
                    branch: row.name("branch")?,
                    is_push: row.get("is_push")?,
                    pull: row.get("pull")?,
                    old: row.maybe("old")?,
                    base: row.name("base")?,
                    new: row.name("new")?,
                    checks: row.json("checks")?,
                    state: row.word("state")?,
                    cargo: Vec::new(),
                })
            },
        )?;
        for step in &mut moves {
            step.cargo = self.all(
                "SELECT * FROM cargo WHERE move = ? ORDER BY rowid",
                [step.id],
                |row| {
                    let (patch_set, decision) = (row.name("patch_set")?, row.name("decision")?);
                    Ok(LandedPatch {
                        patch_set,
                        decision,
                        commit: row.name("commit_id")?,
                    })
                },
            )?;
        }
        Ok(moves)
    }

    /// The moves that are neither made nor given up, in order.
    pub fn pending_moves(&self) -> Result<Vec<Move>> {
        self.select_moves("INDEXED BY moves_pending WHERE state = 'pending'", [])
    }

    /// Every move of the flow as a whole, whatever came of it.
    pub fn moves_of_flow(&self, flow: &FlowId) -> Result<Vec<Move>> {
        self.select_moves("WHERE flow = ?", [flow.as_str()])
    }

    pub fn move_that_landed(&self, id: &PatchSetId) -> Result<Option<Move>> {
        Ok(self
            .select_moves(
                "WHERE state = 'made' AND id IN (SELECT move FROM cargo WHERE patch_set = ?)",
                [id.as_str()],
            )?
            .pop())
    }

    /// The commits with which a flow's `head` has landed in `repo`.
    pub fn landings_of(&self, repo: &RepoName, head: &Oid) -> Result<Vec<Oid>> {
        let sql = "SELECT DISTINCT commit_id FROM moves JOIN cargo ON moves.id = move
                   JOIN patch_sets ON patch_sets.id = patch_set
                   WHERE moves.flow IS NOT NULL AND state = 'made' AND moves.repo = ? AND head = ?";
        self.names(sql, [repo.as_str(), head.as_str()])
    }

    pub fn settle_move(&self, step: &Move, state: MoveState) -> Result<()> {
        self.execute(
            "UPDATE moves SET state = ? WHERE id = ?",
            params![state.to_string(), step.id],
        )
        .map(drop)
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
