//! What orc asks of a pooled tree's own git around a hook, which has to find a commit staged there.

use std::path::PathBuf;

use orc_model::error::Result;
use orc_model::names::Oid;

use crate::Git;

impl Git {
    /// Moves the current branch to `parent`, so that all that the index has beyond it is staged.
    pub fn reset_softly(&self, parent: &Oid) -> Result<()> {
        self.command(["update-ref", "HEAD"]).arg(parent).run()
    }

    /// Stages what has become of `paths`, whether they were edited or deleted.
    pub fn restage(&self, paths: &[PathBuf]) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        self.command(["update-index", "--remove", "-z", "--stdin"])
            .paths(paths)
            .run()
    }

    /// Makes the files what the index has, and removes untracked files that are not ignored.
    pub fn discard_unstaged(&self) -> Result<()> {
        let modified = self.modified()?;
        if !modified.is_empty() {
            self.command(["checkout-index", "--force", "-z", "--stdin"])
                .paths(modified)
                .run()?;
        }
        self.command(["clean", "--force", "-d", "--quiet"]).run()
    }
}
