//! Draws where the time went: a row for each task, and a bar for each thing that happened to it.

use maud::{Markup, html};
use orc_engine::ops::dashboard::{Activity, Span};
use orc_model::names::TaskId;
use orc_model::text::{headline, plain};

use super::format;

const MAX_ROWS: usize = 60;
/// No bar is narrower than this share of the axis, so that each can be seen.
const MIN_BAR_SHARE: f64 = 1.0 / 400.0;
const ACTIVITIES: [(Activity, &str); 5] = [
    (Activity::Worker, "Workers"),
    (Activity::Reader, "Planning and review"),
    (Activity::Checks, "Checks"),
    (Activity::Gate, "Gate"),
    (Activity::Person, "Waiting for you"),
];

/// The stretch of time that the chart covers, in seconds.
struct Axis {
    start: f64,
    length: f64,
}

impl Axis {
    fn covering(spans: &[&Span]) -> Option<Self> {
        let start = start_of(spans.first()?);
        let mut end = start;
        for span in spans {
            if span.to.is_none() && span.activity == Activity::Person {
                // A wait that has not ended gets only a margin, or it would crowd out everything else.
                end = end.max(start_of(span) + (start_of(span) - start) * 0.1);
            } else {
                end = end.max(end_of(span));
            }
        }
        Some(Self {
            start,
            length: (end - start).max(0.001),
        })
    }

    fn percent(&self, seconds: f64) -> String {
        format!("{:.2}%", (seconds / self.length * 100.0).clamp(0.0, 100.0))
    }
}

pub fn draw(spans: &[Span]) -> Markup {
    let mut tasks = latest_tasks(spans);
    let shown: Vec<_> = spans
        .iter()
        .filter(|span| tasks.contains(&&span.task))
        .collect();
    tasks.sort_by_key(|task| shown.iter().position(|span| span.task == **task));
    let Some(axis) = Axis::covering(&shown) else {
        return html! {};
    };
    html! {
        h2 {
            "Where the time went"
            @if shown.len() < spans.len() { span.aside { "the latest " (MAX_ROWS) " tasks" } }
        }
        div.timeline {
            @for task in tasks { (row(task, &shown, &axis)) }
            span {}
            p.axis {
                span { "0" }
                span { (format::duration(axis.length / 2.0)) }
                span { (format::duration(axis.length)) }
            }
        }
        p.legend {
            @for (activity, name) in ACTIVITIES {
                @if let Some(total) = total_seconds(spans, activity) {
                    span { i.(activity) {} (name) " " strong { (format::duration(total)) } }
                }
            }
            @if shown.iter().any(|span| span.failed) { span { i.failed {} "Failed" } }
        }
    }
}

fn latest_tasks(spans: &[Span]) -> Vec<&TaskId> {
    let mut tasks = Vec::new();
    for span in spans.iter().rev() {
        if tasks.len() < MAX_ROWS && !tasks.contains(&&span.task) {
            tasks.push(&span.task);
        }
    }
    tasks
}

fn row(task: &TaskId, spans: &[&Span], axis: &Axis) -> Markup {
    let id = plain(task.as_str());
    html! {
        a.id href=(format::task_url(task)) tabindex="-1" { (id) }
        svg height="16" width="100%" role="img" aria-label={ "Timeline of " (id) } {
            @for span in spans { @if span.task == *task { (bar(span, axis)) } }
        }
    }
}

fn bar(span: &Span, axis: &Axis) -> Markup {
    let seconds = end_of(span) - start_of(span);
    let x = axis.percent(start_of(span) - axis.start);
    let width = axis.percent(seconds.max(axis.length * MIN_BAR_SHARE));
    html! {
        rect.(span.activity).failed[span.failed] x=(x) width=(width) height="16" rx="2" {
            title { (plain(headline(&span.label))) " (" (format::duration(seconds)) ")" }
        }
    }
}

/// Returns the time spent on `activity`, or `None` if it never happened.
fn total_seconds(spans: &[Span], activity: Activity) -> Option<f64> {
    spans
        .iter()
        .filter(|span| span.activity == activity)
        .map(|span| end_of(span) - start_of(span))
        .reduce(|total, seconds| total + seconds)
}

fn start_of(span: &Span) -> f64 {
    format::unix_seconds(Some(&span.from))
}

fn end_of(span: &Span) -> f64 {
    format::unix_seconds(span.to.as_deref())
}
