//! A flow: its tile on the overview, and its own page.

use maud::{Markup, html};
use orc_engine::Workspace;
use orc_engine::ops::ship::LinkedPull;
use orc_engine::ops::status::FlowReport;
use orc_engine::ops::{board, status};
use orc_model::error::Result;
use orc_model::readiness::{CheckState, PullState};
use orc_model::records::{FlowStatus, Phase};
use orc_model::registry::PHASES;
use orc_model::task::Status;
use orc_model::text::{headline, plain};

use super::frame::Page;
use super::{graph, tasks, timeline, words};

const LISTED: usize = 100;
const EVENTS: usize = 30;

/// What a flow that no orc is at work on waits for, and the command that gives it that.
pub fn wants(
    ws: &Workspace,
    FlowReport {
        flow,
        tasks,
        is_driven,
        missing,
        ..
    }: &FlowReport,
) -> Option<(&'static str, String)> {
    let is_finished = tasks
        .iter()
        .all(|(status, count)| *status == Status::Closed || *count == 0);
    let (why, verb) = match (flow.status, flow.phase) {
        _ if *is_driven || !flow.is_live() => return None,
        (FlowStatus::PartlyLanded, _) => ("It has landed in only some of its repos.", "land"),
        (_, Phase::Rfc | Phase::Plan) => ("Its draft is to be finished or accepted.", "resume"),
        (_, Phase::Triage | Phase::Start) => {
            ("It stopped before its branches were made.", "resume")
        }
        (_, Phase::Qa | Phase::Ship) if is_finished && !missing.is_empty() => (
            "It is incomplete. Retry what is missing, or go on without it.",
            ws.way_to_land(flow),
        ),
        (_, Phase::Qa) if is_finished => ("Its tasks are done, and QA is owed.", "resume"),
        (_, Phase::Ship) => (
            "Its tasks are done, and it can go out.",
            ws.way_to_land(flow),
        ),
        _ => return None,
    };
    Some((
        why,
        format!(
            "orc {verb} {}",
            shlex::try_quote(flow.branch.as_str()).unwrap_or_default()
        ),
    ))
}

pub fn summary(
    FlowReport {
        flow,
        tasks,
        usage,
        pulls,
        missing,
        ..
    }: &FlowReport,
) -> Markup {
    let (closed, all) = (
        tasks.get(&Status::Closed).copied().unwrap_or(0),
        tasks.values().sum::<u32>(),
    );
    let is_over = !flow.is_live();
    html! {
        p.title { a.item href={ "flows/" (flow.id) } { (plain(flow.title.as_deref().unwrap_or(flow.branch.as_str()))) } span.aside { (words::cost(usage)) } }
        p.facts { code { (plain(flow.branch.as_str())) } @for part in &flow.parts { span.repo { (plain(part.repo.as_str())) } } }
        ol.phases.over[is_over].abandoned[flow.status == FlowStatus::Abandoned] aria-hidden="true" {
            @for (number, name) in (1_u8..).zip(PHASES) { li.past[number < flow.phase as u8].now[number == flow.phase as u8] title=(name) {} }
        }
        p.facts {
            strong { @if flow.status == FlowStatus::InProgress { (flow.phase) } @else { (flow.status.to_string().replace('_', " ")) } }
            span.aside { (closed) " of " (all) " tasks closed" }
        }
        @if !is_over { @for missing in missing { p.facts { "Missing: " (plain(&missing.message)) } } }
        @if !pulls.is_empty() { p.facts { @for pull in pulls { (pull_link(pull)) } } }
    }
}

fn pull_link(pull: &LinkedPull) -> Markup {
    let has = |state| {
        pull.readiness
            .checks
            .iter()
            .any(|check| check.state == state)
    };
    let (class, word) = match pull.state {
        PullState::Merged => ("landed", "merged"),
        PullState::Closed => ("done", "closed"),
        _ if has(CheckState::Failed) => ("blocked", "CI failed"),
        _ if has(CheckState::Pending) => ("running", "CI running"),
        _ => ("ready", if pull.draft { "draft" } else { "open" }),
    };
    // The forge gave the URL, and a link could run a script.
    let url =
        Some(&pull.url).filter(|url| url.starts_with("https://") || url.starts_with("http://"));
    html! { a.badge.(class) href=[url] rel="noreferrer" { (plain(&pull.label())) " " (word) } }
}

pub fn page(ws: &Workspace, name: &str) -> Result<Page> {
    let report = status::status(ws, Some(name))?.flows.remove(0);
    let (flow, detail) = (&report.flow, board::flow(ws, &report.flow.id)?);
    let mut listed = detail.tasks.clone();
    listed.sort_by_key(|task| {
        (
            task.state.attention.is_none(),
            task.state.status == Status::Closed,
        )
    });
    listed.truncate(LISTED);
    let body = html! {
        section #flow .head {
            h1.hidden { (plain(flow.branch.as_str())) }
            (summary(&report))
            @if let Some((why, command)) = wants(ws, &report) { p.next { (why) " " code.command { (plain(&command)) } } }
        }
        section #graph {
            h2 { "Tasks" }
            @if detail.tasks.is_empty() {
                p.calm { "No tasks yet. " code { "orc task add TITLE --flow " (plain(flow.branch.as_str())) } " adds one." }
            } @else { (graph::draw(&detail.tasks)) }
        }
        section #timeline { (timeline::draw(&detail.spans)) }
        section #list {
            (tasks::list(&listed))
            @if detail.tasks.len() > LISTED { p.more { (detail.tasks.len() - LISTED) " more are under " a href="tasks" { "Tasks" } "." } }
        }
        section #events {
            details data-name="events" {
                summary { "History" }
                ul.rows.log {
                    @for event in detail.events.iter().rev().take(EVENTS) {
                        li {
                            @if let Some(id) = &event.task { a.id href=(words::task_url(id)) { (plain(id.as_str())) } }
                            strong { (event.kind.to_string().replace([':', '_'], " ")) } samp { (plain(headline(&event.message))) } span.aside { (words::ago(&event.at)) }
                        }
                    }
                }
            }
        }
    };
    Ok(Page {
        title: flow.branch.to_string(),
        body,
    })
}
