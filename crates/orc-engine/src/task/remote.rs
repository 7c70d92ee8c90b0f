//! Runs one attempt on a node of a cluster. Its output is decoded, and its `bd` calls are answered,
//! on this machine.

use std::ops::ControlFlow;

use orc_exec::agent::{Agent, AgentExit, Assignment, OutputSink};
use orc_exec::runner::nomad::Nomad;
use orc_exec::runner::order::{AttemptOrder, Attempted, Order, Outcome, TREE};
use orc_exec::tree::Snapshot;
use orc_git::{Repo, ResultCommits};
use orc_model::error::{Code, Error, Result};
use orc_model::proposal::TooLong;
use orc_model::records::{Attempt, PatchSet};
use orc_model::task_kind::TaskKind;
use orc_sys::process::End;
use orc_sys::progress::{Stage, Watch};

use super::assignment::{self, TreeFacts};
use super::attempt::{self, TreeResult, WorkerResult};
use super::context::{StartPoint, StepResult, TaskRun, access_at};
use super::ending::Ending;
use super::sync::{self, FirstCheckout};
use super::work::Work;
use crate::agents::bd::BdHandler;
use crate::agents::budget::Budget;
use crate::agents::{AgentRun, Finished};
use crate::runners::RemoteRun;
use crate::workspace::Workspace;

/// A worker that runs, or is about to run, on a node.
struct RemoteWorker<'a> {
    agent: &'a Agent,
    attempt: &'a Attempt,
    start: &'a StartPoint<'a>,
    checkout: &'a FirstCheckout,
    bd: &'a BdHandler<'a>,
}

/// Takes over the task's attempt if one is still under way on the cluster, and otherwise starts
/// one.
pub(super) fn attempt(
    run: &TaskRun,
    agent: &Agent,
    start: &StartPoint,
    earlier: Option<&PatchSet>,
    nomad: &Nomad,
) -> Result<StepResult> {
    let (ws, repo) = (run.ws, start.repo());
    let checkout = sync::first_checkout(run, start, earlier)?;
    let attempt = match ws.store.read(|db| db.remote_attempt(&run.task.id))? {
        Some(under_way) => under_way,
        None => attempt::begin(run, agent, None)?,
    };
    let mut job = RemoteRun::new(ws, nomad, attempt.id.as_str(), run.task.id.as_str())?;
    let bd = BdHandler::new(ws, run.lease, Some(&start.target.base));
    let worker = RemoteWorker {
        // An attempt that is taken over keeps its agent, whatever this run's flags say.
        agent: &Agent::named(&ws.config, &attempt.agent).unwrap_or_else(|_| agent.clone()),
        attempt: &attempt,
        start,
        checkout: &checkout,
        bd: &bd,
    };
    run.watch.stage(Stage::Work);
    // The node's answer is kept apart from the result, because its work is fetched even if
    // recording has failed.
    let mut answer = None;
    let finished = run_worker(run, &worker, &mut job, &mut answer);
    let mut answer = answer.unwrap_or_else(|| answer_without_work(start, &checkout));

    let git_ref = ws.saved_ref(attempt.id.as_str())?;
    let finished = match fetch_work(&mut job, repo, &answer, &git_ref, run.watch) {
        Ok(()) => finished,
        Err(error) => {
            answer.snapshot.kept = None;
            Err(job.with_recovery_hint(error))
        }
    };
    if let Err(error) = &finished
        && job.leave_running_after(error)
    {
        return Err(error.clone().hint(
            "its job goes on, and the next `orc run` takes it over; with `--runner local` it starts anew",
        ));
    }
    // Without a ref in this repo, the snapshot names commits that exist only on the node.
    if answer.snapshot.kept.is_none() {
        answer.snapshot = Snapshot::default();
    }

    let mut result = read_result(run, &worker, finished);
    if let Ok(result) = &mut result
        && let Some(written) = answer.proposal
    {
        result.proposal = Some(written.ok_or(TooLong));
    }
    let work = Work::new(repo, git_ref, answer.base.clone(), answer.snapshot)
        .map(|work| work.left_with(answer.unfinished));
    let tree = TreeResult {
        repo,
        base: &answer.base,
        first_commit: &answer.start,
        work,
    };
    let result = attempt::finish(run, &attempt, result, tree)?;
    job.done();
    Ok(result)
}

/// Runs the worker as `job`, and records its output. `answer` is set if the node reports how the
/// attempt ended.
fn run_worker(
    run: &TaskRun,
    worker: &RemoteWorker,
    job: &mut RemoteRun,
    answer: &mut Option<Attempted>,
) -> Result<Finished> {
    let tree = TreeFacts {
        start: Some(worker.start),
        path: TREE.into(),
        earlier: &worker.checkout.earlier,
        was_interrupted: false,
    };
    let assignment = assignment::for_worker(run, worker.attempt, &tree)?;
    let order = order(
        run,
        worker.attempt,
        worker.start,
        worker.checkout,
        &assignment,
    )?;
    let trees = worker.start.trees();
    let agent_run = AgentRun {
        agent: worker.agent,
        attempt: worker.attempt,
        assignment: &assignment,
        trees: &trees,
        used_before: Default::default(),
    };
    agent_run.record(run.ws, run.watch, |output| {
        *answer = follow(job, &order, output, worker.bd, run.watch)?;
        Ok(match answer {
            Some(answer) => AgentExit {
                end: answer.end,
                denials: answer.denials.clone(),
                has_newer_login: answer.has_newer_login,
            },
            None => AgentExit {
                end: End::Cancelled,
                denials: Vec::new(),
                has_newer_login: false,
            },
        })
    })
}

/// Returns what stands in for the answer of a node that gave none.
fn answer_without_work(start: &StartPoint, checkout: &FirstCheckout) -> Attempted {
    Attempted {
        end: End::Cancelled,
        denials: Vec::new(),
        has_newer_login: false,
        base: start.base.clone(),
        start: checkout.commit.clone(),
        snapshot: Snapshot::default(),
        unfinished: None,
        proposal: None,
    }
}

/// Returns what the worker has said. The loss of its node only interrupts the attempt, and is no
/// error.
fn read_result(
    run: &TaskRun,
    worker: &RemoteWorker,
    finished: Result<Finished>,
) -> Result<WorkerResult> {
    match finished {
        Ok(finished) => attempt::read_result(run, worker.attempt, finished, worker.bd, None),
        Err(error) if error.code == Code::NodeLost => Ok(WorkerResult {
            ending: Ending::interrupted(&error.message),
            proposal: None,
        }),
        Err(error) => Err(error),
    }
}

/// Returns what the node needs to know in order to run the attempt.
fn order(
    run: &TaskRun,
    attempt: &Attempt,
    start: &StartPoint,
    checkout: &FirstCheckout,
    assignment: &Assignment,
) -> Result<Order> {
    Ok(Order::Attempt(Box::new(AttemptOrder {
        repo: start.repo().name.clone(),
        start: checkout.commit.clone(),
        branch: run.branch(),
        base: (start.target.base.clone(), start.base.clone()),
        extra: checkout.extra_branch.clone(),
        needs: start
            .needs
            .iter()
            .map(|(needed, commit)| (needed.name.clone(), commit.clone()))
            .collect(),
        agent: attempt.agent.clone(),
        exec: match &run.task.kind {
            TaskKind::Exec(command) => Some(command.clone()),
            _ => None,
        },
        access: access_at(attempt.autonomy),
        budget_usd: Budget::of(run.ws)?.usd_left(),
        title: run.task.title.clone(),
        assignment: assignment.clone(),
    })))
}

/// Passes the job's output on until the node answers. Returns `None` if it was stopped before it
/// had anything.
fn follow(
    job: &mut RemoteRun,
    order: &Order,
    output: OutputSink,
    bd: &BdHandler,
    watch: Watch,
) -> Result<Option<Attempted>> {
    let mut asked_to_stop = false;
    let mut sink = |stream, bytes: &[u8]| {
        asked_to_stop |= output(stream, bytes).is_break();
        if asked_to_stop {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    };
    match job.run(order, &mut sink, &|args| bd.answer(args), watch)? {
        Outcome::Attempt(mut answer) => {
            // To the node, being stopped for the budget looks the same as being cancelled.
            if answer.end == End::Cancelled && asked_to_stop {
                answer.end = End::Stopped;
            }
            Ok(Some(*answer))
        }
        Outcome::Stopped => Ok(None),
        Outcome::Checks(_) | Outcome::Trial(_) => Err(Error::failed(
            Code::Node,
            "the node sent check results, but was asked for an attempt",
        )),
    }
}

/// Brings the attempt's commits, if it has any, from the node into the repo under `git_ref`.
fn fetch_work(
    job: &mut RemoteRun,
    repo: &Repo,
    answer: &Attempted,
    git_ref: &str,
    watch: Watch,
) -> Result<()> {
    let Some(kept) = &answer.snapshot.kept else {
        return Ok(());
    };
    let commits = ResultCommits {
        base: &answer.base,
        head: answer.snapshot.head.as_ref(),
        kept,
    };
    repo.unpack_result(job.collect(watch)?, commits, git_ref)
}

/// Stops the job of an attempt that will not be finished, and lists what it has done as saved work.
pub fn recall(ws: &Workspace, job: &mut RemoteRun, attempt: &Attempt, watch: Watch) -> Result<()> {
    let task = ws.store.read(|db| db.task(&attempt.task))?;
    let (Outcome::Attempt(answer), Some(repo)) = (job.recall(watch)?, &task.repo) else {
        return Ok(());
    };
    if answer.snapshot.kept.is_none() {
        return Ok(());
    }
    let repo = ws.repo(repo)?;
    let git_ref = ws.saved_ref(attempt.id.as_str())?;
    fetch_work(job, repo, &answer, &git_ref, watch)?;
    let work = Work::new(repo, git_ref, answer.base, answer.snapshot)?;
    let reason = format!("attempt {} was cut short", attempt.number);
    ws.store.write(|db| {
        if !task.state.is_stopped_or_taken() {
            return work.keep(db, &task, &reason);
        }
        if let Some(patch_set) = work.record(db, &task, Some(&attempt.id), "", &reason)? {
            db.set_latest_patch_set(&task.id, Some(&patch_set.id))?;
        }
        Ok(())
    })
}
