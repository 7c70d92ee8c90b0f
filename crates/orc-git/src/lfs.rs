//! Downloads Git LFS files for a tree, whose own git has neither the user's credentials nor the remote.

use orc_model::error::Result;

use crate::Repo;

impl Repo {
    /// Says whether the repo uses LFS with a remote, and so whether another try at the files is worth making.
    pub(super) fn fetch_lfs(&self, commit: &str) -> Result<bool> {
        let (Some(remote), Some(_)) = (self.remote()?, self.config()?.get("filter.lfs.smudge"))
        else {
            return Ok(false);
        };
        Ok(self
            .git
            .command(["lfs", "fetch", remote, commit])
            .within(self.patience * 15, None)
            .run()
            .is_ok())
    }
}
