//! The services of a flow's environment.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

use super::values::{CommandLine, Period};
use crate::names::RepoName;
use crate::{graph, suggest};

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Service {
    /// The command that runs the service, in the sandbox. It must stay in the foreground. To run a
    /// migration first, put it before the command with `&&`.
    ///
    /// Default: none; `orc.toml` or your own `config.toml` must set it.
    pub command: Option<CommandLine>,
    /// The repo in whose tree the service runs. It may write to that tree.
    ///
    /// Default: the only repo.
    pub repo: Option<RepoName>,
    /// Whether the service gets a port.
    pub port: bool,
    /// How orc tells that the service is ready. A URL path such as `"/health"` is requested until
    /// the status is below 400. A command is run until it passes; write one that is only a
    /// program's absolute path as an array.
    ///
    /// Default: ready when the port accepts a connection; with no port, ready at once.
    pub ready: Option<CommandLine>,
    /// Services that must be ready before this one starts.
    pub after: Vec<String>,
    /// More environment variables. `${PORT}` and `${ORC_PORT_<NAME>}` are expanded in their values.
    pub env: BTreeMap<String, String>,
    /// How long the service may take to become ready.
    // It is not serialized, as a service that is up is the same whatever time it was given.
    #[serde(skip_serializing)]
    #[schemars(!skip_serializing)]
    pub timeout: Period,
}

impl Default for Service {
    fn default() -> Self {
        Self {
            command: None,
            repo: None,
            port: true,
            ready: None,
            after: Vec::new(),
            env: BTreeMap::new(),
            timeout: Period::minutes(2),
        }
    }
}

impl Service {
    /// Returns the URL path to request, if `ready` is one. With a space in it, it is a command.
    pub fn ready_path(&self) -> Option<&str> {
        match &self.ready {
            Some(CommandLine::Shell(text))
                if text.starts_with('/') && !text.contains(char::is_whitespace) =>
            {
                Some(text)
            }
            _ => None,
        }
    }
}

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Environment {
    /// Where the services are defined, and how they run.
    ///
    /// Default: `"host"` with `[services]`; else `"compose"` if a repo has a compose file and
    /// Docker is running.
    pub mode: Option<Mode>,
    /// What compose files may use although it gives access to the host: a key (`"cap_add"`), an
    /// exact path (`"/srv/data"`), or `"writable_mounts"`.
    pub allow: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, Display, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Mode {
    /// The `[services]`, as processes.
    Host,
    /// The repos' compose files, as one project.
    Compose,
}

/// Returns the name of the variable that holds the port of the service `name`.
pub fn port_variable(name: &str) -> String {
    format!(
        "ORC_PORT_{}",
        name.to_ascii_uppercase()
            .replace(|c: char| !c.is_ascii_alphanumeric(), "_")
    )
}

/// What is wrong with a service, and how to fix it.
#[derive(Debug)]
pub struct Fault {
    pub service: String,
    pub message: String,
    pub hint: String,
}

/// Checks each service, and then that their `after` lists form no cycle.
pub fn validate(services: &BTreeMap<String, Service>, repos: &[RepoName]) -> Result<(), Fault> {
    for (name, service) in services {
        check_name(name, services)?;
        check_command_and_repo(name, service, repos)?;
        check_references(name, service, services)?;
    }
    let names = services.keys().map(String::as_str);
    let starts_after = |name: &&str| services[*name].after.iter().map(String::as_str).collect();
    if let Some(cycle) = graph::find_cycle(names, starts_after) {
        let message = format!("`after` goes in a circle: {}", cycle.join(" → "));
        return Err(Fault::new(
            cycle[0],
            message,
            "take one of them out of `after`",
        ));
    }
    Ok(())
}

impl Fault {
    fn new(service: &str, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self {
            service: service.into(),
            message: message.into(),
            hint: hint.into(),
        }
    }
}

fn check_name(name: &str, all: &BTreeMap<String, Service>) -> Result<(), Fault> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    if name.is_empty() || !name.chars().all(is_allowed) {
        return Err(Fault::new(
            name,
            "this is no name for a service",
            "use letters, digits, `-` and `_`",
        ));
    }
    let variable = port_variable(name);
    let clashing = all
        .keys()
        .find(|other| *other != name && port_variable(other) == variable);
    if let Some(other) = clashing {
        let message = format!("it and `{other}` would share the variable {variable}");
        return Err(Fault::new(name, message, "rename one of them"));
    }
    Ok(())
}

fn check_command_and_repo(name: &str, service: &Service, repos: &[RepoName]) -> Result<(), Fault> {
    if service.command.is_none() {
        let hint = "add the command that runs it in the foreground";
        return Err(Fault::new(name, "it has no `command`", hint));
    }
    match &service.repo {
        Some(repo) if !repos.contains(repo) => {
            let hint = suggest::hint(repo.as_str(), repos.iter().map(RepoName::as_str));
            Err(Fault::new(
                name,
                format!("there is no repo `{repo}` here"),
                hint,
            ))
        }
        None if repos.len() != 1 => {
            let hint = format!("set `repo` to one of {}", suggest::quoted(repos));
            Err(Fault::new(name, "it has no `repo` to run in", hint))
        }
        _ => Ok(()),
    }
}

/// Checks that the services and ports to which `service` refers exist.
fn check_references(
    name: &str,
    service: &Service,
    all: &BTreeMap<String, Service>,
) -> Result<(), Fault> {
    if let Some(other) = service.after.iter().find(|other| !all.contains_key(*other)) {
        let message = format!("there is no service `{other}` to start after");
        let hint = suggest::hint(other, all.keys().map(String::as_str));
        return Err(Fault::new(name, message, hint));
    }
    let ports: Vec<String> = all
        .iter()
        .filter(|(_, other)| other.port)
        .map(|(other_name, _)| port_variable(other_name))
        .collect();
    for variable in variables_used(service) {
        if variable.starts_with("ORC_PORT_") && !ports.iter().any(|port| port == variable) {
            let message = format!("`env` uses `{variable}`, which is not the port of any service");
            let hint = suggest::hint(variable, ports.iter().map(String::as_str));
            return Err(Fault::new(name, message, hint));
        }
    }
    if !service.port && service.ready_path().is_some() {
        let message = "`ready` is a path to GET, but it has no port";
        let hint = "make `ready` a command, or drop `port = false`";
        return Err(Fault::new(name, message, hint));
    }
    Ok(())
}

/// Returns each `NAME` that the values of the service's `env` use as `${NAME}`.
fn variables_used(service: &Service) -> impl Iterator<Item = &str> {
    service
        .env
        .values()
        .flat_map(|value| value.split("${").skip(1))
        .filter_map(|rest| Some(rest.split_once('}')?.0))
}
