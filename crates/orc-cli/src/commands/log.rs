//! `orc log` shows the history of a task or a flow.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use orc_engine::Workspace;
use orc_engine::ops::log::{self, FlowHistory, History, Logged, TaskHistory};
use orc_engine::ops::note_on_hidden_flow;
use orc_engine::ops::provenance::LandingRecord;
use orc_model::error::Result;
use orc_model::evidence::Evidence;
use orc_model::names::{AttemptId, TaskId};
use orc_model::records::{CheckResult, Event, EventKind, PatchSet};
use orc_model::task::Resolution;
use orc_sys::process::Cancel;

use crate::exit::Exit;
use crate::output::{
    BOLD, DIM, Format, indent, join, local_time, note, paint, print_json, print_stdout,
};
use crate::render;

#[derive(clap::Args)]
pub struct Args {
    /// A task, a patch set, a flow, or a commit that orc landed
    id: String,
    /// Keep printing until the task, or each task of the flow, closes or needs your attention
    #[arg(long, short, conflicts_with = "json")]
    follow: bool,
}

pub fn run(ws: &Workspace, args: &Args, format: Format) -> Result<Exit> {
    let history = log::history(ws, &args.id)?;
    if let Some(text) = note_on_hidden_flow(ws, &args.id)? {
        note(&text);
    }
    if format == Format::Json {
        print_json(&history);
        return Ok(Exit::Done);
    }
    match history {
        History::Task(history) => print_task_history(ws, &history, args.follow)?,
        History::Flow(history) => print_flow_history(ws, &history, args.follow)?,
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
    let mut checks = CheckPrinter::new(ws);
    for patch_set in &history.patch_sets {
        let has_landed = history
            .landing
            .as_ref()
            .is_some_and(|landing| landing.decision.patch_set == patch_set.id);
        if !has_landed {
            checks.print_patch_set(&format!("Checks of {}", patch_set.id), patch_set);
        }
    }
    if let Some(landing) = &history.landing {
        print_landing(&mut checks, landing);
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

/// Prints the events of a flow and of its tasks, the checks of each task's latest work, and then
/// the flow's landings. What the workers printed is left to the log of each task.
fn print_flow_history(ws: &Workspace, history: &FlowHistory, follow: bool) -> Result<()> {
    let flow = &history.flow;
    let repos = join(flow.parts.iter().map(|part| &part.repo), ", ");
    let name = paint(BOLD, &flow.branch);
    print_stdout(format!("{name}  {}  {}", paint(DIM, repos), flow.status));
    let mut events_printed = 0;
    let mut print_new = |events: &[Event]| {
        for event in &events[events_printed..] {
            print_event(event, event.task.as_ref());
        }
        events_printed = events.len();
    };
    print_new(&history.events);
    if follow {
        log::follow_flow(ws, &flow.id, &Cancel::on_signals()?, print_new)?;
    }
    let history = log::of_flow(ws, &flow.id)?;
    let mut checks = CheckPrinter::new(ws);
    for task in &history.tasks {
        if let Some(latest) = task.patch_sets.last() {
            let heading = format!("Checks of {}, for {}", latest.id, task.task.id);
            checks.print_patch_set(&heading, latest);
        }
    }
    for landing in &history.landings {
        print_landing(&mut checks, landing);
    }
    Ok(())
}

fn print_heading(text: &str) {
    print_stdout(format!("\n{}", paint(BOLD, text)));
}

/// Prints the results of checks, each with all that it has printed.
struct CheckPrinter<'a> {
    ws: &'a Workspace,
    /// One run of the checks can stand for several patch sets or landings, and is printed once.
    logs_printed: HashSet<PathBuf>,
}

impl<'a> CheckPrinter<'a> {
    fn new(ws: &'a Workspace) -> Self {
        Self {
            ws,
            logs_printed: HashSet::new(),
        }
    }

    /// Prints nothing for a patch set that has not been checked.
    fn print_patch_set(&mut self, heading: &str, patch_set: &PatchSet) {
        if patch_set.evidence.is_some() || !patch_set.checks.is_empty() {
            print_heading(heading);
            self.print(&patch_set.checks, patch_set.evidence.as_ref());
        }
    }

    /// Prints each check above its output, and then the evidence.
    fn print(&mut self, checks: &[CheckResult], evidence: Option<&Evidence>) {
        let mut text = String::new();
        for check in checks {
            let result = render::checks::list(std::slice::from_ref(check), None);
            text += &indent("  ", &result);
            let output = log::whole_output(self.ws, check);
            if self.logs_printed.insert(check.log.clone()) {
                text += &indent("  │ ", &output);
            } else if !output.trim().is_empty() {
                text += "    (the same run as above)\n";
            }
        }
        text += &indent("  ", &render::checks::list(&[], evidence));
        print_stdout(text.trim_end());
    }
}

/// Prints a landed commit, with the decision and the checks that let it land.
fn print_landing(checks: &mut CheckPrinter, landing: &LandingRecord) {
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
    print_stdout(indent("  ", &text).trim_end());
    checks.print(&landing.checks, landing.evidence.as_ref());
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
