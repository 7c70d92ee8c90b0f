//! Ships and lands a verified flow, as far as its request asks.

use orc_model::error::{Code, Error, Result};
use orc_model::records::{Flow, Phase};
use orc_store::Until;
use orc_sys::clock::Instant;
use orc_sys::progress::Watch;

use super::driver::FlowDriver;
use super::report::{PhaseEnd, Report};
use crate::ops::address::Address;
use crate::ops::{land, run, ship};
use crate::pulls::has_pulls;
use crate::workspace::RepoChoice;

impl FlowDriver<'_> {
    /// Takes a verified flow as far as its request asks: it opens its pull requests and follows
    /// them, or lands it locally. It fails if a part of the change would be left out.
    pub(super) fn deliver(
        &self,
        options: &run::Options,
        report: &mut Report,
        watch: Watch,
    ) -> Result<PhaseEnd> {
        let ws = self.ws;
        let flow = &self.flow()?;
        let until = self.request.until;
        let is_shipped = has_pulls(ws, flow)?;
        // With `Until::Verified`, nobody has agreed to a push or a reply.
        if !flow.is_live() || until == Until::Verified {
            return Ok(PhaseEnd::Passed);
        }
        self.refresh_views();
        let left_out = land::left_out(ws, flow)?;
        if !left_out.is_empty() && (!is_shipped || until == Until::Landed) {
            // `--yes` does not cover this: it was given for the plan, before anyone knew what would
            // be missing.
            return Err(self.incomplete_error(flow, &left_out));
        }
        let uses_pulls =
            is_shipped || until == Until::Shipped || ws.next_landing_command(flow) == "ship";
        if uses_pulls && (flow.phase < Phase::Address || !is_shipped) {
            // What is left out has been checked above.
            let request = ship::Request {
                allow_incomplete: true,
                ..ship::Request::default()
            };
            ship::prepare(ws, flow, &request, watch)?.ship(watch)?;
            self.refresh_views();
        }
        if has_pulls(ws, flow)? {
            return self.follow_pulls(options, report, watch);
        }
        if until == Until::Landed {
            self.land(report, watch)?;
        }
        Ok(PhaseEnd::Passed)
    }

    /// Returns the error that names what the flow would be shipped or landed without.
    fn incomplete_error(&self, flow: &Flow, left_out: &[String]) -> Error {
        let name = &flow.branch;
        let command = self.ws.next_landing_command(flow);
        let message = format!(
            "flow `{name}` would be delivered without:\n  {}",
            left_out.join("\n  ")
        );
        Error::needs_person(Code::Incomplete, message).hint(format!(
            "run `orc {command} {name} --yes` to {command} the rest"
        ))
    }

    /// Tries once to land the flow, and adds its moves to `report`. It fails with `not_ready`
    /// instead of waiting for pull requests, so that the caller can address their feedback
    /// meanwhile.
    fn land(&self, report: &mut Report, watch: Watch) -> Result<()> {
        let land_options = land::LandOptions {
            no_wait: true,
            ..Default::default()
        };
        let landed = land::land_flow(self.ws, &self.flow()?, land_options, watch)?;
        report.resumed.landed.extend(landed.repos);
        Ok(())
    }

    /// Addresses reviews and failed CI. If the flow is to land, this repeats until its pull
    /// requests merge.
    fn follow_pulls(
        &self,
        options: &run::Options,
        report: &mut Report,
        watch: Watch,
    ) -> Result<PhaseEnd> {
        let address = Address::new(self.ws, self.flow()?, &RepoChoice::Unspecified, watch)?;
        let options = run::Options {
            reset_budget: false,
            ..options.clone()
        };
        let timeout = self.ws.config.run.timeout.0;
        let mut deadline = Instant::now() + timeout;
        let mut merge_error = None;
        loop {
            let feedback = address.collect(&[])?;
            let has_new_tasks = !feedback.added.is_empty();
            // If CI failed just before the merge was tried, a worker can fix that. Otherwise the
            // error is final.
            if let Some(error) = merge_error.take()
                && !has_new_tasks
            {
                return Err(error);
            }
            work_and_reply(&address, &options, report, watch)?;

            let untrusted = feedback.untrusted.iter().map(|comment| {
                format!(
                    "{}, who cannot write to the repo, has commented on {}#{}",
                    comment.author, comment.repo, comment.number
                )
            });
            report.left_to_you = untrusted.chain(feedback.given_up.iter().cloned()).collect();
            report.is_stuck = !feedback.given_up.is_empty();
            if !report.resumed.run.waiting.is_empty() || report.is_stuck {
                return Ok(PhaseEnd::Stopped);
            }
            if self.request.until != Until::Landed {
                return Ok(PhaseEnd::Passed);
            }
            if has_new_tasks {
                deadline = Instant::now() + timeout;
            }
            match self.land(report, watch) {
                Ok(()) => return Ok(PhaseEnd::Passed),
                Err(error) if error.code == Code::NotReady && Instant::now() < deadline => {
                    address.tell_once(error.message);
                    address.pause()?;
                }
                Err(error) if error.stops_everything() => return Err(error),
                Err(error) => merge_error = Some(error),
            }
        }
    }
}

/// Runs the tasks that feedback has led to, pushes their work, and answers the comments.
fn work_and_reply(
    address: &Address,
    options: &run::Options,
    report: &mut Report,
    watch: Watch,
) -> Result<()> {
    report.resumed.run.absorb(address.work(options)?);
    watch.cancel.check()?;
    if let Some(shipment) = address.shipment()? {
        shipment.ship(watch)?;
    }
    for reply in address.replies()? {
        address.post(&reply)?;
    }
    Ok(())
}
