//! Prepares a pooled tree for a commit hook, which expects to find the commit's changes staged.

use std::path::PathBuf;

use orc_model::error::Result;
use orc_model::names::Oid;

use crate::Git;

impl Git {
    /// Moves the current branch to `parent`, so that all that the index has beyond it is staged.
    pub fn soft_reset(&self, parent: &Oid) -> Result<()> {
        self.command(["update-ref", "HEAD"]).arg(parent).run()
    }

    /// Stages what has become of `paths`, whether they were edited or deleted.
    pub fn restage(&self, paths: &[PathBuf]) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        self.command(["update-index", "--remove", "-z", "--stdin"])
            .stdin_paths(paths)
            .run()
    }

    /// Makes the files what the index has, and removes untracked files that are not ignored.
    pub fn discard_unstaged(&self) -> Result<()> {
        let modified = self.modified()?;
        if !modified.is_empty() {
            self.command(["checkout-index", "--force", "-z", "--stdin"])
                .stdin_paths(modified)
                .run()?;
        }
        self.command(["clean", "--force", "-d", "--quiet"]).run()
    }
}
