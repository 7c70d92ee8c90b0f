//! The ways in which an agent fails, and how to tell them apart by their wording.
//!
//! Only an agent's own error events are classified, never its words or the output of its tools.

use super::reset::Reset;
use super::shorten::clip;

/// Why the agent itself, as opposed to its task, could not go on.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    #[error("the agent could not sign in: {0}")]
    Auth(String),
    /// Another process has refreshed the login first, so a new worker may have a valid token.
    #[error("the agent's token was out of date: {0}")]
    StaleToken(String),
    /// Too many requests, or a model that is overloaded. It passes within minutes.
    #[error("the agent hit a rate limit: {0}")]
    RateLimit(String),
    /// The allowance for a period, such as five hours or a week, is used up.
    #[error("the agent hit its usage limit: {message}")]
    UsageLimit {
        message: String,
        reset: Option<Reset>,
    },
    /// The account is empty or has reached a cap, which only a person can change.
    #[error("the agent has no credit or quota left: {0}")]
    Account(String),
    #[error("the agent cannot use its model: {0}")]
    UnknownModel(String),
    #[error("the agent could not reach its model: {0}")]
    Unreachable(String),
    #[error("the agent failed: {0}")]
    Other(String),
}

impl Failure {
    /// Tells whether the agent's own retries are in vain, because this lasts for more than minutes.
    pub fn is_lasting(&self) -> bool {
        match self {
            Self::Account(_) | Self::UnknownModel(_) => true,
            Self::UsageLimit { reset, .. } => !reset.as_ref().is_some_and(Reset::is_soon),
            _ => false,
        }
    }

    /// Tells whether the model's provider has answered, and has refused for a reason of its own.
    pub fn is_limit_of_provider(&self) -> bool {
        matches!(
            self,
            Self::RateLimit(_) | Self::UsageLimit { .. } | Self::Account(_) | Self::UnknownModel(_)
        )
    }

    /// Returns the failure as one line of plain text that names the `agent`.
    pub fn of_agent(&self, agent: &str) -> String {
        let text = self.to_string();
        let rest = text.trim_start_matches("the agent");
        crate::text::plain(&format!("the agent `{agent}`{rest}"))
    }
}

const SIGNED_OUT: &[&str] = &[
    "api key expired",
    "api key is missing",
    "api key not valid",
    "incorrect api key",
    "invalid api key",
    "invalid x-api-key",
    "invalid_grant",
    "login expired",
    "missing environment variable",
    "must specify the gemini_api_key",
    "not logged in",
    "oauth token revoked",
    "please run /login",
    "please set an auth method",
    "sign in again",
    "token refresh failed",
];
const LOST_REFRESH: &[&str] = &[
    "process is refreshing",
    "refresh token has already been used",
    "refresh token was already used",
    "refresh_token_reused",
];
const EMPTY_ACCOUNT: &[&str] = &[
    "billing_error",
    "billing_hard_limit",
    "billing_not_active",
    "credit balance",
    "credits are depleted",
    "doesn't include extra usage",
    "doesn't include usage",
    "insufficient balance",
    "insufficient credit",
    "insufficient funds",
    "insufficient_quota",
    "no payment method",
    "organization has been disabled",
    "out of credits",
    "out of extra usage",
    "out of usage",
    "payment required",
    "requires more credits",
    "specified api usage limits",
    "specified workspace api usage limits",
    "spend cap",
    "spend limit",
    "spending cap",
    "spending limit",
    "to use codex with your chatgpt plan",
    "usage allocation has been disabled",
    "usage limit is set to $0",
    "usage_not_included",
];
/// With OpenAI these mean an empty account. Google says the same of a limit for one minute.
const QUOTA_EXCEEDED: &[&str] = &["exceeded your current quota", "quota exceeded"];
const QUOTA_OF_A_PERIOD: &[&str] = &[
    "ai.google.dev",
    "googleapis.com",
    "metric",
    "per day",
    "per minute",
    "resource_exhausted",
];
const USAGE_LIMITED: &[&str] = &[
    "-hour limit",
    "daily limit",
    "daily quota",
    "hit your limit",
    "opus limit",
    "per day",
    "quota will reset",
    "session limit",
    "sonnet limit",
    "usage limit",
    "usage_limit_reached",
    "usagelimiterror",
    "weekly limit",
];
const UNKNOWN_MODEL: &[&str] = &[
    "does not exist or you do not have access",
    "invalid model",
    "is not a valid model",
    "is not found for api version",
    "issue with the selected model",
    "model identifier is invalid",
    "model is not supported",
    "model not found",
    "model_not_found",
    "modelnotfound",
    "requested entity was not found",
    "unexpected status 404",
    "unknown model",
];
const OVERLOADED: &[&str] = &[
    "at capacity",
    "high demand",
    "high load",
    "no capacity",
    "not your usage limit",
    "overloaded",
];
const LIMITED: &[&str] = &[
    "quota",
    "rate limit",
    "rate_limit",
    "resource_exhausted",
    "too many requests",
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

/// Classifies an error by its words, by its HTTP `status`, or by a status that `message` names.
pub(super) fn classify(status: Option<u64>, message: &str) -> Failure {
    classify_with_details(status, message, "")
}

/// Like [`classify`]. `details`, such as the body of the response, count too but are not kept.
pub(super) fn classify_with_details(status: Option<u64>, message: &str, details: &str) -> Failure {
    // One status has several meanings: 429 may be a busy minute, a used-up week or an empty account.
    if let Some(failure) = by_specific_words(message, details) {
        return failure;
    }
    let summary = summarize(message);
    match status.or_else(|| status_in(message)) {
        Some(401 | 403) => Failure::Auth(summary),
        Some(402) => Failure::Account(summary),
        Some(404) => Failure::UnknownModel(summary),
        Some(429 | 529) => rate_limit(message, details),
        Some(500..) => Failure::Unreachable(summary),
        _ if says_signed_out(message) => Failure::Auth(summary),
        _ if mentions(message, &["disk quota"]) => Failure::Other(summary),
        _ if mentions(message, LIMITED) => rate_limit(message, details),
        _ if mentions(message, UNREACHABLE) => Failure::Unreachable(summary),
        _ => Failure::Other(summary),
    }
}

/// Returns the failure whose wording leaves no doubt, whatever the HTTP status is.
pub(super) fn by_specific_words(message: &str, details: &str) -> Option<Failure> {
    let text = format!("{message}\n{details}");
    let summary = summarize(message);
    let reset = Reset::find(&text);
    if mentions(&text, LOST_REFRESH) {
        return Some(Failure::StaleToken(summary));
    }
    if mentions(&text, OVERLOADED) {
        return Some(Failure::RateLimit(summary));
    }
    let is_empty = says_account_is_empty(&text);
    if is_empty && reset.is_none() {
        return Some(Failure::Account(summary));
    }
    // A quota of zero is never renewed, although Google names a time to retry.
    if mentions(&text, QUOTA_EXCEEDED) && mentions(&text, &["limit: 0,", "limit: 0\n"]) {
        return Some(Failure::Account(summary));
    }
    // Claude Code has a limit for each model and period, and words them all alike.
    let is_limit_with_reset = mentions(&text, &["hit your"]) && reset.is_some();
    if is_empty || is_limit_with_reset || mentions(&text, USAGE_LIMITED) {
        let message = summary;
        return Some(Failure::UsageLimit { message, reset });
    }
    mentions(&text, UNKNOWN_MODEL).then_some(Failure::UnknownModel(summary))
}

fn says_account_is_empty(text: &str) -> bool {
    let is_out_of_quota = mentions(text, QUOTA_EXCEEDED)
        && !mentions(text, QUOTA_OF_A_PERIOD)
        && !mentions(text, &["disk quota"]);
    is_out_of_quota || mentions(text, EMPTY_ACCOUNT)
}

/// Returns a rate limit, or a usage limit if the error says that it lasts for more than minutes.
pub(super) fn rate_limit(message: &str, details: &str) -> Failure {
    match Reset::find(&format!("{message}\n{details}")) {
        Some(reset) if !reset.is_soon() => Failure::UsageLimit {
            message: summarize(message),
            reset: Some(reset),
        },
        _ => Failure::RateLimit(summarize(message)),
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
    let message = message.to_lowercase().replace('’', "'");
    phrases.iter().any(|phrase| message.contains(phrase))
}

/// Returns the first word of `message` that is an HTTP status with a known meaning.
fn status_in(message: &str) -> Option<u64> {
    // Digits within an address, a path or an id are no status.
    let words = message.split(|c: char| !c.is_alphanumeric() && !"./-_".contains(c));
    let mut numbers = words.filter_map(|word| word.trim_end_matches('.').parse().ok());
    numbers.find(|number| matches!(number, 401 | 403 | 429 | 500 | 502..=504 | 529))
}
