//! Small facts about a repo, for display. Where git cannot say, the answer is no.

use std::path::Path;

use orc_model::error::Result;
use orc_model::names::Oid;

use crate::Repo;
use crate::remote::without_credentials;

impl Repo {
    /// The URL of its remote, without credentials.
    pub fn public_url(&self) -> Option<String> {
        let url = self
            .config()
            .ok()?
            .get(&format!("remote.{}.url", self.remote().ok()??))?;
        // Some hosts take a token in the query.
        Some(without_credentials(
            url.split_once('?')
                .filter(|_| url.starts_with("http"))
                .map_or(url, |(bare, _)| bare),
        ))
    }

    /// When a commit was made, as the store writes times, and its subject.
    pub fn date_and_subject(&self, commit: &Oid) -> Result<(String, String)> {
        let described = self.describe(commit, "%ct %s")?;
        let (seconds, subject) = described.split_once(' ').unwrap_or((&described, ""));
        let date = seconds
            .parse()
            .ok()
            .and_then(|seconds| jiff::Timestamp::from_second(seconds).ok());
        Ok((
            date.map(|date| format!("{date:.3}")).unwrap_or_default(),
            subject.into(),
        ))
    }

    /// Whether the file at `path`, in the user's checkout, is tracked.
    pub fn tracks(&self, path: &Path) -> bool {
        // Git will not say for another user's repo, and a file there did not come from this user either.
        if self.require_safe_owner().is_err() {
            return true;
        }
        let Ok(Some(checkout)) = self.checkout_at(&self.root) else {
            return false;
        };
        let listed = checkout
            .git
            .command(["ls-files", "-z", "--"])
            .arg(path)
            .env("GIT_LITERAL_PATHSPECS", "1")
            .list();
        listed.is_ok_and(|paths| !paths.is_empty())
    }
}
