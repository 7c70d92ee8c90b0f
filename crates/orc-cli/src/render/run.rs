//! Renders what a run of the workers achieved, and what it left waiting.

use orc_engine::Workspace;
use orc_engine::ops::missing::Incomplete;
use orc_engine::ops::run::Report;
use orc_model::records::Task;
use orc_model::task::Resolution;
use orc_model::text::plain;

use super::{landing, task};
use crate::exit::Exit;
use crate::output::{BOLD, DIM, WARNING, paint, shell_quote};

/// The headings under which closed tasks are listed.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Group {
    Landed,
    OnFlowBranch,
    Done,
    GivenUp,
    Rejected,
}

const GROUPS: [(Group, &str); 5] = [
    (Group::Landed, "Landed"),
    (Group::OnFlowBranch, "Added to the flow's branch"),
    (Group::Done, "Done"),
    (Group::GivenUp, "Given up"),
    (Group::Rejected, "Rejected"),
];

pub fn exit(report: &Report) -> Exit {
    if report.waiting.is_empty() {
        Exit::Done
    } else {
        Exit::NeedsPerson
    }
}

/// Like [`outcome`], but says so if the run had nothing to do.
pub fn summary(ws: &Workspace, report: &Report) -> String {
    let text = outcome(ws, report);
    if text.is_empty() {
        return "Nothing to do. Run `orc task add TITLE` to add a task.".into();
    }
    text
}

pub fn outcome(ws: &Workspace, report: &Report) -> String {
    let mut text = closed_tasks(&report.closed);
    if !report.waiting.is_empty() {
        let heading = paint(BOLD, format!("Waiting ({})", report.waiting.len()));
        text += &format!("\n{heading}\n{}", task::explain_all(&report.waiting));
        if report.interrupted {
            text += "\nInterrupted. The workers' work is kept; run the same command to continue.\n";
        }
    }
    if let Some(usage) = task::usage(&report.usage) {
        text += &format!("\nThis run used {usage}.\n");
    }
    if let Some(reason) = &report.stopped {
        text += &format!(
            "\n{} {}\n",
            paint(WARNING.bold(), "Stopped:"),
            plain(&reason.in_full())
        );
    }
    for Incomplete { flow, missing } in &report.incomplete {
        text += &format!(
            "\n{} has no task left, but is incomplete:\n{}  → {}\n",
            paint(BOLD, &flow.branch),
            landing::missing_work(missing),
            landing::next_step_when_incomplete(ws, flow, missing)
        );
    }
    for flow in &report.ready_to_land {
        text += &format!(
            "\nAll tasks of {} are on its branch. Next: {}\n",
            paint(BOLD, &flow.branch),
            landing::land_command(ws, flow)
        );
    }
    text
}

fn closed_tasks(closed: &[Task]) -> String {
    let mut text = String::new();
    for (group, heading) in GROUPS {
        let tasks: Vec<_> = closed
            .iter()
            .filter(|task| group_of(task) == group)
            .collect();
        if tasks.is_empty() {
            continue;
        }
        text += &format!(
            "\n{}\n",
            paint(BOLD, format!("{heading} ({})", tasks.len()))
        );
        let subcommand = match group {
            Group::Landed | Group::OnFlowBranch => "diff",
            Group::Done | Group::GivenUp | Group::Rejected => "log",
        };
        for task in tasks {
            let details = format!("orc {subcommand} {}", shell_quote(&task.id.unambiguous()));
            text += &format!("  {}  {}\n", task::label(task), paint(DIM, details));
        }
    }
    text
}

fn group_of(closed: &Task) -> Group {
    match closed.state.resolution {
        // The base branch does not have this work until the flow lands.
        Some(Resolution::Landed) if closed.flow.is_some() => Group::OnFlowBranch,
        Some(Resolution::Landed) => Group::Landed,
        Some(Resolution::Rejected) => Group::Rejected,
        _ if closed.state.given_up => Group::GivenUp,
        _ => Group::Done,
    }
}
