//! Finds a repo's projects, each with the commands that may install and check it.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use orc_ecosystem::ignored::marks_a_project;
use orc_ecosystem::{Project, RepoFiles};
use orc_git::Repo;
use orc_model::error::{Code, Error, Result};
use orc_model::names::Oid;
use orc_sys::files;
use orc_sys::process::Cancel;

use crate::targets;
use crate::workspace::Workspace;

pub(super) struct Found {
    pub projects: Vec<Project>,
    /// Why their commands cannot be tried on the base, if that is so.
    pub obstacle: Option<Error>,
}

/// Returns the projects on the repo's base. If that has none, it returns those of the checkout,
/// since a new project may not have committed its manifest yet.
pub(super) fn find(ws: &Workspace, repo: &Repo, cancel: &Cancel) -> Result<Found> {
    let obstacle = match on_base(ws, repo, cancel) {
        Ok(projects) if !projects.is_empty() => {
            return Ok(Found {
                projects,
                obstacle: None,
            });
        }
        Ok(_) => {
            let message = format!(
                "the checks of repo `{}` were not tried, because its base branch does not have the project yet",
                repo.name
            );
            Error::needs_person(Code::ChecksCannotRun, message)
                .hint("commit the project to the base branch, or name another `base` in orc.toml")
        }
        Err(error) => error,
    };
    cancel.check()?;
    let projects = in_checkout(ws, repo)?;
    Ok(Found {
        obstacle: (!projects.is_empty()).then_some(obstacle),
        projects,
    })
}

fn on_base(ws: &Workspace, repo: &Repo, cancel: &Cancel) -> Result<Vec<Project>> {
    let base = targets::base(ws, repo, cancel)?;
    let tip = match repo.tip(&base)? {
        Some(tip) => Some(tip),
        None => repo.upstream(&base)?.map(|(_, tip)| tip),
    };
    let Some(tip) = tip else {
        return Ok(Vec::new());
    };
    let blobs = blobs_of(repo, &tip)?;
    // The same manifest is asked for many times, and each read starts git.
    let contents = RefCell::new(HashMap::new());
    let read = |path: &str| {
        let id = blobs.get(path)?;
        let mut contents = contents.borrow_mut();
        let content = contents
            .entry(id)
            .or_insert_with(|| repo.blob_contents(&[id]).ok()?.pop());
        content.clone()
    };
    Ok(propose(ws, repo, &blobs.keys().cloned().collect(), &read))
}

fn in_checkout(ws: &Workspace, repo: &Repo) -> Result<Vec<Project>> {
    let mut paths = BTreeSet::new();
    if let Some(head) = repo.git.resolve("HEAD")? {
        paths.extend(blobs_of(repo, &head)?.into_keys());
    }
    for path in files::children(&repo.root) {
        let name = files::file_name(&path);
        if marks_a_project(&name) {
            paths.insert(name.to_string());
        }
    }
    let read = |path: &str| std::fs::read(repo.root.join(path)).ok();
    Ok(propose(ws, repo, &paths, &read))
}

fn blobs_of(repo: &Repo, commit: &Oid) -> Result<BTreeMap<String, Oid>> {
    let entries = repo.git.entries(commit)?.into_iter();
    let named = entries.filter_map(|entry| Some((entry.path.to_str()?.to_owned(), entry.oid)));
    Ok(named.collect())
}

fn propose(
    ws: &Workspace,
    repo: &Repo,
    paths: &BTreeSet<String>,
    read: &dyn Fn(&str) -> Option<Vec<u8>>,
) -> Vec<Project> {
    let proposal = orc_ecosystem::propose(&RepoFiles {
        paths,
        read,
        is_installed: &|program| ws.host().find(program, &repo.root).is_some(),
    });
    proposal.projects
}
