//! Finds the settings that give a job more access, which the user has to confirm.

use toml::{Table, Value};

use super::agent_access::{arguments_give_access, variable_gives_access};

/// Returns the settings of `layer` that allow more than the layers `under` it, as `key = value`.
pub(super) fn loosening_settings(layer: &Table, under: &Table) -> Vec<String> {
    let mut lines = Vec::new();
    for (key, value) in entries(layer.get("sandbox")) {
        if loosens_sandbox(key, value, lookup(under, "sandbox", key)) {
            lines.push(format!("{key} = {value}"));
        }
    }
    for (agent, keys) in entries(layer.get("agents")) {
        let earlier_hosts = lookup(under, "agents", agent).and_then(|keys| keys.get("hosts"));
        if let Some(hosts) = keys.get("hosts")
            && loosens_sandbox("hosts", hosts, earlier_hosts)
        {
            lines.push(format!("agents.{agent}.hosts = {hosts}"));
        }
        for (variable, value) in entries(keys.get("env")) {
            if acts_outside_sandbox(variable)
                || moves_endpoint(variable)
                || variable_gives_access(agent, value)
            {
                lines.push(format!("agents.{agent}.env.{variable} = {value}"));
            }
        }
        for key in ["command", "args"] {
            if let Some(value) = keys.get(key)
                && arguments_give_access(agent, value)
            {
                lines.push(format!("agents.{agent}.{key} = {value}"));
            }
        }
    }
    if let Some(allowed) = lookup(layer, "env", "allow")
        && Some(allowed) != lookup(under, "env", "allow")
    {
        lines.push(format!("env.allow = {allowed}"));
    }
    for table in ["hooks", "nomad"] {
        for (key, value) in entries(layer.get(table)) {
            lines.push(format!("{table}.{key} = {value}"));
        }
    }
    if let Some(runner) = lookup(layer, "run", "runner")
        && runner.as_str() != Some("local")
    {
        lines.push(format!("run.runner = {runner}"));
    }
    lines.extend(forge_settings(layer.get("repo")));
    for (_, repo) in entries(layer.get("repos")) {
        lines.extend(forge_settings(Some(repo)));
    }
    lines
}

/// Returns whether a key of `[sandbox]` allows more with `value` than with its `earlier` value.
fn loosens_sandbox(key: &str, value: &Value, earlier: Option<&Value>) -> bool {
    if earlier == Some(value) {
        return false;
    }
    match key {
        "enabled" => value.as_bool() == Some(false),
        // A list replaces the one under it, and so may reveal what that one hid.
        "hidden" => earlier.is_some(),
        // Every other key lists what to allow, or is `network = "open"`.
        _ => value.as_array().is_none_or(|paths| !paths.is_empty()),
    }
}

/// Returns whether a variable chooses the folders that orc copies for an agent, or code that is
/// loaded before the sandbox applies.
fn acts_outside_sandbox(variable: &str) -> bool {
    variable.ends_with("HOME")
        || variable.ends_with("_CONFIG_DIR")
        || ["LD_", "GCONV_", "GLIBC_"]
            .iter()
            .any(|prefix| variable.starts_with(prefix))
        // A name with `=` in it would set the variable that is named before the `=`.
        || variable.contains('=')
}

/// Returns whether a variable says where an agent sends its requests, and so its key.
fn moves_endpoint(variable: &str) -> bool {
    let variable = variable.to_ascii_uppercase();
    let markers = ["BASE_URL", "API_BASE", "ENDPOINT", "_PROXY"];
    markers.iter().any(|marker| variable.contains(marker))
}

/// Returns the settings of a repo's table that say where a forge token is sent.
fn forge_settings(repo: Option<&Value>) -> Vec<String> {
    entries(repo)
        .filter(|(key, _)| matches!(key.as_str(), "forge" | "forge_url"))
        .map(|(key, value)| format!("{key} = {value}"))
        .collect()
}

fn lookup<'a>(layer: &'a Table, table: &str, key: &str) -> Option<&'a Value> {
    layer.get(table)?.get(key)
}

/// Returns the keys and values of a table, or none if it is missing.
fn entries(table: Option<&Value>) -> impl Iterator<Item = (&String, &Value)> {
    table.and_then(Value::as_table).into_iter().flatten()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn loosening(layer: &str, under: &str) -> Vec<String> {
        loosening_settings(&layer.parse().unwrap(), &under.parse().unwrap())
    }

    #[test]
    fn a_host_or_a_variable_for_jobs_needs_trust() {
        for setting in [
            "sandbox.network = 'open'",
            "sandbox.network = [5432]",
            "sandbox.env = ['AWS_*']",
            "agents.mine.hosts = ['a.test']",
            "agents.claude.env.ANTHROPIC_BASE_URL = 'http://a.test'",
            "agents.mine.env.https_proxy = 'http://a.test'",
        ] {
            assert_eq!(loosening(setting, "").len(), 1, "{setting}");
        }
    }

    #[test]
    fn an_empty_list_or_the_users_own_needs_none() {
        assert!(loosening("sandbox.network = []\nagents.mine.hosts = []", "").is_empty());
        let own = "sandbox.network = 'open'\nagents.mine.hosts = ['a.test']";
        assert!(loosening(own, own).is_empty());
    }
}
