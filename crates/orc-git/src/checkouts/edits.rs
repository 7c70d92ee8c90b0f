//! Lists and saves a person's uncommitted edits, including those that git has been told to
//! overlook.

use std::collections::BTreeSet;
use std::path::PathBuf;

use orc_model::error::Result;
use orc_model::names::Oid;
use orc_sys::files;
use orc_sys::files::IoContext;
use tempfile::TempDir;

use super::checkout::Checkout;
use crate::Git;
use crate::parse::{FileRecord, file_records, nul_fields, status_path, to_path};
use crate::run::GitCommand;

pub(super) struct IndexEntry {
    pub path: PathBuf,
    pub is_submodule: bool,
    assume_unchanged: bool,
    skip_worktree: bool,
}

impl IndexEntry {
    /// Parses a record of `git ls-files -v --stage`. Its tag is `S` for skip-worktree, and is in
    /// lower case for assume-unchanged.
    fn parse(record: FileRecord) -> Option<Self> {
        let [tag, mode, ..] = record.words[..] else {
            return None;
        };
        Some(Self {
            path: record.path,
            is_submodule: mode == "160000",
            assume_unchanged: tag.starts_with(|letter: char| letter.is_ascii_lowercase()),
            skip_worktree: tag.eq_ignore_ascii_case("s"),
        })
    }
}

/// A temporary copy of an index, which orc is free to change.
struct ScratchIndex<'a> {
    git: &'a Git,
    folder: TempDir,
}

impl<'a> ScratchIndex<'a> {
    /// Copies the index, and clears the flags that hide an edit. What a sparse checkout leaves out
    /// stays flagged, or it would look deleted.
    fn without_hiding_flags(git: &'a Git) -> Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix("orc-index-")
            .tempdir_in(git.dir())
            .at("write in", git.dir())?;
        let original = git.dir().join("index");
        if original.exists() {
            files::copy(&original, &folder.path().join("index"))?;
        }
        let mut assumed = Vec::new();
        let mut skipped = Vec::new();
        for entry in git.index_entries()? {
            if entry.assume_unchanged {
                assumed.push(entry.path.clone());
            }
            if entry.skip_worktree && git.folder().join(&entry.path).symlink_metadata().is_ok() {
                skipped.push(entry.path);
            }
        }
        let index = Self { git, folder };
        index.update("--no-assume-unchanged", &assumed)?;
        index.update("--no-skip-worktree", &skipped)?;
        Ok(index)
    }

    /// Starts to build a command that works on the scratch index, with the settings turned off that
    /// would hide edits again or write outside that one file.
    fn command(&self, args: &[&str]) -> GitCommand<'a> {
        self.git
            .command(args)
            .index_file(self.folder.path().join("index"))
            .setting("core.sparseCheckout=false")
            .setting("core.ignoreStat=false")
            .setting("core.splitIndex=false")
    }

    /// Runs `git update-index` with `flag` on `paths`, in the scratch index.
    fn update(&self, flag: &str, paths: &[PathBuf]) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        self.command(&["update-index", flag, "-z", "--stdin"])
            .stdin_paths(paths)
            .run()
    }

    /// Removes `paths` from the scratch index, and returns the tree of what is left.
    fn write_tree_without(&self, paths: &[PathBuf]) -> Result<Oid> {
        self.update("--force-remove", paths)?;
        self.command(&["write-tree"]).writing_objects()?.oid()
    }
}

impl Git {
    pub(super) fn index_entries(&self) -> Result<Vec<IndexEntry>> {
        let listing = self.command(["ls-files", "-z", "-v", "--stage"]).bytes()?;
        Ok(file_records(&listing)
            .filter_map(IndexEntry::parse)
            .collect())
    }

    /// Returns the paths that `git status` shows, without phantom edits and included files.
    pub(crate) fn edits(&self) -> Result<Vec<String>> {
        self.edits_shown_by(self.command(["status"]))
    }

    /// Works like `edits`, but on a copy of the index in which no flag hides an edit.
    pub(super) fn every_edit(&self) -> Result<Vec<String>> {
        let index = ScratchIndex::without_hiding_flags(self)?;
        self.edits_shown_by(index.command(&["status"]))
    }

    /// Returns the included files that this worktree was given, and the output of its `setup`.
    fn files_from_orc(&self) -> Result<BTreeSet<PathBuf>> {
        let mut paths: BTreeSet<PathBuf> = self.included_copies()?.into_keys().collect();
        paths.extend(self.setup_output()?.into_keys());
        Ok(paths)
    }

    /// Runs a `git status` command, and returns its paths without phantom edits and the files that
    /// orc has put there.
    fn edits_shown_by(&self, status: GitCommand) -> Result<Vec<String>> {
        let included = self.files_from_orc()?;
        // A folder of nothing but such files is no edit, and only a full listing shows that.
        let untracked = if included.is_empty() {
            "--untracked-files=normal"
        } else {
            "--untracked-files=all"
        };
        let listing = status
            .args(["--porcelain", "-z", "--no-renames", untracked])
            .arg("--ignore-submodules=none")
            .bytes()?;
        let mut edits = Vec::new();
        for entry in self.real_edits(&listing)? {
            let Some(path) = status_path(entry) else {
                continue;
            };
            let is_included = entry.starts_with(b"?? ") && included.contains(&path);
            if !is_included {
                edits.push(path.to_string_lossy().into_owned());
            }
        }
        Ok(edits)
    }
}

impl Checkout {
    /// Returns the files with edits that are not committed, including untracked files.
    pub fn edits(&self) -> Result<Vec<String>> {
        self.git.edits()
    }

    /// Returns the [`edits`](Self::edits), and also those under skip-worktree or assume-unchanged.
    pub fn every_edit(&self) -> Result<Vec<String>> {
        self.git.every_edit()
    }

    /// Returns the ignored files. A folder that is ignored as a whole is listed without its files.
    pub fn ignored_files(&self) -> Result<Vec<PathBuf>> {
        let listing = self
            .git
            .command(["status", "--porcelain", "-z", "--ignored=matching"])
            .args(["--untracked-files=normal", "--no-renames"])
            .arg("--ignore-submodules=all")
            .bytes()?;
        // Collecting the components drops the slash at the end of a folder.
        Ok(nul_fields(&listing)
            .filter_map(|entry| entry.strip_prefix(b"!! "))
            .map(|path| to_path(path).components().collect())
            .collect())
    }

    /// Creates a commit of the files as they are. Its parents are `HEAD` and, if anything is
    /// staged, a commit of that. The index is not touched.
    pub fn snapshot(&self, message: &str) -> Result<Oid> {
        let git = &self.git;
        let index = ScratchIndex::without_hiding_flags(git)?;
        let head = git.resolve("HEAD")?;
        let included = self.uncommitted_files_from_orc(head.as_ref())?;
        let has_index = git.dir().join("index").exists();
        // An index in the middle of a conflict has no tree.
        let staged_tree = index.write_tree_without(&included).ok();

        let mut parents = Vec::new();
        if let Some(head) = &head {
            parents.push(head.clone());
            if has_index
                && let Some(tree) = staged_tree
                && tree != git.tree_of(head)?
            {
                parents.push(git.scratch_commit(&tree, &[head], "Staged changes")?);
            }
        }
        index.command(&["add", "--all"]).writing_objects()?.run()?;
        let tree = index.write_tree_without(&included)?;
        git.scratch_commit(&tree, &Vec::from_iter(&parents), message)
    }

    /// Returns the files that orc has put in this worktree and `head` does not have.
    fn uncommitted_files_from_orc(&self, head: Option<&Oid>) -> Result<Vec<PathBuf>> {
        let mut included = self.git.files_from_orc()?;
        if !included.is_empty()
            && let Some(head) = head
        {
            for entry in self.git.entries(head)? {
                included.remove(&entry.path);
            }
        }
        Ok(Vec::from_iter(included))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_tag_of_an_index_entry_gives_both_flags() {
        let listing = b"H 160000 a 0\tlib\0h 100644 a 0\tb\0S 100644 a 0\tc\0s 100644 a 0\td\0";
        let entries: Vec<_> = file_records(listing)
            .filter_map(IndexEntry::parse)
            .collect();
        let flags: Vec<_> = entries
            .iter()
            .map(|entry| (entry.assume_unchanged, entry.skip_worktree))
            .collect();
        assert_eq!(
            flags,
            [(false, false), (true, false), (false, true), (true, true)]
        );
        assert!(entries[0].is_submodule);
    }
}
