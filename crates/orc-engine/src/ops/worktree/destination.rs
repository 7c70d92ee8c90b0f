//! Says where a worktree's work is after the gate, and what is left to do before the base holds it.

use orc_model::error::Result;
use orc_model::names::{Branch, Oid, PatchSetId, WorktreeId};
use orc_model::records::{Flow, Part, Scope, Worktree, WorktreeStatus};
use orc_model::task::Status;
use orc_model::text::count;
use orc_store::Db;
use schemars::JsonSchema;
use serde::Serialize;

use crate::workspace::Workspace;

#[derive(Debug, Serialize, JsonSchema)]
pub struct Merged {
    #[serde(flatten)]
    pub worktree: Worktree,
    /// Null if the target had the change already.
    pub commit: Option<Oid>,
    /// The local branch that the gate put the work on. Null if that is the base and it had the change already.
    pub landed_on: Option<Branch>,
    /// What is left to do before the base holds the work. Null once the status is `merged`.
    pub next_step: Option<String>,
}

/// Returns the worktree, with the branch and commit that the patch set has landed as, if it has.
pub(super) fn locate_work(
    ws: &Workspace,
    id: &WorktreeId,
    patch_set: &PatchSetId,
) -> Result<Merged> {
    ws.store.read(|db| {
        let worktree = db.worktree(id)?;
        let mut landed_on = db.move_that_landed(patch_set)?.map(|step| step.branch);
        let mut next_step = None;
        if db.progress_of(id)? == WorktreeStatus::OnBranch
            && let Some(flow_id) = db.task(&worktree.task)?.flow
        {
            let flow = db.flow(&flow_id)?;
            if let Some(part) = flow.part(&worktree.repo) {
                landed_on = Some(part.branch.clone());
                next_step = Some(steps_to_base(ws, db, &flow, part)?);
            }
        }
        Ok(Merged {
            worktree,
            commit: db.landed_as(patch_set)?,
            landed_on,
            next_step,
        })
    })
}

/// Says what has to happen before work on a flow's branch reaches the base.
fn steps_to_base(ws: &Workspace, db: &Db, flow: &Flow, part: &Part) -> Result<String> {
    let mut text = format!(
        "the work is on the branch `{}`, and `{}` does not have it yet; ",
        part.branch, part.base
    );
    if part.cleaned {
        return Ok(text + "the flow was given up, and `orc restore` lists its work");
    }
    let scope = Scope {
        flow: Some(flow.id.clone()),
        ..Scope::default()
    };
    let mut counts = db.count_tasks(&scope)?;
    counts.remove(&Status::Closed);
    let unfinished: u32 = counts.values().sum();
    if unfinished > 0 {
        let tasks = count(unfinished as usize, "task");
        text.push_str(&format!("the flow still has {tasks} open, after which "));
    }
    let name = &flow.branch;
    let commands = match ws.next_landing_command(flow) {
        "ship" => format!(
            "`orc ship {name}` to open its pull request, and `orc land {name}` to merge that"
        ),
        command => format!("`orc {command} {name}`"),
    };
    Ok(format!("{text}the user has to run {commands}"))
}
