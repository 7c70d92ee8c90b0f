//! Holds what an agent was found to need, and grants it to the agent's job.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use orc_model::sandbox::{Endpoint, HostRule};
use orc_sys::host::Env;
use orc_sys::process::Program;
use orc_sys::sandbox::Sandbox;

#[derive(Debug, Default)]
pub struct Needs {
    /// Where its model and its login are.
    pub(super) endpoints: BTreeSet<Endpoint>,
    /// The entries of `agents.NAME.hosts`.
    pub(super) hosts: Vec<HostRule>,
    /// The remote MCP servers in its settings that `orc.toml` does not allow, by name.
    pub unreachable_servers: BTreeMap<String, Endpoint>,
    /// The variables that it gets, and no other job does.
    pub env: Env,
    /// The variables that turn off traffic which the sandbox would refuse anyway.
    pub(super) switches: Vec<(&'static str, &'static str)>,
    /// The files and folders that it may read, although the home folder is hidden.
    pub(super) readable: BTreeSet<PathBuf>,
    /// Those of them that it runs, and whose interpreters it therefore needs too.
    pub(super) programs: BTreeSet<PathBuf>,
    /// Where orc refreshes its tokens, if it signs in with a subscription.
    pub(in crate::agent) issuer_url: Option<String>,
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
    pub(in crate::agent) fn paths(&self, sandbox: &Sandbox) -> Vec<PathBuf> {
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
    pub(in crate::agent) fn grant(&self, program: &mut Program) {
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
