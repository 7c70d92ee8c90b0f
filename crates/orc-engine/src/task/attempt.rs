//! Keeps the record of an attempt, wherever its worker runs: its beginning, its end, and the patch
//! set that it left.

use std::path::Path;

use orc_exec::agent::Agent;
use orc_git::Repo;
use orc_model::config::Autonomy;
use orc_model::error::{Error, Result};
use orc_model::ignored::IgnoredFiles;
use orc_model::marker::Marker;
use orc_model::names::Oid;
use orc_model::outcome::TaskOutcome;
use orc_model::proposal::{self, Proposed};
use orc_model::records::{Attempt, Outcome, PatchSet, Role, Step};
use orc_model::task::{Reason, Status};
use orc_model::text::plain;
use orc_store::{Db, NewAttempt};
use orc_sys::process::End;

use super::context::{StepResult, TaskRun};
use super::ending::{Circumstances, Ending};
use super::work::Work;
use crate::agents::bd::BdHandler;
use crate::agents::budget::Budget;
use crate::agents::{AgentEnd, Finished, has_used_nothing};

/// How much of a proposed diff that does not apply is quoted back.
const MAX_QUOTED_DIFF: usize = 64 << 10;

/// How many characters of a result marker's `artifact` may become the body of a commit.
const MAX_ARTIFACT: usize = 4000;

/// What a worker has said.
pub(super) struct WorkerResult {
    pub ending: Ending,
    /// The diff that a read-only worker proposes.
    pub proposal: Proposed,
}

/// What a worker has left in its tree.
pub(super) struct TreeResult<'a> {
    pub repo: &'a Repo,
    /// The commit that the patch set is relative to.
    pub base: &'a Oid,
    /// What the tree showed at first: `base` with any earlier work.
    pub first_commit: &'a Oid,
    /// The saved tree, or why it could not be saved.
    pub work: Result<Work<'a>>,
}

/// Records that a worker starts. `place` is its slot and its base, which reserves the slot until
/// the work is saved.
pub(super) fn begin(run: &TaskRun, agent: &Agent, place: Option<(&Path, &Oid)>) -> Result<Attempt> {
    run.watch.cancel.check()?;
    let new = NewAttempt {
        task: run.task,
        owner: run.ws.owner()?,
        agent: &agent.name,
        role: Role::Worker,
        autonomy: run.autonomy,
        place,
    };
    run.ws.store.write(|db| {
        if !db.holds(run.lease)? {
            return Err(Error::interrupted());
        }
        db.begin_attempt(&new)
    })
}

/// Works out what a worker has said. `conversation` is the one that it was asked to resume.
pub(super) fn read_result(
    run: &TaskRun,
    attempt: &Attempt,
    finished: Finished,
    bd: &BdHandler,
    conversation: Option<&str>,
) -> Result<WorkerResult> {
    let usage = &finished.report.usage;
    if matches!(finished.end, AgentEnd::Finished(_))
        && !run.is_shell_command()
        && let Ok(agent) = Agent::named(&run.ws.config, &attempt.agent)
        && let Some(warning) = Budget::of(run.ws)?.why_not_counted(&agent, usage)
    {
        run.availability.say_once(warning, run.watch);
    }
    let ending = match finished.process {
        End::Exited(code) if run.is_shell_command() => {
            Ending::of_command(code, &finished.last_output)
        }
        _ => {
            let children = run.children()?;
            // An imported epic has children that it does not wait for.
            let awaited = run.ws.store.read(|db| db.prerequisites(&run.task.id))?;
            let known = Circumstances {
                has_no_marker: finished.report.marker.is_err(),
                says_blocked: bd.says_blocked(),
                resumed_in_vain: conversation.is_some() && has_used_nothing(usage),
                has_open_children: children.iter().any(|child| {
                    child.state.status != Status::Closed && awaited.contains(&child.id)
                }),
                children: children.into_iter().map(|child| child.id).collect(),
                last_output: finished.last_output.clone(),
            };
            Ending::of_worker(&finished.end, &known, &run.ws.config.run)
        }
    };
    let ending = blame_sandbox_if_denied(run, &finished, ending)?;
    if let Ok(Marker::Ok { artifact, .. }) = &finished.report.marker {
        // The artifact of a worker that only proposes a change may be the diff itself.
        if attempt.autonomy >= Autonomy::L2 || proposal::extract(artifact, false).is_none() {
            let artifact: String = plain(artifact.trim()).chars().take(MAX_ARTIFACT).collect();
            run.ws
                .store
                .write(|db| db.set_artifact(&attempt.id, &artifact))?;
        }
    }
    if let Ok(Marker::Ok {
        changed_tests: Some(declared),
        ..
    }) = &finished.report.marker
    {
        run.ws
            .store
            .write(|db| db.declare_changed_tests(&run.task.id, declared))?;
    }
    Ok(WorkerResult {
        ending,
        proposal: proposed_diff(&finished),
    })
}

/// Replaces an ending that blames the worker or its model, if a denial is why the worker failed.
fn blame_sandbox_if_denied(run: &TaskRun, finished: &Finished, ending: Ending) -> Result<Ending> {
    let why = match &ending.task {
        // A worker that asks has not failed, even if it asks about something that it was refused.
        Some(TaskOutcome::Held(Reason::Question, _)) => return Ok(ending),
        Some(TaskOutcome::Held(_, why)) => why.clone(),
        Some(TaskOutcome::ProviderFailed(failure)) => plain(&failure.to_string()),
        _ => return Ok(ending),
    };
    Ok(match finished.denied(run.ws, "")? {
        Some(denied) => Ending::denied(&Error::denied(&why, denied)),
        None => ending,
    })
}

/// Returns the diff in the worker's result marker, or else the one at the end of its output.
fn proposed_diff(finished: &Finished) -> Proposed {
    if let Ok(Marker::Ok {
        artifact, notes, ..
    }) = &finished.report.marker
        && let Some(diff) = [artifact, notes]
            .iter()
            .find_map(|text| proposal::extract(text, false))
    {
        return Some(diff);
    }
    proposal::extract(&finished.tail, finished.tail_is_cut)
}

/// Stores how the attempt ended and what it left. The work is stored even if `result` is an error.
pub(super) fn finish(
    run: &TaskRun,
    attempt: &Attempt,
    result: Result<WorkerResult>,
    mut tree: TreeResult,
) -> Result<StepResult> {
    let ending = result.and_then(|result| apply_proposal(run, attempt, result, &mut tree));
    let has_said_ok = matches!(&ending, Ok(ending) if ending.attempt == Outcome::Ok);
    let work = match tree.work {
        Ok(work) if has_said_ok => work.with_patch_set_if_unfinished(&run.ws.store, run.task),
        other => other,
    };
    let to_judge = run.ws.store.write(|db| {
        end(db, attempt, ending.as_ref().ok())?;
        match &work {
            Ok(work) => store_work(db, run, attempt, work, ending.as_ref().ok()),
            Err(_) => Ok(None),
        }
    })?;
    // Errors are returned only now that the attempt has ended and its work is in the store.
    let ending = ending?;
    let work = work?;
    if let Some(ignored) = work.ignored_files().headline() {
        run.watch.notice(&ignored);
    }
    if let Some(patch_set) = to_judge {
        return Ok(StepResult::PatchSet(patch_set.into()));
    }
    match ending.task {
        Some(outcome) => Ok(StepResult::Outcome(outcome)),
        None => Ok(StepResult::Outcome(outcome_of_no_change(
            run,
            &ending.summary,
            work.ignored_files(),
        )?)),
    }
}

/// Makes the diff that a read-only worker proposes into its work, and returns the ending that
/// results.
fn apply_proposal(
    run: &TaskRun,
    attempt: &Attempt,
    result: WorkerResult,
    tree: &mut TreeResult,
) -> Result<Ending> {
    let may_propose = attempt.autonomy == Autonomy::L1
        && result.ending.attempt == Outcome::Ok
        && tree.work.is_ok();
    let diff = match result.proposal {
        Some(Ok(diff)) if may_propose => diff,
        Some(Err(too_long)) if may_propose => return Ok(Ending::malformed(too_long.to_string())),
        _ => return Ok(result.ending),
    };
    let repo = tree.repo;
    let proposed = match repo.apply(tree.first_commit, &diff) {
        Ok(proposed) => proposed,
        Err(error) if error.stops_everything() => return Err(error),
        Err(error) => {
            let quoted = String::from_utf8_lossy(&diff[..diff.len().min(MAX_QUOTED_DIFF)]);
            return Ok(Ending::malformed(plain(&format!(
                "the proposed diff does not apply: {error}\n{quoted}"
            ))));
        }
    };
    if proposed != repo.git.tree_of(tree.base)? {
        let head = repo
            .git
            .scratch_commit(&proposed, &[tree.base], &run.task.title)?;
        tree.work = Work::rebased(run.ws, repo, tree.base, head);
    }
    Ok(result.ending)
}

/// Records how the attempt ended. With no ending, orc itself could not carry it through, which
/// costs the task nothing.
pub(super) fn end(db: &Db, attempt: &Attempt, ending: Option<&Ending>) -> Result<()> {
    let Some(ending) = ending else {
        return db.end_attempt(attempt, Outcome::Interrupted, "");
    };
    db.end_attempt(attempt, ending.attempt, &ending.summary)?;
    if ending.attempt == Outcome::Decomposed {
        db.renew_attempts(&attempt.task)?;
        // The children are likely to change the same files.
        db.set_next_step(&attempt.task, Step::Rework)?;
    }
    if let Some(question) = ending.question() {
        db.add_question(&attempt.task, question)?;
    }
    if ending.lost_conversation {
        db.set_session(&attempt.id, None)?;
    }
    Ok(())
}

/// Lists the work as saved. Returns its patch set if the worker said `ok` and the lease still
/// holds.
fn store_work(
    db: &Db,
    run: &TaskRun,
    attempt: &Attempt,
    work: &Work,
    ending: Option<&Ending>,
) -> Result<Option<PatchSet>> {
    let task = run.task;
    let outcome = ending.map_or(Outcome::Interrupted, |ending| ending.attempt);
    let is_ok = outcome == Outcome::Ok;
    let summary = match ending {
        Some(ending) if is_ok => &ending.summary,
        _ => "",
    };
    let reason = format!("attempt {} ended {outcome}", attempt.number);
    let patch_set = work.record(db, task, Some(&attempt.id), summary, &reason)?;
    db.mark_saved(&attempt.id)?;
    let holds_lease = db.holds(run.lease)?;
    if !holds_lease && !db.task(&task.id)?.state.is_stopped_or_taken() {
        return Ok(None);
    }
    if !is_ok {
        work.announce_stashes(db, task)?;
    }
    work.record_unfinished(db, task)?;
    if patch_set.is_some() || is_ok {
        db.set_latest_patch_set(&task.id, patch_set.as_ref().map(|patch_set| &patch_set.id))?;
    }
    if !is_ok || patch_set.is_none() {
        return Ok(None);
    }
    db.set_next_step(&task.id, Step::Check)?;
    Ok(if holds_lease { patch_set } else { None })
}

/// Decides on a worker that has said `ok` and changed nothing.
fn outcome_of_no_change(
    run: &TaskRun,
    summary: &str,
    ignored: &IgnoredFiles,
) -> Result<TaskOutcome> {
    if run.task.kind.may_change_nothing() {
        return Ok(TaskOutcome::Done("nothing to change".into()));
    }
    let children_did_the_work = run
        .children()?
        .iter()
        .any(|child| run.task.depends_on.contains(&child.id));
    if children_did_the_work {
        return Ok(TaskOutcome::Done(String::new()));
    }
    let what = ignored
        .as_only_change(&run.task.id)
        .unwrap_or_else(|| "changed nothing".into());
    let why = format!("the worker reported success and {what}\n{summary}");
    Ok(TaskOutcome::Held(Reason::NoChange, why.trim_end().into()))
}
