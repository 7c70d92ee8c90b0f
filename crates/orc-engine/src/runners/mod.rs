//! Where attempts and checks run: on this machine, or as jobs of a cluster.
//!
//! All that is particular to Nomad is in [`nomad`]: submitting a job, finding where it listens, and removing it.

mod remote_run;

use std::ops::ControlFlow;

use orc_exec::bd_channel::Reply;
use orc_exec::checks::Subject;
pub(crate) use orc_exec::runner::nomad::Nomad;
pub(crate) use orc_exec::runner::order::{AttemptOrder, Attempted, Order, Outcome, TREE};
use orc_git::Repo;
use orc_model::config::nomad::RunnerKind;
use orc_model::error::{Code, Error, Result};
use orc_model::records;
use orc_model::records::{Attempt, CheckResult, PatchSet, RemoteJob, Task};
use orc_model::task::Status;
use orc_sys::files;
use orc_sys::progress::Watch;

pub(crate) use self::remote_run::RemoteRun;
use crate::task;
use crate::task::{StartPoint, TaskRun};
use crate::workspace::Workspace;

pub(crate) trait Runner {
    /// Runs a worker. Gives its patch set when that is ready to be judged, and otherwise settles the task.
    fn attempt(
        &self,
        leased: &TaskRun,
        ground: &StartPoint,
        previous: Option<&PatchSet>,
    ) -> Result<Option<PatchSet>>;

    /// Runs checks once, up to the first failure. `key` stands for all that their result depends on.
    fn checks(
        &self,
        ws: &Workspace,
        subject: &Subject,
        key: &str,
        watch: Watch,
    ) -> Result<Vec<CheckResult>>;
}

struct Local;

impl Runner for Local {
    fn attempt(
        &self,
        leased: &TaskRun,
        ground: &StartPoint,
        previous: Option<&PatchSet>,
    ) -> Result<Option<PatchSet>> {
        leased.attempt_here(ground, previous)
    }

    fn checks(
        &self,
        ws: &Workspace,
        subject: &Subject,
        _: &str,
        watch: Watch,
    ) -> Result<Vec<CheckResult>> {
        orc_exec::checks::run_here(ws.machine()?, subject, watch)
    }
}

impl Runner for Nomad {
    fn attempt(
        &self,
        leased: &TaskRun,
        ground: &StartPoint,
        previous: Option<&PatchSet>,
    ) -> Result<Option<PatchSet>> {
        leased.attempt_on(self, ground, previous)
    }

    fn checks(
        &self,
        ws: &Workspace,
        subject: &Subject,
        key: &str,
        watch: Watch,
    ) -> Result<Vec<CheckResult>> {
        let mut show = |_, line: &[u8]| {
            watch.output(&String::from_utf8_lossy(line));
            ControlFlow::Continue(())
        };
        loop {
            let mut errand = RemoteRun::new(ws, self, key, key)?;
            let checked = match errand.run(
                &Order::checks(subject),
                &mut show,
                &|_| Reply::failure(String::new()),
                watch,
            ) {
                Ok(Outcome::Checks(checked)) => checked,
                Ok(Outcome::Stopped) => return Err(Error::interrupted()),
                Ok(Outcome::Attempt(_)) => {
                    return Err(Error::failed(
                        Code::Node,
                        "the node has answered another question",
                    ));
                }
                Err(lost) if lost.code == Code::NodeLost => {
                    watch.notice(&format!("{lost}; checking again"));
                    continue;
                }
                Err(error) => return Err(watch.cancel.check().err().unwrap_or(error)),
            };
            errand.done();
            let keep = |(result, output): (CheckResult, String)| {
                let log = orc_exec::machine::log_path(format!("check-{}", ulid::Ulid::generate()));
                files::write(&ws.store.dir().join(&log), output)
                    .map(|()| CheckResult { log, ..result })
            };
            return checked.into_iter().map(keep).collect();
        }
    }
}

fn nomad(ws: &Workspace) -> Result<&Nomad> {
    if let Some(nomad) = ws.runners.nomad.get() {
        return Ok(nomad);
    }
    let nomad = Nomad::new(ws.machine()?)?;
    Ok(ws.runners.nomad.get_or_init(|| nomad))
}

pub(crate) fn is_remote(ws: &Workspace) -> bool {
    *ws.runners.chosen.get().unwrap_or(&ws.config.run.runner) == RunnerKind::Nomad
}

/// Takes a flag's choice, and refuses a cluster that does not answer before any task is held for it.
pub(crate) fn choose(ws: &Workspace, kind: Option<RunnerKind>) -> Result<()> {
    kind.into_iter()
        .for_each(|kind| _ = ws.runners.chosen.set(kind));
    // The way on when a cluster is gone. Should it come back, the sweep saves what its jobs have done.
    let left = if kind == Some(RunnerKind::Local) {
        orphans(ws)?
    } else {
        Vec::new()
    };
    if !left.is_empty() && nomad(ws).and_then(Nomad::greet).is_err() {
        let mut attempts = left.iter().flat_map(|(_, attempt)| attempt);
        ws.store.write(|db| {
            attempts.try_for_each(|it| {
                db.end_attempt(it, records::Outcome::Interrupted, "Nomad is out of reach")
            })
        })?;
    }
    if is_remote(ws) {
        ws.sandbox().and_then(|_| nomad(ws)?.greet())
    } else {
        Ok(())
    }
}

/// A repo that cannot be mirrored stays on this machine, and the user is told once.
pub(crate) fn for_repos<'a>(
    ws: &'a Workspace,
    repos: &[&Repo],
    watch: Watch,
) -> Result<&'a dyn Runner> {
    if !is_remote(ws) {
        return Ok(&Local);
    }
    let Some((repo, why)) = repos
        .iter()
        .find_map(|repo| Some((repo, repo.why_not_mirrorable()?)))
    else {
        return Ok(nomad(ws)?);
    };
    if ws.runners.kept_here.lock().insert(repo.name.clone()) {
        watch.notice(&format!(
            "`{}` {why}, so its attempts and checks run on this machine",
            repo.name
        ));
    }
    Ok(&Local)
}

/// An attempt that is under way on a cluster is finished there, whatever has been chosen since.
pub(crate) fn for_task<'a>(ws: &'a Workspace, task: &Task, watch: Watch) -> Result<&'a dyn Runner> {
    let Some(repo) = task.repo.as_ref().map(|name| ws.repo(name)).transpose()? else {
        return Ok(&Local);
    };
    match ws.store.read(|db| db.remote_attempt(&task.id))? {
        Some(_) => Ok(nomad(ws)?),
        None => for_repos(ws, &[vec![repo], ws.needed_by(repo)].concat(), watch),
    }
}

/// Whether the task's agent has to be installed on this machine.
pub(crate) fn runs_here(ws: &Workspace, db: &orc_store::Db, task: &Task) -> Result<bool> {
    let Some(repo) = task.repo.as_ref().and_then(|name| ws.repo(name).ok()) else {
        return Ok(true);
    };
    let stays = || {
        ws.needed_by(repo)
            .into_iter()
            .chain([repo])
            .any(|repo| repo.why_not_mirrorable().is_some())
    };
    Ok(db.remote_attempt(&task.id)?.is_none() && (!is_remote(ws) || stays()))
}

/// The jobs of dead processes, each with its attempt if it is for one.
fn orphans(ws: &Workspace) -> Result<Vec<(RemoteJob, Option<Attempt>)>> {
    let jobs = ws
        .store
        .read(|db| db.jobs())?
        .into_iter()
        .filter(|job| !ws.is_alive(&job.owner));
    jobs.map(|job| {
        ws.store
            .read(|db| Ok((job.clone(), db.attempt_of_job(&job)?)))
    })
    .collect()
}

/// Purges the orphans that nobody will take over, which are all but the attempts that are still wanted. Their work
/// is fetched first.
pub(crate) fn sweep(ws: &Workspace, watch: Watch) -> Result<()> {
    for (job, attempt) in orphans(ws)? {
        let task = attempt
            .as_ref()
            .map(|attempt| ws.store.read(|db| db.task(&attempt.task)))
            .transpose()?;
        if task.is_some_and(|task| task.state.status != Status::Closed)
            && attempt.as_ref().is_some_and(|it| it.outcome.is_none())
        {
            continue;
        }
        nomad(ws)?.greet()?;
        let mut errand = RemoteRun::new(ws, nomad(ws)?, &job.purpose, &job.purpose)?;
        let Some(attempt) = attempt else { continue };
        match task::recall(ws, &mut errand, &attempt, watch) {
            Err(error) if errand.leave_for(&error) => return Err(error),
            // Its result is stored, and only the purge was left.
            Err(_)
                if attempt
                    .outcome
                    .is_some_and(|outcome| outcome != records::Outcome::Interrupted) => {}
            Err(error) => watch.notice(&format!(
                "the work of {} could not be fetched: {error}",
                attempt.task
            )),
            Ok(()) => errand.done(),
        }
        ws.store.write(|db| {
            db.end_attempt(
                &attempt,
                records::Outcome::Interrupted,
                "its task has closed",
            )
        })?;
    }
    Ok(())
}
