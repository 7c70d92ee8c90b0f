//! Finds saved work from git alone, for when the store that listed it has been deleted, replaced or
//! damaged.

use std::collections::HashSet;

use orc_exec::tree::{Abandoned, Slot};
use orc_git::{DateAndSubject, Merge, Repo};
use orc_model::error::{Code, Error, Result};
use orc_model::names::{Oid, SavedId};
use orc_model::records::Saved;
use orc_store::{FILE, Store};

use crate::workspace::Workspace;

const SAVED_REFS: &str = "refs/orc/saved";

/// Only this many of the newest are compared with the base, as each comparison is a merge.
const MAX_COMPARED: usize = 200;

/// Returns the saved work under refs that no store lists, oldest first. Its ids come from its
/// commits, so they are stable.
pub(super) fn find(ws: &Workspace) -> Result<Vec<Saved>> {
    let mut found: Vec<Saved> = Vec::new();
    for repo in ws.repos() {
        let refs = unlisted_refs(ws, repo)?;
        if refs.is_empty() {
            continue;
        }
        let base = base_commit(repo)?;
        for (index, (git_ref, commit)) in refs.into_iter().enumerate() {
            let DateAndSubject { date: at, subject } = repo.date_and_subject(&commit)?;
            let mut reason = format!("found in git: {subject}");
            if let Some(base) = &base
                && index < MAX_COMPARED
                && base_has_change(repo, base, &commit)?
            {
                reason += " (the base has this change already)";
            }
            let id = SavedId::new(format!("sv-{}", &commit.as_str()[..12]));
            found.push(Saved {
                id,
                repo: repo.name.clone(),
                git_ref,
                commit,
                task: None,
                flow: None,
                reason,
                has_ignored_files: false,
                at,
            });
        }
    }
    found.sort_by(|one, other| one.at.cmp(&other.at));
    Ok(found)
}

/// Returns whether merging `commit` into `base` would change nothing.
fn base_has_change(repo: &Repo, base: &Oid, commit: &Oid) -> Result<bool> {
    match repo.merge(base, commit) {
        Ok(Merge::Clean(tree)) => Ok(tree == repo.git.tree_of(base)?),
        _ => Ok(false),
    }
}

fn base_commit(repo: &Repo) -> Result<Option<Oid>> {
    match &repo.settings.base {
        Some(base) => repo.tip(base),
        None => repo.git.resolve("HEAD"),
    }
}

/// Returns the refs of saved work that no existing store lists, newest first.
fn unlisted_refs(ws: &Workspace, repo: &Repo) -> Result<Vec<(String, Oid)>> {
    // A repo that git cannot read has an error of its own wherever it is used, and must not hide
    // the others' work.
    let mut refs = repo.git.refs(&[SAVED_REFS]).unwrap_or_default();
    if refs.is_empty() {
        return Ok(refs);
    }
    // A ref is written before the store lists it, so the store is read second.
    let (saved, unsettled) = ws
        .store
        .read(|db| Ok((db.all_saved()?, db.running_or_unsaved_attempts()?)))?;
    let mut listed = HashSet::new();
    for saved in saved.into_iter().filter(|saved| saved.repo == repo.name) {
        listed.insert(saved.git_ref);
    }
    for attempt in unsettled {
        listed.insert(ws.saved_ref(attempt.id.as_str())?);
    }
    let other_store_prefixes: Vec<String> = ws
        .other_stores_of(repo)
        .iter()
        .map(|id| format!("{SAVED_REFS}/{id}/"))
        .collect();
    refs.retain(|(name, _)| {
        let belongs_to_other_store = other_store_prefixes
            .iter()
            .any(|prefix| name.starts_with(prefix));
        !listed.contains(name) && !belongs_to_other_store
    });
    Ok(refs)
}

/// Returns an error that explains why git holds saved work that the store does not list, if it
/// does.
pub fn explain(ws: &Workspace) -> Result<Option<Error>> {
    for repo in ws.repos() {
        if !unlisted_refs(ws, repo)?.is_empty() {
            return Ok(Some(store_lost_error(&ws.store)));
        }
    }
    Ok(None)
}

/// Returns the error that says that the store is missing or was replaced, while git still holds its
/// saved work.
fn store_lost_error(store: &Store) -> Error {
    let path = store.dir().join(FILE);
    let cause = if store.exists() {
        "has been replaced by a new or an older one"
    } else {
        "is missing"
    };
    let message = format!(
        "orc's store {} {cause}, so earlier tasks and flows are not known; their saved work is still in git",
        path.display()
    );
    Error::failed(Code::StoreLost, message).hint("`orc restore` lists that work")
}

/// Works like [`explain`], but looks into git only if there is no store at all. That is cheap
/// enough for any command.
pub fn explain_missing_store(ws: &Workspace) -> Result<Option<Error>> {
    if ws.store.exists() {
        Ok(None)
    } else {
        explain(ws)
    }
}

/// Saves the work that lies only in the pooled trees of a lost store. Returns the reasons for what
/// cannot be saved.
pub(super) fn rescue_trees(ws: &Workspace) -> Result<Vec<Error>> {
    let mut failures = Vec::new();
    for repo in ws.repos() {
        let mut existing_stores = ws.other_stores_of(repo);
        if ws.store.exists() {
            existing_stores.push(ws.store_id()?);
        }
        let abandoned =
            match Slot::abandoned(ws.host(), &ws.sandbox().cloned(), repo, &existing_stores) {
                Ok(abandoned) => abandoned,
                Err(error) => {
                    let message = format!(
                        "cannot look for unsaved work in the pooled trees of `{}`: {error}",
                        repo.name
                    );
                    failures.push(Error { message, ..error });
                    continue;
                }
            };
        for tree in abandoned {
            match rescue(repo, &tree) {
                Err(error) if error.code != Code::TreeLost => {
                    let message = format!(
                        "cannot save the work in {}: {error}",
                        tree.slot.tree(&repo.name).display()
                    );
                    failures.push(
                        Error::failed(Code::Snapshot, message)
                            .hint("copy what you need from that folder"),
                    );
                }
                _ => tree.mark_rescued()?,
            }
        }
    }
    Ok(failures)
}

/// Saves the tree's content under a new ref, unless that content has been saved before.
fn rescue(repo: &Repo, tree: &Abandoned) -> Result<()> {
    let folder = format!("{SAVED_REFS}/{}", tree.store);
    let earlier = repo.git.refs(&[&folder])?;
    if let Some(attempt) = &tree.attempt {
        let attempt_ref = format!("{folder}/{attempt}");
        if earlier.iter().any(|(name, _)| *name == attempt_ref) {
            return Ok(());
        }
    }
    let git_ref = format!("{folder}/rescued-{}", ulid::Ulid::generate());
    let snapshot = tree.slot.snapshot(
        repo,
        &tree.base,
        &git_ref,
        "Unsaved work from a pooled tree",
    )?;
    // A client's work is saved under other names, so only its content shows that it has been saved
    // before.
    if let Some(kept) = &snapshot.kept
        && !snapshot.has_asides
    {
        for (_, commit) in earlier.iter().take(MAX_COMPARED) {
            if repo.git.tree_of(commit)? == repo.git.tree_of(kept)? {
                return repo.delete_ref(&git_ref, Some(kept));
            }
        }
    }
    Ok(())
}
