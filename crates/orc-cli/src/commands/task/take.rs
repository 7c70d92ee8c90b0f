//! `orc task take` and `orc task submit` let the user finish a task by hand.

use orc_engine::Workspace;
use orc_engine::ops::task::{self, Submitted, Taken};
use orc_model::error::Result;
use orc_model::names::TaskId;
use orc_model::next_step::shell_quote;
use orc_model::suggest;
use orc_model::task::Status;
use orc_model::text::plain;

use crate::exit::Exit;
use crate::live;
use crate::output::{Format, indent, note};
use crate::render::task::{label, next_step, status, task_command};

/// Prints only the path on standard output, so that `cd "$(orc task take ID)"` works.
pub fn take(ws: &Workspace, id: &TaskId, format: Format) -> Result<()> {
    let taken = live::with_progress(|watch| task::take(ws, id, watch))?;
    if format == Format::Text {
        note(&what_to_do(&taken));
    }
    format.report(&taken, |taken| taken.path.display().to_string());
    Ok(())
}

fn what_to_do(taken: &Taken) -> String {
    let id = &taken.task.id;
    let first = if taken.conflicts.is_empty() {
        "commit your work there".into()
    } else {
        format!(
            "resolve the conflict in {} and commit",
            suggest::quoted(&taken.conflicts)
        )
    };
    format!(
        "{id} is yours, on the branch `{}`; {first}, then run `{}`",
        taken.branch,
        task_command("task submit", id)
    )
}

pub fn submit(ws: &Workspace, id: &TaskId, format: Format) -> Result<Exit> {
    let submitted = live::with_progress(|watch| task::submit(ws, id, watch))?;
    format.report(&submitted, describe_submitted);
    if format == Format::Text && !ws.host().cwd.exists() {
        let root = shell_quote(&ws.root().to_string_lossy());
        note(&format!(
            "the worktree that you are in has been removed; run `cd {root}`"
        ));
    }
    if submitted.task.state.status == Status::Closed && !submitted.task.state.is_undone() {
        return Ok(Exit::Done);
    }
    Ok(Exit::NeedsPerson)
}

fn describe_submitted(submitted: &Submitted) -> String {
    let task = &submitted.task;
    if let Some(commit) = &submitted.commit {
        let place = if task.flow.is_some() {
            " on its flow's branch"
        } else {
            ""
        };
        return format!("Landed{place} as {}: {}", commit.short(), label(task));
    }
    let mut text = format!("Not landed: {} is {}\n", task.id, status(task));
    if let Some(attention) = &task.state.attention {
        text += &indent("  ", &plain(&attention.message));
    }
    if let Some(step) = next_step(task) {
        text += &format!("Next: {step}");
    }
    text
}
