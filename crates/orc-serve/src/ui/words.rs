//! How states, times and costs are put to people. Text from anyone else goes through [`plain`].

use jiff::Timestamp;
use maud::{Markup, html};
use orc_model::agent::Usage;
use orc_model::names::TaskId;
use orc_model::records::Task;
use orc_model::task::{Reason, Resolution, Status};
use orc_model::text::plain;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

/// The class that colours it, and its name.
pub fn state(task: &Task) -> (&'static str, &'static str) {
    match (task.state.status, task.state.resolution) {
        (_, Some(Resolution::Landed)) => ("landed", "Landed"),
        (_, Some(Resolution::Reverted)) => ("done", "Reverted"),
        _ if task.state.given_up => ("done", "Given up"),
        (_, Some(Resolution::Done)) => ("done", "Done"),
        (_, Some(Resolution::Rejected)) => ("done", "Rejected"),
        (Status::Review, _) => ("review", "Needs a decision"),
        _ if task.state.attention.is_some() => ("blocked", "Blocked"),
        (Status::InProgress, _) => ("running", "Running"),
        (Status::Queued, _) => ("running", "At the gate"),
        _ if task.waiting => ("waiting", "Waiting"),
        _ => ("ready", "Ready"),
    }
}

pub fn badge(task: &Task) -> Markup {
    let (class, name) = state(task);
    html! { span.badge.(class) { (name) } }
}

/// What the person can do about it.
pub fn remedy(reason: Reason) -> &'static str {
    match reason {
        Reason::Decision => "Read the diff, then ship it or send it back.",
        Reason::Checkout => "Commit or stash your own changes, then ship it again.",
        Reason::NoChange => "Retry with a comment, or close it with `orc task close --done`.",
        Reason::Checks => "Read the failure, then retry with a comment.",
        Reason::Worker | Reason::Malformed => "Read the output, then retry.",
        Reason::Conflict => "Retry, and a worker carries the change over.",
        Reason::Timeout => "Retry, perhaps with a longer `run.timeout`.",
        Reason::Target => "Mend the target. If this task is the mend, retry.",
        Reason::Sync | Reason::Setup | Reason::Gate => "Mend the cause, then retry.",
        Reason::Dependency => "Retry the task that was rejected or given up, or close this one.",
        Reason::Tracker => "Free it in the tracker, or retry to take it over.",
    }
}

/// `text`, with what it has in back quotes as code.
pub fn prose(text: &str) -> Markup {
    let text = plain(text);
    let is_paired = text.matches('`').count().is_multiple_of(2) && !text.contains("``");
    html! {
        @if is_paired { @for (index, part) in text.split('`').enumerate() { @if index % 2 == 1 { code { (part) } } @else { (part) } } }
        @else { (text) }
    }
}

pub fn encode(text: &str) -> String {
    const KEPT: &percent_encoding::AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
    utf8_percent_encode(text, KEPT).to_string()
}

pub fn task_url(id: &TaskId) -> String {
    format!("tasks/{}", encode(id.as_str()))
}

pub fn task_link(task: &Task) -> Markup {
    html! { a.item href=(task_url(&task.id)) { span.id { (plain(task.id.as_str())) } " " (plain(&task.title)) } }
}

pub fn repo(task: &Task) -> Markup {
    html! { @if let Some(repo) = &task.repo { span.repo { (plain(repo.as_str())) } } }
}

pub fn seconds(stamp: Option<&str>) -> f64 {
    stamp
        .and_then(|stamp| stamp.parse().ok())
        .unwrap_or_else(Timestamp::now)
        .as_millisecond() as f64
        / 1e3
}

pub fn length(seconds: f64) -> String {
    match seconds.max(0.0) {
        short @ ..10.0 => format!("{short:.1} s"),
        ..90.0 => format!("{seconds:.0} s"),
        ..5400.0 => format!("{:.0} min", seconds / 60.0),
        ..172_800.0 => format!("{:.1} h", seconds / 3600.0),
        _ => format!("{:.0} days", seconds / 86400.0),
    }
}

/// The script turns it into how long ago that was, so that the page itself stays the same.
pub fn ago(stamp: &str) -> Markup {
    html! { time datetime=(stamp) title=(stamp) {} }
}

/// Empty for an agent that reports nothing.
pub fn cost(usage: &Usage) -> String {
    match (usage.cost_usd, usage.input_tokens + usage.output_tokens) {
        (Some(usd), _) => format!("${usd:.2}"),
        (None, 0) => String::new(),
        (None, tokens @ ..10_000) => format!("{tokens} tokens"),
        (None, tokens) => format!("{}k tokens", tokens / 1000),
    }
}
