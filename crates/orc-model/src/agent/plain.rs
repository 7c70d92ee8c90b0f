//! Reads what an agent without an event stream may add to its marker: its usage, and a reason to
//! retry.

use serde_json::Value;

use super::failure::classify;
use super::json::{dollars, sum, text};
use super::transcript::Transcript;
use super::usage::Usage;
use crate::marker::Marker;

/// Records the `usage` and `retry` fields of `payload`, the JSON from which `marker` was read.
pub(super) fn read(marker: &Marker, payload: &Value, transcript: &mut Transcript) {
    let usage = &payload["usage"];
    transcript.cached_tokens = sum(usage, &["cached_input_tokens"]);
    transcript.set_usage(Usage {
        input_tokens: sum(usage, &["input_tokens"]),
        output_tokens: sum(usage, &["output_tokens"]),
        cost_usd: dollars(&usage["cost_usd"]),
    });
    // The notes may say more, such as when a limit ends.
    transcript.failure = match (marker, text(&payload["retry"])) {
        (Marker::Error { notes }, "rate_limit") => Some(classify(Some(429), notes)),
        (Marker::Error { notes }, "auth") => Some(classify(Some(401), notes)),
        _ => None,
    };
}
