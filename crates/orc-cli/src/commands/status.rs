//! `orc status` shows what has happened since the user last looked, the tasks that wait for them,
//! the running tasks, and the flows.

use std::collections::BTreeMap;
use std::path::Path;

use orc_engine::Workspace;
use orc_engine::ops::report::record_look;
use orc_engine::ops::status::{self, FlowReport, PluginSession, Report};
use orc_model::config::Size;
use orc_model::error::Result;
use orc_model::records::{FlakyTest, FlowStatus, Phase, Task, Worktree, WorktreeStatus};
use orc_model::task::Status;
use orc_model::text::{count, plain};
use orc_sys::process::Cancel;

use crate::exit::Exit;
use crate::output::{BOLD, DIM, Format, note, orc_command, paint, short_path, table};
use crate::render;

const MAX_FLAKY_TESTS: usize = 10;

#[derive(clap::Args)]
pub struct Args {
    /// Show only this flow, given by its branch or id
    flow: Option<String>,
    /// Show pull requests as they were last seen, without contacting their forges
    #[arg(long)]
    offline: bool,
}

pub fn run(ws: &Workspace, args: &Args, format: Format) -> Result<Exit> {
    if !args.offline {
        for failure in status::ask_forges(ws, &Cancel::on_signals()?)? {
            note(&format!("pull requests are shown as last seen: {failure}"));
        }
    }
    let (report, news_end) = status::status_with_news(ws, args.flow.as_deref())?;
    format.report(&report, |report| describe(ws, args, report));
    // JSON is for a program, which must not use up the user's news.
    if format == Format::Text
        && let Some(news_end) = news_end
        && let Err(error) = record_look(ws, &news_end)
    {
        note(&format!("the next status will repeat this one: {error}"));
    }
    Ok(Exit::Done)
}

fn describe(ws: &Workspace, args: &Args, report: &Report) -> String {
    let mut text = String::new();
    if let Some(news) = &report.since_last_look {
        text += &render::report::since_last_look(news);
    }
    let news_length = text.len();
    text += &task_section("Waits for you", &report.attention);
    text += &task_section("Running", &report.running);
    text += &task_section("Waits for its turn", &report.waiting_for_turn);
    for flow in &report.flows {
        let is_cleaned_up = flow.worktrees.is_empty() && flow.flow.phase > Phase::Start;
        if args.flow.is_some() || !is_cleaned_up {
            text += &describe_flow(ws, flow);
            text.push('\n');
        }
    }
    if !report.denials.is_empty() {
        let heading = paint(BOLD, "Refused by the sandbox");
        text += &format!("{heading}\n{}\n", render::denials::list(&report.denials));
    }
    text += &describe_flaky_tests(&report.flaky_tests);
    text += &describe_mcp_worktrees(&report.worktrees, &ws.host().cwd);
    for foreign in &report.plugin_sessions {
        if foreign.session.status != "completed" {
            text += &describe_plugin_session(foreign);
        }
    }
    let has_landed_flow = report.flows.iter().any(|flow| !flow.flow.is_live());
    let has_no_task = report.tasks.values().all(|count| *count == 0);
    if text.len() == news_length && has_no_task && !has_landed_flow {
        return text
            + "Nothing yet. `orc task add TITLE` adds a task, and `orc flow GOAL` starts a flow.";
    }
    text + &describe_totals(report)
}

fn task_section(heading: &str, tasks: &[Task]) -> String {
    if tasks.is_empty() {
        return String::new();
    }
    format!(
        "{}\n{}\n",
        paint(BOLD, heading),
        render::task::explain_all(tasks)
    )
}

fn describe_flaky_tests(tests: &[FlakyTest]) -> String {
    if tests.is_empty() {
        return String::new();
    }
    let mut text = format!("{}\n", paint(BOLD, "Flaky tests"));
    for flaky in tests.iter().take(MAX_FLAKY_TESTS) {
        let place = match &flaky.repo {
            Some(repo) => format!("in {repo}"),
            None => "across the repos".into(),
        };
        let times = count(flaky.count as usize, "time");
        text += &format!("  {}  {times} {place}\n", plain(&flaky.test));
    }
    if tests.len() > MAX_FLAKY_TESTS {
        let more = tests.len() - MAX_FLAKY_TESTS;
        text += &format!("  and {more} more, which `orc status --json` lists\n");
    }
    text + "\n"
}

fn describe_mcp_worktrees(worktrees: &[Worktree], cwd: &Path) -> String {
    let rows: Vec<_> = worktrees
        .iter()
        .filter(|tree| tree.status != WorktreeStatus::Cleaned)
        .map(|tree| {
            [
                tree.id.to_string(),
                tree.status.to_string(),
                tree.repo.to_string(),
                tree.task.to_string(),
                short_path(&tree.path, cwd),
            ]
        })
        .collect();
    if rows.is_empty() {
        return String::new();
    }
    table(["MCP worktree", "status", "repo", "task", "path"], rows) + "\n"
}

fn describe_plugin_session(foreign: &PluginSession) -> String {
    let session = &foreign.session;
    let mut facts = session.status.to_string();
    if let Some(phase) = &session.phase {
        facts += &format!(", phase {phase}");
    }
    facts += &format!("; run by the orc plugin in {}", session.repos.join(", "));
    format!("{}  {}\n\n", paint(BOLD, &session.branch), plain(&facts))
}

fn describe_totals(report: &Report) -> String {
    let mut text = format!("Tasks: {}", task_counts(&report.tasks));
    if let Some(usage) = render::task::usage(&report.usage) {
        text += &format!("\nUsed: {usage}");
    }
    let pool = &report.pool;
    if pool.slots > 0 {
        text += &format!(
            "\nPool: {}, {} of {}",
            count(pool.slots, "tree"),
            Size(pool.bytes),
            Size(pool.limit)
        );
    }
    text
}

fn task_counts(tasks: &BTreeMap<Status, u32>) -> String {
    let counts: Vec<_> = tasks
        .iter()
        .filter(|(_, count)| **count > 0)
        .map(|(status, count)| format!("{count} {status}"))
        .collect();
    if counts.is_empty() {
        return "none".into();
    }
    counts.join(", ")
}

fn describe_flow(ws: &Workspace, report: &FlowReport) -> String {
    let flow = &report.flow;
    let mut text = format!(
        "{}  {}, phase {}; tasks: {}\n",
        paint(BOLD, &flow.branch),
        flow.status,
        flow.phase,
        task_counts(&report.tasks)
    );
    if let Some(usage) = render::task::usage(&report.usage) {
        text += &format!("  used {usage}\n");
    }
    for tree in &report.worktrees {
        let branches = plain(&format!("{}: {} → {}", tree.repo, tree.branch, tree.base));
        let path = paint(DIM, short_path(&tree.path, &ws.host().cwd));
        text += &format!("  {branches}  {path}\n");
    }
    text += &render::pulls::list(&report.pulls, "  ");
    text += &render::landing::missing_work(&report.missing);
    if let Some(step) = next_step(ws, report) {
        text += &format!("  → {step}\n");
    }
    text
}

fn next_step(ws: &Workspace, report: &FlowReport) -> Option<String> {
    let flow = &report.flow;
    let has_worktrees = !report.worktrees.is_empty();
    let all_tasks_closed = report
        .tasks
        .iter()
        .all(|(status, count)| *status == Status::Closed || *count == 0);
    let is_incomplete = all_tasks_closed && !report.missing.is_empty();
    if is_incomplete && flow.status == FlowStatus::InProgress && has_worktrees {
        return Some(render::landing::next_step_when_incomplete(
            ws,
            flow,
            &report.missing,
        ));
    }
    let subcommand = match flow.phase {
        Phase::Triage | Phase::Rfc | Phase::Plan | Phase::Start => "resume",
        _ if !has_worktrees => return None,
        Phase::Cleanup => "cleanup",
        _ if all_tasks_closed && !report.resumes => ws.next_landing_command(flow),
        _ => "resume",
    };
    Some(orc_command(subcommand, &flow.branch))
}
