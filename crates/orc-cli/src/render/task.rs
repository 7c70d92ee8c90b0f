//! Renders a task's state, and the command that moves it on.

use orc_model::agent::Usage;
use orc_model::names::TaskId;
use orc_model::records::Task;
use orc_model::task::{Reason, Status};
use orc_model::text::{headline, plain};

use crate::output::{
    BOLD, DIM, WARNING, command, indent, join, or_dash, paint, paint_commands, table,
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
    command(orc_model::next_step::task_command(subcommand, id))
}

/// Returns what the user can do next with a task, if anything, with its commands in colour.
pub fn next_step(task: &Task) -> Option<String> {
    orc_model::next_step::of_task(task).map(|step| paint_commands(&step))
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
