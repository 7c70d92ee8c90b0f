//! Decides between this machine and the cluster, for a task or for a run of the checks.

use orc_exec::runner::nomad::Nomad;
use orc_git::Repo;
use orc_model::config::nomad::RunnerKind;
use orc_model::error::Result;
use orc_model::records::{Attempt, Outcome, RemoteJob, Task};
use orc_store::Db;
use orc_sys::progress::Watch;

use crate::workspace::Workspace;

#[derive(Clone, Copy)]
pub enum Runner<'a> {
    Local,
    Nomad(&'a Nomad),
}

/// A job on the cluster whose orc has died.
pub struct OrphanedJob {
    pub job: RemoteJob,
    /// `None` for a run of the checks.
    pub attempt: Option<Attempt>,
}

/// Returns the workspace's client of Nomad, which is made when it is first needed.
pub fn nomad(ws: &Workspace) -> Result<&Nomad> {
    if let Some(nomad) = ws.runners.nomad.get() {
        return Ok(nomad);
    }
    let nomad = Nomad::new(ws.machine()?)?;
    Ok(ws.runners.nomad.get_or_init(|| nomad))
}

pub fn is_remote(ws: &Workspace) -> bool {
    *ws.runners.chosen.get().unwrap_or(&ws.config.run.runner) == RunnerKind::Nomad
}

/// Applies the flag `--runner`, and refuses a cluster that does not answer before any task is held
/// for it.
pub fn choose(ws: &Workspace, flag: Option<RunnerKind>) -> Result<()> {
    if let Some(kind) = flag {
        let _ = ws.runners.chosen.set(kind);
    }
    if flag == Some(RunnerKind::Local) {
        give_up_unreachable_attempts(ws)?;
    }
    if is_remote(ws) {
        ws.sandbox()?;
        nomad(ws)?.check_connection()?;
    }
    Ok(())
}

/// Ends the attempts of a dead orc's jobs if Nomad cannot be reached, so that their tasks can go on
/// here. Should it come back, recovery saves what its jobs have done.
fn give_up_unreachable_attempts(ws: &Workspace) -> Result<()> {
    let orphans = orphaned_jobs(ws)?;
    if orphans.is_empty() || nomad(ws).and_then(Nomad::check_connection).is_ok() {
        return Ok(());
    }
    ws.store.write(|db| {
        for attempt in orphans.iter().filter_map(|orphan| orphan.attempt.as_ref()) {
            db.end_attempt(attempt, Outcome::Interrupted, "cannot connect to Nomad")?;
        }
        Ok(())
    })
}

/// Returns the cluster's jobs whose orc has died, each with the attempt that it runs, if any.
pub fn orphaned_jobs(ws: &Workspace) -> Result<Vec<OrphanedJob>> {
    let mut orphans = Vec::new();
    for job in ws.store.read(|db| db.jobs())? {
        if !ws.is_alive(&job.owner) {
            let attempt = ws.store.read(|db| db.attempt_of_job(&job))?;
            orphans.push(OrphanedJob { job, attempt });
        }
    }
    Ok(orphans)
}

/// Chooses the runner for a job on `repos`. One that cannot be mirrored keeps the job here, and the
/// user is told once.
pub fn for_repos<'a>(ws: &'a Workspace, repos: &[&Repo], watch: Watch) -> Result<Runner<'a>> {
    if !is_remote(ws) {
        return Ok(Runner::Local);
    }
    for repo in repos {
        let Some(why) = repo.why_not_mirrorable() else {
            continue;
        };
        if ws.runners.local_only_repos.lock().insert(repo.name.clone()) {
            watch.notice(&format!(
                "`{}` {why}, so its attempts and checks run on this machine",
                repo.name
            ));
        }
        return Ok(Runner::Local);
    }
    Ok(Runner::Nomad(nomad(ws)?))
}

/// Chooses the runner for a task. An attempt that is under way on the cluster is finished there in
/// any case.
pub fn for_task<'a>(ws: &'a Workspace, task: &Task, watch: Watch) -> Result<Runner<'a>> {
    let Some(name) = &task.repo else {
        return Ok(Runner::Local);
    };
    let repo = ws.repo(name)?;
    if ws.store.read(|db| db.remote_attempt(&task.id))?.is_some() {
        return Ok(Runner::Nomad(nomad(ws)?));
    }
    for_repos(ws, &with_needed(ws, repo), watch)
}

/// Tells whether the task's agent has to be installed on this machine.
pub fn runs_here(ws: &Workspace, db: &Db, task: &Task) -> Result<bool> {
    let Some(Ok(repo)) = task.repo.as_ref().map(|name| ws.repo(name)) else {
        return Ok(true);
    };
    if db.remote_attempt(&task.id)?.is_some() {
        return Ok(false);
    }
    Ok(!is_remote(ws)
        || with_needed(ws, repo)
            .iter()
            .any(|repo| repo.why_not_mirrorable().is_some()))
}

fn with_needed<'a>(ws: &'a Workspace, repo: &'a Repo) -> Vec<&'a Repo> {
    [vec![repo], ws.needed_by(repo)].concat()
}
