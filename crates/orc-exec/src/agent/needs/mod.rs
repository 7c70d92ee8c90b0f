//! Works out what an agent needs beyond what every job gets: its model's hosts, its keys, and the
//! files of its program and its settings.
//!
//! Only the user's own environment and files are read, never a worker's tree or private folder.

mod claude;
mod cloud;
mod codex;
mod commands;
mod finder;
mod gemini;
mod installation;
mod mcp;
mod opencode;
mod settings_files;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use orc_model::agent::Dialect;
use orc_model::sandbox::{Endpoint, HostRule};
use orc_sys::host::{Env, Host};
use orc_sys::process::Program;
use orc_sys::sandbox::Sandbox;

use self::finder::Finder;
use super::Agent;

#[derive(Debug, Default)]
pub struct Needs {
    /// Where its model and its login are.
    endpoints: BTreeSet<Endpoint>,
    /// The entries of `agents.NAME.hosts`.
    hosts: Vec<HostRule>,
    /// The remote MCP servers in its settings that `orc.toml` does not allow, by name.
    pub unreachable_servers: BTreeMap<String, Endpoint>,
    /// The variables that it gets, and no other job does.
    pub env: Env,
    /// The variables that turn off traffic which the sandbox would refuse anyway.
    switches: Vec<(&'static str, &'static str)>,
    /// The files and folders that it may read, although the home folder is hidden.
    readable: BTreeSet<PathBuf>,
    /// Those of them that it runs, and whose interpreters it therefore needs too.
    programs: BTreeSet<PathBuf>,
    /// Where orc refreshes its tokens, if it signs in with a subscription.
    pub(super) issuer_url: Option<String>,
    /// The cloud that it signs in to, if any.
    pub cloud_login: Option<CloudLogin>,
    /// What is wrong with its settings, for `orc doctor`.
    pub warnings: Vec<Problem>,
}

/// A login to Bedrock, Vertex AI or Foundry.
#[derive(Debug)]
pub struct CloudLogin {
    pub cloud: &'static str,
    /// The variable that supplies the credentials, or why the agent would have none.
    pub credentials: Result<&'static str, Problem>,
    /// The file that this variable names, if it names one.
    pub file: Option<PathBuf>,
}

#[derive(Clone, Debug)]
pub struct Problem {
    pub message: String,
    pub hint: String,
}

impl Needs {
    /// Reads the needs of `agent` from the user's environment and settings. `root` is the
    /// workspace's.
    pub fn of(agent: &Agent, host: &Host, root: &Path) -> Self {
        let mut finder = Finder::new(agent, host, root);
        match agent.dialect {
            Dialect::Plain => {}
            Dialect::Claude => claude::find(&mut finder),
            Dialect::Codex => codex::find(&mut finder),
            Dialect::Gemini => gemini::find(&mut finder),
            Dialect::Opencode => opencode::find(&mut finder),
        }
        installation::find(&mut finder);
        finder.finish()
    }

    /// Returns every host that the agent reaches and other jobs do not.
    pub fn hosts(&self) -> Vec<HostRule> {
        let mut hosts: Vec<HostRule> = self.endpoints.iter().cloned().map(Into::into).collect();
        for host in &self.hosts {
            if !hosts.contains(host) {
                hosts.push(host.clone());
            }
        }
        hosts
    }

    /// Returns the paths that the agent has to be granted in `sandbox`.
    ///
    /// A file was named by the user, and may be a credential. A folder is taken without any.
    pub(super) fn paths(&self, sandbox: &Sandbox) -> Vec<PathBuf> {
        let (folders, mut paths): (Vec<_>, Vec<_>) = self
            .readable
            .iter()
            .cloned()
            .partition(|path| path.is_dir());
        paths.extend(sandbox.readable_parts(&folders));
        for program in &self.programs {
            paths.extend(sandbox.scripts(&[program.to_string_lossy().into_owned()]));
        }
        paths
    }

    /// Gives `program` the agent's variables and hosts.
    pub(super) fn grant(&self, program: &mut Program) {
        if let Some(network) = program.network()
            && !network.is_open
        {
            network.trusted.extend(self.endpoints.iter().cloned());
            network.allowed.extend_from_slice(&self.hosts);
            for (name, value) in &self.switches {
                program.set(name, value);
            }
        }
        program.env.extend(self.env.clone());
    }
}
