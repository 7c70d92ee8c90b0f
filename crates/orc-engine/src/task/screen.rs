//! Takes a patch set through the repo's hooks and the search for problems, before its checks run.

use orc_model::config::Autonomy;
use orc_model::error::Result;
use orc_model::names::Oid;
use orc_model::outcome::{Judgement, SentBack, TaskOutcome, has_attempts_left};
use orc_model::records::PatchSet;
use orc_model::task::Reason;
use orc_model::task_kind::TaskKind;
use orc_model::text::headline;

use super::context::{StartPoint, TaskRun};
use super::work::Work;
use crate::screening::hooks::Message;
use crate::screening::{Problem, hooks, message_through_hooks, problems};

const HOW_TO_CHANGE_THE_MESSAGE: &str = "To replace the message, run `git commit --amend --allow-empty -m MESSAGE` with a \
    whole message that the hook accepts. Keep any line that closes an issue.";

pub(super) struct Screened {
    /// The patch set as the hooks have left it.
    pub patch_set: PatchSet,
    /// The message that the hooks have accepted for it, if they ran.
    pub message: Option<String>,
    pub problems: Vec<Problem>,
}

impl Screened {
    fn new(patch_set: PatchSet, problems: Vec<Problem>) -> Self {
        Self {
            patch_set,
            message: None,
            problems,
        }
    }
}

/// Runs the repo's commit hooks on the patch set, and searches it for problems. The result has a
/// new patch set if `pre-commit` has rewritten files. A hook's refusal is recorded as shown, which
/// lets a person override it later.
pub(super) fn screen(
    run: &TaskRun,
    patch_set: &PatchSet,
    start: &StartPoint,
    autonomy: Autonomy,
) -> Result<Screened> {
    let repo = start.repo();
    // Nothing runs on a proposal. If a person ships one, the gate runs the hooks.
    let mut screened = if autonomy >= Autonomy::L2 && repo.may_have_commit_hooks()? {
        run_hooks(run, patch_set, start)?
    } else {
        Screened::new(patch_set.clone(), Vec::new())
    };
    if !screened.problems.is_empty() {
        let shown = Some(screened.patch_set.id.clone());
        run.ws.store.write(|db| {
            db.update_findings(&run.task.id, |findings| findings.refusal_shown = shown)
        })?;
    }
    // A refusal comes first, as it has the hook's output and must not be cut from the end of a long
    // list.
    screened
        .problems
        .extend(problems::problems(run.ws, repo, &screened.patch_set)?);
    if screened.problems.is_empty() && !run.is_for_client() {
        forget_unfinished_work(run)?;
    }
    Ok(screened)
}

/// Clears the task's record of unfinished work. Once all of that work has been brought in, a later
/// attempt is free to change it.
fn forget_unfinished_work(run: &TaskRun) -> Result<()> {
    let (store, id) = (&run.ws.store, &run.task.id);
    if store.read(|db| db.findings(id))?.unfinished.is_some() {
        store.write(|db| db.update_findings(id, |findings| findings.unfinished = None))?;
    }
    Ok(())
}

/// Runs `pre-commit` on the patch set and the message hooks on its commit message, and returns
/// their refusals as problems.
fn run_hooks(run: &TaskRun, patch_set: &PatchSet, start: &StartPoint) -> Result<Screened> {
    let context = hooks::Context::new(
        run.ws,
        &start.target,
        &patch_set.base,
        &start.needs,
        run.watch,
    );
    let mut screened = run_pre_commit(run, &context, patch_set, start)?;
    // A regression test has to fail, and is not committed until its fix is written.
    if run.task.kind == TaskKind::WriteTest {
        return Ok(Screened {
            problems: Vec::new(),
            ..screened
        });
    }
    match message_through_hooks(
        &context,
        run.task,
        &screened.patch_set,
        &screened.patch_set.head,
    )? {
        Message::Accepted(message) => screened.message = Some(message),
        Message::Refused(refusal) => screened
            .problems
            .push(Problem::of_hook(&refusal).with_advice(HOW_TO_CHANGE_THE_MESSAGE)),
    }
    Ok(screened)
}

/// Runs `pre-commit`, unless this patch set has passed it, and stores what it rewrites as a new
/// patch set. A pass is recorded, so that the gate need not run the hook again.
fn run_pre_commit(
    run: &TaskRun,
    context: &hooks::Context,
    patch_set: &PatchSet,
    start: &StartPoint,
) -> Result<Screened> {
    let (store, id) = (&run.ws.store, &run.task.id);
    if store.read(|db| db.findings(id))?.pre_commit_passed.as_ref() == Some(&patch_set.id) {
        return Ok(Screened::new(patch_set.clone(), Vec::new()));
    }
    let outcome = hooks::pre_commit(context, &patch_set.head)?;
    let problems: Vec<_> = outcome.refusals.iter().map(Problem::of_hook).collect();
    let patch_set = match outcome.rewritten {
        None => patch_set.clone(),
        // A client's patch set has to stay what its worktree holds, so the gate makes the rewrite.
        Some(_) if run.is_for_client() => return Ok(Screened::new(patch_set.clone(), problems)),
        Some(head) => replace_with_rewrite(run, patch_set, start, head)?,
    };
    if problems.is_empty() {
        let passed = Some(patch_set.id.clone());
        store.write(|db| db.update_findings(id, |findings| findings.pre_commit_passed = passed))?;
    }
    Ok(Screened::new(patch_set, problems))
}

/// Saves `head`, which has what `pre-commit` has rewritten, as the patch set that succeeds
/// `patch_set`.
fn replace_with_rewrite(
    run: &TaskRun,
    patch_set: &PatchSet,
    start: &StartPoint,
    head: Oid,
) -> Result<PatchSet> {
    let work = Work::rebased(run.ws, start.repo(), &patch_set.base, head)?;
    run.ws.store.write(|db| {
        let reason = "rewritten by the `pre-commit` hook";
        let rewritten = work.replace(db, run.lease, patch_set, reason)?;
        db.event(
            &run.task.id,
            orc_model::records::EventKind::Hook,
            &format!("{} is {}, {reason}", rewritten.id, patch_set.id),
        )?;
        Ok(rewritten)
    })
}

/// Sends the patch set back if it has a problem that no worker has been told of.
///
/// With no worker left to tell, the patch set goes on to its checks and then to a person.
pub(super) fn send_back_for_new_problems(
    run: &TaskRun,
    patch_set: &PatchSet,
    problems: &[Problem],
) -> Result<Option<TaskOutcome>> {
    if problems.is_empty() || run.is_shell_command() || run.is_for_user() {
        return Ok(None);
    }
    let id = &run.task.id;
    let (task, findings) = run
        .ws
        .store
        .read(|db| Ok((db.task(id)?, db.findings(id)?)))?;
    let mut new_problems: Vec<_> = problems::listed(problems)
        .iter()
        .map(|problem| problem.what.clone())
        .collect();
    new_problems.retain(|what| !findings.reported.contains(what));
    let has_someone_to_tell = run.is_for_client() || has_attempts_left(&task, &run.ws.config);
    if new_problems.is_empty() || !has_someone_to_tell {
        return Ok(None);
    }

    let advice = if problems.iter().any(|problem| problem.needs_person) {
        "Fix this. If the task really calls for any of it, leave that and say why; a person will then decide."
    } else {
        "Bring that work in if it is a part of the task. Otherwise finish without it; it stays saved."
    };
    let why = format!(
        "{} cannot be committed as it is:\n{}\n{advice}",
        patch_set.id,
        problems::list(problems)
    );
    Ok(Some(TaskOutcome::SentBack(SentBack {
        judgement: Judgement::by_orc(&patch_set.id, why),
        reason: Reason::Decision,
        summary: headline(&problems::report(problems)).into(),
        new_problems,
    })))
}
