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
