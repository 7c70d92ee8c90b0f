//! Writes the files that show a flow's environment to people and to the orc plugin. orc never reads
//! them.

use std::path::PathBuf;

use orc_model::config::services::Mode;
use orc_model::error::Result;
use orc_sys::files;
use serde_json::{Map, json};

use super::state::{State, Status};

pub(super) struct Evidence {
    /// The flow's `files` folder.
    pub folder: PathBuf,
    /// The name of the compose project.
    pub project: String,
}

impl Evidence {
    /// Writes the health of each service, the log of the start and the summary into the flow's
    /// folder, for people and the orc plugin to read.
    pub fn write(&self, state: &State) -> Result<()> {
        let mut readiness = String::new();
        for service in &state.services {
            let line = format!("{}: {} {}", service.name, service.health, service.detail);
            readiness.push_str(line.trim_end());
            readiness.push('\n');
        }
        files::replace(&self.folder.join("env/readiness.txt"), readiness)?;
        files::replace(
            &self.folder.join("env/ps.json"),
            format!("{:#}\n", json!(state.services)),
        )?;
        // An environment that is reused keeps the log of its start.
        let log = self.folder.join("env/boot.log");
        if state.status == Status::Provisioning || !state.boot_log.is_empty() || !log.exists() {
            files::replace(&log, &state.boot_log)?;
        }
        self.write_summary(state)
    }

    /// Writes only `docker-env-state.json`. The other files show how the environment ran, and stay
    /// when it goes down.
    pub fn write_summary(&self, state: &State) -> Result<()> {
        let mut endpoints = Map::new();
        for service in &state.services {
            if let Some(url) = service.url() {
                endpoints.insert(service.name.clone(), url.into());
            }
        }
        let mut compose_files = Vec::new();
        if state.mode == Some(Mode::Compose) {
            compose_files.push(self.compose_file().display().to_string());
        }
        // The service that starts last is the one that faces the user.
        let app_url = state
            .services
            .iter()
            .rev()
            .find_map(|service| service.url());
        let summary = json!({
            "status": state.status,
            "mode": state.mode,
            "project": self.project,
            "composeFiles": compose_files,
            "appUrl": app_url,
            "serviceEndpoints": endpoints,
            "services": state.services,
            "commits": state.commits,
        });
        files::replace(
            &self.folder.join("docker-env-state.json"),
            format!("{summary:#}\n"),
        )
    }

    pub fn write_compose_file(&self, text: &str) -> Result<()> {
        files::replace(&self.compose_file(), text)
    }

    pub fn remove_compose_file(&self) -> Result<()> {
        files::remove(&self.folder.join("docker"))
    }

    fn compose_file(&self) -> PathBuf {
        self.folder.join("docker/compose.json")
    }
}
