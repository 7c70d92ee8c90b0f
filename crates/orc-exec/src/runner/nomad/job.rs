//! Builds the specification of a job, which holds no secret, no prompt and nothing of `[agents]`.

use std::collections::BTreeMap;

use orc_git::Repo;
use orc_model::config::nomad::Nomad as Settings;
use orc_model::records::RemoteJob;
use serde::Serialize;
use serde_json::{Value, json};

use crate::runner::wire::{self, variable};

/// The name of the job's one group, one task and one port.
pub const TASK: &str = "orc";

/// How long the job has after Nomad's signal, to stop the worker and save its work.
const KILL_TIMEOUT_NS: u64 = 25_000_000_000;

/// The body of a request that registers a job, unless one with that id exists.
#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
pub struct Registration<'a> {
    job: Job<'a>,
    enforce_index: bool,
    job_modify_index: u64,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Job<'a> {
    #[serde(rename = "ID")]
    id: &'a str,
    #[serde(rename = "Type")]
    kind: &'static str,
    datacenters: &'a [String],
    node_pool: Option<&'a str>,
    constraints: Vec<Constraint<'a>>,
    affinities: Vec<Affinity<'a>>,
    task_groups: [TaskGroup<'a>; 1],
}

#[derive(Serialize)]
struct Constraint<'a> {
    #[serde(rename = "LTarget")]
    left: &'a str,
    #[serde(rename = "Operand")]
    operator: &'a str,
    #[serde(rename = "RTarget")]
    right: &'a str,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Affinity<'a> {
    #[serde(flatten)]
    condition: Constraint<'a>,
    weight: i8,
}

/// The fields of type `Value` here and in [`Task`] are the same for every job.
#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct TaskGroup<'a> {
    name: &'static str,
    restart_policy: Value,
    reschedule_policy: Value,
    ephemeral_disk: Value,
    networks: Value,
    tasks: [Task<'a>; 1],
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Task<'a> {
    name: &'static str,
    driver: &'static str,
    config: DriverConfig<'a>,
    env: BTreeMap<&'static str, String>,
    templates: Vec<Template>,
    kill_timeout: u64,
    log_config: Value,
    resources: Resources,
}

#[derive(Serialize)]
struct DriverConfig<'a> {
    command: &'a str,
    args: &'a [String],
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct Template {
    embedded_tmpl: String,
    dest_path: &'static str,
    envvars: bool,
    change_mode: &'static str,
    perms: &'static str,
}

#[derive(Serialize)]
struct Resources {
    #[serde(rename = "CPU")]
    cpu: Option<u32>,
    #[serde(rename = "MemoryMB")]
    memory_mb: Option<u64>,
}

/// Returns the request that registers `job`.
///
/// The job gets the most resources that any of `repos` asks for, and the constraints of them all.
pub fn registration<'a>(
    settings: &'a Settings,
    command: &'a [String],
    job: &'a RemoteJob,
    repos: &[&'a Repo],
    avoided_nodes: &'a [String],
) -> Registration<'a> {
    let group = TaskGroup {
        name: TASK,
        // orc does its own retries.
        restart_policy: json!({"Attempts": 0, "Mode": "fail"}),
        reschedule_policy: json!({"Attempts": 0, "Unlimited": false}),
        ephemeral_disk: json!({"SizeMB": 20}),
        networks: json!([{"DynamicPorts": [{"Label": TASK}]}]),
        tasks: [task(settings, command, job, repos)],
    };
    Registration {
        job: Job {
            id: &job.id,
            kind: "batch",
            datacenters: &settings.datacenters,
            node_pool: settings.node_pool.as_deref(),
            constraints: constraints(repos),
            affinities: avoided_nodes.iter().map(|id| avoid_node(id)).collect(),
            task_groups: [group],
        },
        enforce_index: true,
        job_modify_index: 0,
    }
}

/// Returns the job's one task, which runs `command` on the node with the most CPU and memory that
/// any of `repos` asks for.
fn task<'a>(
    settings: &Settings,
    command: &'a [String],
    job: &RemoteJob,
    repos: &[&Repo],
) -> Task<'a> {
    let megabytes = |repo: &&Repo| repo.settings.memory.0.div_ceil(1 << 20);
    Task {
        name: TASK,
        driver: "raw_exec",
        config: DriverConfig {
            command: &command[0],
            args: &command[1..],
        },
        env: environment(settings, job),
        templates: settings
            .variables
            .iter()
            .map(|path| secrets_template(path))
            .collect(),
        kill_timeout: KILL_TIMEOUT_NS,
        log_config: json!({"MaxFiles": 1, "MaxFileSizeMB": 1}),
        resources: Resources {
            cpu: repos.iter().map(|repo| repo.settings.cpu).max(),
            memory_mb: repos.iter().map(megabytes).max(),
        },
    }
}

/// Returns the `constraints` of all `repos`, each of which a node has to meet.
fn constraints<'a>(repos: &[&'a Repo]) -> Vec<Constraint<'a>> {
    let mut constraints = Vec::new();
    for repo in repos {
        for constraint in &repo.settings.constraints {
            let [left, operator, right] = &constraint.0;
            constraints.push(Constraint {
                left,
                operator,
                right,
            });
        }
    }
    constraints
}

/// Returns an affinity with which Nomad prefers any other node to this one, but may still use it.
fn avoid_node(id: &str) -> Affinity<'_> {
    Affinity {
        condition: Constraint {
            left: "${node.unique.id}",
            operator: "=",
            right: id,
        },
        weight: -100,
    }
}

/// Returns the variables through which the job learns orc's version, its address and its folder.
/// They hold only a digest of the job's secret, since whoever can list jobs can read them.
fn environment(settings: &Settings, job: &RemoteJob) -> BTreeMap<&'static str, String> {
    let mut env = BTreeMap::from([
        (variable::VERSION, wire::VERSION.to_owned()),
        (variable::DIGEST, wire::digest(&job.secret)),
        (variable::ADDRESS, format!("${{NOMAD_ADDR_{TASK}}}")),
        (variable::DIR, settings.dir.clone()),
    ]);
    if let (Some(certificate), Some(key)) = (&settings.tls_cert, &settings.tls_key) {
        env.insert(variable::CERT, certificate.clone());
        env.insert(variable::KEY, key.clone());
    }
    env
}

/// Returns a template that puts the Nomad variables at `path` into the job's environment.
fn secrets_template(path: &str) -> Template {
    let quoted_path = Value::from(path);
    let lines = "{{ range .Tuples }}{{ .K }}={{ .V | toJSON }}\n{{ end }}";
    Template {
        embedded_tmpl: format!("{{{{ with nomadVar {quoted_path} }}}}{lines}{{{{ end }}}}"),
        dest_path: "secrets/orc.env",
        envvars: true,
        change_mode: "noop",
        perms: "0600",
    }
}
