//! Defines what orc records of an environment and its services.

use std::collections::BTreeMap;
use std::path::PathBuf;

use orc_model::config::services::{Mode, Service};
use orc_model::error::{Code, Error, Result};
use orc_model::names::{Oid, RepoName};
use orc_model::suggest;
use serde::{Deserialize, Serialize};
use strum::Display;

use super::access::ServiceAccess;
use crate::tree::Slot;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    Provisioning,
    Ready,
    /// It came up, but some service is no longer ready.
    Partial,
    Failed,
    #[default]
    Down,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Health {
    Waiting,
    Starting,
    Ready,
    Failed,
    Stopped,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ServiceState {
    pub name: String,
    pub repo: RepoName,
    pub health: Health,
    /// What showed it to be ready, or how it failed.
    pub detail: String,
    pub port: Option<u16>,
    /// The file with its output, unless it runs in a container.
    pub log: Option<PathBuf>,
}

impl ServiceState {
    /// Returns the state of a service that has not been started yet.
    pub(super) fn waiting(name: &str, repo: &RepoName, port: Option<u16>) -> Self {
        Self {
            name: name.into(),
            repo: repo.clone(),
            health: Health::Waiting,
            detail: String::new(),
            port,
            log: None,
        }
    }

    pub(super) fn set_health(&mut self, health: Health, detail: String) {
        self.health = health;
        self.detail = detail;
    }

    pub fn url(&self) -> Option<String> {
        self.port.map(|port| format!("http://127.0.0.1:{port}"))
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct State {
    pub status: Status,
    pub mode: Option<Mode>,
    /// The services, in the order in which they started.
    pub services: Vec<ServiceState>,
    /// The leased ports, by the name of their variable.
    pub ports: BTreeMap<String, u16>,
    pub commits: BTreeMap<RepoName, Oid>,
    /// The id of this start of the environment.
    pub(super) id: String,
    pub(super) fingerprint: String,
    pub(super) slot: PathBuf,
    /// The services as they were configured at the start, which decides how they are probed.
    pub(super) definitions: BTreeMap<String, Service>,
    #[serde(skip)]
    pub(super) boot_log: String,
}

impl State {
    /// Returns the folder from which `repo` is served, if it is.
    pub fn tree_of(&self, repo: &RepoName) -> Option<PathBuf> {
        let is_served = self.commits.contains_key(repo);
        is_served.then(|| self.slot.join(repo.as_str()))
    }

    /// Returns the state once nothing runs. A failure to start stays on record.
    pub(super) fn stopped(mut self) -> Self {
        if self.status != Status::Failed {
            self.status = Status::Down;
        }
        self.ports.clear();
        for service in &mut self.services {
            service.port = None;
            if service.health != Health::Failed {
                service.set_health(Health::Stopped, String::new());
            }
        }
        self
    }

    /// Returns the service that the user calls `name`.
    pub(super) fn service(&self, name: &str) -> Result<&ServiceState> {
        if let Some(service) = self.services.iter().find(|service| service.name == name) {
            return Ok(service);
        }
        let names = self.services.iter().map(|service| service.name.as_str());
        let message = format!("the flow has no service `{name}`");
        Err(Error::usage(Code::Usage, message).hint(suggest::hint(name, names)))
    }

    pub(super) fn is_ready(&self, name: &str) -> bool {
        self.services
            .iter()
            .any(|service| service.name == name && service.health == Health::Ready)
    }

    /// Returns the lock that a service's processes hold, to keep other jobs out of their slot.
    pub(super) fn service_lock(&self, name: &str) -> PathBuf {
        Slot::service_locks(&self.slot).join(format!("{}-{name}", self.id))
    }

    /// Returns the lock that the service host holds for the same purpose.
    pub(super) fn service_host_lock(&self) -> PathBuf {
        self.service_lock("")
    }

    /// Returns the folder in which the supervisor of each service has a socket.
    pub(super) fn socket_folder(&self) -> PathBuf {
        self.slot.join(".orc/service-sockets")
    }

    /// Returns what a job needs to reach the services.
    pub(super) fn access(&self) -> ServiceAccess {
        let folder = self.socket_folder();
        let has_sockets = self.mode == Some(Mode::Host) && folder.is_dir();
        ServiceAccess {
            variables: self.variables(),
            ports: self.ports.values().copied().collect(),
            socket_folder: has_sockets.then_some(folder),
            logs: self
                .services
                .iter()
                .filter_map(|it| it.log.clone())
                .collect(),
        }
    }

    /// Returns the variables that hold the leased ports.
    pub fn variables(&self) -> Vec<(String, String)> {
        self.ports
            .iter()
            .map(|(name, port)| (name.clone(), port.to_string()))
            .collect()
    }
}
