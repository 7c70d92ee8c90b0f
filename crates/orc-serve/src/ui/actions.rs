//! Renders the buttons, and performs their actions.
//!
//! Each action names the patch set that was on screen, and the engine refuses an outdated one.

use maud::{Markup, html};
use orc_engine::Workspace;
use orc_engine::ops::{decide, task};
use orc_model::error::Result;
use orc_model::names::{PatchSetId, TaskId};
use orc_model::policy::Verdict;
use orc_model::records::Task;
use orc_model::task::{Reason, Status};
use orc_model::text::{headline, plain};
use orc_sys::process::Cancel;
use orc_sys::progress::Watch;
use serde::Deserialize;

use super::format;

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Verb {
    Ship,
    Iterate,
    Reject,
    Retry,
    Answer,
}

#[derive(Deserialize)]
pub struct Action {
    verb: Verb,
    task: TaskId,
    patch_set: Option<PatchSetId>,
    /// The question that was on screen, for an answer.
    question: Option<String>,
    #[serde(default)]
    comment: String,
}

/// Performs `action`, and returns a line on the task's new state.
pub fn perform(ws: &Workspace, action: &Action, cancel: &Cancel) -> Result<String> {
    task::refuse_long_text("the comment", action.comment.len())?;
    let comment = plain(action.comment.trim());
    let seen = action.patch_set.as_ref();
    let verdict = match action.verb {
        Verb::Retry => {
            let retried = task::retry_as_seen(ws, &action.task, seen, &comment)?;
            return Ok(describe_state(&retried[0]));
        }
        Verb::Answer => {
            let request = task::AnswerRequest {
                task: &action.task,
                text: &comment,
                author: &ws.host().user(),
                seen: action.question.as_deref(),
            };
            return Ok(describe_state(&task::answer(ws, &request)?));
        }
        Verb::Iterate => Verdict::Iterate,
        Verb::Ship => Verdict::Ship,
        Verb::Reject => Verdict::Reject,
    };
    let decided = decide::decide_as_seen(ws, verdict, seen, &comment, Watch::new(cancel, &|_| {}))?;
    Ok(describe_state(&decided[0].task))
}

fn describe_state(task: &Task) -> String {
    let mut text = format!("{}: {}", task.id, format::state(task).name.to_lowercase());
    if let Some(attention) = &task.state.attention {
        text += &format!(": {}", headline(&attention.message));
    }
    plain(&text)
}

/// Returns whether the task gets a Retry button.
pub fn offers_retry(task: &Task) -> bool {
    !matches!(
        task.state.reason(),
        None | Some(Reason::Decision | Reason::Dependency | Reason::Checkout | Reason::Question)
    )
}

/// Renders a form that acts on `task` as it was with the patch set `seen`.
pub fn form(task: &Task, seen: Option<&PatchSetId>, controls: Markup) -> Markup {
    html! {
        form.act method="post" action="act" {
            input type="hidden" name="task" value=(task.id);
            @if let Some(seen) = seen { input type="hidden" name="patch_set" value=(seen); }
            (controls)
        }
    }
}

/// Renders the whole `question` of the task's worker, and the command that answers it.
pub fn question(task: &Task, question: &str) -> Markup {
    html! {
        p.text { (format::prose(question)) }
        p.aside { code { "orc task answer " (plain(task.id.as_str())) " -m TEXT" } }
    }
}

/// Renders the box and the button that answer `question`.
pub fn answer_form(task: &Task, question: &str) -> Markup {
    let controls = html! {
        input type="hidden" name="question" value=(question);
        label.hidden for="comment" { "Answer" }
        textarea #comment name="comment" rows="2" data-key="c" placeholder="Your answer" required {}
        div.buttons { button.primary name="verb" value="answer" { "Answer" } }
    };
    form(task, None, controls)
}

/// Renders the comment box and the buttons for a task, or nothing if no button applies.
pub fn panel(task: &Task, seen: Option<&PatchSetId>) -> Markup {
    let can_decide =
        task.state.attention.is_some() && task.state.reason() != Some(Reason::Dependency);
    let to_decide = if can_decide { seen } else { None };
    if to_decide.is_none() && !offers_retry(task) {
        return html! {};
    }
    let ship_is_primary = matches!(task.state.status, Status::Review | Status::Queued);
    let controls = html! {
        label.hidden for="comment" { "Comment" }
        textarea #comment name="comment" rows="2" data-key="c"
            placeholder="A comment for the next worker" {}
        div.buttons {
            @if let Some(id) = to_decide {
                button.primary[ship_is_primary] name="verb" value="ship" { "Ship " (id) }
                button name="verb" value="iterate" { "Send back" }
                button.danger name="verb" value="reject" { "Reject" }
            }
            @if offers_retry(task) { button.primary name="verb" value="retry" { "Retry" } }
        }
    };
    form(task, seen, controls)
}
