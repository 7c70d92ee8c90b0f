//! Tells a real edit from a file that git only takes for edited.
//!
//! A blob that was committed with CRLF before `.gitattributes` said `eol=lf` is checked out as it
//! is, but reads back with LF. Git then shows a change that nobody made, and that no `git checkout`
//! undoes. A filter can do the same.

use std::collections::HashSet;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use orc_model::error::Result;
use orc_sys::files;
use orc_sys::files::IoContext;
use sha2::{Digest, Sha256};

use crate::objects::parse_changes;
use crate::parse::{file_records, nul_fields, to_path};
use crate::{Entry, Git};

impl Git {
    /// Returns those of `paths` whose files are byte for byte what a checkout of the index writes.
    pub(crate) fn phantom_edits(&self, paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let suspects: HashSet<&PathBuf> = paths
            .iter()
            .filter(|path| self.may_be_phantom(path))
            .collect();
        if suspects.is_empty() {
            return Ok(Vec::new());
        }
        let mut entries = Vec::new();
        let listing = self.command(["ls-files", "-z", "--stage"]).bytes()?;
        for record in file_records(&listing) {
            if let [mode, blob, "0"] = record.words[..]
                && suspects.contains(&record.path)
                && let Some(entry) = Entry::new(record.path, mode, blob)
            {
                entries.push(entry);
            }
        }
        self.unedited_paths(&entries)
    }

    /// Leaves out the paths whose files are as they were checked out.
    pub(crate) fn without_phantoms(&self, mut modified: Vec<PathBuf>) -> Result<Vec<PathBuf>> {
        let phantoms: HashSet<PathBuf> = self.phantom_edits(&modified)?.into_iter().collect();
        modified.retain(|path| !phantoms.contains(path));
        Ok(modified)
    }

    /// Returns the entries of `git status --porcelain -z --no-renames` that are more than a phantom
    /// edit.
    pub(crate) fn real_edits<'a>(&self, status: &'a [u8]) -> Result<Vec<&'a [u8]>> {
        let modified_file = |entry: &[u8]| entry.strip_prefix(b" M ").map(to_path);
        let modified: Vec<PathBuf> = nul_fields(status).filter_map(modified_file).collect();
        let phantoms: HashSet<PathBuf> = self.phantom_edits(&modified)?.into_iter().collect();
        Ok(nul_fields(status)
            .filter(|entry| modified_file(entry).is_none_or(|file| !phantoms.contains(&file)))
            .collect())
    }

    /// Takes back what `git add` has staged of files that are still what the checkout of `HEAD`
    /// wrote.
    pub(crate) fn unstage_phantoms(&self) -> Result<()> {
        let flags = [
            "--cached",
            "-z",
            "--no-renames",
            "--diff-filter=M",
            "--ignore-submodules=all",
            "HEAD",
            "--",
        ];
        let mut changes = parse_changes(&self.command(["diff-index"]).args(flags).bytes()?);
        changes.retain(|change| self.may_be_phantom(&change.path));
        let old_sides: Vec<Entry> = changes
            .iter()
            .filter_map(|change| change.old.clone())
            .collect();
        let unedited: HashSet<PathBuf> = self.unedited_paths(&old_sides)?.into_iter().collect();
        changes.retain(|change| unedited.contains(&change.path));
        if changes.is_empty() {
            Ok(())
        } else {
            self.unstage_changes(&changes)
        }
    }

    /// Returns whether the file is worth comparing. Nearly every task edits files in a pooled tree,
    /// so there only those with a carriage return are compared.
    fn may_be_phantom(&self, path: &Path) -> bool {
        let Ok(mut file) = files::open_plain(self.folder(), &self.folder().join(path)) else {
            return false;
        };
        if !self.is_confined() {
            return true;
        }
        let mut buffer = vec![0; 64 << 10];
        while let Ok(count @ 1..) = file.read(&mut buffer) {
            if buffer[..count].contains(&b'\r') {
                return true;
            }
        }
        false
    }

    /// Checks `entries` out to a scratch folder, and returns the paths of those whose files in the
    /// work tree are the same.
    fn unedited_paths(&self, entries: &[Entry]) -> Result<Vec<PathBuf>> {
        if entries.is_empty() {
            return Ok(Vec::new());
        }
        let scratch = tempfile::Builder::new()
            .prefix("orc-index-")
            .tempdir_in(self.dir())
            .at("write in", self.dir())?;
        let git = |args: &[&str]| {
            let command = self.command(args).index_file(scratch.path().join("index"));
            command
                .setting("core.sparseCheckout=false")
                .setting("core.splitIndex=false")
        };
        git(&["update-index", "-z", "--index-info"])
            .stdin_paths(entries.iter().map(Entry::index_info))
            .run()?;
        let copies = scratch.path().join("files/");
        // A file that cannot be written, because its filter fails, is missing below and so counts
        // as edited.
        git(&["checkout-index", "--all", "--prefix"])
            .arg(&copies)
            .expecting(&[0, 1, 128])?;

        let mut same = Vec::new();
        for entry in entries {
            let written = fingerprint(self.dir(), &copies.join(&entry.path));
            if written.is_some()
                && written == fingerprint(self.folder(), &self.folder().join(&entry.path))
            {
                same.push(entry.path.clone());
            }
        }
        Ok(same)
    }
}

/// All that git stores of a regular file.
#[derive(PartialEq, Eq)]
struct Fingerprint {
    is_executable: bool,
    content_digest: Vec<u8>,
}

/// Returns `None` unless `path` is a regular file below `top` that can be read.
fn fingerprint(top: &Path, path: &Path) -> Option<Fingerprint> {
    let mut file = files::open_plain(top, path).ok()?;
    let is_executable = file.metadata().ok()?.mode() & 0o100 != 0;
    let mut digest = Sha256::new();
    let mut buffer = vec![0; 64 << 10];
    loop {
        let count = file.read(&mut buffer).ok()?;
        if count == 0 {
            break;
        }
        digest.update(&buffer[..count]);
    }
    Some(Fingerprint {
        is_executable,
        content_digest: digest.finalize().to_vec(),
    })
}
