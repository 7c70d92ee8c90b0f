//! Refuses a repo that belongs to another user, unless `safe.directory` allows it.
//!
//! A repo's configuration can make git run any program. Git guards against that only when it has to search for the
//! repo, and orc always names the git directory, so orc asks git to search once.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use orc_model::error::{Code, Error, Result};

use crate::layout::RepoLocation;
use crate::{Git, Repo};

impl Git {
    pub(super) fn require_safe_owner(&self) -> Result<()> {
        self.shared
            .ownership
            .get_or_init(|| self.ask_about_owner())
            .clone()
    }

    fn ask_about_owner(&self) -> Result<()> {
        let (git_dir, folder) = (&self.shared.common_dir, &self.shared.folder);
        let is_checkout = RepoLocation::at(folder)
            .is_some_and(|found| [found.git_dir, found.common_dir].contains(git_dir));
        let start = if is_checkout { folder } else { git_dir };
        let me = rustix::process::geteuid().as_raw();
        let is_foreign = |path: &Path| path.metadata().is_ok_and(|found| found.uid() != me);
        // With this variable git takes every repo for another user's.
        let is_assumed_foreign =
            self.host().var("GIT_TEST_ASSUME_DIFFERENT_OWNER").is_some() && start.exists();
        if !(is_foreign(git_dir)
            || is_foreign(start)
            || is_foreign(&start.join(".git"))
            || is_assumed_foreign)
        {
            return Ok(());
        }
        let in_start = self.clone().in_folder(start);
        let search = in_start
            .command(["rev-parse", "--git-dir"])
            .setting("safe.bareRepository=all");
        let output = search.unset("GIT_DIR").unset("GIT_WORK_TREE").output()?;
        if !String::from_utf8_lossy(&output.stderr).contains("safe.directory") {
            return Ok(());
        }
        let shown = start.to_string_lossy();
        let quoted = shlex::try_quote(&shown).unwrap_or_default();
        let message = format!(
            "the repo at {shown} belongs to another user, so git does not trust its configuration"
        );
        Err(Error::failed(Code::DubiousOwnership, message).hint(format!(
            "if you trust that user, run `git config --global --add safe.directory {quoted}`"
        )))
    }
}

impl Repo {
    /// Fails if git would refuse the repo because it belongs to another user.
    pub fn require_safe_owner(&self) -> Result<()> {
        self.git.require_safe_owner()
    }
}
