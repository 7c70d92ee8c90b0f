//! What an agent's tokens cost, for an agent that does not say so itself.

use schemars::JsonSchema;
use serde::Deserialize;

const TOKENS_PER_PRICE: f64 = 1e6;

/// A table of dollars per million tokens, with `input`, `output` and optionally `cached_input`.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "prices")]
pub struct Prices {
    /// The price of input that was not read from the cache.
    #[schemars(with = "f64", range(min = 0))]
    input: Price,
    /// The price of output, which includes reasoning.
    #[schemars(with = "f64", range(min = 0))]
    output: Price,
    /// The price of input that was read from the cache.
    ///
    /// Default: `input`.
    #[schemars(with = "Option<f64>", range(min = 0))]
    cached_input: Option<Price>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "f64")]
struct Price(f64);

impl TryFrom<f64> for Price {
    type Error = &'static str;

    fn try_from(dollars: f64) -> Result<Self, Self::Error> {
        if dollars >= 0.0 && dollars.is_finite() {
            Ok(Self(dollars))
        } else {
            Err("a price is a number of dollars per million tokens, and at least 0")
        }
    }
}

impl Prices {
    /// Returns the dollars that these tokens cost. The `cached` ones are a part of `input`.
    pub fn cost(&self, input: u64, cached: u64, output: u64) -> f64 {
        let cached = cached.min(input);
        let sum = (input - cached) as f64 * self.input.0
            + cached as f64 * self.cached_input.unwrap_or(self.input).0
            + output as f64 * self.output.0;
        sum / TOKENS_PER_PRICE
    }

    /// Returns how many of the `input` tokens were cached, given the `cost` that [`Self::cost`] has
    /// returned. It returns `None` if no number of them explains that cost.
    pub fn cached_tokens(&self, input: u64, output: u64, cost: f64) -> Option<u64> {
        let saved = self.cost(input, 0, output) - cost;
        let saved_by_each = self.cost(1, 0, 0) - self.cost(1, 1, 0);
        let cached = (saved / saved_by_each).round();
        (0.0..=input as f64)
            .contains(&cached)
            .then_some(cached as u64)
    }
}
