//! Decides which ports of the machine's loopback a job may not connect to.
//!
//! macOS has one loopback for all programs, and a profile cannot change once the job has started. A
//! job's own servers may listen on any port. So the job may connect to every port except those that
//! are known to be another program's.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::ops::Range;
use std::path::Path;

use orc_model::sandbox::Network;

/// The ports of all jobs' proxies. No job may listen on one, or connect to any but its own, and so
/// none can use the proxy of a job that starts later. The range lies below the services' ports.
pub const PROXY_PORTS: Range<u16> = 19200..19456;

/// SSH, DNS, file sharing, printing and screen sharing. Root listens there, and newer versions of
/// macOS may not show root's sockets.
const SYSTEM_PORTS: &[u16] = &[22, 53, 445, 631, 5900];

/// What a job may reach over IP.
#[derive(Debug, PartialEq, Eq)]
pub enum Ports {
    /// Nothing, not even the loopback.
    None,
    /// Every host.
    Open,
    /// The loopback, without these TCP ports.
    LoopbackExcept(BTreeSet<u16>),
}

impl Ports {
    /// Returns the ports for a job whose proxy is at `proxy_port`, given those that are `listening`
    /// as it starts.
    pub fn behind_proxy(network: &Network, proxy_port: u16, listening: &[u16]) -> Self {
        let mut refused: BTreeSet<u16> = listening.iter().chain(SYSTEM_PORTS).copied().collect();
        for port in network.local_ports().iter().chain(&network.published_ports) {
            refused.remove(port);
        }
        refused.extend(PROXY_PORTS);
        refused.remove(&proxy_port);
        Self::LoopbackExcept(refused)
    }
}

/// Opens the listener of a job's proxy.
///
/// Jobs in the same `folder` get the same port if it is free, because build tools redo their work
/// when the proxy's variables change.
pub fn listen_for_proxy(folder: &Path) -> io::Result<TcpListener> {
    let mut hasher = DefaultHasher::new();
    folder.hash(&mut hasher);
    let start = (hasher.finish() % PROXY_PORTS.len() as u64) as usize;
    for port in PROXY_PORTS.cycle().skip(start).take(PROXY_PORTS.len()) {
        if let Ok(listener) = TcpListener::bind((Ipv4Addr::LOCALHOST, port)) {
            return Ok(listener);
        }
    }
    let (first, last) = (PROXY_PORTS.start, PROXY_PORTS.end - 1);
    Err(io::Error::other(format!(
        "no port from {first} to {last} is free for the job's proxy"
    )))
}

/// Returns the TCP ports on which something listens.
///
/// The process table shows only this user's sockets. `netstat` shows those of all users, but since
/// macOS 27 it may show none. So both are asked.
#[cfg(target_os = "macos")]
#[expect(clippy::disallowed_methods, reason = "only a supervisor calls this")]
pub fn listening_ports() -> io::Result<Vec<u16>> {
    let mut ports = Vec::new();
    for process in crate::process::table::Process::all()? {
        ports.extend(process.listening_ports());
    }
    let mut netstat = std::process::Command::new("/usr/sbin/netstat");
    if let Ok(output) = netstat.args(["-an", "-p", "tcp"]).env_clear().output() {
        ports.extend(ports_in_netstat(&String::from_utf8_lossy(&output.stdout)));
    }
    Ok(ports)
}

fn ports_in_netstat(output: &str) -> Vec<u16> {
    let mut ports = Vec::new();
    for row in output.lines() {
        let columns: Vec<&str> = row.split_whitespace().collect();
        if let [_, _, _, local_address, _, "LISTEN", ..] = columns[..]
            && let Some((_, port)) = local_address.rsplit_once('.')
        {
            ports.extend(port.parse::<u16>());
        }
    }
    ports
}

#[cfg(test)]
mod tests {
    use orc_model::sandbox::HostRule;

    use super::*;

    #[test]
    fn what_listens_is_refused_unless_it_is_named_and_other_proxies_always_are() {
        let (own_proxy, other_proxy) = (PROXY_PORTS.start, PROXY_PORTS.start + 1);
        let network = Network {
            allowed: vec![HostRule::LocalPort(6379), HostRule::LocalPort(other_proxy)],
            ..Network::default()
        };
        let ports = Ports::behind_proxy(&network, own_proxy, &[5432, 6379, own_proxy]);
        let Ports::LoopbackExcept(refused) = ports else {
            panic!("the loopback is not limited: {ports:?}");
        };
        for port in [53, 5432, other_proxy, PROXY_PORTS.end - 1] {
            assert!(refused.contains(&port), "{port}");
        }
        for port in [3000, 6379, own_proxy] {
            assert!(!refused.contains(&port), "{port}");
        }
    }

    #[test]
    fn two_jobs_in_one_folder_get_different_ports_of_the_range() {
        let listeners = [(); 2].map(|()| listen_for_proxy(Path::new("/slot")).unwrap());
        let [first, second] = listeners.map(|it| it.local_addr().unwrap().port());
        assert_ne!(first, second);
        assert!(PROXY_PORTS.contains(&first) && PROXY_PORTS.contains(&second));
    }

    #[test]
    fn only_the_listeners_in_netstats_table_count() {
        let output = "\
            Proto Recv-Q Send-Q  Local Address    Foreign Address   (state)\n\
            tcp4       0      0  127.0.0.1.5432   *.*               LISTEN\n\
            tcp6       0      0  ::1.6379         *.*               LISTEN\n\
            tcp46      0      0  *.8080           *.*               LISTEN\n\
            tcp4       0      0  127.0.0.1.50123  127.0.0.1.5432    ESTABLISHED\n";
        assert_eq!(ports_in_netstat(output), [5432, 6379, 8080]);
    }
}
