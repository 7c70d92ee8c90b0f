//! Records which of a repo's locks a git command may take, for as long as the command runs.
//!
//! Git's lock files do not say who made them. A record that outlives its command is the evidence by
//! which `stale.rs` tells a lock that orc left from one of the user's.

use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::{Duration, SystemTime};

use orc_model::error::Result;
use orc_sys::files;
use orc_sys::files::IoContext;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use crate::layout::git_dir::read_pointer;

const PREFIX: &str = "command-";

/// A record is written again this often, so that its modification time shows until when its command
/// ran.
const HEARTBEAT: Duration = Duration::from_millis(100);

/// How long after the last heartbeat the command may still have taken a lock.
const AFTER_HEARTBEAT: Duration = Duration::from_secs(1);

#[derive(Serialize, Deserialize)]
pub(crate) struct LockRecord {
    /// When the command started, by the clock of the file system, which also dates the locks.
    started: SystemTime,
    /// Lock files, and folders in which any lock counts, from the repo's git directory.
    pub places: Vec<PathBuf>,
}

/// A record as it is found on disk, after its command was killed.
pub(crate) struct FoundRecord {
    pub record: LockRecord,
    last_heartbeat: SystemTime,
}

/// The record of a command that is running. Dropping it removes the record.
pub(crate) struct OpenRecord(NamedTempFile);

impl LockRecord {
    /// Returns the records in the folder of a process.
    pub fn files_in(process_dir: &Path) -> Vec<PathBuf> {
        let mut found = files::children(process_dir);
        found.retain(|path| files::file_name(path).starts_with(PREFIX));
        found
    }
}

impl FoundRecord {
    /// Reads a record. Returns `None` for an incomplete one, whose command never started.
    pub fn read(file: &Path) -> Option<Self> {
        let last_heartbeat = file.metadata().ok()?.modified().ok()?;
        let json = std::fs::read(file).ok()?;
        let record = serde_json::from_slice(&json).ok()?;
        Some(Self {
            record,
            last_heartbeat,
        })
    }

    /// Tells whether the command may have been running at `time`.
    pub fn was_running_at(&self, time: SystemTime) -> bool {
        self.record.started <= time && time <= self.last_heartbeat + AFTER_HEARTBEAT
    }
}

impl OpenRecord {
    /// Writes a record into the folder of this process.
    pub fn create(folder: &Path, places: Vec<PathBuf>) -> Result<Self> {
        let mut file = tempfile::Builder::new()
            .prefix(PREFIX)
            .tempfile_in(folder)
            .at("write in", folder)?;
        let metadata = file.as_file().metadata().at("write in", folder)?;
        let started = metadata.modified().at("write in", folder)?;
        let json = serde_json::to_vec(&LockRecord { started, places }).at("write in", folder)?;
        file.write_all(&json).at("write in", folder)?;
        Ok(Self(file))
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Runs `command`, and keeps the record's modification time current until that returns.
    pub fn during<T>(&self, command: impl FnOnce() -> T) -> T {
        std::thread::scope(|scope| {
            // Nothing is sent. The sender is dropped when `command` returns, which ends the thread.
            let (_running, ended) = mpsc::channel::<()>();
            scope.spawn(move || {
                while ended.recv_timeout(HEARTBEAT) == Err(mpsc::RecvTimeoutError::Timeout) {
                    // The record is a JSON object, so this changes no byte of it.
                    let _ = self.0.as_file().write_at(b"{", 0);
                }
            });
            command()
        })
    }
}

/// The subcommands that lock the index.
const INDEX_WRITERS: &[&str] = &[
    "add",
    "checkout",
    "merge",
    "read-tree",
    "reset",
    "update-index",
    "write-tree",
];

/// A git command, as far as that decides which locks it may take.
pub(crate) struct Invocation<'a> {
    pub git_dir: &'a Path,
    pub common_dir: &'a Path,
    pub subcommand: &'a str,
    /// The arguments after the subcommand, and the words of its input.
    pub words: &'a [String],
    /// Whether `GIT_INDEX_FILE` names another index than that of the git directory.
    pub uses_own_index: bool,
}

impl Invocation<'_> {
    /// Returns the lock files that the command may create, and the folders in which it may create
    /// any, relative to the common git directory.
    pub fn lock_places(&self) -> Vec<PathBuf> {
        let Ok(own_dir) = self.git_dir.strip_prefix(self.common_dir) else {
            return Vec::new();
        };
        let ref_places = self.ref_lock_places(own_dir);
        let writes_refs = ref_places.is_some();
        let mut places = ref_places.unwrap_or_default();
        if self.subcommand == "config" && !self.has("--list") {
            places.push("config.lock".into());
        }
        if INDEX_WRITERS.contains(&self.subcommand) && !self.uses_own_index {
            places.push(own_dir.join("index.lock"));
        }
        if writes_refs && self.common_dir.join("reftable").is_dir() {
            places.extend(["reftable".into(), own_dir.join("reftable")]);
        }
        places
    }

    /// Returns `None` for a command that writes no ref.
    fn ref_lock_places(&self, own_dir: &Path) -> Option<Vec<PathBuf>> {
        let places = match self.subcommand {
            "update-ref" => self.update_ref_lock_places(own_dir),
            "symbolic-ref" if !self.has("--quiet") => vec![own_dir.join("HEAD.lock")],
            "merge" | "checkout" | "reset" => {
                let names = ["HEAD.lock", "ORIG_HEAD.lock", "AUTO_MERGE.lock"];
                let mut places = names.map(|name| own_dir.join(name)).to_vec();
                if let Some(lock) = self.current_branch_lock() {
                    places.push(lock);
                }
                // They delete the refs of an unfinished operation, whether or not there are any.
                places.push("packed-refs.lock".into());
                places
            }
            // The first fetch with a filter writes the filter to the configuration.
            "fetch" => vec![
                "refs/remotes".into(),
                "shallow.lock".into(),
                "config.lock".into(),
            ],
            "push" => vec!["refs/remotes".into(), "packed-refs.lock".into()],
            _ => return None,
        };
        Some(places)
    }

    /// Returns the lock files that this `git update-ref` may create. Refs under `refs/orc/` are
    /// left out, because their locks are known to be orc's without a record.
    fn update_ref_lock_places(&self, own_dir: &Path) -> Vec<PathBuf> {
        let mut places: Vec<PathBuf> = self
            .words
            .iter()
            .filter(|word| word.starts_with("refs/") && !word.starts_with("refs/orc/"))
            .map(|name| format!("{name}.lock").into())
            .collect();
        let branch_lock = self.current_branch_lock();
        if self.has("HEAD")
            && let Some(lock) = &branch_lock
        {
            places.push(lock.clone());
        }
        // Git also locks `HEAD` when it moves the branch that `HEAD` names.
        if self.has("HEAD") || branch_lock.is_some_and(|lock| places.contains(&lock)) {
            places.push(own_dir.join("HEAD.lock"));
        }
        if self.has("-d") || self.has("delete") {
            places.push("packed-refs.lock".into());
        }
        places
    }

    fn current_branch_lock(&self) -> Option<PathBuf> {
        let branch = read_pointer(&self.git_dir.join("HEAD"), "ref: ")?;
        Some(format!("{}.lock", branch.display()).into())
    }

    fn has(&self, word: &str) -> bool {
        self.words.iter().any(|own| own == word)
    }
}
