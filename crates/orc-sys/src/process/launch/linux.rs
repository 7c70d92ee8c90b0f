//! Starts a job's program on Linux, in namespaces or under a seccomp filter.

use std::ffi::{OsStr, OsString};
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::process::{Child, Command};

use orc_model::sandbox::Network;
use rustix::process::Pid;

use super::Setup;
use crate::host::Env;
use crate::process::control::{self, Handover, hand_over};
use crate::process::direct_connections;
use crate::process::service_ports::{Audience, Importer, SocketFolder, export, listen_on_loopback};
use crate::process::spawn::spawn;
use crate::proxy::point_at_proxy;
use crate::sandbox::namespaces::{self, FileView};
use crate::sandbox::seccomp::{self, CallHandler, NetworkEvent, ProxyPort};
use crate::sandbox::{Isolation, Rules, Services, confined};

/// The proxy's port, as a job sees it. It is the same for every job, because build tools redo their
/// work when the proxy's variables change. It lies above the ports of outgoing connections.
const PROXY_PORT: u16 = 61080;

/// A program that has been started. Keep this until the last of the job's processes has ended.
pub struct Started {
    pub pid: Pid,
    _call_handler: Option<CallHandler>,
}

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
pub fn start(program: &OsStr, arguments: &[OsString], setup: Setup) -> io::Result<Started> {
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
            let rules = FileView::without_mounts(rules);
            Ok(seccomp::start_without_notifier(command.envs(env), rules)?.into())
        }
        _ => Ok(spawn(command.envs(env), rules)?.into()),
    }
}

/// Moves this process into new namespaces, and starts the program there.
fn start_in_namespaces(
    command: &mut Command,
    mut env: Env,
    rules: &Rules,
    network: &Network,
) -> io::Result<Child> {
    let view = FileView::plan(rules);
    namespaces::enter(!network.is_open)?;
    if !network.is_open {
        connect_own_network(&mut env, network, rules.services.as_ref())?;
    }
    let rules = view.mount()?;
    if !network.is_open {
        // If the kernel lacks a part of this, the job reaches hosts only through the proxy.
        let _ = direct_connections::set_up(network);
    }
    confined(&rules, || {
        // A machine without seccomp still gets the rest.
        let _ = seccomp::refuse_ways_out_of_namespaces();
        command.envs(env).spawn()
    })
}

/// Opens the ports in a job's own network that lead to the proxy, to the machine's loopback and to
/// the flow's services.
fn connect_own_network(
    env: &mut Env,
    network: &Network,
    services: Option<&Services>,
) -> io::Result<()> {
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
fn start_with_seccomp(
    command: &mut Command,
    mut env: Env,
    rules: &Rules,
    network: &Network,
) -> io::Result<Started> {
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
            NetworkEvent::Tried(connection) => control::tell(Handover::Tried(connection)),
            NetworkEvent::Forward(stream, to) => hand_over(Handover::Direct(to), stream),
        };
    };
    let services = rules.services.as_ref();
    let rules = FileView::without_mounts(rules);
    let (child, handler) = seccomp::start(command.envs(env), &rules, services, proxy_port, report)?;
    Ok(Started {
        pid: Pid::from_child(&child),
        _call_handler: Some(handler),
    })
}

/// Opens the proxy's listener and hands it to orc. Returns its port, which is
/// `wanted_port` unless that is 0 or taken.
fn open_proxy(wanted_port: u16) -> io::Result<u16> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, wanted_port))
        .or_else(|_| TcpListener::bind((Ipv4Addr::LOCALHOST, 0)))?;
    let port = listener.local_addr()?.port();
    hand_over(Handover::Proxy, listener)?;
    Ok(port)
}
