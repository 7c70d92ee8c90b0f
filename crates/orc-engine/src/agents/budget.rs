//! What the agents may still spend. The count is in the store, and runs on until a person resets
//! it.

use std::collections::BTreeSet;

use orc_exec::agent::Agent;
use orc_model::agent::{Dialect, Usage};
use orc_model::error::{Code, Error, Result};
use orc_model::suggest;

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

    /// Returns a warning if the budget cannot count the `usage` that `agent` has reported for a
    /// whole attempt.
    pub fn why_not_counted(&self, agent: &Agent, usage: &Usage) -> Option<String> {
        let name = &agent.name;
        if self.max_usd.is_some() && agent.prices.is_none() && lacks_cost(agent, usage) {
            return Some(format!(
                "`{name}` reports no cost, so `budget_usd` cannot stop it, and it starts no \
                 further task; set `agents.{name}.prices`, or use `budget_tokens` instead"
            ));
        }
        let has_limit = self.max_usd.is_some() || self.max_tokens.is_some();
        (has_limit && !agent.is_built_in() && *usage == Usage::default()).then(|| {
            format!(
                "`{name}` reports no usage, so the budget does not count it; if it costs anything, \
                 have it add `usage` to its result marker"
            )
        })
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

/// Tells whether `budget_usd` is set, and could not stop `agent` for want of prices.
///
/// Whether opencode or a custom agent reports a cost shows only in its attempts. One that reports no
/// tokens either may be a free script, and prices would not help it.
pub fn needs_prices(ws: &Workspace, agent: &Agent) -> Result<bool> {
    if ws.config.run.budget_usd.is_none() || agent.prices.is_some() {
        return Ok(false);
    }
    Ok(match agent.dialect {
        Dialect::Claude => false,
        Dialect::Codex | Dialect::Gemini => true,
        Dialect::Opencode | Dialect::Plain => {
            let latest = ws.store.read(|db| db.latest_usage_of_agent(&agent.name))?;
            latest.is_some_and(|usage| lacks_cost(agent, &usage))
        }
    })
}

/// Tells whether `agent` has reported tokens without their cost. opencode gives a cost of zero if it
/// has no price, while a custom agent that says so is believed.
fn lacks_cost(agent: &Agent, usage: &Usage) -> bool {
    usage.has_tokens_without_cost()
        && (usage.cost_usd.is_none() || agent.dialect == Dialect::Opencode)
}

/// Refuses if `budget_usd` could not stop one of the agents `names`, or a fallback for them.
pub fn require_prices<'a>(
    ws: &'a Workspace,
    names: impl IntoIterator<Item = &'a str>,
) -> Result<()> {
    let mut names: BTreeSet<&str> = names.into_iter().collect();
    if !names.is_empty() {
        names.extend(ws.config.run.fallback.iter().map(String::as_str));
    }
    let mut unpriced = Vec::new();
    for name in names {
        // An agent that does not exist is reported where it is needed.
        if let Ok(agent) = Agent::named(&ws.config, name)
            && needs_prices(ws, &agent)?
        {
            unpriced.push(name);
        }
    }
    if unpriced.is_empty() {
        return Ok(());
    }
    Err(no_prices(&unpriced))
}

/// Returns the error for agents that need prices, with the lines to add.
pub fn no_prices(names: &[&str]) -> Error {
    let verb = if names.len() == 1 {
        "reports"
    } else {
        "report"
    };
    let message = format!(
        "`budget_usd` cannot be enforced, because {} {verb} no cost",
        suggest::quoted(names)
    );
    let mut hint = String::from(
        "use `budget_tokens` instead, or add these lines to orc.toml, with your model's prices in \
         dollars per million tokens:",
    );
    for name in names {
        let key = toml_edit::Key::new(*name);
        hint +=
            &format!("\n[agents.{key}.prices]\ninput = 2.00\ncached_input = 0.20\noutput = 10.00");
    }
    Error::usage(Code::NoPrices, message).hint(hint)
}
