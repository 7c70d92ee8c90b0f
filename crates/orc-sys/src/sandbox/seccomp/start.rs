//! Starts a program under one of the seccomp filters.

use std::io;
use std::path::PathBuf;
use std::process::{Child, Command};

use rustix::thread::{CapabilitySet, capabilities};

use super::call::Notifier;
use super::handler::{CallHandler, Grants};
use super::ip::{NetworkEvent, ProxyPort};
use super::{bpf, filters, shared_memory};
use crate::sandbox::landlock::{confined, drop_capabilities, on_own_thread};
use crate::sandbox::{Rules, Services};

const PTRACE_SCOPE: &str = "/proc/sys/kernel/yama/ptrace_scope";

/// Returns why a supervisor cannot answer its job's system calls on this machine, if it cannot.
pub fn check_notifier() -> Result<(), String> {
    let trial = on_own_thread(|| bpf::install_with_notifier(&[]));
    if let Err(error) = trial {
        if error.raw_os_error() == Some(libc::EBUSY) {
            return Err("another program holds the seccomp notifier, as WSL2 does".into());
        }
        return Err(format!("seccomp notification does not work: {error}"));
    }
    let may_trace_all =
        capabilities(None).is_ok_and(|sets| sets.effective.contains(CapabilitySet::SYS_PTRACE));
    let scope = std::fs::read_to_string(PTRACE_SCOPE).unwrap_or_default();
    let scope = scope.trim();
    if scope == "3" || (scope == "2" && !may_trace_all) {
        return Err(format!(
            "kernel.yama.ptrace_scope is {scope}, so orc cannot read the calls that seccomp reports"
        ));
    }
    Ok(())
}

/// Refuses all IP sockets to the calling thread and to all that it starts.
pub fn refuse_network() -> io::Result<()> {
    match bpf::install(&filters::no_network()) {
        // This is for orc's own git commands, which have to work even where there is no filter.
        Err(error) if error.kind() == io::ErrorKind::Unsupported => Ok(()),
        result => result,
    }
}

/// Refuses what namespaces do not separate to the calling thread and to all that it starts.
pub fn refuse_ways_out_of_namespaces() -> io::Result<()> {
    bpf::install(&filters::in_namespaces())
}

/// Starts `command` under `rules`, whose paths are canonical, and answers its calls on a thread.
/// `report` gets what orc has to know of its connections.
pub fn start(
    command: &mut Command,
    rules: &Rules,
    services: Option<&Services>,
    proxy_port: Option<ProxyPort>,
    report: impl Fn(NetworkEvent) + Send + 'static,
) -> io::Result<(Child, CallHandler)> {
    let (child, notifier) = confined(rules, || {
        // With these, root could change the machine's routes and firewall.
        drop_capabilities(CapabilitySet::NET_ADMIN | CapabilitySet::NET_RAW)?;
        let notifier = bpf::install_with_notifier(&filters::supervised())?;
        Ok((command.spawn()?, notifier))
    })?;
    let shared_folder = PathBuf::from(shared_memory::FOLDER);
    let grants = Grants {
        network: rules.network.clone().unwrap_or_default(),
        proxy_port,
        services: services.cloned(),
        socket_paths: [rules.sockets.as_slice(), &rules.writable].concat(),
        shares_memory: rules
            .writable
            .iter()
            .any(|it| shared_folder.starts_with(it)),
    };
    let handler = CallHandler::start(Notifier::new(notifier), grants, report)?;
    Ok((child, handler))
}

/// Starts `command` under `rules` on the machine's open network, with nobody to answer its calls.
pub fn start_without_notifier(command: &mut Command, mut rules: Rules) -> io::Result<Child> {
    // Semaphores and terminals can then work only if the job shares the user's.
    rules.write([shared_memory::FOLDER]).device(["/dev/pts"]);
    confined(&rules, || {
        // A machine without seccomp still gets Landlock.
        let _ = bpf::install(&filters::open_network());
        command.spawn()
    })
}
