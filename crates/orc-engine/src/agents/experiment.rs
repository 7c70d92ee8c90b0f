//! Prepares trees and services for an agent that has to run the code to answer.

use orc_exec::checks;
use orc_exec::services::{self, Running, Source, Startup};
use orc_exec::tree::Slot;
use orc_git::{Repo, Signature};
use orc_model::error::Result;
use orc_model::names::Oid;
use orc_model::records::CheckResult;
use orc_model::suggest;
use orc_sys::progress::Watch;

use crate::targets::Target;
use crate::workspace::Workspace;

/// What has been prepared. A step that fails does not stop the agent, because that failure may be
/// the very thing that it is asked about.
#[derive(Default)]
pub(super) struct Experiment {
    /// The services that were started for the agent. They stop when this value is dropped.
    pub services: Running,
    /// The paragraphs that tell the agent what it has.
    pub briefing: String,
}

impl Experiment {
    /// Runs `setup` in each of the slot's `trees`.
    pub fn set_up(
        &mut self,
        ws: &Workspace,
        slot: &Slot,
        trees: &[(&Repo, Oid)],
        watch: Watch,
    ) -> Result<()> {
        for (repo, _) in trees {
            if let Some(failed) = checks::set_up(ws.machine()?, slot, repo, watch)? {
                let what = format!("`setup` failed in repo `{}`", repo.name);
                self.report(&what, &failure_text(ws, &failed)?, watch);
            }
        }
        Ok(())
    }

    /// Starts the services on `trees`, and on the base of every other repo.
    pub fn start_services(
        &mut self,
        ws: &Workspace,
        trees: &[(&Repo, Oid)],
        watch: Watch,
    ) -> Result<()> {
        let source_of = |repo: &Repo| -> Result<Source> {
            if let Some((_, commit)) = trees.iter().find(|(other, _)| other.name == repo.name) {
                return Ok(commit.clone().into());
            }
            let base = Target::of(ws, repo, None, watch.cancel)?;
            Ok(base.synced(Signature::Orc)?.commit.into())
        };
        let what = "the services did not start";
        match services::throwaway(ws.machine()?, &source_of, watch) {
            Ok(Startup::Ready(running)) => self.services = running,
            Ok(Startup::Failed(not_up)) => {
                self.report(what, &failure_text(ws, &not_up.result)?, watch)
            }
            Err(error) => {
                watch.cancel.check()?;
                self.report(what, &error.in_full(), watch);
            }
        }
        let access = self.services.access();
        if !access.variables.is_empty() {
            self.briefing += "\n\nThe services are running on 127.0.0.1, from a copy of the same commits, on these ports:";
            for (name, port) in &access.variables {
                self.briefing += &format!("\n- `${name}` is {port}");
            }
        }
        if !access.logs.is_empty() {
            let logs = suggest::quoted(access.logs.iter().map(|log| log.display()));
            self.briefing += &format!("\n\nThe output of the services is in {logs}.");
        }
        Ok(())
    }

    /// Tells both the user and the agent that `what` has happened, and `why`.
    fn report(&mut self, what: &str, why: &str, watch: Watch) {
        watch.notice(&format!("{what}, and the agent is told so: {why}"));
        self.briefing += &format!("\n\nBefore you began, {what}: {why}");
    }
}

fn failure_text(ws: &Workspace, failed: &CheckResult) -> Result<String> {
    Ok(match crate::denials::check_error(&ws.store, failed, "")? {
        Some(denied) => denied.in_full(),
        None => failed.describe(""),
    })
}
