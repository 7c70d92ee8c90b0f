//! The proofs of the repos' checks, the tasks that wait for one, and what orc has landed.

use orc_model::error::Result;
use orc_model::names::{Branch, Oid, Owner, RepoName, TaskId};
use orc_model::proof::Proof;
use orc_model::records::Scope;

use crate::row::{Columns, to_json};
use crate::scope::{IN_SCOPE, scope_params};
use crate::{Db, now};

pub struct StoredProof {
    /// It is higher for each new proof.
    pub id: i64,
    pub key: String,
    pub proof: Proof,
    /// The process that has made the proof, if that was in the last five minutes.
    pub recent_owner: Option<Owner>,
}

/// All that orc has landed on one branch.
pub struct LandedRange {
    pub branch: Branch,
    /// The commit on top of which orc first landed something there.
    pub before: Oid,
    pub latest: Oid,
}

impl Db<'_> {
    /// Returns the latest proof of the repo's checks.
    pub fn proof(&self, repo: &RepoName) -> Result<Option<StoredProof>> {
        let sql = "SELECT id, key, proof,
                   iif(datetime(at) > datetime('now', '-5 minutes'), owner, NULL) AS recent_owner
                   FROM proofs WHERE repo = ?";
        self.one(sql, [repo.as_str()], |row| {
            Ok(StoredProof {
                id: row.get("id")?,
                key: row.get("key")?,
                proof: row.json("proof")?,
                recent_owner: row.optional_text("recent_owner")?,
            })
        })
    }

    pub fn put_proof(
        &self,
        repo: &RepoName,
        key: &str,
        proof: &Proof,
        owner: &Owner,
    ) -> Result<()> {
        let sql = "REPLACE INTO proofs (repo, key, proof, owner, at) VALUES (?, ?, ?, ?, ?)";
        let proof = to_json(proof);
        self.execute(sql, [repo.as_str(), key, &proof, owner.as_str(), &now()])
    }

    /// Records that a failed proof is why the task is about to be held with `message`.
    pub fn wait_for_proof(&self, task: &TaskId, message: &str) -> Result<()> {
        let sql = "REPLACE INTO waiting_for_proof VALUES (?, ?)";
        self.execute(sql, [task.as_str(), message])
    }

    /// Returns the tasks in `scope` that are still held for a failed proof.
    pub fn held_for_proof(&self, scope: &Scope) -> Result<Vec<TaskId>> {
        let sql = format!(
            "SELECT id FROM tasks WHERE status = 'blocked' AND {IN_SCOPE}
             AND (id, attention_message) IN (SELECT task, message FROM waiting_for_proof)"
        );
        self.names(&sql, scope_params(scope))
    }

    /// Returns what orc has landed in `repo`, or has begun to land, for each branch.
    pub fn landed_ranges(&self, repo: &RepoName) -> Result<Vec<LandedRange>> {
        let sql = "SELECT first.branch, first.base, last.new
                   FROM (SELECT min(id) AS first_id, max(id) AS last_id FROM moves
                         WHERE repo = ? AND state IN ('made', 'pending') GROUP BY branch)
                   JOIN moves first ON first.id = first_id JOIN moves last ON last.id = last_id";
        self.all(sql, [repo.as_str()], |row| {
            Ok(LandedRange {
                branch: row.text("branch")?,
                before: row.text("base")?,
                latest: row.text("new")?,
            })
        })
    }

    /// Returns the commits that orc has landed in `repo` or has proposed there, and their merges.
    pub fn landed_commits(&self, repo: &RepoName) -> Result<Vec<Oid>> {
        let sql = "SELECT new FROM moves WHERE repo = ?1 AND new != base
                   UNION SELECT head FROM pulls WHERE repo = ?1
                   UNION SELECT merged_as FROM pulls WHERE repo = ?1 AND merged_as IS NOT NULL";
        self.names(sql, [repo.as_str()])
    }

    /// Tells whether `branch` belongs to a flow in `repo` that has not been cleaned up.
    pub fn is_flow_branch(&self, repo: &RepoName, branch: &Branch) -> Result<bool> {
        let sql = "SELECT 1 FROM flow_repos WHERE repo = ? AND branch = ? AND NOT cleaned";
        self.exists(sql, [repo.as_str(), branch.as_str()])
    }
}
