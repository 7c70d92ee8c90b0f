//! What the buttons do. Each names the patch set that was on screen, and the engine refuses one that is out of date.

use maud::{Markup, html};
use orc_engine::Workspace;
use orc_engine::ops::{decide, task};
use orc_model::error::{Code, Error, Result};
use orc_model::names::{PatchSetId, TaskId};
use orc_model::policy::Verdict;
use orc_model::records::Task;
use orc_model::task::{Reason, Status};
use orc_model::text::{headline, plain};
use orc_sys::process::Cancel;
use orc_sys::progress::Watch;
use serde::Deserialize;

use super::words;

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Verb {
    Ship,
    Iterate,
    Reject,
    Retry,
}

#[derive(Deserialize)]
pub struct Action {
    verb: Verb,
    task: TaskId,
    patch_set: Option<PatchSetId>,
    #[serde(default)]
    comment: String,
}

/// Says how the task stands afterwards.
pub fn carry_out(
    ws: &Workspace,
    Action {
        verb,
        task: id,
        patch_set,
        comment,
    }: &Action,
    cancel: &Cancel,
) -> Result<String> {
    task::refuse_long_text("the comment", comment.len())?;
    let comment = plain(comment.trim());
    let verdict = match verb {
        Verb::Ship => Verdict::Ship,
        Verb::Iterate if comment.is_empty() => {
            return Err(Error::usage(Code::Usage, "say what should change"));
        }
        Verb::Iterate => Verdict::Iterate,
        Verb::Reject => Verdict::Reject,
        Verb::Retry => {
            let before = task::show(ws, id)?;
            // First, as a running orc takes the task at once.
            if !comment.is_empty() && before.patch_set == *patch_set {
                task::note(ws, id, &comment)?;
            }
            return Ok(outcome(
                &task::retry_as_seen(ws, id, patch_set.as_ref())?[0],
            ));
        }
    };
    let seen = patch_set
        .as_ref()
        .ok_or_else(|| Error::usage(Code::Usage, "a decision needs a patch set"))?;
    let decided = decide::decide_on(
        ws,
        verdict,
        std::slice::from_ref(seen),
        &comment,
        Watch::new(cancel, &|_| {}),
    );
    // The views can be made again, so the decision has not failed for want of them.
    let _ = orc_engine::ops::refresh_views(ws);
    Ok(outcome(&decided?[0].task))
}

fn outcome(task: &Task) -> String {
    let why = task
        .state
        .attention
        .as_ref()
        .map(|attention| format!(": {}", headline(&attention.message)));
    plain(&format!(
        "{}: {}{}",
        task.id,
        words::state(task).1.to_lowercase(),
        why.unwrap_or_default()
    ))
}

pub fn can_retry(task: &Task) -> bool {
    task.state.reason().is_some_and(|reason| {
        !matches!(
            reason,
            Reason::Decision | Reason::Dependency | Reason::Checkout
        )
    })
}

/// A form that acts on `task` as it was with the patch set `seen`.
pub fn form(task: &Task, seen: Option<&PatchSetId>, controls: Markup) -> Markup {
    html! {
        form.act method="post" action="act" {
            input type="hidden" name="task" value=(task.id);
            @if let Some(seen) = seen { input type="hidden" name="patch_set" value=(seen); }
            (controls)
        }
    }
}

/// All that a person can do with the task now, if anything.
pub fn panel(task: &Task, seen: Option<&PatchSetId>) -> Option<Markup> {
    let decides = seen.is_some()
        && task.state.attention.is_some()
        && task.state.reason() != Some(Reason::Dependency);
    let is_asked = matches!(task.state.status, Status::Review | Status::Queued);
    let controls = html! {
        label.hidden for="comment" { "Comment" }
        textarea #comment name="comment" rows="2" data-key="c" placeholder="A comment for the next worker" {}
        div.buttons {
            @if let Some(id) = seen.filter(|_| decides) {
                button.primary[is_asked] name="verb" value="ship" { "Ship " (id) }
                button name="verb" value="iterate" { "Send back" }
                button.danger name="verb" value="reject" { "Reject" }
            }
            @if can_retry(task) { button.primary name="verb" value="retry" { "Retry" } }
        }
    };
    (decides || can_retry(task)).then(|| form(task, seen, controls))
}
