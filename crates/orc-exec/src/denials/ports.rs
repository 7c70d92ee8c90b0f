//! Infers the ports of this machine that a job has tried in vain on its own loopback.

use std::io::ErrorKind;
use std::net::{Ipv4Addr, TcpListener};

use orc_model::sandbox::{Denial, Endpoint, Network, has_any};

const CONNECTION_ERRORS: &[&str] = &[
    "can't connect",
    "cannot connect",
    "connect eperm",
    "connect: operation not permitted",
    "connection refused",
    "could not connect",
    "couldn't connect",
    "econnrefused",
    "failed to connect",
    "no response",
];

const LOOPBACK_NAMES: &[&str] = &["localhost", "127.0.0.1", "::1", "0.0.0.0"];

/// What stands between a host and its port, as in `('localhost', 5432)` or `/dev/tcp/localhost/80`.
const BEFORE_PORT: &[char] = &[':', ' ', '\'', '"', ',', ')', ']', '/', '='];

/// The state of a listening socket in the kernel's tables.
const LISTENING: &str = "0A";

/// Returns the ports that the job could not connect to, although something listens there outside.
pub(super) fn refused(network: &Network, lines: &[&str], command: &str) -> Vec<Denial> {
    if network.is_open {
        return Vec::new();
    }
    let mut ports = ports_of_failed_connections(lines, command);
    ports.sort_unstable();
    ports.dedup();
    let allowed = network.local_ports();
    ports.retain(|port| {
        !allowed.contains(port) && !network.published_ports.contains(port) && has_listener(*port)
    });
    ports
        .into_iter()
        .filter_map(|port| Denial::of_endpoint(&Endpoint::new("localhost", port)))
        .collect()
}

/// Returns the loopback ports on the lines that report a failed connection.
///
/// If those name none, as in Python, any that the output or the command names may be meant. So may
/// the command's if it has printed nothing, as `curl -s` and `nc -z` do.
fn ports_of_failed_connections(lines: &[&str], command: &str) -> Vec<u16> {
    let mut errors = lines.to_vec();
    errors.retain(|line| has_any(line, CONNECTION_ERRORS));
    if errors.is_empty() && !lines.is_empty() {
        return Vec::new();
    }
    let named: Vec<u16> = errors.iter().flat_map(|line| ports_in(line)).collect();
    if !named.is_empty() {
        return named;
    }
    let everything = lines.iter().chain([&command]);
    everything.flat_map(|line| ports_in(line)).collect()
}

/// Returns the ports that follow a name of the loopback in `text`.
fn ports_in(text: &str) -> Vec<u16> {
    let mut ports = Vec::new();
    for name in LOOPBACK_NAMES {
        for (start, _) in text.match_indices(name) {
            let after_name = &text[start + name.len()..];
            if !after_name.starts_with(BEFORE_PORT) {
                continue;
            }
            let rest = after_name.trim_start_matches(BEFORE_PORT);
            let rest = rest.strip_prefix("port").unwrap_or(rest);
            let rest = rest.trim_start_matches(BEFORE_PORT);
            let digits = rest.split(|c: char| !c.is_ascii_digit()).next();
            ports.extend(digits.and_then(|digits| digits.parse::<u16>().ok()));
        }
    }
    ports
}

/// Tells whether something listens on `port` outside the sandbox. It does not connect, because the
/// job has chosen the port, and the program there would notice.
fn has_listener(port: u16) -> bool {
    let Ok(mut table) = std::fs::read_to_string("/proc/net/tcp") else {
        let bound = TcpListener::bind((Ipv4Addr::LOCALHOST, port));
        return bound.is_err_and(|error| error.kind() == ErrorKind::AddrInUse);
    };
    table += &std::fs::read_to_string("/proc/net/tcp6").unwrap_or_default();
    let suffix = format!(":{port:04X}");
    table.lines().any(|line| {
        let fields: Vec<_> = line.split_whitespace().take(4).collect();
        matches!(fields[..], [_, local, _, LISTENING] if local.ends_with(&suffix))
    })
}

#[cfg(test)]
mod tests {
    use orc_model::sandbox::HostRule;

    use super::*;

    #[test]
    fn the_port_is_read_from_the_errors_of_common_clients() {
        for output in [
            "curl: (7) Failed to connect to localhost port 5432 after 0 ms",
            "Error: connect ECONNREFUSED ::1:5432",
            "dial tcp [::1]:5432: connect: connection refused",
            r#"connection to server at "localhost" (127.0.0.1), port 5432 failed: Connection refused"#,
            "HTTPConnectionPool(host='localhost', port=5432): [Errno 111] Connection refused",
            "  connect(('127.0.0.1', 5432))\nConnectionRefusedError: [Errno 111] Connection refused",
        ] {
            let lines: Vec<_> = output.lines().collect();
            assert_eq!(ports_of_failed_connections(&lines, ""), [5432], "{output}");
        }
        assert_eq!(ports_of_failed_connections(&[], "nc -z localhost 80"), [80]);
        assert!(ports_of_failed_connections(&["serving localhost:80"], "").is_empty());
    }

    #[test]
    fn a_port_is_denied_only_while_it_has_a_listener_and_is_not_allowed() {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let port = listener.local_addr().unwrap().port();
        let line = format!("connect ECONNREFUSED 127.0.0.1:{port}");
        let count = |network: &Network| refused(network, &[&line], "").len();
        assert_eq!(count(&Network::default()), 1);
        let allowing = Network {
            allowed: vec![HostRule::LocalPort(port)],
            ..Network::default()
        };
        assert_eq!(count(&allowing), 0);
        drop(listener);
        assert_eq!(count(&Network::default()), 0);
    }
}
