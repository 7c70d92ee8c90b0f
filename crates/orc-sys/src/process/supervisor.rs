//! The process between orc and a worker, a check or a fetch. It sees to it that nothing outlives the job, or orc.
//!
//! It adopts every orphan below it, so a process that leaves its group or session is still found, and it signals
//! only its own children, whose ids cannot be reused until it reaps them.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, WaitOptions, kill_process, kill_process_group, wait};
use serde::{Deserialize, Serialize};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use crate::files::Lock;
use crate::sandbox::Rules;

/// The first argument that makes the `orc` binary a supervisor.
pub const COMMAND: &str = "__supervise";

/// The time between the polite signal and the final one.
const GRACE: Duration = Duration::from_secs(2);

/// The first line on the supervisor's stdin.
#[derive(Serialize, Deserialize)]
pub(super) struct Orders {
    /// The child's alone: the supervisor is not confined, so nothing that the job's tree or variables name may reach it.
    pub cwd: OsString,
    pub env: Vec<(OsString, OsString)>,
    pub stdin: Option<PathBuf>,
    pub busy: Option<PathBuf>,
    /// For the child alone, which then cannot signal its supervisor.
    pub sandbox: Option<Rules>,
}

/// Runs `argv` and returns its exit code, in the manner of a shell.
pub fn main(argv: &[OsString]) -> i32 {
    supervise(argv).unwrap_or_else(|error| {
        let program = argv
            .first()
            .map(|program| program.to_string_lossy())
            .unwrap_or_default();
        let _ = writeln!(io::stderr(), "orc: cannot run `{program}`: {error}");
        127
    })
}

fn supervise(argv: &[OsString]) -> io::Result<i32> {
    let (program, arguments) = argv.split_first().ok_or(io::ErrorKind::InvalidInput)?;
    // With no terminal, Ctrl-C goes to orc alone, and a program that wants a password fails rather than waits.
    rustix::process::setsid()?;
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    let mut signals = Signals::new([SIGCHLD, SIGTERM, SIGINT, SIGHUP])?;

    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    let orders: Orders = serde_json::from_str(&line)?;
    let _busy = orders
        .busy
        .as_deref()
        .map(Lock::wait)
        .transpose()
        .map_err(io::Error::other)?;
    if poll(
        &mut [PollFd::new(&io::stdin(), PollFlags::IN)],
        Some(&Timespec::default()),
    )? > 0
    {
        return Ok(128 + SIGTERM);
    }

    let stdin = orders
        .stdin
        .map(File::open)
        .transpose()?
        .map_or_else(Stdio::null, Stdio::from);
    let mut command = Command::new(program);
    command
        .args(arguments)
        .current_dir(orders.cwd)
        .env_clear()
        .envs(orders.env)
        .stdin(stdin)
        .process_group(0);
    let child = Pid::from_child(&super::spawn(&mut command, orders.sandbox.as_ref())?);
    std::thread::spawn(|| {
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        signal_hook::low_level::raise(SIGTERM)
    });

    let mut family = Family { child, code: None };
    while family.reap() && family.code.is_none() && signals.wait().all(|signal| signal == SIGCHLD) {
    }
    family.end();
    Ok(family.code.unwrap_or(128 + SIGTERM))
}

struct Family {
    child: Pid,
    code: Option<i32>,
}

impl Family {
    /// Collects the dead, and says whether anyone is left.
    fn reap(&mut self) -> bool {
        loop {
            match wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) if pid == self.child => {
                    self.code = status
                        .exit_status()
                        .or(status.terminating_signal().map(|signal| 128 + signal));
                }
                Ok(Some(_)) | Err(rustix::io::Errno::INTR) => {}
                Ok(None) => return true,
                Err(_) => return false,
            }
        }
    }

    fn end(&mut self) {
        let start = Instant::now();
        let mut asked = Vec::new();
        // A process of another user, left by `sudo`, cannot be ended; the limit keeps it from holding the job up.
        while self.reap() && start.elapsed() < GRACE * 5 {
            let out_of_time = start.elapsed() > GRACE;
            for pid in self.children() {
                if out_of_time || !asked.contains(&pid) {
                    let signal = if out_of_time {
                        Signal::KILL
                    } else {
                        Signal::TERM
                    };
                    let _ = kill_process_group(pid, signal).or_else(|_| kill_process(pid, signal));
                    asked.push(pid);
                }
            }
            std::thread::sleep(Duration::from_millis(5));
        }
        // Without adoption, the child's group is all that can be found.
        #[cfg(not(target_os = "linux"))]
        let _ = kill_process_group(self.child, Signal::KILL);
    }

    #[cfg(target_os = "linux")]
    fn children(&self) -> Vec<Pid> {
        let me = std::process::id().to_string();
        let mine = |folder: PathBuf| {
            let pid = Pid::from_raw(folder.file_name()?.to_str()?.parse().ok()?)?;
            let stat = std::fs::read(folder.join("stat")).ok()?;
            // The name in parentheses may hold anything; the state and the parent follow it.
            (String::from_utf8_lossy(&stat)
                .rsplit_once(')')?
                .1
                .split_whitespace()
                .nth(1)?
                == me)
                .then_some(pid)
        };
        crate::files::children("/proc".as_ref())
            .into_iter()
            .filter_map(mine)
            .collect()
    }

    #[cfg(not(target_os = "linux"))]
    fn children(&self) -> Vec<Pid> {
        self.code
            .is_none()
            .then_some(self.child)
            .into_iter()
            .collect()
    }
}
