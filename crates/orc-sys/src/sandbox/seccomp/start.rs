//! Starts a program under one of the seccomp filters.

use std::io;
use std::path::PathBuf;
use std::process::{Child, Command};

use rustix::thread::CapabilitySet;

use super::call::Notifier;
use super::handler::{CallHandler, Grants};
use super::ip::{NetworkEvent, ProxyPort};
use super::{bpf, filters, shared_memory};
use crate::sandbox::landlock::confined;
use crate::sandbox::thread::drop_capabilities;
use crate::sandbox::{Rules, Services};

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
