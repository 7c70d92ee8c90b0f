//! What a flow's branch and worktree hold that is nowhere else.

use std::path::{Path, PathBuf};

use orc_git::{Checkout, Repo};
use orc_model::error::{Code, Error, Result};
use orc_model::names::Oid;
use orc_model::records::{Flow, Part, Task};
use orc_model::suggest;
use orc_model::text::count;
use orc_store::LinkedPull;
use orc_sys::files;
use orc_sys::files::IoContext;

use crate::workspace::Workspace;

pub(super) struct Holdings<'a> {
    pub repo: &'a Repo,
    pub part: &'a Part,
    pub path: PathBuf,
    pub checkout: Option<Checkout>,
    pub tip: Option<Oid>,
    pub pulls: Vec<LinkedPull>,
    /// Commits on another branch are safe there; those on a detached `HEAD` would go with the worktree.
    detached: Option<Oid>,
    /// Why not even `--force` may remove the worktree.
    pub stuck: Option<Error>,
    /// Each thing that has not landed, in words.
    pub unlanded: Vec<String>,
    /// Whether some of that is in the branch or the worktree, and not only a task still to do.
    pub needs_saving: bool,
}

impl<'a> Holdings<'a> {
    pub fn of(ws: &'a Workspace, flow: &Flow, part: &'a Part, unfinished: &[Task]) -> Result<Self> {
        let (repo, path) = (ws.repo(&part.repo)?, ws.root().join(&part.worktree));
        let (mut checkout, tip) = (repo.checkout_at(&path)?, repo.tip(&part.branch)?);
        if checkout.is_none() && !files::children(&path).is_empty() && !path.join(".git").is_dir() {
            checkout = repo.reregister(&path, &part.branch, tip.as_ref().unwrap_or(&part.start))?;
        }
        let stuck = stuck(repo, &path, checkout.as_ref())?;
        let detached = checkout
            .as_ref()
            .map(Checkout::detached_head)
            .transpose()?
            .flatten();
        let checkout = checkout.filter(Checkout::exists);
        let mut pulls = ws.store.read(|db| db.pulls(&flow.id))?;
        pulls.retain(|pull| pull.repo == part.repo);
        let mut unlanded = Vec::new();
        for head in tip.iter().chain(&detached) {
            // The forge vouches for what it has merged, however it did so.
            let commits = if crate::pulls::have_landed(repo, &pulls, head)? {
                Vec::new()
            } else {
                unlanded_commits(ws, repo, part, head)?
            };
            let subjects = commits
                .iter()
                .take(5)
                .map(|(commit, subject)| format!("{} {subject}", commit.short()));
            let subjects = subjects.collect::<Vec<_>>().join("; ");
            unlanded.extend(
                (!commits.is_empty())
                    .then(|| format!("{} ({subjects})", count(commits.len(), "commit"))),
            );
        }
        let edits = checkout
            .as_ref()
            .filter(|_| stuck.is_none())
            .map(Checkout::every_edit)
            .transpose()?
            .unwrap_or_default();
        if !edits.is_empty() {
            unlanded.push(format!(
                "uncommitted changes to {}",
                suggest::quoted(edits.iter().take(10))
            ));
        }
        let included = checkout
            .as_ref()
            .map(|it| repo.edited_included(it))
            .transpose()?
            .unwrap_or_default();
        if !included.is_empty() {
            let names = suggest::quoted(included.iter().take(10).map(|path| path.display()));
            unlanded.push(format!("changes to the included {names}"));
        }
        let needs_saving = !unlanded.is_empty();
        unlanded.extend(super::pulls::unmerged(&pulls));
        unlanded.extend(stuck.iter().map(ToString::to_string));
        let tasks: Vec<_> = unfinished
            .iter()
            .filter(|task| task.repo.as_ref().is_none_or(|name| *name == repo.name))
            .collect();
        if !tasks.is_empty() {
            unlanded.push(format!(
                "the unfinished tasks {}",
                suggest::quoted(tasks.iter().take(10).map(|task| &task.id))
            ));
        }
        Ok(Self {
            repo,
            part,
            path,
            checkout,
            tip,
            pulls,
            detached,
            stuck,
            unlanded,
            needs_saving,
        })
    }

    /// The worktree's ignored files, but for caches and copies.
    pub fn ignored(&self) -> Result<Vec<PathBuf>> {
        let Some(checkout) = &self.checkout else {
            return Ok(Vec::new());
        };
        let (mut ignored, copies) = (checkout.ignored_files()?, self.repo.included()?);
        ignored.retain(|path| {
            let is_litter = ["__pycache__", ".DS_Store"]
                .iter()
                .any(|name| path.ends_with(name));
            let is_cache = self.repo.settings.cache.matches(path)
                || self.path.join(path).join("CACHEDIR.TAG").exists();
            !is_litter && !is_cache && !copies.contains(path)
        });
        Ok(ignored)
    }

    /// Says whether there were any. Git cannot tell a person's notes from build output, so neither is deleted.
    pub fn move_ignored(&self, folder: &Path) -> Result<bool> {
        let ignored = self.ignored()?;
        for path in &ignored {
            files::create_parent(&folder.join(path))?;
            std::fs::rename(self.path.join(path), folder.join(path))
                .at("move", self.path.join(path))?;
        }
        Ok(!ignored.is_empty())
    }

    /// One commit with the files as they were left, and every commit that would go behind it.
    pub fn gather(&self, message: &str) -> Result<Option<Oid>> {
        let Self {
            repo,
            checkout,
            tip,
            detached,
            ..
        } = self;
        let files = checkout
            .as_ref()
            .map(|checkout| checkout.snapshot(message))
            .transpose()?;
        let Some(mut work) = files.or_else(|| detached.clone()).or_else(|| tip.clone()) else {
            return Ok(None);
        };
        if let Some(tip) = tip
            && !repo.contains(&work, tip)?
        {
            work = repo
                .git
                .scratch_commit(&repo.git.tree_of(&work)?, &[&work, tip], message)?;
        }
        checkout
            .iter()
            .try_for_each(|checkout| repo.shelve_included(checkout, &work))?;
        Ok(Some(work))
    }
}

fn stuck(repo: &Repo, path: &Path, checkout: Option<&Checkout>) -> Result<Option<Error>> {
    let place = path.display();
    if path.join(".git").is_dir() {
        let error = Error::needs_person(
            Code::NestedWork,
            format!("{place} has become a repo of its own"),
        );
        return Ok(Some(error.hint("move it elsewhere, then clean up again")));
    }
    let Some(checkout) = checkout else {
        return Ok(None);
    };
    if let Some(reason) = checkout.lock_reason()? {
        let reason = if reason.is_empty() {
            reason
        } else {
            format!(": {reason}")
        };
        let error = Error::needs_person(
            Code::Locked,
            format!("the worktree {place} is locked{reason}"),
        );
        return Ok(Some(error.hint(format!(
            "release it with `git worktree unlock` in `{}`",
            repo.name
        ))));
    }
    let work = repo.nested_work(checkout)?;
    Ok((!work.is_empty()).then(|| {
        Error::needs_person(Code::NestedWork, format!("{place} holds work that is nowhere else: {}", work.join("; ")))
            .hint("--force cannot save a repo inside a worktree: commit and push that work, or discard it")
    }))
}

fn unlanded_commits(
    ws: &Workspace,
    repo: &Repo,
    part: &Part,
    head: &Oid,
) -> Result<Vec<(Oid, String)>> {
    // A revert leaves the commits in the base's history.
    if part.reverted {
        return repo.commits_between(&part.start, head);
    }
    let bases = [
        repo.tip(&part.base)?,
        repo.upstream(&part.base)?.map(|(_, commit)| commit),
    ];
    // A squash leaves none of them there. Its own commit vouches for them, unless the base has been reset since.
    for landing in ws.store.read(|db| db.landings_of(&repo.name, head))? {
        if bases
            .iter()
            .flatten()
            .any(|base| repo.contains(base, &landing).unwrap_or(false))
        {
            return Ok(Vec::new());
        }
    }
    let mut left: Option<Vec<(Oid, String)>> = None;
    for base in bases.iter().flatten() {
        if left.as_ref().is_none_or(|left| !left.is_empty()) {
            let missing = repo.unlanded(head, base)?;
            left.get_or_insert_with(|| missing.clone())
                .retain(|commit| missing.contains(commit));
        }
    }
    left.map_or_else(|| repo.commits_between(&part.start, head), Ok)
}
