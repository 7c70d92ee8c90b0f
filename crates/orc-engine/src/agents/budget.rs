//! What the agents may still spend. The count is in the store, and runs on until a person resets it.

use orc_model::agent::Usage;
use orc_model::error::{Code, Error, Result};

use crate::workspace::Workspace;

pub struct Budget {
    spent: Usage,
    usd: Option<f64>,
    tokens: Option<u64>,
}

impl Budget {
    pub fn of(ws: &Workspace) -> Result<Self> {
        let (usd, tokens) = (
            ws.config.run.budget_usd.map(|usd| usd.0),
            ws.config.run.budget_tokens.map(u64::from),
        );
        let spent = if usd.is_some() || tokens.is_some() {
            ws.store.read(|db| db.spent())?
        } else {
            Usage::default()
        };
        Ok(Self { spent, usd, tokens })
    }

    pub fn usd_left(&self) -> Option<f64> {
        Some(self.usd? - self.spent.cost_usd.unwrap_or(0.0))
    }

    /// Whether there is a budget, and an agent that has used this would never reach it.
    pub fn is_blind_to(&self, usage: &Usage) -> bool {
        self.usd.is_some()
            && self.tokens.is_none()
            && usage.cost_usd.is_none()
            && *usage != Usage::default()
    }

    /// Why no agent may go on, once the budget is used up.
    pub fn exhausted(&self) -> Option<Error> {
        let tokens = self.spent.input_tokens + self.spent.output_tokens;
        let (what, key) = match (self.usd, self.tokens) {
            (Some(limit), _) if self.usd_left().is_some_and(|left| left <= 0.0) => (
                format!("${:.2} of ${limit:.2}", self.spent.cost_usd.unwrap_or(0.0)),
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
        Some(Error::needs_person(Code::Budget, format!("the budget is used up: {what}")).hint(hint))
    }
}
