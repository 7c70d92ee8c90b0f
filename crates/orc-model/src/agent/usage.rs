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
