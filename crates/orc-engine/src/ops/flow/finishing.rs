//! Runs the phases of a flow that has started: implementation and QA, then delivery and cleanup.

use orc_model::error::Result;
use orc_model::records::{Flow, FlowStatus, Phase};
use orc_store::{Purpose, Until};
use orc_sys::files;
use orc_sys::progress::Watch;

use super::driver::FlowDriver;
use super::fan_out::{RepoResult, results_by_repo};
use super::report::{PhaseEnd, Report};
use crate::ops::{cleanup, qa, resume, status};
use crate::pulls::has_pulls;
use crate::views;

/// How often a fixer works on failures of QA by default, if an agent also wrote the plan or the
/// diagnosis.
const DEFAULT_FIX_ROUNDS: u32 = 2;

impl FlowDriver<'_> {
    /// Takes a started flow as far as its request asks, or until it needs a person.
    pub(super) fn finish(&self, resume: &resume::Request, watch: Watch) -> Result<Report> {
        let flow = self.flow()?;
        resume::refuse_gone(&flow)?;
        self.move_drafts_to_flow(&flow)?;
        if has_pulls(self.ws, &flow)? {
            for failure in status::ask_forges(self.ws, watch.cancel)? {
                watch.notice(&failure.message);
            }
        }
        let mut report = Report::new(&self.request, flow);
        self.run_remaining_phases(resume, &mut report, watch)?;
        self.complete_report(&mut report)?;
        Ok(report)
    }

    /// Writes the RFC and the diagnosis into the flow's folder under `.orc`, and removes the
    /// drafts.
    fn move_drafts_to_flow(&self, flow: &Flow) -> Result<()> {
        let folder = views::pages_dir(self.ws.root(), flow);
        for (name, text) in [
            ("rfc.md", &self.request.rfc),
            ("diagnosis.md", &self.request.diagnosis),
        ] {
            let path = folder.join(name);
            if let Some(text) = text
                && !path.exists()
            {
                files::replace(&path, text)?;
            }
        }
        files::remove(&self.drafts_folder())
    }

    /// Implements and delivers a live flow, until a phase stops for a person. A flow that has then
    /// landed is cleaned up, unless it was only to be verified and has no pull requests.
    fn run_remaining_phases(
        &self,
        resume: &resume::Request,
        report: &mut Report,
        watch: Watch,
    ) -> Result<()> {
        if self.flow()?.is_live() {
            if self.implement(resume, report, watch)? == PhaseEnd::Stopped {
                return Ok(());
            }
            if self.deliver(&resume.options, report, watch)? == PhaseEnd::Stopped {
                return Ok(());
            }
        }
        self.refresh_views();
        let flow = self.flow()?;
        if flow.status != FlowStatus::Completed {
            return Ok(());
        }
        if self.request.until != Until::Verified || has_pulls(self.ws, &flow)? {
            let request = cleanup::Request {
                flow: Some(flow.id.to_string()),
                ..Default::default()
            };
            cleanup::cleanup(self.ws, &request, watch)?;
            report.cleaned_up = true;
        }
        Ok(())
    }

    /// Runs the tasks and then QA, and repeats both while QA adds tasks and rounds are left.
    fn implement(
        &self,
        resume: &resume::Request,
        report: &mut Report,
        watch: Watch,
    ) -> Result<PhaseEnd> {
        let ws = self.ws;
        let mut rounds_left = self.fix_rounds();
        let mut resume = resume.clone();
        resume.flow = Some(self.request.id.to_string());
        loop {
            report.add_run(resume::resume(ws, &resume, watch)?);
            // These apply to the first round only.
            resume.plan = None;
            resume.options.reset_budget = false;

            let flow = self.flow()?;
            let run = &report.resumed.run;
            let skips_repos = ws.choose_within(&flow, &resume.repos)?.len() < flow.parts.len();
            if !run.waiting.is_empty() || run.interrupted || skips_repos {
                return Ok(PhaseEnd::Stopped);
            }
            let skips_qa = self.request.purpose == Purpose::FanOut
                || flow.status != FlowStatus::InProgress
                || has_pulls(ws, &flow)?;
            if skips_qa {
                return Ok(PhaseEnd::Passed);
            }
            if self.run_qa(&flow, report, watch)? != qa::Verdict::Fail {
                ws.store
                    .write(|db| db.advance_to_phase(&flow.id, Phase::Ship))?;
                return Ok(PhaseEnd::Passed);
            }
            if rounds_left == 0 {
                return Ok(PhaseEnd::Stopped);
            }
            watch.notice("QA has failed; a worker will try to fix what it found");
            rounds_left -= 1;
        }
    }

    /// Returns how often a fixer may work on failures of QA. Without `qa.rounds`, that is none
    /// unless an agent wrote the plan or the diagnosis.
    fn fix_rounds(&self) -> u32 {
        let is_planned_by_agent = self.request.plan.is_some() || self.request.diagnosis.is_some();
        match self.ws.config.qa.rounds {
            Some(rounds) => rounds,
            None if is_planned_by_agent => DEFAULT_FIX_ROUNDS,
            None => 0,
        }
    }

    /// Runs QA, unless it has already passed at the flow's present commits.
    fn run_qa(&self, flow: &Flow, report: &mut Report, watch: Watch) -> Result<qa::Verdict> {
        self.refresh_views();
        let qa_report = match qa::current_pass(self.ws, flow)? {
            Some(passed) => passed,
            None => qa::qa(self.ws, flow, &qa::Request::default(), watch)?,
        };
        let verdict = qa_report.verdict;
        report.resumed.run.waiting.clone_from(&qa_report.tasks);
        report.qa = Some(qa_report);
        Ok(verdict)
    }

    /// Fills in what is known only once the phases have run.
    fn complete_report(&self, report: &mut Report) -> Result<()> {
        let owner = self.ws.owner()?;
        self.ws.store.read(|db| {
            report.pulls = db.pulls(&self.request.id)?;
            report.resumed.run.usage = db.usage_of_owner(owner)?;
            report.resumed.flow = db.flow(&self.request.id)?;
            Ok(())
        })?;
        if self.request.purpose == Purpose::FanOut {
            for (repo, result) in self
                .ws
                .store
                .read(|db| results_by_repo(db, &self.request))?
            {
                match result {
                    RepoResult::Unchanged => report.unchanged.push(repo),
                    RepoResult::LeftOut => report.left_out.push(repo),
                    RepoResult::Open | RepoResult::Changed => {}
                }
            }
        }
        report.resumed.run.ready_to_land.clear();
        // The run saw the flow before QA, which has moved it to another phase.
        for incomplete in &mut report.resumed.run.incomplete {
            incomplete.flow = report.resumed.flow.clone();
        }
        Ok(())
    }
}
