//! The phases of a flow that has started: implement, QA, ship, address and cleanup.

use std::time::Instant;

use orc_model::error::{Code, Error, Result};
use orc_model::records::{Flow, FlowStatus, Phase};
use orc_sys::files;
use orc_sys::progress::Watch;

use super::seed::{Share, shares};
use super::{FlowDriver, Purpose, Report, Until};
use crate::ops::address::Address;
use crate::ops::{cleanup, land, qa, resume, run, ship, status};
use crate::pulls::has_pulls;
use crate::views;
use crate::workspace::RepoChoice;

/// How often failures of QA are mended, where an agent has also made the plan.
const ROUNDS: u32 = 2;

impl FlowDriver<'_> {
    fn flow(&self) -> Result<Flow> {
        self.ws.store.read(|db| db.flow(&self.course.id))
    }

    /// Shows the phase that has been reached in the files under `.orc`.
    fn show(&self) {
        // A failure is reported when the command ends.
        let _ = views::refresh(self.ws);
    }

    pub(super) fn finish(&self, request: &resume::Request, watch: Watch) -> Result<Report> {
        let (ws, flow) = (self.ws, self.flow()?);
        resume::refuse_gone(&flow)?;
        for (name, text) in [
            ("rfc.md", &self.course.rfc),
            ("diagnosis.md", &self.course.diagnosis),
        ] {
            let path = views::pages_dir(ws.root(), &flow).join(name);
            text.iter()
                .filter(|_| !path.exists())
                .try_for_each(|text| files::replace(&path, text))?;
        }
        files::remove(&self.folder())?;
        if has_pulls(ws, &flow)? {
            status::ask_forges(ws, watch.cancel)?
                .iter()
                .for_each(|fault| watch.notice(&fault.message));
        }
        let mut report = Report {
            command: self.course.purpose,
            resumed: resume::Report {
                flow,
                plan: None,
                run: run::Report::default(),
                landed: Vec::new(),
            },
            diagnosis: self.course.diagnosis.clone(),
            unchanged: Vec::new(),
            left_out: Vec::new(),
            qa: None,
            pulls: Vec::new(),
            left_to_you: Vec::new(),
            is_stuck: false,
            cleaned_up: false,
        };
        self.go_on(request, &mut report, watch)?;
        let owner = ws.owner()?;
        let (pulls, usage) = ws
            .store
            .read(|db| Ok((db.pulls(&self.course.id)?, db.usage_of_owner(owner)?)))?;
        if self.course.purpose == Purpose::FanOut {
            for (repo, share) in ws.store.read(|db| shares(db, &self.course))? {
                match share {
                    Share::Unchanged => report.unchanged.push(repo),
                    Share::LeftOut => report.left_out.push(repo),
                    Share::Open | Share::Changed => {}
                }
            }
        }
        (report.resumed.flow, report.pulls, report.resumed.run.usage) =
            (self.flow()?, pulls, usage);
        report.resumed.run.ready_to_land.clear();
        // The run has seen the flow before its QA, after which it is in another phase.
        for incomplete in &mut report.resumed.run.incomplete {
            incomplete.flow = report.resumed.flow.clone();
        }
        Ok(report)
    }

    fn go_on(&self, request: &resume::Request, report: &mut Report, watch: Watch) -> Result<()> {
        let (ws, id, until) = (self.ws, self.course.id.as_str(), self.course.until);
        if self.flow()?.is_live()
            && !(self.build(request, report, watch)? && self.deliver(request, report, watch)?)
        {
            return Ok(());
        }
        self.show();
        if self.flow()?.status == FlowStatus::Completed
            && (until != Until::Verified || has_pulls(ws, &self.flow()?)?)
        {
            cleanup::cleanup(
                ws,
                &cleanup::Request {
                    flow: Some(id.into()),
                    ..Default::default()
                },
                watch,
            )?;
            report.cleaned_up = true;
        }
        Ok(())
    }

    /// Implement and QA, by turns while QA finds something to mend. Says whether the flow may go on.
    fn build(&self, request: &resume::Request, report: &mut Report, watch: Watch) -> Result<bool> {
        let (ws, course) = (self.ws, &self.course);
        let by_agents = course.plan.is_some() || course.diagnosis.is_some();
        let mut rounds = ws
            .config
            .qa
            .rounds
            .unwrap_or(if by_agents { ROUNDS } else { 0 });
        let mut request = resume::Request {
            flow: Some(course.id.to_string()),
            ..request.clone()
        };
        loop {
            let round = resume::resume(ws, &request, watch)?;
            (request.plan, request.options.reset_budget) = (None, false);
            report.resumed.plan = report.resumed.plan.take().or(round.plan);
            report.resumed.landed.extend(round.landed);
            report.resumed.run.absorb(round.run);
            let (run, flow) = (&report.resumed.run, self.flow()?);
            let is_narrowed = ws.choose_within(&flow, &request.repos)?.len() < flow.parts.len();
            if !run.waiting.is_empty() || run.interrupted || is_narrowed {
                return Ok(false);
            } else if course.purpose == Purpose::FanOut
                || flow.status != FlowStatus::InProgress
                || has_pulls(ws, &flow)?
            {
                return Ok(true);
            }
            self.show();
            let found = match qa::standing(ws, &flow)? {
                Some(passed) => passed,
                None => qa::qa(ws, &flow, &qa::Request::default(), watch)?,
            };
            let failed = found.verdict == qa::Verdict::Fail;
            report.resumed.run.waiting.clone_from(&found.tasks);
            report.qa = Some(found);
            if !failed {
                return ws
                    .store
                    .write(|db| db.reach(&course.id, Phase::Ship))
                    .map(|()| true);
            } else if rounds == 0 {
                return Ok(false);
            }
            watch.notice("QA has failed; a fixer takes it on");
            rounds -= 1;
        }
    }

    /// Ship, address and land, as far as was asked. Says whether it got there.
    fn deliver(
        &self,
        request: &resume::Request,
        report: &mut Report,
        watch: Watch,
    ) -> Result<bool> {
        let (ws, flow, until) = (self.ws, &self.flow()?, self.course.until);
        let is_out = has_pulls(ws, flow)?;
        // Nobody has agreed to a push or a reply.
        if !flow.is_live() || until == Until::Verified {
            return Ok(true);
        }
        self.show();
        let left_out = land::left_out(ws, flow)?;
        if !left_out.is_empty() && (!is_out || until == Until::Landed) {
            // `--yes` was given to the plan, long before anyone could know of this.
            let message = format!(
                "`{}` would go without:\n  {}",
                flow.branch,
                left_out.join("\n  ")
            );
            let hint = format!(
                "`orc {} {} --yes` takes the rest",
                ws.way_to_land(flow),
                flow.branch
            );
            return Err(Error::needs_person(Code::Incomplete, message).hint(hint));
        }
        let by_pull = is_out || until == Until::Shipped || ws.way_to_land(flow) == "ship";
        if by_pull && (flow.phase < Phase::Address || !is_out) {
            ship::prepare(ws, flow, &ship::Request::default(), watch)?.ship(watch)?;
            self.show();
        }
        if has_pulls(ws, flow)? {
            return self.see_through(&request.options, report, watch);
        } else if until == Until::Landed {
            report.resumed.landed.extend(self.land(watch)?);
        }
        Ok(true)
    }

    fn land(&self, watch: Watch) -> Result<Vec<land::Landed>> {
        let direction = land::Direction {
            no_wait: true,
            ..Default::default()
        };
        Ok(land::land(
            self.ws,
            Some(self.course.id.as_str()),
            direction,
            false,
            watch,
        )?
        .repos)
    }

    /// Works on reviews and red CI; and for a course that lands, goes on doing so until the pull requests merge.
    fn see_through(
        &self,
        options: &run::Options,
        report: &mut Report,
        watch: Watch,
    ) -> Result<bool> {
        let address = Address::new(self.ws, self.flow()?, &RepoChoice::Unsaid, watch)?;
        let options = &run::Options {
            reset_budget: false,
            ..options.clone()
        };
        let (mut until, mut refused) = (Instant::now() + self.ws.config.run.timeout.0, None);
        loop {
            let collected = address.collect(&[])?;
            // CI may have failed just before the merge was tried, which a worker can mend.
            refused
                .take()
                .filter(|_| collected.added.is_empty())
                .map_or(Ok(()), Err)?;
            report.resumed.run.absorb(address.work(options)?);
            watch.cancel.check()?;
            address
                .shipment()?
                .iter()
                .try_for_each(|shipment| shipment.ship(watch).map(drop))?;
            address
                .replies()?
                .iter()
                .try_for_each(|reply| address.post(reply))?;
            let strangers = collected.untrusted.iter().map(|comment| {
                format!(
                    "{}, who cannot write to the repo, has commented on {}#{}",
                    comment.author, comment.repo, comment.number
                )
            });
            report.left_to_you = strangers
                .chain(collected.given_up.iter().cloned())
                .collect();
            report.is_stuck = !collected.given_up.is_empty();
            if !report.resumed.run.waiting.is_empty() || report.is_stuck {
                return Ok(false);
            } else if self.course.until != Until::Landed {
                return Ok(true);
            } else if !collected.added.is_empty() {
                until = Instant::now() + self.ws.config.run.timeout.0;
            }
            match self.land(watch) {
                Ok(landed) => {
                    report.resumed.landed.extend(landed);
                    return Ok(true);
                }
                Err(error) if error.code == Code::NotReady && Instant::now() < until => {
                    address.tell_once(error.message);
                    address.pause()?;
                }
                Err(error) if error.stops_everything() => return Err(error),
                Err(error) => refused = Some(error),
            }
        }
    }
}
