//! Starts a job's program on macOS, and finds its processes again. No process can adopt orphans
//! there, so each job has a mark instead.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use orc_model::sandbox::Network;
use rustix::process::{Pid, getpid, getsid};

use super::control::{Handover, hand_over};
use super::table::Process;
use crate::host::Env;
use crate::proxy::point_at_proxy;
use crate::sandbox::Rules;
use crate::sandbox::seatbelt::{self, JobSandbox, Ports};

/// The mark of this supervisor's job.
static MARK: LazyLock<String> = LazyLock::new(|| format!("orc.job.{}", ulid::Ulid::generate()));

/// The variable that holds the mark of a job that has no sandbox.
const MARK_VARIABLE: &str = "ORC_JOB_MARK";

/// Returns the command that starts the job with its mark, and in its sandbox if there are `rules`.
pub(super) fn job_command(
    argv: &[OsString],
    cwd: &Path,
    mut env: Env,
    rules: Option<Rules>,
) -> io::Result<(Option<JobSandbox>, Command)> {
    let Some(rules) = rules else {
        let mut command = Command::new(&argv[0]);
        command.args(&argv[1..]).env_clear().envs(env);
        command.env(MARK_VARIABLE, &*MARK);
        return Ok((None, command));
    };
    // `sandbox-exec` would report a missing program with an exit code of its own.
    if let Some(path) = env.get(OsStr::new("PATH"))
        && which::which_in(&argv[0], Some(path), cwd).is_err()
    {
        return Err(rustix::io::Errno::NOENT.into());
    }
    let ports = match &rules.network {
        None => Ports::None,
        Some(network) if network.is_open => Ports::Open,
        Some(network) => open_proxy(network, cwd, &mut env)?,
    };
    let (sandbox, command) = JobSandbox::prepare(argv, env, rules, &ports, &MARK)?;
    Ok((Some(sandbox), command))
}

/// Opens the proxy's listener and hands it to orc. Returns the ports that the job may then reach.
fn open_proxy(network: &Network, cwd: &Path, env: &mut Env) -> io::Result<Ports> {
    let listener = seatbelt::listen_for_proxy(cwd)?;
    let port = listener.local_addr()?.port();
    let listening = seatbelt::listening_ports()?;
    if !listening.contains(&port) {
        return Err(io::Error::other(
            "macOS does not tell which ports are in use, so the sandbox cannot close them",
        ));
    }
    hand_over(Handover::Proxy, &listener)?;
    // This process keeps its copy. macOS may discard a socket that only a message refers to.
    std::mem::forget(listener);
    point_at_proxy(env, port);
    Ok(Ports::behind_proxy(network, port, &listening))
}

/// Returns the job's running processes: those in this supervisor's session, and those with its mark.
pub(super) fn job_processes(has_sandbox: bool) -> Vec<Pid> {
    let supervisor = getpid();
    let variable = format!("{MARK_VARIABLE}={}", *MARK);
    let has_mark = |process: &Process| {
        if has_sandbox {
            return seatbelt::has_mark(process.pid(), &MARK);
        }
        let environment = process.environment();
        let mut variables = environment.split(|byte| *byte == 0);
        variables.any(|it| it == variable.as_bytes())
    };
    let mut found = Vec::new();
    for process in Process::all().unwrap_or_default() {
        let pid = process.pid();
        let is_running = process.status().is_some_and(|status| !status.has_ended);
        if pid != supervisor
            && is_running
            && (getsid(Some(pid)) == Ok(supervisor) || has_mark(&process))
        {
            found.push(pid);
        }
    }
    found
}

/// Closes the files that this process has inherited, apart from its standard streams. Call it
/// before anything is opened.
///
/// macOS cannot create a pipe and mark it close-on-exec in one step. So this process may have one
/// that another of orc's threads was just creating, and whose reader would wait for it.
#[allow(unsafe_code)]
pub(super) fn close_inherited_files() {
    for open in Process::current().open_files() {
        // SAFETY: The calls take no pointer. A file that is not close-on-exec was not opened by
        // Rust's standard library, so nothing in this process owns it.
        unsafe {
            if open.proc_fd > libc::STDERR_FILENO && libc::fcntl(open.proc_fd, libc::F_GETFD) == 0 {
                libc::close(open.proc_fd);
            }
        }
    }
}
