//! Fetches the commits that a worker has left in its own git directory into the control directory,
//! under `refs/left/`.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use orc_model::error::Result;
use orc_model::names::Oid;
use orc_sys::files;

use crate::Git;
use crate::locks::stale;
use crate::parse::is_object_id;
use crate::run::GitCommand;

const WORKER_HEAD: &str = "refs/left/HEAD";
const MAX_REFLOG_BYTES: u64 = 1 << 20;
const PATHS_PER_COMMAND: usize = 500;

/// A worker can make a reader of its git directory wait for ever, by putting a FIFO there.
pub(super) const FETCH_TIMEOUT: Duration = Duration::from_secs(120);

impl Git {
    /// Fetches the `HEAD`, the branches and the stashes of a worker's git directory, and returns
    /// the tips that `start` does not contain.
    pub fn fetch_worker_refs(&self, worker_git_dir: &Path, start: &Oid) -> Result<Vec<Oid>> {
        // Only the holder of the slot runs git here, so any lock is that of a git that was killed.
        for lock in stale::locks_below(&self.dir().join("refs")) {
            files::remove(&lock)?;
        }
        let mut fetch = self
            .fetch_worker_head(worker_git_dir)
            .arg("+refs/heads/*:refs/left/heads/*");
        // Stashes below the top one are only in the reflog, which a fetch does not copy.
        let reflog = self.read_stash_reflog(worker_git_dir);
        for stash in stashes_in(&reflog, start.as_str().len()) {
            fetch = fetch.arg(format!("+{stash}:refs/left/stash/{stash}"));
        }
        fetch.run()?;

        let mut tips = self
            .command(["for-each-ref", "--format=%(objectname)", "--no-merged"])
            .args([start.as_str(), "refs/left"])
            .oids()?;
        tips.sort();
        tips.dedup();
        Ok(tips)
    }

    /// Returns as much of the worker's stash reflog as can be read safely.
    fn read_stash_reflog(&self, worker_git_dir: &Path) -> String {
        let mut reflog = Vec::new();
        if let Ok(file) = files::open_plain(self.folder(), &worker_git_dir.join("logs/refs/stash"))
        {
            let _ = file.take(MAX_REFLOG_BYTES).read_to_end(&mut reflog);
        }
        String::from_utf8_lossy(&reflog).into_owned()
    }

    /// Returns where the worker's `HEAD` was when it was last fetched.
    pub fn fetched_worker_head(&self) -> Result<Option<Oid>> {
        self.resolve(WORKER_HEAD)
    }

    /// Fetches the `HEAD` of a worker's repo, which may be shallow, and makes it this git's `HEAD`.
    pub fn detach_at_worker_head(&self, worker_git_dir: &Path) -> Result<()> {
        self.fetch_worker_head(worker_git_dir)
            .arg("--update-shallow")
            .run()?;
        self.command(["update-ref", "--no-deref", "HEAD", WORKER_HEAD])
            .run()
    }

    /// Starts to build a fetch from a worker's git directory, to which more refspecs can be added.
    pub(super) fn fetch_worker_head(&self, worker_git_dir: &Path) -> GitCommand<'_> {
        self.fetch_command()
            .arg(worker_git_dir)
            .arg(format!("+HEAD:{WORKER_HEAD}"))
            .setting("protocol.file.allow=always")
            .setting("protocol.version=2")
            .timeout(FETCH_TIMEOUT)
    }

    /// Returns whether a commit after `start` and up to `tip` changes one of `paths`.
    pub fn touches(&self, start: &Oid, tip: &Oid, paths: &[PathBuf]) -> Result<bool> {
        let range = format!("{start}..{tip}");
        for batch in paths.chunks(PATHS_PER_COMMAND) {
            let commit = self
                .command(["rev-list", "-1", "--full-history", &range, "--"])
                .args(batch)
                .literal_pathspecs()
                .text()?;
            if !commit.is_empty() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// Returns the commit that each line of a reflog moved to, if it is an id of the repo's length.
fn stashes_in(reflog: &str, id_length: usize) -> Vec<&str> {
    reflog
        .lines()
        .filter_map(|line| line.split(' ').nth(1))
        .filter(|id| id.len() == id_length && is_object_id(id))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::stashes_in;

    #[test]
    fn only_object_ids_are_taken_from_a_reflog() {
        let id = "a".repeat(40);
        let reflog = format!("0 {id} me\n0 main me\n0 {} me\n\n", "b".repeat(64));
        assert_eq!(stashes_in(&reflog, 40), [id]);
    }
}
