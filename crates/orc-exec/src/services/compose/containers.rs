//! Starts, inspects and removes the containers of the generated compose project.

use std::time::Duration;

use orc_model::config::CommandLine;
use orc_model::error::{Code, Error, Result};
use orc_model::records::CheckEnd;
use orc_model::text::plain;
use orc_sys::clock::Instant;
use orc_sys::files;
use orc_sys::process::ServiceClient;
use orc_sys::progress::Watch;
use orc_sys::retry::Backoff;
use serde_json::Value;

use super::generate;
use crate::checks;
use crate::machine::Machine;
use crate::services::boot::{Boot, NotUp, Startup};
use crate::services::docker;
use crate::services::docker::Outcome;
use crate::services::env_dir::EnvDir;
use crate::services::state::{Health, ServiceState, State};

/// orc does the waiting itself, because `--wait` fails when a service exits, even with code 0.
const UP: &[&str] = &["up", "--detach", "--build"];
const DOWN: &[&str] = &["down", "--remove-orphans", "--rmi", "local"];
const DOWN_WITH_VOLUMES: &[&str] = &["down", "--volumes", "--remove-orphans", "--rmi", "local"];

/// The pause before each look at the containers. The first lets one that crashes at once do so.
const HEALTH_POLL: Duration = Duration::from_millis(500);

/// How many lines of each container's output `orc env logs` can show.
const SAVED_LINES: &str = "100000";

/// Returns the arguments that stop the project. A kept environment keeps its volumes.
fn down_arguments(dir: &EnvDir) -> &'static [&'static str] {
    if dir.kept_for.is_some() {
        DOWN
    } else {
        DOWN_WITH_VOLUMES
    }
}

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
    if dir.kept_for.is_some() {
        files::replace(&dir.volumes_file(), &text)?;
    }
    if let Some(evidence) = &dir.evidence {
        evidence.write_compose_file(&text)?;
    }
    client.finally(
        docker::compose(machine.host(), dir, down_arguments(dir)),
        dir.compose_file(),
    )?;

    let up = docker::compose(machine.host(), dir, UP);
    let label = CommandLine::Shell("docker compose up".into());
    let began = Instant::now();
    let mut result = checks::execute(machine, slot, up, &label, watch)?;
    if result.passed {
        wait_until_settled(boot, state, began)?;
        result.seconds = began.elapsed().as_secs_f64();
    } else {
        update_health(machine, dir, state, watch)?;
    }
    save_logs(machine, dir, state, watch)?;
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

/// Waits until every service is ready or one has failed. A service that is not ready by the end of
/// `run.timeout`, or that is not on its way there, is marked as failed.
fn wait_until_settled(boot: Boot, state: &mut State, began: Instant) -> Result<()> {
    let timeout = boot.machine.config.run.timeout;
    let mut backoff = Backoff::constant(HEALTH_POLL);
    loop {
        backoff.sleep(boot.watch.cancel)?;
        update_health(boot.machine, boot.dir, state, boot.watch)?;
        for service in &mut state.services {
            match service.health {
                Health::Starting if began.elapsed() > timeout.0 => {
                    let detail = format!("{} after {timeout}", service.detail);
                    service.set_health(Health::Failed, detail);
                }
                Health::Waiting | Health::Stopped => service.health = Health::Failed,
                Health::Starting | Health::Ready | Health::Failed => {}
            }
        }
        let any_is = |health| {
            state
                .services
                .iter()
                .any(|service| service.health == health)
        };
        if any_is(Health::Failed) || !any_is(Health::Starting) {
            return Ok(());
        }
    }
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

/// Copies the output of each container of a kept environment to a file, which outlasts the container.
pub(in crate::services) fn save_logs(
    machine: &Machine,
    dir: &EnvDir,
    state: &State,
    watch: Watch,
) -> Result<()> {
    if dir.kept_for.is_none() || !dir.compose_file().exists() {
        return Ok(());
    }
    for service in &state.services {
        let arguments = [
            "logs",
            "--no-color",
            "--no-log-prefix",
            "--tail",
            SAVED_LINES,
        ];
        let mut program = docker::compose(machine.host(), dir, &arguments);
        program.argv.push(service.name.clone().into());
        // A container that has just been removed has no output any more.
        if let Outcome::Succeeded { stdout } = docker::run(machine.host(), program, watch)?
            && !stdout.is_empty()
        {
            files::replace(&dir.container_log(state, &service.name), stdout)?;
        }
    }
    Ok(())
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
        let (health, detail) = health_of_service(&service.name, &containers);
        service.set_health(health, detail);
    }
    Ok(())
}

/// Returns the health of the replica of the service `name` that is furthest from ready.
fn health_of_service(name: &str, containers: &[Value]) -> (Health, String) {
    containers
        .iter()
        .filter(|container| container["Service"] == name)
        .map(health_of)
        .max_by_key(|(health, _)| (*health == Health::Failed, *health != Health::Ready))
        .unwrap_or_else(|| (Health::Stopped, "it has no container".into()))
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
        ("restarting", _) => (Health::Starting, "restarting".into()),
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
    take_down(machine, dir, down_arguments(dir), watch)
}

/// Removes the volumes of a kept environment that has stopped.
pub(in crate::services) fn remove_volumes(
    machine: &Machine,
    dir: &EnvDir,
    watch: Watch,
) -> Result<()> {
    if !dir.volumes_file().exists() {
        return Ok(());
    }
    files::copy(&dir.volumes_file(), &dir.compose_file())?;
    take_down(machine, dir, DOWN_WITH_VOLUMES, watch)
}

fn take_down(machine: &Machine, dir: &EnvDir, arguments: &[&str], watch: Watch) -> Result<()> {
    let down = docker::compose(machine.host(), dir, arguments);
    if let Outcome::Failed { reason } = docker::run(machine.host(), down, watch)? {
        let message = format!("cannot stop compose project `{}`: {reason}", dir.project);
        return Err(Error::failed(Code::ComposeDown, message)
            .hint("start Docker, then run `orc env down FLOW`"));
    }
    files::remove(&dir.compose_file())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_service_is_as_healthy_as_its_worst_replica() {
        let replicas = ["healthy", "starting", "unhealthy", "healthy"]
            .map(|health| json!({"Service": "web", "State": "running", "Health": health}));
        let health = |count: usize| health_of_service("web", &replicas[..count]).0;
        assert_eq!(
            [0, 1, 2, 4].map(health),
            [
                Health::Stopped,
                Health::Ready,
                Health::Starting,
                Health::Failed
            ]
        );
    }

    #[test]
    fn both_formats_of_ps_give_the_same_containers() {
        let from_array = parse_containers(r#"[{"Service": "db"}, {"Service": "web"}]"#);
        let from_lines = parse_containers("{\"Service\": \"db\"}\n{\"Service\": \"web\"}\n");
        assert_eq!(from_array.len(), 2);
        assert_eq!(from_array, from_lines);
    }
}
