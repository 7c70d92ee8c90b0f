//! The first page: what needs a person, what is running, and the flows.

use maud::{Markup, html};
use orc_engine::Workspace;
use orc_engine::ops::status::FlowReport;
use orc_engine::ops::{board, log, status};
use orc_model::error::Result;
use orc_model::records::{Phase, Task};
use orc_model::task::{Reason, Status};
use orc_model::text::{headline, plain};

use super::frame::Page;
use super::{actions, flow, tasks, words};

const SHOWN: usize = 40;
const RECENT: u32 = 6;

pub fn page(ws: &Workspace) -> Result<Page> {
    let report = status::status(ws, None)?;
    let count = |status| report.tasks.get(&status).copied().unwrap_or(0);
    let mut flows: Vec<_> = report.flows.iter().rev().collect();
    flows.sort_by_key(|flow| !flow.flow.is_live());
    flows.truncate(flows.iter().filter(|flow| flow.flow.is_live()).count() + 4);
    let asking: Vec<_> = flows
        .iter()
        .filter_map(|flow| Some((*flow, flow::wants(ws, flow)?)))
        .collect();
    let running = report
        .running
        .iter()
        .take(SHOWN)
        .map(|task| running(ws, task))
        .collect::<Result<Vec<_>>>()?;
    let recent = board::search(ws, Some(Status::Closed), "", 0, RECENT)?;
    let body = html! {
        @if report.flows.is_empty() && report.tasks.values().all(|count| *count == 0) {
            section #start .empty {
                h1 { "Nothing here yet" }
                p { "Start something in a terminal, and it shows up here." }
                pre { "orc flow \"What you want\"\norc task add \"One thing to do\" && orc run" }
            }
        } @else {
            section #attention {
                h2 { "Needs you" }
                @if report.attention.is_empty() && asking.is_empty() { p.calm { "Nothing needs you." } }
                ul.cards {
                    @for task in report.attention.iter().take(SHOWN) { (needs_you(task)) }
                    @for (flow, (why, command)) in &asking { (flow_needs_you(flow, why, command)) }
                }
                @if report.attention.len() > SHOWN {
                    p.more { (report.attention.len() - SHOWN) " more: " a href="tasks?status=review" { "decisions" } ", " a href="tasks?status=blocked" { "blocked" } }
                }
            }
            section #running {
                h2 { "Running" span.aside { (count(Status::Open)) " open, " (count(Status::Queued)) " at the gate" } }
                @if running.is_empty() {
                    p.calm { "No worker is running." @if count(Status::Open) > 0 { " " code { "orc run" } " takes on the open tasks." } }
                }
                ul.rows { @for row in running { (row) } }
            }
            section #flows {
                h2 { "Flows" span.aside { (words::cost(&report.usage)) } }
                @if flows.is_empty() { p.calm { code { "orc flow \"What you want\"" } " starts one." } }
                ul.tiles { @for flow in flows { li { (flow::summary(flow)) } } }
            }
            section #recent { @if !recent.is_empty() { h2 { "Closed lately" } (tasks::list(&recent)) } }
        }
    };
    Ok(Page {
        title: "Overview".into(),
        body,
    })
}

fn needs_you(task: &Task) -> Markup {
    let Some(attention) = &task.state.attention else {
        return html! {};
    };
    html! {
        li.(words::state(task).0) {
            div {
                p.title { (words::task_link(task)) (words::repo(task)) span.aside { (words::ago(&task.updated_at)) } }
                p.why { (words::prose(headline(&attention.message))) }
                p.aside { (words::prose(words::remedy(attention.code))) }
            }
            @if actions::can_retry(task) {
                (actions::form(task, task.patch_set.as_ref(), html! { button name="verb" value="retry" { "Retry" } }))
            } @else {
                a.button.primary[attention.code == Reason::Decision] href=(words::task_url(&task.id)) {
                    @if attention.code == Reason::Decision { "Review" } @else { "Open" }
                }
            }
        }
    }
}

fn flow_needs_you(
    FlowReport { flow, missing, .. }: &FlowReport,
    why: &str,
    command: &str,
) -> Markup {
    html! {
        li.(if flow.phase < Phase::Start || !missing.is_empty() { "review" } else { "landed" }) {
            div {
                p.title { a.item href={ "flows/" (flow.id) } { (plain(flow.branch.as_str())) } }
                p.why { (why) }
            }
            code.command { (plain(command)) }
        }
    }
}

fn running(ws: &Workspace, task: &Task) -> Result<Markup> {
    let last = log::of_task(ws, &task.id)?
        .attempts
        .pop()
        .filter(|last| last.attempt.outcome.is_none());
    let output = last
        .as_ref()
        .map(|last| last.last_output(400))
        .transpose()?
        .unwrap_or_default()
        .0;
    let output = plain(&String::from_utf8_lossy(&output));
    let line = output
        .lines()
        .rfind(|line| !line.trim().is_empty())
        .unwrap_or(if last.is_some() {
            "working"
        } else {
            "syncing or checking"
        });
    Ok(html! {
        li { span.pulse {} (words::task_link(task)) (words::repo(task)) samp { (line) } span.aside { (words::ago(&task.updated_at)) } }
    })
}
