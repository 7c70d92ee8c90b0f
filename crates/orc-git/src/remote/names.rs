//! Finds which remotes a repo uses, their URLs, and what they call its branches.

use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, Oid};
use orc_model::suggest;

use crate::Repo;
use crate::credentials::without_credentials;

/// The usual names of a default branch.
pub(super) const USUAL_BASES: &[&str] = &[
    "main",
    "master",
    "trunk",
    "develop",
    "development",
    "dev",
    "default",
];

/// The two forms of a remote's URL. Either may hold credentials.
pub struct Urls {
    /// The URL as it stands in the configuration.
    pub written: String,
    /// The URL that git uses, after it has applied `url.<base>.insteadOf`.
    pub resolved: String,
}

impl Repo {
    /// Returns the remote that the repo follows. Having none is not an error.
    ///
    /// That is the remote in orc's settings, or else the one that a base branch tracks, or else
    /// `origin`, or else the only one.
    pub fn remote(&self) -> Result<Option<&str>> {
        let config = self.config()?;
        let remotes = config.subsections("remote", "url");
        if let Some(chosen) = self.settings.remote.as_deref() {
            if remotes.contains(&chosen) {
                return Ok(Some(chosen));
            }
            let message = format!("repo `{}` has no remote `{chosen}`", self.name);
            let hint = "add it with `git remote add`, or change `remote` in orc.toml";
            return Err(Error::usage(Code::Config, message).hint(hint));
        }

        let mut bases = USUAL_BASES.to_vec();
        if let Some(base) = &self.settings.base {
            bases.insert(0, base.as_str());
        }
        let tracked = bases
            .iter()
            .filter_map(|base| config.get(&format!("branch.{base}.remote")));
        if let Some(remote) = tracked
            .chain(["origin"])
            .find(|name| remotes.contains(name))
        {
            return Ok(Some(remote));
        }
        if remotes.len() <= 1 {
            return Ok(remotes.first().copied());
        }
        let name = &self.name;
        let remotes = suggest::quoted(remotes);
        let message = format!("cannot tell which remote repo `{name}` follows: it has {remotes}");
        let hint = format!("set `remote` under [repos.{name}] in orc.toml");
        Err(Error::usage(Code::Config, message).hint(hint))
    }

    /// Returns the remote that flows' branches are pushed to.
    pub fn push_remote(&self) -> Result<Option<&str>> {
        let config = self.config()?;
        let chosen = self.settings.push_remote.as_deref();
        let Some(remote) = chosen.or(config.get("remote.pushdefault")) else {
            return self.remote();
        };
        if self.configured_url(remote)?.is_none() {
            let message = format!("repo `{}` has no remote `{remote}` to push to", self.name);
            let hint = format!("add it with `git remote add {remote} <url>`");
            return Err(Error::usage(Code::Config, message).hint(hint));
        }
        Ok(Some(remote))
    }

    fn configured_url(&self, remote: &str) -> Result<Option<&str>> {
        Ok(self.config()?.get(&format!("remote.{remote}.url")))
    }

    /// Returns the URL of `remote` both as it is configured and after git's `insteadOf` rules.
    /// Either may hold credentials.
    pub fn urls(&self, remote: &str) -> Result<Urls> {
        let configured = self.configured_url(remote)?.unwrap_or_default();
        let resolved = self
            .git
            .command(["remote", "get-url", "--", remote])
            .text()?;
        Ok(Urls {
            written: configured.to_owned(),
            resolved,
        })
    }

    /// Returns the URL that a push to `remote` goes to, without credentials.
    pub fn push_url(&self, remote: &str) -> Result<String> {
        let url = self
            .git
            .command(["remote", "get-url", "--push", "--", remote])
            .text()?;
        Ok(without_credentials(&url))
    }

    /// Returns the URL of the repo's remote for display, without credentials.
    pub fn public_url(&self) -> Option<String> {
        let remote = self.remote().ok()??;
        let mut url = self.configured_url(remote).ok()??;
        // Some hosts take a token in the query.
        if url.starts_with("http")
            && let Some((without_query, _)) = url.split_once('?')
        {
            url = without_query;
        }
        Some(without_credentials(url))
    }

    /// Returns the URL of the repo's remote. A local path is made absolute.
    pub(crate) fn remote_url(&self) -> Result<Option<String>> {
        let config = self.config()?;
        let Ok(Some(remote)) = self.remote() else {
            return Ok(None);
        };
        let Some(url) = config.get(&format!("remote.{remote}.url")) else {
            return Ok(None);
        };
        match self.root.join(url).canonicalize() {
            Ok(local) => Ok(Some(local.to_string_lossy().into_owned())),
            Err(_) => Ok(Some(url.to_owned())),
        }
    }

    /// Returns the short name and the commit of `branch`'s remote-tracking branch, as last fetched.
    pub fn upstream(&self, branch: &Branch) -> Result<Option<(String, Oid)>> {
        let Some(remote) = self.remote()? else {
            return Ok(None);
        };
        let name = format!("{remote}/{}", self.name_on_remote(branch, remote)?);
        let tip = self.branch_at(&format!("refs/remotes/{name}"))?;
        Ok(tip.map(|tip| (name, tip)))
    }

    /// Returns the branch of `remote` that a push of `branch` moves.
    pub fn pushed_branch(&self, branch: &Branch, remote: &str) -> Result<Branch> {
        Ok(Branch::new(self.name_on_remote(branch, remote)?))
    }

    /// Returns the branch of `remote` that `branch` tracks, or else its own name.
    pub(super) fn name_on_remote<'a>(
        &'a self,
        branch: &'a Branch,
        remote: &str,
    ) -> Result<&'a str> {
        let config = self.config()?;
        if config.get(&format!("branch.{branch}.remote")) == Some(remote)
            && let Some(tracked) = config.get(&format!("branch.{branch}.merge"))
            && let Some(name) = tracked.strip_prefix("refs/heads/")
        {
            return Ok(name);
        }
        Ok(branch.as_str())
    }
}
