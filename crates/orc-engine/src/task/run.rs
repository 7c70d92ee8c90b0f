//! The path of one task, step by step.

use orc_exec::agent::Agent;
use orc_git::Repo;
use orc_model::config::Autonomy;
use orc_model::error::Result;
use orc_model::outcome::TaskOutcome;
use orc_model::records::{PatchSet, Step};
use orc_model::task::Reason;
use orc_store::Lease;
use orc_sys::progress::{Progress, Stage, Watch};

use super::context::{Author, StartPoint, StepResult, TaskRun};
use super::{earlier_work, judge, local, remote, salvage, sync};
use crate::agents::availability::Availability;
use crate::proof;
use crate::runners::{self, Runner};
use crate::targets::{self, Target};
use crate::tracker;
use crate::workspace::Workspace;

/// Takes a leased task as far as it can go without the gate.
pub fn run(
    ws: &Workspace,
    lease: &Lease,
    agent: &Agent,
    availability: &Availability,
    autonomy: Autonomy,
    watch: Watch,
) -> Result<TaskOutcome> {
    let task = &lease.task;
    if let Some(held) = tracker::claim(ws, &task.id, watch)? {
        return Ok(held);
    }
    let runs_worker = task.next_step != Step::Check;
    (watch.observer)(Progress::Started {
        id: &task.id,
        title: &task.title,
        repo: task.repo.as_ref(),
        attempt: task.attempts + u32::from(runs_worker),
    });
    let run = TaskRun {
        ws,
        lease,
        task,
        flow: targets::flow_of(ws, task)?,
        autonomy,
        author: Author::Worker,
        availability,
        watch: watch.about(task.id.as_str()),
    };
    match &task.repo {
        Some(name) => run_in_repo(&run, agent, ws.register(name)?),
        None => local::attempt_without_repo(&run, agent),
    }
}

/// Takes a task through its steps: it saves what earlier attempts have left, syncs, runs a worker,
/// and judges the patch set. Work that is finished already skips the worker, and is only rebased.
fn run_in_repo(run: &TaskRun, agent: &Agent, repo: &Repo) -> Result<TaskOutcome> {
    let ws = run.ws;
    run.watch.stage(Stage::Sync);
    for attempt in ws.store.read(|db| db.attempts(&run.task.id))? {
        if attempt.unsaved {
            salvage::salvage(ws, &attempt)?;
        }
    }
    let early_tree = sync::fetch(run, repo)?;
    let start = sync::start_point(run, repo)?;
    if let Some(held) = prove_checks(run, &start)? {
        return Ok(held);
    }
    let runner = runners::for_task(ws, run.task, run.watch)?;

    let latest = latest_patch_set(run)?;
    let without_worker = match &latest {
        Some(latest) => earlier_work::go_on_without_worker(run, latest, &start)?,
        None => None,
    };
    let result = match without_worker {
        Some(result) => result,
        None => {
            // A shell command that ran again on its own result would do its work twice.
            let earlier = if run.is_shell_command() {
                None
            } else {
                latest.as_ref()
            };
            match runner {
                Runner::Local => local::attempt(run, agent, &start, earlier, early_tree)?,
                Runner::Nomad(nomad) => remote::attempt(run, agent, &start, earlier, nomad)?,
            }
        }
    };
    match result {
        StepResult::PatchSet(patch_set) => judge::judge(run, &patch_set, &start),
        StepResult::Outcome(outcome) => Ok(outcome),
    }
}

/// Proves the repo's checks, unless that has been done. Returns the task's outcome if no worker may
/// start.
fn prove_checks(run: &TaskRun, start: &StartPoint) -> Result<Option<TaskOutcome>> {
    let (ws, repo) = (run.ws, start.repo());
    // A proposal is neither checked nor landed, so only `setup` could need the proof's hosts.
    let is_proposal = run.autonomy < Autonomy::L2;
    if is_proposal && repo.settings.setup.is_none() {
        return Ok(None);
    }
    let proof = proof::prepare(ws, repo, &start.target.base, run.watch)?;
    if is_proposal || run.task.next_step == Step::Check {
        return Ok(None);
    }
    let error = match proof.and_then(|proof| proof.problem) {
        Some(problem) => problem.error(&repo.name),
        None => match proof::require_gate_programs(ws) {
            Ok(()) => return Ok(None),
            Err(error) => error,
        },
    };
    // The scheduler has its own rules for releasing a task that waits for a denial.
    if let Some(denied) = &error.denials {
        ws.machine()?.record_denials(run.task.id.as_str(), denied)?;
        return Ok(Some(TaskOutcome::of_error(&error, Reason::Setup)));
    }
    let message = error.in_full();
    ws.store
        .write(|db| db.wait_for_proof(&run.task.id, &message))?;
    Ok(Some(TaskOutcome::Held(Reason::Setup, message)))
}

/// Returns the task's latest patch set. It reads the store again, since work may have been salvaged
/// since the task was leased.
fn latest_patch_set(run: &TaskRun) -> Result<Option<PatchSet>> {
    run.ws
        .store
        .read(|db| match db.task(&run.task.id)?.patch_set {
            Some(id) => Ok(Some(db.patch_set(&id)?)),
            None => Ok(None),
        })
}

/// Judges a patch set that an MCP client has made, exactly as a worker's is judged.
pub fn judge_client_work(
    ws: &Workspace,
    lease: &Lease,
    patch_set: &PatchSet,
    autonomy: Autonomy,
    watch: Watch,
) -> Result<TaskOutcome> {
    judge_work_of(Author::Client, ws, lease, patch_set, autonomy, watch)
}

/// Judges a patch set that the user has submitted. Autonomy limits only agents.
pub fn judge_user_work(
    ws: &Workspace,
    lease: &Lease,
    patch_set: &PatchSet,
    watch: Watch,
) -> Result<TaskOutcome> {
    judge_work_of(Author::User, ws, lease, patch_set, Autonomy::L3, watch)
}

/// Judges a patch set that was made outside a run.
fn judge_work_of(
    author: Author,
    ws: &Workspace,
    lease: &Lease,
    patch_set: &PatchSet,
    autonomy: Autonomy,
    watch: Watch,
) -> Result<TaskOutcome> {
    let task = &lease.task;
    let repo = ws.repo(&patch_set.repo)?;
    let flow = targets::flow_of(ws, task)?;
    let start = StartPoint {
        target: Target::of_task(ws, repo, task, flow.as_ref(), watch.cancel)?,
        base: patch_set.base.clone(),
        needs: targets::needs(ws, repo, flow.as_ref(), watch.cancel)?,
    };
    let run = TaskRun {
        ws,
        lease,
        task,
        flow,
        autonomy,
        author,
        availability: &Availability::default(),
        watch,
    };
    judge::judge(&run, patch_set, &start)
}
