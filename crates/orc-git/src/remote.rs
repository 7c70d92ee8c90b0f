//! A repo's remote: which it is, what it calls its default branch, and fetching from it.

use std::time::{Duration, Instant};

use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, Oid};
use orc_model::suggest;
use orc_sys::process::Cancel;

use crate::Repo;

const FRESH_FOR: Duration = Duration::from_secs(60);
const FAILED_FOR: Duration = Duration::from_secs(10);

const USUAL_BASES: &[&str] = &[
    "main",
    "master",
    "trunk",
    "develop",
    "development",
    "dev",
    "default",
];

impl Repo {
    /// The remote that the repo follows. Having none is fine.
    pub fn remote(&self) -> Result<Option<&str>> {
        let config = self.config()?;
        let remotes = config.subsections("remote", "url");
        if let Some(chosen) = &self.settings.remote {
            return match remotes.iter().find(|remote| *remote == chosen) {
                Some(remote) => Ok(Some(remote)),
                None => Err(Error::usage(
                    Code::Config,
                    format!("`{}` has no remote `{chosen}`", self.name),
                )
                .hint("add it with `git remote add`, or change `remote` in orc.toml")),
            };
        }
        let bases = self
            .settings
            .base
            .iter()
            .map(Branch::as_str)
            .chain(USUAL_BASES.iter().copied());
        let followed = bases.filter_map(|base| config.get(&format!("branch.{base}.remote")));
        match (
            followed
                .chain(["origin"])
                .find(|name| remotes.contains(name)),
            remotes.as_slice(),
        ) {
            (Some(remote), _) | (None, &[remote]) => Ok(Some(remote)),
            (None, []) => Ok(None),
            (None, _) => Err(Error::usage(
                Code::Config,
                format!(
                    "`{}` has the remotes {}",
                    self.name,
                    suggest::quoted(remotes)
                ),
            )
            .hint(format!(
                "say which to follow: set `remote` under [repos.{}] in orc.toml",
                self.name
            ))),
        }
    }

    /// Brings the remote-tracking branches up to date. Callers that come close together share one fetch.
    pub fn fetch(&self, cancel: &Cancel) -> Result<()> {
        let mut last = self.last_fetch.lock();
        match &*last {
            Some((at, Ok(()))) if at.elapsed() < FRESH_FOR => Ok(()),
            Some((at, Err(error))) if at.elapsed() < FAILED_FOR && !error.stops_everything() => {
                Err(error.clone())
            }
            _ => {
                let fetched = self.fetch_now(cancel);
                last.insert((Instant::now(), fetched)).1.clone()
            }
        }
    }

    /// Whether [`fetch`](Self::fetch) would have to wait for the remote.
    pub fn needs_fetch(&self) -> bool {
        let is_fresh = |last: &Option<(Instant, _)>| {
            last.as_ref()
                .is_some_and(|(at, _)| at.elapsed() < FRESH_FOR)
        };
        !self
            .last_fetch
            .try_lock()
            .is_some_and(|last| is_fresh(&last))
            && matches!(self.remote(), Ok(Some(_)))
    }

    /// Fetches, however recently that was done.
    pub fn refetch(&self, cancel: &Cancel) -> Result<()> {
        self.last_fetch.lock().take();
        self.fetch(cancel)
    }

    fn fetch_now(&self, cancel: &Cancel) -> Result<()> {
        let Some(remote) = self.remote()? else {
            return Ok(());
        };
        let _admin = self.admin_lock()?;
        let flags = [
            "--quiet",
            "--no-tags",
            "--no-write-fetch-head",
            "--no-recurse-submodules",
            "--no-prune",
        ];
        let command = self
            .git
            .command(["fetch"])
            .args(flags)
            .args(["--end-of-options", remote]);
        // The reflog is what shows afterwards that this fetch has brought a force-push.
        let command = command.setting("core.logAllRefUpdates=true");
        command
            .within(self.patience, Some(cancel))
            .run()
            .map_err(|error| {
                if error.stops_everything() {
                    return error;
                }
                Error::failed(
                    Code::Sync,
                    format!("cannot fetch `{remote}` in `{}`: {error}", self.name),
                )
                .hint(format!(
                    "make `git fetch {remote}` work there without asking for input, then try again"
                ))
            })
    }

    /// The remote-tracking branch of `branch` as last fetched: its short name and its commit.
    pub fn upstream(&self, branch: &Branch) -> Result<Option<(String, Oid)>> {
        let Some(remote) = self.remote()? else {
            return Ok(None);
        };
        let name = format!("{remote}/{}", self.name_on_remote(branch, remote)?);
        Ok(self
            .branch_at(&format!("refs/remotes/{name}"))?
            .map(|commit| (name, commit)))
    }

    pub(super) fn name_on_remote<'a>(
        &'a self,
        branch: &'a Branch,
        remote: &str,
    ) -> Result<&'a str> {
        let config = self.config()?;
        let follows = config.get(&format!("branch.{branch}.remote")) == Some(remote);
        let merge = config
            .get(&format!("branch.{branch}.merge"))
            .and_then(|name| name.strip_prefix("refs/heads/"));
        Ok(merge.filter(|_| follows).unwrap_or(branch.as_str()))
    }

    /// The branch that the remote calls its default; or else the most likely local one.
    pub fn guess_base(&self, cancel: &Cancel) -> Result<Option<Branch>> {
        if let Some(branch) = self.remote_default(cancel)? {
            return Ok(Some(branch));
        }
        let refs = self.git.refs(&["refs/heads"])?;
        let branches: Vec<_> = refs
            .iter()
            .filter_map(|(name, _)| name.strip_prefix("refs/heads/"))
            .collect();
        let head = self
            .git
            .command(["symbolic-ref", "--quiet", "HEAD"])
            .answer()?;
        let current = head
            .as_deref()
            .and_then(|head| head.strip_prefix("refs/heads/"))
            .filter(|b| branches.contains(b));
        let configured = self.config()?.get("init.defaultbranch");
        let usual = |branch: &&str| USUAL_BASES.contains(branch) || configured == Some(branch);
        // The branches come newest first, which passes over a stale `main`.
        Ok(current
            .into_iter()
            .chain(branches.iter().copied())
            .find(usual)
            .or(current)
            .map(Branch::new))
    }

    fn remote_default(&self, cancel: &Cancel) -> Result<Option<Branch>> {
        let Some(remote) = self.remote()? else {
            return Ok(None);
        };
        let prefix = format!("refs/remotes/{remote}/");
        let fetched = |name: Option<&str>| match name {
            Some(name) => Ok(self
                .git
                .resolve(&format!("{prefix}{name}"))?
                .map(|_| Branch::new(name))),
            None => Ok::<_, Error>(None),
        };
        let known = self
            .git
            .command(["symbolic-ref", "--quiet", &format!("{prefix}HEAD")])
            .answer()?;
        if let Some(branch) = fetched(known.as_deref().and_then(|name| name.strip_prefix(&prefix)))?
        {
            return Ok(Some(branch));
        }
        let asked = self
            .git
            .command(["ls-remote", "--symref", "--end-of-options", remote, "HEAD"]);
        let answer = asked.within(self.patience, Some(cancel)).text()?;
        fetched(answer.lines().find_map(|line| {
            line.strip_prefix("ref: refs/heads/")?
                .strip_suffix("\tHEAD")
        }))
    }
}

/// `text` with the user and password taken out of every URL in it. An SSH user name is no secret, and stays.
pub(super) fn without_credentials(text: &str) -> String {
    let mut pieces = text.split("://");
    let mut clean = pieces.next().unwrap_or_default().to_owned();
    for rest in pieces {
        let authority = rest
            .split(|c: char| c == '/' || c.is_whitespace())
            .next()
            .unwrap_or_default();
        let secret = authority
            .rfind('@')
            .filter(|at| !clean.ends_with("ssh") || authority[..*at].contains(':'));
        clean.push_str("://");
        clean.push_str(secret.map_or(rest, |at| &rest[at + 1..]));
    }
    clean
}

#[cfg(test)]
mod tests {
    use super::without_credentials;

    #[test]
    fn credentials_leave_urls() {
        assert_eq!(
            without_credentials("at 'https://me:p@ss@host/a@b'"),
            "at 'https://host/a@b'"
        );
        assert_eq!(
            without_credentials("https://token@host/x"),
            "https://host/x"
        );
        assert_eq!(
            without_credentials("ssh://git@host/x git@host:x"),
            "ssh://git@host/x git@host:x"
        );
    }
}
