//! Decides which parts of one flow a cleanup may remove, and removes them.

use orc_model::error::{Code, Error, Result};
use orc_model::names::RepoName;
use orc_model::records::{Flow, FlowStatus, Scope};
use orc_sys::parallel;
use orc_sys::progress::Watch;

use super::contents::PartContents;
use super::pulls::delete_remote_branches;
use super::remove::{has_dropped_work, ignored_files_folder, remove_part};
use super::request::{Item, Report, Request};
use crate::gate::GateLock;
use crate::workspace::Workspace;

/// What a cleanup does about work that has not landed.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Policy {
    /// It removes nothing if any repo has such work. This is the default.
    AllOrNothing,
    /// It removes the parts that have none, as `--per-repo` asks.
    RemoveLanded,
    /// It saves that work and removes the parts anyway, as `--force` asks.
    SaveAndRemove,
}

impl Policy {
    /// Returns the policy that the flags ask for. `--force` wins over `--per-repo`.
    fn of(request: &Request) -> Self {
        if request.force {
            Self::SaveAndRemove
        } else if request.per_repo {
            Self::RemoveLanded
        } else {
            Self::AllOrNothing
        }
    }
}

/// Cleans the flow in the `chosen` repos. Every refusal comes before the first change.
pub(super) fn clean_flow(
    ws: &Workspace,
    flow: &Flow,
    chosen: &[RepoName],
    request: &Request,
    watch: Watch,
    report: &mut Report,
) -> Result<()> {
    let repos = flow
        .remaining_parts()
        .map(|part| ws.repo(&part.repo))
        .collect::<Result<Vec<_>>>()?;
    // While the lock is held, no task can land on a branch between its inspection and its deletion.
    let _gate_lock = GateLock::take(ws, &repos, watch.cancel)?;
    let parts = inspect_parts(ws, flow, chosen, watch)?;
    watch.cancel.check()?;

    let has_unlanded = parts.iter().any(|part| !part.unlanded.is_empty());
    let policy = Policy::of(request);
    if !request.dry_run {
        // With `--per-repo` alone, a worktree that cannot be removed is just kept.
        if policy != Policy::RemoveLanded {
            refuse_blocked(&parts, chosen)?;
        }
        if policy == Policy::AllOrNothing && has_unlanded {
            return Err(unlanded_error(flow, &parts));
        }
    }
    let (to_remove, to_keep): (Vec<_>, Vec<_>) = parts.iter().partition(|part| {
        let may_remove = match policy {
            Policy::AllOrNothing => !has_unlanded,
            Policy::RemoveLanded => part.unlanded.is_empty(),
            Policy::SaveAndRemove => part.blocker.is_none(),
        };
        may_remove && chosen.contains(&part.repo.name)
    });
    for part in &to_remove {
        refuse_other_checkout(part)?;
    }

    if !request.dry_run && (to_keep.is_empty() || !to_remove.is_empty()) {
        stop_services(ws, flow, to_keep.is_empty(), watch)?;
    }
    if !request.dry_run && to_keep.is_empty() {
        let loses_work = has_dropped_work(&ws.store, flow)? || has_unlanded;
        let status = final_status(flow, loses_work);
        ws.store.write(|db| db.set_flow_status(&flow.id, status))?;
    }
    for part in to_remove {
        report
            .removed
            .push(clean_part(ws, flow, part, request, watch)?);
    }
    report
        .kept
        .extend(to_keep.into_iter().map(|part| item_for(flow, part)));
    Ok(())
}

/// Finds out what each remaining part of the flow holds, in parallel.
fn inspect_parts<'a>(
    ws: &'a Workspace,
    flow: &'a Flow,
    chosen: &[RepoName],
    watch: Watch,
) -> Result<Vec<PartContents<'a>>> {
    let scope = Scope {
        flow: Some(flow.id.clone()),
        ..Scope::default()
    };
    let unfinished = ws.store.read(|db| db.unfinished_tasks(&scope))?;
    let parts: Vec<_> = flow.remaining_parts().collect();
    let inspected = parallel::map(&parts, |part| {
        let contents = PartContents::inspect(ws, flow, part, &unfinished)?;
        // The work may have been merged on the remote. If the fetch fails, it just counts as not
        // landed.
        if contents.needs_saving
            && chosen.contains(&part.repo)
            && contents.repo.fetch(watch.cancel).is_ok()
        {
            return PartContents::inspect(ws, flow, part, &unfinished);
        }
        Ok(contents)
    });
    inspected.into_iter().collect()
}

/// Fails if a chosen repo has a worktree that not even `--force` may remove.
fn refuse_blocked(parts: &[PartContents], chosen: &[RepoName]) -> Result<()> {
    for part in parts {
        if let Some(blocker) = &part.blocker
            && chosen.contains(&part.repo.name)
        {
            return Err(blocker.clone());
        }
    }
    Ok(())
}

/// Returns the error that lists what each part has not landed, with the ways to land it or give it
/// up.
fn unlanded_error(flow: &Flow, parts: &[PartContents]) -> Error {
    let name = &flow.branch;
    let mut message = format!("`{name}` has work that has not landed:");
    for part in parts {
        for description in &part.unlanded {
            message.push_str(&format!("\n  {}: {description}", part.repo.name));
        }
    }
    let mut hint = String::new();
    for part in parts.iter().filter(|part| part.has_edits) {
        hint += &format!(
            "commit or discard the changes in {}, then ",
            part.path.display()
        );
    }
    hint +=
        &format!("land it with `orc land {name}`, or pass --force to save it and give the flow up");
    Error::needs_person(Code::Unlanded, message).hint(hint)
}

/// Fails if the part's branch is checked out anywhere but in the flow's own worktree.
fn refuse_other_checkout(contents: &PartContents) -> Result<()> {
    let branch = &contents.part.branch;
    let Some(checkout) = contents.repo.checkout_of(branch)? else {
        return Ok(());
    };
    if contents
        .checkout
        .as_ref()
        .is_some_and(|own| own.path == checkout.path)
    {
        return Ok(());
    }
    let message = format!("`{branch}` is checked out in {}", checkout.path.display());
    Err(Error::needs_person(Code::CheckedOut, message).hint("switch to another branch there first"))
}

/// Stops the flow's services, and deletes their ports and data if the whole flow goes. A failure of
/// Docker Compose is only a notice.
fn stop_services(ws: &Workspace, flow: &Flow, is_whole_flow: bool, watch: Watch) -> Result<()> {
    let stopped = if is_whole_flow {
        orc_exec::services::remove(ws.machine()?, flow, watch)
    } else {
        orc_exec::services::down(ws.machine()?, flow, watch).map(drop)
    };
    match stopped {
        Ok(()) => {}
        Err(error) if error.code == Code::ComposeDown => watch.notice(&error.in_full()),
        Err(error) => return Err(error),
    }
    Ok(())
}

/// Returns the status of a flow whose last part is being removed.
fn final_status(flow: &Flow, loses_work: bool) -> FlowStatus {
    if flow.status == FlowStatus::Abandoned || (flow.is_live() && loses_work) {
        FlowStatus::Abandoned
    } else {
        FlowStatus::Completed
    }
}

/// Removes one part, or in a dry run only describes its removal.
///
/// The remote branches of its pull requests are deleted too, if all of those have merged.
fn clean_part(
    ws: &Workspace,
    flow: &Flow,
    contents: &PartContents,
    request: &Request,
    watch: Watch,
) -> Result<Item> {
    let mut item = item_for(flow, contents);
    if request.dry_run {
        if !contents.ignored_files()?.is_empty() {
            item.ignored_files = Some(ignored_files_folder(&ws.store, flow, &item.repo));
        }
        return Ok(item);
    }
    delete_remote_branches(contents.repo, &contents.pulls, watch)?;
    let preserved = remove_part(ws, flow, contents)?;
    item.saved = preserved.saved;
    item.ignored_files = preserved.ignored_files;
    Ok(item)
}

/// Returns the report's entry for one part. The caller fills in what was saved or moved.
fn item_for(flow: &Flow, contents: &PartContents) -> Item {
    Item {
        flow: flow.branch.clone(),
        repo: contents.repo.name.clone(),
        branch: contents.part.branch.clone(),
        worktree: contents.path.clone(),
        unlanded: contents.unlanded.clone(),
        saved: None,
        ignored_files: None,
    }
}
