//! Finds a message for a task's commit that the repo's hooks accept.

use orc_model::commit_message;
use orc_model::error::Result;
use orc_model::names::Oid;
use orc_model::records::{PatchSet, Task};
use orc_model::text::headline;

use crate::screening::hooks;
use crate::screening::hooks::{Message, NewCommit};

/// How many of the workers' subjects are tried. Each one costs a run of the hooks.
const MAX_WORKER_SUBJECTS: usize = 5;

/// How the subjects begin of the commits that git or orc makes among a worker's own.
const GENERATED_SUBJECT_PREFIXES: &[&str] = &[
    "index on ",
    "untracked files on ",
    "Earlier work",
    "Proposal",
    "Patches that ",
];

/// Returns the message as the repo's hooks leave it, for a commit with the files of `commit`.
///
/// If they refuse the task's title as the subject, the subjects that the workers wrote are tried.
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
    hooks::commit_msg(context, &new, || {
        fallback_subjects(context, task, patch_set)
    })
}

/// Returns the subjects to try in place of the task's title: those of the workers' own commits, and
/// then the first line of the summary.
fn fallback_subjects(
    context: &hooks::Context,
    task: &Task,
    patch_set: &PatchSet,
) -> Result<Vec<String>> {
    let mut subjects = subjects_of_workers(context, task)?;
    subjects.truncate(MAX_WORKER_SUBJECTS);
    subjects.push(headline(&patch_set.summary).into());
    subjects.retain(|subject| !subject.is_empty());
    Ok(subjects
        .iter()
        .map(|subject| commit_message::subject(&commit_message::agent_title(subject)))
        .collect())
}

/// Returns the distinct subjects that the task's workers have written, latest attempt first.
fn subjects_of_workers(context: &hooks::Context, task: &Task) -> Result<Vec<String>> {
    let repo = context.repo;
    let saved_work = context.ws.store.read(|db| db.all_saved())?;
    let mut subjects = Vec::new();
    for saved in saved_work.iter().rev() {
        let is_of_task = saved.task.as_ref() == Some(&task.id);
        if !is_of_task || repo.git.resolve(saved.commit.as_str())?.is_none() {
            continue;
        }
        for (_, subject) in repo.own_commits(context.target, &saved.commit)? {
            let is_generated = GENERATED_SUBJECT_PREFIXES
                .iter()
                .any(|prefix| subject.starts_with(prefix));
            if !is_generated && subject != task.title && !subjects.contains(&subject) {
                subjects.push(subject);
            }
        }
    }
    Ok(subjects)
}
