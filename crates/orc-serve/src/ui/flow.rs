//! Renders a flow: its tile on the overview, and its own page.

use maud::{Markup, html};
use orc_engine::Workspace;
use orc_engine::ops::ship::LinkedPull;
use orc_engine::ops::status::FlowReport;
use orc_engine::ops::{dashboard, status};
use orc_model::error::Result;
use orc_model::readiness::{CheckState, PullState};
use orc_model::records::{Event, Flow, FlowStatus, Phase, Task};
use orc_model::registry::PHASES;
use orc_model::task::Status;
use orc_model::text::{headline, plain};

use super::layout::Page;
use super::{format, graph, tasks, timeline};

const MAX_TASKS: usize = 100;
const MAX_EVENTS: usize = 30;

/// What a flow waits for, and the command that moves it on.
pub struct NextStep {
    pub reason: &'static str,
    pub command: String,
}

/// Returns the next step of a flow, or `None` if it needs nothing or an orc is working on it.
pub fn next_step(ws: &Workspace, report: &FlowReport) -> Option<NextStep> {
    let flow = &report.flow;
    if report.is_driven || !flow.is_live() {
        return None;
    }
    let all_tasks_closed = report
        .tasks
        .iter()
        .all(|(status, count)| *status == Status::Closed || *count == 0);
    let (reason, subcommand) = match (flow.status, flow.phase) {
        (FlowStatus::PartlyLanded, _) => ("It has landed in only some of its repos.", "land"),
        (_, Phase::Rfc | Phase::Plan) => ("Its draft must be finished or accepted.", "resume"),
        (_, Phase::Triage | Phase::Start) => {
            ("It stopped before its branches were made.", "resume")
        }
        (_, Phase::Qa | Phase::Ship) if all_tasks_closed && !report.missing.is_empty() => (
            "It is incomplete. Retry what is missing, or go on without it.",
            ws.next_landing_command(flow),
        ),
        (_, Phase::Qa) if all_tasks_closed => ("Its tasks are done, and it needs QA.", "resume"),
        (_, Phase::Ship) => (
            "Its tasks are done, and it is ready to land.",
            ws.next_landing_command(flow),
        ),
        _ => return None,
    };
    let branch = shlex::try_quote(flow.branch.as_str()).unwrap_or_default();
    Some(NextStep {
        reason,
        command: format!("orc {subcommand} {branch}"),
    })
}

pub fn summary(report: &FlowReport) -> Markup {
    let flow = &report.flow;
    let title = flow.title.as_deref().unwrap_or(flow.branch.as_str());
    let closed = report.tasks.get(&Status::Closed).copied().unwrap_or(0);
    let total: u32 = report.tasks.values().sum();
    let state = match flow.status {
        FlowStatus::InProgress => flow.phase.to_string(),
        status => status.to_string().replace('_', " "),
    };
    html! {
        p.title {
            a.item href={ "flows/" (flow.id) } { (plain(title)) }
            span.aside { (format::cost(&report.usage)) }
        }
        p.facts {
            code { (plain(flow.branch.as_str())) }
            @for part in &flow.parts { span.repo { (plain(part.repo.as_str())) } }
        }
        (phase_bar(flow))
        p.facts { strong { (state) } span.aside { (closed) " of " (total) " tasks closed" } }
        @if flow.is_live() {
            @for missing in &report.missing { p.facts { "Missing: " (plain(&missing.message)) } }
        }
        @if !report.pulls.is_empty() { p.facts { @for pull in &report.pulls { (pull_link(pull)) } } }
    }
}

fn phase_bar(flow: &Flow) -> Markup {
    let current = flow.phase as u8;
    let is_abandoned = flow.status == FlowStatus::Abandoned;
    html! {
        ol.phases.over[!flow.is_live()].abandoned[is_abandoned] aria-hidden="true" {
            @for (number, name) in (1_u8..).zip(PHASES) {
                li.past[number < current].now[number == current] title=(name) {}
            }
        }
    }
}

fn pull_link(pull: &LinkedPull) -> Markup {
    let checks = &pull.readiness.checks;
    let has_check = |state| checks.iter().any(|check| check.state == state);
    let (class, state) = match pull.state {
        PullState::Merged => ("landed", "merged"),
        PullState::Closed => ("done", "closed"),
        _ if has_check(CheckState::Failed) => ("blocked", "CI failed"),
        _ if has_check(CheckState::Pending) => ("running", "CI running"),
        _ if pull.draft => ("ready", "draft"),
        _ => ("ready", "open"),
    };
    // The URL comes from the forge, and a link with another scheme could run a script.
    let is_web_url = pull.url.starts_with("https://") || pull.url.starts_with("http://");
    let url = is_web_url.then_some(&pull.url);
    html! { a.badge.(class) href=[url] rel="noreferrer" { (plain(&pull.label())) " " (state) } }
}

pub fn page(ws: &Workspace, name: &str) -> Result<Page> {
    let report = status::status(ws, Some(name))?.flows.remove(0);
    let detail = dashboard::flow(ws, &report.flow.id)?;
    let branch = plain(report.flow.branch.as_str());
    let body = html! {
        section #flow .head {
            h1.hidden { (branch) }
            (summary(&report))
            @if let Some(step) = next_step(ws, &report) {
                p.next { (step.reason) " " code.command { (plain(&step.command)) } }
            }
        }
        section #graph {
            h2 { "Tasks" }
            @if detail.tasks.is_empty() {
                p.calm {
                    "No tasks yet. " code { "orc task add TITLE --flow " (branch) } " adds one."
                }
            } @else {
                (graph::draw(&detail.tasks))
            }
        }
        section #timeline { (timeline::draw(&detail.spans)) }
        section #list { (task_list(&detail.tasks)) }
        section #events { (history(&detail.events)) }
    };
    Ok(Page {
        title: branch,
        body,
    })
}

/// Lists the tasks that need the user first, and closed tasks last.
fn task_list(all: &[Task]) -> Markup {
    let mut listed = all.to_vec();
    listed.sort_by_key(|task| {
        (
            task.state.attention.is_none(),
            task.state.status == Status::Closed,
        )
    });
    listed.truncate(MAX_TASKS);
    html! {
        (tasks::list(&listed))
        @if all.len() > MAX_TASKS {
            p.more { (all.len() - MAX_TASKS) " more are under " a href="tasks" { "Tasks" } "." }
        }
    }
}

fn history(events: &[Event]) -> Markup {
    html! {
        details data-name="events" {
            summary { "History" }
            ul.rows.log {
                @for event in events.iter().rev().take(MAX_EVENTS) {
                    li {
                        @if let Some(id) = &event.task { (format::task_id_link(id)) }
                        strong { (event.kind.to_string().replace([':', '_'], " ")) }
                        samp { (plain(headline(&event.message))) }
                        span.aside { (format::ago(&event.at)) }
                    }
                }
            }
        }
    }
}
