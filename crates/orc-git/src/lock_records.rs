//! Records which of a repo's locks a git command may take, for as long as the command runs.
//!
//! Git's lock files do not say who made them. A record that outlives its command is the evidence by which
//! `stale_locks.rs` tells a lock that orc left from one of the user's.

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

use crate::Git;
use crate::layout::pointer;

const PREFIX: &str = "command-";

/// A record is written again this often, so that its modification time shows until when its command ran.
const HEARTBEAT: Duration = Duration::from_millis(100);

/// How long after the last heartbeat the command may still have taken a lock.
const AFTER_HEARTBEAT: Duration = Duration::from_secs(1);

#[derive(Serialize, Deserialize)]
pub(super) struct LockRecord {
    /// By the clock of the file system, which also dates the locks.
    started: SystemTime,
    /// Lock files, and folders in which any lock counts, from the repo's git directory.
    pub places: Vec<PathBuf>,
}

/// The record of a command that is running. Dropping it removes the record.
pub(super) struct OpenRecord(NamedTempFile);

impl LockRecord {
    /// The records in the folder of a process.
    pub fn files_in(process_dir: &Path) -> Vec<PathBuf> {
        let mut found = files::children(process_dir);
        found.retain(|path| {
            path.file_name()
                .is_some_and(|name| name.to_string_lossy().starts_with(PREFIX))
        });
        found
    }

    /// Reads a record, with the time of its last heartbeat. One that is incomplete belongs to no started command.
    pub fn read(file: &Path) -> Option<(Self, SystemTime)> {
        let last_heartbeat = file.metadata().and_then(|found| found.modified()).ok()?;
        Some((
            serde_json::from_slice(&std::fs::read(file).ok()?).ok()?,
            last_heartbeat,
        ))
    }

    /// Whether a lock that was last written at `written` dates from the time in which the command ran.
    pub fn covers(&self, last_heartbeat: SystemTime, written: SystemTime) -> bool {
        self.started <= written && written <= last_heartbeat + AFTER_HEARTBEAT
    }
}

impl OpenRecord {
    pub fn path(&self) -> &Path {
        self.0.path()
    }

    /// Runs `command`, and keeps the record's modification time current until that returns.
    pub fn during<T>(&self, command: impl FnOnce() -> T) -> T {
        std::thread::scope(|scope| {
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

impl Git {
    /// Records the locks that `git <verb> <words>` may take, if there are any. `words` include those of its input.
    pub(super) fn record_locks(
        &self,
        verb: &str,
        words: &[&str],
        uses_own_index: bool,
    ) -> Result<Option<OpenRecord>> {
        let places = self.lock_places(verb, words, uses_own_index);
        if places.is_empty() {
            return Ok(None);
        }
        let folder = &self.process_dir()?.path;
        let mut file = tempfile::Builder::new()
            .prefix(PREFIX)
            .tempfile_in(folder)
            .at("write in", folder)?;
        let started = file
            .as_file()
            .metadata()
            .and_then(|found| found.modified())
            .at("write in", folder)?;
        let json = serde_json::to_vec(&LockRecord { started, places }).at("write in", folder)?;
        file.write_all(&json).at("write in", folder)?;
        Ok(Some(OpenRecord(file)))
    }

    fn lock_places(&self, verb: &str, words: &[&str], uses_own_index: bool) -> Vec<PathBuf> {
        let Ok(own_dir) = self.dir().strip_prefix(&self.shared.common_dir) else {
            return Vec::new();
        };
        let has = |word: &str| words.contains(&word);
        let lock_of = |name: &str| PathBuf::from(format!("{name}.lock"));
        let current_branch = || {
            pointer(&self.dir().join("HEAD"), "ref: ").map(|name| lock_of(&name.to_string_lossy()))
        };
        let mut places = Vec::new();
        let mut writes_refs = true;
        match verb {
            "update-ref" => {
                for name in words
                    .iter()
                    .filter(|word| word.starts_with("refs/") && !word.starts_with("refs/orc/"))
                {
                    places.push(lock_of(name));
                }
                if has("HEAD") {
                    places.extend(current_branch());
                }
                // Git also locks `HEAD` when it moves the branch that `HEAD` names.
                if has("HEAD") || current_branch().is_some_and(|branch| places.contains(&branch)) {
                    places.push(own_dir.join("HEAD.lock"));
                }
                if has("-d") || has("delete") {
                    places.push("packed-refs.lock".into());
                }
            }
            "symbolic-ref" if !has("--quiet") => places.push(own_dir.join("HEAD.lock")),
            "merge" | "checkout" | "reset" => {
                places.extend(
                    ["HEAD.lock", "ORIG_HEAD.lock", "AUTO_MERGE.lock"]
                        .map(|name| own_dir.join(name)),
                );
                places.extend(current_branch());
                // They delete the refs of an unfinished operation, whether or not there are any.
                places.push("packed-refs.lock".into());
            }
            // The first fetch with a filter writes that to the configuration.
            "fetch" => {
                places.extend(["refs/remotes", "shallow.lock", "config.lock"].map(PathBuf::from))
            }
            "push" => places.extend(["refs/remotes", "packed-refs.lock"].map(PathBuf::from)),
            "config" if !has("--list") => {
                places.push("config.lock".into());
                writes_refs = false;
            }
            _ => writes_refs = false,
        }
        let writes_index = [
            "add",
            "checkout",
            "merge",
            "read-tree",
            "reset",
            "update-index",
            "write-tree",
        ];
        if writes_index.contains(&verb) && !uses_own_index {
            places.push(own_dir.join("index.lock"));
        }
        if writes_refs && self.shared.common_dir.join("reftable").is_dir() {
            places.extend(["reftable".into(), own_dir.join("reftable")]);
        }
        places
    }
}
