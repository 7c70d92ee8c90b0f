//! Builds the command that runs a program under `sandbox-exec`.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::Path;
use std::process::Command;

use orc_model::error::Error;

use super::paths::Paths;
use super::ports::Ports;
use super::profile::Profile;
use super::user_folders::{UserFolders, XCRUN_CACHE, users_xcrun_cache};
use crate::host::Env;
use crate::sandbox::{Isolation, Rules, Support, unavailable};

/// It is never looked up on `PATH`, where a job could have put another program.
const SANDBOX_EXEC: &str = "/usr/bin/sandbox-exec";

/// The system's root certificates, for the tools that would otherwise read them from the Keychain.
const CERTIFICATES: &str = "/etc/ssl/cert.pem";

/// Returns what this machine enforces, or why it cannot enforce a sandbox at all.
pub fn support() -> Result<Support, String> {
    if !Path::new(SANDBOX_EXEC).is_file() {
        return Err(format!("{SANDBOX_EXEC} is missing"));
    }
    Ok(Support {
        isolation: Isolation::Seatbelt,
        version: 0,
        truncation: true,
        scopes: true,
        sockets: true,
    })
}

/// Returns how a job is isolated, or why this machine cannot run one.
pub fn isolation(_is_network_open: bool) -> Result<Isolation, Error> {
    Ok(support().map_err(unavailable)?.isolation)
}

/// Starts `command`, which must have been built here.
pub fn confined(command: &mut Command) -> io::Result<std::process::Child> {
    if command.get_program() != SANDBOX_EXEC {
        return Err(io::Error::other("the command has no Seatbelt profile"));
    }
    command.spawn()
}

/// Returns the command for a program that has no supervisor, and so no network.
pub fn short_command(argv: &[OsString], env: &Env, rules: &Rules) -> Command {
    let mut rules = rules.clone();
    let mut env = env.clone();
    // A cache that a job can write could make `/usr/bin/git` start any program.
    if let Some(cache) = users_xcrun_cache() {
        rules.read([&cache]);
        env.insert(XCRUN_CACHE.into(), cache.into());
    }
    let profile = Profile::new(&Paths::resolve(&rules), &Ports::None, None);
    command(&profile, argv, &env)
}

/// What a job's sandbox has outside the job's slot. Keep it until the job's last process has ended.
pub struct JobSandbox {
    _folders: UserFolders,
}

impl JobSandbox {
    /// Prepares the sandbox of the job that has `mark`, and returns the command that starts it.
    pub fn prepare(
        argv: &[OsString],
        mut env: Env,
        mut rules: Rules,
        ports: &Ports,
        mark: &str,
    ) -> io::Result<(Self, Command)> {
        let folders = UserFolders::create(mark, &mut env)?;
        rules.write(&folders.paths);
        adjust_environment(&mut env);
        let profile = Profile::new(&Paths::resolve(&rules), ports, Some(mark));
        Ok((Self { _folders: folders }, command(&profile, argv, &env)))
    }
}

/// Steers tools away from what the profile denies.
fn adjust_environment(env: &mut Env) {
    // These two would use `/tmp`.
    if let Some(temp) = env.get(OsStr::new("TMPDIR")).cloned() {
        env.insert("TMPPREFIX".into(), Path::new(&temp).join("zsh").into());
        env.insert("CLAUDE_CODE_TMPDIR".into(), temp);
    }
    env.entry("SSL_CERT_FILE".into())
        .or_insert(CERTIFICATES.into());
    // Java would connect to `::ffff:127.0.0.1`, which Seatbelt does not take for `localhost`.
    let options = env.entry("JAVA_TOOL_OPTIONS".into()).or_default();
    options.push(" -Djava.net.preferIPv4Stack=true");
}

#[expect(clippy::disallowed_methods, reason = "`process/` starts the command")]
fn command(profile: &Profile, argv: &[OsString], env: &Env) -> Command {
    let mut command = Command::new(SANDBOX_EXEC);
    command.args(profile.arguments()).env_clear().envs(env);
    // macOS takes the loader's variables from its own programs, such as `sandbox-exec`.
    let mut for_loader = Vec::new();
    for (name, value) in env {
        if name.as_encoded_bytes().starts_with(b"DYLD_") {
            for_loader.push([name.as_os_str(), value].join(OsStr::new("=")));
        }
    }
    if !for_loader.is_empty() {
        command.arg("/usr/bin/env").args(for_loader);
    }
    command.args(argv);
    command
}
