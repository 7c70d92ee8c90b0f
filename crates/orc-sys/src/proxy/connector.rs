//! Applies a job's rules to a host and its addresses, records the outcome, and connects.

use std::collections::BTreeSet;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream, ToSocketAddrs};
use std::sync::mpsc;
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

pub(super) struct Connector {
    network: Network,
    upstream: UpstreamSettings,
    log: ConnectionLog,
    look_up: fn(&str) -> io::Result<Vec<IpAddr>>,
    /// The names that only the user's proxy can resolve.
    unresolvable: Mutex<BTreeSet<String>>,
}

/// The way to an endpoint that a job may reach.
pub(super) enum Route {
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
        }
    }

    /// Returns a connection that carries any bytes to `to`.
    pub fn connect(&self, to: &Endpoint) -> Result<TcpStream, ConnectError> {
        let protocol = match to.port {
            80 => Protocol::Http,
            _ => Protocol::Other,
        };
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

        let is_direct =
            classes.contains(&AddressClass::Localhost) || self.upstream.exempts_any(&allowed);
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
        self.log.record(connection.clone());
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
