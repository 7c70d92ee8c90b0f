//! The tokens and money that an agent has spent.

use std::ops::{Add, Sub};

use schemars::JsonSchema;
use serde::Serialize;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, JsonSchema)]
pub struct Usage {
    /// Cached tokens included.
    pub input_tokens: u64,
    pub output_tokens: u64,
    pub cost_usd: Option<f64>,
}

impl Usage {
    /// Tells whether tokens were used, and their cost is missing or zero.
    pub fn has_tokens_without_cost(&self) -> bool {
        let has_tokens = self.input_tokens > 0 || self.output_tokens > 0;
        has_tokens && self.cost_usd.is_none_or(|cost| cost <= 0.0)
    }
}

impl Add for Usage {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let cost_usd = match (self.cost_usd, other.cost_usd) {
            (Some(ours), Some(theirs)) => Some(ours + theirs),
            (ours, theirs) => ours.or(theirs),
        };
        Self {
            input_tokens: self.input_tokens.saturating_add(other.input_tokens),
            output_tokens: self.output_tokens.saturating_add(other.output_tokens),
            cost_usd,
        }
    }
}

/// Returns how much a running total has grown since it was `earlier`.
///
/// A total below `earlier` has restarted at zero, so all of it is new.
pub(super) fn increase_since<T: PartialOrd + Sub<Output = T>>(total: T, earlier: T) -> T {
    if total >= earlier {
        total - earlier
    } else {
        total
    }
}
