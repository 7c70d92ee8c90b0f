//! The [`Workspace`] type, with what it holds for the life of a command.

use std::collections::HashSet;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use orc_exec::machine::Machine;
use orc_git::{Repo, Repos};
use orc_model::config::Config;
use orc_model::error::{Code, Error, Result};
use orc_model::names::{Owner, RepoName};
use orc_model::roles::{Inputs, Role};
use orc_store::{Presence, Store};
use orc_sys::host::Host;
use orc_sys::sandbox::Sandbox;
use parking_lot::Mutex;

use super::check_mutexes::CheckMutexes;
use super::config_files::ConfigFiles;
use super::runner_state::Runners;
use super::same_suites::SameSuites;
use super::{Place, ignored_keys};

pub struct Workspace {
    pub place: Place,
    pub(crate) config: Arc<Config>,
    pub(crate) store: Arc<Store>,
    pub(crate) check_mutexes: CheckMutexes,
    pub(crate) same_suites: SameSuites,
    /// The repos whose checks need no proof, and whose hosts this process has looked up.
    pub(crate) repos_without_proof: Mutex<HashSet<RepoName>>,
    pub(crate) runners: Runners,
    pub(super) host: Arc<Host>,
    pub(super) repos: Arc<Repos>,
    pub(super) machine: OnceLock<Machine>,
    pub(super) presence: Arc<OnceLock<Presence>>,
    pub(super) sandbox: OnceLock<Arc<Sandbox>>,
    /// The files that `config` was read from.
    pub(super) config_files: ConfigFiles,
    /// The same workspace as it was loaded after the next edit of those files.
    pub(super) successor: OnceLock<Box<Workspace>>,
}

impl Workspace {
    /// Builds a workspace from its loaded configuration. It neither opens the store nor runs git.
    pub(super) fn new(host: Arc<Host>, place: Place, config: Config) -> Self {
        let mut repos = Vec::new();
        for member in &place.members {
            let mut settings = config.repo(&member.name);
            for gate in &mut settings.gates {
                gate.protected = gate.protected.in_repo(&member.name, !place.lone);
            }
            repos.push(Repo::new(&host, member, settings, config.run.git_timeout.0));
        }
        let lone_name = place.lone_repo().map(|repo| &repo.name);
        let store = Store::at(&place.store_dir()).with_origin(&place.root, lone_name);
        Self {
            repos: Arc::new(Repos::new(place.root.clone(), repos)),
            place,
            config: Arc::new(config),
            store: Arc::new(store),
            check_mutexes: CheckMutexes::default(),
            same_suites: SameSuites::default(),
            repos_without_proof: Mutex::default(),
            runners: Runners::default(),
            host,
            machine: OnceLock::new(),
            presence: Arc::default(),
            sandbox: OnceLock::new(),
            config_files: ConfigFiles::default(),
            successor: OnceLock::new(),
        }
    }

    pub fn host(&self) -> &Host {
        &self.host
    }

    pub fn root(&self) -> &Path {
        &self.place.root
    }

    /// Returns a warning for each member whose own `orc.toml` has keys that a workspace ignores.
    pub fn ignored_config_keys(&self) -> impl Iterator<Item = Error> {
        let members = self.config.members.keys();
        members.filter_map(|member| ignored_keys(&self.config, member))
    }

    /// Returns the instructions for an agent in `role`.
    pub(crate) fn instructions(&self, role: Role, inputs: &Inputs) -> Result<String> {
        let instructions = self.config.instructions(role, inputs);
        instructions.map_err(|why| Error::usage(Code::Config, why))
    }

    /// Returns this process's presence on the store, which is announced on first use.
    pub(crate) fn presence(&self) -> Result<&Presence> {
        if let Some(presence) = self.presence.get() {
            return Ok(presence);
        }
        let presence = Presence::announce(self.store.dir())?;
        Ok(self.presence.get_or_init(|| presence))
    }

    /// Returns the id under which this process holds leases.
    pub(crate) fn owner(&self) -> Result<&Owner> {
        Ok(&self.presence()?.owner)
    }

    /// Returns whether the orc process `owner` is still running.
    pub(crate) fn is_alive(&self, owner: &Owner) -> bool {
        Presence::is_alive(self.store.dir(), owner)
    }
}
