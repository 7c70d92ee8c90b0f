//! What one job may reach over the network, and the record of what it tried to reach.

use serde::{Deserialize, Serialize};

use super::{Endpoint, HostRule};

/// The default allows nothing but the job's own loopback.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Network {
    /// Whether the job shares the machine's network, loopback included. The other fields then have
    /// no effect.
    pub is_open: bool,
    /// The hosts that `orc.toml` names or that orc has learned, and the ports of the flow's
    /// services. A name must not resolve to this machine, unless that port is allowed too.
    pub allowed: Vec<HostRule>,
    /// The endpoints that the user's own settings name, such as a mirror or a model server. They
    /// may lie on this machine.
    pub trusted: Vec<Endpoint>,
    /// Whether the job may reach hosts that no rule names, so that orc learns which it needs. This
    /// is only for code that the user has handed over.
    pub learns: bool,
    /// The hosts that even a job that learns may not reach, such as the agents' model endpoints.
    pub never_learned: Vec<HostRule>,
    /// The ports on which the job serves this machine's loopback, as a service does.
    pub published_ports: Vec<u16>,
}

impl Network {
    /// Returns the ports on this machine's loopback that the job may connect to.
    pub fn local_ports(&self) -> Vec<u16> {
        let mut ports = Vec::new();
        for rule in &self.allowed {
            if let HostRule::LocalPort(port) = rule {
                ports.push(*port);
            }
        }
        for endpoint in &self.trusted {
            if endpoint.is_localhost() {
                ports.push(endpoint.port);
            }
        }
        ports.sort_unstable();
        ports.dedup();
        ports.retain(|port| !self.published_ports.contains(port));
        ports
    }
}

/// An attempt of a job to reach something outside its sandbox.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Connection {
    /// The port is 0 if the job only looked the name up.
    pub endpoint: Endpoint,
    pub outcome: ConnectionOutcome,
}

impl Connection {
    /// Returns the entry of `sandbox.network` for want of which the connection was refused.
    pub fn missing_rule(&self) -> Option<HostRule> {
        match self.outcome {
            ConnectionOutcome::Allowed { .. } => None,
            ConnectionOutcome::Refused => Some(HostRule::allowing(&self.endpoint)),
            ConnectionOutcome::RefusedAddress(address) => {
                Some(Endpoint::new(&address.to_string(), self.endpoint.port).into())
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ConnectionOutcome {
    /// It was allowed, whether or not the host answered.
    Allowed { is_on_this_machine: bool },
    /// No rule allows the host.
    Refused,
    /// A rule allows the name, but not the address to which it resolves.
    RefusedAddress(std::net::IpAddr),
}
