//! Finds what the MCP servers in an agent's settings need.
//!
//! A remote server can act in the user's name and carry data away, so the agent reaches it, and gets
//! its token, only once `orc.toml` allows its host.

use orc_model::sandbox::Endpoint;
use serde_json::Value;

use super::commands;
use super::finder::Finder;
use super::settings_files::{entries, strings};

/// The keys under which the agents keep a remote server's address.
const URL_KEYS: &[&str] = &["url", "httpUrl"];

/// The keys under which Codex lists the names of variables.
const VARIABLE_KEYS: &[&str] = &["bearer_token_env_var", "env_http_headers", "env_vars"];

/// `servers` is a table with the settings of each server.
pub(super) fn find(finder: &mut Finder, servers: &Value) {
    for (name, server) in entries(servers) {
        if server["enabled"] == false {
            continue;
        }
        if let Some(url) = URL_KEYS.iter().find_map(|key| server[key].as_str()) {
            let Some(endpoint) = Endpoint::of_url(url) else {
                continue;
            };
            if !finder.agent.is_allowed_to_reach(&endpoint) {
                let unreachable = &mut finder.needs.unreachable_servers;
                unreachable.insert(name.clone(), endpoint);
                continue;
            }
        }
        commands::allow_scripts(finder, &server["command"]);
        commands::allow_scripts(finder, &server["args"]);
        commands::pass_variables(finder, server);
        for key in VARIABLE_KEYS {
            finder.pass(&strings(&server[key]));
        }
    }
}
