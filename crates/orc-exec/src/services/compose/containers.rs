//! Starts, inspects and removes the containers of the generated compose project.

use orc_model::config::CommandLine;
use orc_model::error::{Code, Error, Result};
use orc_model::records::CheckEnd;
use orc_model::text::plain;
use orc_sys::files;
use orc_sys::process::ServiceClient;
use orc_sys::progress::Watch;
use serde_json::Value;

use super::generate;
use crate::checks;
use crate::machine::Machine;
use crate::services::boot::{Boot, NotUp, Startup};
use crate::services::docker;
use crate::services::docker::Outcome;
use crate::services::env_dir::EnvDir;
use crate::services::state::{Health, ServiceState, State};

const UP: &[&str] = &["up", "--detach", "--build", "--wait"];
const DOWN: &[&str] = &["down", "--volumes", "--remove-orphans", "--rmi", "local"];

/// Generates the project, starts its containers, and waits until all are ready or one has failed.
///
/// It also has the service host run `docker compose down` when it ends.
pub(in crate::services) fn start(
    boot: Boot,
    client: &mut ServiceClient,
    state: &mut State,
) -> Result<Startup<()>> {
    let Boot {
        machine,
        dir,
        slot,
        watch,
        ..
    } = boot;
    let text = match generate::compose_file(boot, client, state)? {
        Startup::Ready(text) => text,
        Startup::Failed(not_up) => return Ok(Startup::Failed(not_up)),
    };
    files::replace(&dir.compose_file(), &text)?;
    if let Some(evidence) = &dir.evidence {
        evidence.write_compose_file(&text)?;
    }
    client.finally(
        docker::compose(machine.host(), dir, DOWN),
        dir.compose_file(),
    )?;

    let up = docker::compose(machine.host(), dir, UP);
    let label = CommandLine::Shell("docker compose up".into());
    let mut result = checks::execute(machine, slot, up, &label, watch)?;
    update_health(machine, dir, state, watch)?;
    let build_log = files::read(&machine.records_dir().join(&result.log))?.unwrap_or_default();
    let container_logs = logs(boot, &["--tail", "1000"])?;
    state.boot_log = format!("{}{container_logs}", String::from_utf8_lossy(&build_log));

    let has_failed = |service: &&ServiceState| service.health == Health::Failed;
    let Some(failed) = state.services.iter().find(has_failed) else {
        if result.passed {
            return Ok(Startup::Ready(()));
        }
        return Ok(Startup::Failed(NotUp { repo: None, result }));
    };
    let last_lines = plain(&logs(boot, &["--tail", "40", &failed.name])?);
    result.passed = false;
    result.command = format!("service {}", failed.name);
    result.end = CheckEnd::ServiceFailed(failed.detail.clone());
    result.output = format!("{}\n{last_lines}", result.output).trim().to_owned();
    Ok(Startup::Failed(NotUp {
        repo: Some(failed.repo.clone()),
        result,
    }))
}

/// Returns the output of `docker compose logs`, or else the reason why there is none.
fn logs(boot: Boot, args: &[&str]) -> Result<String> {
    let host = boot.machine.host();
    let program = docker::compose(host, boot.dir, &[&["logs", "--no-color"], args].concat());
    match docker::run(host, program, boot.watch)? {
        Outcome::Succeeded { stdout } => Ok(stdout),
        Outcome::Failed { reason } => Ok(reason),
    }
}

/// Asks Docker for the health of each service.
pub(in crate::services) fn update_health(
    machine: &Machine,
    dir: &EnvDir,
    state: &mut State,
    watch: Watch,
) -> Result<()> {
    let ps = docker::compose(machine.host(), dir, &["ps", "--all", "--format", "json"]);
    let containers = match docker::run(machine.host(), ps, watch)? {
        Outcome::Succeeded { stdout } => parse_containers(&stdout),
        Outcome::Failed { reason } => {
            for service in &mut state.services {
                service.set_health(Health::Stopped, reason.clone());
            }
            return Ok(());
        }
    };
    for service in &mut state.services {
        let container = containers
            .iter()
            .find(|container| container["Service"] == service.name);
        let (health, detail) = match container {
            Some(container) => health_of(container),
            None => (Health::Stopped, "it has no container".into()),
        };
        service.set_health(health, detail);
    }
    Ok(())
}

/// Parses the output of `docker compose ps`, which was one array before Compose 2.21, and is an
/// object a line since.
fn parse_containers(json: &str) -> Vec<Value> {
    let mut containers = Vec::new();
    for value in serde_json::Deserializer::from_str(json).into_iter::<Value>() {
        match value {
            Ok(Value::Array(all)) => containers.extend(all),
            Ok(container) => containers.push(container),
            Err(_) => break,
        }
    }
    containers
}

/// Returns the health of a container that `docker compose ps` lists, and the words that describe
/// it.
fn health_of(container: &Value) -> (Health, String) {
    let field = |key: &str| container[key].as_str().unwrap_or_default();
    match (field("State"), field("Health")) {
        ("running", "") => (Health::Ready, "running".into()),
        ("running", "healthy") => (Health::Ready, "healthy".into()),
        ("running", "starting") => (Health::Starting, "not healthy yet".into()),
        ("running", other) => (Health::Failed, other.into()),
        // This is a job that runs once, such as a migration.
        ("exited", _) if container["ExitCode"] == 0 => (Health::Ready, "completed".into()),
        ("exited", _) => (
            Health::Failed,
            format!("exit code {}", container["ExitCode"]),
        ),
        ("created", _) => (Health::Waiting, "not started".into()),
        (other, _) => (Health::Failed, other.into()),
    }
}

/// Removes the containers that a service host left behind, because it was killed or could not reach
/// Docker.
pub(in crate::services) fn remove_containers(
    machine: &Machine,
    dir: &EnvDir,
    watch: Watch,
) -> Result<()> {
    if !dir.compose_file().exists() {
        return Ok(());
    }
    let down = docker::compose(machine.host(), dir, DOWN);
    if let Outcome::Failed { reason } = docker::run(machine.host(), down, watch)? {
        let message = format!("cannot stop compose project `{}`: {reason}", dir.project);
        return Err(Error::failed(Code::ComposeDown, message)
            .hint("start Docker, then run `orc env down FLOW`"));
    }
    files::remove(&dir.compose_file())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_formats_of_ps_give_the_same_containers() {
        let from_array = parse_containers(r#"[{"Service": "db"}, {"Service": "web"}]"#);
        let from_lines = parse_containers("{\"Service\": \"db\"}\n{\"Service\": \"web\"}\n");
        assert_eq!(from_array.len(), 2);
        assert_eq!(from_array, from_lines);
    }
}
