//! Finds out what a run of `setup` took from the trees of its slot, to tell later whether it would do the same again.
//!
//! A lock file is not all of that. An installer may copy the sources, apply patches or run a script of the repo's.

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use orc_model::config::Patterns;
use orc_sys::files;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::cache_folders::file_name;
use super::change_times::content_hash;
use super::reads::{ReadWatcher, Reads};

const MAX_SCRIPT: u64 = 64 << 10;

pub(super) struct InputWatcher {
    watcher: ReadWatcher,
    /// The kernel reports the target of a symlink that is followed, so every symlink counts as read.
    symlinks: Vec<PathBuf>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Inputs {
    reads: Reads,
    /// Paths that the command may have tested for, of which the kernel reports nothing.
    mentioned: BTreeSet<PathBuf>,
    digest: String,
}

impl InputWatcher {
    /// Watches every tree of `slot`, but for its caches.
    pub fn start(slot: &Path, cache: &Patterns) -> Option<Self> {
        let mut folders = Vec::new();
        let mut symlinks = Vec::new();
        let mut pending = vec![PathBuf::new()];
        while let Some(folder) = pending.pop() {
            for entry in std::fs::read_dir(slot.join(&folder)).ok()? {
                let entry = entry.ok()?;
                let path = folder.join(entry.file_name());
                let kind = entry.file_type().ok()?;
                if kind.is_symlink() {
                    symlinks.push(path);
                } else if kind.is_dir()
                    && path != Path::new(".orc")
                    && !is_cache(slot, &path, cache)
                {
                    if !path.ends_with(".git") {
                        pending.push(path.clone());
                    }
                    folders.push(path);
                }
            }
        }
        Some(Self {
            watcher: ReadWatcher::start(slot, folders)?,
            symlinks,
        })
    }

    /// Returns the inputs of `command`, which ran in the folder `tree` of the slot, or `None` if they are unknown.
    pub fn finish(
        self,
        slot: &Path,
        tree: &Path,
        command: &str,
        cache: &Patterns,
    ) -> Option<Inputs> {
        let mut reads = self.watcher.finish()?;
        // Through git it can read any file and the history, and what it configures there is gone with the next use.
        if reads
            .files
            .iter()
            .any(|file| file.parent().is_some_and(|folder| folder.ends_with(".git")))
        {
            return None;
        }
        reads.folders.retain(|folder| !folder.ends_with(".git"));
        let mut mentioned: BTreeSet<_> = paths_in(command).map(|path| tree.join(path)).collect();
        for file in &reads.files {
            let script = read_script(&slot.join(file)).unwrap_or_default();
            for path in paths_in(&script) {
                mentioned.extend([tree.join(path), file.with_file_name(path)]);
            }
        }
        reads.files.extend(self.symlinks);
        let mut inputs = Inputs {
            reads,
            mentioned,
            digest: String::new(),
        };
        inputs.digest = inputs.present_digest(slot, tree, cache);
        Some(inputs)
    }
}

impl Inputs {
    pub fn are_unchanged(&self, slot: &Path, tree: &Path, cache: &Patterns) -> bool {
        self.digest == self.present_digest(slot, tree, cache)
    }

    fn present_digest(&self, slot: &Path, tree: &Path, cache: &Patterns) -> String {
        let mut digest = Sha256::new();
        let mut add = |path: &Path, state: String| {
            digest.update([path.as_os_str().as_bytes(), b"\0", state.as_bytes(), b"\0"].concat())
        };
        for file in &self.reads.files {
            add(file, describe_file(&slot.join(file)));
        }
        for path in &self.mentioned {
            if !cache.matches(path) {
                add(path, slot.join(path).exists().to_string());
            }
        }
        let mut folders: BTreeSet<_> = self
            .reads
            .files
            .iter()
            .filter_map(|file| file.parent())
            .collect();
        folders.extend(
            self.reads
                .folders
                .iter()
                .map(PathBuf::as_path)
                .chain([tree]),
        );
        for folder in folders {
            for entry in files::children(&slot.join(folder)) {
                let name = file_name(&entry);
                let is_configuration = orc_ecosystem::is_config_file(&name);
                let path = folder.join(name);
                if (is_configuration || self.reads.folders.contains(folder))
                    && !is_cache(slot, &path, cache)
                {
                    add(&path, files::is_real_dir(&entry).to_string());
                }
            }
        }
        hex::encode(digest.finalize())
    }
}

/// `path` starts with the name of a tree.
fn is_cache(slot: &Path, path: &Path, cache: &Patterns) -> bool {
    let mut parts = path.components();
    let tree = slot.join(
        parts
            .next()
            .map(|name| name.as_os_str())
            .unwrap_or_default(),
    );
    let inside = parts.as_path();
    cache.matches(inside) && super::cache_folders::is_where_a_tool_puts_it(&tree, inside)
}

fn describe_file(file: &Path) -> String {
    match file.symlink_metadata() {
        Ok(found) if found.is_file() => format!("{:o} {:?}", found.mode(), content_hash(file).ok()),
        Ok(found) if found.is_symlink() => format!("{:?}", file.read_link().ok()),
        Ok(_) => "folder".into(),
        Err(_) => "missing".into(),
    }
}

/// Returns the text of a file that holds commands.
fn read_script(file: &Path) -> Option<String> {
    let found = file.symlink_metadata().ok()?;
    let name = file_name(file);
    let is_script = found.mode() & 0o100 != 0 || orc_ecosystem::is_script_file(&name);
    if !found.is_file() || !is_script || found.len() > MAX_SCRIPT {
        return None;
    }
    std::fs::read_to_string(file).ok()
}

/// The words of `text` that could be relative paths.
fn paths_in(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|letter: char| !letter.is_alphanumeric() && !"._-/@+".contains(letter));
    words
        .map(|word| word.trim_start_matches('/'))
        .filter(|word| !word.is_empty())
}
