//! Fills a client's tree with its target and the task's earlier work.

use orc_exec::tree::{Slot, TreeSpec};
use orc_git::{Merge, Repo, Signature};
use orc_model::error::Result;
use orc_model::names::{Branch, Oid, WorktreeId};
use orc_model::prompt::PREVIOUS_BRANCH;
use orc_model::records::{PatchSet, Task};
use orc_model::worker_commits::EARLIER_WORK;
use orc_sys::progress::{Stage, Watch};

use crate::targets;
use crate::targets::Target;
use crate::workspace::Workspace;

pub(super) struct CheckedOut {
    /// The commit of the target.
    pub base: Oid,
    /// The files in which the task's earlier work conflicts with the target.
    pub conflicts: Vec<String>,
}

/// Checks the target out in `slot`, with `previous` applied. If that conflicts, it is put on a
/// branch instead.
pub(super) fn check_out(
    ws: &Workspace,
    slot: &Slot,
    repo: &Repo,
    id: &WorktreeId,
    task: Option<&Task>,
    previous: Option<&PatchSet>,
    watch: Watch,
) -> Result<CheckedOut> {
    let cancel = watch.cancel;
    watch.stage(Stage::Sync);
    repo.fetch(cancel)?;
    let mut flow = None;
    let target = if let Some(task) = task {
        flow = targets::flow_of(ws, task)?;
        Target::of_task(ws, repo, task, flow.as_ref(), cancel)?
    } else {
        Target::of(ws, repo, None, cancel)?
    };
    let base = target.synced(Signature::Orc)?.commit;
    let needs = targets::needs(ws, repo, flow.as_ref(), cancel)?;

    let mut commit = base.clone();
    let mut extra_branch = None;
    let mut conflicts = Vec::new();
    if let Some(previous) = previous {
        match repo.apply_change(&previous.base, &previous.head, &base)? {
            Merge::Clean(tree) => {
                commit = repo.git.scratch_commit(&tree, &[&base], EARLIER_WORK)?
            }
            Merge::Conflict(files) => {
                extra_branch = Some((Branch::new(PREVIOUS_BRANCH), &previous.head));
                conflicts = files;
            }
        }
    }
    cancel.check()?;
    slot.check_out(&TreeSpec {
        repo,
        commit: &commit,
        branch: &Branch::new(format!("slate/{id}")),
        base: (&target.base, &base),
        extra: extra_branch,
        needs: &needs,
    })?;
    Ok(CheckedOut { base, conflicts })
}
