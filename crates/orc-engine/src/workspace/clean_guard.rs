//! Keeps `git clean -fdx`, in a repo that surrounds the workspace, out of `.orc`.

use orc_git::Repo;
use orc_git::layout::RepoLocation;
use orc_model::error::Result;
use orc_model::names::STATE;
use orc_sys::files::{self, IoContext};

use super::Workspace;

impl Workspace {
    /// Makes `.orc` a repo if it holds the store and is inside another, since git cleans no repo.
    ///
    /// If the store were in the outer git directory instead, it would stay behind when the
    /// workspace moves.
    pub(crate) fn guard_store_from_git_clean(&self) -> Result<()> {
        let state_dir = self.place.state_dir();
        if self.store.dir() != state_dir || !self.store.exists() {
            return Ok(());
        }
        let Some(outer) = self.root().ancestors().find_map(RepoLocation::at) else {
            return Ok(());
        };
        let settings = self.config.repo(&outer.name);
        let outer = Repo::new(&self.host, &outer, settings, self.config.run.git_timeout.0);
        // A user who cannot write to that repo does not commit to it either.
        let _ = outer.exclude(&format!("{STATE}/"));

        let git_dir = state_dir.join(".git");
        if git_dir.exists() {
            return Ok(());
        }
        // The new repo needs a commit, or `git add --all` would fail where the outer repo's own
        // rules override that exclusion.
        let staged = tempfile::tempdir_in(&state_dir).at("write in", &state_dir)?;
        files::write(&staged.path().join(".gitignore"), "*\n")?;
        let subject = "Keep `git clean` out of orc's store";
        Repo::create(&self.host, staged.path(), subject)?;
        match std::fs::rename(staged.path().join(".git"), &git_dir) {
            // Another orc has been quicker.
            Err(_) if git_dir.exists() => Ok(()),
            renamed => renamed.at("create", &git_dir),
        }
    }
}
