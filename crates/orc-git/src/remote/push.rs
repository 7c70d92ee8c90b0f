//! Moves a branch of the remote, only forwards and only from where it was last seen.

use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, Oid};
use orc_model::obstacle::Obstacle;
use orc_sys::files;
use orc_sys::process::Cancel;

use crate::{Advance, Repo};

impl Repo {
    /// Moves the remote's counterpart of `branch` from `old` to `new`.
    ///
    /// It returns `Elsewhere` if the remote's branch is no longer at `old` or `new` does not
    /// descend from it, and `Waits` if the remote refuses. After a failed push it fetches, to learn
    /// what happened.
    pub fn push(&self, branch: &Branch, old: Option<&Oid>, new: &Oid) -> Result<Advance> {
        let Some(remote) = self.remote()? else {
            let message = format!("repo `{}` has no remote", self.name);
            return Err(Error::failed(Code::Sync, message));
        };
        if let Some(old) = old
            && !self.contains(new, old)?
        {
            return Ok(Advance::Elsewhere);
        }
        let name = format!("refs/heads/{}", self.name_on_remote(branch, remote)?);
        // As `new` descends from `old`, the lease forces nothing. It only refuses any other `old`.
        let Err(error) = self.push_with_lease(remote, &name, old, Some(new)) else {
            return Ok(Advance::Moved);
        };

        // The answer may have been lost on the way back, so only the remote can say what happened.
        if self.refetch(&Cancel::new()?).is_err() {
            let message = format!("cannot push `{}`: {error}", self.name);
            return Err(Error::failed(Code::Push, message));
        }
        let tip = self.upstream(branch)?.map(|(_, tip)| tip);
        if let Some(tip) = &tip
            && self.contains(tip, new)?
        {
            return Ok(Advance::Moved);
        }
        if tip.as_ref() != old {
            return Ok(Advance::Elsewhere);
        }
        let why = format!("`{remote}` refused the push: {error}");
        Ok(Advance::Waits(Obstacle::Other(why)))
    }

    /// Sets the ref `name` of `remote` to `new`, or deletes it, if it is still at `old`.
    pub(super) fn push_with_lease(
        &self,
        remote: &str,
        name: &str,
        old: Option<&Oid>,
        new: Option<&Oid>,
    ) -> Result<()> {
        if let Some(new) = new {
            self.push_lfs(remote, new)?;
        }
        let lease = format!("--force-with-lease={name}:{}", old.map_or("", Oid::as_str));
        let refspec = format!("{}:{name}", new.map_or("", Oid::as_str));
        self.git
            .command(["push", "--quiet", "--no-follow-tags"])
            .args(["--recurse-submodules=no", "--no-verify", &lease])
            .args(["--end-of-options", remote, &refspec])
            .setting(&format!("remote.{remote}.mirror=false"))
            .timeout(self.transfer_timeout())
            .run()
    }

    /// Uploads the Git LFS files of `commit`. Git LFS would do that from a hook, but hooks are off.
    fn push_lfs(&self, remote: &str, commit: &Oid) -> Result<()> {
        if files::children(&self.lfs_storage()?.join("objects")).is_empty() {
            return Ok(());
        }
        self.git
            .command(["lfs", "push", remote, commit.as_str()])
            .timeout(self.transfer_timeout())
            .run()
    }
}
