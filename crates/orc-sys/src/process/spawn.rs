//! Starts a child process, which may be orc itself in another role.

use std::ffi::OsString;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};

use crate::host::{Env, Host};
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

/// Returns the command for `argv` with exactly the variables `env`. [`spawn`] has to start it, with
/// the same `rules`.
#[cfg_attr(target_os = "linux", expect(unused_variables))]
pub(super) fn command(argv: &[OsString], env: &Env, rules: Option<&Rules>) -> Command {
    #[cfg(target_os = "macos")]
    if let Some(rules) = rules {
        return sandbox::seatbelt::short_command(argv, env, rules);
    }
    let mut command = Command::new(&argv[0]);
    command.args(&argv[1..]).env_clear().envs(env);
    command
}

/// Starts `command`, inside the sandbox if there are `rules`.
pub(super) fn spawn(command: &mut Command, rules: Option<&Rules>) -> io::Result<Child> {
    match rules {
        #[cfg(target_os = "linux")]
        Some(rules) => sandbox::confined(rules, || command.spawn()),
        #[cfg(target_os = "macos")]
        Some(_) => sandbox::seatbelt::confined(command),
        None => command.spawn(),
    }
}
