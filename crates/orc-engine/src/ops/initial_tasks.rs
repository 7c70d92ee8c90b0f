//! Writes the tasks of a flow that has no plan: one for a fault, or one for each repo of a fan-out.

use orc_model::error::Result;
use orc_model::names::RepoName;
use orc_model::records::Phase;
use orc_model::task::{DEFAULT_PRIORITY, valid_title};
use orc_model::task_kind::TaskKind;
use orc_model::text::headline;
use orc_store::{Db, FlowRequest, NewTask, Purpose};

const FAN_OUT_NOTE: &str =
    "Several repos get this task. If this one needs no change, change nothing and end with `ok`.";

/// Adds the tasks that `request` implies, and moves its checkpoint. Runs in the transaction that
/// starts the flow.
pub(super) fn add_first_tasks(db: &Db, request: &FlowRequest) -> Result<()> {
    db.adopt_consulted(request)?;
    if request.purpose != Purpose::Flow {
        for repo in &request.repos {
            let task = task_for_repo(request, repo)?;
            db.add_task(&task)?;
            db.set_title(&request.id, &task.title)?;
        }
    }
    let next_phase = match request.purpose {
        // A fan-out skips QA, since the gate runs the same checks when it lands.
        Purpose::FanOut => Phase::Ship,
        _ => Phase::Qa,
    };
    db.advance_to_phase(&request.id, next_phase)
}

/// Returns the task that carries out `request` in one repo.
pub(super) fn task_for_repo(request: &FlowRequest, repo: &RepoName) -> Result<NewTask> {
    let goal = &request.goal;
    let mut title = headline(goal).to_owned();
    let description;
    let kind;
    if let Some(diagnosis) = &request.diagnosis {
        title = format!("Fix: {title}");
        description = format!("{goal}\n\n### Diagnosis\n\n{diagnosis}");
        kind = TaskKind::WriteTest;
    } else if let Some(command) = &request.exec {
        if title.is_empty() {
            title = format!("Run {}", headline(command));
        }
        description = command.clone();
        kind = TaskKind::Exec(command.clone());
    } else {
        description = format!("{goal}\n\n{FAN_OUT_NOTE}");
        kind = TaskKind::FanOut;
    }
    Ok(NewTask {
        title: valid_title(&format!("{title:.100}"))?,
        description,
        kind,
        repo: Some(repo.clone()),
        flow: Some(request.id.clone()),
        priority: DEFAULT_PRIORITY,
        ..NewTask::default()
    })
}
