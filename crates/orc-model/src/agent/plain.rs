//! What an agent with no event stream may add to its marker: its usage, and a reason to retry.

use serde_json::Value;

use super::failure::classify;
use super::json::{dollars, sum, text};
use super::{Seen, Usage};
use crate::marker::Marker;

pub(super) fn read(marker: &Marker, payload: &Value, seen: &mut Seen) {
    let usage = &payload["usage"];
    seen.total(Usage {
        input_tokens: sum(usage, &["input_tokens"]),
        output_tokens: sum(usage, &["output_tokens"]),
        cost_usd: dollars(&usage["cost_usd"]),
    });
    seen.failure = match (marker, text(&payload["retry"])) {
        (Marker::Error { notes }, "rate_limit") => Some(classify(Some(429), notes)),
        (Marker::Error { notes }, "auth") => Some(classify(Some(401), notes)),
        _ => None,
    };
}
