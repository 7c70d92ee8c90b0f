//! The process between orc and a worker, a check or a fetch. It makes sure that nothing outlives
//! the job, or orc.
//!
//! On Linux it adopts every orphan below it, so a process that leaves its group or session is still
//! found. It ends only its own children, whose ids cannot be reused until it reaps them. On macOS
//! it looks for the job's mark among all processes.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::net::{RecvFlags, recv};
use rustix::process::{Pid, Signal, WaitOptions, kill_process, kill_process_group, wait};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::launch::{self, Setup};
use super::{open_files, suspend};
use crate::files::Lock;

/// The first argument that makes the `orc` binary a supervisor.
pub const COMMAND: &str = "__supervise";

/// The time between `SIGTERM` and `SIGKILL`.
const GRACE_PERIOD: Duration = Duration::from_secs(2);

/// How long to try to end the job's processes. One that `sudo` has left belongs to another user
/// and cannot be ended, and it must not hold the job up.
const GIVE_UP_AFTER: Duration = Duration::from_secs(10);

/// How often to look for processes that a job has started while it was being suspended.
const MAX_SUSPEND_PASSES: usize = 20;

/// A shell reports death by a signal as this number plus that of the signal.
const SIGNAL_EXIT_BASE: i32 = 128;
const TERMINATED: i32 = SIGNAL_EXIT_BASE + SIGTERM;
const CANNOT_RUN: i32 = 127;

/// Runs `argv`, and returns its exit code as a shell would.
pub fn main(argv: &[OsString]) -> i32 {
    match supervise(argv) {
        Ok(code) => code,
        Err(error) => {
            let program = argv.first().cloned().unwrap_or_default();
            let program = program.display();
            let _ = writeln!(io::stderr(), "orc: cannot run `{program}`: {error}");
            CANNOT_RUN
        }
    }
}

/// Reads the job's setup from stdin, runs `argv`, and waits until it exits or this process is told
/// to stop. Then it ends every process that is left, and returns the program's exit code.
fn supervise(argv: &[OsString]) -> io::Result<i32> {
    let (program, arguments) = argv.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    #[cfg(target_os = "macos")]
    super::macos::close_inherited_files();
    // Without a terminal, Ctrl-C goes to orc alone, and a program that wants a password fails
    // instead of waiting.
    rustix::process::setsid()?;
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    let mut signals = Signals::new([SIGCHLD, SIGTERM, SIGINT, SIGHUP])?;

    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    let setup: Setup = serde_json::from_str(&line)?;
    let _busy = match &setup.busy {
        Some(path) => Some(Lock::wait(path).map_err(io::Error::other)?),
        None => None,
    };
    // orc may have given up, or died, while this process waited for the lock.
    if has_stdin_closed() {
        return Ok(TERMINATED);
    }

    #[cfg(target_os = "macos")]
    let has_sandbox = setup.sandbox.is_some();
    if let Some(limit) = setup.open_files_limit {
        open_files::set_limit(limit)?;
    }
    let started = launch::start(program, arguments, setup)?;
    // This process holds copies of the job's sockets, and relays its connections to services.
    open_files::raise_open_files_limit();
    let mut processes = Processes {
        program: started.pid,
        exit_code: None,
        #[cfg(target_os = "macos")]
        has_sandbox,
    };
    #[cfg(target_os = "linux")]
    follow_requests_on_stdin(descendants);
    #[cfg(target_os = "macos")]
    follow_requests_on_stdin(move || super::macos::job_processes(has_sandbox));
    loop {
        let has_children = processes.reap();
        if !has_children || processes.exit_code.is_some() {
            break;
        }
        let is_told_to_stop = signals.wait().any(|signal| signal != SIGCHLD);
        if is_told_to_stop {
            break;
        }
    }
    processes.end_all();
    Ok(processes.exit_code.unwrap_or(TERMINATED))
}

/// Returns whether orc has closed this process's stdin, and has left no request there.
fn has_stdin_closed() -> bool {
    let mut byte = [0_u8];
    let flags = RecvFlags::PEEK | RecvFlags::DONTWAIT;
    matches!(recv(io::stdin(), &mut byte, flags), Ok((0, _)))
}

/// Has a thread suspend and continue the job when orc asks for that. `list_job` finds its processes.
///
/// The thread sends this process `SIGTERM` once stdin closes, which is how orc stops a job and what
/// happens when orc dies.
fn follow_requests_on_stdin(list_job: impl Fn() -> Vec<Pid> + Send + 'static) {
    std::thread::spawn(move || {
        let mut suspended = Vec::new();
        for request in io::stdin().lock().bytes().map_while(Result::ok) {
            match request {
                suspend::SUSPEND => suspend_all(&list_job, &mut suspended),
                suspend::CONTINUE => continue_all(&mut suspended),
                _ => {}
            }
        }
        // A process that is stopped could not act on `SIGTERM`.
        continue_all(&mut suspended);
        signal_hook::low_level::raise(SIGTERM)
    });
}

/// Stops each of the job's processes, and adds it to `suspended`.
fn suspend_all(list_job: impl Fn() -> Vec<Pid>, suspended: &mut Vec<Pid>) {
    for _ in 0..MAX_SUSPEND_PASSES {
        let mut running = list_job();
        running.retain(|pid| !suspended.contains(pid));
        if running.is_empty() {
            return;
        }
        for pid in running {
            let _ = kill_process(pid, Signal::STOP);
            suspended.push(pid);
        }
    }
}

/// Continues the `suspended` processes. Children go first, so that no shell finds its child stopped.
fn continue_all(suspended: &mut Vec<Pid>) {
    while let Some(pid) = suspended.pop() {
        let _ = kill_process(pid, Signal::CONT);
    }
}

/// The job's program, and the orphans that the supervisor has adopted.
struct Processes {
    program: Pid,
    /// The program's exit code, once it has ended.
    exit_code: Option<i32>,
    #[cfg(target_os = "macos")]
    has_sandbox: bool,
}

impl Processes {
    /// Reaps the children that have ended, and returns whether any is left.
    fn reap(&mut self) -> bool {
        loop {
            match wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) if pid == self.program => {
                    self.exit_code = match status.terminating_signal() {
                        Some(signal) => Some(SIGNAL_EXIT_BASE + signal),
                        None => status.exit_status(),
                    };
                }
                Ok(Some(_)) | Err(Errno::INTR) => {}
                Ok(None) => return true,
                Err(_) => return false,
            }
        }
    }

    /// Sends each child `SIGTERM` once, and `SIGKILL` after the grace period, until none is left.
    fn end_all(&mut self) {
        let start = Instant::now();
        let mut terminated = Vec::new();
        while self.is_any_left() && start.elapsed() < GIVE_UP_AFTER {
            let is_grace_over = start.elapsed() > GRACE_PERIOD;
            for pid in self.children() {
                if is_grace_over {
                    signal_group_or_process(pid, Signal::KILL);
                } else if !terminated.contains(&pid) {
                    signal_group_or_process(pid, Signal::TERM);
                    terminated.push(pid);
                }
            }
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    /// Reaps the children that have ended, and returns whether the job still has a process.
    fn is_any_left(&mut self) -> bool {
        self.reap() || (cfg!(target_os = "macos") && !self.children().is_empty())
    }

    /// Returns the children of this process, which include the orphans that it has adopted.
    #[cfg(target_os = "linux")]
    fn children(&self) -> Vec<Pid> {
        children_of(rustix::process::getpid(), &process_table())
    }

    /// Returns all of the job's processes, since its orphans have gone to launchd.
    #[cfg(target_os = "macos")]
    fn children(&self) -> Vec<Pid> {
        super::macos::job_processes(self.has_sandbox)
    }
}

/// Signals the group that `pid` leads, or else the process alone.
fn signal_group_or_process(pid: Pid, signal: Signal) {
    if kill_process_group(pid, signal).is_err() {
        let _ = kill_process(pid, signal);
    }
}

/// A process, as `/proc` lists it.
#[cfg(target_os = "linux")]
struct ListedProcess {
    pid: Pid,
    parent: Pid,
}

#[cfg(target_os = "linux")]
fn process_table() -> Vec<ListedProcess> {
    let mut table = Vec::new();
    for folder in crate::files::children("/proc".as_ref()) {
        let name = folder.file_name().and_then(|name| name.to_str());
        if let Some(pid) = name.and_then(parse_pid)
            && let Ok(stat) = std::fs::read(folder.join("stat"))
            && let Some(parent) = parent_in_stat(&String::from_utf8_lossy(&stat))
        {
            table.push(ListedProcess { pid, parent });
        }
    }
    table
}

#[cfg(target_os = "linux")]
fn children_of(parent: Pid, table: &[ListedProcess]) -> Vec<Pid> {
    let children = table.iter().filter(|process| process.parent == parent);
    children.map(|process| process.pid).collect()
}

/// Returns all the processes below this one, each after its parent.
#[cfg(target_os = "linux")]
fn descendants() -> Vec<Pid> {
    let table = process_table();
    let supervisor = rustix::process::getpid();
    let mut found = children_of(supervisor, &table);
    let mut next = 0;
    while let Some(&parent) = found.get(next) {
        found.extend(children_of(parent, &table));
        // The table is not read in one step, so a reused id could close a circle.
        found.retain(|pid| *pid != supervisor);
        next += 1;
    }
    found
}

#[cfg(target_os = "linux")]
fn parse_pid(text: &str) -> Option<Pid> {
    let number: i32 = text.parse().ok()?;
    Pid::from_raw(number.max(0))
}

/// Returns the id of the parent from the text of `/proc/<pid>/stat`.
#[cfg(target_os = "linux")]
fn parent_in_stat(stat: &str) -> Option<Pid> {
    // The name in parentheses may hold anything. The state and the parent follow it.
    let (_, after_name) = stat.rsplit_once(')')?;
    parse_pid(after_name.split_whitespace().nth(1)?)
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn a_process_name_cannot_fake_a_parent() {
        assert_eq!(parent_in_stat("7 (a) S 1 (b) S 42 7 7"), Pid::from_raw(42));
        assert_eq!(parent_in_stat("1 (init) S 0 1 1"), None);
    }
}
