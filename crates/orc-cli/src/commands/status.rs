//! `orc status`.

use std::collections::BTreeMap;
use std::fmt::Write;

use orc_engine::Workspace;
use orc_engine::ops::missing::Missing;
use orc_engine::ops::status;
use orc_engine::ops::status::{FlowReport, Foreign, Report};
use orc_model::config::Size;
use orc_model::error::Result;
use orc_model::records::{Flow, FlowStatus, Phase, WorktreeStatus};
use orc_model::task::Status;
use orc_model::text::{count, plain};
use orc_sys::process::Cancel;

use crate::output::{BOLD, DIM, Out, WAITS, paint, path, table, tell, word};
use crate::{Exit, advice};

#[derive(clap::Args)]
pub struct Args {
    /// Only this flow, by its branch or id
    flow: Option<String>,
    /// Show pull requests as last seen, without asking their forges
    #[arg(long)]
    offline: bool,
}

pub fn run(ws: &Workspace, args: &Args, out: Out) -> Result<Exit> {
    for fault in if args.offline {
        Vec::new()
    } else {
        status::ask_forges(ws, &Cancel::on_signals()?)?
    } {
        tell(plain(&format!(
            "note: pull requests are shown as last seen: {fault}"
        )));
    }
    out.report(&status::status(ws, args.flow.as_deref())?, |report| {
        render(ws, report, args.flow.is_some())
    });
    Ok(Exit::Done)
}

fn counts(tasks: &BTreeMap<Status, u32>) -> String {
    let present: Vec<_> = tasks
        .iter()
        .filter(|(_, count)| **count > 0)
        .map(|(status, count)| format!("{count} {status}"))
        .collect();
    if present.is_empty() {
        "none".into()
    } else {
        present.join(", ")
    }
}

fn render(ws: &Workspace, report: &Report, named: bool) -> String {
    let mut text = String::new();
    for (heading, tasks) in [
        ("Waits for you", &report.attention),
        ("Running", &report.running),
    ] {
        if !tasks.is_empty() {
            let _ = writeln!(
                text,
                "{}\n{}",
                paint(BOLD, heading),
                advice::explain_all(tasks)
            );
        }
    }
    for flow in report
        .flows
        .iter()
        .filter(|flow| named || !flow.worktrees.is_empty() || flow.flow.phase <= Phase::Start)
    {
        let _ = writeln!(text, "{}", render_flow(ws, flow));
    }
    let standing = report
        .worktrees
        .iter()
        .filter(|tree| tree.status != WorktreeStatus::Cleaned);
    let rows: Vec<_> = standing
        .map(|tree| {
            [
                tree.id.to_string(),
                tree.status.to_string(),
                tree.repo.to_string(),
                tree.task.to_string(),
                path(&tree.path, &ws.host().cwd),
            ]
        })
        .collect();
    if !rows.is_empty() {
        let _ = writeln!(
            text,
            "{}",
            table(["MCP worktree", "status", "repo", "task", "path"], rows)
        );
    }
    for Foreign { session, .. } in report
        .plugin_sessions
        .iter()
        .filter(|foreign| foreign.session.status != "completed")
    {
        let phase = session
            .phase
            .as_ref()
            .map(|phase| format!(", phase {phase}"))
            .unwrap_or_default();
        let facts = plain(&format!(
            "{}{phase}; the orc plugin's, in {}",
            session.status,
            session.repos.join(", ")
        ));
        let _ = writeln!(text, "{}  {facts}\n", paint(BOLD, &session.branch));
    }
    if text.is_empty() && report.tasks.values().all(|count| *count == 0) {
        return "Nothing yet. `orc task add TITLE` adds a task, and `orc flow GOAL` starts a flow."
            .into();
    }
    let used = advice::usage(&report.usage)
        .map(|usage| format!("\nUsed: {usage}"))
        .unwrap_or_default();
    let (trees, [size, limit]) = (
        report.pool.slots,
        [report.pool.bytes, report.pool.limit].map(Size),
    );
    let pool = if trees == 0 {
        String::new()
    } else {
        format!("\nPool: {}, {size} of {limit}", count(trees, "tree"))
    };
    format!("{text}Tasks: {}{used}{pool}", counts(&report.tasks))
}

fn render_flow(
    ws: &Workspace,
    FlowReport {
        flow,
        tasks,
        usage,
        worktrees,
        pulls,
        resumes,
        missing,
        ..
    }: &FlowReport,
) -> String {
    let mut text = format!(
        "{}  {}, phase {}; tasks: {}\n",
        paint(BOLD, &flow.branch),
        flow.status,
        flow.phase,
        counts(tasks)
    );
    text.extend(advice::usage(usage).map(|usage| format!("  used {usage}\n")));
    for tree in worktrees {
        let place = paint(DIM, path(&tree.path, &ws.host().cwd));
        let _ = writeln!(
            text,
            "  {}  {place}",
            plain(&format!("{}: {} → {}", tree.repo, tree.branch, tree.base))
        );
    }
    text += &super::ship::listing(pulls, "  ");
    text += &missing_lines(missing);
    let is_finished = tasks
        .iter()
        .all(|(status, count)| *status == Status::Closed || *count == 0);
    if is_finished
        && !missing.is_empty()
        && flow.status == FlowStatus::InProgress
        && !worktrees.is_empty()
    {
        return text + &format!("  → {}\n", complete_or_go_without(ws, flow, missing));
    }
    let name = word(flow.branch.as_str());
    let next = match flow.phase {
        Phase::Triage | Phase::Rfc | Phase::Plan | Phase::Start => format!("orc resume {name}"),
        _ if worktrees.is_empty() => return text,
        Phase::Cleanup => format!("orc cleanup {name}"),
        _ if *resumes => format!("orc resume {name}"),
        _ if is_finished => format!("orc {} {name}", ws.way_to_land(flow)),
        _ => format!("orc resume {name}"),
    };
    text + &format!("  → {}\n", advice::command(next))
}

/// An indented line for each thing that a flow lacks.
pub fn missing_lines(missing: &[Missing]) -> String {
    missing
        .iter()
        .map(|missing| {
            format!(
                "  {} {}\n",
                paint(WAITS, "missing:"),
                plain(&missing.message)
            )
        })
        .collect()
}

/// What to do about a flow that has no task left, and lacks some of its work.
pub fn complete_or_go_without(ws: &Workspace, flow: &Flow, missing: &[Missing]) -> String {
    let go_on = format!(
        "to go on without what is missing, run {}",
        advice::land(ws, flow)
    );
    let tasks: Vec<_> = missing
        .iter()
        .filter_map(|missing| Some(word(missing.task.as_ref()?.as_str())))
        .collect();
    if tasks.is_empty() {
        return go_on;
    }
    format!(
        "{} completes the flow; {go_on}",
        advice::command(format!("orc task retry {}", tasks.join(" ")))
    )
}
