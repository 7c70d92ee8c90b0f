//! Runs the phase that comes after a flow's checkpoint.

use std::path::PathBuf;

use orc_model::error::Result;
use orc_model::names::Branch;
use orc_model::records::Phase;
use orc_store::Purpose;
use orc_sys::progress::Watch;

use super::drafting::Draft;
use super::driver::FlowDriver;
use super::report::Report;
use crate::ops::start::Survey;
use crate::ops::{resume, start};

/// The reason why [`FlowDriver::next`] has returned.
pub enum Next {
    /// A person has to accept, revise or cancel this draft.
    Accept(Draft),
    /// The branches are to be made, and a person may have to resolve a collision.
    Start,
    /// `orc plan` has ended, and the accepted plan is in this file.
    Planned(PathBuf),
    /// The flow has gone as far as was asked, or as far as it can.
    Rest(Box<Report>),
}

impl<'a> FlowDriver<'a> {
    /// Runs phases until a person is needed, or the flow has ended.
    pub fn next(&mut self, resume: &resume::Request, watch: Watch) -> Result<Next> {
        let options = &resume.options;
        loop {
            watch.cancel.check()?;
            self.reload()?;
            match (self.request.checkpoint, self.request.purpose) {
                (Phase::Triage, _) => self.triage(options, watch)?,
                (Phase::Rfc, _) => return Ok(Next::Accept(self.draft_rfc(options, watch)?)),
                (Phase::Plan, Purpose::Debug) => self.diagnose(options, watch)?,
                (Phase::Plan, _) => return Ok(Next::Accept(self.draft_plan(options, watch)?)),
                (Phase::Start, Purpose::Plan) => return Ok(Next::Planned(self.export_plan()?)),
                (Phase::Start, _) => return Ok(Next::Start),
                _ => return Ok(Next::Rest(Box::new(self.finish(resume, watch)?))),
            }
        }
    }

    /// Surveys the repos for starting the flow as `branch`. [`start::start`] then also moves the
    /// checkpoint.
    pub fn survey(&self, branch: &Branch, watch: Watch) -> Result<Survey<'a>> {
        let plan_path = match &self.request.plan {
            Some(text) => Some(self.draft_file("plan.md", text)?.path),
            None => self.request.plan_file.clone(),
        };
        let repos = &self.request.repos;
        let mut survey = start::survey(self.ws, branch, plan_path.as_deref(), repos, watch)?;
        survey.request = Some(self.request.clone());
        Ok(survey)
    }
}
