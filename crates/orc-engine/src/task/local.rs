//! Runs one attempt on this machine.

use orc_exec::agent::{Agent, written_proposal};
use orc_exec::checks;
use orc_exec::tree::{Purpose, Slot, TreeSpec};
use orc_model::agent::Usage;
use orc_model::error::{Error, Result};
use orc_model::names::Oid;
use orc_model::outcome::TaskOutcome;
use orc_model::prompt::Earlier;
use orc_model::records::{Attempt, Outcome, PatchSet};
use orc_sys::files;
use orc_sys::process::Program;
use orc_sys::progress::Stage;

use super::assignment::{self, TreeFacts};
use super::attempt::{self, TreeResult, WorkerResult};
use super::context::{StartPoint, StepResult, TaskRun, access_at};
use super::sync::{self, EarlyTree, FirstCheckout};
use super::work::Work;
use crate::agents::bd::BdHandler;
use crate::agents::{AgentRun, LocalJob};

/// A worker that is about to start in a slot.
struct Worker<'a> {
    agent: &'a Agent,
    attempt: &'a Attempt,
    slot: &'a Slot,
    tree: TreeFacts<'a>,
    /// The attempt that ran in the same slot until it was interrupted or asked a question.
    interrupted: Option<Attempt>,
}

/// Prepares a tree with the task's `earlier` work, runs the worker there, and saves what it leaves,
/// however it ends. An attempt that was interrupted or has asked a question goes on in its own tree
/// where that is possible.
pub(super) fn attempt(
    run: &TaskRun,
    agent: &Agent,
    start: &StartPoint,
    earlier: Option<&PatchSet>,
    early_tree: Option<EarlyTree>,
) -> Result<StepResult> {
    let (ws, repo) = (run.ws, start.repo());
    let interrupted = if run.is_shell_command() {
        None
    } else {
        ws.store.read(|db| db.interrupted_attempt(&run.task.id))?
    };
    let (slot, checked_out) = match early_tree {
        Some(early) => (early.slot, Some(early.commit)),
        None => (take_slot(run, start, interrupted.as_ref())?, None),
    };
    let checkout = sync::first_checkout(run, start, earlier)?;
    if !reopen(&slot, start, interrupted.as_ref())? {
        // An early tree shows the bare target.
        let checked_out = if earlier.is_none() { checked_out } else { None };
        prepare_tree(run, &slot, start, &checkout, checked_out)?;
    }
    let interrupted = match interrupted {
        Some(last) if holds_state_of(run, &slot, &last)? => Some(last),
        _ => None,
    };

    let attempt = attempt::begin(run, agent, Some((slot.path(), &start.base)))?;
    slot.assign(&attempt.id)?;
    let tree = TreeFacts {
        start: Some(start),
        path: slot.tree(&repo.name).display().to_string(),
        earlier: &checkout.earlier,
        was_interrupted: was_interrupted(interrupted.as_ref()),
    };
    let worker = Worker {
        agent,
        attempt: &attempt,
        slot: &slot,
        tree,
        interrupted,
    };
    let program = slot.program(repo, Vec::new(), access_at(run.autonomy));
    let mut result = program.and_then(|program| run_worker(run, &worker, program));

    let work = Work::snapshot(ws, &slot, repo, &attempt, &run.task.title);
    if let Ok(result) = &mut result
        && let Some(written) = written_proposal(&slot)
    {
        result.proposal = Some(written);
    }
    attempt::finish(
        run,
        &attempt,
        result,
        TreeResult {
            repo,
            base: &start.base,
            first_commit: &checkout.commit,
            work,
        },
    )
}

/// Takes a slot for the worker. Some agents find their history by directory, so an interrupted
/// attempt goes on in its own slot if that is free.
fn take_slot(run: &TaskRun, start: &StartPoint, interrupted: Option<&Attempt>) -> Result<Slot> {
    let machine = run.ws.machine()?;
    if let Some(last) = interrupted
        && let Some(path) = last.slot.as_deref()
    {
        let slot = Slot::take(machine, &start.repo().name, Purpose::Work, Some(path))?;
        if holds_state_of(run, &slot, last)? {
            return Ok(slot);
        }
    }
    Slot::take_near(machine, start.repo(), Purpose::Work, &start.base)
}

/// Tells whether `attempt` was the last to run in `slot`. A slot is free for others while its task
/// is closed, and then has another task's conversation, and perhaps its unsaved work.
fn holds_state_of(run: &TaskRun, slot: &Slot, attempt: &Attempt) -> Result<bool> {
    Ok(attempt.slot.as_deref() == Some(slot.path())
        && !run.ws.store.read(|db| db.is_slot_reused(&attempt.id))?)
}

/// Tells whether the attempt that is continued was cut off, and did not stop by itself to ask.
fn was_interrupted(continued: Option<&Attempt>) -> bool {
    continued.is_some_and(|last| last.outcome == Some(Outcome::Interrupted))
}

/// Readies the tree that an interrupted attempt left, and tells whether that was possible.
fn reopen(slot: &Slot, start: &StartPoint, interrupted: Option<&Attempt>) -> Result<bool> {
    match interrupted {
        Some(last) if last.base.as_ref() == Some(&start.base) => {
            slot.reopen(&last.id, start.repo(), &start.needs)
        }
        _ => Ok(false),
    }
}

/// Checks the tree out and runs `setup`. `checked_out` is the commit that the slot shows already.
fn prepare_tree(
    run: &TaskRun,
    slot: &Slot,
    start: &StartPoint,
    checkout: &FirstCheckout,
    checked_out: Option<Oid>,
) -> Result<()> {
    if checked_out.as_ref() != Some(&start.base) || checkout.extra_branch.is_some() {
        slot.check_out(&TreeSpec {
            repo: start.repo(),
            commit: &checkout.commit,
            branch: &run.branch(),
            base: (&start.target.base, &start.base),
            extra: checkout
                .extra_branch
                .as_ref()
                .map(|(name, commit)| (name.clone(), commit)),
            needs: &start.needs,
        })?;
    }
    run.watch.stage(Stage::Setup);
    match checks::set_up(run.ws.machine()?, slot, start.repo(), run.watch)? {
        Some(failed) => Err(crate::denials::explain(&run.ws.store, failed.setup_error())),
        None => Ok(()),
    }
}

/// Runs a task that has no repo, and so nothing to land. Its folder is kept, since what is in it
/// exists nowhere else.
pub(super) fn attempt_without_repo(run: &TaskRun, agent: &Agent) -> Result<TaskOutcome> {
    let (ws, id) = (run.ws, &run.task.id);
    let (slot, program) = Slot::scratch(ws.machine()?, id, access_at(run.autonomy))?;
    let folder = program.cwd.clone();
    let interrupted = ws.store.read(|db| db.interrupted_attempt(id))?;
    let attempt = attempt::begin(run, agent, None)?;
    let tree = TreeFacts {
        start: None,
        path: folder.display().to_string(),
        earlier: &Earlier::None,
        was_interrupted: was_interrupted(interrupted.as_ref()),
    };
    let result = run_worker(
        run,
        &Worker {
            agent,
            attempt: &attempt,
            slot: &slot,
            tree,
            interrupted,
        },
        program,
    );
    ws.store.write(|db| {
        if !files::children(&folder).is_empty() {
            db.note(
                id,
                "orc",
                &format!("the worker's files are in {}", folder.display()),
            )?;
        }
        attempt::end(
            db,
            &attempt,
            result.as_ref().ok().map(|result| &result.ending),
        )
    })?;
    Ok(result?
        .ending
        .task
        .unwrap_or(TaskOutcome::Done(String::new())))
}

/// Runs the agent as `program`, answers its `bd` calls, and returns what it has said. It resumes
/// the conversation of the attempt that it continues, if that had the same agent.
fn run_worker(run: &TaskRun, worker: &Worker, program: Program) -> Result<WorkerResult> {
    let ws = run.ws;
    let assignment = assignment::for_worker(run, worker.attempt, &worker.tree)?;
    let continued = worker
        .interrupted
        .as_ref()
        .filter(|last| last.agent == worker.attempt.agent);
    let conversation = continued.and_then(|last| last.session.as_deref());
    let used_before = match conversation {
        Some(id) => ws.store.write(|db| {
            let used = db.usage_of_session(&run.task.id, id)?;
            db.set_session(&worker.attempt.id, Some(id))?;
            Ok(used)
        })?,
        None => Usage::default(),
    };
    let bd = BdHandler::new(
        ws,
        run.lease,
        worker.tree.start.map(|start| &start.target.base),
    );

    run.watch.stage(Stage::Work);
    let agent_run = AgentRun {
        agent: worker.agent,
        attempt: worker.attempt,
        assignment: &assignment,
        trees: &worker.tree.start.map(StartPoint::trees).unwrap_or_default(),
        used_before,
    };
    let job = LocalJob {
        slot: worker.slot,
        program,
        bd: &|args| bd.answer(args),
        continues: continued.is_some(),
        conversation,
    };
    let finished = agent_run.run_here(ws, job, run.watch)?;
    let result = attempt::read_result(run, worker.attempt, finished, &bd, conversation)?;
    // A full disk is no fault of the task, and the next worker would fare no better.
    if matches!(result.ending.task, Some(TaskOutcome::Held(..)))
        && files::is_full(worker.slot.path())
    {
        return Err(Error::disk_full(format!(
            "the worker of {} ran out of space",
            run.task.id
        )));
    }
    Ok(result)
}
