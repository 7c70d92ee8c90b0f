//! Starts a job's program in the supervisor, in the kind of sandbox that this machine supports.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use orc_model::sandbox::Network;
use rustix::process::Pid;
use serde::{Deserialize, Serialize};

use super::control::{Handover, hand_over};
use super::spawn::spawn;
use crate::host::Env;
use crate::proxy::point_at_proxy;
use crate::sandbox::{Isolation, Rules};

/// The first line on the supervisor's stdin, which says how to run the program.
///
/// The folder, the variables and Landlock apply only to the program. The job's tree and variables
/// must not affect the supervisor, and the program must not be able to trace or signal it.
#[derive(Serialize, Deserialize)]
pub(super) struct Setup {
    pub cwd: OsString,
    pub env: Vec<(OsString, OsString)>,
    pub stdin: Option<PathBuf>,
    pub busy: Option<PathBuf>,
    pub merges_streams: bool,
    pub sandbox: Option<Rules>,
    /// How to isolate the program, if its sandbox has a network.
    pub isolation: Option<Isolation>,
}

/// Starts the program as the leader of a new process group, in the sandbox if `setup` has one, and
/// returns its id. This process must still have only one thread.
pub(super) fn start(program: &OsStr, arguments: &[OsString], setup: Setup) -> io::Result<Pid> {
    let stdin = match setup.stdin {
        Some(path) => File::open(path)?.into(),
        None => Stdio::null(),
    };
    let mut command = Command::new(program);
    command
        .args(arguments)
        .current_dir(setup.cwd)
        .env_clear()
        .stdin(stdin)
        .process_group(0);
    if setup.merges_streams {
        command.stderr(io::stdout());
    }
    let env: Env = setup.env.into_iter().collect();
    let rules = setup.sandbox.as_ref();
    let network = rules.and_then(|rules| rules.network.as_ref());
    let child = match (rules, network, setup.isolation) {
        (Some(rules), Some(network), Some(Isolation::Namespaces)) => {
            start_in_namespaces(&mut command, env, rules, network)?
        }
        (Some(rules), Some(network), Some(Isolation::Seccomp)) => {
            start_with_seccomp(&mut command, env, rules, network)?
        }
        _ => spawn(command.envs(env), rules)?,
    };
    Ok(Pid::from_child(&child))
}

/// Moves this process into new namespaces, and starts the program there.
#[cfg(target_os = "linux")]
fn start_in_namespaces(
    command: &mut Command,
    mut env: Env,
    rules: &Rules,
    network: &Network,
) -> io::Result<Child> {
    use crate::sandbox::namespaces;

    namespaces::enter(!network.is_open)?;
    if !network.is_open {
        for port in network.local_ports() {
            for listener in namespaces::listen_on_loopback(port)? {
                hand_over(Handover::LocalPort(port), listener)?;
            }
        }
        open_proxy(&mut env, namespaces::PROXY_PORT)?;
    }
    spawn(command.envs(env), Some(rules))
}

#[cfg(not(target_os = "linux"))]
fn start_in_namespaces(_: &mut Command, _: Env, _: &Rules, _: &Network) -> io::Result<Child> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Starts the program on the machine's own network.
fn start_with_seccomp(
    command: &mut Command,
    mut env: Env,
    rules: &Rules,
    network: &Network,
) -> io::Result<Child> {
    if !network.is_open {
        open_proxy(&mut env, 0)?;
    }
    spawn(command.envs(env), Some(rules))
}

/// Opens the proxy's listener, hands it to orc, and points `env` at it. Returns its port, which is
/// `wanted_port` unless that is 0 or taken.
fn open_proxy(env: &mut Env, wanted_port: u16) -> io::Result<u16> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, wanted_port))
        .or_else(|_| TcpListener::bind((Ipv4Addr::LOCALHOST, 0)))?;
    let port = listener.local_addr()?.port();
    hand_over(Handover::Proxy, listener)?;
    point_at_proxy(env, port);
    Ok(port)
}
