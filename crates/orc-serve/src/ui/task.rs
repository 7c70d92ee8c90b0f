//! A task's page: why it waits, its patch set, its attempts and their output.

use maud::{Markup, html};
use orc_engine::Workspace;
use orc_engine::ops::log::{Logged, TaskHistory};
use orc_engine::ops::{board, log};
use orc_model::error::Result;
use orc_model::names::{PatchSetId, TaskId};
use orc_model::records::{PatchSet, Role, Task};
use orc_model::task::Status;
use orc_model::text::{count, headline, plain};
use serde::Deserialize;

use super::frame::Page;
use super::{actions, diff, timeline, words};

const OUTPUT: u64 = 48 << 10;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct View {
    /// The patch set to show. The script names the one on screen, so that no other takes its place unasked.
    show: Option<PatchSetId>,
    /// The one whose diff the page has already.
    has: Option<PatchSetId>,
}

pub fn page(ws: &Workspace, id: &TaskId, view: &View) -> Result<Page> {
    let history = log::of_task(ws, id)?;
    let task = &history.task;
    let named = |id: Option<&PatchSetId>| {
        history
            .patch_sets
            .iter()
            .find(|patch_set| Some(&patch_set.id) == id)
    };
    let shown = named(view.show.as_ref()).or(named(task.patch_set.as_ref()));
    let seen = shown.map(|patch_set| &patch_set.id);
    let flow = task
        .flow
        .as_ref()
        .map(|id| ws.flow(Some(id.as_str())))
        .transpose()
        .unwrap_or_default();
    let attempts = history
        .attempts
        .iter()
        .rev()
        .map(|logged| Ok((logged, attempt(logged)?)))
        .collect::<Result<Vec<_>>>()?;
    let body = html! {
        section #task .head {
            h1 { span.id { (plain(id.as_str())) } " " (plain(&task.title)) }
            p.facts {
                (words::badge(task)) (words::repo(task))
                @if let Some(flow) = flow { a href={ "flows/" (flow.id) } { (plain(flow.branch.as_str())) } }
                @if !task.depends_on.is_empty() { span { "after " @for other in &task.depends_on { a.id href=(words::task_url(other)) { (plain(other.as_str())) } " " } } }
                @if let Some(landing) = &history.landing { span { "on " code { (plain(landing.branch.as_str())) } " as " code { (landing.commit.short()) } } }
                span.aside { (words::cost(&task.usage)) }
            }
        }
        section #decision { (decision(task, seen)) }
        section #about { (about(&history)) }
        section #live { @for (_, output) in attempts.iter().filter(|(logged, _)| logged.attempt.outcome.is_none()) { (output) } }
        section #patch-set { @if let Some(patch_set) = shown { (checks(&history, patch_set)) } }
        section #diff data-patch-set=[seen] data-kept[seen.is_some() && view.has.as_ref() == seen] {
            @if let Some(id) = seen.filter(|id| view.has.as_ref() != Some(id)) { (diff::whole(ws, id.as_str())) }
        }
        section #attempts {
            @if attempts.iter().any(|(logged, _)| logged.attempt.outcome.is_some()) { h2 { "Attempts" } }
            @for (_, output) in attempts.iter().filter(|(logged, _)| logged.attempt.outcome.is_some()) { (output) }
        }
        section #timeline { (timeline::draw(&board::spans(ws, id)?)) }
    };
    Ok(Page {
        title: format!("{id} {}", task.title),
        body,
    })
}

fn decision(task: &Task, seen: Option<&PatchSetId>) -> Markup {
    html! {
        @if let (Some(seen), true) = (seen, task.patch_set.as_ref() != seen) {
            div.panel.review {
                p { "This page shows " (seen) ", which is no longer the task's work. " a href=(words::task_url(&task.id)) { "Show the latest" } }
            }
        } @else if let Some(attention) = &task.state.attention {
            div.panel.(words::state(task).0) {
                p.why { (words::prose(headline(&attention.message))) }
                @if let Some((_, rest)) = attention.message.trim().split_once('\n') { pre { (plain(rest)) } }
                p.aside { (words::prose(words::remedy(attention.code))) }
                @if let Some(panel) = actions::panel(task, seen) { (panel) }
            }
        } @else if task.state.status == Status::Open && !task.waiting {
            p.calm { "It is ready. If no orc is running, " code { "orc run " (plain(task.id.as_str())) } " starts a worker on it." }
        }
    }
}

fn about(
    TaskHistory {
        task, decisions, ..
    }: &TaskHistory,
) -> Markup {
    let notes = task
        .notes
        .iter()
        .map(|note| (&note.at, note.author.clone(), note.text.as_str()));
    let verdicts = decisions.iter().map(|made| {
        (
            &made.at,
            format!("{}: {} {}", made.author, made.verdict, made.patch_set),
            headline(&made.why),
        )
    });
    let mut remarks: Vec<_> = notes.chain(verdicts).collect();
    remarks.sort_by_key(|(at, ..)| *at);
    html! {
        @if !task.description.is_empty() { p.text { (words::prose(&task.description)) } }
        @if !task.acceptance.is_empty() { h2 { "Acceptance" } ul.acceptance { @for line in &task.acceptance { li { (words::prose(line)) } } } }
        @for (at, who, text) in remarks { div.remark { p.aside { strong { (plain(&who)) } " " (words::ago(at)) } p.text { (words::prose(text)) } } }
    }
}

fn checks(history: &TaskHistory, patch_set: &PatchSet) -> Markup {
    html! {
        h2 {
            "Patch set " (patch_set.id) span.aside { (count(patch_set.files.len(), "file")) }
            @if history.patch_sets.len() > 1 {
                nav.tabs aria-label="Patch sets" {
                    @for other in &history.patch_sets {
                        a href={ (words::task_url(&history.task.id)) "?show=" (other.id) } aria-current=[(other.id == patch_set.id).then_some("page")] { (other.id) }
                    }
                }
            }
        }
        @if !patch_set.summary.is_empty() { p.text { (words::prose(&patch_set.summary)) } }
        @if patch_set.checks.is_empty() { p.calm { "No check has run on it." } }
        @for check in &patch_set.checks {
            p.check {
                @if check.passed { span.badge.landed { @if check.flaky { "Flaky" } @else { "Passed" } } } @else { span.badge.blocked { "Failed" } }
                code { (plain(&check.command)) } span.aside { @if !check.passed { (plain(&check.end.to_string())) ", " } (words::length(check.seconds)) }
            }
            @if !check.output.is_empty() { pre.output { (plain(&check.output)) } }
        }
    }
}

fn attempt(logged: &Logged) -> Result<Markup> {
    let (attempt, (output, is_cut)) = (&logged.attempt, logged.last_output(OUTPUT)?);
    Ok(html! {
        details.box data-name=(attempt.id) open[attempt.outcome.is_none()] {
            summary.item {
                @if attempt.outcome.is_none() { span.pulse {} }
                strong { @if attempt.role == Role::Worker { "Attempt " (attempt.number) } @else { (attempt.role) } }
                span { (plain(&attempt.agent)) }
                @if let Some(outcome) = attempt.outcome { span.repo { (outcome) } }
                span.aside {
                    (words::cost(&attempt.usage)) " "
                    @if let Some(end) = &attempt.ended_at { (words::length(words::seconds(Some(end)) - words::seconds(Some(&attempt.started_at)))) }
                    @else { (words::ago(&attempt.started_at)) }
                }
            }
            pre.output data-name={ (attempt.id) "-output" } tabindex="0" {
                @if is_cut { "[the start is in `orc log`]\n" }
                @if output.is_empty() { "No output." } @else { (plain(&String::from_utf8_lossy(&output))) }
            }
        }
    })
}
