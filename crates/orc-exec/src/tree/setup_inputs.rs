//! Records what a run of `setup` read in its slot, to tell later whether it would do the same
//! again.
//!
//! A lock file is not its only input. An installer may copy the sources, apply patches or run one
//! of the repo's scripts.

use std::collections::BTreeSet;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use orc_git::Repo;
use orc_model::config::Patterns;
use orc_sys::files;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::cache_folders;
use super::change_times::content_hash;
use super::reads::{ReadWatcher, Reads};

const MAX_SCRIPT_BYTES: u64 = 64 << 10;

/// Where `setup` runs. All relative paths in this file start at the top of the slot.
#[derive(Clone, Copy)]
pub(super) struct SetupPlace<'a> {
    slot: &'a Path,
    /// The folder of the slot in which the command runs.
    tree: &'a Path,
    cache_patterns: &'a Patterns,
}

impl<'a> SetupPlace<'a> {
    pub fn new(slot: &'a Path, repo: &'a Repo) -> Self {
        Self {
            slot,
            tree: Path::new(repo.name.as_str()),
            cache_patterns: repo.cache_patterns(),
        }
    }

    /// Tells whether `path` is a cache of the tree that its first component names.
    fn is_cache(&self, path: &Path) -> bool {
        let mut components = path.iter();
        let tree = self.slot.join(components.next().unwrap_or_default());
        let in_tree = components.as_path();
        self.cache_patterns.matches(in_tree)
            && cache_folders::is_where_a_tool_puts_it(&tree, in_tree)
    }
}

pub(super) struct InputWatcher {
    watcher: ReadWatcher,
    /// The kernel reports only the target of a symlink that is followed, so every symlink counts as
    /// read.
    symlinks: Vec<PathBuf>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Inputs {
    reads: Reads,
    /// The paths that the command or its scripts name. It may have tested whether they exist, which
    /// the kernel does not report.
    mentioned: BTreeSet<PathBuf>,
    /// A digest of all of these, as they were when the command ended.
    digest: String,
}

impl InputWatcher {
    /// Watches every tree of the slot, apart from its caches. Returns `None` if that is not
    /// possible.
    pub fn start(place: SetupPlace) -> Option<Self> {
        let mut folders = Vec::new();
        let mut symlinks = Vec::new();
        let mut pending = vec![PathBuf::new()];
        while let Some(folder) = pending.pop() {
            for entry in std::fs::read_dir(place.slot.join(&folder)).ok()? {
                let entry = entry.ok()?;
                let path = folder.join(entry.file_name());
                let file_type = entry.file_type().ok()?;
                if file_type.is_symlink() {
                    symlinks.push(path);
                    continue;
                }
                if !file_type.is_dir() || path == Path::new(".orc") || place.is_cache(&path) {
                    continue;
                }
                // The top of a git directory is enough to show that git has run.
                if !path.ends_with(".git") {
                    pending.push(path.clone());
                }
                folders.push(path);
            }
        }
        let watcher = ReadWatcher::start(place.slot, folders)?;
        Some(Self { watcher, symlinks })
    }

    /// Returns the inputs of `command`, which has just ended, or `None` if they are unknown.
    pub fn finish(self, place: SetupPlace, command: &str) -> Option<Inputs> {
        let mut reads = self.watcher.finish()?;
        // A command that has run git may have read any file and the history. It may also have
        // configured git, which the next checkout undoes.
        if reads.files.iter().any(|file| is_in_git_dir(file)) {
            return None;
        }
        reads.folders.retain(|folder| !folder.ends_with(".git"));
        let mentioned = mentioned_paths(place, command, &reads.files);
        reads.files.extend(self.symlinks);
        let mut inputs = Inputs {
            reads,
            mentioned,
            digest: String::new(),
        };
        inputs.digest = inputs.present_digest(place);
        Some(inputs)
    }
}

impl Inputs {
    pub fn are_unchanged(&self, place: SetupPlace) -> bool {
        self.digest == self.present_digest(place)
    }

    /// Returns a digest of the inputs as they are now.
    fn present_digest(&self, place: SetupPlace) -> String {
        let mut digest = Sha256::new();
        for file in &self.reads.files {
            add_to_digest(&mut digest, file, &describe_file(&place.slot.join(file)));
        }
        for path in &self.mentioned {
            if !place.cache_patterns.matches(path) {
                let exists = place.slot.join(path).exists();
                add_to_digest(&mut digest, path, &exists.to_string());
            }
        }
        // In a folder that the command has listed, every entry counts. In the others, only a
        // configuration file does, since a tool looks for such a file without listing the folder.
        for folder in self.visited_folders(place) {
            let was_listed = self.reads.folders.contains(folder);
            for entry in files::children(&place.slot.join(folder)) {
                let name = files::file_name(&entry);
                let path = folder.join(&name);
                if (was_listed || orc_ecosystem::is_config_file(&name)) && !place.is_cache(&path) {
                    let is_folder = files::is_real_dir(&entry);
                    add_to_digest(&mut digest, &path, &is_folder.to_string());
                }
            }
        }
        hex::encode(digest.finalize())
    }

    /// Returns the folders that the command has run in, listed, or read a file from.
    fn visited_folders<'a>(&'a self, place: SetupPlace<'a>) -> BTreeSet<&'a Path> {
        let mut folders = BTreeSet::from([place.tree]);
        folders.extend(self.reads.folders.iter().map(PathBuf::as_path));
        folders.extend(self.reads.files.iter().filter_map(|file| file.parent()));
        folders
    }
}

fn is_in_git_dir(file: &Path) -> bool {
    file.parent().is_some_and(|folder| folder.ends_with(".git"))
}

/// Returns the paths that `command` may name, and those that the scripts among `read_files` may.
fn mentioned_paths(
    place: SetupPlace,
    command: &str,
    read_files: &BTreeSet<PathBuf>,
) -> BTreeSet<PathBuf> {
    let mut mentioned = BTreeSet::new();
    for path in paths_in(command) {
        mentioned.insert(place.tree.join(path));
    }
    for file in read_files {
        let Some(script) = read_script(&place.slot.join(file)) else {
            continue;
        };
        // A path in a script may start at the top of the tree, or in the script's own folder.
        for path in paths_in(&script) {
            mentioned.insert(place.tree.join(path));
            mentioned.insert(file.with_file_name(path));
        }
    }
    mentioned
}

fn add_to_digest(digest: &mut Sha256, path: &Path, state: &str) {
    digest.update(path.as_os_str().as_bytes());
    digest.update(b"\0");
    digest.update(state);
    digest.update(b"\0");
}

/// Returns a text that changes with the content, the mode or the kind of `file`.
fn describe_file(file: &Path) -> String {
    match file.symlink_metadata() {
        Ok(found) if found.is_file() => format!("{:o} {:?}", found.mode(), content_hash(file).ok()),
        Ok(found) if found.is_symlink() => format!("{:?}", file.read_link().ok()),
        Ok(_) => "folder".into(),
        Err(_) => "missing".into(),
    }
}

/// Returns the text of `file` if it is a script, and not a large one.
fn read_script(file: &Path) -> Option<String> {
    let metadata = file.symlink_metadata().ok()?;
    let is_executable = metadata.mode() & 0o100 != 0;
    let is_script = is_executable || orc_ecosystem::is_script_file(&files::file_name(file));
    if !metadata.is_file() || !is_script || metadata.len() > MAX_SCRIPT_BYTES {
        return None;
    }
    std::fs::read_to_string(file).ok()
}

/// Returns the words of `text` that could be relative paths.
fn paths_in(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|letter: char| !letter.is_alphanumeric() && !"._-/@+".contains(letter));
    words
        .map(|word| word.trim_start_matches('/'))
        .filter(|word| !word.is_empty())
}
