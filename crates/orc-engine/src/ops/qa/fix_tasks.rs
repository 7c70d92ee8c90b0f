//! Turns the failures of QA into tasks for a fixer, each once.

use orc_model::commit_message::agent_title;
use orc_model::error::Result;
use orc_model::names::RepoName;
use orc_model::records::{Flow, Scope, Task};
use orc_model::task::{DEFAULT_PRIORITY, Status, valid_title};
use orc_model::task_kind::TaskKind;
use orc_store::{Db, NewTask};

use super::{Kind, Report, Step};
use crate::workspace::Workspace;

/// The key in a task's metadata that names the failure.
const FAILURE: &str = "qa_failure";

/// Where a failure across repos may have its cause: the repos that the flow has changed, or else all of its repos.
/// The last in merge order comes first, as it uses the others.
pub(super) fn changed(ws: &Workspace, flow: &Flow) -> Result<Vec<RepoName>> {
    let mut changed = Vec::new();
    for part in flow.standing() {
        changed.extend(
            (ws.repo(&part.repo)?.tip(&part.branch)?.as_ref() != Some(&part.start))
                .then(|| part.repo.clone()),
        );
    }
    if changed.is_empty() {
        changed.extend(flow.standing().map(|part| part.repo.clone()));
    }
    changed.reverse();
    Ok(changed)
}

pub(super) fn file(
    db: &Db,
    flow: &Flow,
    report: &Report,
    suspects: &[RepoName],
) -> Result<Vec<Task>> {
    let mut filed = Vec::new();
    for step in report.steps.iter().filter(|step| !step.passed) {
        let failure = serde_json::json!([step.kind, step.repo, step.name]).to_string();
        let mut earlier = db.tasks(
            &Scope {
                flow: Some(flow.id.clone()),
                ..Scope::default()
            },
            true,
        )?;
        earlier.retain(|task| {
            task.metadata
                .get(FAILURE)
                .is_some_and(|known| *known == failure)
        });
        if let Some(open) = earlier
            .iter()
            .find(|task| task.state.status != Status::Closed)
        {
            filed.push(open.clone());
            continue;
        }
        // While the failure stays, each suspect has its turn.
        let own = step
            .repo
            .as_ref()
            .filter(|repo| flow.standing().any(|part| part.repo == **repo));
        let is_certain = own.is_some() && step.kind == Kind::Check;
        let others = suspects
            .iter()
            .filter(|repo| !is_certain && Some(*repo) != own);
        let turns: Vec<_> = own.into_iter().chain(others).collect();
        let Some(repo) = turns.iter().cycle().nth(earlier.len()) else {
            continue;
        };
        let id = db.add_task(&NewTask {
            title: valid_title(&format!(
                "Mend what QA found: {:.100}",
                agent_title(&step.name)
            ))?,
            description: description(step, report),
            priority: DEFAULT_PRIORITY,
            repo: Some((*repo).clone()),
            flow: Some(flow.id.clone()),
            metadata: [(FAILURE.into(), failure.into())].into_iter().collect(),
            kind: TaskKind::Fix {
                maybe_elsewhere: turns.len() > 1,
            },
            ..NewTask::default()
        })?;
        db.reopen_flow(&flow.id)?;
        filed.push(db.task(&id)?);
    }
    Ok(filed)
}

fn description(step: &Step, report: &Report) -> String {
    let what = match step.kind {
        Kind::Check => "A check of this repo fails on the flow's branch.".into(),
        Kind::Service => "A service does not come up.".into(),
        Kind::Across => {
            "A check across the repos fails. It runs in a folder that holds them all, with their services up.".into()
        }
        Kind::Acceptance => format!("This acceptance line does not hold: {}", step.name),
    };
    let commits: Vec<_> = report
        .commits
        .iter()
        .map(|(repo, commit)| format!("{repo} at {}", commit.short()))
        .collect();
    format!(
        "{what}\n\n{}\n\nSeen with {}.",
        step.detail,
        commits.join(", ")
    )
}
