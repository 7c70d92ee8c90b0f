//! The hosts that orc has learned for a repo.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::records::CheckResult;
use crate::sandbox::{ConnectionOutcome, Endpoint, HostRule, Network};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LearnedHost {
    pub endpoint: Endpoint,
    pub source: HostSource,
    /// Whether the host was on the machine that reached it, as a local mirror is.
    pub is_on_this_machine: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HostSource {
    /// This `setup` command or check has reached it.
    ReachedBy(String),
    /// This file of the repo names it.
    NamedIn(String),
}

impl LearnedHost {
    /// Tells whether every job of the repo may be given this host.
    ///
    /// A port on the loopback may be the user's database, so it has to be named as a registry by the
    /// settings at the top of the repo. Those further down may be for a server that a test starts.
    fn may_be_learned(&self) -> bool {
        if self.endpoint.port == 0 {
            return false;
        }
        if !self.endpoint.is_localhost() {
            return true;
        }
        match &self.source {
            HostSource::ReachedBy(_) => false,
            HostSource::NamedIn(file) => match file.rsplit_once('/') {
                Some((folder, _)) => folder.starts_with('.') && !folder.contains('/'),
                None => true,
            },
        }
    }
}

impl fmt::Display for LearnedHost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.source {
            HostSource::ReachedBy(command) => {
                write!(f, "{}, reached by `{command}`", self.endpoint)
            }
            HostSource::NamedIn(file) => write!(f, "{}, named in {file}", self.endpoint),
        }
    }
}

/// Returns the hosts that `results` have reached, and then the others of `known`.
pub fn learn_hosts<'a>(
    results: impl IntoIterator<Item = &'a CheckResult>,
    known: Vec<LearnedHost>,
) -> Vec<LearnedHost> {
    let mut candidates = Vec::new();
    for result in results {
        for connection in &result.connections {
            if let ConnectionOutcome::Allowed { is_on_this_machine } = connection.outcome {
                candidates.push(LearnedHost {
                    endpoint: connection.endpoint.clone(),
                    source: HostSource::ReachedBy(result.command.clone()),
                    is_on_this_machine,
                });
            }
        }
    }
    candidates.extend(known);

    let mut hosts: Vec<LearnedHost> = Vec::new();
    for host in candidates {
        let is_listed = hosts.iter().any(|listed| listed.endpoint == host.endpoint);
        if !is_listed && host.may_be_learned() {
            hosts.push(host);
        }
    }
    hosts
}

/// Lets a job reach `hosts`.
pub fn allow_learned(network: &mut Network, hosts: &[LearnedHost]) {
    for host in hosts {
        if host.is_on_this_machine {
            network.trusted.push(host.endpoint.clone());
        } else {
            network.allowed.push(HostRule::from(host.endpoint.clone()));
        }
    }
}
