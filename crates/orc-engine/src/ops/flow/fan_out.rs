//! Tracks the result of a fan-out in each repo, and updates its tasks when the command is run
//! again.

use std::collections::BTreeMap;

use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, RepoName};
use orc_model::records::{Outcome, Phase, Scope, Step, Task};
use orc_model::suggest::quoted;
use orc_model::task::{Change, Resolution, Status};
use orc_model::task_kind::TaskKind;
use orc_store::{Db, FlowRequest, NewTask};

use super::driver::FlowDriver;
use crate::ops::initial_tasks::task_for_repo;
use crate::ops::task::refuse_while_landing;

/// The result of a fan-out in one repo. If the repo has several tasks, the greatest result counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum RepoResult {
    LeftOut,
    Unchanged,
    Open,
    Changed,
}

fn scope_of(request: &FlowRequest) -> Scope {
    Scope {
        flow: Some(request.id.clone()),
        ..Scope::default()
    }
}

/// Returns what the fan-out has come to in each repo. Of several tasks in one repo, the greatest
/// `RepoResult` counts.
pub(super) fn results_by_repo(
    db: &Db,
    request: &FlowRequest,
) -> Result<BTreeMap<RepoName, RepoResult>> {
    let mut results = BTreeMap::new();
    for task in db.all_tasks(&scope_of(request))? {
        let Some(repo) = task.repo else { continue };
        let last_outcome = db
            .attempts(&task.id)?
            .pop()
            .and_then(|attempt| attempt.outcome);
        let needed_no_change = last_outcome == Some(Outcome::Ok) && task.patch_set.is_none();
        let result = match task.state.resolution {
            Some(Resolution::Landed) => RepoResult::Changed,
            Some(Resolution::Done) if needed_no_change => RepoResult::Unchanged,
            Some(_) => RepoResult::LeftOut,
            None => RepoResult::Open,
        };
        let greatest = results.entry(repo).or_insert(result);
        *greatest = result.max(*greatest);
    }
    Ok(results)
}

impl FlowDriver<'_> {
    /// Runs the fan-out again in the `chosen` repos. The work that is on the branches stays.
    ///
    /// Unfinished tasks get the new prompt or command, and those of repos that are no longer chosen
    /// are closed. A chosen repo gets a new task if it was left out, or if a different prompt or
    /// command left it unchanged.
    pub(super) fn fan_out_again(
        &mut self,
        goal: String,
        exec: Option<String>,
        chosen: Vec<RepoName>,
    ) -> Result<()> {
        let request = &mut self.request;
        let is_different = request.exec != exec || (exec.is_none() && request.goal != goal);
        request.goal = goal;
        request.exec = exec;
        if request.checkpoint <= Phase::Start {
            request.repos = chosen;
            return Ok(());
        }
        if let Some(new) = chosen.iter().find(|repo| !request.repos.contains(repo)) {
            let message = format!("`{new}` is not part of `{}`", request.branch);
            return Err(Error::usage(Code::RepoNotInFlow, message)
                .hint("give it a fan-out of its own, with another --branch"));
        }
        self.ws.store.write(|db| {
            let flow = db.flow(&request.id)?;
            let mut results = results_by_repo(db, request)?;
            results.retain(|repo, _| flow.remaining_parts().any(|part| part.repo == *repo));
            refuse_changes_outside(&chosen, &results, &flow.branch)?;
            let mut tasks_to_run = update_unfinished_tasks(db, request, &chosen)?;
            for (repo, result) in &results {
                let needs_task = *result == RepoResult::LeftOut
                    || (*result == RepoResult::Unchanged && is_different);
                if needs_task && flow.is_live() && chosen.contains(repo) {
                    db.add_task(&task_for_repo(request, repo)?)?;
                    tasks_to_run += 1;
                }
            }
            if is_different && tasks_to_run == 0 {
                return Err(nowhere_to_run(&flow.branch));
            }
            db.put_flow_request(request)
        })
    }
}

/// Fails if a repo that is not chosen has changes, since they would be shipped with the rest.
fn refuse_changes_outside(
    chosen: &[RepoName],
    results: &BTreeMap<RepoName, RepoResult>,
    name: &Branch,
) -> Result<()> {
    let outside: Vec<&RepoName> = results
        .iter()
        .filter(|(repo, result)| **result == RepoResult::Changed && !chosen.contains(repo))
        .map(|(repo, _)| repo)
        .collect();
    if outside.is_empty() {
        return Ok(());
    }
    let message = format!(
        "`{name}` also has changes in {}, which would go out too",
        quoted(outside)
    );
    Err(Error::usage(Code::HasChanges, message).hint(format!(
        "choose those too, as nothing runs in them again; or start over with `orc cleanup {name} --force`"
    )))
}

/// Rewrites or closes the fan-out's unfinished tasks. Returns how many of them will run again.
fn update_unfinished_tasks(db: &Db, request: &FlowRequest, chosen: &[RepoName]) -> Result<usize> {
    let mut rewritten = 0;
    for task in db.unfinished_tasks(&scope_of(request))? {
        let Some(repo) = &task.repo else { continue };
        if !matches!(task.kind, TaskKind::FanOut | TaskKind::Exec(_)) {
            continue;
        }
        if !chosen.contains(repo) {
            refuse_while_landing(db, &task)?;
            db.close_unwanted(&task.id, "left out of the fan-out")?;
        } else if matches!(task.state.status, Status::Open | Status::Blocked) {
            rewrite_task(db, &task, &task_for_repo(request, repo)?)?;
            rewritten += 1;
        }
    }
    Ok(rewritten)
}

/// Gives a task the new prompt or command. One that waits for a person is retried, with its full
/// number of attempts.
fn rewrite_task(db: &Db, task: &Task, new: &NewTask) -> Result<()> {
    db.rewrite_task(&task.id, new)?;
    db.set_kind(&task.id, &new.kind)?;
    if task.state.attention.is_some() {
        db.set_next_step(&task.id, Step::Rework)?;
        db.renew_attempts(&task.id)?;
        db.change(&task.id, &Change::Retry, "the fan-out was run again")?;
    }
    Ok(())
}

fn nowhere_to_run(name: &Branch) -> Error {
    let message = format!(
        "there is nothing to run, because each chosen repo has its result on `{name}` already"
    );
    Error::usage(Code::FlowExists, message).hint(format!(
        "use another --branch, or start over with `orc cleanup {name} --force`"
    ))
}
