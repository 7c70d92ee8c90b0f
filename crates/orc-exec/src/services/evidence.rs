//! The files that show a flow's environment to people and to the orc plugin. orc never reads them.

use orc_model::config::services::Mode;
use orc_model::error::Result;
use orc_sys::files;
use serde_json::{Map, json};

use super::home::Home;
use super::state::{State, Status};

const COMPOSE: &str = "docker/compose.json";

pub fn write(home: &Home, state: &State) -> Result<()> {
    let Some(folder) = &home.evidence else {
        return Ok(());
    };
    let readiness = state
        .services
        .iter()
        .map(|it| format!("{}: {} {}", it.name, it.health, it.detail));
    let readiness: String = readiness
        .map(|line| line.trim_end().to_owned() + "\n")
        .collect();
    files::replace(&folder.join("env/readiness.txt"), readiness)?;
    files::replace(
        &folder.join("env/ps.json"),
        format!("{:#}\n", json!(state.services)),
    )?;
    // An environment that is used again keeps the log of its start.
    let log = folder.join("env/boot.log");
    if state.status == Status::Provisioning || !state.boot_log.is_empty() || !log.exists() {
        files::replace(&log, &state.boot_log)?;
    }
    write_summary(home, state)
}

pub fn write_compose(home: &Home, text: &str) -> Result<()> {
    home.evidence
        .iter()
        .try_for_each(|folder| files::replace(&folder.join(COMPOSE), text))
}

/// Only `docker-env-state.json`. The rest is evidence of how it ran, and stays when it goes down.
pub fn write_summary(home: &Home, state: &State) -> Result<()> {
    let Some(folder) = &home.evidence else {
        return Ok(());
    };
    let endpoints: Map<_, _> = state
        .services
        .iter()
        .filter_map(|it| Some((it.name.clone(), it.url()?.into())))
        .collect();
    let summary = json!({
        "status": state.status,
        "mode": state.mode,
        "project": home.project,
        "composeFiles": Vec::from_iter((state.mode == Some(Mode::Compose)).then(|| folder.join(COMPOSE).display().to_string())),
        // What starts last is what faces the user.
        "appUrl": state.services.iter().rev().find_map(|service| service.url()),
        "serviceEndpoints": endpoints,
        "services": state.services,
        "commits": state.commits,
    });
    files::replace(
        &folder.join("docker-env-state.json"),
        format!("{summary:#}\n"),
    )
}
