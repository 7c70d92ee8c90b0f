//! Telling the kind of a failure from its wording, for agents that give no code.

use super::Failure;
use super::brief::clip;

const SIGNED_OUT: &[&str] = &[
    "api key expired",
    "api key is missing",
    "api key not valid",
    "incorrect api key",
    "invalid api key",
    "invalid x-api-key",
    "invalid_grant",
    "missing environment variable",
    "must specify the gemini_api_key",
    "not logged in",
    "please run /login",
    "please set an auth method",
    "sign in again",
    "token refresh failed",
];
const LIMITED: &[&str] = &[
    "overloaded",
    "quota",
    "rate limit",
    "rate_limit",
    "resource_exhausted",
    "too many requests",
    "usage limit",
];
const UNREACHABLE: &[&str] = &[
    "cannot connect",
    "connection failed",
    "econnrefused",
    "econnreset",
    "enotfound",
    "error sending request",
    "etimedout",
    "fetch failed",
    "stream disconnected",
    "waiting for network",
];

/// Without a `status`, one that the message names is taken.
pub(super) fn classify(status: Option<u64>, message: &str) -> Failure {
    let kind = match status.or_else(|| status_in(message)) {
        Some(401 | 403) => Failure::Auth,
        Some(429 | 529) => Failure::RateLimit,
        Some(500..) => Failure::Unreachable,
        _ if signed_out(message) => Failure::Auth,
        _ if mentions(message, LIMITED) => Failure::RateLimit,
        _ if mentions(message, UNREACHABLE) => Failure::Unreachable,
        _ => Failure::Other,
    };
    kind(if message.trim().is_empty() {
        "no reason given".into()
    } else {
        clip(message)
    })
}

pub(super) fn signed_out(message: &str) -> bool {
    mentions(message, SIGNED_OUT)
}

fn mentions(message: &str, phrases: &[&str]) -> bool {
    let message = message.to_lowercase();
    phrases.iter().any(|phrase| message.contains(phrase))
}

fn status_in(message: &str) -> Option<u64> {
    // Digits within an address, a path or an id are no status.
    let words = message.split(|c: char| !c.is_alphanumeric() && !"./-_".contains(c));
    let mut numbers = words.filter_map(|word| word.trim_end_matches('.').parse().ok());
    numbers.find(|number| matches!(number, 401 | 403 | 429 | 500 | 502..=504 | 529))
}
