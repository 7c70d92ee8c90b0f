//! Runs one attempt on a node of a cluster. Its output is decoded, and its `bd` calls are answered, on this machine.

use std::ops::ControlFlow;

use orc_exec::agent::{Agent, Assignment, OutputSink};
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
use crate::agents::AgentRun;
use crate::agents::bd::BdHandler;
use crate::agents::budget::Budget;
use crate::runners::RemoteRun;
use crate::workspace::Workspace;

/// Takes over the task's attempt if one is still under way on the cluster, and otherwise starts one.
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
    // An attempt that is taken over stays what it was, whatever this run's flags say.
    let agent = &Agent::named(&ws.config, &attempt.agent).unwrap_or_else(|_| agent.clone());
    let bd = BdHandler::new(ws, run.lease, Some(&start.target.base));

    run.watch.stage(Stage::Work);
    let tree = TreeFacts {
        start: Some(start),
        path: TREE.into(),
        earlier: &checkout.earlier,
        was_interrupted: false,
    };
    let mut answer = None;
    let finished = assignment::for_worker(run, &attempt, &tree).and_then(|assignment| {
        let order = order(run, &attempt, start, &checkout, &assignment)?;
        let trees = &start.trees();
        let agent_run = AgentRun {
            agent,
            attempt: &attempt,
            assignment: &assignment,
            trees,
            used_before: Default::default(),
        };
        agent_run.record(ws, run.watch, |output| {
            answer = follow(&mut job, &order, output, &bd, run.watch)?;
            Ok(answer.as_ref().map_or(End::Cancelled, |answer| answer.end))
        })
    });
    let answer = answer.unwrap_or_else(|| Attempted {
        end: End::Cancelled,
        base: start.base.clone(),
        start: checkout.commit.clone(),
        snapshot: Snapshot::default(),
        unfinished: None,
        proposal: None,
    });

    let git_ref = ws.saved_ref(attempt.id.as_str())?;
    let fetched = fetch_work(&mut job, repo, &answer, &git_ref, run.watch)
        .map_err(|error| job.with_recovery_hint(error));
    if let Some(error) = fetched.as_ref().err().or(finished.as_ref().err())
        && job.leave_running_after(error)
    {
        return Err(error.clone().hint(
            "its job goes on, and the next `orc run` takes it over; with `--runner local` it starts anew",
        ));
    }
    let has_work = fetched.is_ok() && answer.snapshot.kept.is_some();
    let snapshot = if has_work {
        answer.snapshot
    } else {
        Snapshot::default()
    };
    let result = match fetched {
        Ok(()) => {
            finished.and_then(|finished| attempt::read_result(run, &attempt, finished, &bd, None))
        }
        Err(error) => Err(error),
    };
    let result = match (result, answer.proposal) {
        (Err(lost), _) if lost.code == Code::NodeLost => Ok(WorkerResult {
            ending: Ending::interrupted(&lost.message),
            proposal: None,
        }),
        (Ok(result), Some(written)) => Ok(WorkerResult {
            proposal: Some(written.ok_or(TooLong)),
            ..result
        }),
        (result, _) => result,
    };
    let work = Work::new(repo, git_ref, answer.base.clone(), snapshot)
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

/// Passes the job's output on until the node answers. Returns `None` if it was stopped before it had anything.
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
        Outcome::Checks(_) => Err(Error::failed(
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
    ws.store.write(|db| work.keep(db, &task, &reason))
}
