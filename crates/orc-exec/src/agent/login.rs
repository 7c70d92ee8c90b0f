//! Keeps a worker signed in, without ever taking a token from it.
//!
//! Nothing that a worker writes can prove whose tokens it holds. So tokens go only from the user to
//! the worker. Where a refresh would void the user's refresh token, the worker does not get that
//! token: orc redeems it, outside the sandbox, shortly before the access token expires.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use orc_model::error::Result;
use orc_sys::host::Host;
use serde_json::Value;

use super::credential_store::CredentialStore;
use super::json_file::{FileVersion, JsonFile};
use super::subscription::Subscription;

/// How long before a token expires orc refreshes it. The agents wait until the last five minutes,
/// so one that the user runs meanwhile finds the new token instead of redeeming the old one too.
const REFRESH_MARGIN: SignedDuration = SignedDuration::from_mins(15);

/// The least time between two requests to the issuer, and between two reads of the Keychain.
const RETRY_INTERVAL: Duration = Duration::from_secs(60);

/// The keys under which the agents keep refresh tokens.
const REFRESH_TOKEN_KEYS: &[&str] = &["refresh", "refresh_token", "refreshToken"];

pub(super) struct Login {
    store: CredentialStore,
    worker: JsonFile,
    subscription: Option<Subscription>,
    /// The user's credentials as they were last read, with the file's version and the time.
    users: Option<Value>,
    version: Option<FileVersion>,
    /// The user's credentials as they were when the worker started.
    at_start: Option<Value>,
    read_at: Instant,
    refreshed_at: Option<Instant>,
    /// The refresh tokens that the worker has been given.
    given_tokens: BTreeSet<String>,
}

impl Login {
    pub fn new(
        store: CredentialStore,
        worker: JsonFile,
        subscription: Option<Subscription>,
    ) -> Self {
        Self {
            store,
            worker,
            subscription,
            users: None,
            version: None,
            at_start: None,
            read_at: Instant::now(),
            refreshed_at: None,
            given_tokens: BTreeSet::new(),
        }
    }

    /// Replaces the worker's credentials by the user's, unless it has these already.
    pub fn copy_to_worker(&mut self) -> Result<()> {
        // The version is read before the file, so that the next call sees a change that is made
        // meanwhile.
        self.version = self.store.version();
        self.read_at = Instant::now();
        let users = self.store.read();
        if users == self.users {
            return Ok(());
        }
        self.users.clone_from(&users);
        let Some(mut credentials) = users else {
            return Ok(());
        };
        if let Some(subscription) = self.subscription {
            subscription.remove_refresh_token(&mut credentials);
        }
        self.given_tokens.extend(refresh_tokens(&credentials));
        self.worker.replace(&credentials)
    }

    /// Refreshes the user's tokens at `issuer_url` if they expire soon, and passes any change of
    /// the user's login on to the worker. Most calls cost one `stat`.
    pub fn keep_fresh(&mut self, host: &Host, issuer_url: Option<&str>) -> Result<()> {
        let polls_keychain =
            self.store.keychain.is_some() && self.read_at.elapsed() >= RETRY_INTERVAL;
        // A worker that has broken its own folder harms only itself.
        if polls_keychain || self.store.version() != self.version {
            let _ = self.copy_to_worker();
        }
        let may_ask = self
            .refreshed_at
            .is_none_or(|time| time.elapsed() >= RETRY_INTERVAL);
        if let (Some(subscription), Some(url), Some(users)) =
            (self.subscription, issuer_url, &self.users)
            && may_ask
            && token_to_redeem(subscription, users).is_some()
        {
            self.refreshed_at = Some(Instant::now());
            self.refresh(subscription, host, url)?;
            let _ = self.copy_to_worker();
        }
        Ok(())
    }

    /// Takes note of the login with which the worker starts.
    pub fn mark_start(&mut self) {
        self.at_start.clone_from(&self.users);
    }

    /// Tells whether the user is signed in with other tokens than the worker has started with.
    pub fn has_changed_since_start(&self) -> bool {
        let users = self.store.read();
        users.is_some() && users != self.at_start
    }

    /// Tells whether the worker's folder holds a refresh token that did not come from the user.
    pub fn worker_has_other_tokens(&self) -> bool {
        let workers = self.worker.read().unwrap_or_default();
        !refresh_tokens(&workers).is_subset(&self.given_tokens)
    }

    /// Redeems the user's own refresh token, and saves the answer in the user's login.
    fn refresh(&self, subscription: Subscription, host: &Host, url: &str) -> Result<()> {
        let _lock = self.store.lock()?;
        // Another worker's thread may have refreshed while this one waited for the lock.
        let before = self.store.read().unwrap_or_default();
        let Some(token) = token_to_redeem(subscription, &before) else {
            return Ok(());
        };
        let issuer = subscription.issuer();
        let tokens = issuer.redeem(host, url, token, subscription.login(&before))?;
        // The user may have signed out, or into another account, while the issuer answered.
        let mut credentials = self.store.read().unwrap_or_default();
        if subscription.refresh_token(&credentials) != Some(token) {
            return Ok(());
        }
        subscription.store(&mut credentials, tokens, Timestamp::now());
        self.store.write(&credentials)
    }
}

/// Returns the refresh token in `credentials`, if their access token expires soon.
fn token_to_redeem(subscription: Subscription, credentials: &Value) -> Option<&str> {
    let left = subscription
        .expiry(credentials)?
        .duration_since(Timestamp::now());
    if left > REFRESH_MARGIN {
        return None;
    }
    subscription.refresh_token(credentials)
}

/// Returns all the refresh tokens in `credentials`, of whatever provider or MCP server.
fn refresh_tokens(credentials: &Value) -> BTreeSet<String> {
    let mut tokens = BTreeSet::new();
    for (key, value) in credentials.as_object().into_iter().flatten() {
        if let Some(token) = value.as_str()
            && REFRESH_TOKEN_KEYS.contains(&key.as_str())
            && !token.is_empty()
        {
            tokens.insert(token.to_owned());
        }
        tokens.extend(refresh_tokens(value));
    }
    tokens
}
