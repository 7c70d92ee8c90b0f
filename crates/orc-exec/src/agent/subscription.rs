//! Knows where each agent keeps a subscription's tokens, and when they expire.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::issuer::{CLAUDE_ISSUER, CODEX_ISSUER, Issuer, OPENCODE_OPENAI_ISSUER, Tokens};

/// How long Codex uses a token that does not say when it expires.
const CODEX_TOKEN_LIFE: SignedDuration = SignedDuration::from_hours(8 * 24);

/// The life of a token whose issuer does not state one.
const DEFAULT_LIFE_SECONDS: f64 = 3600.0;

/// A login whose refresh token works only once, and that only orc therefore refreshes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Subscription {
    Claude,
    Codex,
    OpencodeOpenai,
}

/// The names of a subscription's fields in the agent's credentials.
struct Fields {
    /// The top-level key of the object that holds the others.
    login: &'static str,
    access_token: &'static str,
    refresh_token: &'static str,
}

impl Subscription {
    pub fn issuer(self) -> &'static Issuer {
        match self {
            Self::Claude => &CLAUDE_ISSUER,
            Self::Codex => &CODEX_ISSUER,
            Self::OpencodeOpenai => &OPENCODE_OPENAI_ISSUER,
        }
    }

    /// Returns the part of `credentials` that holds the tokens.
    pub fn login(self, credentials: &Value) -> &Value {
        &credentials[self.fields().login]
    }

    pub fn refresh_token(self, credentials: &Value) -> Option<&str> {
        let token = self.login(credentials)[self.fields().refresh_token].as_str()?;
        if token.is_empty() { None } else { Some(token) }
    }

    pub fn remove_refresh_token(self, credentials: &mut Value) {
        if self.refresh_token(credentials).is_none() {
            return;
        }
        let fields = self.fields();
        credentials[fields.login][fields.refresh_token] = match self {
            Self::Claude => Value::Null,
            // These agents refuse a file without a string here.
            Self::Codex | Self::OpencodeOpenai => "".into(),
        };
    }

    /// Returns when the access token expires, or `None` if the credentials do not say.
    pub fn expiry(self, credentials: &Value) -> Option<Timestamp> {
        let login = self.login(credentials);
        match self {
            Self::Claude => Timestamp::from_millisecond(login["expiresAt"].as_f64()? as i64).ok(),
            Self::OpencodeOpenai => {
                Timestamp::from_millisecond(login["expires"].as_f64()? as i64).ok()
            }
            Self::Codex => expiry_claim(login["access_token"].as_str()?).or_else(|| {
                let refreshed: Timestamp = credentials["last_refresh"].as_str()?.parse().ok()?;
                refreshed.checked_add(CODEX_TOKEN_LIFE).ok()
            }),
        }
    }

    /// Puts the issuer's answer into `credentials`, as the agent would. They must hold a login.
    pub fn store(self, credentials: &mut Value, tokens: Tokens, now: Timestamp) {
        let after = |seconds: f64| {
            let milliseconds = now.as_millisecond();
            Value::from(milliseconds.saturating_add((seconds * 1000.0) as i64))
        };
        let expiry = after(tokens.expires_in.unwrap_or(DEFAULT_LIFE_SECONDS));
        let fields = self.fields();
        let login = &mut credentials[fields.login];
        login[fields.access_token] = tokens.access_token.into();
        if let Some(token) = tokens.refresh_token.filter(|token| !token.is_empty()) {
            login[fields.refresh_token] = token.into();
        }
        match self {
            Self::Claude => {
                login["expiresAt"] = expiry;
                if let Some(seconds) = tokens.refresh_token_expires_in {
                    login["refreshTokenExpiresAt"] = after(seconds);
                }
            }
            Self::OpencodeOpenai => login["expires"] = expiry,
            Self::Codex => {
                if let Some(token) = tokens.id_token {
                    login["id_token"] = token.into();
                }
                credentials["last_refresh"] = now.to_string().into();
            }
        }
    }

    fn fields(self) -> Fields {
        let (login, access_token, refresh_token) = match self {
            Self::Claude => ("claudeAiOauth", "accessToken", "refreshToken"),
            Self::Codex => ("tokens", "access_token", "refresh_token"),
            Self::OpencodeOpenai => ("openai", "access", "refresh"),
        };
        Fields {
            login,
            access_token,
            refresh_token,
        }
    }
}

/// Returns the `exp` claim of a JSON Web Token. The token is the user's own, so its signature does
/// not matter.
fn expiry_claim(token: &str) -> Option<Timestamp> {
    let payload = token.split('.').nth(1)?.trim_end_matches('=');
    let claims: Value = serde_json::from_slice(&URL_SAFE_NO_PAD.decode(payload).ok()?).ok()?;
    Timestamp::from_second(claims["exp"].as_i64()?).ok()
}
