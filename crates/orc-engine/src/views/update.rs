//! Finds the views that are out of date, and writes them again.

use std::path::{Path, PathBuf};

use orc_model::error::Result;
use orc_model::names::STATE;
use orc_model::records::{Flow, Part};
use orc_store::Store;
use orc_sys::files::{self, Lock};

use super::snapshot::FlowSnapshot;
use super::{damaged_files, evidence, link, pages, pages_dir, plan_path, registry, registry_file};
use crate::workspace::Workspace;

/// Returns whether some flow has had an event since its views were written.
pub fn are_stale(ws: &Workspace) -> bool {
    let behind = ws.store.read(|db| db.flows_behind_their_views());
    behind.is_ok_and(|flows| !flows.is_empty())
}

/// Writes the views that are out of date or missing.
///
/// It also guards the store and the plans against `git clean`.
pub fn refresh(ws: &Workspace) -> Result<()> {
    ws.guard_store_from_git_clean()?;
    if !ws.store.exists() {
        return Ok(());
    }
    if ws.store.dir() != ws.place.state_dir() {
        back_up_or_restore_plans(ws)?;
    }
    if stale_flows(ws)?.is_empty() {
        return Ok(());
    }
    let _lock = Lock::wait(&ws.store.dir().join("views.lock"))?;
    // Another process may have written some of them while this one waited for the lock.
    let flows = stale_flows(ws)?;
    let (snapshots, last_event) = ws.store.read(|db| {
        let mut snapshots = Vec::new();
        for flow in &flows {
            snapshots.push(FlowSnapshot::read(db, &flow.id)?);
        }
        Ok((snapshots, db.last_event()?))
    })?;
    write_views(ws, &snapshots)?;
    ws.store.write(|db| {
        for snapshot in &snapshots {
            db.set_viewed(&snapshot.flow.id, last_event)?;
        }
        Ok(())
    })
}

/// Keeps a copy of each live flow's plan beside the store, and puts back a plan that is gone.
///
/// Where `.orc` is in a checkout, `git clean` may delete a plan with edits that orc has not read.
fn back_up_or_restore_plans(ws: &Workspace) -> Result<()> {
    for flow in ws.store.read(|db| db.flows())? {
        if !flow.is_live() {
            continue;
        }
        let plan = plan_path(ws, &flow);
        let backup = ws.store.dir().join("plans").join(flow.id.as_str());
        if let Some(text) = files::read(&plan)? {
            files::replace(&backup, text)?;
        } else if let Some(text) = files::read(&backup)? {
            files::replace(&plan, text)?;
        }
    }
    Ok(())
}

/// Returns the file that exists while a damaged view may have missed an update.
fn skipped_marker(store: &Store) -> PathBuf {
    store.dir().join("views.skipped")
}

/// Returns whether files were skipped as damaged, and have all been fixed since.
fn can_catch_up(ws: &Workspace) -> bool {
    skipped_marker(&ws.store).exists() && damaged_files(&ws.place).is_empty()
}

/// Returns the flows whose views have to be written: those with new events or missing pages. That
/// is all flows if the registry is missing, or a damaged file has been fixed.
fn stale_flows(ws: &Workspace) -> Result<Vec<Flow>> {
    let (mut flows, behind) = ws
        .store
        .read(|db| Ok((db.flows()?, db.flows_behind_their_views()?)))?;
    let all_are_stale = !registry_file::path(ws.root()).exists() || can_catch_up(ws);
    if !all_are_stale {
        flows.retain(|flow| behind.contains(&flow.id) || has_missing_pages(ws, flow));
    }
    Ok(flows)
}

/// Returns whether a flow that is not cleaned up lacks its pages, at the root or in one of its
/// repos.
fn has_missing_pages(ws: &Workspace, flow: &Flow) -> bool {
    let has_pages = |root: &Path| pages_dir(root, flow).join(pages::CHECKPOINT).exists();
    for part in flow.remaining_parts() {
        if let Ok(repo) = ws.repo(&part.repo)
            && !has_pages(&repo.root)
        {
            return true;
        }
    }
    flow.has_uncleaned_parts() && !has_pages(ws.root())
}

/// Writes the registries, links and pages of `snapshots`. While a shared file is damaged and so
/// skipped, it leaves a marker by which a later refresh knows to write all views again.
fn write_views(ws: &Workspace, snapshots: &[FlowSnapshot]) -> Result<()> {
    if ws.place.lone {
        for repo in ws.repos() {
            repo.exclude(&format!("/{STATE}/"))?;
        }
    }
    let is_catching_up = can_catch_up(ws);
    if !damaged_files(&ws.place).is_empty() {
        files::write(&skipped_marker(&ws.store), "")?;
    }
    registry::write(ws, snapshots)?;
    for snapshot in snapshots {
        if !ws.place.lone {
            for part in &snapshot.flow.parts {
                update_member_pages(ws, snapshot, part)?;
            }
        }
        update_root_pages(ws, snapshot)?;
    }
    if is_catching_up && snapshots.len() == ws.store.read(|db| db.flows())?.len() {
        files::remove(&skipped_marker(&ws.store))?;
    }
    Ok(())
}

/// Writes the flow's link and pages in one member, or removes them once that has been cleaned up.
fn update_member_pages(ws: &Workspace, snapshot: &FlowSnapshot, part: &Part) -> Result<()> {
    let Ok(repo) = ws.repo(&part.repo) else {
        return Ok(());
    };
    let flow = &snapshot.flow;
    let folder = pages_dir(&repo.root, flow);
    if !part.cleaned {
        link::write(&ws.place, repo, flow, part)?;
        return pages::write(&folder, snapshot, Some(part));
    }
    let was_this_flows_folder = link::remove(repo, flow)?;
    if was_this_flows_folder {
        pages::remove(&folder, &repo.root)?;
    }
    Ok(())
}

/// Writes the flow's pages at the root, or removes them once the whole flow has been cleaned up.
fn update_root_pages(ws: &Workspace, snapshot: &FlowSnapshot) -> Result<()> {
    let flow = &snapshot.flow;
    let folder = pages_dir(ws.root(), flow);
    let plan = plan_path(ws, flow);
    if flow.has_uncleaned_parts() {
        if let Some(text) = &snapshot.plan
            && !plan.exists()
        {
            files::replace(&plan, text)?;
        }
        return pages::write(&folder, snapshot, None);
    }
    // A later flow may have the folder by now.
    if !pages::belong_to(&folder, flow)? {
        return Ok(());
    }
    evidence::archive(ws, flow)?;
    // A plan that someone has edited stays.
    if files::read(&plan)?.as_deref() == snapshot.plan.as_deref().map(str::as_bytes) {
        files::remove(&plan)?;
    }
    pages::remove(&folder, ws.root())
}
