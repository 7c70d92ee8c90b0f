//! Lists the files of a commit, reads many blobs at once, and edits a tree in memory.

use std::path::Path;

use orc_model::error::Result;
use orc_model::names::Oid;
use orc_model::patch_lint::TrackedFile;
use orc_sys::files::IoContext;

use crate::objects::{Entry, index_info};
use crate::parse::{FileRecord, file_records, one_per_line};
use crate::{Git, Repo};

impl Git {
    /// Returns every file of a commit.
    pub fn entries(&self, commit: &Oid) -> Result<Vec<Entry>> {
        let listing = self
            .command(["ls-tree", "-r", "-z", "--full-tree"])
            .arg(commit)
            .bytes()?;
        let entry = |record: FileRecord| match record.words[..] {
            [mode, _kind, id] => Entry::new(record.path, mode, id),
            _ => None,
        };
        Ok(file_records(&listing).filter_map(entry).collect())
    }
}

impl Repo {
    /// Returns the size of each blob, in order. A missing blob has the size 0.
    pub fn blob_sizes(&self, blobs: &[&Oid]) -> Result<Vec<u64>> {
        if blobs.is_empty() {
            return Ok(Vec::new());
        }
        let headers = self
            .git
            .command(["cat-file", "--batch-check", "--buffer"])
            .stdin(one_per_line(blobs))
            .text()?;
        Ok(headers.lines().map(size_in_header).collect())
    }

    /// Returns the content of each blob, in order. A missing blob is empty.
    pub fn blob_contents(&self, blobs: &[&Oid]) -> Result<Vec<Vec<u8>>> {
        if blobs.is_empty() {
            return Ok(Vec::new());
        }
        let output = self
            .git
            .command(["cat-file", "--batch", "--buffer"])
            .stdin(one_per_line(blobs))
            .bytes()?;
        Ok(parse_batch(&output))
    }

    /// Returns the content of a blob as text, without its final newlines.
    pub fn text_of(&self, blob: &Oid) -> Result<String> {
        self.git.command(["cat-file", "blob"]).arg(blob).text()
    }

    /// Returns every file of a commit, with its size. A submodule has the size 0.
    pub fn tracked_files(&self, commit: &Oid) -> Result<Vec<TrackedFile>> {
        let listing = self
            .git
            .command(["ls-tree", "-r", "-z", "--long", "--full-tree"])
            .arg(commit)
            .bytes()?;
        let mut files = Vec::new();
        for record in file_records(&listing) {
            let size = record.words.last().and_then(|size| size.parse().ok());
            files.push(TrackedFile {
                path: record.path.to_string_lossy().as_ref().into(),
                size: size.unwrap_or(0),
            });
        }
        Ok(files)
    }

    /// Returns the mode of the file that a commit has at `path`.
    pub fn file_mode(&self, commit: &Oid, path: &Path) -> Result<Option<u32>> {
        let record = self
            .git
            .command(["ls-tree", "--full-tree"])
            .arg(commit)
            .limited_to(&[path.into()])
            .text()?;
        let mode = record.split(' ').next().unwrap_or_default();
        Ok(u32::from_str_radix(mode, 8).ok())
    }

    /// Stores each content as a blob, byte for byte, and returns the ids in order.
    pub fn write_blobs(&self, contents: &[&[u8]]) -> Result<Vec<Oid>> {
        let mut ids = Vec::new();
        // Git takes several contents only as files, and a command line has a limited length.
        for batch in contents.chunks(200) {
            let folder = self.git.process_dir()?.temp_dir()?;
            let mut command = self.git.command(["hash-object", "-w", "--no-filters"]);
            for (number, content) in batch.iter().enumerate() {
                let file = folder.path().join(number.to_string());
                std::fs::write(&file, content).at("write", &file)?;
                command = command.arg(file);
            }
            ids.extend(command.writing_objects()?.oids()?);
        }
        Ok(ids)
    }

    /// Returns the tree of `commit` with each path set to an entry, or removed.
    pub fn edit_tree(&self, commit: &Oid, edits: &[(&Path, Option<&Entry>)]) -> Result<Oid> {
        let folder = tempfile::tempdir_in(self.git_dir()).at("write in", self.git_dir())?;
        let index = folder.path().join("index");
        let command = |args: &[&str]| self.git.command(args).index_file(&index);
        let null_id = "0".repeat(commit.as_str().len());
        let lines = edits.iter().map(|(path, entry)| match entry {
            Some(entry) => index_info(entry.mode, entry.oid.as_str(), path),
            None => index_info(0, &null_id, path),
        });
        command(&["read-tree", commit.as_str()]).run()?;
        command(&["update-index", "-z", "--index-info"])
            .stdin_paths(lines)
            .run()?;
        command(&["write-tree"]).writing_objects()?.oid()
    }
}

/// Returns the size in a header of `git cat-file --batch`, which is `<id> <type> <size>`.
fn size_in_header(header: &str) -> u64 {
    let size = header.split(' ').nth(2).unwrap_or_default();
    size.parse().unwrap_or(0)
}

/// Parses the output of `git cat-file --batch`. Each object is a header line, its content and a
/// newline. A missing object has only the header.
fn parse_batch(output: &[u8]) -> Vec<Vec<u8>> {
    let mut contents = Vec::new();
    let mut rest = output;
    while let Some(newline) = rest.iter().position(|byte| *byte == b'\n') {
        let header = String::from_utf8_lossy(&rest[..newline]);
        rest = &rest[newline + 1..];
        let size = (size_in_header(&header) as usize).min(rest.len());
        contents.push(rest[..size].to_vec());
        if !header.ends_with(" missing") {
            rest = rest.get(size + 1..).unwrap_or_default();
        }
    }
    contents
}

#[cfg(test)]
mod tests {
    use super::parse_batch;

    #[test]
    fn a_missing_or_empty_blob_keeps_its_place() {
        let contents = parse_batch(b"a blob 3\nx\ny\nb missing\nc blob 0\n\nd blob 1\nz\n");
        assert_eq!(contents, [&b"x\ny"[..], b"", b"", b"z"]);
    }
}
