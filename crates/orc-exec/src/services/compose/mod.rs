//! Runs the repos' compose files as one project.
//!
//! Compose itself reads each file, in the sandbox, so `include`, `env_file` and variables reach no more than a check
//! could. Docker is given only what orc has made of the result.

mod docker;
mod project;
mod vet;

use std::time::Instant;

use orc_git::Repo;
use orc_model::config::CommandLine;
use orc_model::error::{Code, Error, Result};
use orc_model::names::{Oid, RepoName};
use orc_model::records::{CheckEnd, CheckResult};
use orc_sys::files;
use orc_sys::process::ServiceClient;
use orc_sys::progress::Watch;
use serde_json::Value;

pub use self::docker::silence;
use self::project::Project;
use super::home::Home;
use super::state::{Health, State};
use super::{Boot, NotUp, evidence};
use crate::checks;
use crate::machine::Machine;
use crate::tree::Access;

const FILES: [&str; 4] = [
    "compose.yaml",
    "compose.yml",
    "docker-compose.yaml",
    "docker-compose.yml",
];
const DOWN: &[&str] = &["down", "--volumes", "--remove-orphans", "--rmi", "local"];

pub fn has_file(repo: &Repo, commit: &Oid) -> Result<bool> {
    Ok(repo
        .git
        .entries(commit)?
        .iter()
        .any(|entry| FILES.iter().any(|name| entry.path.as_os_str() == *name)))
}

pub fn start(boot: Boot, keeper: &mut ServiceClient, state: &mut State) -> Result<Option<NotUp>> {
    let Boot {
        machine,
        home,
        slot,
        watch,
        ..
    } = boot;
    let text = match generate(boot, keeper, state)? {
        Ok(text) => text,
        Err(not_up) => return Ok(Some(not_up)),
    };
    files::replace(&home.compose_file(), &text)?;
    evidence::write_compose(home, &text)?;
    keeper.finally(docker::compose(machine, home, DOWN), home.compose_file())?;

    let up = docker::compose(machine, home, &["up", "--detach", "--build", "--wait"]);
    let mut result = checks::execute(
        machine,
        slot,
        up,
        &CommandLine::Shell("docker compose up".into()),
        watch,
    )?;
    examine(machine, home, state, watch)?;
    let logs = |args: &[&str]| {
        let program = docker::compose(machine, home, &[&["logs", "--no-color"], args].concat());
        Ok::<_, Error>(docker::run(machine, program, watch)?.unwrap_or_else(|why| why))
    };
    let built = files::read(&machine.records_dir().join(&result.log))?.unwrap_or_default();
    state.boot_log = format!(
        "{}{}",
        String::from_utf8_lossy(&built),
        logs(&["--tail", "1000"])?
    );
    let failed = state
        .services
        .iter()
        .find(|service| service.health == Health::Failed);
    if let Some(service) = failed {
        let last = orc_model::text::plain(&logs(&["--tail", "40", &service.name])?);
        result.output = format!("{}\n{last}", result.output).trim().to_owned();
        result.command = format!("service {}", service.name);
        result.end = CheckEnd::ServiceFailed(service.detail.clone());
    } else if result.passed {
        return Ok(None);
    }
    Ok(Some(NotUp {
        repo: failed.map(|it| it.repo.clone()),
        result: CheckResult {
            passed: false,
            ..result
        },
    }))
}

/// The text of the project's one file.
fn generate(
    boot: Boot,
    keeper: &mut ServiceClient,
    state: &mut State,
) -> Result<Result<String, NotUp>> {
    let began = Instant::now();
    // The files say which ports they need and may use the numbers, so they are read until none is new.
    for _ in 0..3 {
        let mut project = match read(boot, &state.variables())? {
            Ok(project) => project,
            Err((repo, why)) => return refusal(boot, state, Some(repo), why, began).map(Err),
        };
        let new: Vec<_> = project
            .port_variables()
            .filter(|name| !state.ports.contains_key(*name))
            .cloned()
            .collect();
        if new.is_empty() {
            state.services = project.publish(&state.ports);
            return Ok(Ok(project.text(&boot.home.project)));
        }
        for name in new {
            state.ports.insert(name, boot.lease(keeper)?);
        }
    }
    let why = "the ports that the compose files publish change with ORC_PORT_*; write the container's as numbers";
    refusal(boot, state, None, why.into(), began).map(Err)
}

fn read(boot: Boot, variables: &[(String, String)]) -> Result<Result<Project, (RepoName, String)>> {
    let Boot {
        machine,
        home,
        plan,
        slot,
        watch,
    } = boot;
    let trees: Vec<_> = plan
        .trees
        .iter()
        .map(|(repo, _)| slot.tree(&repo.name))
        .collect();
    let mut project = Project::default();
    for repo in &plan.serving {
        // A service may depend on one in another repo's file; `up` checks the whole.
        let argv = [
            "docker",
            "compose",
            "-p",
            &home.project,
            "config",
            "--format",
            "json",
            "--no-consistency",
        ];
        let mut program = slot.program(repo, argv.map(String::from).into(), Access::Read)?;
        program.env.retain(|name, _| name != "COMPOSE_FILE");
        program.set_all(variables);
        let added = docker::run(machine, program, watch)?.and_then(|json| {
            let mut model = serde_json::from_str(&json)
                .map_err(|error| format!("Compose gave no JSON: {error}"))?;
            vet::Limits {
                trees: &trees,
                allow: &machine.config.env.allow,
            }
            .apply(&mut model)?;
            project.add(&repo.name, model)
        });
        if let Err(why) = added {
            return Ok(Err((repo.name.clone(), why)));
        }
    }
    Ok(Ok(project))
}

/// A compose file that cannot be used is a fault of the change, like a check that fails.
fn refusal(
    boot: Boot,
    state: &mut State,
    repo: Option<RepoName>,
    output: String,
    began: Instant,
) -> Result<NotUp> {
    let log = crate::machine::log_path(format!("service-{}", state.id));
    files::write(&boot.machine.records_dir().join(&log), &output)?;
    state.boot_log.clone_from(&output);
    let (command, end) = ("docker compose config".into(), CheckEnd::BadComposeFile);
    let seconds = began.elapsed().as_secs_f64();
    Ok(NotUp {
        repo,
        result: CheckResult {
            command,
            passed: false,
            flaky: false,
            end,
            seconds,
            output,
            log,
        },
    })
}

pub fn examine(machine: &Machine, home: &Home, state: &mut State, watch: Watch) -> Result<()> {
    let listed = docker::run(
        machine,
        docker::compose(machine, home, &["ps", "--all", "--format", "json"]),
        watch,
    )?;
    let values = serde_json::Deserializer::from_str(listed.as_deref().unwrap_or_default())
        .into_iter::<Value>();
    // Compose printed one array before 2.21, and an object a line since.
    let containers: Vec<_> = values
        .map_while(Result::ok)
        .flat_map(|it| it.as_array().cloned().unwrap_or_else(|| vec![it]))
        .collect();
    for service in &mut state.services {
        let container = containers
            .iter()
            .find(|container| container["Service"] == service.name);
        (service.health, service.detail) = match container {
            Some(container) => health(container),
            None => (
                Health::Stopped,
                listed.clone().err().unwrap_or("it has no container".into()),
            ),
        };
    }
    Ok(())
}

fn health(container: &Value) -> (Health, String) {
    let text = |key: &str| container[key].as_str().unwrap_or_default();
    match (text("State"), text("Health")) {
        ("running", "") => (Health::Ready, "running".into()),
        ("running", "healthy") => (Health::Ready, "healthy".into()),
        ("running", "starting") => (Health::Starting, "not healthy yet".into()),
        ("running", other) => (Health::Failed, other.into()),
        // A job that runs once, such as a migration.
        ("exited", _) if container["ExitCode"] == 0 => (Health::Ready, "completed".into()),
        ("exited", _) => (
            Health::Failed,
            format!("exit code {}", container["ExitCode"]),
        ),
        ("created", _) => (Health::Waiting, "not started".into()),
        (other, _) => (Health::Failed, other.into()),
    }
}

/// Removes the containers that a keeper has not, because it was killed or Docker did not answer.
pub fn finish(machine: &Machine, home: &Home, watch: Watch) -> Result<()> {
    if !home.compose_file().exists() {
        return Ok(());
    }
    docker::run(machine, docker::compose(machine, home, DOWN), watch)?.map_err(|why| {
        Error::failed(
            Code::ComposeDown,
            format!(
                "cannot take the compose project `{}` down: {why}",
                home.project
            ),
        )
        .hint("see that Docker answers, then run `orc env down` with the flow's name")
    })?;
    files::remove(&home.compose_file())
}
