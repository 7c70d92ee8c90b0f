//! Holds a flow's request under a lock, and stores its progress.

use std::path::PathBuf;

use orc_model::error::{Code, Error, Result};
use orc_model::limits;
use orc_model::names::Branch;
use orc_model::records::{Flow, Phase};
use orc_store::{FlowRequest, Until};
use orc_sys::files;
use orc_sys::files::Lock;

use crate::ops::unstarted_flows::driver_lock_file;
use crate::views;
use crate::workspace::{Workspace, read_text};

/// Takes one flow through its phases. No other process can drive the flow while this value exists.
pub struct FlowDriver<'a> {
    pub(super) ws: &'a Workspace,
    pub(super) request: FlowRequest,
    _lock: Lock,
}

/// The file in which a person may edit an RFC, a plan or a diagnosis, and its present text.
pub(super) struct DraftFile {
    pub path: PathBuf,
    pub text: String,
}

impl<'a> FlowDriver<'a> {
    /// Takes the flow's lock, or fails if another process has it.
    pub(super) fn lock(ws: &'a Workspace, request: FlowRequest) -> Result<Self> {
        let lock_file = driver_lock_file(&ws.store, &request.id);
        let Some(lock) = Lock::try_take(&lock_file)? else {
            let message = format!("another orc is at work on `{}`", request.branch);
            return Err(Error::failed(Code::FlowBusy, message)
                .hint("run `orc status` to see how far it is"));
        };
        files::write(&lock_file, ws.owner()?.as_str())?;
        let mut driver = Self {
            ws,
            request,
            _lock: lock,
        };
        // The process that had the lock last may have moved the flow on.
        driver.reload()?;
        Ok(driver)
    }

    /// Returns the name that `orc resume` takes. A collision may have changed it from the one that
    /// was requested.
    pub fn name(&self) -> Result<String> {
        let flows = self.ws.store.read(|db| db.flows())?;
        Ok(match flows.iter().find(|flow| flow.id == self.request.id) {
            Some(flow) => flow.branch.to_string(),
            None => self.request.branch.to_string(),
        })
    }

    /// Returns the branch name that was requested.
    pub fn branch(&self) -> &Branch {
        &self.request.branch
    }

    /// Gives the request up before its flow has started. The draft files stay where they are.
    pub fn cancel(self) -> Result<()> {
        self.drop_request()
    }

    pub(super) fn drop_request(&self) -> Result<()> {
        self.ws
            .store
            .write(|db| db.drop_flow_request(&self.request.id))
    }

    /// Replaces the request with the stored one, if there is one.
    pub(super) fn reload(&mut self) -> Result<()> {
        if let Some(stored) = self.ws.store.read(|db| db.flow_request(&self.request.id))? {
            self.request = stored;
        }
        Ok(())
    }

    /// Stores the request, with how far to take it if `until` says so.
    pub(super) fn store_request(&mut self, until: Option<Until>) -> Result<()> {
        if let Some(until) = until {
            self.request.until = until;
        }
        self.ws.store.write(|db| db.put_flow_request(&self.request))
    }

    /// Stores the request, and records that every phase before `phase` is finished.
    pub(super) fn checkpoint(&self, phase: Phase) -> Result<()> {
        self.ws.store.write(|db| {
            db.put_flow_request(&self.request)?;
            db.advance_to_phase(&self.request.id, phase)
        })
    }

    /// Reads the flow, which must have started.
    pub(super) fn flow(&self) -> Result<Flow> {
        self.ws.store.read(|db| db.flow(&self.request.id))
    }

    /// Shows the present phase in the files under `.orc`.
    pub(super) fn refresh_views(&self) {
        // The views are refreshed again when the command ends, and a failure is reported then.
        let _ = views::refresh(self.ws);
    }

    pub(super) fn drafts_folder(&self) -> PathBuf {
        self.ws
            .store
            .dir()
            .join("drafts")
            .join(self.request.id.as_str())
    }

    /// Reads the draft file `name`. If it is missing, it is first written from `stored`.
    pub(super) fn draft_file(&self, name: &str, stored: &str) -> Result<DraftFile> {
        let path = self.drafts_folder().join(name);
        if !path.exists() {
            files::replace(&path, stored)?;
        }
        let text = read_text(&path)?;
        if let Err(message) = limits::AGENT_DOCUMENT.check(&path.display().to_string(), text.len())
        {
            return Err(
                Error::usage(Code::TooLarge, message).hint("shorten it, and run the command again")
            );
        }
        Ok(DraftFile { path, text })
    }
}
