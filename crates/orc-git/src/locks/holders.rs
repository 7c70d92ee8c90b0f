//! Tells whether a running process may be holding one of git's lock files.
//!
//! Git closes most lock files while it still holds the lock, so it is not enough to look for an
//! open file. Any git process counts that works on the repo and was already running when the lock
//! was written.

use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use orc_sys::files;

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

/// Linux gives the start of a process in hundredths of a second.
const TICKS_PER_SECOND: f64 = 100.0;

/// Returns whether a running process may hold `lock`, which was last `written` at that time.
pub(super) fn may_be_held(common_dir: &Path, lock: &Path, written: SystemTime) -> bool {
    // The uptime is read last, so that a delay between the two makes a process seem older and never
    // younger.
    let lock_age = written.elapsed().unwrap_or_default();
    let Some(uptime) = uptime() else {
        return lock_age < MAX_AGE_WITHOUT_PROCESS_LIST;
    };
    for process in files::children(Path::new("/proc")) {
        let Some(status) = Status::of(&process) else {
            continue;
        };
        let process_age = uptime.saturating_sub(status.started_after_boot);
        let is_younger_than_lock = process_age + TOLERANCE < lock_age;
        if status.has_ended || is_younger_than_lock {
            continue;
        }
        let is_git = status.name == "git" || status.name.starts_with("git-");
        if has_open(&process, lock) || (is_git && may_lock(&process, common_dir)) {
            return true;
        }
    }
    false
}

fn uptime() -> Option<Duration> {
    let text = std::fs::read_to_string("/proc/uptime").ok()?;
    Duration::try_from_secs_f64(text.split(' ').next()?.parse().ok()?).ok()
}

/// What `/proc/<pid>/stat` says of a process.
struct Status {
    name: String,
    /// Whether it only waits for its parent to collect it.
    has_ended: bool,
    started_after_boot: Duration,
}

impl Status {
    /// Reads the name, the state and the start time of a process from its folder in `/proc`.
    /// Returns `None` if the process is gone.
    fn of(process: &Path) -> Option<Self> {
        /// The position of the start time among the fields after the name.
        const START_TIME_FIELD: usize = 19;
        let stat = std::fs::read(process.join("stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        // The name in parentheses may hold anything; the state and the other fields follow it.
        let (pid_and_name, rest) = stat.rsplit_once(')')?;
        let fields: Vec<&str> = rest.split_whitespace().collect();
        let ticks: f64 = fields.get(START_TIME_FIELD)?.parse().ok()?;
        Some(Self {
            name: pid_and_name.split_once('(')?.1.into(),
            has_ended: matches!(fields[0], "Z" | "X"),
            started_after_boot: Duration::try_from_secs_f64(ticks / TICKS_PER_SECOND).ok()?,
        })
    }
}

fn has_open(process: &Path, file: &Path) -> bool {
    files::children(&process.join("fd"))
        .iter()
        .any(|fd| fd.read_link().is_ok_and(|target| target == file))
}

/// Returns whether a git process works on the repo at `common_dir`, with a command that can take a
/// lock.
fn may_lock(process: &Path, common_dir: &Path) -> bool {
    let command_line = std::fs::read(process.join("cmdline")).unwrap_or_default();
    if subcommand(&command_line).is_some_and(|name| READERS.contains(&name)) {
        return false;
    }
    let cwd = match process.join("cwd").read_link() {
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
    let variables = nul_list(&std::fs::read(process.join("environ")).unwrap_or_default());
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
