//! Small facts about a repo, for display. Where git cannot say, the answer is no.

use std::path::Path;

use super::Repo;
use super::remote::without_credentials;

impl Repo {
    /// The URL of its remote, without credentials.
    pub fn public_url(&self) -> Option<String> {
        let url = self.config().ok()?.get(&format!("remote.{}.url", self.remote().ok()??))?;
        // Some hosts take a token in the query.
        Some(without_credentials(url.split_once('?').filter(|_| url.starts_with("http")).map_or(url, |(bare, _)| bare)))
    }

    /// Whether the file at `path`, in the user's checkout, is tracked.
    pub fn tracks(&self, path: &Path) -> bool {
        let Ok(Some(checkout)) = self.checkout_at(&self.root) else { return false };
        let listed = checkout.git.command(["ls-files", "-z", "--"]).arg(path).env("GIT_LITERAL_PATHSPECS", "1").list();
        listed.is_ok_and(|paths| !paths.is_empty())
    }
}
