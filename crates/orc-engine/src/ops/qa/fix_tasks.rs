//! Adds a fixer's task for each failure of QA, unless the failure has an open one already.

use orc_model::commit_message::agent_title;
use orc_model::error::Result;
use orc_model::names::RepoName;
use orc_model::records::{Flow, Scope, Task};
use orc_model::task::{DEFAULT_PRIORITY, Status, valid_title};
use orc_model::task_kind::TaskKind;
use orc_store::{Db, NewTask};

use super::report::{Kind, Report, Step};
use crate::workspace::Workspace;

/// The key in a task's metadata that identifies the failure.
const FAILURE_KEY: &str = "qa_failure";

/// Returns the repos that may cause a failure across repos: those that the flow has changed, or
/// else all of its repos.
///
/// The last in merge order comes first, as it uses the others.
pub(super) fn suspect_repos(ws: &Workspace, flow: &Flow) -> Result<Vec<RepoName>> {
    let mut suspects = Vec::new();
    for part in flow.remaining_parts() {
        let tip = ws.repo(&part.repo)?.tip(&part.branch)?;
        if tip.as_ref() != Some(&part.start) {
            suspects.push(part.repo.clone());
        }
    }
    if suspects.is_empty() {
        suspects = flow
            .remaining_parts()
            .map(|part| part.repo.clone())
            .collect();
    }
    suspects.reverse();
    Ok(suspects)
}

/// Returns the open task of each failed step, after adding those that are missing.
pub(super) fn add_for_failures(
    db: &Db,
    flow: &Flow,
    report: &Report,
    suspects: &[RepoName],
) -> Result<Vec<Task>> {
    let scope = Scope {
        flow: Some(flow.id.clone()),
        ..Scope::default()
    };
    let mut tasks = Vec::new();
    for step in report.failed_steps() {
        let failure = serde_json::json!([step.kind, step.repo, step.name]).to_string();
        let mut earlier = db.all_tasks(&scope)?;
        earlier.retain(|task| {
            task.metadata
                .get(FAILURE_KEY)
                .is_some_and(|known| *known == failure)
        });
        if let Some(open) = earlier
            .iter()
            .find(|task| task.state.status != Status::Closed)
        {
            tasks.push(open.clone());
            continue;
        }
        let candidates = repos_to_try(flow, step, suspects);
        if candidates.is_empty() {
            continue;
        }
        // As long as the failure stays, each new task goes to the next repo.
        let repo = candidates[earlier.len() % candidates.len()];
        let id = db.add_task(&NewTask {
            title: valid_title(&format!(
                "Fix what QA found: {:.100}",
                agent_title(&step.name)
            ))?,
            description: description(step, report),
            priority: DEFAULT_PRIORITY,
            repo: Some(repo.clone()),
            flow: Some(flow.id.clone()),
            metadata: [(FAILURE_KEY.into(), failure.into())].into_iter().collect(),
            kind: TaskKind::Fix {
                maybe_elsewhere: candidates.len() > 1,
            },
            ..NewTask::default()
        })?;
        db.reopen_flow(&flow.id)?;
        tasks.push(db.task(&id)?);
    }
    Ok(tasks)
}

/// Returns the repos in which the step's failure may have its cause, the most likely first.
fn repos_to_try<'a>(flow: &Flow, step: &'a Step, suspects: &'a [RepoName]) -> Vec<&'a RepoName> {
    let mut repos = Vec::new();
    if let Some(own) = &step.repo
        && flow.remaining_parts().any(|part| part.repo == *own)
    {
        if step.kind == Kind::Check {
            return vec![own];
        }
        repos.push(own);
    }
    for suspect in suspects {
        if !repos.contains(&suspect) {
            repos.push(suspect);
        }
    }
    repos
}

/// Returns the description of a fixer's task: what has failed, its output, and at which commits.
fn description(step: &Step, report: &Report) -> String {
    let summary = match step.kind {
        Kind::Check => "A check of this repo fails on the flow's branch.".into(),
        Kind::Service => "A service does not come up.".into(),
        Kind::Across => {
            "A check across the repos fails. It runs in a folder that holds them all, with their services up.".into()
        }
        Kind::Acceptance => format!("This acceptance line does not hold: {}", step.name),
    };
    let commits: Vec<String> = report
        .commits
        .iter()
        .map(|(repo, commit)| format!("{repo} at {}", commit.short()))
        .collect();
    format!(
        "{summary}\n\n{}\n\nSeen with {}.",
        step.detail,
        commits.join(", ")
    )
}
