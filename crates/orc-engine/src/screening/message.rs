//! Finds a message for a task's commit that the repo's hooks accept.

use orc_model::error::Result;
use orc_model::names::Oid;
use orc_model::records::{PatchSet, Task};
use orc_model::text::headline;
use orc_model::{commit_message, task_message};

use crate::screening::hooks;
use crate::screening::hooks::{Message, NewCommit};

/// How many of the workers' subjects are tried. Each one costs a run of the hooks.
const MAX_WORKER_SUBJECTS: usize = 5;

/// Returns the message as the repo's hooks leave it, for a commit with the files of `commit`.
///
/// If they refuse it, it is tried with other subjects.
pub fn message_through_hooks(
    context: &hooks::Context,
    task: &Task,
    patch_set: &PatchSet,
    commit: &Oid,
) -> Result<Message> {
    let message = &patch_set.commit_message(task);
    let new = NewCommit {
        files: commit,
        merged: None,
        message,
    };
    hooks::commit_msg(context, &new, || {
        Ok(other_subjects(task, patch_set, headline(message)))
    })
}

/// Returns the subjects to try in place of the `refused` one: those of the workers' own commits,
/// the task's title, and then the first line of the summary.
fn other_subjects(task: &Task, patch_set: &PatchSet, refused: &str) -> Vec<String> {
    let mut written = task_message::subjects(&patch_set.all_commits());
    // The first commit is usually the main one, and the last may be the answer to a refusal.
    if written.len() > MAX_WORKER_SUBJECTS {
        written.drain(MAX_WORKER_SUBJECTS - 1..written.len() - 1);
    }
    written.push(task.title.clone());
    written.push(commit_message::agent_title(headline(&patch_set.summary)));

    let mut subjects = Vec::new();
    for text in written.iter().filter(|text| !text.is_empty()) {
        let subject = commit_message::subject(text);
        if subject != refused && !subjects.contains(&subject) {
            subjects.push(subject);
        }
    }
    subjects
}
