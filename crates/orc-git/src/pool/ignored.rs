//! Lists the files that staging has left out of a pooled tree's index, and stores them in a tree
//! object of their own.

use std::path::{Path, PathBuf};

use orc_model::error::Result;
use orc_model::names::Oid;
use orc_sys::files;

use crate::Git;

impl Git {
    /// Lists what the index lacks, in the whole tree or among some paths. A folder is listed
    /// without its files.
    ///
    /// Once every change is staged, these are the ignored files, whichever rule covers them.
    pub fn unstaged_paths(&self, among: Option<&[PathBuf]>) -> Result<Vec<PathBuf>> {
        let command = self.command(["ls-files", "-z", "--others", "--directory"]);
        let listed = match among {
            Some([]) => Vec::new(),
            Some(paths) => command.limited_to(paths).path_list()?,
            None => command.path_list()?,
        };
        // Collecting the components drops the slash at the end of a folder.
        Ok(listed
            .iter()
            .map(|path| path.components().collect())
            .collect())
    }

    /// Writes a tree object of the index and more files, and leaves the index as it is.
    ///
    /// Each source is a folder, with the paths in it to add.
    pub fn write_tree_with(&self, sources: &[(&Path, &[PathBuf])]) -> Result<Oid> {
        let index = self.dir().join("index-with-ignored");
        files::remove(&index.with_extension("lock"))?;
        files::remove(&index)?;
        files::copy(&self.dir().join("index"), &index)?;
        for (folder, paths) in sources {
            if paths.is_empty() {
                continue;
            }
            let git = self.for_tree(self.dir(), folder);
            git.command(["update-index", "--add", "--replace", "-z", "--stdin"])
                .index_file(&index)
                .stdin_paths(*paths)
                .run()?;
        }
        self.command(["write-tree"]).index_file(&index).oid()
    }
}
