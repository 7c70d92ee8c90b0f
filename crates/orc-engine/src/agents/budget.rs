//! What the agents may still spend. The count is in the store, and runs on until a person resets
//! it.

use orc_model::agent::Usage;
use orc_model::error::{Code, Error, Result};

use crate::workspace::Workspace;

pub struct Budget {
    spent: Usage,
    max_usd: Option<f64>,
    max_tokens: Option<u64>,
}

impl Budget {
    /// Returns the configured limits, with what has been spent since the last reset. Without a
    /// limit, the store is not read and nothing counts as spent.
    pub fn of(ws: &Workspace) -> Result<Self> {
        let max_usd = ws.config.run.budget_usd.map(|usd| usd.0);
        let max_tokens = ws.config.run.budget_tokens.map(u64::from);
        let has_limit = max_usd.is_some() || max_tokens.is_some();
        let spent = if has_limit {
            ws.store.read(|db| db.usage_since_budget_reset())?
        } else {
            Usage::default()
        };
        Ok(Self {
            spent,
            max_usd,
            max_tokens,
        })
    }

    pub fn usd_left(&self) -> Option<f64> {
        Some(self.max_usd? - self.spent_usd())
    }

    fn spent_usd(&self) -> f64 {
        self.spent.cost_usd.unwrap_or(0.0)
    }

    /// Tells whether the budget is only in dollars, while the agent that reported `usage` counts
    /// only tokens.
    pub fn cannot_limit(&self, usage: &Usage) -> bool {
        let reports_only_tokens = usage.cost_usd.is_none() && *usage != Usage::default();
        self.max_usd.is_some() && self.max_tokens.is_none() && reports_only_tokens
    }

    /// Returns the reason why no agent may go on, once the budget is used up.
    pub fn exhausted(&self) -> Option<Error> {
        let tokens = self.spent.input_tokens + self.spent.output_tokens;
        let (used, key) = match (self.max_usd, self.max_tokens) {
            (Some(limit), _) if self.spent_usd() >= limit => (
                format!("${:.2} of ${limit:.2}", self.spent_usd()),
                "budget_usd",
            ),
            (_, Some(limit)) if tokens >= limit => {
                (format!("{tokens} of {limit} tokens"), "budget_tokens")
            }
            _ => return None,
        };
        let hint = format!(
            "raise `{key}` in orc.toml, or count from zero again with `orc run --reset-budget`"
        );
        Some(Error::needs_person(Code::Budget, format!("the budget is used up: {used}")).hint(hint))
    }
}
