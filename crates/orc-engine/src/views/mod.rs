//! The files under `.orc` that show the store to people and to the orc plugin. Each can be made again from the store.

mod link;
mod pages;
mod registry;
mod shared;

use std::path::{Path, PathBuf};

use orc_model::error::Result;
use orc_model::names::STATE;
use orc_model::records::{Event, Flow, Scope, Task};
use orc_store::{LinkedPull, Purpose};
use orc_sys::files;
use orc_sys::files::Lock;

pub use self::link::linked_roots;
pub use self::registry::{Foreign, evict, foreign_sessions, listed_pulls};
pub use self::shared::damaged_files;
use crate::workspace::Workspace;

/// A file beside the store, which is there while a damaged file may have missed an update.
const SKIPPED: &str = "views.skipped";

/// A flow as it stood at one moment.
struct View {
    flow: Flow,
    purpose: Purpose,
    plan: Option<String>,
    tasks: Vec<Task>,
    events: Vec<Event>,
    pulls: Vec<LinkedPull>,
}

/// The folder of a flow's pages, under the root of a workspace or of a member.
pub fn pages_dir(root: &Path, flow: &Flow) -> PathBuf {
    root.join(STATE).join(&flow.folder).join("files")
}

/// The one view that people edit, and that is therefore never overwritten unread.
pub fn plan_path(ws: &Workspace, flow: &Flow) -> PathBuf {
    pages_dir(ws.root(), flow).join("plan.md")
}

/// What orc has written in a folder `qa/`. People and the plugin keep files there too.
pub fn qa_evidence(folder: &Path) -> Vec<PathBuf> {
    let is_log = |name: &str| {
        name.split_once('-')
            .is_some_and(|(step, rest)| step.parse::<u32>().is_ok() && rest.ends_with(".log"))
    };
    let is_ours =
        |name: &str| ["verdict.json", "report.md", "walk"].contains(&name) || is_log(name);
    let mut files = files::children(folder);
    files.retain(|file| {
        file.file_name()
            .and_then(|name| name.to_str())
            .is_some_and(is_ours)
    });
    files
}

/// Moves the evidence of a flow that is gone to the store's folder, so that a later flow can have its folders.
fn archive(ws: &Workspace, flow: &Flow) -> Result<()> {
    const EVIDENCE: [&str; 5] = [
        "env",
        "docker",
        "docker-env-state.json",
        "rfc.md",
        "diagnosis.md",
    ];
    let kept = ws.store.dir().join("logs").join(flow.id.as_str());
    let members = flow
        .parts
        .iter()
        .filter(|_| !ws.place.lone)
        .filter_map(|part| ws.repo(&part.repo).ok());
    let members = members.map(|repo| {
        (
            repo.root.as_path(),
            kept.join("repos").join(repo.name.as_str()),
        )
    });
    for (root, kept) in members.chain([(ws.root(), kept.clone())]) {
        for name in EVIDENCE {
            files::relocate(&pages_dir(root, flow).join(name), &kept.join(name))?;
        }
        let qa = pages_dir(root, flow).join("qa");
        for file in qa_evidence(&qa) {
            files::relocate(
                &file,
                &kept.join("qa").join(file.file_name().unwrap_or_default()),
            )?;
        }
        let _ = std::fs::remove_dir(&qa);
        files::remove_empty_parents(&qa, root);
    }
    Ok(())
}

/// Writes the views that are out of date, or gone.
pub fn refresh(ws: &Workspace) -> Result<()> {
    ws.shelter_store()?;
    if ws.store.exists() && ws.store.dir() != ws.place.state_dir() {
        keep_plans(ws)?;
    }
    if !ws.store.exists() || stale(ws)?.is_empty() {
        return Ok(());
    }
    let _alone = Lock::wait(&ws.store.dir().join("views.lock"))?;
    let flows = stale(ws)?;
    let (views, as_of) = ws.store.read(|db| {
        let view = |flow: &Flow| {
            let tasks = db.tasks(
                &Scope {
                    flow: Some(flow.id.clone()),
                    ..Scope::default()
                },
                true,
            )?;
            Ok(View {
                flow: db.flow(&flow.id)?,
                purpose: db
                    .flow_request(&flow.id)?
                    .map_or(Purpose::Flow, |course| course.purpose),
                plan: db.plan_text(&flow.id)?,
                tasks,
                events: db.events_of_flow(&flow.id)?,
                pulls: db.pulls(&flow.id)?,
            })
        };
        Ok((
            flows.iter().map(view).collect::<Result<Vec<_>>>()?,
            db.last_event()?,
        ))
    })?;
    if ws.place.lone {
        ws.repos()
            .iter()
            .try_for_each(|repo| repo.exclude(&format!("/{STATE}/")))?;
    }
    let (skipped, is_catching_up) = (ws.store.dir().join(SKIPPED), can_catch_up(ws));
    if !damaged_files(&ws.place).is_empty() {
        files::write(&skipped, "")?;
    }
    registry::write(ws, &views)?;
    views.iter().try_for_each(|view| write_pages(ws, view))?;
    if is_catching_up && views.len() == ws.store.read(|db| db.flows())?.len() {
        files::remove(&skipped)?;
    }
    ws.store.write(|db| {
        views
            .iter()
            .try_for_each(|view| db.set_viewed(&view.flow.id, as_of))
    })
}

/// Where `.orc` is in a checkout, `git clean` may take a plan with edits that have not been taken in yet.
fn keep_plans(ws: &Workspace) -> Result<()> {
    for flow in ws
        .store
        .read(|db| db.flows())?
        .iter()
        .filter(|flow| flow.is_live())
    {
        let (plan, copy) = (
            plan_path(ws, flow),
            ws.store.dir().join("plans").join(flow.id.as_str()),
        );
        match (files::read(&plan)?, files::read(&copy)?) {
            (Some(text), _) => files::replace(&copy, text)?,
            (None, Some(text)) => files::replace(&plan, text)?,
            (None, None) => {}
        }
    }
    Ok(())
}

pub fn are_stale(ws: &Workspace) -> bool {
    ws.store
        .read(|db| db.flows_behind_their_views())
        .is_ok_and(|flows| !flows.is_empty())
}

/// Whether files that were passed over as damaged have all been fixed since.
fn can_catch_up(ws: &Workspace) -> bool {
    ws.store.dir().join(SKIPPED).exists() && damaged_files(&ws.place).is_empty()
}

fn stale(ws: &Workspace) -> Result<Vec<Flow>> {
    let (mut flows, behind) = ws
        .store
        .read(|db| Ok((db.flows()?, db.flows_behind_their_views()?)))?;
    let all_are_stale = !ws.place.state_dir().join(registry::FILE).exists() || can_catch_up(ws);
    let is_gone = |flow: &Flow| {
        let members = flow
            .standing()
            .filter_map(|part| ws.repo(&part.repo).ok())
            .map(|repo| repo.root.as_path());
        let mut roots = members.chain(flow.standing().next().map(|_| ws.root()));
        roots.any(|root| !pages_dir(root, flow).join(pages::CHECKPOINT).exists())
    };
    flows.retain(|flow| all_are_stale || behind.contains(&flow.id) || is_gone(flow));
    Ok(flows)
}

fn write_pages(ws: &Workspace, view: &View) -> Result<()> {
    let flow = &view.flow;
    for part in flow.parts.iter().filter(|_| !ws.place.lone) {
        let Ok(repo) = ws.repo(&part.repo) else {
            continue;
        };
        let folder = pages_dir(&repo.root, flow);
        if !part.cleaned {
            link::write(ws, repo, flow)?;
            pages::write(&folder, view, Some(part))?;
        } else if link::remove(repo, flow)? {
            pages::remove(&folder, &repo.root)?;
        }
    }
    let (folder, plan) = (pages_dir(ws.root(), flow), plan_path(ws, flow));
    if flow.standing().next().is_some() {
        view.plan
            .iter()
            .filter(|_| !plan.exists())
            .try_for_each(|text| files::replace(&plan, text))?;
        return pages::write(&folder, view, None);
    }
    // A later flow may have the folder by now.
    if pages::are_of(&folder, flow)? {
        archive(ws, flow)?;
        if files::read(&plan)?.as_deref() == view.plan.as_deref().map(str::as_bytes) {
            files::remove(&plan)?;
        }
        pages::remove(&folder, ws.root())?;
    }
    Ok(())
}
