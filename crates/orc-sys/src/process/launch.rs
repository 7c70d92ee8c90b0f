//! Starts a job's program in the supervisor, in the kind of sandbox that this machine supports.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
#[cfg(target_os = "linux")]
use std::net::{Ipv4Addr, TcpListener};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
#[cfg(target_os = "linux")]
use std::process::Child;
use std::process::{Command, Stdio};

#[cfg(target_os = "linux")]
use orc_model::sandbox::Network;
use rustix::process::Pid;
use serde::{Deserialize, Serialize};

#[cfg(target_os = "linux")]
use super::control::{Handover, hand_over};
use super::spawn::spawn;
#[cfg(target_os = "linux")]
use crate::host::Env;
#[cfg(target_os = "linux")]
use crate::proxy::point_at_proxy;
use crate::sandbox::{Isolation, Rules};

/// The proxy's port, as a job sees it. It is the same for every job, because build tools redo their
/// work when the proxy's variables change. It lies above the ports of outgoing connections.
#[cfg(target_os = "linux")]
const PROXY_PORT: u16 = 61080;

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

impl Setup {
    /// Gives `command` its folder, its streams and a process group of its own.
    fn apply_to(&self, command: &mut Command) -> io::Result<()> {
        let stdin = match &self.stdin {
            Some(path) => File::open(path)?.into(),
            None => Stdio::null(),
        };
        command.current_dir(&self.cwd).stdin(stdin).process_group(0);
        if self.merges_streams {
            command.stderr(io::stdout());
        }
        Ok(())
    }
}

/// A program that has been started. Keep this until the last of the job's processes has ended.
pub(super) struct Started {
    pub pid: Pid,
    #[cfg(target_os = "linux")]
    _call_handler: Option<crate::sandbox::seccomp::CallHandler>,
    #[cfg(target_os = "macos")]
    _sandbox: Option<crate::sandbox::seatbelt::JobSandbox>,
}

#[cfg(target_os = "linux")]
impl From<Child> for Started {
    fn from(child: Child) -> Self {
        Self {
            pid: Pid::from_child(&child),
            _call_handler: None,
        }
    }
}

/// Starts the program as the leader of a new process group, in the sandbox if `setup` has one.
/// This process must still have only one thread.
#[cfg(target_os = "linux")]
pub(super) fn start(program: &OsStr, arguments: &[OsString], setup: Setup) -> io::Result<Started> {
    let mut command = Command::new(program);
    command.args(arguments).env_clear();
    setup.apply_to(&mut command)?;
    let env: Env = setup.env.into_iter().collect();
    let rules = setup.sandbox.as_ref();
    let network = rules.and_then(|rules| rules.network.as_ref());
    match (rules, network, setup.isolation) {
        (Some(rules), Some(network), Some(Isolation::Namespaces)) => {
            Ok(start_in_namespaces(&mut command, env, rules, network)?.into())
        }
        (Some(rules), Some(network), Some(Isolation::Seccomp)) => {
            start_with_seccomp(&mut command, env, rules, network)
        }
        (Some(rules), Some(_), Some(Isolation::FilesOnly)) => {
            use crate::sandbox::{namespaces::FileView, seccomp};

            let rules = FileView::plan(rules).without_mounts();
            Ok(seccomp::start_without_notifier(command.envs(env), rules)?.into())
        }
        _ => Ok(spawn(command.envs(env), rules)?.into()),
    }
}

/// Starts the program as the leader of a new process group, under Seatbelt if `setup` has a sandbox.
#[cfg(target_os = "macos")]
pub(super) fn start(program: &OsStr, arguments: &[OsString], setup: Setup) -> io::Result<Started> {
    let argv = [&[program.to_owned()], arguments].concat();
    let env = setup.env.iter().cloned().collect();
    let (sandbox, mut command) =
        super::macos::job_command(&argv, setup.cwd.as_ref(), env, setup.sandbox.clone())?;
    setup.apply_to(&mut command)?;
    Ok(Started {
        pid: Pid::from_child(&spawn(&mut command, setup.sandbox.as_ref())?),
        _sandbox: sandbox,
    })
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

    let view = FileView::plan(rules);
    namespaces::enter(!network.is_open)?;
    if !network.is_open {
        connect_own_network(&mut env, network, rules.services.as_ref())?;
    }
    let rules = view.mount()?;
    if !network.is_open {
        // If the kernel lacks a part of this, the job reaches hosts only through the proxy.
        let _ = super::direct_connections::set_up(network);
    }
    crate::sandbox::confined(&rules, || {
        // A machine without seccomp still gets the rest.
        let _ = crate::sandbox::seccomp::refuse_ways_out_of_namespaces();
        command.envs(env).spawn()
    })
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

    let mut ports = network.local_ports();
    if let Some(services) = services {
        ports.retain(|port| !services.leased_ports.contains(port));
    }
    for port in &ports {
        for listener in listen_on_loopback(*port)? {
            hand_over(Handover::LocalPort(*port), listener)?;
        }
    }
    let proxy_port = open_proxy(PROXY_PORT)?;
    point_at_proxy(env, proxy_port);
    ports.push(proxy_port);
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

/// Starts the program on the machine's own network, where this process makes its connections.
#[cfg(target_os = "linux")]
fn start_with_seccomp(
    command: &mut Command,
    mut env: Env,
    rules: &Rules,
    network: &Network,
) -> io::Result<Started> {
    use crate::sandbox::namespaces::FileView;
    use crate::sandbox::seccomp::{self, NetworkEvent, ProxyPort};

    let mut proxy_port = None;
    if !network.is_open {
        proxy_port = Some(ProxyPort {
            advertised: PROXY_PORT,
            real: open_proxy(0)?,
        });
        point_at_proxy(&mut env, PROXY_PORT);
    }
    // This fails only if orc has died, which stops the job anyway.
    let report = |event| {
        let _ = match event {
            NetworkEvent::Tried(connection) => super::control::tell(Handover::Tried(connection)),
            NetworkEvent::Forward(stream, to) => hand_over(Handover::Direct(to), stream),
        };
    };
    let services = rules.services.as_ref();
    let rules = FileView::plan(rules).without_mounts();
    let (child, handler) = seccomp::start(command.envs(env), &rules, services, proxy_port, report)?;
    Ok(Started {
        pid: Pid::from_child(&child),
        _call_handler: Some(handler),
    })
}

/// Opens the proxy's listener and hands it to orc. Returns its port, which is
/// `wanted_port` unless that is 0 or taken.
#[cfg(target_os = "linux")]
fn open_proxy(wanted_port: u16) -> io::Result<u16> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, wanted_port))
        .or_else(|_| TcpListener::bind((Ipv4Addr::LOCALHOST, 0)))?;
    let port = listener.local_addr()?.port();
    hand_over(Handover::Proxy, listener)?;
    Ok(port)
}
