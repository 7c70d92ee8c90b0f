//! Reads the sizes and the contents of many files at once, and edits a tree in memory.

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use orc_model::error::Result;
use orc_model::names::Oid;
use orc_model::patch_lint::TrackedFile;
use orc_sys::files::IoContext;
use orc_sys::process::Input;

use crate::command::{fields, path};
use crate::{Entry, Repo};

fn one_per_line(lines: impl IntoIterator<Item = impl std::fmt::Display>) -> Input {
    Input::Bytes(
        lines
            .into_iter()
            .map(|line| format!("{line}\n"))
            .collect::<String>()
            .into(),
    )
}

/// The size in a line of `git cat-file --batch`, which is `<id> <type> <size>`. A missing object has none.
fn size_in(header: &[u8]) -> u64 {
    String::from_utf8_lossy(header)
        .split(' ')
        .nth(2)
        .and_then(|size| size.parse().ok())
        .unwrap_or(0)
}

impl Repo {
    /// The size of each blob, in order.
    pub fn blob_sizes(&self, blobs: &[&Oid]) -> Result<Vec<u64>> {
        if blobs.is_empty() {
            return Ok(Vec::new());
        }
        let listed = self
            .git
            .command(["cat-file", "--batch-check", "--buffer"])
            .input(one_per_line(blobs))
            .text()?;
        Ok(listed
            .lines()
            .map(|line| size_in(line.as_bytes()))
            .collect())
    }

    /// The content of each blob, in order.
    pub fn blob_contents(&self, blobs: &[&Oid]) -> Result<Vec<Vec<u8>>> {
        if blobs.is_empty() {
            return Ok(Vec::new());
        }
        let output = self
            .git
            .command(["cat-file", "--batch", "--buffer"])
            .input(one_per_line(blobs))
            .bytes()?;
        let (mut contents, mut rest) = (Vec::new(), output.as_slice());
        while let Some(newline) = rest.iter().position(|byte| *byte == b'\n') {
            let (header, after) = (&rest[..newline], &rest[newline + 1..]);
            let size = (size_in(header) as usize).min(after.len());
            contents.push(after[..size].to_vec());
            rest = if header.ends_with(b" missing") {
                after
            } else {
                after.get(size + 1..).unwrap_or_default()
            };
        }
        Ok(contents)
    }

    /// Every file of a commit, with its size.
    pub fn tracked_files(&self, commit: &Oid) -> Result<Vec<TrackedFile>> {
        let listed = self
            .git
            .command(["ls-tree", "-r", "-z", "--long", "--full-tree"])
            .arg(commit)
            .bytes()?;
        let mut files = Vec::new();
        for field in fields(&listed).map(String::from_utf8_lossy) {
            let Some((facts, path)) = field.split_once('\t') else {
                continue;
            };
            let size = facts
                .rsplit(' ')
                .next()
                .and_then(|size| size.parse().ok())
                .unwrap_or(0);
            files.push(TrackedFile {
                path: path.into(),
                size,
            });
        }
        Ok(files)
    }

    /// The mode of the file that a commit has at `path`.
    pub fn file_mode(&self, commit: &Oid, path: &Path) -> Result<Option<u32>> {
        let listed = self
            .git
            .command(["ls-tree", "--full-tree"])
            .arg(commit)
            .among(&[path.into()])
            .text()?;
        Ok(listed
            .split(' ')
            .next()
            .and_then(|mode| u32::from_str_radix(mode, 8).ok()))
    }

    /// For each file that was renamed between two commits, its new path and its old one.
    pub fn renames(&self, from: &Oid, to: &Oid) -> Result<HashMap<PathBuf, PathBuf>> {
        let command = self.git.command([
            "diff-tree",
            "-r",
            "-z",
            "-M",
            "--name-status",
            "--diff-filter=R",
        ]);
        let listed = command.args([from, to]).bytes()?;
        let fields: Vec<_> = fields(&listed).collect();
        Ok(fields
            .chunks_exact(3)
            .map(|rename| (path(rename[2]), path(rename[1])))
            .collect())
    }

    /// Those of `texts` that some file of a commit holds. They go by stdin, where no other process sees them.
    pub fn texts_in(&self, commit: &Oid, texts: &[&str]) -> Result<HashSet<String>> {
        let flags = [
            "--text",
            "-h",
            "--only-matching",
            "--no-line-number",
            "--no-column",
        ];
        Ok(self
            .search(commit, &flags, texts)?
            .lines()
            .map(str::to_owned)
            .collect())
    }

    /// The files of a commit that hold `text`.
    pub fn files_holding(&self, commit: &Oid, text: &str) -> Result<Vec<String>> {
        let listed = self.search(commit, &["--files-with-matches", "-z"], &[text])?;
        Ok(listed
            .split('\0')
            .filter_map(|found| found.split_once(':'))
            .map(|(_, path)| path.to_owned())
            .collect())
    }

    fn search(&self, commit: &Oid, flags: &[&str], texts: &[&str]) -> Result<String> {
        if texts.is_empty() {
            return Ok(String::new());
        }
        let command = self
            .git
            .command(["grep", "--no-color", "--fixed-strings", "-f", "-"])
            .args(flags)
            .arg(commit);
        Ok(command
            .arg("--")
            .input(one_per_line(texts))
            .answer()?
            .unwrap_or_default())
    }

    /// The tree of `commit` with each path set to an entry, or removed.
    pub fn edit_tree(&self, commit: &Oid, edits: &[(&Path, Option<&Entry>)]) -> Result<Oid> {
        let folder = tempfile::tempdir_in(self.git_dir()).at("write in", self.git_dir())?;
        let git = |args: &[&str]| {
            self.git
                .command(args)
                .env("GIT_INDEX_FILE", folder.path().join("index"))
        };
        let no_object = "0".repeat(commit.as_str().len());
        let mut lines = Vec::new();
        for (path, entry) in edits {
            let (mode, oid) = entry.map_or((0, no_object.as_str()), |entry| {
                (entry.mode, entry.oid.as_str())
            });
            lines.push(
                [format!("{mode:o} {oid}\t").as_ref(), path.as_os_str()].join(OsStr::new("")),
            );
        }
        git(&["read-tree", commit.as_str()]).run()?;
        git(&["update-index", "-z", "--index-info"])
            .paths(lines)
            .run()?;
        git(&["write-tree"]).oid()
    }
}
