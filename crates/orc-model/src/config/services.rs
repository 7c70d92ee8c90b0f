//! The services of a flow's environment.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

use super::{CommandLine, Period};
use crate::names::RepoName;
use crate::suggest;

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Service {
    /// Runs in the sandbox and must stay in the foreground. Put a migration before it with `&&`.
    ///
    /// Default: none; one of the two files must give it.
    pub command: Option<CommandLine>,
    /// The repo whose tree it runs in and may write.
    ///
    /// Default: the only repo.
    pub repo: Option<RepoName>,
    /// With `false`, it gets no port.
    pub port: bool,
    /// A path with no space, to GET until the status is below 400; or a command, to run until it passes. Write a
    /// program's bare path as an array.
    ///
    /// Default: the port accepts a connection; with no port, at once.
    pub ready: Option<CommandLine>,
    /// Services that must be ready first.
    pub after: Vec<String>,
    /// More variables. `${PORT}` and `${ORC_PORT_<NAME>}` are filled in.
    pub env: BTreeMap<String, String>,
    /// From its start until it is ready.
    // Not written out, as a service that has come up is the same whatever time it was given.
    #[serde(skip_serializing)]
    #[schemars(!skip_serializing)]
    pub timeout: Period,
}

impl Default for Service {
    fn default() -> Self {
        let (after, env) = Default::default();
        Self {
            command: None,
            repo: None,
            port: true,
            ready: None,
            after,
            env,
            timeout: Period::minutes(2),
        }
    }
}

impl Service {
    /// The path to GET, if that is what `ready` is. One with a space is a program and its arguments.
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
    /// What runs.
    ///
    /// Default: `"host"` with `[services]`; else `"compose"` if a repo has a compose file and Docker answers.
    pub mode: Option<Mode>,
    /// What compose files may use though it reaches the host: a key (`"cap_add"`), an exact path (`"/srv/data"`), or
    /// `"writable_mounts"`.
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

pub fn port_variable(name: &str) -> String {
    format!(
        "ORC_PORT_{}",
        name.to_ascii_uppercase()
            .replace(|c: char| !c.is_ascii_alphanumeric(), "_")
    )
}

/// What is wrong with a service, and how to mend it.
#[derive(Debug)]
pub struct Fault {
    pub service: String,
    pub message: String,
    pub hint: String,
}

pub fn validate(services: &BTreeMap<String, Service>, repos: &[RepoName]) -> Result<(), Fault> {
    for (name, service) in services {
        if let Some((message, hint)) = fault(name, service, services, repos) {
            return Err(Fault {
                service: name.clone(),
                message,
                hint,
            });
        }
    }
    let mut left: BTreeMap<_, _> = services.iter().collect();
    while let Some((&free, _)) = left
        .iter()
        .find(|(_, it)| it.after.iter().all(|other| !left.contains_key(other)))
    {
        left.remove(free);
    }
    // Each of those left waits for another of them, so following that leads into a circle.
    let (mut path, mut next) = (Vec::<&str>::new(), left.keys().next().copied());
    while let Some(name) = next {
        if let Some(start) = path.iter().position(|seen| seen == name) {
            let message = format!(
                "`after` goes in a circle: {} → {name}",
                path[start..].join(" → ")
            );
            return Err(Fault {
                service: name.clone(),
                message,
                hint: "take one of them out of `after`".into(),
            });
        }
        path.push(name);
        next = left[name]
            .after
            .iter()
            .find(|other| left.contains_key(other));
    }
    Ok(())
}

fn fault(
    name: &str,
    service: &Service,
    all: &BTreeMap<String, Service>,
    repos: &[RepoName],
) -> Option<(String, String)> {
    let variable = port_variable(name);
    Some(
        if name.is_empty()
            || !name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
        {
            (
                "this is no name for a service".into(),
                "use letters, digits, `-` and `_`".into(),
            )
        } else if let Some(twin) = all
            .keys()
            .find(|other| *other != name && port_variable(other) == variable)
        {
            (
                format!("it and `{twin}` would share the variable {variable}"),
                "rename one of them".into(),
            )
        } else if service.command.is_none() {
            (
                "it has no `command`".into(),
                "add the command that runs it in the foreground".into(),
            )
        } else if let Some(repo) = service.repo.as_ref().filter(|repo| !repos.contains(repo)) {
            (
                format!("there is no repo `{repo}` here"),
                suggest::hint(repo.as_str(), repos.iter().map(RepoName::as_str)),
            )
        } else if service.repo.is_none() && repos.len() != 1 {
            (
                "it has no `repo` to run in".into(),
                format!("set `repo` to one of {}", suggest::quoted(repos)),
            )
        } else if let Some(other) = service.after.iter().find(|other| !all.contains_key(*other)) {
            (
                format!("there is no service `{other}` to start after"),
                suggest::hint(other, all.keys().map(String::as_str)),
            )
        } else if let Some(unknown) = unknown_port(service, all) {
            let known: Vec<_> = ports(all).collect();
            (
                format!("`env` uses `{unknown}`, which is no service's port"),
                suggest::hint(unknown, known.iter().map(String::as_str)),
            )
        } else if !service.port && service.ready_path().is_some() {
            (
                "`ready` is a path to GET, but it has no port".into(),
                "make `ready` a command, or drop `port = false`".into(),
            )
        } else {
            return None;
        },
    )
}

fn ports(all: &BTreeMap<String, Service>) -> impl Iterator<Item = String> {
    all.iter()
        .filter(|(_, service)| service.port)
        .map(|(name, _)| port_variable(name))
}

/// A `${ORC_PORT_…}` that nothing would fill in.
fn unknown_port<'a>(service: &'a Service, all: &BTreeMap<String, Service>) -> Option<&'a str> {
    let used = service
        .env
        .values()
        .flat_map(|value| value.split("${").skip(1));
    let mut names = used.filter_map(|rest| Some(rest.split_once('}')?.0));
    names.find(|name| name.starts_with("ORC_PORT_") && ports(all).all(|port| port != *name))
}
