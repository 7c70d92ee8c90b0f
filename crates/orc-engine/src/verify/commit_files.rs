//! Lets the pure rules of `orc_ecosystem` read the files of a commit.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use orc_ecosystem::suite::{Blobs, File, Files, Tree};
use orc_git::{Entry, Repo};
use orc_model::error::Result;
use orc_model::names::Oid;

pub struct CommitFiles<'a> {
    repo: &'a Repo,
    pub files: Files,
}

impl<'a> CommitFiles<'a> {
    pub fn list(repo: &'a Repo, commit: &Oid) -> Result<Self> {
        let entries = repo.git.entries(commit)?.into_iter();
        let files = entries.map(|entry| (path_as_text(&entry.path), file_of(entry)));
        Ok(Self {
            repo,
            files: files.collect(),
        })
    }

    /// Returns the answer to a question about the files and their contents.
    pub fn ask<T>(&self, question: impl Fn(Tree) -> T) -> Result<T> {
        let files = &self.files;
        with_blobs(self.repo, |blobs| question(Tree { files, blobs }))
    }
}

/// Asks `question` until it has had every content that it wants. Each round starts git once.
pub fn with_blobs<T>(repo: &Repo, question: impl Fn(&Blobs) -> T) -> Result<T> {
    let mut blobs = Blobs::default();
    loop {
        let answer = question(&blobs);
        let missing = blobs.take_missing();
        if missing.is_empty() {
            return Ok(answer);
        }
        let mut contents = repo
            .blob_contents(&missing.iter().collect::<Vec<_>>())?
            .into_iter();
        for id in missing {
            blobs.insert(id, contents.next().unwrap_or_default());
        }
    }
}

pub fn file_of(entry: Entry) -> File {
    File {
        mode: entry.mode,
        id: entry.oid,
    }
}

/// Writes the bytes of a path that are not UTF-8 as escapes, so that different paths stay different.
pub fn path_as_text(path: &Path) -> String {
    if let Some(text) = path.to_str().filter(|text| !text.contains('\\')) {
        return text.into();
    }
    let mut text = String::new();
    for chunk in path.as_os_str().as_bytes().utf8_chunks() {
        text += &chunk.valid().replace('\\', "\\\\");
        text += &chunk.invalid().escape_ascii().to_string();
    }
    text
}
