//! What is known of an environment.

use std::collections::BTreeMap;
use std::path::PathBuf;

use orc_model::config::services::{Mode, Service};
use orc_model::names::{Oid, RepoName};
use serde::{Deserialize, Serialize};
use strum::Display;

use super::plan::Plan;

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
    /// A host process's output.
    pub log: Option<PathBuf>,
}

impl ServiceState {
    pub fn waiting(name: &str, repo: &RepoName, port: Option<u16>) -> Self {
        Self {
            name: name.into(),
            repo: repo.clone(),
            health: Health::Waiting,
            detail: String::new(),
            port,
            log: None,
        }
    }

    pub fn url(&self) -> Option<String> {
        self.port.map(|port| format!("http://127.0.0.1:{port}"))
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct State {
    pub status: Status,
    pub mode: Option<Mode>,
    /// In the order in which they started.
    pub services: Vec<ServiceState>,
    /// By variable.
    pub ports: BTreeMap<String, u16>,
    pub commits: BTreeMap<RepoName, Oid>,
    /// Names this one start.
    pub(super) id: String,
    pub(super) fingerprint: String,
    pub(super) slot: PathBuf,
    /// As they were when it started, which is how they are probed.
    pub(super) definitions: BTreeMap<String, Service>,
    #[serde(skip)]
    pub(super) boot_log: String,
}

impl State {
    pub(super) fn starting(plan: &Plan) -> Self {
        Self {
            status: Status::Provisioning,
            mode: Some(plan.mode),
            commits: plan
                .trees
                .iter()
                .map(|(repo, commit)| (repo.name.clone(), commit.clone()))
                .collect(),
            id: ulid::Ulid::generate().to_string(),
            fingerprint: plan.fingerprint.clone(),
            ..Self::default()
        }
    }

    /// The same once nothing runs. A failure to start stays on record.
    pub(super) fn ended(mut self) -> Self {
        if self.status != Status::Failed {
            self.status = Status::Down;
        }
        self.ports.clear();
        for service in &mut self.services {
            service.port = None;
            if service.health != Health::Failed {
                (service.health, service.detail) = (Health::Stopped, String::new());
            }
        }
        self
    }

    pub fn variables(&self) -> Vec<(String, String)> {
        self.ports
            .iter()
            .map(|(name, port)| (name.clone(), port.to_string()))
            .collect()
    }
}
