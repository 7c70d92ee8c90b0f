//! Releases the tasks that wait for something that the sandbox has refused.

use orc_model::error::Result;
use orc_model::records::{Scope, Step, Task};
use orc_model::sandbox::{Denial, DenialKind};
use orc_model::task::{Change, Reason};
use orc_store::Db;
use orc_sys::sandbox::expand;

use crate::denials;
use crate::workspace::Workspace;

/// Which of the waiting tasks are released.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Release {
    /// Those for which the configuration now allows something.
    Allowed,
    /// Also those that can be tried again without paying an agent, since the code or the commands
    /// may have changed in place of the sandbox.
    AllowedOrFree,
}

/// Lets the chosen tasks continue from their saved work, and returns them.
pub fn release_denied(ws: &Workspace, scope: &Scope, which: Release) -> Result<Vec<Task>> {
    let mut chosen = Vec::new();
    for id in ws.store.read(|db| db.held_for(Reason::Denied, scope))? {
        let Some(denied) = ws.store.read(|db| db.task(&id))?.denied else {
            continue;
        };
        let mut denials = denied.denials.iter();
        if let Some(allowed) = denials.find(|denial| is_granted(ws, denial)) {
            chosen.push((id, format!("the sandbox now allows {allowed}")));
        } else if which == Release::AllowedOrFree && !denied.is_agent {
            chosen.push((id, format!("{} is tried again", denied.job)));
        }
    }
    let mut released = Vec::new();
    for (id, why) in chosen {
        released.extend(ws.store.write(|db| release(db, &db.task(&id)?, &why))?);
    }
    Ok(released)
}

/// Tells whether a job would now get what was denied. A path may also have left `sandbox.hidden`,
/// and a variable may have been set for the agent.
fn is_granted(ws: &Workspace, denial: &Denial) -> bool {
    if denials::is_allowed(ws, denial) {
        return true;
    }
    match denial.kind {
        DenialKind::Read => {
            let rules = ws.sandbox().ok().and_then(|sandbox| sandbox.rules());
            let path = expand(ws.host(), ws.root(), &denial.name).filter(|path| path.exists());
            rules
                .zip(path)
                .is_some_and(|(rules, path)| rules.may_read(&path))
        }
        DenialKind::Variable => {
            let mut agents = ws.config.agents.values();
            agents.any(|agent| agent.env.contains_key(&denial.name))
        }
        _ => false,
    }
}

/// Releases a task that still waits. Work that was approved goes straight back to the gate.
fn release(db: &Db, task: &Task, why: &str) -> Result<Option<Task>> {
    if task.state.reason() != Some(Reason::Denied) {
        return Ok(None);
    }
    let is_approved = match &task.patch_set {
        Some(id) if task.next_step == Step::Check => db.shipped(id)?.is_some(),
        _ => false,
    };
    let change = if is_approved {
        Change::Ship
    } else {
        Change::Release
    };
    let was_worker =
        task.next_step != Step::Check && task.denied.as_ref().is_some_and(|it| it.is_agent);
    if was_worker {
        // A worker that resumes its conversation would otherwise believe that it is still refused.
        db.note(&task.id, "orc", why)?;
    }
    Ok(Some(db.change(&task.id, &change, why)?))
}
