//! Says where a worktree's work is after the gate, and what is left to do before the base holds it.

use orc_model::error::Result;
use orc_model::names::{Branch, Oid, PatchSetId, WorktreeId};
use orc_model::records::{Flow, Part, Scope, Worktree, WorktreeStatus};
use orc_model::task::Status;
use orc_model::text::count;
use orc_store::Db;
use schemars::JsonSchema;
use serde::Serialize;

use super::Client;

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

impl Client {
    pub(super) fn destination(&self, id: &WorktreeId, patch_set: &PatchSetId) -> Result<Merged> {
        self.ws.store.read(|db| {
            let worktree = db.worktree(id)?;
            let mut landed_on = db.move_that_landed(patch_set)?.map(|step| step.branch);
            let mut next_step = None;
            if db.progress_of(id)? == WorktreeStatus::OnBranch
                && let Some(flow) = db.task(&worktree.task)?.flow
                && let flow = db.flow(&flow)?
                && let Some(part) = flow.part(&worktree.repo)
            {
                landed_on = Some(part.branch.clone());
                next_step = Some(self.way_to_base(db, &flow, part)?);
            }
            Ok(Merged {
                worktree,
                commit: db.landed_as(patch_set)?,
                landed_on,
                next_step,
            })
        })
    }

    fn way_to_base(&self, db: &Db, flow: &Flow, part: &Part) -> Result<String> {
        let place = format!(
            "the work is on the branch `{}`, and `{}` does not have it yet",
            part.branch, part.base
        );
        if part.cleaned {
            return Ok(format!(
                "{place}; the flow was given up, and `orc restore` lists its work"
            ));
        }
        let counts = db.count_tasks(&Scope {
            flow: Some(flow.id.clone()),
            ..Scope::default()
        })?;
        let open: u32 = counts
            .iter()
            .filter(|(status, _)| **status != Status::Closed)
            .map(|(_, count)| count)
            .sum();
        let first = if open > 0 {
            format!(
                "the flow still has {} open, after which ",
                count(open as usize, "task")
            )
        } else {
            String::new()
        };
        let name = &flow.branch;
        let step = match self.ws.way_to_land(flow) {
            "ship" => format!(
                "`orc ship {name}` to open its pull request, and `orc land {name}` to merge that"
            ),
            command => format!("`orc {command} {name}`"),
        };
        Ok(format!("{place}; {first}the user has to run {step}"))
    }
}
