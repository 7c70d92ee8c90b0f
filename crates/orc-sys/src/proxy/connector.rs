//! Applies a job's rules to a host and its addresses, records the outcome, and connects.

use std::collections::BTreeSet;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream, ToSocketAddrs};
use std::sync::{OnceLock, mpsc};
use std::thread;
use std::time::Duration;

use orc_model::sandbox::{AddressClass, Connection, ConnectionOutcome, Endpoint, Network};
use parking_lot::Mutex;

use super::upstream::{Protocol, Upstream, UpstreamSettings};
use super::{ConnectError, ConnectionLog};
use crate::host::Env;

/// How long a host's last address may take to answer.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

/// How long an address may take to answer if there is another one to try.
const NEXT_ADDRESS_TIMEOUT: Duration = Duration::from_secs(3);

/// How long a lookup may take if the user's proxy can resolve the name instead. Behind such a
/// proxy, DNS often does not answer at all.
const OPTIONAL_LOOKUP_TIMEOUT: Duration = Duration::from_secs(2);

/// How many names are remembered as unresolvable, so that a job cannot fill orc's memory.
const MAX_UNRESOLVABLE: usize = 500;

/// Connects to a server in the job's own network, if the endpoint is one.
type OwnServers = Box<dyn Fn(&Endpoint) -> Option<TcpStream> + Send + Sync>;

pub(super) struct Connector {
    network: Network,
    upstream: UpstreamSettings,
    log: ConnectionLog,
    look_up: fn(&str) -> io::Result<Vec<IpAddr>>,
    /// The names that only the user's proxy can resolve.
    unresolvable: Mutex<BTreeSet<String>>,
    own_servers: OnceLock<OwnServers>,
}

/// The way to an endpoint that a job may reach.
enum Route {
    /// The addresses that have been checked.
    Direct(Vec<IpAddr>),
    Through(Upstream),
}

impl Connector {
    pub fn new(network: &Network, env: &Env, log: ConnectionLog) -> Self {
        Self {
            network: network.clone(),
            upstream: UpstreamSettings::new(env),
            log,
            look_up,
            unresolvable: Mutex::default(),
            own_servers: OnceLock::new(),
        }
    }

    pub fn network(&self) -> &Network {
        &self.network
    }

    pub fn set_own_servers(&self, connect: OwnServers) {
        let _ = self.own_servers.set(connect);
    }

    /// Returns a connection for a `CONNECT` request.
    pub fn connect_for_tunnel(&self, to: &Endpoint) -> Result<TcpStream, ConnectError> {
        if let Some(stream) = self.connect_to_own_server(to) {
            return Ok(stream);
        }
        match to.port {
            80 => self.open(to, Protocol::Http),
            _ => self.open(to, Protocol::Https),
        }
    }

    /// Returns a connection for a program that does not know that it uses a proxy.
    pub fn connect(&self, to: &Endpoint) -> Result<TcpStream, ConnectError> {
        match to.port {
            80 => self.open(to, Protocol::Http),
            443 => self.open(to, Protocol::Https),
            _ => self.open(to, Protocol::Other),
        }
    }

    /// Returns a connection that carries any bytes to `to`.
    fn open(&self, to: &Endpoint, protocol: Protocol) -> Result<TcpStream, ConnectError> {
        let connected = match self.route(to, protocol)? {
            Route::Direct(addresses) => connect_to_any(&addresses, to.port),
            Route::Through(upstream) => upstream.tunnel(connect_to_upstream(&upstream, to)?, to),
        };
        connected.map_err(|error| ConnectError::Failed(to.clone(), error))
    }

    /// Returns a connection for a plain HTTP request to `to`. If that leads to an HTTP proxy of the
    /// user's, it also returns that proxy.
    pub fn connect_for_http(
        &self,
        to: &Endpoint,
    ) -> Result<(TcpStream, Option<Upstream>), ConnectError> {
        if let Some(stream) = self.connect_to_own_server(to) {
            return Ok((stream, None));
        }
        let connected = match self.route(to, Protocol::Http)? {
            Route::Direct(addresses) => connect_to_any(&addresses, to.port),
            Route::Through(upstream) => {
                let stream = connect_to_upstream(&upstream, to)?;
                if !upstream.is_socks {
                    return Ok((stream, Some(upstream)));
                }
                upstream.tunnel(stream, to)
            }
        };
        match connected {
            Ok(stream) => Ok((stream, None)),
            Err(error) => Err(ConnectError::Failed(to.clone(), error)),
        }
    }

    /// Fails, and records that, if no rule allows `to`. It looks nothing up.
    pub fn check_host(&self, to: &Endpoint) -> Result<(), ConnectError> {
        if self.network.allows_host(to) {
            return Ok(());
        }
        Err(self.refuse(to, ConnectionOutcome::Refused))
    }

    /// Tells whether the job may look `name` up, and records a refusal with port 0.
    pub fn allows_lookup(&self, name: &str) -> bool {
        let is_allowed = self.network.allows_lookup(name);
        if !is_allowed {
            self.refuse(&Endpoint::new(name, 0), ConnectionOutcome::Refused);
        }
        is_allowed
    }

    /// Tells whether the job may look `name` up, and orc or the user's proxy can find it.
    pub fn can_resolve(&self, name: &str) -> bool {
        let to = Endpoint::new(name, 0);
        let has_upstream = [Protocol::Http, Protocol::Https]
            .into_iter()
            .any(|protocol| matches!(self.upstream.choose(&to, protocol), Ok(Some(_))));
        self.allows_lookup(name) && (has_upstream || self.resolve(&to, false).is_ok())
    }

    fn connect_to_own_server(&self, to: &Endpoint) -> Option<TcpStream> {
        self.own_servers.get()?(to)
    }

    /// Decides whether and how to reach `to`, and records the decision. The name is resolved only
    /// once, so it cannot lead elsewhere after the check.
    fn route(&self, to: &Endpoint, protocol: Protocol) -> Result<Route, ConnectError> {
        self.check_host(to)?;
        let failed = |error| {
            self.record_allowed(to, false);
            ConnectError::Failed(to.clone(), error)
        };
        let upstream = self.upstream.choose(to, protocol).map_err(failed)?;
        let addresses = self.resolve(to, upstream.is_some()).map_err(failed)?;
        let interfaces = interface_addresses().map_err(failed)?;

        let mut allowed = Vec::new();
        let mut classes = Vec::new();
        let mut refused = None;
        for address in addresses {
            let class = AddressClass::of(address, &interfaces);
            if self.network.allows_address(to, address, class) {
                allowed.push(address);
                classes.push(class);
            } else {
                refused.get_or_insert(address);
            }
        }
        // The user's proxy resolves the name again, and may pick any of its addresses.
        if let Some(address) = refused
            && (allowed.is_empty() || upstream.is_some())
        {
            return Err(self.refuse(to, ConnectionOutcome::RefusedAddress(address)));
        }
        self.record_allowed(to, classes.iter().any(|class| class.is_on_this_machine()));

        // The user's own `psql` or `ssh` does not go through their proxy either.
        let is_direct = (protocol == Protocol::Other && !allowed.is_empty())
            || classes.contains(&AddressClass::Localhost)
            || self.upstream.exempts_any(&allowed);
        Ok(match upstream {
            Some(upstream) if !is_direct => Route::Through(upstream),
            _ => Route::Direct(allowed),
        })
    }

    /// Returns the addresses of `to`. With `has_upstream`, a name that cannot be resolved has none.
    fn resolve(&self, to: &Endpoint, has_upstream: bool) -> io::Result<Vec<IpAddr>> {
        if to.is_localhost() {
            // A server on `localhost` may listen on either address.
            let mut addresses = vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()];
            if to.address().is_some_and(|address| address.is_ipv6()) {
                addresses.reverse();
            }
            return Ok(addresses);
        }
        if let Some(address) = to.address() {
            return Ok(vec![address]);
        }
        if !has_upstream {
            return (self.look_up)(&to.host);
        }
        if self.unresolvable.lock().contains(&to.host) {
            return Ok(Vec::new());
        }
        let (sender, receiver) = mpsc::channel();
        let (look_up, name) = (self.look_up, to.host.clone());
        thread::Builder::new().spawn(move || sender.send(look_up(&name)))?;
        if let Ok(Ok(addresses)) = receiver.recv_timeout(OPTIONAL_LOOKUP_TIMEOUT) {
            return Ok(addresses);
        }
        let mut unresolvable = self.unresolvable.lock();
        if unresolvable.len() < MAX_UNRESOLVABLE {
            unresolvable.insert(to.host.clone());
        }
        Ok(Vec::new())
    }

    fn record_allowed(&self, to: &Endpoint, is_on_this_machine: bool) {
        self.log.record(Connection {
            endpoint: to.clone(),
            outcome: ConnectionOutcome::Allowed { is_on_this_machine },
        });
    }

    fn refuse(&self, to: &Endpoint, outcome: ConnectionOutcome) -> ConnectError {
        let connection = Connection {
            endpoint: to.clone(),
            outcome,
        };
        // Whatever is recorded may be shown to the user as part of a command.
        if to.has_valid_host() {
            self.log.record(connection.clone());
        }
        ConnectError::Refused(connection)
    }
}

fn look_up(host: &str) -> io::Result<Vec<IpAddr>> {
    let found = (host, 0).to_socket_addrs()?;
    Ok(found.map(|address| address.ip().to_canonical()).collect())
}

fn interface_addresses() -> io::Result<Vec<IpAddr>> {
    let interfaces = if_addrs::get_if_addrs()?;
    Ok(interfaces.iter().map(|interface| interface.ip()).collect())
}

/// Connects to the user's proxy on the way to `to`. No rule applies, as the user has named it.
fn connect_to_upstream(upstream: &Upstream, to: &Endpoint) -> Result<TcpStream, ConnectError> {
    let Endpoint { host, port } = &upstream.endpoint;
    let connected = look_up(host).and_then(|addresses| connect_to_any(&addresses, *port));
    connected.map_err(|error| {
        let message = format!(
            "cannot connect to your proxy {}: {error}",
            upstream.endpoint
        );
        ConnectError::Failed(to.clone(), io::Error::new(error.kind(), message))
    })
}

/// Connects to the first of `addresses` that answers. If none does, it returns the first error.
fn connect_to_any(addresses: &[IpAddr], port: u16) -> io::Result<TcpStream> {
    let mut first_error = None;
    for (index, address) in addresses.iter().enumerate() {
        let timeout = if index + 1 == addresses.len() {
            CONNECT_TIMEOUT
        } else {
            NEXT_ADDRESS_TIMEOUT
        };
        match TcpStream::connect_timeout(&SocketAddr::new(*address, port), timeout) {
            Ok(stream) => {
                stream.set_nodelay(true)?;
                return Ok(stream);
            }
            Err(error) => first_error.get_or_insert(error),
        };
    }
    Err(first_error.unwrap_or_else(|| io::Error::other("the name has no address")))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn connector(allowed: &str, variables: &[(&str, &str)]) -> Connector {
        let network = Network {
            allowed: vec![allowed.parse().unwrap()],
            ..Network::default()
        };
        let env = variables
            .iter()
            .map(|(name, value)| (name.into(), value.into()));
        Connector {
            look_up: |name| match name {
                "public.test" => Ok(vec![[203, 0, 113, 9].into()]),
                "mixed.test" => Ok(vec![[127, 0, 0, 1].into(), [203, 0, 113, 9].into()]),
                "unknown.test" => Err(io::ErrorKind::NotFound.into()),
                _ => panic!("{name} was looked up"),
            },
            ..Connector::new(&network, &env.collect(), ConnectionLog::default())
        }
    }

    /// Describes the way to `host`, without connecting to it.
    fn route(connector: &Connector, host: &str, protocol: Protocol) -> String {
        match connector.route(&Endpoint::new(host, 443), protocol) {
            Ok(Route::Direct(addresses)) => format!("{addresses:?}"),
            Ok(Route::Through(upstream)) => format!("through {}", upstream.endpoint),
            Err(error) => error.to_string(),
        }
    }

    #[test]
    fn a_refused_name_is_recorded_and_never_looked_up() {
        let connector = connector("public.test", &[]);
        let refusal = route(&connector, "other.test", Protocol::Https);
        assert!(refusal.ends_with("run `orc allow other.test`"), "{refusal}");
        assert!(!connector.can_resolve("other.test"));
        let recorded = connector
            .log
            .all()
            .into_iter()
            .map(|it| it.endpoint.to_string());
        assert_eq!(Vec::from_iter(recorded), ["other.test:443", "other.test:0"]);
    }

    #[test]
    fn only_the_addresses_that_pass_are_used() {
        let direct = connector("*.test", &[]);
        assert_eq!(
            route(&direct, "mixed.test", Protocol::Https),
            "[203.0.113.9]"
        );
        let chained = connector("*.test", &[("ALL_PROXY", "proxy.test:1")]);
        assert!(route(&chained, "mixed.test", Protocol::Https).contains("resolves to 127.0.0.1"));
    }

    #[test]
    fn the_users_proxy_gets_the_web_and_the_names_that_orc_cannot_resolve() {
        let proxy = ("HTTPS_PROXY", "proxy.test:1");
        let chained = connector("*.test", &[proxy]);
        for (host, protocol, expected) in [
            ("public.test", Protocol::Https, "through proxy.test:1"),
            ("public.test", Protocol::Http, "[203.0.113.9]"),
            ("public.test", Protocol::Other, "[203.0.113.9]"),
            ("unknown.test", Protocol::Https, "through proxy.test:1"),
            ("unknown.test", Protocol::Other, "through proxy.test:1"),
        ] {
            assert_eq!(route(&chained, host, protocol), expected, "{host}");
        }
        let exempt = connector("*.test", &[proxy, ("no_proxy", "a.test, 203.0.113.0/24")]);
        assert_eq!(
            route(&exempt, "public.test", Protocol::Https),
            "[203.0.113.9]"
        );
    }

    #[test]
    fn a_proxy_that_orc_cannot_use_is_named_without_its_password() {
        let chained = connector("*.test", &[("HTTPS_PROXY", "ftp://me:dummy@proxy.test")]);
        let error = route(&chained, "public.test", Protocol::Https);
        assert!(
            error.contains("HTTPS_PROXY") && !error.contains("dummy"),
            "{error}"
        );
    }
}
