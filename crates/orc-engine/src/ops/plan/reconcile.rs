//! Brings a flow's tasks in line with its plan. Closed slices stay as they are.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use orc_model::error::{Code, Error, Result};
use orc_model::names::{FlowId, TaskId};
use orc_model::plan::Plan;
use orc_model::reconcile::{Known, pair};
use orc_model::records::{EventKind, Flow, Scope, Task};
use orc_model::task::{DEFAULT_PRIORITY, Status, valid_title};
use orc_store::{Db, NewTask, contract_hash};
use orc_sys::files;
use orc_sys::progress::Watch;
use serde::Serialize;

use super::PlanFile;
use crate::ops::task::refuse_while_landing;
use crate::views;
use crate::workspace::{Workspace, read_text};

#[derive(Debug, Default, Serialize)]
pub struct Reconciled {
    pub added: Vec<TaskId>,
    pub changed: Vec<TaskId>,
    /// Closed, because the plan no longer has them.
    pub removed: Vec<TaskId>,
    /// Edited in the plan after they had closed.
    pub stay_closed: Vec<TaskId>,
}

/// The copies of the flow's plan that have changed since orc last read them: its own, and the file it came from.
pub fn edited_copies(ws: &Workspace, flow: &Flow, watch: Watch) -> Result<Vec<PathBuf>> {
    let (plan, source) = ws
        .store
        .read(|db| Ok((db.plan_text(&flow.id)?, db.plan_source(&flow.id)?)))?;
    let changed = |path: &Path, known: Option<&str>| {
        let text = path
            .is_file()
            .then(|| read_text(path).unwrap_or_default())?;
        (Some(text.as_str()) != known && Some(&text) != plan.as_ref()).then_some(text)
    };
    let own = views::plan_path(ws, flow);
    let own_text = changed(&own, plan.as_deref());
    let mut copies: Vec<_> = own_text.iter().map(|_| own.clone()).collect();
    if let Some((path, known)) = source
        && let Some(text) = changed(&ws.root().join(&path), Some(&known))
            .filter(|text| Some(text) != own_text.as_ref())
    {
        // People write their next plan into the same file.
        let repos: Vec<_> = flow.parts.iter().map(|part| part.repo.clone()).collect();
        let [before, now] = [&known, &text].map(|text| orc_model::plan::parse(text, &repos).ok());
        let shares_a_slice = |(before, now): (Plan, Plan)| {
            now.slices
                .iter()
                .any(|new| before.slices.iter().any(|old| old.title == new.title))
        };
        if before.zip(now).is_none_or(shares_a_slice) {
            copies.push(ws.root().join(path));
        } else {
            let (path, flow) = (path.display(), &flow.branch);
            watch.notice(&format!("{path} now shares no slice with `{flow}`, and is passed over; `orc resume {flow} --plan {path}` takes it"));
        }
    }
    Ok(copies)
}

/// Takes in `chosen`, or else the copy of the plan that has been edited. `None` when there is nothing to take in.
pub fn reconcile(
    ws: &Workspace,
    flow: &Flow,
    chosen: Option<&Path>,
    refreeze: bool,
    watch: Watch,
) -> Result<Option<Reconciled>> {
    let (own, edited) = (views::plan_path(ws, flow), edited_copies(ws, flow, watch)?);
    let path = match (chosen, edited.as_slice()) {
        (Some(path), _) => path,
        (None, []) => return Ok(None),
        (None, [path]) => path,
        (None, _) => {
            let both = edited
                .iter()
                .map(|path| path.display().to_string())
                .collect::<Vec<_>>()
                .join(" and ");
            return Err(Error::needs_person(
                Code::TwoPlans,
                format!("{both} have both been edited, and differ"),
            )
            .hint("name the one that counts with --plan"));
        }
    };
    let repos: Vec<_> = flow.parts.iter().map(|part| part.repo.clone()).collect();
    let file = PlanFile::load(ws, path, &repos)?;
    if !refreeze
        && contract_hash(&file.plan) != flow.contract_hash
        && ws.store.read(|db| db.plan_text(&flow.id))?.is_some()
    {
        return Err(Error::needs_person(
            Code::ContractChanged,
            format!(
                "{} changes the cross-repo contract, which is frozen",
                path.display()
            ),
        )
        .hint(
            "put it back; or pass --refreeze, and add slices for whatever was built to the old one",
        ));
    }
    if file.path != own {
        if edited.contains(&own) {
            files::copy(&own, &own.with_added_extension("bak"))?;
        }
        files::replace(&own, &file.text)?;
    }
    ws.store.write(|db| {
        let reconciled = apply(ws, db, &flow.id, &file)?;
        // The copy that lost is not to be offered again until it changes anew.
        if let Some((source, _)) = db.plan_source(&flow.id)?.filter(|_| file.path == own) {
            db.set_plan_source(
                &flow.id,
                &source,
                &read_text(&ws.root().join(&source)).unwrap_or_default(),
            )?;
        }
        db.flow_event(
            &flow.id,
            EventKind::Plan,
            &format!("read again from {}", path.display()),
        )?;
        Ok(Some(reconciled))
    })
}

/// Makes the flow's tasks those of the plan. A flow that has none yet gets them all.
pub fn apply(ws: &Workspace, db: &Db, flow: &FlowId, file: &PlanFile) -> Result<Reconciled> {
    let plan = &file.plan;
    let repos: Vec<_> = db
        .flow(flow)?
        .parts
        .into_iter()
        .map(|part| part.repo)
        .collect();
    let repos = plan.in_order_of_slices(&repos);
    let merge_order = Some(ws.merge_order(&repos, plan.merge_order.as_deref().unwrap_or_default()));
    db.set_plan(
        flow,
        &file.text,
        &orc_model::plan::Plan {
            merge_order,
            ..plan.clone()
        },
    )?;
    if file.path != views::plan_path(ws, &db.flow(flow)?) {
        db.set_plan_source(
            flow,
            file.path.strip_prefix(ws.root()).unwrap_or(&file.path),
            &file.text,
        )?;
    }
    let mut tasks = db.tasks(
        &Scope {
            flow: Some(flow.clone()),
            ..Scope::default()
        },
        true,
    )?;
    tasks.retain(|task| task.slice.is_some() && task.repo.is_some());
    let is_closed = |task: &Task| task.state.status == Status::Closed;
    let known = tasks.iter().filter_map(|t| {
        Some(Known {
            number: t.slice?,
            title: &t.title,
            repo: t.repo.as_ref()?,
            begun: is_closed(t) || t.patch_set.is_some() || t.state.status == Status::InProgress,
        })
    });
    let pairs = pair(&plan.slices, &known.collect::<Vec<_>>());

    let (mut reconciled, mut ids, standing) =
        (Reconciled::default(), HashMap::new(), db.flow(flow)?);
    for (slice, task) in plan
        .slices
        .iter()
        .zip(pairs.iter().map(|index| index.map(|index| &tasks[index])))
    {
        let new = NewTask {
            title: valid_title(&slice.title)?,
            description: slice.description.clone(),
            acceptance: slice.acceptance.clone(),
            touchpoints: slice.touchpoints.clone(),
            priority: task.map_or(DEFAULT_PRIORITY, |task| task.priority),
            repo: Some(slice.repo.clone()),
            flow: Some(flow.clone()),
            slice: Some(slice.number),
            agent: slice.agent.clone(),
            ..NewTask::default()
        };
        let Some(task) = task else {
            crate::ops::task::refuse_gone(&standing, Some(&slice.repo))?;
            reconciled.added.push(db.add_task(&new)?);
            ids.extend(reconciled.added.last().map(|id| (slice.number, id.clone())));
            continue;
        };
        ids.insert(slice.number, task.id.clone());
        db.set_slice(&task.id, Some(slice.number))?;
        let before = (
            &task.title,
            &task.description,
            &task.acceptance,
            &task.touchpoints,
            &task.agent,
        );
        if before
            == (
                &new.title,
                &new.description,
                &new.acceptance,
                &new.touchpoints,
                &new.agent,
            )
        {
        } else if is_closed(task) {
            reconciled.stay_closed.push(task.id.clone());
        } else {
            db.rewrite_task(&task.id, &new)?;
            reconciled.changed.push(task.id.clone());
        }
    }

    let (kept, old): (HashSet<_>, HashSet<_>) = (
        ids.values().collect(),
        tasks.iter().map(|task| &task.id).collect(),
    );
    for task in &tasks {
        // Edges that a person added to other tasks stay.
        task.depends_on
            .iter()
            .filter(|other| old.contains(other))
            .try_for_each(|other| db.remove_edge(&task.id, other))?;
    }
    for task in &tasks {
        if !kept.contains(&task.id) && !is_closed(task) {
            refuse_while_landing(db, task)?;
            db.set_slice(&task.id, None)?;
            db.close_unwanted(&task.id, "the plan no longer has it")?;
            reconciled.removed.push(task.id.clone());
        }
    }
    for (number, earlier) in plan.prerequisites() {
        earlier
            .iter()
            .try_for_each(|earlier| db.add_edge(&ids[&number], &ids[earlier]))?;
    }
    db.refuse_cycles(tasks.iter().map(|task| task.id.clone()))?;
    if !reconciled.added.is_empty() {
        db.reopen_flow(flow)?;
    }
    Ok(reconciled)
}
