//! Compares two commits, and applies a patch to one in memory.

use std::collections::HashMap;
use std::path::PathBuf;

use orc_model::error::Result;
use orc_model::names::Oid;

use crate::objects::{Changed, parse_changes};
use crate::parse::{is_object_id, nul_fields, to_path};
use crate::{Git, Repo};

/// A longer list of changes is not cached.
const MAX_CACHED_CHANGES: usize = 200;

impl Git {
    /// Returns the files that differ between two commits or trees. A rename counts as two changes.
    pub fn changes(&self, from: &Oid, to: &Oid) -> Result<Vec<Changed>> {
        let key = [from, to].map(|side| self.cached_tree(side).unwrap_or_else(|| side.clone()));
        if let Some(changes) = self.cache.changes.get(&key) {
            return Ok(changes);
        }
        let listing = self
            .command(["diff-tree", "-r", "-z", "--no-renames"])
            .arg("--ignore-submodules=none")
            .args([from, to])
            .bytes()?;
        let changes = parse_changes(&listing);
        if changes.len() <= MAX_CACHED_CHANGES && key.iter().all(|side| is_object_id(side.as_str()))
        {
            self.cache.changes.insert(key, changes.clone());
        }
        Ok(changes)
    }
}

impl Repo {
    /// Returns the unified diff between two commits.
    ///
    /// Nothing in the change can hide a part of it: neither `.gitmodules`, nor an attribute, nor a
    /// NUL in a script. A file is shown as binary only if its diff is not UTF-8.
    pub fn diff(&self, from: &Oid, to: &Oid) -> Result<Vec<u8>> {
        let diff_tree = || {
            self.git
                .command(["diff-tree", "-r", "-p", "-M", "--no-color"])
                .args(["--no-ext-diff", "--ignore-submodules=none"])
        };
        let usual = diff_tree().args([from, to]).bytes()?;
        let has_binary_files = usual
            .split(|byte| *byte == b'\n')
            .any(|line| line.starts_with(b"Binary files "));
        if !has_binary_files {
            return Ok(usual);
        }
        let as_text = diff_tree().arg("--text").args([from, to]).bytes()?;
        let mut diff = Vec::new();
        for (usual, as_text) in split_by_file(&usual)
            .into_iter()
            .zip(split_by_file(&as_text))
        {
            let is_readable = str::from_utf8(&as_text).is_ok();
            diff.extend(if is_readable { as_text } else { usual });
        }
        Ok(diff)
    }

    /// Maps the new path of each file that was renamed between two commits to its old path.
    pub fn renames(&self, from: &Oid, to: &Oid) -> Result<HashMap<PathBuf, PathBuf>> {
        let listing = self
            .git
            .command(["diff-tree", "-r", "-z", "-M"])
            .args(["--name-status", "--diff-filter=R"])
            .args([from, to])
            .bytes()?;
        // Each rename is a status, the old path and the new path.
        let fields: Vec<_> = nul_fields(&listing).collect();
        Ok(fields
            .chunks_exact(3)
            .map(|rename| (to_path(rename[2]), to_path(rename[1])))
            .collect())
    }

    /// Returns each changed file with the sum of its added and deleted lines. A binary file has 0.
    pub fn line_counts(&self, from: &Oid, to: &Oid) -> Result<Vec<(String, u32)>> {
        let listing = self
            .git
            .command(["diff-tree", "-r", "-M", "--numstat", "-z"])
            .args([from, to])
            .bytes()?;
        Ok(parse_numstat(&listing))
    }

    /// Returns the tree of `commit` with a unified diff applied.
    pub fn apply(&self, commit: &Oid, diff: &[u8]) -> Result<Oid> {
        let folder = self.git.process_dir()?.temp_dir()?;
        let index = folder.path().join("index");
        let command = |args: &[&str]| self.git.command(args).index_file(&index).writing_objects();
        let apply_with = |flag| {
            command(&["apply", "--cached", "--whitespace=nowarn", flag])?
                .stdin(diff)
                .run()
        };
        command(&["read-tree", commit.as_str()])?.run()?;
        if apply_with("--quiet").is_err() {
            // Models miscount the lines of a hunk far more often than they get its content wrong.
            apply_with("--recount")?;
        }
        command(&["write-tree"])?.oid()
    }
}

/// Splits a unified diff into one part for each file.
fn split_by_file(diff: &[u8]) -> Vec<Vec<u8>> {
    let mut files: Vec<Vec<u8>> = Vec::new();
    for line in diff.split_inclusive(|byte| *byte == b'\n') {
        match files.last_mut() {
            Some(file) if !line.starts_with(b"diff --git ") => file.extend(line),
            _ => files.push(line.into()),
        }
    }
    files
}

/// Parses the output of `--numstat -z`, whose records are `<added> TAB <deleted> TAB <path>`.
fn parse_numstat(listing: &[u8]) -> Vec<(String, u32)> {
    let mut fields = nul_fields(listing).map(String::from_utf8_lossy);
    let mut counts = Vec::new();
    while let Some(record) = fields.next() {
        let mut columns = record.splitn(3, '\t');
        let added: u32 = columns.next().unwrap_or_default().parse().unwrap_or(0);
        let deleted: u32 = columns.next().unwrap_or_default().parse().unwrap_or(0);
        let path = match columns.next() {
            // A rename has its old and its new name in the next two fields.
            None | Some("") => fields.nth(1).unwrap_or_default().into_owned(),
            Some(path) => path.to_owned(),
        };
        counts.push((path, added + deleted));
    }
    counts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_counted_for_plain_binary_and_renamed_files() {
        let counts = parse_numstat(b"1\t2\ta\0-\t-\tlogo\x004\t0\t\0old\0new\0");
        assert_eq!(
            counts,
            [("a".into(), 3), ("logo".into(), 0), ("new".into(), 4)]
        );
    }

    #[test]
    fn a_header_inside_a_hunk_starts_no_file() {
        let files = split_by_file(b"diff --git a\n+diff --git x\ndiff --git b\n");
        assert_eq!(
            files,
            [&b"diff --git a\n+diff --git x\n"[..], b"diff --git b\n"]
        );
    }
}
