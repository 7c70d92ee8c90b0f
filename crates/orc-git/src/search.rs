//! Searches the files of a commit for a text.

use std::path::PathBuf;

use orc_model::error::Result;
use orc_model::names::Oid;

use crate::Repo;
use crate::command::{fields, path};

/// With more changed files than this, the whole commit is searched again.
const MAX_CHANGES: usize = 200;
const MAX_FILES_READ: usize = 200;

/// The outcome of a search, from which that of the next commit follows without another pass over all files.
#[derive(Debug)]
pub struct Search {
    commit: Oid,
    text: &'static str,
    found: Vec<PathBuf>,
}

impl Repo {
    /// The contents of the text files in `commit` that hold `text`.
    pub fn texts_containing(&self, commit: &Oid, text: &'static str) -> Result<Vec<String>> {
        let mut texts = Vec::new();
        for file in self
            .files_containing(commit, text)?
            .iter()
            .take(MAX_FILES_READ)
        {
            let mut name = std::ffi::OsString::from(format!("{commit}:"));
            name.push(file);
            let content = self.git.command(["cat-file", "blob"]).arg(name).bytes()?;
            texts.push(String::from_utf8_lossy(&content).into_owned());
        }
        Ok(texts)
    }

    fn files_containing(&self, commit: &Oid, text: &'static str) -> Result<Vec<PathBuf>> {
        // The lock is held throughout, so that workers who end together share one pass.
        let mut last = self.git.known.search.lock();
        let earlier = last.take().filter(|earlier| earlier.text == text);
        let found = match earlier.and_then(|earlier| self.candidates(earlier, commit)) {
            Some(candidates) if candidates.is_empty() => candidates,
            Some(candidates) => self.grep(commit, text, &candidates)?,
            None => self.grep(commit, text, &[])?,
        };
        *last = Some(Search {
            commit: commit.clone(),
            text,
            found: found.clone(),
        });
        Ok(found)
    }

    /// The only files of `commit` that can match, given an earlier search. `None` if any file may.
    fn candidates(&self, earlier: Search, commit: &Oid) -> Option<Vec<PathBuf>> {
        let mut candidates = earlier.found;
        if earlier.commit != *commit {
            let changes = self.git.changes(&earlier.commit, commit).ok()?;
            candidates.extend(changes.into_iter().map(|change| change.path));
        }
        if candidates.len() <= MAX_CHANGES {
            Some(candidates)
        } else {
            None
        }
    }

    /// Searches `files`, or all files if none is named.
    fn grep(&self, commit: &Oid, text: &str, files: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let flags = [
            "-l",
            "-z",
            "-I",
            "-F",
            "--no-color",
            "--no-recurse-submodules",
            "--full-name",
        ];
        let command =
            self.git
                .command(["grep"])
                .args(flags)
                .args(["-e", text, commit.as_str(), "--"]);
        let output = command
            .args(files)
            .env("GIT_LITERAL_PATHSPECS", "1")
            .expecting(&[0, 1])?;
        let prefix = format!("{commit}:");
        Ok(fields(&output.stdout)
            .filter_map(|name| name.strip_prefix(prefix.as_bytes()))
            .map(path)
            .collect())
    }
}
