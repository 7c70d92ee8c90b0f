//! Refuses a repo that belongs to another user, unless `safe.directory` allows it.
//!
//! A repo's configuration can make git run any program. Git guards against that only when it has to
//! search for the repo. orc always names the git directory, so it asks git to search once.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use orc_model::error::{Code, Error, Result};

use super::git::Git;
use crate::Repo;
use crate::layout::RepoLocation;

impl Repo {
    /// Fails if git would refuse the repo because it belongs to another user.
    pub fn require_safe_owner(&self) -> Result<()> {
        self.git.require_safe_owner()
    }
}

impl Git {
    /// Returns the result of `check_owner`, which runs only once for each repo.
    pub(super) fn require_safe_owner(&self) -> Result<()> {
        self.repo
            .ownership
            .get_or_init(|| self.check_owner())
            .clone()
    }

    /// Fails if the repo belongs to another user and `safe.directory` does not allow it, since its
    /// configuration could make git run any program. Git checks that only when it searches for a
    /// repo, so this runs it once without the `GIT_DIR` that orc otherwise sets.
    fn check_owner(&self) -> Result<()> {
        let git_dir = &self.repo.common_dir;
        let is_checkout = RepoLocation::at(&self.repo.folder)
            .is_some_and(|location| [location.git_dir, location.common_dir].contains(git_dir));
        let start = if is_checkout {
            &self.repo.folder
        } else {
            git_dir
        };
        if !self.may_have_other_owner(start) {
            return Ok(());
        }
        let searching_git = self.clone().in_folder(start);
        let output = searching_git
            .command(["rev-parse", "--git-dir"])
            .setting("safe.bareRepository=all")
            .unset("GIT_DIR")
            .unset("GIT_WORK_TREE")
            .run_once()?;
        if !String::from_utf8_lossy(&output.stderr).contains("safe.directory") {
            return Ok(());
        }
        let path = start.to_string_lossy();
        let quoted = shlex::try_quote(&path).unwrap_or_default();
        let message = format!(
            "the repo at {path} belongs to another user, so git does not trust its configuration"
        );
        let hint = format!(
            "if you trust that user, run `git config --global --add safe.directory {quoted}`"
        );
        Err(Error::failed(Code::DubiousOwnership, message).hint(hint))
    }

    /// Returns whether the git directory or the folder `start` may belong to another user. If not,
    /// git need not be started to ask.
    fn may_have_other_owner(&self, start: &Path) -> bool {
        let user = rustix::process::geteuid().as_raw();
        let is_foreign = |path: &Path| path.metadata().is_ok_and(|found| found.uid() != user);
        // With this variable, git takes every repo for another user's.
        let is_assumed =
            self.host.var("GIT_TEST_ASSUME_DIFFERENT_OWNER").is_some() && start.exists();
        is_foreign(self.common_dir())
            || is_foreign(start)
            || is_foreign(&start.join(".git"))
            || is_assumed
    }
}
