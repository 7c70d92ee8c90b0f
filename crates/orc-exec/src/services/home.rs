//! An environment's own folder, beside the pool and out of every job's reach: its record, locks and lifeline.

use std::path::PathBuf;

use orc_model::error::Result;
use orc_model::names::STATE;
use orc_model::records::Flow;
use orc_sys::files;
use orc_sys::files::{IoContext, Lock};
use orc_sys::process::ServiceClient;
use orc_sys::progress::Watch;

use super::evidence;
use super::state::State;
use crate::machine::Machine;
use crate::tree::Slot;

pub struct Home {
    pub folder: PathBuf,
    /// Its name to Docker.
    pub project: String,
    /// Where a flow's evidence goes. A throwaway environment leaves none.
    pub evidence: Option<PathBuf>,
}

impl Home {
    pub fn of(machine: &Machine, flow: Option<&Flow>) -> Result<Self> {
        let name = flow.map_or_else(
            || ulid::Ulid::generate().to_string(),
            |flow| flow.id.to_string(),
        );
        Ok(Self {
            folder: machine.pool().dir().join(".env").join(&name),
            project: format!("orc-{name}").to_ascii_lowercase(),
            evidence: flow.map(|flow| machine.root().join(STATE).join(&flow.folder).join("files")),
        })
    }

    /// The right to start, stop or rely on it.
    pub fn turn(&self, watch: Watch) -> Result<Lock> {
        let path = self.folder.join("turn");
        if Lock::is_held(&path) {
            watch.notice("waiting for another orc that is using the flow's services");
        }
        Lock::wait_or(&path, watch.cancel)
    }

    pub fn is_alive(&self) -> bool {
        Lock::is_held(&self.folder.join("alive"))
    }

    /// Starts a keeper, with a claim on the slot of `state`.
    pub fn open(&self, machine: &Machine, state: &State) -> Result<ServiceClient> {
        files::write(&self.lifeline(), "")?;
        let mut keeper = ServiceClient::spawn(machine.host(), &self.lifeline())?;
        keeper.hold(self.folder.join("alive"))?;
        keeper.hold(tenant(state, ""))?;
        self.evidence
            .iter()
            .try_for_each(|folder| files::remove(&folder.join("docker")))?;
        self.save(state)?;
        Ok(keeper)
    }

    pub fn leave_up(&self, keeper: ServiceClient) -> Result<()> {
        keeper.release()?;
        files::write(&self.run().join("left-up"), "")
    }

    pub fn is_left_up(&self) -> bool {
        self.run().join("left-up").exists()
    }

    /// Ends the keeper, and waits for the last process of its services, which may outlast a keeper that was killed.
    pub fn cut_lifeline(&self, watch: Watch) -> Result<()> {
        files::remove(&self.lifeline())?;
        drop(Lock::wait_or(&self.folder.join("alive"), watch.cancel)?);
        let Some(state) = self.recorded()? else {
            return Ok(());
        };
        let locks = state.definitions.keys().map(|name| tenant(&state, name));
        locks
            .filter(|lock| Lock::is_held(lock))
            .try_for_each(|lock| Lock::wait_or(&lock, watch.cancel).map(drop))
    }

    /// Tidies up once the keeper has gone.
    pub fn close(&self) -> Result<()> {
        if self.evidence.is_none() && !self.compose_file().exists() {
            return files::remove(&self.folder);
        }
        if self.run().exists() {
            let state = self.state()?;
            self.record(&state)?;
            evidence::write_summary(self, &state)?;
        }
        files::remove(&self.run())
    }

    /// The record, unless the locks belie it.
    pub fn state(&self) -> Result<State> {
        let state = self.recorded()?.unwrap_or_default();
        Ok(if self.is_alive() {
            state
        } else {
            state.ended()
        })
    }

    pub fn save(&self, state: &State) -> Result<()> {
        self.record(state)?;
        evidence::write(self, state)
    }

    /// The file that appears when a service ends by itself, and says how.
    pub fn end_of(&self, service: &str) -> PathBuf {
        self.run().join(format!("{service}.end"))
    }

    /// It exists for as long as Docker may have containers of it.
    pub fn compose_file(&self) -> PathBuf {
        self.folder.join("compose.json")
    }

    fn recorded(&self) -> Result<Option<State>> {
        Ok(files::read(&self.folder.join("state.json"))?
            .and_then(|json| serde_json::from_slice(&json).ok()))
    }

    fn record(&self, state: &State) -> Result<()> {
        let path = self.folder.join("state.json");
        files::replace(&path, serde_json::to_vec(state).at("write", &path)?)
    }

    /// What holds for one start only.
    fn run(&self) -> PathBuf {
        self.folder.join("run")
    }

    fn lifeline(&self) -> PathBuf {
        self.run().join("lifeline")
    }
}

/// The lock by which a service, or with no name the keeper, stays in the slot.
pub fn tenant(state: &State, service: &str) -> PathBuf {
    Slot::tenants(&state.slot).join(format!("{}-{service}", state.id))
}
