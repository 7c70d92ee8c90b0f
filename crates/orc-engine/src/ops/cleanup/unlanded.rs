//! What a flow's branch and worktree hold that is nowhere else.

use std::path::PathBuf;

use orc_model::names::Oid;
use orc_model::suggest;
use orc_model::text::count;

use crate::error::Result;
use crate::git::{Checkout, Repo};
use crate::records::{Part, Task};
use crate::workspace::Workspace;

pub(super) struct Holdings<'a> {
    pub repo: &'a Repo,
    pub part: &'a Part,
    pub path: PathBuf,
    pub checkout: Option<Checkout>,
    pub tip: Option<Oid>,
    /// Each thing that has not landed, in words.
    pub unlanded: Vec<String>,
    /// Whether some of that is in the branch or the worktree, and not only a task still to do.
    pub needs_saving: bool,
}

impl<'a> Holdings<'a> {
    pub fn of(ws: &'a Workspace, part: &'a Part, unfinished: &[Task]) -> Result<Self> {
        let (repo, path) = (ws.repo(&part.repo)?, ws.root().join(&part.worktree));
        let (checkout, tip) = (repo.checkout_at(&path)?.filter(Checkout::exists), repo.tip(&part.branch)?);
        // Commits on another branch are safe there; those on a detached HEAD would go with the worktree.
        let detached = checkout.as_ref().filter(|checkout| checkout.branch.is_none()).map(|c| c.git.resolve("HEAD"));
        let mut unlanded = Vec::new();
        for head in tip.iter().chain(&detached.transpose()?.flatten()) {
            let commits = unlanded_commits(repo, part, head)?;
            let subjects = commits.iter().take(5).map(|(commit, subject)| format!("{} {subject}", commit.short()));
            let subjects = subjects.collect::<Vec<_>>().join("; ");
            unlanded.extend((!commits.is_empty()).then(|| format!("{} ({subjects})", count(commits.len(), "commit"))));
        }
        let edits = checkout.as_ref().map(Checkout::edits).transpose()?.unwrap_or_default();
        if !edits.is_empty() {
            unlanded.push(format!("uncommitted changes to {}", suggest::quoted(edits.iter().take(10))));
        }
        let needs_saving = !unlanded.is_empty();
        let tasks: Vec<_> =
            unfinished.iter().filter(|task| task.repo.as_ref().is_none_or(|name| *name == repo.name)).collect();
        if !tasks.is_empty() {
            unlanded
                .push(format!("the unfinished tasks {}", suggest::quoted(tasks.iter().take(10).map(|task| &task.id))));
        }
        Ok(Self { repo, part, path, checkout, tip, unlanded, needs_saving })
    }
}

fn unlanded_commits(repo: &Repo, part: &Part, head: &Oid) -> Result<Vec<(Oid, String)>> {
    let bases = [repo.tip(&part.base)?, repo.upstream(&part.base)?.map(|(_, commit)| commit)];
    let mut left: Option<Vec<(Oid, String)>> = None;
    for base in bases.iter().flatten() {
        if left.as_ref().is_none_or(|left| !left.is_empty()) {
            let missing = repo.unlanded(head, base)?;
            left.get_or_insert_with(|| missing.clone()).retain(|commit| missing.contains(commit));
        }
    }
    left.map_or_else(|| repo.commits_between(&part.start, head), Ok)
}
