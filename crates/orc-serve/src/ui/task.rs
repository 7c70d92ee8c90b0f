//! Renders a task's page: why it waits, its patch set, and its attempts with their output.

use maud::{Markup, html};
use orc_engine::Workspace;
use orc_engine::ops::log::{Logged, OutputTail, TaskHistory};
use orc_engine::ops::{dashboard, log};
use orc_model::error::Result;
use orc_model::names::{PatchSetId, TaskId};
use orc_model::records::{PatchSet, Role, Task};
use orc_model::task::{Reason, Status};
use orc_model::text::{count, headline, plain};
use serde::Deserialize;

use super::layout::Page;
use super::{actions, diff, format, timeline};

/// How much of the end of each attempt's output is shown.
const OUTPUT_TAIL_BYTES: u64 = 48 << 10;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct View {
    /// The patch set to show. The script names the one on screen, so a newer one never replaces it unasked.
    show: Option<PatchSetId>,
    /// The patch set whose diff the page already has.
    has: Option<PatchSetId>,
}

/// A note or a decision on a task.
struct Remark<'a> {
    at: &'a str,
    heading: String,
    text: &'a str,
}

pub fn page(ws: &Workspace, id: &TaskId, view: &View) -> Result<Page> {
    let history = log::of_task(ws, id)?;
    let task = &history.task;
    let patch_set = find_patch_set(&history, view.show.as_ref())
        .or(find_patch_set(&history, task.patch_set.as_ref()));
    let shown = patch_set.map(|patch_set| &patch_set.id);
    let page_has_diff = shown.is_some() && view.has.as_ref() == shown;
    let newest_first = history.attempts.iter().rev();
    let (running, ended): (Vec<_>, Vec<_>) =
        newest_first.partition(|logged| logged.attempt.outcome.is_none());
    let body = html! {
        section #task .head { (heading(ws, &history)) }
        section #decision { (decision(task, shown)) }
        section #about { (about(&history)) }
        section #live { @for logged in running { (attempt(logged)?) } }
        section #patch-set { @if let Some(patch_set) = patch_set { (checks(&history, patch_set)) } }
        section #diff data-patch-set=[shown] data-kept[page_has_diff] {
            @if !page_has_diff { @if let Some(id) = shown { (diff::all_files(ws, id.as_str())) } }
        }
        section #attempts {
            @if !ended.is_empty() { h2 { "Attempts" } }
            @for logged in ended { (attempt(logged)?) }
        }
        section #timeline { (timeline::draw(&dashboard::spans(ws, id)?)) }
    };
    Ok(Page {
        title: format!("{id} {}", task.title),
        body,
    })
}

fn find_patch_set<'a>(history: &'a TaskHistory, id: Option<&PatchSetId>) -> Option<&'a PatchSet> {
    let id = id?;
    history
        .patch_sets
        .iter()
        .find(|patch_set| patch_set.id == *id)
}

fn heading(ws: &Workspace, history: &TaskHistory) -> Markup {
    let task = &history.task;
    let flow = task
        .flow
        .as_ref()
        .and_then(|id| ws.flow(Some(id.as_str())).ok());
    html! {
        h1 { span.id { (plain(task.id.as_str())) } " " (plain(&task.title)) }
        p.facts {
            (format::badge(task))
            (format::repo(task))
            @if let Some(flow) = flow {
                a href={ "flows/" (flow.id) } { (plain(flow.branch.as_str())) }
            }
            @if !task.depends_on.is_empty() {
                span { "after " @for other in &task.depends_on { (format::task_id_link(other)) " " } }
            }
            @if let Some(landing) = &history.landing {
                span {
                    "on " code { (plain(landing.branch.as_str())) }
                    " as " code { (landing.commit.short()) }
                }
            }
            span.aside { (format::cost(&task.usage)) }
        }
    }
}

/// Renders why the task waits, and the buttons that act on the patch set `shown`.
fn decision(task: &Task, shown: Option<&PatchSetId>) -> Markup {
    if let Some(shown) = shown
        && task.patch_set.as_ref() != Some(shown)
    {
        return html! {
            div.panel.review {
                p {
                    "This page shows " (shown) ", which is no longer the task's work. "
                    a href=(format::task_url(&task.id)) { "Show the latest" }
                }
            }
        };
    }
    if let Some(attention) = &task.state.attention
        && attention.code == Reason::Question
    {
        return html! {
            div.panel.review {
                (actions::question(task, &attention.message))
                (actions::answer_form(task, &attention.message))
            }
        };
    }
    html! {
        @if let Some(attention) = &task.state.attention {
            div.panel.(format::state(task).class) {
                p.why { (format::prose(headline(&attention.message))) }
                @if let Some((_, details)) = attention.message.trim().split_once('\n') {
                    pre { (plain(details)) }
                }
                p.aside { (format::prose(format::remedy(attention.code))) }
                (actions::panel(task, shown))
            }
        } @else if let Some(wait) = &task.waits_for_turn {
            p.calm { (format::prose(&format!("It waits: {wait}."))) }
        } @else if task.state.status == Status::Open && !task.waiting {
            p.calm {
                "It is ready. If no orc is running, "
                code { "orc run " (plain(task.id.as_str())) } " starts a worker on it."
            }
        }
    }
}

fn about(history: &TaskHistory) -> Markup {
    let task = &history.task;
    html! {
        @if !task.description.is_empty() { p.text { (format::prose(&task.description)) } }
        @if !task.acceptance.is_empty() {
            h2 { "Acceptance" }
            ul.acceptance { @for line in &task.acceptance { li { (format::prose(line)) } } }
        }
        @for remark in remarks(history) {
            div.remark {
                p.aside { strong { (plain(&remark.heading)) } " " (format::ago(remark.at)) }
                p.text { (format::prose(remark.text)) }
            }
        }
    }
}

/// Returns the task's notes and decisions, oldest first.
fn remarks(history: &TaskHistory) -> Vec<Remark<'_>> {
    let mut remarks = Vec::new();
    for note in &history.task.notes {
        remarks.push(Remark {
            at: &note.at,
            heading: note.author.to_string(),
            text: &note.text,
        });
    }
    for decision in &history.decisions {
        remarks.push(Remark {
            at: &decision.at,
            heading: format!(
                "{}: {} {}",
                decision.author, decision.verdict, decision.patch_set
            ),
            text: headline(&decision.why),
        });
    }
    remarks.sort_by_key(|remark| remark.at);
    remarks
}

/// Renders a patch set's heading, its summary and the results of its checks.
fn checks(history: &TaskHistory, patch_set: &PatchSet) -> Markup {
    html! {
        h2 {
            "Patch set " (patch_set.id) span.aside { (count(patch_set.files.len(), "file")) }
            @if history.patch_sets.len() > 1 { (patch_set_tabs(history, &patch_set.id)) }
        }
        @if !patch_set.summary.is_empty() { p.text { (format::prose(&patch_set.summary)) } }
        @if patch_set.checks.is_empty() { p.calm { "No check has run on it." } }
        @for check in &patch_set.checks {
            p.check {
                @if !check.passed { span.badge.blocked { "Failed" } }
                @else if check.flaky { span.badge.landed { "Flaky" } }
                @else { span.badge.landed { "Passed" } }
                code { (plain(&check.command)) }
                span.aside {
                    @if !check.passed { (plain(&check.end.to_string())) ", " }
                    (format::duration(check.seconds))
                }
            }
            @if !check.output.is_empty() { pre.output { (plain(&check.output)) } }
        }
        @if let Some(evidence) = &patch_set.evidence {
            p.check.evidence { span.badge { "Evidence" } (plain(&evidence.summary)) }
            @if !evidence.findings.is_empty() { pre.output { (plain(&evidence.for_reviewer())) } }
        }
    }
}

fn patch_set_tabs(history: &TaskHistory, shown: &PatchSetId) -> Markup {
    let url = format::task_url(&history.task.id);
    html! {
        nav.tabs aria-label="Patch sets" {
            @for patch_set in &history.patch_sets {
                @let current = (patch_set.id == *shown).then_some("page");
                a href={ (url) "?show=" (patch_set.id) } aria-current=[current] { (patch_set.id) }
            }
        }
    }
}

fn attempt(logged: &Logged) -> Result<Markup> {
    let attempt = &logged.attempt;
    let OutputTail {
        bytes: output,
        is_cut,
    } = logged.last_output(OUTPUT_TAIL_BYTES)?;
    let is_running = attempt.outcome.is_none();
    let started = format::unix_seconds(Some(&attempt.started_at));
    Ok(html! {
        details.box data-name=(attempt.id) open[is_running] {
            summary.item {
                @if is_running { span.pulse {} }
                strong {
                    @if attempt.role == Role::Worker { "Attempt " (attempt.number) }
                    @else { (attempt.role) }
                }
                span { (plain(&attempt.agent)) }
                @if let Some(outcome) = attempt.outcome { span.repo { (outcome) } }
                span.aside {
                    (format::cost(&attempt.usage)) " "
                    @if let Some(end) = &attempt.ended_at {
                        (format::duration(format::unix_seconds(Some(end)) - started))
                    } @else {
                        (format::ago(&attempt.started_at))
                    }
                }
            }
            pre.output data-name={ (attempt.id) "-output" } tabindex="0" {
                @if is_cut { "[run `orc log` to see the earlier output]\n" }
                @if output.is_empty() { "No output." }
                @else { (plain(&String::from_utf8_lossy(&output))) }
            }
        }
    })
}
