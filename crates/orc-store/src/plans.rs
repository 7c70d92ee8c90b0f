//! The plan of a flow, and the file that it came from.

use std::path::{Path, PathBuf};

use orc_model::error::Result;
use orc_model::names::{FlowId, RepoName};
use orc_model::plan::Plan;
use rusqlite::params;
use sha2::{Digest, Sha256};

use crate::Db;
use crate::row::Columns;

/// Returns the SHA-256 of the plan's contract. How its lines are wrapped makes no difference.
pub fn contract_hash(plan: &Plan) -> Option<String> {
    let words: Vec<&str> = plan.contract.as_ref()?.split_whitespace().collect();
    Some(hex::encode(Sha256::digest(words.join(" "))))
}

impl Db<'_> {
    /// Stores the plan's text, title, context, contract and merge order.
    pub fn set_plan(&self, id: &FlowId, text: &str, plan: &Plan) -> Result<()> {
        self.execute(
            "UPDATE flows SET contract = ?, contract_hash = ?, plan = ?, title = ?, context = ?
             WHERE id = ?",
            params![
                plan.contract,
                contract_hash(plan),
                text,
                plan.title,
                plan.context,
                id.as_str()
            ],
        )?;
        self.set_merge_order(id, plan.merge_order.as_deref().unwrap_or_default())
    }

    /// Puts the repos in `order` first. The others keep their order, behind them.
    fn set_merge_order(&self, id: &FlowId, order: &[RepoName]) -> Result<()> {
        let mut parts = self.flow(id)?.parts;
        parts.sort_by_key(|part| {
            let position = order.iter().position(|repo| *repo == part.repo);
            position.unwrap_or(usize::MAX)
        });
        for (position, part) in (0_u32..).zip(parts) {
            let sql = "UPDATE flow_repos SET position = ? WHERE flow = ? AND repo = ?";
            self.execute(sql, params![position, id.as_str(), part.repo.as_str()])?;
        }
        Ok(())
    }

    pub fn plan_text(&self, id: &FlowId) -> Result<Option<String>> {
        let sql = "SELECT plan FROM flows WHERE id = ? AND plan IS NOT NULL";
        self.value(sql, [id.as_str()])
    }

    /// Records the file that the flow's plan was read from, and its text at that time.
    ///
    /// `path` is relative to the workspace's root if the file is below that.
    ///
    /// orc compares the file with this text later, to notice that the user has edited the plan.
    pub fn set_plan_source(&self, id: &FlowId, path: &Path, text: &str) -> Result<()> {
        let path = path.to_string_lossy();
        // A file belongs to the flow that read it last.
        let sql = "UPDATE flows SET plan_source = NULL WHERE plan_source = ?";
        self.execute(sql, [&path])?;
        let sql = "UPDATE flows SET plan_source = ?, source_text = ? WHERE id = ?";
        self.execute(sql, [&path, text, id.as_str()])
    }

    /// Returns the path and the text that [`set_plan_source`](Self::set_plan_source) recorded.
    pub fn plan_source(&self, id: &FlowId) -> Result<Option<(PathBuf, String)>> {
        let sql =
            "SELECT plan_source, source_text FROM flows WHERE id = ? AND plan_source IS NOT NULL";
        self.one(sql, [id.as_str()], |row| {
            Ok((row.text("plan_source")?, row.get("source_text")?))
        })
    }
}
