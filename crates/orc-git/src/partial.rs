//! Fetches what a partial clone lacks of a commit. A tree that only borrows the objects cannot do that itself.

use orc_model::error::{Code, Error, Result};
use orc_model::names::Oid;

use crate::Repo;

/// As many object ids as fit on any command line.
const BATCH: usize = 2000;

impl Repo {
    /// The remote that has promised the missing objects, if this is a partial clone.
    pub(super) fn promisor(&self) -> Result<Option<&str>> {
        let config = self.config()?;
        let mut remotes = config.subsections("remote", "promisor").into_iter();
        let promising = remotes.find(|remote| config.is_on(&format!("remote.{remote}.promisor")));
        Ok(promising.or(config.get("extensions.partialclone")))
    }

    /// Makes sure that every file of `commit` is here.
    pub fn complete(&self, commit: &Oid) -> Result<()> {
        let Some(remote) = self.promisor()? else {
            return Ok(());
        };
        let _admin = self.admin_lock()?;
        let mut asked = String::new();
        // A folder that arrives may name files that are missing in turn.
        loop {
            let list = self.git.command([
                "rev-list",
                "--objects",
                "--quiet",
                "--no-walk",
                "--missing=print",
            ]);
            let listed = list.arg(commit).text()?;
            let missing: Vec<_> = listed
                .lines()
                .filter_map(|line| line.strip_prefix('?'))
                .collect();
            if missing.is_empty() || listed == asked {
                return Ok(());
            }
            for batch in missing.chunks(BATCH) {
                let flags = [
                    "--quiet",
                    "--no-tags",
                    "--no-write-fetch-head",
                    "--no-recurse-submodules",
                ];
                let fetch = self
                    .git
                    .command(["fetch", "--filter=blob:none"])
                    .args(flags)
                    .args(["--", remote]);
                let fetch = fetch.args(batch).setting("fetch.negotiationAlgorithm=noop");
                fetch
                    .within(self.patience, None)
                    .run()
                    .map_err(|error| self.unfetched(remote, error))?;
            }
            asked = listed;
        }
    }

    fn unfetched(&self, remote: &str, error: Error) -> Error {
        if error.stops_everything() {
            return error;
        }
        Error::failed(
            Code::Sync,
            format!(
                "cannot fetch the files that the partial clone `{}` lacks: {error}",
                self.name
            ),
        )
        .hint(format!(
            "make `git fetch {remote}` work there without asking for input, then try again"
        ))
    }
}
