//! Keeps `git clean -fdx`, in a repo that lies around the workspace, out of `.orc`.

use orc_git::Repo;
use orc_git::layout::RepoLocation;
use orc_model::error::Result;
use orc_sys::files;
use orc_sys::files::IoContext;

use super::{STATE, Workspace};

impl Workspace {
    /// Git cleans no folder that is a repo, so `.orc` is made one. Kept in the outer git directory
    /// instead, the store would stay behind when the workspace moves.
    pub(crate) fn shelter_store(&self) -> Result<()> {
        let state = self.place.state_dir();
        if self.store.dir() != state || !self.store.exists() {
            return Ok(());
        }
        let Some(outer) = self.root().ancestors().find_map(RepoLocation::at) else {
            return Ok(());
        };
        let repo = Repo::new(
            &self.host,
            &outer,
            self.config.repo(&outer.name),
            self.config.run.git_timeout.0,
        );
        // Whoever cannot write to that repo does not commit to it either.
        let _ = repo.exclude(&format!("{STATE}/"));
        let git_dir = state.join(".git");
        if git_dir.exists() {
            return Ok(());
        }
        // With a commit, or `git add --all` would fail where the outer repo's own rules outrank that pattern.
        let staged = tempfile::tempdir_in(&state).at("write in", &state)?;
        files::write(&staged.path().join(".gitignore"), "*\n")?;
        Repo::create(
            &self.host,
            staged.path(),
            "Keep `git clean` out of orc's store",
        )?;
        let moved = std::fs::rename(staged.path().join(".git"), &git_dir);
        moved
            .or_else(|error| if git_dir.exists() { Ok(()) } else { Err(error) })
            .at("create", &git_dir)
    }
}
