//! Words what the user can do next with a task. A command inside a sentence stands in backticks.

use std::fmt::Display;

use crate::names::TaskId;
use crate::obstacle::unblock_checkout;
use crate::records::Task;
use crate::sandbox::allow_hint;
use crate::task::{Reason, Status};
use crate::text::plain;

/// Returns `text` as one word of a shell command.
pub fn shell_quote(text: &str) -> String {
    shlex::try_quote(text).unwrap_or(text.into()).into_owned()
}

/// Returns the command `orc <subcommand> <argument>`, with the argument quoted for a shell.
pub fn orc_command(subcommand: &str, argument: impl Display) -> String {
    format!("orc {subcommand} {}", shell_quote(&argument.to_string()))
}

/// Returns the command `orc <subcommand> <id>`, with the id written as the command needs it.
pub fn task_command(subcommand: &str, id: &TaskId) -> String {
    match subcommand.split(' ').next() {
        // These commands also take the id of a patch set or of saved work.
        Some("diff" | "log" | "decide" | "restore") => orc_command(subcommand, id.unambiguous()),
        _ => orc_command(subcommand, id),
    }
}

/// Returns what the user can do next with a task, if anything.
pub fn of_task(task: &Task) -> Option<String> {
    if let Some(reason) = task.state.reason() {
        return Some(remedy(task, reason));
    }
    match task.state.status {
        Status::InProgress => Some(task_command("log --follow", &task.id)),
        Status::Closed => None,
        _ if task.waiting => None,
        _ => Some(orc_command("run", &task.id)),
    }
}

/// Returns the hint at the end of the message with which the task is held, if it has one.
fn hint_in_message(task: &Task) -> Option<&str> {
    let message = &task.state.attention.as_ref()?.message;
    message.lines().last()?.strip_prefix("hint: ")
}

fn remedy(task: &Task, reason: Reason) -> String {
    let orc = |subcommand: &str| format!("`{}`", task_command(subcommand, &task.id));
    let retry = orc("task retry");
    let run = orc("run");
    let take = orc("task take");
    match reason {
        Reason::Decision if task.is_taken => format!(
            "fix it in your worktree and run {} again, or accept it as it is with {}",
            orc("task submit"),
            orc("decide ship")
        ),
        Reason::Taken => format!(
            "commit in the worktree that {take} prints, then run {}; or hand it back with {retry}",
            orc("task submit")
        ),
        Reason::Stopped => {
            format!("run {retry} to go on from its work, or {take} to finish it yourself")
        }
        Reason::Decision => format!(
            "run {} to review the work, then {} (or iterate, or reject)",
            orc("diff"),
            orc("decide ship")
        ),
        Reason::Checkout => {
            let unblock = unblock_checkout(task.blocking_lock_file.as_deref());
            format!("{}, then run {run}", plain(&unblock))
        }
        Reason::Target if task.flow.is_some() => format!(
            "fix the checks, or merge a fix, in the flow's worktree, then run {run}; \
                 if this task is meant to fix them, run {retry}"
        ),
        Reason::Target => format!(
            "fix the checks on the target branch, then run {run}; \
                 if this task is meant to fix them, run {retry}"
        ),
        Reason::Denied => {
            let denials = task.denied.as_ref().map(|denied| &denied.denials[..]);
            let hint = plain(&allow_hint(denials.unwrap_or_default()));
            format!("{hint}; then run {run}")
        }
        Reason::Conflict => format!(
            "run {retry} to have a worker redo it on the new base, or {take} to resolve it yourself"
        ),
        Reason::Setup => match hint_in_message(task) {
            Some(hint) => format!("{}; then run {retry}", plain(hint)),
            None => format!("fix the cause, then run {retry}"),
        },
        Reason::Agent => {
            let hint = hint_in_message(task).unwrap_or("fix the cause");
            format!("{}; then run {run}", plain(hint))
        }
        Reason::Sync | Reason::Gate => format!("fix the cause, then run {retry}"),
        Reason::NoChange => format!(
            "run {} if no change was needed; or else say more with {}, then run {retry}",
            orc("task close --done"),
            format_args!("`{} -d TEXT`", task_command("task edit", &task.id))
        ),
        Reason::Question => format!("run `{} -m TEXT`", task_command("task answer", &task.id)),
        Reason::Dependency => dependency_remedy(task),
        Reason::Tracker => format!(
            "reopen it in the tracker and sync or import again, or take it over with {retry}"
        ),
        _ if task.repo.is_some() => format!(
            "run {} to see what went wrong, then {retry}, or {take} to finish it yourself",
            orc("log")
        ),
        _ => format!("run {} to see what went wrong, then {retry}", orc("log")),
    }
}

fn dependency_remedy(task: &Task) -> String {
    let close = task_command("task close", &task.id);
    let depend = task_command("task depend", &task.id);
    let go_on_without = |other: &str| {
        let flags = format!("--on {} --remove", shell_quote(other));
        format!("run `{depend} {flags}` to go on without it, or `{close}` to give this task up")
    };
    // A task of a flow that was given up can be neither retried nor closed again.
    if let Some(other) = &task.abandoned_dependency {
        return go_on_without(other.as_str());
    }
    format!(
        "retry the task that it depends on, or close that task with `orc task close --done` if it \
         was done elsewhere; otherwise {}",
        go_on_without("ID")
    )
}
