//! Merges two commits in memory, under the attributes of the commit that is merged into.
//!
//! `git merge-tree` reads `.gitattributes` from the folder in which it runs, and before git 2.43 it cannot be told to
//! read a commit's. So it runs in a folder of orc's, which holds the attribute files of that commit and no others.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use orc_model::error::Result;
use orc_model::names::Oid;
use orc_sys::files;
use orc_sys::files::IoContext;

use crate::command::{fields, path};
use crate::{Merge, Repo};

const ATTRIBUTES: &str = ".gitattributes";

/// As many paths as fit on any command line.
const BATCH: usize = 200;

struct Attempt {
    result: Merge,
    /// The files that both sides have changed. Attributes bear on no others.
    merged_files: Vec<PathBuf>,
}

impl Repo {
    /// Merges `theirs` into `ours`, and gives the tree.
    pub fn merge(&self, ours: &Oid, theirs: &Oid) -> Result<Merge> {
        let folder = self.git.process_dir()?.temp_dir()?;
        let without_attributes = self.merge_in(folder.path(), ours, theirs)?;
        let folders = folders_above(&without_attributes.merged_files);
        if folders.is_empty() {
            return Ok(without_attributes.result);
        }
        let has_attributes = self.write_attributes(ours, &folders, folder.path())?;
        let has_drivers = !self.config()?.subsections("merge", "driver").is_empty();
        if has_drivers {
            self.link_checkout(&folders, folder.path())?;
        } else if !has_attributes {
            return Ok(without_attributes.result);
        }
        Ok(self.merge_in(folder.path(), ours, theirs)?.result)
    }

    fn merge_in(&self, folder: &Path, ours: &Oid, theirs: &Oid) -> Result<Attempt> {
        let git = self.git.for_tree(self.git_dir(), folder);
        let command = git.command([
            "merge-tree",
            "--write-tree",
            "--name-only",
            "--messages",
            "-z",
        ]);
        let command = command
            .unset("GIT_ATTR_SOURCE")
            .setting("attr.tree=")
            .writing_objects()?;
        let output = command.args([ours, theirs]).expecting(&[0, 1])?;

        // Git prints the tree, the files that conflict, an empty field, and then its messages.
        let mut fields = output.stdout.split(|byte| *byte == 0);
        let text = |field: &[u8]| String::from_utf8_lossy(field).into_owned();
        // An unknown commit also exits 1, but prints no tree.
        let Some(tree) = fields.next().filter(|tree| !tree.is_empty()).map(text) else {
            return Err(self.git.failure("merge-tree", &output.stderr));
        };
        let conflicts = fields
            .by_ref()
            .take_while(|field| !field.is_empty())
            .map(text)
            .collect();
        // Each message is a number of paths, those paths, its kind, and its text.
        let mut merged_files = Vec::new();
        while let Some(count) = fields.next().and_then(|count| text(count).parse().ok()) {
            merged_files.extend(fields.by_ref().take(count).map(path));
            fields.nth(1);
        }
        let result = if output.code == Some(0) {
            Merge::Clean(tree.into())
        } else {
            Merge::Conflict(conflicts)
        };
        Ok(Attempt {
            result,
            merged_files,
        })
    }

    /// Writes the attribute files that `commit` has in `folders` below `top`. Says whether there are any.
    fn write_attributes(
        &self,
        commit: &Oid,
        folders: &BTreeSet<PathBuf>,
        top: &Path,
    ) -> Result<bool> {
        let wanted: Vec<PathBuf> = folders
            .iter()
            .map(|folder| folder.join(ATTRIBUTES))
            .collect();
        let mut has_any = false;
        for batch in wanted.chunks(BATCH) {
            let listed = self
                .git
                .command(["ls-tree", "-z", "--full-tree"])
                .arg(commit)
                .among(batch)
                .bytes()?;
            for field in fields(&listed) {
                let Some(tab) = field.iter().position(|byte| *byte == b'\t') else {
                    continue;
                };
                let (details, file) = (
                    String::from_utf8_lossy(&field[..tab]),
                    path(&field[tab + 1..]),
                );
                // Like git, this passes over a symlink or a folder of that name.
                if let ["100644" | "100755", _, blob] = details.split(' ').collect::<Vec<_>>()[..]
                    && batch.contains(&file)
                {
                    files::write(
                        &top.join(file),
                        self.git.command(["cat-file", "blob", blob]).bytes()?,
                    )?;
                    has_any = true;
                }
            }
        }
        Ok(has_any)
    }

    /// Fills the rest of `top` with links into the user's checkout, where a merge driver expects to find its script.
    fn link_checkout(&self, folders: &BTreeSet<PathBuf>, top: &Path) -> Result<()> {
        for folder in folders {
            files::create_dir(&top.join(folder))?;
        }
        for folder in folders {
            for entry in files::children(&self.root.join(folder)) {
                let link = top.join(folder).join(entry.file_name().unwrap_or_default());
                if !link.ends_with(ATTRIBUTES) && !link.exists() {
                    std::os::unix::fs::symlink(&entry, &link).at("create", &link)?;
                }
            }
        }
        Ok(())
    }
}

/// The folders whose attribute files apply to one of `files`. The top folder is the empty path.
fn folders_above(files: &[PathBuf]) -> BTreeSet<PathBuf> {
    let stays_below = |file: &&PathBuf| {
        file.components()
            .all(|part| matches!(part, Component::Normal(_)))
    };
    files
        .iter()
        .filter(stays_below)
        .flat_map(|file| file.ancestors().skip(1))
        .map(PathBuf::from)
        .collect()
}
