//! Fetches what a partial clone or Git LFS has left on the remote.
//!
//! A pooled tree only borrows the repo's objects. Its own git has neither the remote nor the user's
//! credentials, so it cannot fetch them itself.

use orc_model::error::Result;
use orc_model::names::Oid;

use super::fetch::fetch_error;
use crate::Repo;

/// This many object ids fit on any command line.
const IDS_PER_COMMAND: usize = 2000;

impl Repo {
    /// Returns the remote that has promised the missing objects, if this is a partial clone.
    pub(crate) fn promisor(&self) -> Result<Option<&str>> {
        let config = self.config()?;
        let promisor = config
            .subsections("remote", "promisor")
            .into_iter()
            .find(|remote| config.is_on(&format!("remote.{remote}.promisor")));
        Ok(promisor.or(config.get("extensions.partialclone")))
    }

    /// Fetches the files of `commit` that a partial clone lacks.
    pub fn fetch_missing_objects(&self, commit: &Oid) -> Result<()> {
        let Some(remote) = self.promisor()? else {
            return Ok(());
        };
        let _admin = self.admin_lock()?;
        let mut previous_listing = String::new();
        // A tree that arrives may name further objects that are missing.
        loop {
            let listing = self
                .git
                .command(["rev-list", "--objects", "--quiet"])
                .args(["--no-walk", "--missing=print"])
                .arg(commit)
                .text()?;
            let missing: Vec<_> = listing
                .lines()
                .filter_map(|line| line.strip_prefix('?'))
                .collect();
            if missing.is_empty() || listing == previous_listing {
                return Ok(());
            }
            for batch in missing.chunks(IDS_PER_COMMAND) {
                self.fetch_objects(remote, batch)?;
            }
            previous_listing = listing;
        }
    }

    /// Fetches the objects `ids` from the promisor `remote` of a partial clone.
    fn fetch_objects(&self, remote: &str, ids: &[&str]) -> Result<()> {
        let fetched = self
            .git
            .fetch_command()
            .args(["--filter=blob:none", "--", remote])
            .args(ids)
            .setting("fetch.negotiationAlgorithm=noop")
            .timeout(self.timeout)
            .run();
        fetched.map_err(|error| {
            let what = format!("the files that the partial clone `{}` lacks", self.name);
            fetch_error(&what, remote, error)
        })
    }

    /// Downloads the Git LFS files of `commit`, if the repo uses LFS with a remote. Returns whether
    /// that worked, and so whether a failed checkout is worth another try.
    pub(crate) fn fetch_lfs(&self, commit: &str) -> Result<bool> {
        let Some(remote) = self.remote()? else {
            return Ok(false);
        };
        if self.config()?.get("filter.lfs.smudge").is_none() {
            return Ok(false);
        }
        let fetch = self.git.command(["lfs", "fetch", remote, commit]);
        Ok(fetch.timeout(self.transfer_timeout()).run().is_ok())
    }
}
