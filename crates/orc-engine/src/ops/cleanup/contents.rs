//! Finds what a flow's branch and worktree hold that exists nowhere else.

use std::path::{Path, PathBuf};

use orc_git::{Checkout, Repo};
use orc_model::error::{Error, Result};
use orc_model::names::Oid;
use orc_model::readiness::PullState;
use orc_model::records::{Flow, Part, Task};
use orc_model::suggest;
use orc_model::text::count;
use orc_store::LinkedPull;
use orc_sys::files;

use super::unlanded::unlanded_commits;
use crate::flows::worktree_files::{self, find_blocker};
use crate::workspace::Workspace;

const MAX_COMMITS_NAMED: usize = 5;
const MAX_NAMES: usize = 10;

/// The state of a flow's branch and worktree in one repo.
pub(super) struct PartContents<'a> {
    pub repo: &'a Repo,
    pub part: &'a Part,
    /// The worktree's absolute path.
    pub path: PathBuf,
    /// The worktree, if it exists on disk.
    pub checkout: Option<Checkout>,
    pub tip: Option<Oid>,
    pub pulls: Vec<LinkedPull>,
    /// The worktree's `HEAD`, if it is detached. Its commits would go with the worktree, unlike
    /// those on a branch.
    detached_head: Option<Oid>,
    /// The reason why not even `--force` may remove the worktree.
    pub blocker: Option<Error>,
    /// A description of each thing that has not landed.
    pub unlanded: Vec<String>,
    /// Whether any of those things is in the branch or the worktree, unlike a task that is still to
    /// do.
    pub needs_saving: bool,
    /// Whether the worktree has changes that are in no commit, so that `orc land` would leave them
    /// out.
    pub has_edits: bool,
}

impl<'a> PartContents<'a> {
    /// Inspects one part. `unfinished` holds the flow's unfinished tasks in all repos.
    ///
    /// If git has forgotten the part's worktree, this registers it again, so that its edits can be
    /// seen.
    pub fn inspect(
        ws: &'a Workspace,
        flow: &Flow,
        part: &'a Part,
        unfinished: &[Task],
    ) -> Result<Self> {
        let repo = ws.repo(&part.repo)?;
        let path = ws.root().join(&part.worktree);
        let mut checkout = repo.checkout_at(&path)?;
        let tip = repo.tip(&part.branch)?;
        if checkout.is_none() && !files::children(&path).is_empty() && !path.join(".git").is_dir() {
            // Git has forgotten the worktree, but its files may still hold edits.
            checkout = repo.reregister(&path, &part.branch, tip.as_ref().unwrap_or(&part.start))?;
        }
        let blocker = find_blocker(repo, &path, checkout.as_ref())?;
        let detached_head = match &checkout {
            Some(checkout) => checkout.detached_head()?,
            None => None,
        };
        let mut pulls = ws.store.read(|db| db.pulls(&flow.id))?;
        pulls.retain(|pull| pull.repo == part.repo);

        let mut contents = Self {
            repo,
            part,
            path,
            checkout: checkout.filter(Checkout::exists),
            tip,
            pulls,
            detached_head,
            blocker,
            unlanded: Vec::new(),
            needs_saving: false,
            has_edits: false,
        };
        let commits = contents.describe_commits(ws)?;
        let edits = contents.describe_edits()?;
        contents.has_edits = !edits.is_empty();
        let work = [commits, edits].concat();
        contents.needs_saving = !work.is_empty();
        contents.unlanded = [work, contents.describe_open_items(unfinished)].concat();
        Ok(contents)
    }

    /// Describes the commits of the part's branch, and of a detached `HEAD` in its worktree, that
    /// have not landed.
    fn describe_commits(&self, ws: &Workspace) -> Result<Vec<String>> {
        let mut descriptions = Vec::new();
        for head in [&self.tip, &self.detached_head].into_iter().flatten() {
            // What the forge has merged has landed, whichever way it was merged.
            if crate::pulls::have_landed(self.repo, &self.pulls, head)? {
                continue;
            }
            let commits = unlanded_commits(&ws.store, self.repo, self.part, head)?;
            if commits.is_empty() {
                continue;
            }
            let subjects: Vec<String> = commits
                .iter()
                .take(MAX_COMMITS_NAMED)
                .map(|(commit, subject)| format!("{} {subject}", commit.short()))
                .collect();
            descriptions.push(format!(
                "{} ({})",
                count(commits.len(), "commit"),
                subjects.join("; ")
            ));
        }
        Ok(descriptions)
    }

    /// Describes the uncommitted changes in the part's worktree, and the edits to its included
    /// files.
    fn describe_edits(&self) -> Result<Vec<String>> {
        let mut descriptions = Vec::new();
        let Some(checkout) = &self.checkout else {
            return Ok(descriptions);
        };
        if self.blocker.is_none() {
            let edits = checkout.every_edit()?;
            if !edits.is_empty() {
                let names = suggest::quoted(edits.iter().take(MAX_NAMES));
                descriptions.push(format!("uncommitted changes to {names}"));
            }
        }
        let included = self.repo.edited_included(checkout)?;
        if !included.is_empty() {
            let names = suggest::quoted(included.iter().take(MAX_NAMES).map(|path| path.display()));
            descriptions.push(format!("changes to the included {names}"));
        }
        Ok(descriptions)
    }

    /// Describes what keeps the part from being finished, but is not work that could be saved.
    fn describe_open_items(&self, unfinished: &[Task]) -> Vec<String> {
        let mut descriptions = Vec::new();
        for pull in &self.pulls {
            if pull.state != PullState::Merged {
                descriptions.push(format!(
                    "the pull request {}, which is {}",
                    pull.url, pull.state
                ));
            }
        }
        if let Some(blocker) = &self.blocker {
            descriptions.push(blocker.to_string());
        }
        let task_ids: Vec<_> = unfinished
            .iter()
            .filter(|task| {
                task.repo
                    .as_ref()
                    .is_none_or(|name| *name == self.repo.name)
            })
            .map(|task| &task.id)
            .take(MAX_NAMES)
            .collect();
        if !task_ids.is_empty() {
            descriptions.push(format!(
                "the unfinished tasks {}",
                suggest::quoted(task_ids)
            ));
        }
        descriptions
    }

    /// Returns the worktree's ignored files, except for caches and what orc or `setup` made.
    pub fn ignored_files(&self) -> Result<Vec<PathBuf>> {
        match &self.checkout {
            Some(checkout) => worktree_files::ignored_files(self.repo, checkout),
            None => Ok(Vec::new()),
        }
    }

    /// Moves the ignored files into `folder`, and returns whether there were any.
    pub fn move_ignored_files(&self, folder: &Path) -> Result<bool> {
        match &self.checkout {
            Some(checkout) => worktree_files::move_ignored_files(self.repo, checkout, folder),
            None => Ok(false),
        }
    }

    /// Returns one commit that has the files as they were left, and in its history every commit
    /// that would be lost.
    pub fn commit_everything(&self, message: &str) -> Result<Option<Oid>> {
        let repo = self.repo;
        let mut work = match (&self.checkout, &self.detached_head, &self.tip) {
            (Some(checkout), _, _) => checkout.snapshot(message)?,
            (None, Some(head), _) | (None, None, Some(head)) => head.clone(),
            (None, None, None) => return Ok(None),
        };
        if let Some(tip) = &self.tip
            && !repo.contains(&work, tip)?
        {
            let tree = repo.git.tree_of(&work)?;
            work = repo.git.scratch_commit(&tree, &[&work, tip], message)?;
        }
        if let Some(checkout) = &self.checkout {
            repo.save_included_edits(checkout, &work)?;
        }
        Ok(Some(work))
    }
}
