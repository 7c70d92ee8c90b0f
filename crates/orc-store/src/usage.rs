//! The tokens and the money that attempts have used.

use orc_model::agent::Usage;
use orc_model::error::Result;
use orc_model::names::{AttemptId, FlowId, Owner, TaskId};
use rusqlite::{Params, Row, params};

use crate::Db;

/// An agent's count of tokens is capped, so that no sum of counts overflows.
const MAX_TOKENS: u64 = 1 << 40;

const SINCE_BUDGET_RESET: &str =
    "rowid > coalesce((SELECT CAST(value AS INTEGER) FROM meta WHERE key = 'budget_from'), 0)";

pub(crate) fn read_usage(row: &Row) -> rusqlite::Result<Usage> {
    Ok(Usage {
        input_tokens: read_tokens(row, "input_tokens")?,
        output_tokens: read_tokens(row, "output_tokens")?,
        cost_usd: row.get("cost_usd")?,
    })
}

/// Reads a count of tokens. The sum over no attempts is `NULL`.
fn read_tokens(row: &Row, column: &str) -> rusqlite::Result<u64> {
    let count: Option<i64> = row.get(column)?;
    Ok(count.unwrap_or(0).unsigned_abs())
}

impl Db<'_> {
    /// Stores the tokens and the cost of an attempt so far, in place of any earlier figures.
    pub fn set_usage(&self, id: &AttemptId, usage: &Usage) -> Result<()> {
        let input = usage.input_tokens.min(MAX_TOKENS).cast_signed();
        let output = usage.output_tokens.min(MAX_TOKENS).cast_signed();
        let sql =
            "UPDATE attempts SET input_tokens = ?, output_tokens = ?, cost_usd = ? WHERE id = ?";
        self.execute(sql, params![input, output, usage.cost_usd, id.as_str()])
    }

    /// Adds up the tokens and the cost of the attempts that meet the SQL `condition`.
    fn sum_usage(&self, condition: &str, params: impl Params) -> Result<Usage> {
        let sql = format!(
            "SELECT sum(input_tokens) AS input_tokens, sum(output_tokens) AS output_tokens,
                    sum(cost_usd) AS cost_usd
             FROM attempts WHERE {condition}"
        );
        Ok(self.one(&sql, params, read_usage)?.unwrap_or_default())
    }

    pub(crate) fn usage_of_task(&self, id: &TaskId) -> Result<Usage> {
        self.sum_usage("task = ?", [id.as_str()])
    }

    /// Returns the usage of one flow, or of the whole workspace.
    pub fn usage(&self, flow: Option<&FlowId>) -> Result<Usage> {
        let Some(flow) = flow else {
            return self.sum_usage("TRUE", []);
        };
        let in_flow = "task IN (SELECT id FROM tasks WHERE flow = ?)";
        self.sum_usage(in_flow, [flow.as_str()])
    }

    pub fn usage_of_attempts_ended_since(&self, time: &str) -> Result<Usage> {
        self.sum_usage("ended_at >= ?", [time])
    }

    /// Returns the usage of the attempts of one orc process.
    pub fn usage_of_owner(&self, owner: &Owner) -> Result<Usage> {
        self.sum_usage("owner = ?", [owner.as_str()])
    }

    /// Returns the usage of all attempts that were part of one conversation with an agent.
    pub fn usage_of_session(&self, task: &TaskId, session: &str) -> Result<Usage> {
        self.sum_usage("task = ? AND session = ?", [task.as_str(), session])
    }

    /// Returns the usage that counts against the budget: all since its last reset.
    pub fn usage_since_budget_reset(&self) -> Result<Usage> {
        self.sum_usage(SINCE_BUDGET_RESET, [])
    }

    /// Returns the usage of the agent's latest attempt that has ended, has used tokens, and counts
    /// against the budget.
    pub fn latest_usage_of_agent(&self, agent: &str) -> Result<Option<Usage>> {
        let sql = format!(
            "SELECT input_tokens, output_tokens, cost_usd FROM attempts
             WHERE {SINCE_BUDGET_RESET} AND agent = ? AND outcome IS NOT NULL
             AND input_tokens + output_tokens > 0 ORDER BY rowid DESC LIMIT 1"
        );
        self.one(&sql, [agent], read_usage)
    }

    /// Records the latest attempt, so that only later ones count against the budget.
    pub fn reset_budget(&self) -> Result<()> {
        let sql = "REPLACE INTO meta SELECT 'budget_from', coalesce(max(rowid), 0) FROM attempts";
        self.execute(sql, [])
    }
}
