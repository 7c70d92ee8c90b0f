//! Creates a new repo from the files in a folder.

use std::path::Path;
use std::sync::Arc;

use orc_model::error::Result;
use orc_model::names::Branch;
use orc_sys::host::Host;

use crate::{Git, Repo};

impl Repo {
    /// Makes a new repo of the files in `folder`, with one commit on `main`.
    pub fn create(host: &Arc<Host>, folder: &Path, message: &str) -> Result<()> {
        let git = Git::new(host, &folder.join(".git")).in_folder(folder);
        git.command(["init", "--quiet", "--initial-branch=main"])
            .run()?;
        let git = git.for_tree(git.dir(), folder);
        git.command(["config", "commit.gpgsign", "false"]).run()?;
        git.command(["add", "--all", "--force"]).run()?;
        let tree = git.command(["write-tree"]).oid()?;
        let commit = git.scratch_commit(&tree, &[], message)?;
        git.move_branch_command(&Branch::new("main"), None, &commit)
            .run()
    }
}
