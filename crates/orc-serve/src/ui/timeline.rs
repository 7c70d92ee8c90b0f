//! Draws where the time went: a row for each task, and a bar for each thing that happened to it.

use maud::{Markup, html};
use orc_engine::ops::board::{Activity, Span};
use orc_model::text::{headline, plain};

use super::words;

const ROWS: usize = 60;
const ACTIVITIES: [(Activity, &str); 5] = [
    (Activity::Worker, "Workers"),
    (Activity::Reader, "Planning and review"),
    (Activity::Checks, "Checks"),
    (Activity::Gate, "Gate"),
    (Activity::Person, "Waiting for you"),
];

pub fn draw(spans: &[Span]) -> Markup {
    let times = |span: &Span| {
        (
            words::seconds(Some(&span.from)),
            words::seconds(span.to.as_deref()),
        )
    };
    let mut rows = Vec::new();
    for span in spans.iter().rev() {
        if rows.len() < ROWS && !rows.contains(&&span.task) {
            rows.push(&span.task);
        }
    }
    let shown: Vec<_> = spans
        .iter()
        .filter(|span| rows.contains(&&span.task))
        .collect();
    rows.sort_by_key(|task| shown.iter().position(|span| span.task == **task));
    let Some(start) = shown.first().map(|first| times(first).0) else {
        return html! {};
    };
    // A wait that still lasts would in time squeeze all else out of sight.
    let last = |span: &&Span| {
        if span.to.is_none() && span.activity == Activity::Person {
            times(span).0 + (times(span).0 - start) * 0.1
        } else {
            times(span).1
        }
    };
    let length = (shown.iter().map(last).fold(start, f64::max) - start).max(0.001);
    let share = |seconds: f64| format!("{:.2}%", (seconds / length * 100.0).clamp(0.0, 100.0));
    let total = |activity| {
        spans
            .iter()
            .filter(|span| span.activity == activity)
            .map(times)
            .map(|(from, to)| to - from)
            .reduce(|sum, one| sum + one)
    };
    html! {
        h2 { "Where the time went" @if shown.len() < spans.len() { span.aside { "the latest " (ROWS) " tasks" } } }
        div.timeline {
            @for task in rows {
                a.id href=(words::task_url(task)) tabindex="-1" { (plain(task.as_str())) }
                svg height="16" width="100%" role="img" aria-label={ "The time of " (plain(task.as_str())) } {
                    @for span in shown.iter().filter(|span| span.task == *task) {
                        @let (from, to) = times(span);
                        rect.(span.activity).failed[span.failed] x=(share(from - start)) width=(share((to - from).max(length / 400.0))) height="16" rx="2" {
                            title { (plain(headline(&span.label))) " (" (words::length(to - from)) ")" }
                        }
                    }
                }
            }
            span {}
            p.axis { span { "0" } span { (words::length(length / 2.0)) } span { (words::length(length)) } }
        }
        p.legend {
            @for (activity, name) in ACTIVITIES { @if let Some(sum) = total(activity) { span { i.(activity) {} (name) " " strong { (words::length(sum)) } } } }
            @if shown.iter().any(|span| span.failed) { span { i.failed {} "Failed" } }
        }
    }
}
