//! Merges two commits in memory, under the attributes of the commit that is merged into.
//!
//! `git merge-tree` reads `.gitattributes` from the folder in which it runs, and before git 2.43 it
//! cannot be told to read a commit's. So it runs in a temporary folder, which holds the attribute
//! files of that commit and no others.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use orc_model::changelog;
use orc_model::error::Result;
use orc_model::names::Oid;
use orc_sys::files;
use orc_sys::files::IoContext;

use super::merge_tree::MergedTree;
use crate::parse::file_records;
use crate::{Merge, Repo};

const ATTRIBUTES: &str = ".gitattributes";

/// This many paths fit on any command line.
const PATHS_PER_COMMAND: usize = 200;

impl Repo {
    /// Merges `theirs` into `ours` in memory, and returns the tree or the files that conflict.
    /// Entries that both have added at one place in a changelog are no conflict.
    pub fn merge(&self, ours: &Oid, theirs: &Oid) -> Result<Merge> {
        Ok(self.merged_tree(ours, theirs)?.into_merge())
    }

    /// Merges like [`merge`](Self::merge), and returns all that is known of the result.
    pub(super) fn merged_tree(&self, ours: &Oid, theirs: &Oid) -> Result<MergedTree> {
        let mut merged = self.merge_under_attributes(ours, theirs)?;
        self.resolve_changelogs(&mut merged, changelog::merge)?;
        Ok(merged)
    }

    /// Has git merge. If it had to merge the content of a file, it merges again under the
    /// `.gitattributes` of `ours` and the user's merge drivers.
    fn merge_under_attributes(&self, ours: &Oid, theirs: &Oid) -> Result<MergedTree> {
        let scratch = self.git.process_dir()?.temp_dir()?;
        let without_attributes = self.run_merge_tree(scratch.path(), ours, theirs)?;
        let folders = folders_above(&without_attributes.merged_files);
        if folders.is_empty() {
            return Ok(without_attributes);
        }
        let has_attributes = self.write_attributes(ours, &folders, scratch.path())?;
        let has_drivers = !self.config()?.subsections("merge", "driver").is_empty();
        if has_drivers {
            self.link_checkout(&folders, scratch.path())?;
        } else if !has_attributes {
            return Ok(without_attributes);
        }
        self.run_merge_tree(scratch.path(), ours, theirs)
    }

    /// Returns the tree of `onto` with the change from `base` to its child `head`, and nothing else
    /// of their history.
    pub fn apply_change(&self, base: &Oid, head: &Oid, onto: &Oid) -> Result<Merge> {
        if base == onto {
            return Ok(Merge::Clean(self.git.tree_of(head)?));
        }
        self.merge(&self.copy_on_base(onto, base)?, head)
    }

    /// Returns a copy of `commit` whose only parent is `base`.
    ///
    /// Before git 2.40, `merge-tree` cannot be told the merge base, and the copy leaves it no other.
    /// Only the merge reads the copy, so it is not kept.
    pub(super) fn copy_on_base(&self, commit: &Oid, base: &Oid) -> Result<Oid> {
        let tree = Oid::new(format!("{commit}^{{tree}}"));
        self.git
            .commit_tree_command(&tree, &[base], "target")?
            .with_orc_identity()
            .oid()
    }

    /// Returns whether each merge in `from..to` is just what git would make of its two parents,
    /// with no edit of its own.
    pub fn merges_are_automatic(&self, from: &Oid, to: &Oid) -> Result<bool> {
        let merges = self
            .git
            .command(["rev-list", "--merges", "--parents"])
            .arg(format!("{from}..{to}"))
            .text()?;
        for line in merges.lines() {
            let ids: Vec<Oid> = line.split(' ').map(Oid::new).collect();
            let [commit, ours, theirs] = &ids[..] else {
                return Ok(false);
            };
            let Merge::Clean(tree) = self.merge(ours, theirs)? else {
                return Ok(false);
            };
            if tree != self.git.tree_of(commit)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Runs `git merge-tree` once in `folder`, whose `.gitattributes` files are the ones that
    /// apply.
    fn run_merge_tree(&self, folder: &Path, ours: &Oid, theirs: &Oid) -> Result<MergedTree> {
        let git = self.git.for_tree(self.git_dir(), folder);
        let output = git
            .command(["merge-tree", "--write-tree", "--messages", "-z"])
            .args([ours, theirs])
            .unset("GIT_ATTR_SOURCE")
            .setting("attr.tree=")
            .setting("merge.conflictStyle=diff3")
            .writing_objects()?
            .expecting(&[0, 1])?;
        // An unknown commit also exits with 1, but prints no tree.
        MergedTree::parse(&output.stdout, output.code == Some(0))
            .ok_or_else(|| self.git.failure("merge-tree", &output.stderr))
    }

    /// Writes below `top` the attribute files that `commit` has in `folders`, and returns whether
    /// there are any.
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
        for batch in wanted.chunks(PATHS_PER_COMMAND) {
            let listing = self
                .git
                .command(["ls-tree", "-z", "--full-tree"])
                .arg(commit)
                .limited_to(batch)
                .bytes()?;
            for record in file_records(&listing) {
                // Like git, this skips a symlink or a folder of that name.
                if let ["100644" | "100755", _, blob] = record.words[..]
                    && batch.contains(&record.path)
                {
                    let content = self.git.command(["cat-file", "blob", blob]).bytes()?;
                    files::write(&top.join(record.path), content)?;
                    has_any = true;
                }
            }
        }
        Ok(has_any)
    }

    /// Fills the rest of `top` with links into the user's checkout, where a merge driver expects to
    /// find its script.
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

/// Returns the folders whose attribute files apply to one of `files`. The top is the empty path.
fn folders_above(files: &[PathBuf]) -> BTreeSet<PathBuf> {
    files
        .iter()
        .filter(|file| {
            file.components()
                .all(|part| matches!(part, Component::Normal(_)))
        })
        .flat_map(|file| file.ancestors().skip(1))
        .map(PathBuf::from)
        .collect()
}
