//! Answers the question that a task waits with, so that its worker goes on.

use orc_model::error::{Code, Error, Result};
use orc_model::names::TaskId;
use orc_model::records::{Step, Task};
use orc_model::task::{Change, Reason, Status};
use orc_model::text::plain;
use orc_store::Db;

use super::change::change_each;
use super::guards::refuse_long_text;
use super::user_work::refuse_unsubmitted_work;
use crate::workspace::Workspace;

/// An answer to the question of a task's worker.
pub struct AnswerRequest<'a> {
    pub task: &'a TaskId,
    pub text: &'a str,
    pub author: &'a str,
    /// The question that its author had on screen. The answer is refused if the task has another
    /// by now.
    pub seen: Option<&'a str>,
}

/// Records the answer, and makes the task ready. Its next worker continues the one that asked.
pub fn answer(ws: &Workspace, request: &AnswerRequest) -> Result<Task> {
    refuse_long_text("the answer", request.text.len())?;
    let text = plain(request.text);
    if text.trim().is_empty() {
        return Err(Error::usage(Code::EmptyNote, "the answer is empty")
            .hint("say what the worker should do, or that it should decide by itself"));
    }
    refuse_unsubmitted_work(ws, request.task)?;
    let ids = std::slice::from_ref(request.task);
    let mut answered = change_each(&ws.store, ids, |db, task| {
        require_question(db, &task, request.seen)?;
        db.answer_question(&task.id, request.author, text.trim())?;
        // What has landed during the wait may conflict with the work so far.
        db.set_next_step(&task.id, Step::Rework)?;
        db.require_worker_for_rework(&task.id)?;
        let detail = format!("answered by {}", request.author);
        db.change(&task.id, &Change::Retry, &detail)?;
        Ok(())
    })?;
    Ok(answered.remove(0))
}

/// Fails unless the task waits with a question, and with the one that was `seen` if that is known.
fn require_question(db: &Db, task: &Task, seen: Option<&str>) -> Result<()> {
    let id = &task.id;
    if let Some(attention) = &task.state.attention
        && attention.code == Reason::Question
    {
        if seen.is_some_and(|seen| plain(seen).trim() != attention.message) {
            let message = format!("task {id} has a newer question than was shown");
            return Err(Error::failed(Code::Superseded, message)
                .hint("read the newer question, then answer it"));
        }
        return Ok(());
    }
    let latest = db.questions(id)?.pop();
    let why = match latest.map(|question| question.answer) {
        None => "its worker has asked nothing".into(),
        Some(Some(answer)) => format!("{} has answered its last question", answer.author),
        Some(None) => format!("it is {} by now", task.state.status),
    };
    let hint = if task.state.status == Status::Closed {
        format!("see `orc task show {id}`")
    } else {
        format!("run `orc task note {id} TEXT` to tell its next worker something")
    };
    let message = format!("task {id} waits for no answer, because {why}");
    Err(Error::usage(Code::WrongState, message).hint(hint))
}
