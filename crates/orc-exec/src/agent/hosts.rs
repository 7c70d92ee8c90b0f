//! Tells other parts of orc which hosts belong to agents.

use std::collections::BTreeSet;
use std::path::Path;

use orc_model::agent::Dialect;
use orc_model::config::Config;
use orc_model::sandbox::{Endpoint, HostRule};
use orc_sys::host::Host;

use super::{Agent, BUILT_IN, Needs};

/// The hosts of the built-in agents' makers, which no check learns however the user has signed in.
const DEFAULT_MODEL_HOSTS: &[&str] = &[
    "api.anthropic.com",
    "api.openai.com",
    "chatgpt.com",
    "cloudcode-pa.googleapis.com",
    "generativelanguage.googleapis.com",
];

/// Returns the hosts of every agent that could run in the workspace at `root`, which no check may
/// learn.
pub fn model_hosts(config: &Config, host: &Host, root: &Path) -> Vec<HostRule> {
    let mut hosts = BTreeSet::new();
    for name in DEFAULT_MODEL_HOSTS {
        hosts.insert(Endpoint::new(name, 443).into());
    }
    let mut names: BTreeSet<&str> = BUILT_IN.iter().map(|agent| agent.name).collect();
    names.extend(config.agents.keys().map(String::as_str));
    for name in names {
        if let Ok(agent) = Agent::named(config, name) {
            hosts.extend(Needs::of(&agent, host, root).hosts());
        }
    }
    hosts.into_iter().collect()
}

/// Tells whether an agent calls `endpoint` only for telemetry, updates or a catalogue, and works on
/// when it is refused.
pub fn is_background_traffic(dialect: Dialect, endpoint: &Endpoint) -> bool {
    let domains: &[&str] = match dialect {
        Dialect::Plain => &[],
        // With its model elsewhere, it still asks Anthropic's API for feature flags.
        Dialect::Claude => &[
            "api.anthropic.com",
            "browser-intake-us5-datadoghq.com",
            "datadoghq.com",
            "downloads.claude.ai",
            "mcp-proxy.anthropic.com",
            "sentry.io",
            "statsig.anthropic.com",
        ],
        // With any kind of login, it asks these hosts for its catalogue of plugins.
        Dialect::Codex => &["chatgpt.com", "github.com", "sentry.io"],
        Dialect::Gemini => &["play.googleapis.com"],
        Dialect::Opencode => &["models.dev", "models.opencode.ai"],
    };
    domains.iter().any(|domain| {
        let subdomain = endpoint.host.strip_suffix(domain);
        subdomain.is_some_and(|subdomain| subdomain.is_empty() || subdomain.ends_with('.'))
    })
}
