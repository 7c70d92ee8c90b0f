//! Makes a flow's branch and worktree in every repo, or in none.

use std::path::Path;

use orc_model::error::{Error, Result};
use orc_model::names::FlowId;
use orc_model::records::Part;
use orc_store::Db;
use orc_sys::parallel;
use orc_sys::progress::Watch;

use super::errors::collect_all;
use super::naming::{OnCollision, choose_branches, choose_folder};
use super::roll_back::roll_back;
use super::survey::{Survey, refuse_duplicate_flow};
use crate::workspace::Workspace;

/// What a new flow needs besides its survey.
pub(crate) struct NewFlow<'a> {
    /// The id, if the flow got one while it was drafted.
    pub id: Option<FlowId>,
    pub on_collision: Option<OnCollision>,
    /// The plan's file, which may already be in the folder that the flow gets.
    pub plan_path: Option<&'a Path>,
}

/// Creates the surveyed flow, and returns its id.
///
/// `add_tasks` runs in the transaction that marks the flow as started, so a flow never exists
/// without its tasks. The flow is recorded as starting before any repo is changed, so that recovery
/// can undo a start that was killed.
pub(crate) fn create(
    ws: &Workspace,
    survey: &Survey,
    new: NewFlow,
    watch: Watch,
    add_tasks: impl Fn(&Db, &FlowId) -> Result<()>,
) -> Result<FlowId> {
    let mut branches = choose_branches(ws, survey, new.on_collision)?;
    let owner = ws.owner()?;
    let id = new
        .id
        .unwrap_or_else(|| FlowId::new(ulid::Ulid::generate().to_string()));
    ws.store.write(|db| {
        refuse_duplicate_flow(db, &branches.name)?;
        let folder = choose_folder(ws, db, &branches, new.plan_path)?;
        for part in &mut branches.parts {
            part.worktree = Workspace::worktree_path(&part.repo, &folder);
            db.set_base(&part.repo, &part.base)?;
        }
        let suffix = branches.suffix.as_deref();
        db.add_flow(&id, &branches.name, suffix, &folder, owner, &branches.parts)
    })?;

    if let Err(error) = complete(ws, &id, &branches.parts, watch, add_tasks) {
        roll_back(ws, &id)?;
        return Err(Error {
            message: format!("{error}\nNothing was started."),
            ..error
        });
    }
    Ok(id)
}

/// Creates the flow's branches and worktrees, then adds its tasks and marks it as started. The
/// caller rolls the flow back if this fails.
fn complete(
    ws: &Workspace,
    id: &FlowId,
    parts: &[Part],
    watch: Watch,
    add_tasks: impl Fn(&Db, &FlowId) -> Result<()>,
) -> Result<()> {
    collect_all(parallel::map(parts, |part| create_part(ws, part, watch)))?;
    ws.store.write(|db| {
        add_tasks(db, id)?;
        db.flow_started(id)
    })
}

/// Creates the flow's branch in one repo, or moves the existing branch that it adopts, and checks
/// it out in the flow's worktree.
fn create_part(ws: &Workspace, part: &Part, watch: Watch) -> Result<()> {
    watch.cancel.check()?;
    let repo = ws.register(&part.repo)?;
    match &part.adopted {
        None => repo.create_branch(&part.branch, &part.start)?,
        #[expect(
            clippy::disallowed_methods,
            reason = "the flow is starting, so its branch is no target yet"
        )]
        Some(old_tip) => repo.repoint_branch(&part.branch, old_tip, &part.start)?,
    }
    orc_sys::crash::point();
    ws.add_worktree(repo, &part.worktree, &part.branch)
}
