//! Tells whether a running process may be holding one of git's lock files.
//!
//! Git closes most lock files while it still holds the lock, so it is not enough to look for an
//! open file. Any git process counts that works on the repo and was already running when the lock
//! was written.

use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use orc_sys::process::table::Process;

use crate::layout::RepoLocation;
use crate::layout::git_dir::read_pointer;
use crate::parse::{subcommand, to_path};

/// Commands that may run for hours, in an editor or behind a pager, and that take no lock.
const READERS: &[&str] = &[
    "blame",
    "cat-file",
    "check-attr",
    "check-ignore",
    "credential-cache--daemon",
    "fsmonitor--daemon",
    "grep",
    "log",
    "show",
];

/// Where the processes cannot be listed, a lock counts as live until it is this old.
const MAX_AGE_WITHOUT_PROCESS_LIST: Duration = Duration::from_secs(10 * 60);

/// The start of a process and the time of a file are each known only to the tick of a clock.
const TOLERANCE: Duration = Duration::from_millis(50);

/// Returns whether a running process may hold `lock`, which was last `written` at that time.
pub(super) fn may_be_held(common_dir: &Path, lock: &Path, written: SystemTime) -> bool {
    // The lock's age is read first, so that a delay makes a process seem older and never younger.
    let lock_age = written.elapsed().unwrap_or_default();
    let Ok(processes) = Process::all() else {
        return lock_age < MAX_AGE_WITHOUT_PROCESS_LIST;
    };
    for process in processes {
        let Some(status) = process.status() else {
            continue;
        };
        let is_younger_than_lock = status.age + TOLERANCE < lock_age;
        if status.has_ended || is_younger_than_lock {
            continue;
        }
        let is_git = status.name == "git" || status.name.starts_with("git-");
        if process.has_open(lock) || (is_git && may_lock(&process, common_dir)) {
            return true;
        }
    }
    false
}

/// Returns whether a git process works on the repo at `common_dir`, with a command that can take a
/// lock.
fn may_lock(process: &Process, common_dir: &Path) -> bool {
    let command_line = process.command_line();
    if subcommand(&command_line).is_some_and(|name| READERS.contains(&name)) {
        return false;
    }
    let cwd = match process.cwd() {
        Ok(cwd) => cwd,
        // It is another user's process, which can hold a lock here only where the repo is shared.
        Err(error) if error.kind() == std::io::ErrorKind::PermissionDenied => {
            return is_shared(common_dir);
        }
        Err(_) => return false,
    };
    let checkout = cwd.ancestors().find_map(RepoLocation::at);
    if checkout.is_some_and(|checkout| checkout.common_dir == common_dir) {
        return true;
    }
    // Otherwise it runs in the git directory, or an argument or a variable names that.
    let arguments = nul_list(&command_line);
    let variables = nul_list(&process.environment());
    possible_git_dirs(&cwd, &arguments, &variables)
        .iter()
        .any(|path| leads_into(path, common_dir))
}

fn nul_list(bytes: &[u8]) -> Vec<PathBuf> {
    bytes.split(|byte| *byte == 0).map(to_path).collect()
}

/// Returns the paths that a git process could be using as its git directory.
fn possible_git_dirs(cwd: &Path, arguments: &[PathBuf], variables: &[PathBuf]) -> Vec<PathBuf> {
    let mut named = vec![cwd.to_owned()];
    for word in arguments.iter().chain(variables) {
        let word = word.as_os_str().as_bytes();
        if let Some(path) = word
            .strip_prefix(b"GIT_DIR=")
            .or(word.strip_prefix(b"--git-dir="))
        {
            named.push(cwd.join(to_path(path)));
        }
    }
    for pair in arguments.windows(2) {
        if pair[0] == Path::new("--git-dir") {
            named.push(cwd.join(&pair[1]));
        }
    }
    named
}

/// Returns whether `path`, or the git directory that a `.git` file there names, is in `common_dir`.
fn leads_into(path: &Path, common_dir: &Path) -> bool {
    let git_dir = match read_pointer(path, "gitdir: ") {
        Some(target) => path.with_file_name("").join(target),
        None => path.to_owned(),
    };
    git_dir
        .canonicalize()
        .is_ok_and(|git_dir| git_dir.starts_with(common_dir))
}

/// Tells whether users other than its owner can write in the git directory.
fn is_shared(common_dir: &Path) -> bool {
    const WRITABLE_BY_OTHERS: u32 = 0o022;
    common_dir
        .metadata()
        .is_ok_and(|found| found.mode() & WRITABLE_BY_OTHERS != 0)
}
