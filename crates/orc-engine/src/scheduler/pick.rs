//! Picks the next ready task and its agent, and takes a lease on it.

use std::collections::HashSet;

use orc_exec::agent::Agent;
use orc_model::error::Result;
use orc_model::names::{Owner, TaskId};
use orc_model::records::{Scope, Step, Task};
use orc_model::task_kind::TaskKind;
use orc_store::{Db, Lease};

use super::options::Options;
use crate::runners;
use crate::workspace::Workspace;

/// Leases the most urgent ready task in `scope` to `owner`, or returns `None` if there is none.
///
/// `busy` are the tasks that still have a thread. One that has just been sent back is ready before
/// its thread has ended, and is passed over until then.
pub(super) fn lease_next_task(
    ws: &Workspace,
    scope: &Scope,
    options: &Options,
    owner: &Owner,
    busy: &HashSet<&TaskId>,
) -> Result<Option<(Lease, Agent)>> {
    // With nothing ready, there is no need for the store's write lock.
    if ws.store.read(|db| next_task(db, scope, busy))?.is_none() {
        return Ok(None);
    }
    ws.store.write(|db| {
        let Some(task) = next_task(db, scope, busy)? else {
            return Ok(None);
        };
        let agent = agent_for(ws, db, options, &task)?;
        Ok(Some((db.lease(&task.id, owner)?, agent)))
    })
}

fn next_task(db: &Db, scope: &Scope, busy: &HashSet<&TaskId>) -> Result<Option<Task>> {
    let ready = db.ready(scope, Some(busy.len() as u32 + 1))?;
    Ok(ready.into_iter().find(|task| !busy.contains(&task.id)))
}

/// Returns the task's own agent, or else that of `--agent`, or else the one that is configured for
/// its role.
///
/// Fails if the agent would have to start on this machine and is not installed.
fn agent_for(ws: &Workspace, db: &Db, options: &Options, task: &Task) -> Result<Agent> {
    if let TaskKind::Exec(command) = &task.kind {
        return Ok(Agent::shell(command));
    }
    let chosen = task.agent.as_deref().or(options.agent.as_deref());
    let name = chosen.unwrap_or(ws.config.agent_for(task.kind.role()));
    let starts_here = task.next_step != Step::Check && runners::runs_here(ws, db, task)?;
    if starts_here {
        Agent::installed(&ws.config, ws.host(), ws.root(), name)
    } else {
        Agent::named(&ws.config, name)
    }
}
