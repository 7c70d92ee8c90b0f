//! The refusals that several commands on tasks share.

use orc_model::error::{Code, Error, Result};
use orc_model::limits;
use orc_model::names::RepoName;
use orc_model::records::{Flow, FlowStatus, Task};
use orc_store::Db;

/// Refuses a description, a note or a reason of `size` bytes if that is over the limit.
pub fn refuse_long_text(subject: &str, size: usize) -> Result<()> {
    limits::TEXT.check(subject, size).map_err(|message| {
        Error::usage(Code::TooLarge, message)
            .hint("commit the long part as a file, and name that file in the text")
    })
}

/// Fails unless the flow can still take work: it must have its branch in `repo`, or with `None` in
/// any repo.
pub(in crate::ops) fn require_flow_branch(flow: &Flow, repo: Option<&RepoName>) -> Result<()> {
    let has_branch = flow
        .remaining_parts()
        .any(|part| repo.is_none_or(|repo| part.repo == *repo));
    if has_branch && flow.status != FlowStatus::Abandoned {
        return Ok(());
    }
    let message = match repo {
        Some(repo) => format!("the flow `{}` has no branch in `{repo}`", flow.branch),
        None => format!("the flow `{}` has no branch", flow.branch),
    };
    Err(Error::usage(Code::FlowGone, message)
        .hint("start a new flow; `orc restore` lists what was saved"))
}

/// Fails if the gate has begun to move a branch to the task's work, which can no longer be called
/// off.
pub(in crate::ops) fn refuse_while_landing(db: &Db, task: &Task) -> Result<()> {
    if let Some(patch_set) = &task.patch_set
        && db.is_landing(patch_set)?
    {
        let message = format!("task {} is landing at this moment", task.id);
        return Err(Error::failed(Code::Landing, message).hint("try again in a second"));
    }
    Ok(())
}

/// Fails if an MCP client has a worktree for the task, as no worker and no other worktree has its work.
pub(super) fn refuse_client_task(db: &Db, task: &Task) -> Result<()> {
    let Some(worktree) = db.worktree_of(&task.id)? else {
        return Ok(());
    };
    let message = format!(
        "an MCP client works on task {}, in its worktree {}",
        task.id, worktree.id
    );
    Err(Error::usage(Code::WrongState, message)
        .hint("have the client call `cleanup_worktree` first, which saves its work"))
}

/// Fails if the task's work is on its target, so that the task cannot be changed any more.
pub(super) fn refuse_landed(task: &Task) -> Result<()> {
    if !task.state.has_landed() {
        return Ok(());
    }
    let id = &task.id;
    let message = format!("task {id} has landed");
    Err(Error::usage(Code::WrongState, message).hint(format!(
        "add a new task with `orc task add`, or undo this one with `orc task revert {id} --reopen`"
    )))
}

/// Reopens the flow of a task that was closed and has just been reopened, and fails if the flow has
/// no branch for it any more.
pub(super) fn reopen_flow_of(db: &Db, task: &Task) -> Result<()> {
    if let Some(flow) = &task.flow {
        require_flow_branch(&db.flow(flow)?, task.repo.as_ref())?;
        db.reopen_flow(flow)?;
    }
    Ok(())
}
