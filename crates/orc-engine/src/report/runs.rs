//! Records when a run starts and why it ends, so that a report can say so later.

use orc_model::error::{Code, Error, Result};
use orc_model::names::Owner;
use orc_model::records::{Pause, RunState};
use orc_store::Db;

use crate::agents::availability::Wait;
use crate::workspace::Workspace;

/// Records that this process has begun to work on tasks.
pub fn record_start(ws: &Workspace, keeps_watching: bool) -> Result<()> {
    end_dead_runs(ws)?;
    let (owner, pid) = (ws.owner()?, std::process::id());
    ws.store
        .write(|db| db.start_run(owner, pid, keeps_watching, &orc_store::now()))
}

/// Records that this process's run waits for an agent, or that it no longer does. It writes only a
/// change, because each write wakes the run.
pub fn record_pause(ws: &Workspace, wait: Option<&Wait>) -> Result<()> {
    let owner = ws.owner()?;
    let pause = wait.map(|wait| Pause {
        until: format!("{:.3}", wait.until),
        why: wait.why.clone(),
    });
    if ws.store.read(|db| db.pause_of_run(owner))? == pause {
        return Ok(());
    }
    ws.store
        .write(|db| db.set_pause_of_run(owner, pause.as_ref()))
}

/// Records the end of this process's run. `stopped` is why its agents could not go on.
pub fn record_end(ws: &Workspace, stopped: Option<&Error>, is_interrupted: bool) {
    let state = match stopped {
        Some(error) if error.code == Code::Budget => RunState::Budget,
        Some(_) => RunState::Stopped,
        None if is_interrupted => RunState::Interrupted,
        None => RunState::Finished,
    };
    write_if_possible(ws, |db, owner| db.end_run(owner, state, stopped));
}

/// Records that `error` has ended this process's run, even if that was before its start or after
/// its end had been recorded.
pub fn record_failure(ws: &Workspace, started_at: &str, error: &Error) {
    let state = RunState::after(error);
    let cause = (state != RunState::Interrupted).then_some(error);
    write_if_possible(ws, |db, owner| {
        db.start_run(owner, std::process::id(), false, started_at)?;
        db.end_run(owner, state, cause)
    });
}

/// Writes to the store, unless there is none. A failure is ignored, because it must not hide the
/// result of the run. The run then counts as one that has died.
fn write_if_possible(ws: &Workspace, write: impl FnOnce(&Db, &Owner) -> Result<()>) {
    if ws.store.exists()
        && let Ok(owner) = ws.owner()
    {
        let _ = ws.store.write(|db| write(db, owner));
    }
}

/// Marks the runs as dead whose processes are gone without having recorded an end.
pub fn end_dead_runs(ws: &Workspace) -> Result<()> {
    for owner in ws.store.read(|db| db.owners_of_unended_runs())? {
        if !ws.is_alive(&owner) {
            ws.store
                .write(|db| db.end_run(&owner, RunState::Died, None))?;
        }
    }
    Ok(())
}
