//! Undoes one task that has landed, on the branch where its work is now.

use orc_git::Repo;
use orc_model::config::Landing;
use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, Oid, RepoName, TaskId, sanitize};
use orc_model::records::{Flow, FlowStatus, Part, Task};
use orc_model::suggest;
use orc_model::task::Resolution;
use orc_store::{Db, Move, MoveState, TaskRevert};
use orc_sys::progress::Watch;
use serde::Serialize;

use super::guards::refuse_long_text;
use super::list::show;
use super::take::fetch_or_say_why_not;
use crate::flows;
use crate::gate::{self, Revert, RevertOutcome};
use crate::targets::{self, Target};
use crate::workspace::Workspace;

/// How often the revert is built again when its branch has moved during the checks.
const MAX_ROUNDS: usize = 5;

#[derive(Debug, Default)]
pub struct RevertRequest {
    /// Whether the task is to be done again.
    pub reopen: bool,
    pub reason: String,
    /// Lets a push publish the commits of the local base that orc did not land.
    pub with_local_commits: bool,
}

#[derive(Debug, Serialize)]
pub struct Reverted {
    #[serde(flatten)]
    pub task: Task,
    /// The branch that the task's change was taken off.
    pub branch: Branch,
    /// The commit of the revert, or `None` if the branch had lost the change already.
    pub commit: Option<Oid>,
    pub pushed: bool,
    /// Whether the branch is a flow's, so that the base changes only when that flow lands.
    pub on_flow_branch: bool,
    /// The tasks that depend on this one and have landed. They stay.
    pub landed_dependents: Vec<TaskId>,
}

/// How a task has landed.
struct TaskLanding {
    repo: RepoName,
    step: Move,
    commit: Oid,
}

/// Reverts the task through the gate. If that fails, neither the branch nor the task changes.
pub fn revert(
    ws: &Workspace,
    id: &TaskId,
    request: &RevertRequest,
    watch: Watch,
) -> Result<Reverted> {
    refuse_long_text("the reason", request.reason.len())?;
    let landing = landing_of(ws, &show(ws, id)?)?;
    ws.require_config()?;
    let repo = ws.repo(&landing.repo)?;
    fetch_or_say_why_not(repo, watch)?;
    let watch = watch.about(id.as_str());
    for _ in 0..MAX_ROUNDS {
        let result = ws.with_current_config(|ws| try_revert(ws, id, request, watch));
        watch.over();
        match result {
            Ok(Some(reverted)) => return Ok(reverted),
            Ok(None) => repo.refetch(watch.cancel)?,
            Err(error) => return Err(with_dependents(ws, id, error)?),
        };
    }
    let message = format!("task {id} was not reverted, because its branch keeps moving");
    Err(Error::failed(Code::TargetMoving, message).hint("run the command again"))
}

/// Builds, checks and lands the revert once. Returns `None` if something has moved in the meantime.
fn try_revert(
    ws: &Workspace,
    id: &TaskId,
    request: &RevertRequest,
    watch: Watch,
) -> Result<Option<Reverted>> {
    let task = show(ws, id)?;
    let landing = landing_of(ws, &task)?;
    let repo = ws.repo(&landing.repo)?;
    let own_flow = targets::flow_of(ws, &task)?;
    let own_part = own_flow
        .as_ref()
        .and_then(|flow| Some((flow, flow.part(&repo.name)?)));

    // `flow` is the flow whose branch gets the revert. Without one, `base` gets it.
    let (mut flow, mut pushed_with) = (None, None);
    let mut base = landing.step.branch.clone();
    if let Some((own, part)) = own_part {
        base = part.base.clone();
        let flow_moves = ws.store.read(|db| db.moves_of_flow(&own.id))?;
        if has_reached_base(repo, own, part, &landing, &flow_moves)? {
            pushed_with = own_part.filter(|_| was_pushed(&landing, &flow_moves));
        } else if part.cleaned {
            let message = format!(
                "task {id} has only reached flow `{}`, which was given up, so there is nothing to revert",
                own.branch
            );
            return Err(Error::usage(Code::FlowGone, message));
        } else {
            flow = Some(own.clone());
        }
    }
    if flow.is_none() && repo.settings.landing == Landing::Pr {
        flow = Some(flow_for_pull_request(ws, repo, id, watch)?);
        pushed_with = None;
    }
    let target = match &flow {
        Some(flow) => Target::of(ws, repo, Some(flow), watch.cancel)?,
        None => Target::on_base(repo, &base),
    };
    if pushed_with.is_some() {
        // What is pushed has to be built on the remote's branch as it is now.
        repo.fetch(watch.cancel)?;
    }

    let is_other_base = flow.is_none() && base != targets::base(ws, repo, watch.cancel)?;
    let is_current = |db: &Db| is_unchanged(db, &task, own_flow.as_ref(), &repo.name);
    let revert = Revert {
        task: &task,
        commit: &landing.commit,
        reason: &request.reason,
        target: target.clone(),
        flow: flow.as_ref(),
        pushed_with,
        with_local_commits: request.with_local_commits,
        record: TaskRevert {
            task: id.clone(),
            reopens: request.reopen,
            author: ws.host().user(),
            note: note_for_next_worker(&landing.commit, &request.reason),
            next_flow: flow.as_ref().map(|flow| flow.id.clone()),
            next_base: is_other_base.then_some(base),
        },
        is_current: &is_current,
    };
    let RevertOutcome::Made { commit, pushed } = gate::revert_task(ws, &revert, watch)? else {
        return Ok(None);
    };
    if !pushed
        && commit.is_some()
        && let Some((remote_branch, remote_tip)) = repo.upstream(&target.branch)?
        && repo.has_in_history(&remote_tip, &landing.commit)?
    {
        watch.notice(&format!(
            "`{remote_branch}` still has the change of {id}, until `{}` is pushed",
            target.branch
        ));
    }
    Ok(Some(Reverted {
        task: show(ws, id)?,
        branch: target.branch,
        commit,
        pushed,
        on_flow_branch: flow.is_some(),
        landed_dependents: landed_dependents(ws, id)?,
    }))
}

/// Returns how the task has landed, or fails with the reason why there is nothing to revert.
fn landing_of(ws: &Workspace, task: &Task) -> Result<TaskLanding> {
    let id = &task.id;
    if task.state.commit_reverted {
        let message = format!("task {id} has been reverted already");
        return Err(Error::usage(Code::NotLanded, message)
            .hint(format!("run `orc task retry {id}` to have it done again")));
    }
    if task.state.resolution == Some(Resolution::Reverted) {
        let message = format!("task {id} has been reverted already, with its flow");
        return Err(Error::usage(Code::NotLanded, message)
            .hint("to keep the rest of the flow, land it again, and then revert this task"));
    }
    if task.state.has_landed()
        && let Some(patch_set) = &task.patch_set
        && let Some(step) = ws.store.read(|db| db.move_that_landed(patch_set))?
        && let Some(patch) = step.patches.iter().find(|it| it.patch_set == *patch_set)
    {
        return Ok(TaskLanding {
            repo: step.repo.clone(),
            commit: patch.commit.clone(),
            step,
        });
    }
    let message = if ws.store.read(|db| db.was_task_reverted(id))? {
        format!("task {id} has been reverted already, and has not landed again")
    } else {
        format!("cannot revert task {id}, because it has not landed")
    };
    Err(Error::usage(Code::NotLanded, message).hint(format!("see `orc task show {id}`")))
}

/// Returns the moves that have landed the task's flow in its repo since the task itself landed.
fn later_landings<'a>(
    landing: &'a TaskLanding,
    flow_moves: &'a [Move],
) -> impl Iterator<Item = &'a Move> {
    flow_moves.iter().filter(|step| {
        step.repo == landing.repo
            && step.id > landing.step.id
            && step.state == MoveState::Made
            && !step.reverts
    })
}

/// Returns whether the task's work has gone from its flow's branch to the base.
fn has_reached_base(
    repo: &Repo,
    flow: &Flow,
    part: &Part,
    landing: &TaskLanding,
    flow_moves: &[Move],
) -> Result<bool> {
    if landing.step.branch == part.base || flow.status == FlowStatus::Completed {
        return Ok(true);
    }
    // The merge of one pull request of a stack need not have brought this task along.
    if later_landings(landing, flow_moves).any(|step| step.pull.is_none()) {
        return Ok(true);
    }
    match &part.landed {
        Some(landed) => repo.has_in_history(landed, &landing.commit),
        None => Ok(false),
    }
}

fn was_pushed(landing: &TaskLanding, flow_moves: &[Move]) -> bool {
    later_landings(landing, flow_moves).any(|step| step.is_push && step.pull.is_none())
}

/// Returns a flow for the revert, in a repo whose base takes only pull requests.
fn flow_for_pull_request(ws: &Workspace, repo: &Repo, id: &TaskId, watch: Watch) -> Result<Flow> {
    let name = sanitize(id.as_str()).replace('.', "-");
    let branch = Branch::new(format!("orc/revert-{name}"));
    let flow = flows::flow_without_tasks(ws, repo, &branch, watch)?;
    let flow = ws.store.read(|db| db.flow(&flow))?;
    watch.notice(&format!(
        "the base takes only pull requests, so the revert goes on the flow `{}`",
        flow.branch
    ));
    Ok(flow)
}

/// Returns whether the task has still landed with the same work, and its flow has neither landed nor
/// been cleaned up since it was read.
fn is_unchanged(db: &Db, task: &Task, flow: Option<&Flow>, repo: &RepoName) -> Result<bool> {
    let now = db.task(&task.id)?;
    if now.state != task.state || now.patch_set != task.patch_set {
        return Ok(false);
    }
    let Some(flow) = flow else {
        return Ok(true);
    };
    let progress = |flow: &Flow| {
        flow.part(repo)
            .map(|part| (part.landed.clone(), part.cleaned))
    };
    Ok(progress(&db.flow(&flow.id)?) == progress(flow))
}

fn note_for_next_worker(commit: &Oid, reason: &str) -> String {
    let reverted = format!("This task landed as {}, which was reverted", commit.short());
    if reason.trim().is_empty() {
        return reverted;
    }
    format!("{reverted}: {reason}")
}

fn landed_dependents(ws: &Workspace, id: &TaskId) -> Result<Vec<TaskId>> {
    ws.store.read(|db| {
        let mut landed = Vec::new();
        for dependent in db.dependents(id)? {
            let task = db.task(&dependent)?;
            if task.depends_on.contains(id) && task.state.resolution == Some(Resolution::Landed) {
                landed.push(dependent);
            }
        }
        Ok(landed)
    })
}

/// Adds to a conflict or a failed check which landed tasks depend on the task, as they are the
/// likely cause.
fn with_dependents(ws: &Workspace, id: &TaskId, error: Error) -> Result<Error> {
    let dependents = landed_dependents(ws, id)?;
    if dependents.is_empty() || !matches!(error.code, Code::Conflict | Code::Checks) {
        return Ok(error);
    }
    let message = format!(
        "{error}\nThese tasks depend on {id} and have landed: {}",
        suggest::quoted(&dependents)
    );
    Ok(Error { message, ..error })
}
