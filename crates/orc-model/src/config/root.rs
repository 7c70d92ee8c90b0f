//! The top level of the configuration.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::gate::Gate;
use super::repo::{RepoKeys, RepoSettings};
use super::run::{Agent, RoleKeys, Run};
use super::sandbox::Sandbox;
use super::tables::{Hooks, Pool, Qa, Ship};
use super::{nomad, services};
use crate::names::RepoName;
use crate::roles::{Inputs, Role};

/// orc reads your defaults from `~/.config/orc/config.toml` (it honours `XDG_CONFIG_HOME`), then
/// `orc.toml` at the root of the workspace or single repo. The second file overrides the first key
/// by key, and a list replaces a list. Both files are optional, and `orc init` writes a first
/// `orc.toml`. An unknown key is an error that gives its line.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// How orc runs tasks.
    pub run: Run,
    /// Defines an agent, or adjusts a built-in one: `claude`, `codex`, `gemini` or `opencode`.
    pub agents: BTreeMap<String, Agent>,
    /// Settings for all repos.
    pub(super) repo: RepoKeys,
    /// Settings for the repo in the folder `NAME`. A key here replaces the one in `[repo]`.
    pub(super) repos: BTreeMap<RepoName, RepoKeys>,
    /// What work must pass before it lands.
    pub gate: Gate,
    /// The configuration of each repo of a workspace that has an `orc.toml` of its own.
    #[serde(skip)]
    pub members: BTreeMap<RepoName, Config>,
    /// What workers, `setup`, checks and services may access, in addition to the defaults.
    ///
    /// A path may start with `~` or a variable, as in `"$SSH_AUTH_SOCK"`. A relative path starts at
    /// the workspace's root. A path that passes through a symlink in a writable folder grants
    /// nothing, because a job could have created that link.
    pub sandbox: Sandbox,
    /// How orc opens and follows pull requests.
    pub ship: Ship,
    /// The agent and the instructions for a role.
    pub roles: BTreeMap<Role, RoleKeys>,
    /// The QA phase of a flow.
    pub qa: Qa,
    /// The checkouts that orc keeps for workers and checks.
    pub pool: Pool,
    /// How attempts and checks run on a Nomad cluster.
    pub nomad: nomad::Nomad,
    /// Commands of your own that orc calls.
    pub hooks: Hooks,
    /// A service of a flow's environment.
    ///
    /// It gets its own port in `PORT`, and must listen there on `127.0.0.1`. Services, readiness
    /// probes and the checks that run against them get every port as `ORC_PORT_<NAME>`: the service
    /// `web-app` gives `ORC_PORT_WEB_APP`.
    pub services: BTreeMap<String, services::Service>,
    /// How a flow's environment runs.
    pub env: services::Environment,
    /// The text of the last file that was read.
    #[serde(skip)]
    pub source: String,
    /// The settings in that file that loosen the sandbox, each as `key = value`.
    #[serde(skip)]
    pub loosening: Vec<String>,
    /// All the files that were read, merged into one TOML text.
    #[serde(skip)]
    pub effective: String,
}

impl Config {
    /// Returns the settings that apply to the repo `name`.
    pub fn repo(&self, name: &RepoName) -> RepoSettings {
        let mut gates = vec![self.gate.clone()];
        if let Some(member) = self.members.get(name) {
            gates.push(member.gate.clone());
        }
        self.repo_keys(name).into_settings(name, gates)
    }

    /// Takes each key from `[repos.NAME]`, else from the repo's own `orc.toml`, else from `[repo]`.
    fn repo_keys(&self, name: &RepoName) -> RepoKeys {
        let own_table = self.repos.get(name).cloned().unwrap_or_default();
        let own_file = match self.members.get(name) {
            // Nobody has confirmed a member's file, so it has no say in where a token goes.
            Some(member) => member.repo_keys(name).without_forge(),
            None => RepoKeys::default(),
        };
        own_table.or(own_file).or(self.repo.clone())
    }

    /// Returns the name of the agent that reviews.
    pub fn reviewer(&self) -> &str {
        self.agent_for(Role::Reviewer)
    }

    /// Returns whether the user has named an agent to review.
    pub fn has_reviewer(&self) -> bool {
        let role = self.roles.get(&Role::Reviewer);
        self.gate.reviewer.is_some() || role.is_some_and(|keys| keys.agent.is_some())
    }

    /// Returns the name of the agent that plays `role`.
    pub fn agent_for(&self, role: Role) -> &str {
        if let Some(keys) = self.roles.get(&role)
            && let Some(agent) = &keys.agent
        {
            return agent;
        }
        match (role, &self.gate.reviewer) {
            (Role::Reviewer, Some(reviewer)) => reviewer,
            _ => &self.run.agent,
        }
    }

    /// Returns the instructions for `role`, from its configured template if it has one.
    pub fn instructions(&self, role: Role, inputs: &Inputs) -> Result<String, String> {
        let template = self.roles.get(&role).and_then(|keys| keys.prompt.as_ref());
        role.instructions(template, inputs)
    }
}
