//! Changes what a task says, and where and by whom it is done.

use orc_exec::agent::Agent;
use orc_model::error::{Code, Error, Result};
use orc_model::names::{FlowId, RepoName, TaskId};
use orc_model::records::{EventKind, Step, Task};
use orc_model::task::{Status, valid_title};
use orc_model::task_kind::TaskKind;
use orc_store::{Db, NewTask};
use schemars::JsonSchema;
use serde::Serialize;

use super::add::check_text_and_priority;
use super::guards::{refuse_client_task, refuse_landed, refuse_while_landing, require_flow_branch};
use super::list::show;
use crate::workspace::{RepoChoice, Workspace};

/// The arguments of `orc task edit`. A field that is `None` stays as it is, and `Some(None)` clears
/// one.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Edit {
    pub title: Option<String>,
    pub description: Option<String>,
    pub acceptance: Option<Vec<String>>,
    pub priority: Option<u8>,
    pub repo: Option<Option<RepoName>>,
    pub flow: Option<Option<String>>,
    pub depends_on: Option<Vec<TaskId>>,
    pub agent: Option<Option<String>>,
    pub changes_tests: Option<bool>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Edited {
    #[serde(flatten)]
    pub task: Task,
    /// What follows from the edit that the task does not show.
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::ops) enum Editor {
    Person,
    /// An MCP client, which may go on to do the task itself.
    Client,
}

pub fn edit(ws: &Workspace, id: &TaskId, edit: &Edit) -> Result<Edited> {
    edit_as(ws, id, edit, Editor::Person)
}

/// Makes all of the edit, or none of it.
pub(in crate::ops) fn edit_as(
    ws: &Workspace,
    id: &TaskId,
    edit: &Edit,
    editor: Editor,
) -> Result<Edited> {
    show(ws, id)?;
    if *edit == Edit::default() {
        let message = format!("nothing was given to change in task {id}");
        return Err(Error::usage(Code::Usage, message).hint("give a new title, or another field"));
    }
    if let Some(Some(agent)) = &edit.agent {
        Agent::named(&ws.config, agent)?;
    }
    let repo = match &edit.repo {
        Some(Some(name)) => Some(ws.choose(&RepoChoice::Named(vec![name.clone()]))?.pop()),
        cleared_or_unchanged => cleared_or_unchanged.clone(),
    };
    if let Some(Some(repo)) = &repo {
        ws.register(repo)?;
    }
    let flow = match &edit.flow {
        Some(Some(name)) => Some(Some(ws.flow(Some(name))?.id)),
        Some(None) => Some(None),
        None => None,
    };
    ws.store.write(|db| {
        let old = db.task(id)?;
        refuse_landed(&old)?;
        refuse_while_landing(db, &old)?;
        let mut new = with_fields(&old, edit)?;
        place(db, &mut new, repo, flow)?;
        if editor == Editor::Client {
            refuse_weakening(&old, &new)?;
        }
        refuse_too_late(db, &old, &new)?;
        save(db, &old, &new)?;
        Ok(Edited {
            task: db.task(id)?,
            warnings: warnings(db, &old, &new)?,
        })
    })
}

/// Returns the task with every edit but those of its repo and its flow.
fn with_fields(old: &Task, edit: &Edit) -> Result<Task> {
    let mut new = old.clone();
    if let Some(title) = &edit.title {
        new.title = valid_title(title)?;
    }
    new.description = edit.description.clone().unwrap_or(new.description);
    new.acceptance = edit.acceptance.clone().unwrap_or(new.acceptance);
    new.priority = edit.priority.unwrap_or(new.priority);
    new.depends_on = edit.depends_on.clone().unwrap_or(new.depends_on);
    new.agent = edit.agent.clone().unwrap_or(new.agent);
    new.changes_tests = edit.changes_tests.unwrap_or(new.changes_tests);
    if changes_request(old, &new) || edit.priority.is_some() {
        check_text_and_priority(&new.description, &new.acceptance, new.priority)?;
    }
    Ok(new)
}

/// Sets the repo and the flow that are given. A task with no repo gets the only repo of its new flow.
fn place(
    db: &Db,
    task: &mut Task,
    repo: Option<Option<RepoName>>,
    flow: Option<Option<FlowId>>,
) -> Result<()> {
    if repo.is_none() && flow.is_none() {
        return Ok(());
    }
    let needs_repo = repo.is_none() && task.repo.is_none();
    task.repo = repo.unwrap_or(task.repo.take());
    task.flow = flow.unwrap_or(task.flow.take());
    let Some(id) = &task.flow else {
        return Ok(());
    };
    let flow = db.flow(id)?;
    if needs_repo && let [only_part] = flow.parts.as_slice() {
        task.repo = Some(only_part.repo.clone());
    }
    require_flow_branch(&flow, task.repo.as_ref())
}

/// Tells whether the edit asks for other work than before.
fn changes_request(old: &Task, new: &Task) -> bool {
    old.description != new.description || old.acceptance != new.acceptance
}

fn moves(old: &Task, new: &Task) -> bool {
    old.repo != new.repo || old.flow != new.flow
}

/// Fails if the edit takes away anything that the task's work is judged by.
fn refuse_weakening(old: &Task, new: &Task) -> Result<()> {
    let keeps_everything = new.title == old.title
        && new.description.starts_with(&old.description)
        && old.acceptance.iter().all(|it| new.acceptance.contains(it))
        && old.depends_on.iter().all(|it| new.depends_on.contains(it));
    if keeps_everything {
        return Ok(());
    }
    let message = format!(
        "only a reviewer may change the title of task {}, or take away from what it asks for",
        old.id
    );
    Err(Error::usage(Code::NotPermitted, message).hint(
        "keep the description, the criteria and the dependencies and add to them, or ask the user to run `orc task edit`",
    ))
}

/// Fails if the work that is under way would ignore the edit, or if the task cannot move.
fn refuse_too_late(db: &Db, old: &Task, new: &Task) -> Result<()> {
    let id = &old.id;
    let status = old.state.status;
    let refuse = |why: String, hint: String| {
        let message = format!("cannot make that edit to task {id}, because {why}");
        Err(Error::usage(Code::WrongState, message).hint(hint))
    };
    if !changes_request(old, new) && !moves(old, new) {
        return Ok(());
    }
    refuse_client_task(db, old)?;
    if matches!(status, Status::InProgress | Status::Queued) && !old.is_taken {
        return refuse(
            format!("it is {status}, and its work would land without the edit"),
            format!("run `orc task stop {id}`, which keeps the work; then edit it and retry it"),
        );
    }
    if !moves(old, new) {
        return Ok(());
    }
    if old.slice.is_some() {
        return refuse(
            "its plan says where it is done".into(),
            "move the slice in the plan, then run `orc resume`".into(),
        );
    }
    if old.kind != TaskKind::Implement {
        return refuse(
            "orc has added it for its flow and its repo".into(),
            "close it, and add another with `orc task add`".into(),
        );
    }
    if old.is_taken {
        return refuse(
            "you have taken it".into(),
            format!("hand it back with `orc task retry {id}` first"),
        );
    }
    if old.repo == new.repo {
        return Ok(());
    }
    if status == Status::Review {
        return refuse(
            "its work in the present repo waits for a decision".into(),
            format!("run `orc task close {id}`, which keeps the work; then edit it and retry it"),
        );
    }
    let attempts = db.attempts(id)?;
    if attempts.iter().any(|it| it.unsaved || it.outcome.is_none()) {
        return refuse(
            "the work of its last attempt has not been saved yet".into(),
            "run `orc restore`, which saves it, and try again".into(),
        );
    }
    Ok(())
}

/// Writes what differs between `old` and `new`.
fn save(db: &Db, old: &Task, new: &Task) -> Result<()> {
    let id = &old.id;
    if old.slice.is_some() {
        db.remember_planned_text(old)?;
    }
    db.rewrite_task(
        id,
        &NewTask {
            title: new.title.clone(),
            description: new.description.clone(),
            acceptance: new.acceptance.clone(),
            touchpoints: new.touchpoints.clone(),
            agent: new.agent.clone(),
            priority: new.priority,
            changes_tests: new.changes_tests,
            ..NewTask::default()
        },
    )?;
    // Work that was finished for the old text needs a worker again.
    if changes_request(old, new) {
        db.require_worker_for_rework(id)?;
        if old.next_step == Step::Check {
            db.set_next_step(id, Step::Rework)?;
        }
    }
    if moves(old, new) {
        save_place(db, old, new)?;
    }
    for prerequisite in &old.depends_on {
        if !new.depends_on.contains(prerequisite) {
            db.remove_edge(id, prerequisite)?;
        }
    }
    for prerequisite in &new.depends_on {
        if !old.depends_on.contains(prerequisite) {
            db.task(prerequisite)?;
            db.add_edge(id, prerequisite)?;
        }
    }
    db.refuse_cycles([id.clone()])
}

/// Moves the task. Its work goes along to another flow, but stays behind in another repo.
fn save_place(db: &Db, old: &Task, new: &Task) -> Result<()> {
    let id = &old.id;
    let is_same_repo = old.repo == new.repo;
    let base = if is_same_repo {
        old.base.as_ref()
    } else {
        None
    };
    db.move_task(old, new.repo.as_ref(), new.flow.as_ref(), base)?;
    if !is_same_repo {
        db.keep_saved_work_listed(id)?;
        db.start_over(id)?;
    }
    let mut message = match &new.repo {
        Some(repo) => format!("moved to repo `{repo}`"),
        None => "moved to no repo".into(),
    };
    if let Some(flow) = &new.flow {
        message += &format!(", on `{}`", db.flow(flow)?.branch);
    }
    db.event(id, EventKind::Edited, &message)
}

fn warnings(db: &Db, old: &Task, new: &Task) -> Result<Vec<String>> {
    let id = &old.id;
    let changes_text = changes_request(old, new) || old.title != new.title;
    let mut warnings = Vec::new();
    match old.state.status {
        Status::Closed => warnings.push(format!(
            "{id} stays closed; run `orc task retry {id}` to reopen it"
        )),
        Status::InProgress if old.agent != new.agent || old.title != new.title => warnings.push(
            "the worker that is running goes on as it was started; the next one gets the edit".into(),
        ),
        Status::Review if changes_request(old, new) && !old.is_taken => warnings.push(format!(
            "the work that waits was made for the old text; `orc decide iterate {}` has a worker redo it",
            id.unambiguous()
        )),
        _ => {}
    }
    if let Some(repo) = &old.repo
        && old.repo != new.repo
        && old.patch_set.is_some()
    {
        warnings.push(format!(
            "{id} starts afresh; its work in `{repo}` stays saved, and `orc restore` lists it"
        ));
    }
    if changes_text && old.slice.is_some() {
        warnings
            .push("the plan keeps the old text; editing its slice there replaces this edit".into());
    }
    if (changes_text || old.priority != new.priority) && db.bead_copy(id.as_str())?.is_some() {
        warnings.push(
            "the bead keeps the old text; editing a field in the tracker replaces this edit of it"
                .into(),
        );
    }
    Ok(warnings)
}
