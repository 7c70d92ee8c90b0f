//! Keeps an environment's state and locks, in a folder of the pool that no job can reach.

use std::path::PathBuf;

use orc_model::error::Result;
use orc_model::names::{FlowId, STATE, sanitize};
use orc_model::records::Flow;
use orc_sys::files;
use orc_sys::files::{IoContext, Lock};
use orc_sys::host::Host;
use orc_sys::process::ServiceClient;
use orc_sys::progress::Watch;

use super::evidence::Evidence;
use super::state::State;
use crate::machine::Machine;

pub(super) struct EnvDir {
    pub path: PathBuf,
    /// The name of the environment's compose project.
    pub project: String,
    /// A throwaway environment leaves no evidence.
    pub evidence: Option<Evidence>,
    /// The flow whose ports and data it keeps from one start to the next, if it does.
    pub kept_for: Option<FlowId>,
    /// Whether the folder serves one start only.
    is_throwaway: bool,
}

impl EnvDir {
    /// Locates the folder of the environment that `orc env up` starts for `flow`.
    pub fn kept(machine: &Machine, flow: &Flow) -> Self {
        Self {
            kept_for: Some(flow.id.clone()),
            ..Self::of_flow(machine, flow, flow.id.as_str())
        }
    }

    /// Locates the folder of the environment in which `flow` is checked. It leaves the evidence to
    /// the kept environment while that runs.
    pub fn for_checks(machine: &Machine, flow: &Flow) -> Self {
        let mut dir = Self::of_flow(machine, flow, &format!("{}-checks", flow.id));
        if Self::kept(machine, flow).is_running() {
            dir.evidence = None;
        }
        dir
    }

    /// Locates the folder of a new environment that belongs to no flow.
    pub fn throwaway(machine: &Machine) -> Self {
        Self::named(machine, &ulid::Ulid::generate().to_string())
    }

    fn of_flow(machine: &Machine, flow: &Flow, name: &str) -> Self {
        let dir = Self::named(machine, name);
        let evidence = Evidence {
            folder: machine.root().join(STATE).join(&flow.folder).join("files"),
            project: dir.project.clone(),
        };
        Self {
            evidence: Some(evidence),
            is_throwaway: false,
            ..dir
        }
    }

    fn named(machine: &Machine, name: &str) -> Self {
        Self {
            path: machine.pool().dir().join(".env").join(name),
            project: format!("orc-{name}").to_ascii_lowercase(),
            evidence: None,
            kept_for: None,
            is_throwaway: true,
        }
    }

    /// Waits for the right to start, stop or rely on the environment.
    pub fn lock(&self, watch: Watch) -> Result<Lock> {
        if self.is_locked() {
            watch.notice("waiting for another orc that is using the flow's services");
        }
        Lock::wait_unless_cancelled(&self.lock_file(), watch.cancel)
    }

    /// Tells whether some orc is starting, stopping or using the environment.
    pub fn is_locked(&self) -> bool {
        Lock::is_held(&self.lock_file())
    }

    fn lock_file(&self) -> PathBuf {
        self.path.join("turn")
    }

    pub fn is_running(&self) -> bool {
        Lock::is_held(&self.running_lock())
    }

    /// Starts a service host, which keeps other jobs out of the slot of `state`.
    pub fn start_service_host(&self, host: &Host, state: &State) -> Result<ServiceClient> {
        files::write(&self.keep_running_file(), "")?;
        let mut client = ServiceClient::spawn(host, &self.keep_running_file())?;
        client.hold(self.running_lock())?;
        client.hold(state.service_host_lock())?;
        if let Some(evidence) = &self.evidence {
            evidence.remove_compose_file()?;
        }
        self.save(state)?;
        Ok(client)
    }

    /// Lets the services outlive this process.
    pub fn leave_running(&self, client: ServiceClient) -> Result<()> {
        client.release()?;
        files::write(&self.left_running_file(), "")
    }

    pub fn was_left_running(&self) -> bool {
        self.left_running_file().exists()
    }

    /// Stops the service host, and waits for the last process of each service, which may outlast a
    /// host that was killed.
    pub fn stop_service_host(&self, watch: Watch) -> Result<()> {
        files::remove(&self.keep_running_file())?;
        drop(Lock::wait_unless_cancelled(
            &self.running_lock(),
            watch.cancel,
        )?);
        let Some(state) = self.read_state()? else {
            return Ok(());
        };
        for service in state.definitions.keys() {
            let lock = state.service_lock(service);
            if Lock::is_held(&lock) {
                drop(Lock::wait_unless_cancelled(&lock, watch.cancel)?);
            }
        }
        Ok(())
    }

    /// Records that the environment is down, and removes the files of its run. The service host has
    /// to be gone.
    pub fn clean_up(&self) -> Result<()> {
        if self.is_throwaway && !self.compose_file().exists() {
            return files::remove(&self.path);
        }
        if self.run_dir().exists() {
            let state = self.state()?;
            self.write_state(&state)?;
            if let Some(evidence) = &self.evidence {
                evidence.write_summary(&state)?;
            }
        }
        files::remove(&self.run_dir())
    }

    /// Returns the recorded state, corrected if the locks show that nothing runs.
    pub fn state(&self) -> Result<State> {
        let state = self.read_state()?.unwrap_or_default();
        if self.is_running() {
            Ok(state)
        } else {
            Ok(state.stopped())
        }
    }

    pub fn save(&self, state: &State) -> Result<()> {
        self.write_state(state)?;
        self.write_evidence(state)
    }

    pub fn write_evidence(&self, state: &State) -> Result<()> {
        match &self.evidence {
            Some(evidence) => evidence.write(state),
            None => Ok(()),
        }
    }

    /// Returns the file that appears when a service exits by itself, and that says how it did.
    pub fn exit_file(&self, service: &str) -> PathBuf {
        self.run_dir().join(format!("{service}.end"))
    }

    /// Returns the generated compose file. It exists for as long as Docker may have containers of
    /// it.
    pub fn compose_file(&self) -> PathBuf {
        self.path.join("compose.json")
    }

    /// Returns the copy of the compose file that exists for as long as Docker may have volumes of it.
    pub fn volumes_file(&self) -> PathBuf {
        self.path.join("volumes.json")
    }

    /// Returns the file with the saved output of a container, in the start that `state` describes.
    pub fn container_log(&self, state: &State, service: &str) -> PathBuf {
        let name = format!("{}-{}.log", state.id, sanitize(service));
        self.container_logs().join(name)
    }

    pub fn container_logs(&self) -> PathBuf {
        self.path.join("logs")
    }

    fn read_state(&self) -> Result<Option<State>> {
        let Some(json) = files::read(&self.state_file())? else {
            return Ok(None);
        };
        Ok(serde_json::from_slice(&json).ok())
    }

    fn write_state(&self, state: &State) -> Result<()> {
        let path = self.state_file();
        let json = serde_json::to_vec(state).at("write", &path)?;
        files::replace(&path, json)
    }

    fn state_file(&self) -> PathBuf {
        self.path.join("state.json")
    }

    /// Returns the lock that the service host holds while it runs.
    fn running_lock(&self) -> PathBuf {
        self.path.join("alive")
    }

    /// Returns the folder of the files that hold for one start only.
    fn run_dir(&self) -> PathBuf {
        self.path.join("run")
    }

    /// Returns the file whose removal tells the service host to stop.
    fn keep_running_file(&self) -> PathBuf {
        self.run_dir().join("lifeline")
    }

    fn left_running_file(&self) -> PathBuf {
        self.run_dir().join("left-up")
    }
}
