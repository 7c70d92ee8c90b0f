//! Starts a job's program on macOS, under Seatbelt.

use std::ffi::{OsStr, OsString};
use std::io;

use rustix::process::Pid;

use super::Setup;
use crate::process::macos::job_command;
use crate::process::spawn::spawn;
use crate::sandbox::seatbelt::JobSandbox;

/// A program that has been started. Keep this until the last of the job's processes has ended.
pub struct Started {
    pub pid: Pid,
    _sandbox: Option<JobSandbox>,
}

/// Starts the program as the leader of a new process group, under Seatbelt if `setup` has a sandbox.
pub fn start(program: &OsStr, arguments: &[OsString], setup: Setup) -> io::Result<Started> {
    let argv = [&[program.to_owned()], arguments].concat();
    let env = setup.env.iter().cloned().collect();
    let (sandbox, mut command) =
        job_command(&argv, setup.cwd.as_ref(), env, setup.sandbox.clone())?;
    setup.apply_to(&mut command)?;
    Ok(Started {
        pid: Pid::from_child(&spawn(&mut command, setup.sandbox.as_ref())?),
        _sandbox: sandbox,
    })
}
