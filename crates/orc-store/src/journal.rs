//! The gate's journal: each move of a branch is written down before it is made.

use orc_model::error::Result;
use orc_model::names::{Branch, DecisionId, FlowId, Oid, Owner, PatchSetId, RepoName};
use rusqlite::{Params, Row, params};
use strum::{Display, EnumString};

use crate::row::{Columns, to_json};
use crate::{Db, now};

/// One update of one branch.
#[derive(Clone, Debug)]
pub struct Move {
    /// The id that the store gives the move when it records it.
    pub id: i64,
    /// An id that the moves of one landing share.
    pub landing: String,
    pub owner: Owner,
    /// The flow, when it is a flow that lands or is reverted.
    pub flow: Option<FlowId>,
    pub reverts: bool,
    pub repo: RepoName,
    pub branch: Branch,
    /// Whether it is the remote's branch that moves.
    pub is_push: bool,
    /// The pull request that the forge merges to make the move. Until then `new` is its head.
    pub pull: Option<u32>,
    pub old: Option<Oid>,
    /// The commit that `new` was built on: `old` with whatever had been fetched.
    pub base: Oid,
    pub new: Oid,
    /// The check runs that cleared the landing.
    pub checks: Vec<String>,
    pub state: MoveState,
    /// The patch sets that land with the move. Their table is called `cargo`.
    pub patches: Vec<LandedPatch>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum MoveState {
    /// The move is recorded, and may or may not have happened.
    Pending,
    Made,
    /// The move was given up.
    Dropped,
    /// The move is a push that was interrupted, and had not arrived when orc last looked.
    Unsure,
}

/// A patch set in a move, with the decision that allows it and the commit that it becomes.
#[derive(Clone, Debug)]
pub struct LandedPatch {
    pub patch_set: PatchSetId,
    pub decision: DecisionId,
    pub commit: Oid,
}

/// Reads a move without its patch sets.
fn read_move(row: &Row) -> rusqlite::Result<Move> {
    Ok(Move {
        id: row.get("id")?,
        landing: row.get("landing")?,
        owner: row.text("owner")?,
        flow: row.optional_text("flow")?,
        reverts: row.get("reverts")?,
        repo: row.text("repo")?,
        branch: row.text("branch")?,
        is_push: row.get("is_push")?,
        pull: row.get("pull")?,
        old: row.optional_text("old")?,
        base: row.text("base")?,
        new: row.text("new")?,
        checks: row.json("checks")?,
        state: row.parsed("state")?,
        patches: Vec::new(),
    })
}

fn read_landed_patch(row: &Row) -> rusqlite::Result<LandedPatch> {
    Ok(LandedPatch {
        patch_set: row.text("patch_set")?,
        decision: row.text("decision")?,
        commit: row.text("commit_id")?,
    })
}

impl Db<'_> {
    /// Records a move as pending, and sets its `id`.
    pub fn record_pending_move(&self, entry: &mut Move) -> Result<()> {
        self.execute(
            "INSERT INTO moves (landing, owner, flow, reverts, repo, branch, is_push, pull, old,
                                base, new, checks, at)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                entry.landing,
                entry.owner.as_str(),
                entry.flow.as_ref().map(FlowId::as_str),
                entry.reverts,
                entry.repo.as_str(),
                entry.branch.as_str(),
                entry.is_push,
                entry.pull,
                entry.old.as_ref().map(Oid::as_str),
                entry.base.as_str(),
                entry.new.as_str(),
                to_json(&entry.checks),
                now()
            ],
        )?;
        entry.id = self.last_inserted_id();
        for patch in &entry.patches {
            self.execute(
                "INSERT INTO cargo VALUES (?, ?, ?, ?)",
                params![
                    entry.id,
                    patch.patch_set.as_str(),
                    patch.decision.as_str(),
                    patch.commit.as_str()
                ],
            )?;
        }
        Ok(())
    }

    /// Records what has come of a move.
    pub fn set_move_state(&self, entry: &Move, state: MoveState) -> Result<()> {
        let sql = "UPDATE moves SET state = ? WHERE id = ?";
        self.execute(sql, params![state.to_string(), entry.id])
    }

    /// Marks a move as made by the forge, and records the `commit` that its merge created.
    ///
    /// Until then the move and its patch sets name the pull request's head, because orc cannot know
    /// that commit in advance.
    pub fn record_merge(&self, entry: &Move, commit: &Oid) -> Result<()> {
        let sql = "UPDATE moves SET state = 'made', new = ? WHERE id = ?";
        self.execute(sql, params![commit.as_str(), entry.id])?;
        let sql = "UPDATE cargo SET commit_id = ? WHERE move = ?";
        self.execute(sql, params![commit.as_str(), entry.id])
    }

    /// Returns the moves that the SQL `clause` selects, oldest first, with their patch sets.
    fn select_moves(&self, clause: &str, params: impl Params) -> Result<Vec<Move>> {
        let sql = format!("SELECT * FROM moves {clause} ORDER BY id");
        let mut moves = self.all(&sql, params, read_move)?;
        for entry in &mut moves {
            let sql = "SELECT * FROM cargo WHERE move = ? ORDER BY rowid";
            entry.patches = self.all(sql, [entry.id], read_landed_patch)?;
        }
        Ok(moves)
    }

    /// Returns the moves that are neither made nor given up, in order.
    pub fn pending_moves(&self) -> Result<Vec<Move>> {
        self.select_moves("INDEXED BY moves_pending WHERE state = 'pending'", [])
    }

    /// Returns every move that lands or reverts the flow as a whole, in any state.
    pub fn moves_of_flow(&self, flow: &FlowId) -> Result<Vec<Move>> {
        self.select_moves("WHERE flow = ?", [flow.as_str()])
    }

    /// Returns the latest move that has landed the patch set.
    pub fn move_that_landed(&self, id: &PatchSetId) -> Result<Option<Move>> {
        let clause = "WHERE state = 'made' AND id IN (SELECT move FROM cargo WHERE patch_set = ?)";
        Ok(self.select_moves(clause, [id.as_str()])?.pop())
    }

    /// Returns the commits with which a flow's `head` has landed in `repo`.
    pub fn landings_of(&self, repo: &RepoName, head: &Oid) -> Result<Vec<Oid>> {
        let sql = "
            SELECT DISTINCT commit_id FROM moves
            JOIN cargo ON moves.id = move
            JOIN patch_sets ON patch_sets.id = patch_set
            WHERE moves.flow IS NOT NULL AND state = 'made' AND moves.repo = ? AND head = ?";
        self.names(sql, [repo.as_str(), head.as_str()])
    }

    /// Returns whether a pending move has the patch set. Nothing else may change its task then.
    pub fn is_landing(&self, id: &PatchSetId) -> Result<bool> {
        let sql = "SELECT 1 FROM cargo JOIN moves ON moves.id = move
                   WHERE patch_set = ? AND state = 'pending'";
        self.exists(sql, [id.as_str()])
    }

    /// Returns the commit that the patch set has landed as.
    pub fn landed_as(&self, id: &PatchSetId) -> Result<Option<Oid>> {
        let sql = "SELECT commit_id FROM cargo JOIN moves ON moves.id = move
                   WHERE patch_set = ? AND state = 'made'";
        Ok(self.names(sql, [id.as_str()])?.pop())
    }
}
