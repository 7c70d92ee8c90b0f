//! Renders the first page: what needs the user, what is running, and the flows.

use maud::{Markup, html};
use orc_engine::Workspace;
use orc_engine::ops::status::{FlowReport, Report};
use orc_engine::ops::{dashboard, log, status};
use orc_model::error::Result;
use orc_model::records::{Phase, Task};
use orc_model::task::{Reason, Status};
use orc_model::text::{headline, plain};

use super::flow::NextStep;
use super::layout::Page;
use super::{actions, flow, format, tasks};

const MAX_TASKS: usize = 40;
const MAX_CLOSED_TASKS: u32 = 6;
const MAX_ENDED_FLOWS: usize = 4;
/// How much of a worker's output is read to find its last line.
const OUTPUT_TAIL_BYTES: u64 = 400;

pub fn page(ws: &Workspace) -> Result<Page> {
    let report = status::status(ws, None)?;
    let is_empty = report.flows.is_empty() && report.tasks.values().all(|count| *count == 0);
    let body = if is_empty {
        getting_started()
    } else {
        sections(ws, &report)?
    };
    Ok(Page {
        title: "Overview".into(),
        body,
    })
}

fn getting_started() -> Markup {
    html! {
        section #start .empty {
            h1 { "Nothing here yet" }
            p { "Start something in a terminal, and it shows up here." }
            pre { "orc flow \"What you want\"\norc task add \"One thing to do\" && orc run" }
        }
    }
}

fn sections(ws: &Workspace, report: &Report) -> Result<Markup> {
    let flows = shown_flows(report);
    let closed = dashboard::search(ws, Some(Status::Closed), "", 0, MAX_CLOSED_TASKS)?;
    Ok(html! {
        section #attention { (needs_you(ws, &report.attention, &flows)) }
        section #running { (running(ws, report)?) }
        section #flows {
            h2 { "Flows" span.aside { (format::cost(&report.usage)) } }
            @if flows.is_empty() { p.calm { code { "orc flow \"What you want\"" } " starts one." } }
            ul.tiles { @for flow in flows { li { (flow::summary(flow)) } } }
        }
        section #recent {
            @if !closed.is_empty() { h2 { "Recently closed" } (tasks::list(&closed)) }
        }
    })
}

/// Returns every live flow and then a few that have ended, newest first.
fn shown_flows(report: &Report) -> Vec<&FlowReport> {
    let newest_first = report.flows.iter().rev();
    let (mut flows, ended): (Vec<_>, Vec<_>) =
        newest_first.partition(|report| report.flow.is_live());
    flows.extend(ended.into_iter().take(MAX_ENDED_FLOWS));
    flows
}

fn needs_you(ws: &Workspace, tasks: &[Task], flows: &[&FlowReport]) -> Markup {
    let mut flow_cards = Vec::new();
    for report in flows {
        if let Some(step) = flow::next_step(ws, report) {
            flow_cards.push(flow_card(report, &step));
        }
    }
    html! {
        h2 { "Needs you" }
        @if tasks.is_empty() && flow_cards.is_empty() { p.calm { "Nothing needs you." } }
        ul.cards {
            @for task in tasks.iter().take(MAX_TASKS) { (task_card(task)) }
            @for card in flow_cards { (card) }
        }
        @if tasks.len() > MAX_TASKS {
            p.more {
                (tasks.len() - MAX_TASKS) " more: "
                a href="tasks?status=review" { "decisions" } ", "
                a href="tasks?status=blocked" { "blocked" }
            }
        }
    }
}

fn task_card(task: &Task) -> Markup {
    let Some(attention) = &task.state.attention else {
        return html! {};
    };
    let needs_decision = attention.code == Reason::Decision;
    let needs_answer = attention.code == Reason::Question;
    html! {
        li.(format::state(task).class) {
            div {
                p.title {
                    (format::task_link(task))
                    (format::repo(task))
                    span.aside { (format::ago(&task.updated_at)) }
                }
                @if needs_answer {
                    (actions::question(task, &attention.message))
                } @else {
                    p.why { (format::prose(headline(&attention.message))) }
                    p.aside { (format::prose(format::remedy(attention.code))) }
                }
            }
            @if actions::offers_retry(task) {
                @let button = html! { button name="verb" value="retry" { "Retry" } };
                (actions::form(task, task.patch_set.as_ref(), button))
            } @else {
                a.button.primary[needs_decision || needs_answer] href=(format::task_url(&task.id)) {
                    @if needs_decision { "Review" } @else if needs_answer { "Answer" } @else { "Open" }
                }
            }
        }
    }
}

fn flow_card(report: &FlowReport, step: &NextStep) -> Markup {
    let flow = &report.flow;
    let needs_review = flow.phase < Phase::Start || !report.missing.is_empty();
    let class = if needs_review { "review" } else { "landed" };
    html! {
        li.(class) {
            div {
                p.title { a.item href={ "flows/" (flow.id) } { (plain(flow.branch.as_str())) } }
                p.why { (step.reason) }
            }
            code.command { (plain(&step.command)) }
        }
    }
}

fn running(ws: &Workspace, report: &Report) -> Result<Markup> {
    let open = report.tasks.get(&Status::Open).copied().unwrap_or(0);
    let queued = report.tasks.get(&Status::Queued).copied().unwrap_or(0);
    Ok(html! {
        h2 { "Running" span.aside { (open) " open, " (queued) " waiting to land" } }
        @if report.running.is_empty() {
            p.calm {
                "No worker is running."
                @if open > 0 { " " code { "orc run" } " starts workers on the open tasks." }
            }
        }
        ul.rows {
            @for task in report.running.iter().take(MAX_TASKS) {
                li {
                    span.pulse {}
                    (format::task_link(task))
                    (format::repo(task))
                    samp { (current_activity(ws, task)?) }
                    span.aside { (format::ago(&task.updated_at)) }
                }
            }
        }
    })
}

/// Returns the last line that the task's worker printed, or else a few words on what is happening.
fn current_activity(ws: &Workspace, task: &Task) -> Result<String> {
    let latest = match log::of_task(ws, &task.id)?.attempts.pop() {
        Some(latest) if latest.attempt.outcome.is_none() => latest,
        _ => return Ok("syncing or checking".into()),
    };
    let output = latest.last_output(OUTPUT_TAIL_BYTES)?.bytes;
    let output = plain(&String::from_utf8_lossy(&output));
    let last_line = output.lines().rfind(|line| !line.trim().is_empty());
    Ok(last_line.unwrap_or("working").into())
}
