//! Merges two commits in memory, under the attributes of the commit that is merged into.
//!
//! `git merge-tree` reads `.gitattributes` from the folder in which it runs, and before git 2.43 it
//! cannot be told to read a commit's. So it runs in a temporary folder, which holds the attribute
//! files of that commit and no others.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use orc_model::error::Result;
use orc_model::names::Oid;
use orc_sys::files;
use orc_sys::files::IoContext;

use crate::parse::{file_records, to_path};
use crate::{Merge, Repo};

const ATTRIBUTES: &str = ".gitattributes";

/// This many paths fit on any command line.
const PATHS_PER_COMMAND: usize = 200;

/// The result of one run of `git merge-tree`.
struct MergeRun {
    result: Merge,
    /// The files that both sides have changed. Attributes affect no others.
    merged_files: Vec<PathBuf>,
}

impl Repo {
    /// Merges `theirs` into `ours` in memory, and returns the tree or the files that conflict. If
    /// git had to merge the content of a file, it merges again under the `.gitattributes` of `ours`
    /// and the user's merge drivers.
    pub fn merge(&self, ours: &Oid, theirs: &Oid) -> Result<Merge> {
        let scratch = self.git.process_dir()?.temp_dir()?;
        let without_attributes = self.run_merge_tree(scratch.path(), ours, theirs)?;
        let folders = folders_above(&without_attributes.merged_files);
        if folders.is_empty() {
            return Ok(without_attributes.result);
        }
        let has_attributes = self.write_attributes(ours, &folders, scratch.path())?;
        let has_drivers = !self.config()?.subsections("merge", "driver").is_empty();
        if has_drivers {
            self.link_checkout(&folders, scratch.path())?;
        } else if !has_attributes {
            return Ok(without_attributes.result);
        }
        Ok(self.run_merge_tree(scratch.path(), ours, theirs)?.result)
    }

    /// Returns the tree of `onto` with the change from `base` to its child `head`, and nothing else
    /// of their history.
    pub fn apply_change(&self, base: &Oid, head: &Oid, onto: &Oid) -> Result<Merge> {
        if base == onto {
            return Ok(Merge::Clean(self.git.tree_of(head)?));
        }
        // Before git 2.40, `merge-tree` cannot be told the merge base. A copy of `onto` whose only
        // parent is `base` leaves it no other. Only the merge reads the copy, so it is not kept.
        let tree = Oid::new(format!("{onto}^{{tree}}"));
        let copy = self
            .git
            .commit_tree_command(&tree, &[base], "target")?
            .with_orc_identity()
            .oid()?;
        self.merge(&copy, head)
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
    /// apply. Beside the result, it returns the files that git's messages name.
    fn run_merge_tree(&self, folder: &Path, ours: &Oid, theirs: &Oid) -> Result<MergeRun> {
        let git = self.git.for_tree(self.git_dir(), folder);
        let output = git
            .command(["merge-tree", "--write-tree", "--name-only"])
            .args(["--messages", "-z"])
            .args([ours, theirs])
            .unset("GIT_ATTR_SOURCE")
            .setting("attr.tree=")
            .writing_objects()?
            .expecting(&[0, 1])?;
        // An unknown commit also exits with 1, but prints no tree.
        let Some(printed) = MergeTreeOutput::parse(&output.stdout) else {
            return Err(self.git.failure("merge-tree", &output.stderr));
        };
        let result = if output.code == Some(0) {
            Merge::Clean(printed.tree)
        } else {
            Merge::Conflict(printed.conflicts)
        };
        Ok(MergeRun {
            result,
            merged_files: printed.merged_files,
        })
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

/// The output of `git merge-tree --write-tree --name-only --messages -z`.
struct MergeTreeOutput {
    tree: Oid,
    conflicts: Vec<String>,
    merged_files: Vec<PathBuf>,
}

impl MergeTreeOutput {
    /// Parses the tree, the files that conflict, an empty field, and then git's messages.
    fn parse(output: &[u8]) -> Option<Self> {
        let text = |field: &[u8]| String::from_utf8_lossy(field).into_owned();
        let mut fields = output.split(|byte| *byte == 0);
        let tree = text(fields.next()?);
        if tree.is_empty() {
            return None;
        }
        let conflicts = fields
            .by_ref()
            .take_while(|field| !field.is_empty())
            .map(text)
            .collect();
        // Each message is a number of paths, those paths, its kind, and its text.
        let mut merged_files = Vec::new();
        while let Some(field) = fields.next()
            && let Ok(path_count) = text(field).parse()
        {
            merged_files.extend(fields.by_ref().take(path_count).map(to_path));
            let _kind = fields.next();
            let _text = fields.next();
        }
        Some(Self {
            tree: tree.into(),
            conflicts,
            merged_files,
        })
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_messages_name_the_files_that_were_merged() {
        let fields = [
            "abc",
            "x",
            "",
            "1",
            "d/y",
            "Auto-merging",
            "text",
            "1",
            "x",
            "CONFLICT",
            "text",
            "",
        ];
        let output = MergeTreeOutput::parse(fields.join("\0").as_bytes()).unwrap();
        assert_eq!(output.tree.as_str(), "abc");
        assert_eq!(output.conflicts, ["x"]);
        assert_eq!(output.merged_files, [Path::new("d/y"), Path::new("x")]);
        assert!(MergeTreeOutput::parse(b"").is_none());
    }
}
