//! Reads and pushes the branches that pull requests come from, on the remote or on a fork.

use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, Oid};
use orc_sys::process::Cancel;

use crate::Repo;
use crate::withdrawn::RemoteBranch;

impl Repo {
    fn require_push_remote(&self) -> Result<&str> {
        let no_remote =
            || Error::usage(Code::NoForge, format!("repo `{}` has no remote", self.name));
        self.push_remote()?.ok_or_else(no_remote)
    }

    /// Returns where a published branch is now, and fetches its commits.
    pub fn published(&self, branch: &Branch, cancel: &Cancel) -> Result<Option<Oid>> {
        self.fetch_remote_ref(self.require_push_remote()?, &branch.full_ref(), cancel)
    }

    /// Returns a published branch that has just been seen at `tip`, with its former tips.
    pub fn published_with_past(&self, branch: &Branch, tip: &Oid) -> Result<RemoteBranch> {
        self.remote_branch(&format!("{}/{branch}", self.require_push_remote()?), tip)
    }

    /// Returns the head of a pull request, whichever repo it comes from, and fetches its commits.
    pub fn pull_head(&self, number: u32, cancel: &Cancel) -> Result<Option<Oid>> {
        let Some(remote) = self.remote()? else {
            return Ok(None);
        };
        self.fetch_remote_ref(remote, &format!("refs/pull/{number}/head"), cancel)
    }

    /// Asks `remote` where its ref `name` is, and fetches that commit.
    fn fetch_remote_ref(&self, remote: &str, name: &str, cancel: &Cancel) -> Result<Option<Oid>> {
        let listing = self
            .git
            .command(["ls-remote", "--end-of-options", remote, name])
            .timeout(self.timeout)
            .cancel_on(cancel)
            .text()?;
        let Some(commit) = find_listed_ref(&listing, name) else {
            return Ok(None);
        };
        let fetch_and_keep = || {
            if !self.has_commit(&commit)? {
                let _admin = self.admin_lock()?;
                self.git
                    .fetch_command()
                    .args(["--end-of-options", remote, name])
                    .timeout(self.timeout)
                    .cancel_on(cancel)
                    .run()?;
            }
            self.git.keep_unless_on_a_branch(&commit)
        };
        match fetch_and_keep() {
            // Perhaps no ref names what was fetched, and `git gc` deleted it between the two steps.
            Err(error) if error.code == Code::Git && error.message.contains("pack-objects") => {
                fetch_and_keep()?
            }
            result => result?,
        }
        Ok(Some(commit))
    }

    /// Sets a published branch to `new`, or deletes it, if it is still at `old`.
    pub fn publish(&self, branch: &Branch, old: Option<&Oid>, new: Option<&Oid>) -> Result<()> {
        // The record comes first, so that orc recognizes its own push after a crash, and so that
        // the commit is kept.
        if let Some(new) = new {
            self.note_published(branch, new)?;
        }
        let remote = self.require_push_remote()?;
        let pushed = self.push_with_lease(remote, &branch.full_ref(), old, new);
        pushed.map_err(|error| {
            let message = format!("cannot push `{branch}` of `{}`: {error}", self.name);
            let hint =
                format!("make sure that you can push to `{remote}`, then run the command again");
            Error::failed(Code::Push, message).hint(hint)
        })
    }

    /// Records `commit` as the one at which orc has left `branch`.
    ///
    /// The record is a ref under `refs/orc/published/`, which
    /// [`last_published`](Self::last_published) reads.
    pub fn note_published(&self, branch: &Branch, commit: &Oid) -> Result<()> {
        self.git.set_ref(&published_ref(branch), commit)
    }

    /// Returns what orc last pushed to the branch, or was about to push.
    pub fn last_published(&self, branch: &Branch) -> Result<Option<Oid>> {
        self.git.resolve(&published_ref(branch))
    }

    pub fn forget_published(&self, branch: &Branch) -> Result<()> {
        self.delete_ref(&published_ref(branch), None)
    }
}

fn published_ref(branch: &Branch) -> String {
    format!("refs/orc/published/{branch}")
}

/// Finds the ref `name` in the output of `git ls-remote`, which also lists refs that only end so.
fn find_listed_ref(listing: &str, name: &str) -> Option<Oid> {
    let (commit, _) = listing
        .lines()
        .filter_map(|line| line.split_once('\t'))
        .find(|(_, listed)| *listed == name)?;
    Some(Oid::new(commit))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ref_that_only_ends_with_the_name_is_passed_over() {
        let listing = "aaa\trefs/heads/a/refs/heads/x\nbbb\trefs/heads/x";
        assert_eq!(
            find_listed_ref(listing, "refs/heads/x"),
            Some(Oid::new("bbb"))
        );
    }
}
