//! `orc log` shows the history of a task or a flow.

use std::collections::HashMap;

use orc_engine::Workspace;
use orc_engine::ops::log::{self, History, Logged, TaskHistory};
use orc_engine::ops::provenance::LandingRecord;
use orc_model::error::Result;
use orc_model::names::{AttemptId, TaskId};
use orc_model::records::{Event, EventKind, PatchSet};
use orc_model::task::Resolution;
use orc_sys::process::Cancel;

use crate::exit::Exit;
use crate::output::{BOLD, DIM, Format, indent, local_time, paint, print_json, print_stdout};
use crate::render;

#[derive(clap::Args)]
pub struct Args {
    /// A task, a patch set, a flow, or a commit that orc landed
    id: String,
    /// Keep printing until the task closes or needs your attention
    #[arg(long, short, conflicts_with = "json")]
    follow: bool,
}

pub fn run(ws: &Workspace, args: &Args, format: Format) -> Result<Exit> {
    let history = log::history(ws, &args.id)?;
    if format == Format::Json {
        print_json(&history);
        return Ok(Exit::Done);
    }
    match history {
        History::Task(history) => print_task_history(ws, &history, args.follow)?,
        History::Flow {
            events, landings, ..
        } => {
            for event in &events {
                print_event(event, event.task.as_ref());
            }
            for landing in &landings {
                print_landing(landing);
            }
        }
    }
    Ok(Exit::Done)
}

fn print_task_history(ws: &Workspace, history: &TaskHistory, follow: bool) -> Result<()> {
    print_stdout(render::task::label(&history.task));
    let mut printer = HistoryPrinter::default();
    printer.print_new(history)?;
    if follow {
        log::follow(ws, &history.task.id, &Cancel::on_signals()?, |history| {
            printer.print_new(history)
        })?;
    }
    let history = &log::of_task(ws, &history.task.id)?;
    for patch_set in &history.patch_sets {
        let has_landed = history
            .landing
            .as_ref()
            .is_some_and(|landing| landing.decision.patch_set == patch_set.id);
        if !has_landed {
            print_checks(ws, patch_set);
        }
    }
    if let Some(landing) = &history.landing {
        print_landing(landing);
    }
    if history.task.state.resolution == Some(Resolution::Reverted)
        && let Some(revert) = history
            .events
            .iter()
            .rfind(|event| event.kind == EventKind::Reverted)
    {
        let how = if history.task.state.commit_reverted {
            ""
        } else {
            " with its flow"
        };
        print_heading(&format!("Reverted{how}, {}", revert.message));
    }
    Ok(())
}

fn print_heading(text: &str) {
    print_stdout(format!("\n{}", paint(BOLD, text)));
}

/// Prints the evidence of a patch set, and the whole output of a check that has failed on it.
fn print_checks(ws: &Workspace, patch_set: &PatchSet) {
    let Some(evidence) = &patch_set.evidence else {
        return;
    };
    print_heading(&format!("Checks of {}", patch_set.id));
    let mut text = indent(
        "  ",
        &render::checks::list(&patch_set.checks, Some(evidence)),
    );
    for check in patch_set.checks.iter().filter(|check| !check.passed) {
        text += &indent("  │ ", &log::whole_output(ws, check));
    }
    print_stdout(text.trim_end());
}

/// Prints a landed commit, with the decision and the checks that let it land.
fn print_landing(landing: &LandingRecord) {
    let verb = if landing.pushed {
        "Pushed to"
    } else if landing.reverts {
        "Reverted on"
    } else {
        "Landed on"
    };
    print_heading(&format!(
        "{verb} {} of {} as {}",
        landing.branch,
        landing.repo,
        landing.commit.short()
    ));

    let mut text = String::new();
    if let Some(attempt) = &landing.attempt {
        text += &format!("from {attempt}, ");
    }
    let decision = &landing.decision;
    text += &format!(
        "{} under {} by {}\n",
        decision.patch_set, decision.id, decision.author
    );
    text += &render::checks::list(&landing.checks, landing.evidence.as_ref());
    print_stdout(indent("  ", &text).trim_end());
}

/// Prints one event, labelled with `task` if that is given.
fn print_event(event: &Event, task: Option<&TaskId>) {
    let kind = event.kind.to_string().replace(':', ": ").replace('_', " ");
    let label = match task {
        Some(id) => format!("{id} {kind}"),
        None => kind,
    };
    let line = format!(
        "{}  {}  {}",
        paint(DIM, local_time(&event.at)),
        paint(BOLD, label),
        indent("    ", &event.message).trim()
    );
    print_stdout(line.trim_end());
}

/// Prints each event of a growing history once, with each attempt's output after its start.
#[derive(Default)]
struct HistoryPrinter {
    events_printed: usize,
    attempts_started: usize,
    bytes_printed: HashMap<AttemptId, u64>,
}

impl HistoryPrinter {
    fn print_new(&mut self, history: &TaskHistory) -> Result<()> {
        self.print_new_output(history)?;
        for event in &history.events[self.events_printed..] {
            print_event(event, None);
            if event.kind == EventKind::Result {
                self.print_usage(history);
            } else if event.kind == EventKind::Attempt {
                self.attempts_started += 1;
                self.print_new_output(history)?;
            }
        }
        self.events_printed = history.events.len();
        Ok(())
    }

    fn current_attempt<'a>(&self, history: &'a TaskHistory) -> Option<&'a Logged> {
        history.attempts.get(self.attempts_started.checked_sub(1)?)
    }

    fn print_usage(&self, history: &TaskHistory) {
        if let Some(logged) = self.current_attempt(history)
            && let Some(usage) = render::task::usage(&logged.attempt.usage)
        {
            print_stdout(paint(DIM, format!("    used {usage}")));
        }
    }

    fn print_new_output(&mut self, history: &TaskHistory) -> Result<()> {
        let Some(logged) = self.current_attempt(history) else {
            return Ok(());
        };
        let offset = self
            .bytes_printed
            .entry(logged.attempt.id.clone())
            .or_default();
        let mut bytes = logged.output(*offset)?;
        if logged.attempt.outcome.is_none() {
            // The worker is still writing, so leave an unfinished line for the next call.
            let last_newline = bytes.iter().rposition(|byte| *byte == b'\n');
            bytes.truncate(last_newline.map_or(0, |index| index + 1));
        }
        *offset += bytes.len() as u64;
        print_stdout(indent("  │ ", &String::from_utf8_lossy(&bytes)).trim_end());
        Ok(())
    }
}
