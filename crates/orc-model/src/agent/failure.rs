//! The ways in which an agent fails, and how to tell them apart by their wording.

use super::shorten::clip;

/// Why the agent itself, as opposed to its task, could not go on.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    #[error("the agent could not sign in: {0}")]
    Auth(String),
    #[error("the agent hit a rate limit: {0}")]
    RateLimit(String),
    #[error("the agent could not reach its model: {0}")]
    Unreachable(String),
    #[error("the agent failed: {0}")]
    Other(String),
}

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

/// Classifies an error by its HTTP `status`, by a status that `message` names, or by its words.
pub(super) fn classify(status: Option<u64>, message: &str) -> Failure {
    let summary = summarize(message);
    match status.or_else(|| status_in(message)) {
        Some(401 | 403) => Failure::Auth(summary),
        Some(429 | 529) => Failure::RateLimit(summary),
        Some(500..) => Failure::Unreachable(summary),
        _ if says_signed_out(message) => Failure::Auth(summary),
        _ if mentions(message, LIMITED) => Failure::RateLimit(summary),
        _ if mentions(message, UNREACHABLE) => Failure::Unreachable(summary),
        _ => Failure::Other(summary),
    }
}

/// Returns the one line of `message` that a [`Failure`] keeps.
pub(super) fn summarize(message: &str) -> String {
    if message.trim().is_empty() {
        "no reason given".into()
    } else {
        clip(message)
    }
}

pub(super) fn says_signed_out(message: &str) -> bool {
    mentions(message, SIGNED_OUT)
}

fn mentions(message: &str, phrases: &[&str]) -> bool {
    let message = message.to_lowercase();
    phrases.iter().any(|phrase| message.contains(phrase))
}

/// Returns the first word of `message` that is an HTTP status with a known meaning.
fn status_in(message: &str) -> Option<u64> {
    // Digits within an address, a path or an id are no status.
    let words = message.split(|c: char| !c.is_alphanumeric() && !"./-_".contains(c));
    let mut numbers = words.filter_map(|word| word.trim_end_matches('.').parse().ok());
    numbers.find(|number| matches!(number, 401 | 403 | 429 | 500 | 502..=504 | 529))
}
