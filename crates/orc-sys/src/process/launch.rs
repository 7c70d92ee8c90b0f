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
    use crate::sandbox::namespaces::{self, FileView};

    let view = FileView::plan(rules, command.get_program(), &env);
    namespaces::enter(!network.is_open)?;
    if !network.is_open {
        connect_own_network(&mut env, network, rules.services.as_ref())?;
    }
    spawn(command.envs(env), Some(&view.mount()?))
}

/// Opens the ports in a job's own network that lead to the proxy, to the machine's loopback and to
/// the flow's services.
#[cfg(target_os = "linux")]
fn connect_own_network(
    env: &mut Env,
    network: &Network,
    services: Option<&crate::sandbox::Services>,
) -> io::Result<()> {
    use super::service_ports::{Audience, Importer, SocketFolder, export, listen_on_loopback};

    /// The same for every job, because build tools redo their work when the proxy's variables
    /// change. It lies above the ports of outgoing connections.
    const PROXY_PORT: u16 = 61080;

    let mut ports = network.local_ports();
    if let Some(services) = services {
        ports.retain(|port| !services.leased_ports.contains(port));
    }
    for port in &ports {
        for listener in listen_on_loopback(*port)? {
            hand_over(Handover::LocalPort(*port), listener)?;
        }
    }
    ports.push(open_proxy(env, PROXY_PORT)?);
    let Some(services) = services else {
        return Ok(());
    };
    let folder = SocketFolder::open(&services.socket_folder)?;
    let importer = Importer::start(folder, Audience::Jobs)?;
    if services.is_service {
        export(importer.clone(), ports, network.published_ports.clone())?;
    }
    // The ports stay open until the supervisor exits.
    std::mem::forget(importer);
    Ok(())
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
    let mut rules = rules.clone();
    // POSIX semaphores and shared memory live here, and only namespaces could make it private.
    rules.write(["/dev/shm"]);
    spawn(command.envs(env), Some(&rules))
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
