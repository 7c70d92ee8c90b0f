//! Lists the lock files in a repo, and removes what killed orc processes have left there.

use std::path::PathBuf;

use orc_model::error::Result;
use orc_sys::files;

use super::process_dir;
use super::stale::{is_lock, locks_below};
use crate::Repo;

impl Repo {
    /// Removes what killed orc processes have left in the repo, such as their git commands' locks.
    pub fn clear_up_after_dead_processes(&self) -> Result<()> {
        process_dir::clear_up(self.git_dir())
    }

    /// Returns git's lock files that are in the repo now, whoever made them.
    pub fn git_locks(&self) -> Vec<PathBuf> {
        let mut git_dirs = vec![self.git_dir().to_owned()];
        git_dirs.extend(files::children(&self.git_dir().join("worktrees")));
        let mut locks = Vec::new();
        for git_dir in git_dirs {
            locks.extend(
                files::children(&git_dir)
                    .into_iter()
                    .filter(|path| is_lock(path)),
            );
            for folder in ["refs", "reftable", "logs"] {
                locks.extend(locks_below(&git_dir.join(folder)));
            }
        }
        let packed_refs = self.git_dir().join("packed-refs.new");
        if packed_refs.exists() {
            locks.push(packed_refs);
        }
        locks
    }
}
