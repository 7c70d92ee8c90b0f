//! Notices edits to the plan of a started flow, and applies them.
//!
//! A plan has up to two copies: the flow's own under `.orc`, and the source file that the flow was
//! started from.

use std::path::{Path, PathBuf};

use orc_model::error::{Code, Error, Result};
use orc_model::names::RepoName;
use orc_model::plan;
use orc_model::records::{EventKind, Flow};
use orc_store::{Store, contract_hash};
use orc_sys::files;
use orc_sys::progress::Watch;

use super::apply::{Reconciled, apply};
use super::file::PlanFile;
use crate::views;
use crate::workspace::{Workspace, read_text};

/// Tells the user about edits to the plan that the running command will ignore.
pub(in crate::ops) fn mention_edits(ws: &Workspace, flow: &Flow, watch: Watch) -> Result<()> {
    for path in edited_copies(ws, flow, watch)? {
        watch.notice(&format!(
            "{} has been edited; run `orc resume {}` to apply the edit",
            path.display(),
            flow.branch
        ));
    }
    Ok(())
}

/// Applies the plan in `chosen`, or else the copy that has been edited. Returns `None` if there is
/// nothing to apply.
///
/// If that is not the flow's own copy, it is written over that copy, whose edits are first kept as
/// `plan.md.bak`.
pub(in crate::ops) fn reconcile(
    ws: &Workspace,
    flow: &Flow,
    chosen: Option<&Path>,
    refreeze: bool,
    watch: Watch,
) -> Result<Option<Reconciled>> {
    let own_copy = views::plan_path(ws, flow);
    let edited = edited_copies(ws, flow, watch)?;
    let path = match (chosen, edited.as_slice()) {
        (Some(path), _) => path,
        (None, []) => return Ok(None),
        (None, [path]) => path,
        (None, _) => return Err(conflicting_edits(&edited)),
    };
    let file = PlanFile::load(ws, path, &repos_of(flow))?;
    if !refreeze {
        refuse_contract_change(&ws.store, flow, &file, path)?;
    }
    if file.path != own_copy {
        if edited.contains(&own_copy) {
            files::copy(&own_copy, &own_copy.with_added_extension("bak"))?;
        }
        files::replace(&own_copy, &file.text)?;
    }
    ws.store.write(|db| {
        let reconciled = apply(ws, db, &flow.id, &file)?;
        if file.path == own_copy
            && let Some((source, _)) = db.plan_source(&flow.id)?
        {
            // The source file was not chosen, so it does not count as edited until it changes
            // again.
            let text = read_text(&ws.root().join(&source)).unwrap_or_default();
            db.set_plan_source(&flow.id, &source, &text)?;
        }
        db.flow_event(
            &flow.id,
            EventKind::Plan,
            &format!("read again from {}", path.display()),
        )?;
        Ok(Some(reconciled))
    })
}

/// Returns the copies of the plan that have changed since orc last read them. Two equal copies
/// count as one.
fn edited_copies(ws: &Workspace, flow: &Flow, watch: Watch) -> Result<Vec<PathBuf>> {
    let (applied, source) = ws
        .store
        .read(|db| Ok((db.plan_text(&flow.id)?, db.plan_source(&flow.id)?)))?;
    let mut edited = Vec::new();
    let own_copy = views::plan_path(ws, flow);
    let own_text = read_if_present(&own_copy);
    if own_text.is_some() && own_text != applied {
        edited.push(own_copy);
    }

    let Some((source_path, last_read)) = source else {
        return Ok(edited);
    };
    let Some(text) = read_if_present(&ws.root().join(&source_path)) else {
        return Ok(edited);
    };
    let is_known =
        text == last_read || Some(&text) == applied.as_ref() || Some(&text) == own_text.as_ref();
    if is_known {
        return Ok(edited);
    }
    if is_another_plan(&last_read, &text, &repos_of(flow)) {
        let path = source_path.display();
        let name = &flow.branch;
        watch.notice(&format!(
            "{path} now shares no slice with `{name}`, so it is ignored; run `orc resume {name} --plan {path}` to apply it"
        ));
    } else {
        edited.push(ws.root().join(source_path));
    }
    Ok(edited)
}

/// Returns the file's text, which is empty if it cannot be read.
fn read_if_present(path: &Path) -> Option<String> {
    path.is_file().then(|| read_text(path).unwrap_or_default())
}

/// Returns whether two valid plans share no slice. People write their next plan into the same file.
fn is_another_plan(old_text: &str, new_text: &str, repos: &[RepoName]) -> bool {
    let (Ok(old), Ok(new)) = (plan::parse(old_text, repos), plan::parse(new_text, repos)) else {
        return false;
    };
    let is_in_old = |title: &str| old.slices.iter().any(|slice| slice.title == title);
    let mut new_slices = new.slices.iter().chain(&new.done);
    !new_slices.any(|slice| is_in_old(&slice.title))
}

fn repos_of(flow: &Flow) -> Vec<RepoName> {
    flow.parts.iter().map(|part| part.repo.clone()).collect()
}

/// Returns the error for two copies of the plan that were edited in different ways, of which the
/// user has to choose one.
fn conflicting_edits(edited: &[PathBuf]) -> Error {
    let paths: Vec<String> = edited
        .iter()
        .map(|path| path.display().to_string())
        .collect();
    let message = format!("{} have both been edited, and differ", paths.join(" and "));
    Error::needs_person(Code::TwoPlans, message).hint("pass --plan with the file to apply")
}

/// Fails if the flow has a plan, and `file` has another cross-repo contract.
fn refuse_contract_change(store: &Store, flow: &Flow, file: &PlanFile, path: &Path) -> Result<()> {
    let is_unchanged = contract_hash(&file.plan) == flow.contract_hash;
    if is_unchanged || store.read(|db| db.plan_text(&flow.id))?.is_none() {
        return Ok(());
    }
    let message = format!(
        "{} changes the cross-repo contract, which is frozen",
        path.display()
    );
    Err(Error::needs_person(Code::ContractChanged, message).hint(
        "restore the contract, or pass --refreeze and add slices that adapt the finished work",
    ))
}
