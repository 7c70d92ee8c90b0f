//! Takes a goal, a symptom or a fan-out through a flow's phases. Each phase is another operation; this only keeps
//! their order, and a checkpoint after each.

mod drafting;
mod finishing;
mod request;
mod seed;

use std::path::PathBuf;

use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, FlowId, RepoName};
use orc_model::plan::Problem;
use orc_model::records::Phase;
use orc_store::{FlowRequest, LinkedPull};
pub use orc_store::{Purpose, Until};
use orc_sys::files;
use orc_sys::files::Lock;
use orc_sys::progress::Watch;
use serde::Serialize;

pub use self::request::{Request, drop_draft};
pub(super) use self::request::{draft_as_flow, draft_named};
use super::start::Survey;
use super::{qa, resume, start};
use crate::workspace::Workspace;

/// A course, which no other process takes on while this one has it.
pub struct FlowDriver<'a> {
    ws: &'a Workspace,
    course: FlowRequest,
    _alone: Lock,
}

/// Why the drive has stopped.
pub enum Next {
    /// A person has to accept, revise or cancel this.
    Accept(Draft),
    /// The branches are to be made, and a person may have to settle a collision.
    Start,
    /// The end of `orc plan`: the accepted plan is in this file.
    Planned(PathBuf),
    Rest(Box<Report>),
}

#[derive(Debug)]
pub struct Draft {
    /// The RFC's or the plan's.
    pub phase: Phase,
    pub path: PathBuf,
    pub text: String,
    /// What a person's edits have broken.
    pub problems: Vec<Problem>,
}

#[derive(Debug, Serialize)]
pub struct Report {
    pub command: Purpose,
    #[serde(flatten)]
    pub resumed: resume::Report,
    pub diagnosis: Option<String>,
    /// The repos in which a fan-out found nothing to change.
    pub unchanged: Vec<RepoName>,
    /// Those that it goes on without.
    pub left_out: Vec<RepoName>,
    pub qa: Option<qa::Report>,
    pub pulls: Vec<LinkedPull>,
    /// What no worker takes up on the pull requests.
    pub left_to_you: Vec<String>,
    /// Whether they cannot go on without that.
    #[serde(skip)]
    pub is_stuck: bool,
    pub cleaned_up: bool,
}

/// By its record and not its lock, as a look at the lock could turn away an orc that comes for it.
pub(super) fn is_driven(ws: &Workspace, id: &FlowId) -> bool {
    std::fs::read_to_string(lock_file(ws, id))
        .is_ok_and(|owner| !owner.is_empty() && ws.is_alive(&owner.into()))
}

fn lock_file(ws: &Workspace, id: &FlowId) -> PathBuf {
    ws.store.dir().join("drafts").join(format!("{id}.lock"))
}

impl<'a> FlowDriver<'a> {
    fn take(ws: &'a Workspace, course: FlowRequest) -> Result<Self> {
        let busy = || {
            Error::failed(
                Code::FlowBusy,
                format!("another orc is at work on `{}`", course.branch),
            )
            .hint("`orc status` shows how far it is")
        };
        let _alone = Lock::try_take(&lock_file(ws, &course.id))?.ok_or_else(busy)?;
        files::write(&lock_file(ws, &course.id), ws.owner()?.as_str())?;
        // Whoever had it last may have moved it on.
        let course = ws
            .store
            .read(|db| db.flow_request(&course.id))?
            .unwrap_or(course);
        Ok(Self { ws, course, _alone })
    }

    /// What `resume` knows it by.
    pub fn name(&self) -> Result<String> {
        let started = self
            .ws
            .store
            .read(|db| db.flows())?
            .into_iter()
            .find(|flow| flow.id == self.course.id);
        Ok(started
            .map_or(self.course.branch.clone(), |flow| flow.branch)
            .to_string())
    }

    pub fn branch(&self) -> &Branch {
        &self.course.branch
    }

    /// Goes on until a person is needed, or the course has ended.
    pub fn next(&mut self, request: &resume::Request, watch: Watch) -> Result<Next> {
        loop {
            watch.cancel.check()?;
            self.course = self
                .ws
                .store
                .read(|db| db.flow_request(&self.course.id))?
                .unwrap_or_else(|| self.course.clone());
            match (self.course.checkpoint, self.course.purpose) {
                (Phase::Triage, _) => self.triage(&request.options, watch)?,
                (Phase::Rfc, _) => return self.rfc(&request.options, watch).map(Next::Accept),
                (Phase::Plan, Purpose::Debug) => self.diagnose(&request.options, watch)?,
                (Phase::Plan, _) => return self.plan(&request.options, watch).map(Next::Accept),
                (Phase::Start, Purpose::Plan) => return self.hand_over().map(Next::Planned),
                (Phase::Start, _) => return Ok(Next::Start),
                _ => {
                    return self
                        .finish(request, watch)
                        .map(|report| Next::Rest(report.into()));
                }
            }
        }
    }

    /// What starting the flow as `branch` would meet. [`start::start`] then moves the checkpoint with the rest.
    pub fn survey(&self, branch: &Branch, watch: Watch) -> Result<Survey<'a>> {
        let drafted = self
            .course
            .plan
            .as_ref()
            .map(|text| self.copy_of("plan.md", text))
            .transpose()?;
        let plan = drafted
            .as_ref()
            .map(|(path, _)| path)
            .or(self.course.plan_file.as_ref());
        let mut survey = start::survey(
            self.ws,
            branch,
            plan.map(PathBuf::as_path),
            &self.course.repos,
            watch,
        )?;
        survey.request = Some(self.course.clone());
        Ok(survey)
    }

    fn folder(&self) -> PathBuf {
        self.ws
            .store
            .dir()
            .join("drafts")
            .join(self.course.id.as_str())
    }

    /// The file that a person may edit, made again from `stored` if it is gone, and what it holds.
    fn copy_of(&self, name: &str, stored: &str) -> Result<(PathBuf, String)> {
        let path = self.folder().join(name);
        if !path.exists() {
            files::replace(&path, stored)?;
        }
        let text = crate::workspace::read_text(&path)?;
        let size = orc_model::limits::AGENT_DOCUMENT.check(&path.display().to_string(), text.len());
        size.map_err(|message| {
            Error::usage(Code::TooLarge, message).hint("shorten it, and run the command again")
        })?;
        Ok((path, text))
    }

    /// Stores the course, and with it that every phase before `phase` is finished.
    fn checkpoint(&self, phase: Phase) -> Result<()> {
        self.ws.store.write(|db| {
            db.put_flow_request(&self.course)
                .and_then(|()| db.reach(&self.course.id, phase))
        })
    }
}
