//! Reads Linux's processes from `/proc`.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::Status;
use crate::files;

/// Linux gives the start of a process in hundredths of a second.
const TICKS_PER_SECOND: f64 = 100.0;

/// The position of the start time in `/proc/<pid>/stat`, among the fields after the name.
const START_TIME_FIELD: usize = 19;

/// A process, which may end at any time.
pub struct Process {
    folder: PathBuf,
}

impl Process {
    /// Lists the processes. It fails where `/proc` is not mounted, or is only a part of it.
    pub fn all() -> io::Result<Vec<Self>> {
        uptime().ok_or(io::ErrorKind::Unsupported)?;
        let folders = files::children(Path::new("/proc"));
        Ok(folders.into_iter().map(|folder| Self { folder }).collect())
    }

    /// Returns `None` if the process is gone.
    pub fn status(&self) -> Option<Status> {
        let stat = std::fs::read(self.folder.join("stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        // The name in parentheses may hold anything; the state and the other fields follow it.
        let (pid_and_name, rest) = stat.rsplit_once(')')?;
        let fields: Vec<&str> = rest.split_whitespace().collect();
        let ticks: f64 = fields.get(START_TIME_FIELD)?.parse().ok()?;
        let started = Duration::try_from_secs_f64(ticks / TICKS_PER_SECOND).ok()?;
        Some(Status {
            name: pid_and_name.split_once('(')?.1.into(),
            has_ended: matches!(fields[0], "Z" | "X"),
            age: uptime()?.saturating_sub(started),
        })
    }

    /// Returns its arguments, each followed by a NUL, or nothing if they cannot be read.
    pub fn command_line(&self) -> Vec<u8> {
        std::fs::read(self.folder.join("cmdline")).unwrap_or_default()
    }

    /// Returns the variables that it started with, in the form of the command line.
    pub fn environment(&self) -> Vec<u8> {
        std::fs::read(self.folder.join("environ")).unwrap_or_default()
    }

    /// Fails with `PermissionDenied` for a process of another user.
    pub fn cwd(&self) -> io::Result<PathBuf> {
        self.folder.join("cwd").read_link()
    }

    pub fn has_open(&self, file: &Path) -> bool {
        files::children(&self.folder.join("fd"))
            .iter()
            .any(|fd| fd.read_link().is_ok_and(|target| target == file))
    }
}

fn uptime() -> Option<Duration> {
    let text = std::fs::read_to_string("/proc/uptime").ok()?;
    Duration::try_from_secs_f64(text.split(' ').next()?.parse().ok()?).ok()
}
