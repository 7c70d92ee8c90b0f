//! Generates the one compose file that Docker gets, from the compose files of the repos.

use std::path::PathBuf;

use orc_git::Repo;
use orc_model::error::Result;
use orc_model::names::RepoName;
use orc_model::records::{CheckEnd, CheckResult};
use orc_model::test_results::TestReport;
use orc_sys::clock::Instant;
use orc_sys::files;
use orc_sys::process::ServiceClient;

use super::mount_points;
use super::policy::Policy;
use super::project::Project;
use crate::machine::log_path;
use crate::services::boot::{Boot, NotUp, Startup};
use crate::services::docker;
use crate::services::docker::Outcome;
use crate::services::state::State;
use crate::tree::Access;

const MAX_READS: usize = 3;

enum Reading {
    Usable(Project),
    Unusable { repo: RepoName, reason: String },
}

/// Returns the text of the file, and adds its services and their leased ports to `state`. It
/// also creates the mount points that the services need in the trees.
pub(super) fn compose_file(
    boot: Boot,
    client: &mut ServiceClient,
    state: &mut State,
) -> Result<Startup<String>> {
    let began = Instant::now();
    // The files say which ports they need and may also use the numbers, so they are read until no
    // port is new.
    for _ in 0..MAX_READS {
        let mut project = match read_project(boot, &state.variables())? {
            Reading::Usable(project) => project,
            Reading::Unusable { repo, reason } => {
                return reject(boot, state, Some(repo), reason, began);
            }
        };
        let mut new_ports: Vec<_> = project.port_variables().cloned().collect();
        new_ports.retain(|variable| !state.ports.contains_key(variable));
        if new_ports.is_empty() {
            if let Err(reason) = project.link_services() {
                return reject(boot, state, None, reason, began);
            }
            let trees = trees(boot);
            for service in project.services() {
                mount_points::create(service, &trees)?;
            }
            state.services = project.publish_ports(&state.ports);
            return Ok(Startup::Ready(project.text(&boot.dir.project)));
        }
        for variable in new_ports {
            let port = boot.lease_port(client, &variable)?;
            state.ports.insert(variable, port);
        }
    }
    let reason = "the ports that the compose files publish change with ORC_PORT_*; write each container port as a number";
    reject(boot, state, None, reason.into(), began)
}

fn trees(boot: Boot) -> Vec<PathBuf> {
    let repos = boot.plan.trees.iter();
    repos.map(|(repo, _)| boot.slot.tree(&repo.name)).collect()
}

/// Reads each repo's compose file with `variables` set, applies the policy, and joins the results.
/// It stops at the first file that cannot be used.
fn read_project(boot: Boot, variables: &[(String, String)]) -> Result<Reading> {
    let trees = trees(boot);
    let policy = Policy {
        trees: &trees,
        allow: &boot.machine.config.env.allow,
    };
    let mut project = Project::default();
    for repo in &boot.plan.repos_with_services {
        let added = match run_compose_config(boot, repo, variables)? {
            Outcome::Succeeded { stdout } => add_model(&mut project, &policy, &repo.name, &stdout),
            Outcome::Failed { reason } => Err(reason),
        };
        if let Err(reason) = added {
            return Ok(Reading::Unusable {
                repo: repo.name.clone(),
                reason,
            });
        }
    }
    Ok(Reading::Usable(project))
}

/// Has Compose print the repo's file in its normal form. This runs in the sandbox.
fn run_compose_config(boot: Boot, repo: &Repo, variables: &[(String, String)]) -> Result<Outcome> {
    // A service may depend on one in another repo's file, so consistency is left for `up` to check.
    let argv = [
        "docker",
        "compose",
        "-p",
        &boot.dir.project,
        "config",
        "--format",
        "json",
        "--no-consistency",
    ];
    let mut program = boot
        .slot
        .program(repo, argv.map(String::from).into(), Access::Read)?;
    program.env.retain(|name, _| name != "COMPOSE_FILE");
    program.set_all(variables);
    docker::run(boot.machine.host(), program, boot.watch)
}

/// Parses the output of `docker compose config`, applies `policy` to it, and adds it to `project`.
/// The error says why the file cannot be used.
fn add_model(
    project: &mut Project,
    policy: &Policy,
    repo: &RepoName,
    json: &str,
) -> Result<(), String> {
    let mut model = serde_json::from_str(json)
        .map_err(|error| format!("`docker compose config` printed invalid JSON: {error}"))?;
    policy.apply(&mut model)?;
    project.add(repo, model)
}

/// Reports a compose file that cannot be used. That is a fault of the change, like a check that
/// fails.
fn reject(
    boot: Boot,
    state: &mut State,
    repo: Option<RepoName>,
    reason: String,
    began: Instant,
) -> Result<Startup<String>> {
    let log = log_path(format!("service-{}", state.id));
    files::write(&boot.machine.records_dir().join(&log), &reason)?;
    state.boot_log.clone_from(&reason);
    let result = CheckResult {
        command: "docker compose config".into(),
        passed: false,
        flaky: false,
        failed_tests: Vec::new(),
        flaky_tests: Vec::new(),
        known_failures: Vec::new(),
        denials: Vec::new(),
        connections: Vec::new(),
        end: CheckEnd::BadComposeFile,
        seconds: began.elapsed().as_secs_f64(),
        output: reason,
        log,
        report: TestReport::NoRunner,
    };
    Ok(Startup::Failed(NotUp { repo, result }))
}
