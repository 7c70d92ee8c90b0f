//! Renders a task's state, and the command that moves it on.

use orc_model::agent::Usage;
use orc_model::names::TaskId;
use orc_model::obstacle::unblock_checkout;
use orc_model::records::Task;
use orc_model::sandbox::allow_hint;
use orc_model::task::{Reason, Status};
use orc_model::text::{headline, plain};

use crate::output::{
    BOLD, DIM, WARNING, command, indent, join, or_dash, orc_command, paint, shell_quote, table,
};

const MAX_EXPLAINED: usize = 30;

/// Returns the task's status with its reason or resolution, such as `blocked (checks)`.
pub fn status(task: &Task) -> String {
    let state = &task.state;
    let reason = state.reason().map(|reason| reason.to_string());
    let resolution = state.resolution.map(|resolution| resolution.to_string());
    match reason.or(resolution) {
        Some(_) if state.given_up => format!("{} (given up)", state.status),
        Some(detail) => format!("{} ({detail})", state.status),
        None if task.waits_for_turn.is_some() => format!("{} (waiting)", state.status),
        None if state.status == Status::Open && task.waiting => "open (waiting)".into(),
        None => state.status.to_string(),
    }
}

/// Returns the task's id, repo and title, such as `t-3  api  Limit logins`.
pub fn label(task: &Task) -> String {
    let id = paint(BOLD, &task.id);
    let title = plain(&task.title);
    match &task.repo {
        Some(repo) => format!("{id}  {}  {title}", paint(DIM, repo)),
        None => format!("{id}  {title}"),
    }
}

/// Returns the styled command `orc <subcommand> <id>`, with the id written as the command needs it.
pub fn task_command(subcommand: &str, id: &TaskId) -> String {
    match subcommand.split(' ').next() {
        // These commands also take the id of a patch set or of saved work.
        Some("diff" | "log" | "decide" | "restore") => orc_command(subcommand, id.unambiguous()),
        _ => orc_command(subcommand, id),
    }
}

/// Returns what the user can do next with a task, if anything.
pub fn next_step(task: &Task) -> Option<String> {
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
    // The backticks set a command off from its sentence in a log, which has no colours.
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
        Reason::Sync | Reason::Gate => format!("fix the cause, then run {retry}"),
        Reason::NoChange => format!(
            "run {} if no change was needed; or else say more with {}, then run {retry}",
            orc("task close --done"),
            format_args!(
                "`{} {}`",
                task_command("task edit", &task.id),
                command("-d TEXT")
            )
        ),
        Reason::Question => format!(
            "run `{} {}`",
            task_command("task answer", &task.id),
            command("-m TEXT")
        ),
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
        let flags = command(format!("--on {} --remove", shell_quote(other)));
        format!("run `{depend} {flags}` to go on without it, or `{close}` to give this task up")
    };
    // A task of a flow that was given up can be neither retried nor closed again.
    if let Some(other) = &task.abandoned_dependency {
        return go_on_without(other.as_str());
    }
    format!(
        "retry the task that it depends on, or close that task with `{}` if it was done \
         elsewhere; otherwise {}",
        command("orc task close --done"),
        go_on_without("ID")
    )
}

/// Returns a few lines on a task that is not closed: its label, why it waits, and the next step.
pub fn explain(task: &Task) -> String {
    let why = match &task.state.attention {
        // A question cannot be answered from its first line.
        Some(attention) if attention.code == Reason::Question => {
            format!(":\n{}", indent("      │ ", &attention.message).trim_end())
        }
        Some(attention) => format!(": {}", plain(headline(&attention.message))),
        None if !task.waiting => match &task.waits_for_turn {
            Some(wait) => format!(": {}", plain(&wait.to_string())),
            None => String::new(),
        },
        None if task.depends_on.is_empty() && task.parent.is_some() => ": on its parent".into(),
        None => format!(": on {}", join(&task.depends_on, ", ")),
    };
    let mut text = format!(
        "  {}\n      {}{why}\n",
        label(task),
        paint(WARNING, status(task))
    );
    if let Some(step) = next_step(task) {
        text += &format!("      → {step}\n");
    }
    text
}

/// Explains up to [`MAX_EXPLAINED`] tasks, starting with those that need a person.
pub fn explain_all(tasks: &[Task]) -> String {
    let mut tasks: Vec<_> = tasks.iter().collect();
    tasks.sort_by_key(|task| task.state.attention.is_none());
    let mut text: String = tasks
        .iter()
        .take(MAX_EXPLAINED)
        .map(|task| explain(task))
        .collect();
    if tasks.len() > MAX_EXPLAINED {
        let more = tasks.len() - MAX_EXPLAINED;
        text += &format!("  and {more} more: {}\n", command("orc task list"));
    }
    text
}

/// Returns a table with a row for each task.
pub fn list(tasks: &[Task]) -> String {
    let rows = tasks.iter().map(|task| {
        [
            task.id.to_string(),
            status(task),
            format!("P{}", task.priority),
            or_dash(task.repo.as_ref()),
            or_dash(dependencies(task)),
            task.title.clone(),
        ]
    });
    table(["task", "status", "", "repo", "after", "title"], rows)
}

pub fn dependencies(task: &Task) -> Option<String> {
    if task.depends_on.is_empty() {
        return None;
    }
    Some(join(&task.depends_on, " "))
}

/// Returns text such as `1200 tokens in, 60 out, $0.30`, or `None` if the agent reported no usage.
pub fn usage(usage: &Usage) -> Option<String> {
    if *usage == Usage::default() {
        return None;
    }
    let tokens = format!(
        "{} tokens in, {} out",
        usage.input_tokens, usage.output_tokens
    );
    Some(match usage.cost_usd {
        Some(usd) if usd < 0.1 => format!("{tokens}, ${usd:.4}"),
        Some(usd) => format!("{tokens}, ${usd:.2}"),
        None => tokens,
    })
}
