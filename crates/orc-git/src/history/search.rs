//! Searches the files of a commit for a text.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::PathBuf;

use orc_model::error::Result;
use orc_model::names::Oid;

use crate::Repo;
use crate::cache::Search;
use crate::parse::{nul_fields, one_per_line, to_path};

/// With more candidates than this, the whole commit is searched again.
const MAX_CANDIDATES: usize = 200;
const MAX_FILES_READ: usize = 200;

impl Repo {
    /// Returns those of `secrets` that some file of a commit holds.
    pub fn secrets_in(&self, commit: &Oid, secrets: &[&str]) -> Result<HashSet<String>> {
        let flags = [
            "--text",
            "-h",
            "--only-matching",
            "--no-line-number",
            "--no-column",
        ];
        let matches = self.grep_for_secrets(commit, &flags, secrets)?;
        Ok(matches.lines().map(str::to_owned).collect())
    }

    /// Returns the files of a commit that hold `secret`.
    pub fn files_with_secret(&self, commit: &Oid, secret: &str) -> Result<Vec<String>> {
        let listing = self.grep_for_secrets(commit, &["--files-with-matches", "-z"], &[secret])?;
        Ok(listing
            .split('\0')
            .filter_map(|found| found.split_once(':'))
            .map(|(_commit, path)| path.to_owned())
            .collect())
    }

    /// Runs `git grep`, and passes `secrets` on stdin, where no other process sees them.
    fn grep_for_secrets(&self, commit: &Oid, flags: &[&str], secrets: &[&str]) -> Result<String> {
        if secrets.is_empty() {
            return Ok(String::new());
        }
        let output = self
            .git
            .command(["grep", "--no-color", "--fixed-strings", "-f", "-"])
            .args(flags)
            .args([commit.as_str(), "--"])
            .stdin(one_per_line(secrets))
            .optional_text()?;
        Ok(output.unwrap_or_default())
    }

    /// Returns the contents of the text files in `commit` that hold `text`.
    pub fn texts_containing(&self, commit: &Oid, text: &'static str) -> Result<Vec<String>> {
        let files = self.cached_search(commit, text)?;
        let mut contents = Vec::new();
        for file in files.iter().take(MAX_FILES_READ) {
            let mut blob = OsString::from(format!("{commit}:"));
            blob.push(file);
            let content = self.git.command(["cat-file", "blob"]).arg(blob).bytes()?;
            contents.push(String::from_utf8_lossy(&content).into_owned());
        }
        Ok(contents)
    }

    /// Returns the text files that hold `text`, and reuses the last search where it can.
    fn cached_search(&self, commit: &Oid, text: &'static str) -> Result<Vec<PathBuf>> {
        // The lock is held throughout, so that workers that end together share one pass.
        let mut last_search = self.git.cache.last_search.lock();
        let candidates = match last_search.take() {
            Some(earlier) if earlier.text == text => self.files_that_can_match(earlier, commit),
            _ => None,
        };
        let matching_files = match candidates {
            Some(candidates) if candidates.is_empty() => Vec::new(),
            Some(candidates) => self.grep_text_files(commit, text, &candidates)?,
            None => self.grep_text_files(commit, text, &[])?,
        };
        *last_search = Some(Search {
            commit: commit.clone(),
            text,
            matching_files: matching_files.clone(),
        });
        Ok(matching_files)
    }

    /// Returns the only files of `commit` that can match after an earlier search, or `None` if all
    /// files have to be searched.
    fn files_that_can_match(&self, earlier: Search, commit: &Oid) -> Option<Vec<PathBuf>> {
        let mut candidates = earlier.matching_files;
        if earlier.commit != *commit {
            let changes = self.git.changes(&earlier.commit, commit).ok()?;
            candidates.extend(changes.into_iter().map(|change| change.path));
        }
        if candidates.len() > MAX_CANDIDATES {
            return None;
        }
        Some(candidates)
    }

    /// Searches `files`, or all files if that list is empty.
    fn grep_text_files(&self, commit: &Oid, text: &str, files: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let output = self
            .git
            .command(["grep", "-l", "-z", "-I", "-F", "--no-color"])
            .args(["--no-recurse-submodules", "--full-name"])
            .args(["-e", text, commit.as_str(), "--"])
            .args(files)
            .literal_pathspecs()
            .expecting(&[0, 1])?;
        let prefix = format!("{commit}:");
        Ok(nul_fields(&output.stdout)
            .filter_map(|name| name.strip_prefix(prefix.as_bytes()))
            .map(to_path)
            .collect())
    }
}
