//! Sees and saves a person's uncommitted edits, those that git has been told to overlook included.

use std::path::{Path, PathBuf};

use orc_model::error::Result;
use orc_model::names::Oid;
use orc_sys::files;
use orc_sys::files::IoContext;
use tempfile::TempDir;

use crate::command::{GitCommand, fields, path};
use crate::{Checkout, Git};

pub(super) struct IndexEntry {
    pub path: PathBuf,
    pub is_submodule: bool,
    assumed_unchanged: bool,
    skipped: bool,
}

/// A copy of an index, free to change.
pub(super) struct Scratch(TempDir);

impl Scratch {
    fn command<'a>(&self, git: &'a Git, args: &[&str]) -> GitCommand<'a> {
        let command = git
            .command(args)
            .env("GIT_INDEX_FILE", self.0.path().join("index"));
        command
            .setting("core.sparseCheckout=false")
            .setting("core.ignoreStat=false")
            .setting("core.splitIndex=false")
    }
}

impl Git {
    pub(super) fn index_entries(&self) -> Result<Vec<IndexEntry>> {
        let listed = self.command(["ls-files", "-z", "-v", "--stage"]).bytes()?;
        let entry = |field: &[u8]| {
            let tab = field.iter().position(|byte| *byte == b'\t')?;
            Some(IndexEntry {
                path: path(&field[tab + 1..]),
                is_submodule: field.get(2..8)? == b"160000",
                assumed_unchanged: field[0].is_ascii_lowercase(),
                skipped: field[0].eq_ignore_ascii_case(&b's'),
            })
        };
        Ok(fields(&listed).filter_map(entry).collect())
    }

    /// The index without the flags that hide an edit. What a sparse checkout leaves out stays flagged, or it would
    /// look deleted.
    fn unveiled_index(&self) -> Result<Scratch> {
        let folder = tempfile::Builder::new()
            .prefix("orc-index-")
            .tempdir_in(self.dir());
        let (scratch, own) = (
            Scratch(folder.at("write in", self.dir())?),
            self.dir().join("index"),
        );
        if own.exists() {
            files::copy(&own, &scratch.0.path().join("index"))?;
        }
        let entries = self.index_entries()?;
        let is_there =
            |entry: &IndexEntry| self.folder().join(&entry.path).symlink_metadata().is_ok();
        let assumed: Vec<_> = entries
            .iter()
            .filter(|entry| entry.assumed_unchanged)
            .collect();
        let skipped: Vec<_> = entries
            .iter()
            .filter(|entry| entry.skipped && is_there(entry))
            .collect();
        for (flag, entries) in [
            ("--no-assume-unchanged", assumed),
            ("--no-skip-worktree", skipped),
        ] {
            if !entries.is_empty() {
                let update = scratch.command(self, &["update-index", flag, "-z", "--stdin"]);
                update
                    .paths(entries.iter().map(|entry| &entry.path))
                    .run()?;
            }
        }
        Ok(scratch)
    }

    pub(super) fn edits(&self, index: Option<&Scratch>) -> Result<Vec<String>> {
        let included = self.included_copies()?;
        // A folder of nothing but included files is no edit, and only a full listing shows that.
        let untracked = if included.is_empty() {
            "--untracked-files=normal"
        } else {
            "--untracked-files=all"
        };
        let args = [
            "status",
            "--porcelain",
            "-z",
            "--no-renames",
            untracked,
            "--ignore-submodules=none",
        ];
        let listed = index
            .map_or_else(|| self.command(args), |index| index.command(self, &args))
            .bytes()?;
        let is_included = |field: &&[u8]| {
            field
                .strip_prefix(b"?? ")
                .is_some_and(|f| included.contains_key(&path(f)))
        };
        let edits = self
            .real_edits(&listed)?
            .into_iter()
            .filter(|field| !is_included(field));
        let edits = edits.filter_map(|field| field.get(3..));
        Ok(edits
            .map(|path| String::from_utf8_lossy(path).into())
            .collect())
    }

    pub(super) fn every_edit(&self) -> Result<Vec<String>> {
        self.edits(Some(&self.unveiled_index()?))
    }
}

impl Checkout {
    /// The files with edits that are not committed, untracked ones included.
    pub fn edits(&self) -> Result<Vec<String>> {
        self.git.edits(None)
    }

    /// Like [`edits`](Self::edits), and also those under skip-worktree or assume-unchanged.
    pub fn every_edit(&self) -> Result<Vec<String>> {
        self.git.every_edit()
    }

    /// A commit of the files as they are, on top of `HEAD` and of what is staged. The index is not touched.
    pub fn snapshot(&self, message: &str) -> Result<Oid> {
        let (git, index) = (&self.git, self.git.unveiled_index()?);
        let head = git.resolve("HEAD")?;
        let mut included: Vec<PathBuf> = git.included_copies()?.into_keys().collect();
        if let Some(head) = head.as_ref().filter(|_| !included.is_empty()) {
            let committed = git.entries(head)?;
            included.retain(|path| committed.iter().all(|entry| entry.path != *path));
        }
        let write_tree = || {
            if !included.is_empty() {
                let unstage =
                    index.command(git, &["update-index", "--force-remove", "-z", "--stdin"]);
                unstage.paths(included.iter().map(Path::new)).run()?;
            }
            index.command(git, &["write-tree"]).writing_objects()?.oid()
        };
        let mut parents: Vec<Oid> = head.iter().cloned().collect();
        // An index in the middle of a conflict has no tree.
        if let (true, Ok(staged), Some(head)) =
            (git.dir().join("index").exists(), write_tree(), &head)
            && staged != git.tree_of(head)?
        {
            parents.push(git.scratch_commit(&staged, &[head], "Staged changes")?);
        }
        index
            .command(git, &["add", "--all"])
            .writing_objects()?
            .run()?;
        git.scratch_commit(&write_tree()?, &parents.iter().collect::<Vec<_>>(), message)
    }
}
