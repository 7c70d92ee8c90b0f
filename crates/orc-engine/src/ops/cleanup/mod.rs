//! Removes the branches and worktrees of what has landed. Anything else is refused, or saved first.

mod pulls;
mod unlanded;

use std::path::PathBuf;

use orc_exec::tree::Slot;
use orc_git::Repo;
use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, FlowId, Oid, RepoName, SavedId};
use orc_model::records::{EventKind, Flow, FlowStatus, Scope};
use orc_model::task::{Change, Resolution};
use orc_store::Db;
use orc_sys::progress::Watch;
use orc_sys::{files, parallel};
use serde::Serialize;

use self::unlanded::Holdings;
use super::restore;
use crate::gate::GateLock;
use crate::workspace::{RepoChoice, Workspace};

#[derive(Debug, Default)]
pub struct Request {
    pub flow: Option<String>,
    pub repos: RepoChoice,
    /// Clean the repos that have landed, though others have not.
    pub per_repo: bool,
    pub dry_run: bool,
    /// Save what has not landed, and give the flow up.
    pub force: bool,
    /// Also delete the pooled trees that are idle, with their caches.
    pub pool: bool,
}

#[derive(Debug, Default, Serialize)]
pub struct Report {
    pub dry_run: bool,
    pub removed: Vec<Item>,
    pub kept: Vec<Item>,
    pub slots_removed: usize,
}

#[derive(Debug, Serialize)]
pub struct Item {
    pub flow: Branch,
    pub repo: RepoName,
    pub branch: Branch,
    pub worktree: PathBuf,
    pub unlanded: Vec<String>,
    pub saved: Option<SavedId>,
    /// Where the worktree's ignored files have been moved, if it had any beyond caches.
    pub ignored_files: Option<PathBuf>,
}

pub fn cleanup(ws: &Workspace, request: &Request, watch: Watch) -> Result<Report> {
    let mut report = Report {
        dry_run: request.dry_run,
        ..Report::default()
    };
    super::status::ask_forges(ws, watch.cancel)?
        .iter()
        .for_each(|fault| watch.notice(&fault.message));
    let flows = flows_meant(ws, request)?;
    let mut repos = if flows.is_empty() || request.pool {
        ws.choose(&request.repos)?
    } else {
        Vec::new()
    };
    for flow in &flows {
        let chosen = ws.choose_within(flow, &request.repos)?;
        let flow = &without_lost_repos(ws, flow, request, watch)?;
        clean_flow(ws, flow, &chosen, request, watch, &mut report)?;
        repos.extend(chosen);
    }
    if !request.dry_run && ws.store.exists() {
        let landed = ws.store.read(|db| db.saved_and_landed())?;
        landed
            .iter()
            .filter(|saved| repos.contains(&saved.repo) && ws.repo(&saved.repo).is_ok())
            .try_for_each(|saved| restore::forget(ws, saved))?;
    }
    if request.pool && ws.store.exists() {
        for slot in Slot::idle(ws.machine()?, &repos)? {
            report.slots_removed += 1;
            if !request.dry_run {
                slot.discard(ws.repos())?;
            }
        }
    } else if ws.store.exists() {
        report.slots_removed = orc_exec::tree::trim(ws.machine()?, true, request.dry_run)?;
    }
    Ok(report)
}

/// The flow that is named or beyond doubt; or else, as that can lose nothing, all that have landed.
fn flows_meant(ws: &Workspace, request: &Request) -> Result<Vec<Flow>> {
    if request.flow.is_some() || ws.flow_here()?.is_some() {
        return Ok(vec![ws.flow(request.flow.as_deref())?]);
    }
    let mut standing = ws.store.read(|db| db.flows())?;
    standing.retain(|flow| flow.standing().next().is_some() && ws.reaches(flow));
    let (live, finished): (Vec<_>, Vec<_>) = standing.iter().cloned().partition(Flow::is_live);
    match (live.is_empty(), finished.is_empty()) {
        (true, true) => Ok(Vec::new()),
        _ if request.force => Ok(vec![ws.only(standing)?]),
        (_, false) => Ok(finished),
        _ if request.pool => Ok(Vec::new()),
        _ => Ok(vec![ws.only(live)?]),
    }
}

/// With `--force`, gives up the parts whose repo has been deleted or renamed. Their worktrees are left as they are.
fn without_lost_repos(
    ws: &Workspace,
    flow: &Flow,
    request: &Request,
    watch: Watch,
) -> Result<Flow> {
    let mut flow = flow.clone();
    for part in flow.parts.iter_mut().filter(|part| !part.cleaned) {
        let Err(lost) = ws.repo(&part.repo) else {
            continue;
        };
        if !request.force {
            return Err(lost.hint("put it back, or give that part of the flow up with --force"));
        }
        watch.notice(&format!(
            "{lost}; {} is left as it is",
            part.worktree.display()
        ));
        part.cleaned = true;
        if !request.dry_run {
            ws.store.write(|db| {
                give_up(db, &flow.id, &part.repo, part.landed.is_none())
                    .and(db.part_cleaned(&flow.id, &part.repo))
            })?;
        }
    }
    Ok(flow)
}

/// Closes a flow's unfinished tasks in one repo, and notes whether work of the flow goes with them.
fn give_up(db: &Db, flow: &FlowId, repo: &RepoName, drops_work: bool) -> Result<()> {
    let tasks = db.tasks(
        &Scope {
            flow: Some(flow.clone()),
            ..Scope::default()
        },
        false,
    )?;
    for task in tasks
        .iter()
        .filter(|task| task.repo.as_ref().is_none_or(|name| name == repo))
    {
        db.change(
            &task.id,
            &Change::Close(Resolution::Rejected),
            "its flow was given up",
        )?;
    }
    if drops_work {
        db.flow_event(flow, EventKind::Dropped, repo.as_str())
    } else {
        Ok(())
    }
}

fn clean_flow(
    ws: &Workspace,
    flow: &Flow,
    chosen: &[RepoName],
    request: &Request,
    watch: Watch,
    report: &mut Report,
) -> Result<()> {
    let parts: Vec<_> = flow.standing().collect();
    let repos = parts
        .iter()
        .map(|part| ws.repo(&part.repo))
        .collect::<Result<Vec<_>>>()?;
    let scope = Scope {
        flow: Some(flow.id.clone()),
        ..Scope::default()
    };
    // With the gate held, no task can land on a branch between the look at it and its deletion.
    let _turn = GateLock::take(ws, &repos, watch.cancel)?;
    let unfinished = ws.store.read(|db| db.tasks(&scope, false))?;
    let holdings = parallel::map(&parts, |part| {
        let holdings = Holdings::of(ws, flow, part, &unfinished)?;
        // It may have been merged on the remote. Offline, it only counts as not landed.
        let fetched = holdings.needs_saving
            && chosen.contains(&part.repo)
            && holdings.repo.fetch(watch.cancel).is_ok();
        if fetched {
            Holdings::of(ws, flow, part, &unfinished)
        } else {
            Ok(holdings)
        }
    });
    let holdings = holdings.into_iter().collect::<Result<Vec<_>>>()?;
    watch.cancel.check()?;

    let mut stuck = holdings
        .iter()
        .filter(|held| chosen.contains(&held.repo.name))
        .filter_map(|held| held.stuck.clone());
    if let Some(error) = stuck
        .next()
        .filter(|_| !request.dry_run && (request.force || !request.per_repo))
    {
        return Err(error);
    }
    let held_back = !request.force
        && !request.per_repo
        && holdings.iter().any(|held| !held.unlanded.is_empty());
    if held_back && !request.dry_run {
        let lines = holdings.iter().flat_map(|held| {
            held.unlanded
                .iter()
                .map(|what| format!("\n  {}: {what}", held.repo.name))
        });
        return Err(Error::needs_person(
            Code::Unlanded,
            format!(
                "`{}` has work that has not landed:{}",
                flow.branch,
                lines.collect::<String>()
            ),
        )
        .hint(format!(
            "land it with `orc land {}`, or pass --force to save it and give the flow up",
            flow.branch
        )));
    }
    let may_go =
        |held: &Holdings| held.unlanded.is_empty() || request.force && held.stuck.is_none();
    let goes = |held: &Holdings| !held_back && chosen.contains(&held.repo.name) && may_go(held);
    for held in holdings.iter().filter(|held| goes(held)) {
        if let Some(other) = held
            .repo
            .checkout_of(&held.part.branch)?
            .filter(|other| Some(&other.path) != held.checkout.as_ref().map(|c| &c.path))
        {
            return Err(Error::needs_person(
                Code::CheckedOut,
                format!(
                    "`{}` is checked out in {}",
                    held.part.branch,
                    other.path.display()
                ),
            )
            .hint("switch to another branch there first"));
        }
    }
    // Only now, so that a cleanup that is refused changes nothing.
    if holdings.iter().any(goes) && !request.dry_run {
        match orc_exec::services::down(ws.machine()?, flow, watch) {
            Err(error) if error.code == Code::ComposeDown => watch.notice(&error.in_full()),
            other => drop(other?),
        }
    }
    if holdings.iter().all(goes) && !request.dry_run {
        let dropped = ws
            .store
            .read(|db| db.events_of_flow(&flow.id))?
            .iter()
            .any(|event| event.kind == EventKind::Dropped);
        let gives_up =
            flow.is_live() && (dropped || holdings.iter().any(|held| !held.unlanded.is_empty()));
        let status = if gives_up || flow.status == FlowStatus::Abandoned {
            FlowStatus::Abandoned
        } else {
            FlowStatus::Completed
        };
        ws.store.write(|db| db.set_flow_status(&flow.id, status))?;
    }
    for held in &holdings {
        let (saved, ignored_files) = match (goes(held), request.dry_run) {
            (true, false) => {
                pulls::delete_branches(held.repo, &held.pulls, watch)?;
                remove(ws, flow, held)?
            }
            (true, true) => (
                None,
                (!held.ignored()?.is_empty()).then(|| aside(ws, flow, held)),
            ),
            _ => (None, None),
        };
        let (repo, branch) = (held.repo.name.clone(), held.part.branch.clone());
        let item = Item {
            flow: flow.branch.clone(),
            repo,
            branch,
            worktree: held.path.clone(),
            unlanded: held.unlanded.clone(),
            saved,
            ignored_files,
        };
        if goes(held) {
            &mut report.removed
        } else {
            &mut report.kept
        }
        .push(item);
    }
    Ok(())
}

fn aside(ws: &Workspace, flow: &Flow, held: &Holdings) -> PathBuf {
    ws.store
        .dir()
        .join("ignored")
        .join(flow.id.as_str())
        .join(held.repo.name.as_str())
}

fn remove(
    ws: &Workspace,
    flow: &Flow,
    held: &Holdings,
) -> Result<(Option<SavedId>, Option<PathBuf>)> {
    let Holdings {
        repo,
        part,
        path,
        tip,
        ..
    } = held;
    ws.store
        .write(|db| give_up(db, &flow.id, &repo.name, held.needs_saving))?;
    let message = format!("Work of {} that had not landed", flow.branch);
    let work = if held.needs_saving {
        held.gather(&message)?
    } else {
        None
    };
    let saved = work
        .map(|commit| save_once(ws, flow, repo, &commit))
        .transpose()?;
    let aside = aside(ws, flow, held);
    let aside = held.move_ignored(&aside)?.then_some(aside);
    repo.remove_worktree(path)?;
    orc_sys::crash::point();
    files::remove_empty_parents(path, &ws.place.state_dir());
    if tip.is_some() {
        repo.delete_ref(&part.branch.full_ref(), tip.as_ref())?;
    }
    ws.store.write(|db| db.part_cleaned(&flow.id, &repo.name))?;
    Ok((saved, aside))
}

/// A cleanup that was cut short may have saved more than is left by now: the branch, and with it the worktree's edits.
fn save_once(ws: &Workspace, flow: &Flow, repo: &Repo, work: &Oid) -> Result<SavedId> {
    let reason = format!("cleanup of {}", flow.branch);
    let earlier = ws.store.read(|db| db.saved(true))?.into_iter();
    let mut earlier =
        earlier.filter(|saved| saved.flow.as_ref() == Some(&flow.id) && saved.repo == repo.name);
    match earlier.rfind(|saved| saved.reason == reason) {
        Some(saved)
            if repo.git.resolve(&saved.git_ref)?.is_some()
                && repo.contains(&saved.commit, work)? =>
        {
            Ok(saved.id)
        }
        _ => restore::save(ws, repo, work, Some(&flow.id), &reason),
    }
}
