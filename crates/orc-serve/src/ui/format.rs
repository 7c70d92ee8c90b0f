//! Formats states, links, times and costs. Text that orc did not write goes through [`plain`].

use jiff::Timestamp;
use maud::{Markup, html};
use orc_model::agent::Usage;
use orc_model::names::TaskId;
use orc_model::records::Task;
use orc_model::task::{Reason, Resolution, Status};
use orc_model::text::plain;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

/// How a task's state is shown.
pub struct StateLabel {
    /// The CSS class that gives the state its colour.
    pub class: &'static str,
    pub name: &'static str,
}

pub fn state(task: &Task) -> StateLabel {
    let (class, name) = match (task.state.status, task.state.resolution) {
        (_, Some(Resolution::Landed)) => ("landed", "Landed"),
        (_, Some(Resolution::Reverted)) => ("done", "Reverted"),
        _ if task.state.given_up => ("done", "Given up"),
        (_, Some(Resolution::Done)) => ("done", "Done"),
        (_, Some(Resolution::Rejected)) => ("done", "Rejected"),
        (Status::Review, _) => ("review", "Needs a decision"),
        _ if task.state.reason() == Some(Reason::Question) => ("review", "Needs an answer"),
        _ if task.state.attention.is_some() => ("blocked", "Blocked"),
        _ if task.waits_for_turn.is_some() => ("waiting", "Waiting"),
        (Status::InProgress, _) => ("running", "Running"),
        (Status::Queued, _) => ("running", "Landing"),
        _ if task.waiting => ("waiting", "Waiting"),
        _ => ("ready", "Ready"),
    };
    StateLabel { class, name }
}

pub fn badge(task: &Task) -> Markup {
    let state = state(task);
    html! { span.badge.(state.class) { (state.name) } }
}

/// Returns what the user can do about a task that has stopped for `reason`.
pub fn remedy(reason: Reason) -> &'static str {
    match reason {
        Reason::Decision => "Read the diff, then ship it or send it back.",
        Reason::Checkout => {
            "Commit or stash your own changes, or remove the stale lock that is named here, then ship it again."
        }
        Reason::NoChange => "Retry with a comment, or close it with `orc task close --done`.",
        Reason::Checks => "Read the failure, then retry with a comment.",
        Reason::Worker | Reason::Malformed => "Read the output, then retry.",
        Reason::Conflict => "Retry, and a worker redoes the change on the new base.",
        Reason::Timeout => "Retry, perhaps with a longer `run.timeout`.",
        Reason::Target => "Fix the checks on the target branch, or retry if this task fixes them.",
        Reason::Denied => {
            "If the job should have that, run the `orc allow` command that is named here."
        }
        Reason::Sync | Reason::Setup | Reason::Gate => "Fix the cause, then retry.",
        Reason::Dependency => "Retry the task that was rejected or given up, or close this one.",
        Reason::Question => "Answer it, and the worker goes on.",
        Reason::Agent => {
            "Make the agent usable, or give the task another one. The next run takes it up."
        }
        Reason::Tracker => "Reopen it in the tracker, or retry to take it over.",
        Reason::Stopped => "Retry, and it goes on from its saved work.",
        Reason::Taken => {
            "Commit in its worktree and run `orc task submit`, or retry to hand it back."
        }
    }
}

/// Renders `text`, with the parts between backticks as code.
pub fn prose(text: &str) -> Markup {
    let text = plain(text);
    let backticks_are_paired = text.matches('`').count().is_multiple_of(2) && !text.contains("``");
    if !backticks_are_paired {
        return html! { (text) };
    }
    html! {
        @for (index, part) in text.split('`').enumerate() {
            @if index % 2 == 1 { code { (part) } } @else { (part) }
        }
    }
}

pub fn url_encode(text: &str) -> String {
    const ESCAPED: &percent_encoding::AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
    utf8_percent_encode(text, ESCAPED).to_string()
}

pub fn task_url(id: &TaskId) -> String {
    format!("tasks/{}", url_encode(id.as_str()))
}

pub fn task_link(task: &Task) -> Markup {
    html! {
        a.item href=(task_url(&task.id)) {
            span.id { (plain(task.id.as_str())) } " " (plain(&task.title))
        }
    }
}

pub fn task_id_link(id: &TaskId) -> Markup {
    html! { a.id href=(task_url(id)) { (plain(id.as_str())) } }
}

pub fn repo(task: &Task) -> Markup {
    html! { @if let Some(repo) = &task.repo { span.repo { (plain(repo.as_str())) } } }
}

/// Returns a stored timestamp in seconds since the epoch. An absent one stands for now.
pub fn unix_seconds(stamp: Option<&str>) -> f64 {
    let time = stamp
        .and_then(|stamp| stamp.parse().ok())
        .unwrap_or_else(Timestamp::now);
    time.as_millisecond() as f64 / 1e3
}

pub fn duration(seconds: f64) -> String {
    match seconds.max(0.0) {
        short @ ..10.0 => format!("{short:.1} s"),
        ..90.0 => format!("{seconds:.0} s"),
        ..5400.0 => format!("{:.0} min", seconds / 60.0),
        ..172_800.0 => format!("{:.1} h", seconds / 3600.0),
        _ => format!("{:.0} days", seconds / 86400.0),
    }
}

/// Renders a time that the script shows as "5 min ago", so that the page itself does not change.
pub fn ago(stamp: &str) -> Markup {
    html! { time datetime=(stamp) title=(stamp) {} }
}

/// Returns the cost or else the tokens used, or nothing if the agent reported neither.
pub fn cost(usage: &Usage) -> String {
    match (usage.cost_usd, usage.input_tokens + usage.output_tokens) {
        (Some(usd), _) => format!("${usd:.2}"),
        (None, 0) => String::new(),
        (None, tokens @ ..10_000) => format!("{tokens} tokens"),
        (None, tokens) => format!("{}k tokens", tokens / 1000),
    }
}
