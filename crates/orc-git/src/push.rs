//! Moves a branch of the remote, forwards only and only from where it was last seen.

use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, Oid};
use orc_sys::process::Cancel;

use crate::{Advance, Repo};

/// A push may have far more to send than a fetch has to get.
const PATIENCES: u32 = 15;

impl Repo {
    /// Moves the remote's counterpart of `branch` from `old` to `new`.
    pub fn push(&self, branch: &Branch, old: Option<&Oid>, new: &Oid) -> Result<Advance> {
        let remote = self
            .remote()?
            .ok_or_else(|| Error::failed(Code::Sync, format!("`{}` has no remote", self.name)))?;
        if old.map(|old| self.contains(new, old)).transpose()? == Some(false) {
            return Ok(Advance::Elsewhere);
        }
        let name = format!("refs/heads/{}", self.name_on_remote(branch, remote)?);
        // With `new` a descendant of `old`, the lease forces nothing: it only refuses any other `old`.
        let Err(error) = self.send(remote, &name, old, Some(new)) else {
            return Ok(Advance::Moved);
        };
        // The answer may have been lost on the way back, so only the remote can say what has happened.
        self.refetch(&Cancel::new()?).map_err(|_| {
            Error::failed(Code::Push, format!("cannot push `{}`: {error}", self.name))
        })?;
        Ok(match self.upstream(branch)?.map(|(_, tip)| tip) {
            Some(tip) if self.contains(&tip, new)? => Advance::Moved,
            tip if tip.as_ref() != old => Advance::Elsewhere,
            _ => Advance::Waits(format!("`{remote}` refused the push: {error}")),
        })
    }

    /// Sets the ref `name` of `remote` to `new`, or deletes it, if it is still at `old`.
    pub(super) fn send(
        &self,
        remote: &str,
        name: &str,
        old: Option<&Oid>,
        new: Option<&Oid>,
    ) -> Result<()> {
        new.iter().try_for_each(|new| self.push_lfs(remote, new))?;
        let lease = format!("--force-with-lease={name}:{}", old.map_or("", Oid::as_str));
        let flags = [
            "--quiet",
            "--no-follow-tags",
            "--recurse-submodules=no",
            "--no-verify",
            &lease,
            "--end-of-options",
        ];
        let push = self
            .git
            .command(["push"])
            .args(flags)
            .args([remote, &format!("{}:{name}", new.map_or("", Oid::as_str))]);
        push.setting(&format!("remote.{remote}.mirror=false"))
            .within(self.patience * PATIENCES, None)
            .run()
    }

    /// Git LFS uploads from a hook, and hooks are off.
    fn push_lfs(&self, remote: &str, commit: &Oid) -> Result<()> {
        if orc_sys::files::children(&self.lfs_storage()?.join("objects")).is_empty() {
            return Ok(());
        }
        self.git
            .command(["lfs", "push", remote, commit.as_str()])
            .within(self.patience * PATIENCES, None)
            .run()
    }
}
