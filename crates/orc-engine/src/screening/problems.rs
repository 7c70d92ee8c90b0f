//! Gathers the problems of a patch set: unfinished work, missing ignored files and faulty files.

use orc_git::Repo;
use orc_model::error::Result;
use orc_model::names::Oid;
use orc_model::records::PatchSet;

pub use super::problem::{Problem, list, listed, report, waits_for_problems};
pub use super::unfinished::{announce_stashes, record_unfinished};
use super::{ignored_files, lint, unfinished};
use crate::workspace::Workspace;

/// Returns the problems that can be found without running anything.
pub fn problems(ws: &Workspace, repo: &Repo, patch_set: &PatchSet) -> Result<Vec<Problem>> {
    let mut problems = Vec::new();
    if let Some(task) = &patch_set.task
        && let Some(work) = ws.store.read(|db| db.findings(task))?.unfinished
        && let Some(problem) = unfinished::problem_with(repo, patch_set, &work)?
    {
        problems.push(problem);
    }
    problems.extend(ignored_files::missing_from(&ws.store, repo, patch_set)?);
    let in_files = problems_in_files(ws, repo, &patch_set.base, &patch_set.head)?;
    problems.extend(in_files);
    Ok(problems)
}

/// Returns the problems in the files that change from `base` to `head`.
pub fn problems_in_files(
    ws: &Workspace,
    repo: &Repo,
    base: &Oid,
    head: &Oid,
) -> Result<Vec<Problem>> {
    let mut problems = Vec::new();
    for finding in lint::findings(ws, repo, base, head)? {
        let detail = match finding.line {
            Some(line) => format!(" (line {line})"),
            None => String::new(),
        };
        problems.push(Problem {
            what: finding.describe(),
            detail,
            needs_person: true,
        });
    }
    Ok(problems)
}
