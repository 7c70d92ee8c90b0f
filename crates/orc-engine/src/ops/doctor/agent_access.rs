//! Checks, without any network, that an agent will find its hosts and its login in the sandbox.

use std::path::Path;

use orc_exec::agent::{Agent, CloudLogin, Needs};
use orc_model::config::{Config, NetworkSetting};
use orc_model::sandbox::HostRule;
use orc_sys::host::Host;
use orc_sys::sandbox::expand;

use super::finding::{Verdict, fail, good, warn};

/// Returns the name and the verdict of each check of the agent `name`.
pub(super) fn check(
    host: &Host,
    root: &Path,
    config: &Config,
    name: &str,
) -> Vec<(String, Verdict)> {
    let Ok(agent) = Agent::named(config, name) else {
        return Vec::new();
    };
    if !config.sandbox.enabled {
        return Vec::new();
    }
    let needs = Needs::of(&agent, host, root);
    let mut verdicts = Vec::new();
    let mut add = |topic: &str, verdict| verdicts.push((format!("agent/{name}/{topic}"), verdict));
    if config.sandbox.network != NetworkSetting::Open {
        add("hosts", hosts(&agent, &needs));
    }
    if let Some(login) = &needs.cloud_login {
        add("login", cloud_login(host, root, config, login));
    }
    let mut env = needs.env.clone();
    for (variable, value) in &host.env {
        if is_given_to_all_jobs(config, &variable.to_string_lossy()) {
            env.insert(variable.clone(), value.clone());
        }
    }
    if let Some(problem) = agent.withheld_keys(host, &env) {
        add("key", warn(problem.message, problem.hint));
    }
    for problem in &needs.warnings {
        add("settings", warn(&problem.message, &problem.hint));
    }
    for (server, endpoint) in &needs.unreachable_servers {
        let rule = HostRule::allowing(endpoint);
        let verdict = warn(
            format!("workers cannot reach the MCP server `{server}` at {endpoint}"),
            format!("if they need it, add \"{rule}\" to `hosts` under [agents.{name}] in orc.toml"),
        );
        add("mcp", verdict);
    }
    verdicts
}

/// Lists the hosts that the agent reaches, or asks for them.
fn hosts(agent: &Agent, needs: &Needs) -> Verdict {
    let hosts: Vec<String> = needs.hosts().iter().map(ToString::to_string).collect();
    if !hosts.is_empty() {
        return good(format!("reaches {}", hosts.join(", ")));
    }
    if agent.hosts.is_some() {
        return good("needs no host");
    }
    let name = &agent.name;
    warn(
        format!("the agent `{name}` names no hosts, so the sandbox will refuse calls to its model"),
        format!(
            "set `hosts = [\"api.example.com\"]` under [agents.{name}] in orc.toml, or \
             `hosts = []` if it needs none"
        ),
    )
}

/// Checks that the agent has credentials for its cloud, and that checks do not.
fn cloud_login(host: &Host, root: &Path, config: &Config, login: &CloudLogin) -> Verdict {
    let cloud = login.cloud;
    let source = match &login.credentials {
        Ok(source) => source,
        Err(problem) => {
            let message = format!("the agent uses {cloud}, but {}", problem.message);
            return fail(message, &problem.hint);
        }
    };
    match &login.file {
        Some(file) if is_readable_by_all_jobs(host, root, config, file) => warn(
            format!(
                "checks can read the {cloud} credentials in {}",
                file.display()
            ),
            "keep that file in your home folder, outside `sandbox.readable` and `sandbox.writable`",
        ),
        None if is_given_to_all_jobs(config, source) => warn(
            format!("checks get the {cloud} credentials in {source}"),
            format!("remove {source} from `sandbox.env`; the agent gets it anyway"),
        ),
        _ => good(format!(
            "signs in to {cloud} with {source}, which no check gets"
        )),
    }
}

fn is_given_to_all_jobs(config: &Config, variable: &str) -> bool {
    let matches = |pattern: &String| match pattern.strip_suffix('*') {
        Some(prefix) => variable.starts_with(prefix),
        None => variable == pattern,
    };
    config.sandbox.env.iter().any(matches)
}

/// Tells whether `file` lies outside the hidden folders, or in a path that `[sandbox]` grants.
fn is_readable_by_all_jobs(host: &Host, root: &Path, config: &Config, file: &Path) -> bool {
    let Ok(file) = file.canonicalize() else {
        return false;
    };
    let holds_file = |path: &Path| path.canonicalize().is_ok_and(|path| file.starts_with(path));
    let any_holds_file = |paths: &[String]| {
        let mut expanded = paths.iter().filter_map(|path| expand(host, root, path));
        expanded.any(|path| holds_file(&path))
    };
    let settings = &config.sandbox;
    let is_hidden =
        host.home().is_some_and(holds_file) || holds_file(root) || any_holds_file(&settings.hidden);
    !is_hidden || any_holds_file(&settings.readable) || any_holds_file(&settings.writable)
}
