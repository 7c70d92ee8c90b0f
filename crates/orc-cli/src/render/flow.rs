//! Renders a flow that has just started, or that has gone as far as it can.

use std::path::Path;

use orc_engine::Workspace;
use orc_engine::ops::flow::{Purpose, Report};
use orc_engine::ops::qa::Verdict;
use orc_engine::ops::start::Started;
use orc_model::records::{FlowStatus, Phase, Task};
use orc_model::suggest::quoted;
use orc_model::task::Reason;
use orc_model::text::plain;

use super::{landing, plan, pulls, qa, run, task};
use crate::output::{BOLD, command, orc_command, paint, quotation, shell_quote, short_path, table};

/// Returns the worktrees and the tasks of a new flow.
pub fn started(started: &Started, cwd: &Path) -> String {
    let rows = started.worktrees.iter().map(|tree| {
        [
            tree.repo.to_string(),
            tree.branch.to_string(),
            tree.base.to_string(),
            short_path(&tree.path, cwd),
        ]
    });
    let mut text = format!(
        "Started {}\n\n{}",
        paint(BOLD, &started.flow.branch),
        table(["repo", "branch", "base", "worktree"], rows)
    );
    if !started.tasks.is_empty() {
        text += &format!("\n{}", task::list(&started.tasks));
    }
    text
}

/// Returns what each phase of the flow did, followed by the next step.
pub fn report(ws: &Workspace, report: &Report) -> String {
    let text = format!(
        "{}\n\n{}",
        phases(ws, report).trim_matches('\n'),
        next_step(report)
    );
    text.trim_matches('\n').into()
}

fn phases(ws: &Workspace, report: &Report) -> String {
    let resumed = &report.resumed;
    let mut text = String::new();
    if let Some(diagnosis) = &report.diagnosis {
        text += &quotation("Diagnosis", diagnosis.trim());
    }
    text += &plan::edits(resumed.plan.as_ref());
    text += &run::outcome(ws, &resumed.run);
    if !report.unchanged.is_empty() {
        text += &format!(
            "\nNothing to change in {}.\n",
            plain(&quoted(&report.unchanged))
        );
    }
    if !report.left_out.is_empty() {
        text += &format!("\nLeft out: {}.\n", plain(&quoted(&report.left_out)));
    }
    if let Some(qa) = &report.qa {
        text += &format!("\n{}", qa::report(qa, &ws.host().cwd));
    }
    if !report.pulls.is_empty() {
        text += &format!(
            "\n{}\n{}",
            paint(BOLD, "Pull requests"),
            pulls::list(&report.pulls, "  ")
        );
    }
    for item in &report.left_to_you {
        text += &plain(&format!("\nLeft to you: {item}\n"));
    }
    if !resumed.landed.is_empty() {
        text += &format!("\n{}", landing::landed(&resumed.flow, &resumed.landed));
    }
    text
}

fn next_step(report: &Report) -> String {
    let flow = &report.resumed.flow;
    let run = &report.resumed.run;
    let orc = |subcommand: &str| orc_command(subcommand, &flow.branch);
    let is_fan_out = report.command == Purpose::FanOut;

    if report.cleaned_up {
        return "Its branches and worktrees are cleaned up.".into();
    }
    if flow.status == FlowStatus::Completed {
        return format!("Next: {}", orc("cleanup"));
    }
    if is_fan_out && let Some(close) = command_to_close_failed(&run.waiting) {
        return format!(
            "Nothing lands yet. Fix these tasks, or leave them out with {close}; then run {}",
            orc("resume")
        );
    }
    if flow.phase < Phase::Ship || !run.waiting.is_empty() {
        return format!("Next: {}", orc("resume"));
    }
    if !report.pulls.is_empty() {
        return format!(
            "Next: {} addresses reviews and CI failures; {} also merges the pull requests in order.",
            orc("resume --ship"),
            orc("resume --land")
        );
    }
    if is_fan_out && report.unchanged.len() + report.left_out.len() == flow.parts.len() {
        return format!("There is nothing to land. Next: {}", orc("cleanup"));
    }
    if !run.incomplete.is_empty() {
        // The run's outcome has already said what is missing, and what to do about it.
        return String::new();
    }
    let state = match &report.qa {
        Some(qa) if qa.verdict == Verdict::Unchecked => "is ready",
        _ => "is verified",
    };
    format!(
        "{} {state}. Next, one of:\n  {}\n  {}",
        paint(BOLD, &flow.branch),
        orc("land"),
        orc("ship")
    )
}

/// Returns the command that closes the tasks which failed, or `None` if none did.
fn command_to_close_failed(waiting: &[Task]) -> Option<String> {
    let ids: Vec<_> = waiting
        .iter()
        .filter(|task| {
            !matches!(
                task.state.reason(),
                None | Some(Reason::Decision | Reason::Question)
            )
        })
        .map(|task| shell_quote(task.id.as_str()))
        .collect();
    if ids.is_empty() {
        return None;
    }
    Some(command(format!("orc task close {}", ids.join(" "))))
}
