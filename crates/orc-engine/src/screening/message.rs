//! Finds a message for a task's commit that the repo's hooks accept.

use orc_model::commit_message;
use orc_model::error::Result;
use orc_model::names::Oid;
use orc_model::records::{PatchSet, Task};
use orc_model::text::headline;

use crate::screening::hooks;
use crate::screening::hooks::{Message, NewCommit};

/// Each one costs a run of the hooks.
const MAX_OWN_SUBJECTS: usize = 5;

/// The subjects of commits that git or orc has made among a worker's own.
const NOT_THE_WORKERS: &[&str] = &[
    "index on ",
    "untracked files on ",
    "Earlier work",
    "Proposal",
    "Patches that ",
];

/// Returns the message as the repo's hooks leave it, for a commit with the files of `commit`.
///
/// Where they refuse the task's title, the subject is one that the worker wrote and that they accept.
pub fn message_through_hooks(
    context: &hooks::Context,
    task: &Task,
    patch_set: &PatchSet,
    commit: &Oid,
) -> Result<Message> {
    let new = NewCommit {
        files: commit,
        merged: None,
        message: &patch_set.commit_message(task),
    };
    hooks::commit_msg(context, &new, || workers_subjects(context, task, patch_set))
}

/// Returns the subjects of the workers' own commits, from the latest attempt back, and then the start of the summary.
fn workers_subjects(
    context: &hooks::Context,
    task: &Task,
    patch_set: &PatchSet,
) -> Result<Vec<String>> {
    let repo = context.repo;
    let mut subjects = Vec::new();
    for saved in context.ws.store.read(|db| db.all_saved())?.iter().rev() {
        if saved.task.as_ref() != Some(&task.id)
            || repo.git.resolve(saved.commit.as_str())?.is_none()
        {
            continue;
        }
        for (_, subject) in repo.own_commits(context.target, &saved.commit)? {
            let is_workers = subject != task.title
                && !NOT_THE_WORKERS
                    .iter()
                    .any(|start| subject.starts_with(start));
            if is_workers && !subjects.contains(&subject) {
                subjects.push(subject);
            }
        }
    }
    subjects.truncate(MAX_OWN_SUBJECTS);
    subjects.push(headline(&patch_set.summary).into());
    subjects.retain(|subject| !subject.is_empty());
    Ok(subjects
        .iter()
        .map(|subject| commit_message::subject(&commit_message::agent_title(subject)))
        .collect())
}
