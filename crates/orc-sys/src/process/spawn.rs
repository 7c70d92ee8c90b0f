//! Starts a child process, which may be orc itself in another role.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};

use crate::host::Host;
use crate::sandbox::{self, Rules};

/// Returns a command that runs this binary with the hidden subcommand `role`.
pub(super) fn orc_command(host: &Host, role: &str) -> Command {
    // An upgrade may replace the file during a long run. This link stays with the running binary.
    let exe = if cfg!(target_os = "linux") && host.is_running_exe {
        Path::new("/proc/self/exe")
    } else {
        &host.exe
    };
    let mut command = Command::new(exe);
    command
        .arg0("orc")
        .arg(role)
        .current_dir("/")
        .env_clear()
        .envs(&host.env);
    command
}

/// Starts `command`, inside the sandbox if there are `rules`.
pub(super) fn spawn(command: &mut Command, rules: Option<&Rules>) -> io::Result<Child> {
    match rules {
        Some(rules) => sandbox::confined(rules, || command.spawn()),
        None => command.spawn(),
    }
}
