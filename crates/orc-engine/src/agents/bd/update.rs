//! Changes the status, notes, metadata and fields of a task in a worker's scope.

use orc_model::beads::{BASE_BRANCH, BASE_REPO, MARK, ORIGIN};
use orc_model::commit_message::agent_title;
use orc_model::error::{Error, Result};
use orc_model::limits;
use orc_model::names::TaskId;
use orc_model::records::EventKind;
use orc_model::task::{Change, Reason, Status, valid_title};
use orc_model::text::plain;
use orc_store::NewTask;

use super::scope::{Claim, Scope, refusal};
use super::syntax::{Fields, Update};

// These are far above honest use. They keep a worker that loops from filling the store.
const MAX_NOTES: usize = limits::WORKER_NOTES.max;
const MAX_METADATA_KEYS: usize = limits::WORKER_METADATA.max;

/// Applies every option of `bd update`.
pub fn apply(scope: &Scope, update: &Update) -> Result<()> {
    let id = &update.id;
    if let Some(status) = &update.status {
        set_status(scope, id, status)?;
    } else if update.claim {
        set_status(scope, id, "in_progress")?;
    }
    for pair in &update.set_metadata {
        set_metadata(scope, id, pair)?;
    }
    if let Some(text) = &update.notes {
        add_note(scope, id, text)?;
    }
    if update.fields != Fields::default() {
        rewrite_child(scope, id, &update.fields)?;
    }
    Ok(())
}

/// Adds a worker's note to a task in its scope. An empty note is refused, and so is one beyond
/// `MAX_NOTES`.
pub fn add_note(scope: &Scope, id: &TaskId, text: &str) -> Result<()> {
    if scope.task(id)?.notes.len() >= MAX_NOTES {
        return Err(refusal(format!("{id} has {MAX_NOTES} notes already")));
    }
    if text.trim().is_empty() {
        return Err(refusal("the note is empty"));
    }
    scope.db.note(id, "worker", &plain(text))
}

/// Applies a status that the worker gives. For its own task, that is only a claim, which is read
/// when the attempt ends. A child that has not started can really be blocked and opened again.
pub fn set_status(scope: &Scope, id: &TaskId, status: &str) -> Result<()> {
    let claim = match status {
        "blocked" => Claim::Blocked,
        // beads has no status `done`, and a task is in progress until its work has landed.
        "open" | "in_progress" | "done" => Claim::InProgress,
        "closed" => return Err(refusal("only orc closes a task, once its work has landed")),
        _ => {
            return Err(refusal(format!(
                "unknown status `{status}`; use in_progress, done, blocked or open"
            )));
        }
    };
    let db = scope.db;
    if scope.is_own(id) {
        scope.claim.set(claim);
        return db.event(id, EventKind::Worker, &format!("says it is {status}"));
    }
    match (scope.unstarted_child(id)?.state.status, status) {
        (Status::Open, "blocked") => {
            let hold = Change::Hold(Reason::Worker, "its parent's worker blocked it".into());
            db.change(id, &hold, "")?;
        }
        (Status::Blocked, "open") => {
            db.change(id, &Change::Retry, "by its parent's worker")?;
        }
        _ => db.event(
            id,
            EventKind::Worker,
            &format!("its parent's worker says it is {status}"),
        )?,
    }
    Ok(())
}

/// Sets one `KEY=VALUE` pair. The repo and the base branch accept only the value that they have.
pub fn set_metadata(scope: &Scope, id: &TaskId, pair: &str) -> Result<()> {
    let Some((key, value)) = pair.split_once('=') else {
        return Err(refusal(format!("`{pair}` is not KEY=VALUE")));
    };
    let mut task = scope.task(id)?;
    if key == BASE_REPO {
        let repo = task.repo.as_ref().map_or("", |repo| repo.as_str());
        if !names_repo(value, repo) {
            return Err(fixed_value(key, repo));
        }
        return Ok(());
    }
    if key == BASE_BRANCH
        && let Some(base) = scope.base
    {
        if value != base.as_str() {
            return Err(fixed_value(key, base.as_str()));
        }
        return Ok(());
    }
    // `task sync` trusts these keys to tell orc's own writes from the team's.
    if key == ORIGIN || key == MARK {
        return Err(refusal(format!("the key {key} is reserved for orc")));
    }
    if task.metadata.len() >= MAX_METADATA_KEYS && !task.metadata.contains_key(key) {
        return Err(refusal(format!(
            "{id} has {MAX_METADATA_KEYS} keys already"
        )));
    }
    task.metadata.insert(key.into(), value.into());
    scope.db.set_metadata(id, &task.metadata)
}

/// Returns whether `value` is the name of `repo` or a path that ends in it. For a task with no
/// repo, `repo` is empty and a script may pass JSON's `null`.
fn names_repo(value: &str, repo: &str) -> bool {
    let last_part = value.trim_end_matches('/').rsplit('/').next();
    last_part == Some(repo) || (repo.is_empty() && value == "null")
}

fn fixed_value(key: &str, value: &str) -> Error {
    refusal(format!("{key} is `{value}` for your task and its children"))
}

/// Rewrites a child. A worker that could rewrite its own task could make anything count as done.
fn rewrite_child(scope: &Scope, id: &TaskId, fields: &Fields) -> Result<()> {
    let child = scope.unstarted_child(id)?;
    let current = NewTask {
        title: child.title,
        description: child.description,
        acceptance: child.acceptance,
        touchpoints: child.touchpoints,
        priority: child.priority,
        agent: child.agent,
        changes_tests: child.changes_tests,
        ..NewTask::default()
    };
    scope.db.rewrite_task(id, &with_fields(current, fields)?)
}

/// Returns `task` with the fields that the worker has given, cleaned of control characters.
pub fn with_fields(mut task: NewTask, fields: &Fields) -> Result<NewTask> {
    if let Some(title) = &fields.title {
        task.title = agent_title(title);
    }
    task.title = valid_title(&task.title)?;
    if let Some(description) = &fields.description {
        task.description = plain(description);
    }
    if let Some(acceptance) = &fields.acceptance {
        task.acceptance = plain(acceptance).lines().map(Into::into).collect();
    }
    if let Some(priority) = fields.priority {
        task.priority = priority;
    }
    Ok(task)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repo_may_be_named_by_a_path() {
        assert!(names_repo("api", "api"));
        assert!(names_repo("/srv/api/", "api"));
        assert!(names_repo("null", ""));
        assert!(!names_repo("null", "api"));
        assert!(!names_repo("api/ui", "api"));
    }
}
