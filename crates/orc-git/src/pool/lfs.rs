//! Keeps a filter that may run a script of the tree from writing to the repo's Git LFS store.
//!
//! Git LFS is a filter too, and runs in the same sandbox. So where there is another filter, a
//! control directory gets a store of its own, and orc copies from it only what it has verified.

use std::io::{self, Read, Write};
use std::path::Path;

use orc_model::error::Result;
use orc_sys::files;
use orc_sys::files::IoContext;
use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use crate::{Git, Repo};

impl Repo {
    /// Returns whether git may run anything but Git LFS itself while it filters a file.
    pub(super) fn has_filter_besides_lfs(&self) -> Result<bool> {
        let is_other = |(key, command): (&str, &str)| {
            let is_command = [".clean", ".smudge", ".process"]
                .iter()
                .any(|name| key.ends_with(name));
            let is_lfs = key.starts_with("filter.lfs.") && command.starts_with("git-lfs ");
            is_command && !is_lfs
        };
        Ok(self.config()?.entries().any(is_other))
    }

    /// Copies the files in the own store of `control` that the repo's store lacks.
    pub(super) fn import_lfs_files(&self, control: &Git) -> Result<()> {
        if !control.has_own_lfs_store() {
            return Ok(());
        }
        let store = self.lfs_storage()?.join("objects");
        let mut pending = vec![control.dir().join("lfs/objects")];
        while let Some(path) = pending.pop() {
            if files::is_plain_folder(control.dir(), &path) {
                pending.extend(files::children(&path));
                continue;
            }
            // A file is named after the SHA-256 of its content, and lies below the first digits.
            let name = files::file_name(&path);
            if name.len() != 64 || !name.bytes().all(|byte| byte.is_ascii_hexdigit()) {
                continue;
            }
            let folder = store.join(&name[..2]).join(&name[2..4]);
            if !folder.join(&name).exists()
                && let Ok(file) = files::open_plain(control.dir(), &path)
            {
                files::create_dir(&folder)?;
                copy_if_intact(file, &folder, &name).at("write in", &folder)?;
            }
        }
        Ok(())
    }
}

/// Copies `source` to `folder` under the name `digest`, if that is the digest of its content.
fn copy_if_intact(mut source: std::fs::File, folder: &Path, digest: &str) -> io::Result<()> {
    let mut copy = NamedTempFile::new_in(folder)?;
    let mut hasher = Sha256::new();
    let mut buffer = vec![0; 64 << 10];
    loop {
        let length = source.read(&mut buffer)?;
        if length == 0 {
            break;
        }
        hasher.update(&buffer[..length]);
        copy.write_all(&buffer[..length])?;
    }
    if hex::encode(hasher.finalize()) == digest {
        copy.persist(folder.join(digest))?;
    }
    Ok(())
}
