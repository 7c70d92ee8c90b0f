//! Work that has been saved under a ref, on its way into the store.

use orc_exec::tree::{Slot, Snapshot};
use orc_git::Repo;
use orc_model::error::{Code, Error, Result};
use orc_model::ignored::IgnoredFiles;
use orc_model::names::{AttemptId, Oid};
use orc_model::records::{Attempt, PatchSet, Task};
use orc_model::text::headline;
use orc_model::unfinished::Unfinished;
use orc_model::worker_commits::WorkerCommit;
use orc_store::{Db, Lease, NewPatchSet, NewSaved, Store};

use crate::screening::{ignored_files, problems};
use crate::workspace::Workspace;

/// Work that is safe under a ref, and not yet in the store.
pub struct Work<'a> {
    repo: &'a Repo,
    git_ref: String,
    base: Oid,
    snapshot: Snapshot,
    /// The paths that it changes.
    files: Vec<String>,
    /// What its tree was left in the middle of, such as a rebase.
    unfinished: Option<Unfinished>,
}

/// How long `orc restore` lists saved work by default.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Listed {
    Always,
    UntilTaskLands,
}

impl<'a> Work<'a> {
    /// Describes a `snapshot` that has been saved under `git_ref`, and lists the files that it
    /// changes since `base`. The store does not know of it yet.
    pub(super) fn new(
        repo: &'a Repo,
        git_ref: String,
        base: Oid,
        snapshot: Snapshot,
    ) -> Result<Self> {
        let changes = match &snapshot.head {
            Some(head) => repo.git.changes(&base, head)?,
            None => Vec::new(),
        };
        let files = changes
            .iter()
            .map(|change| change.path.to_string_lossy().into_owned())
            .collect();
        Ok(Self {
            repo,
            git_ref,
            base,
            snapshot,
            files,
            unfinished: None,
        })
    }

    /// Adds the operation that its tree was left in the middle of, if there is one.
    #[must_use]
    pub(super) fn left_with(self, unfinished: Option<Unfinished>) -> Self {
        Self { unfinished, ..self }
    }

    /// Saves the tree that `attempt` has left in `slot`.
    pub fn snapshot(
        ws: &Workspace,
        slot: &Slot,
        repo: &'a Repo,
        attempt: &Attempt,
        message: &str,
    ) -> Result<Self> {
        let Some(base) = &attempt.base else {
            return Err(Error::failed(
                Code::Store,
                format!("attempt {} has no base", attempt.id),
            ));
        };
        Self::of_slot(ws, slot, repo, base, attempt.id.as_str(), message)
    }

    /// Saves the slot's tree under a ref that ends in `name`.
    pub fn of_slot(
        ws: &Workspace,
        slot: &Slot,
        repo: &'a Repo,
        base: &Oid,
        name: &str,
        message: &str,
    ) -> Result<Self> {
        let git_ref = ws.saved_ref(name)?;
        match slot.snapshot_with_unfinished(repo, base, &git_ref, message) {
            Ok((snapshot, unfinished)) => {
                Ok(Self::new(repo, git_ref, base.clone(), snapshot)?.left_with(unfinished))
            }
            Err(error) if error.stops_everything() || error.code == Code::TreeLost => Err(error),
            Err(error) => {
                let tree = slot.tree(&repo.name);
                Err(Error::failed(
                    Code::Snapshot,
                    format!("cannot save the worker's tree: {error}"),
                )
                .hint(format!(
                    "it is kept as it is in {}; fix it there, then retry the task",
                    tree.display()
                )))
            }
        }
    }

    /// Saves a commit on `base` that orc has made itself, as by a rebase.
    pub fn rebased(ws: &Workspace, repo: &'a Repo, base: &Oid, head: Oid) -> Result<Self> {
        let git_ref = ws.saved_ref(head.as_str())?;
        repo.git.set_ref(&git_ref, &head)?;
        let snapshot = Snapshot {
            head: Some(head.clone()),
            kept: Some(head),
            ..Snapshot::default()
        };
        Self::new(repo, git_ref, base.clone(), snapshot)
    }

    /// Gives an empty patch set to work that is all in a stash, or all in the steps that a rebase
    /// has yet to take, so that it can go back to the worker like any other.
    pub(super) fn with_patch_set_if_unfinished(
        mut self,
        store: &Store,
        task: &Task,
    ) -> Result<Self> {
        if self.snapshot.head.is_some() {
            return Ok(self);
        }
        let earlier = store.read(|db| db.findings(&task.id))?.unfinished;
        let was_interrupted = earlier.is_some_and(|earlier| earlier.state.is_interrupted());
        if self.unfinished.is_none() && !was_interrupted {
            return Ok(self);
        }
        let git = &self.repo.git;
        let head = git.scratch_commit(&git.tree_of(&self.base)?, &[&self.base], &task.title)?;
        // The ref has to keep both the empty commit and all that it has kept so far.
        let mut parents = vec![&head];
        if let Some(kept) = &self.snapshot.kept {
            parents.push(kept);
        }
        // What was kept may have ignored files besides those of the base.
        let files = git.tree_of(self.snapshot.kept.as_ref().unwrap_or(&head))?;
        let kept = git.scratch_commit(&files, &parents, &task.title)?;
        git.set_ref(&self.git_ref, &kept)?;
        self.snapshot.head = Some(head);
        self.snapshot.kept = Some(kept);
        Ok(self)
    }

    /// Adds a note that names its stashes, for work that will not be screened.
    pub(super) fn announce_stashes(&self, db: &Db, task: &Task) -> Result<()> {
        match &self.unfinished {
            Some(unfinished) => problems::announce_stashes(db, &task.id, unfinished),
            None => Ok(()),
        }
    }

    /// Records what its tree was left in the middle of.
    pub fn record_unfinished(&self, db: &Db, task: &Task) -> Result<()> {
        problems::record_unfinished(
            db,
            &task.id,
            self.unfinished.as_ref(),
            self.snapshot.kept.as_ref(),
        )
    }

    /// Returns its tree object, unless that is the base's.
    pub fn tree(&self) -> Result<Option<Oid>> {
        match &self.snapshot.head {
            Some(head) => Ok(Some(self.repo.git.tree_of(head)?)),
            None => Ok(None),
        }
    }

    /// Returns whether it holds work that is in no patch set, and that may not have been saved
    /// before.
    ///
    /// Stashes and side branches always count. Ignored files count unless the task's latest saved
    /// work has the same.
    pub fn has_unsaved_extras(&self, store: &Store, task: &Task) -> Result<bool> {
        if self.snapshot.has_asides {
            return Ok(true);
        }
        if self.snapshot.ignored.work.is_empty() {
            return Ok(false);
        }
        let saved = store.read(|db| db.unlanded_saved())?;
        let latest = saved
            .iter()
            .rfind(|saved| saved.task.as_ref() == Some(&task.id));
        let (Some(latest), Some(kept)) = (latest, &self.snapshot.kept) else {
            return Ok(true);
        };
        // The earlier commit may have been pruned, and then nothing is saved.
        let saved_tree = self.repo.git.tree_of(&latest.commit).ok();
        Ok(saved_tree != Some(self.repo.git.tree_of(kept)?))
    }

    /// Returns the ignored files that the worker left, which will not land.
    pub fn ignored_files(&self) -> &IgnoredFiles {
        &self.snapshot.ignored
    }

    /// Deletes its ref, for work that is saved under another ref already.
    pub fn discard(self) -> Result<()> {
        match &self.snapshot.kept {
            Some(kept) => self.repo.delete_ref(&self.git_ref, Some(kept)),
            None => Ok(()),
        }
    }

    /// Lists it as saved work that no patch set holds, so that it stays listed when its task lands.
    pub fn keep(&self, db: &Db, task: &Task, reason: &str) -> Result<()> {
        self.list_as_saved(db, task, reason, Listed::Always)
    }

    /// Lists it as saved work, and names its ignored files in a note.
    fn list_as_saved(&self, db: &Db, task: &Task, reason: &str, listed: Listed) -> Result<()> {
        let ignored = &self.snapshot.ignored;
        let Some(commit) = &self.snapshot.kept else {
            return ignored_files::announce(db, &task.id, ignored, None);
        };
        let mut reason = reason.to_owned();
        if self.snapshot.has_asides {
            reason += ", with stashes or side branches";
        }
        let has_ignored_files = !ignored.work.is_empty();
        if has_ignored_files {
            reason += ", with files that git ignores";
        }
        let id = db.add_saved(&NewSaved {
            repo: &self.repo.name,
            git_ref: &self.git_ref,
            commit,
            task: Some(&task.id),
            flow: task.flow.as_ref(),
            reason: &reason,
            has_asides: listed == Listed::Always,
            has_ignored_files,
        })?;
        ignored_files::announce(db, &task.id, ignored, Some((&id, commit)))
    }

    /// Lists it as saved work, and returns its new patch set if it changes anything.
    pub fn record(
        &self,
        db: &Db,
        task: &Task,
        attempt: Option<&AttemptId>,
        summary: &str,
        reason: &str,
    ) -> Result<Option<PatchSet>> {
        // No patch set holds stashes, side branches or ignored files.
        let has_asides = self.snapshot.has_asides || !self.snapshot.ignored.work.is_empty();
        let listed = if has_asides {
            Listed::Always
        } else {
            Listed::UntilTaskLands
        };
        self.list_as_saved(db, task, reason, listed)?;
        let Some(head) = &self.snapshot.head else {
            return Ok(None);
        };
        let patch_set = db.add_patch_set(&NewPatchSet {
            task: Some(&task.id),
            flow: task.flow.as_ref(),
            attempt,
            repo: &self.repo.name,
            base: &self.base,
            head,
            files: &self.files,
            summary,
        })?;
        let commits = self.commits(db, task)?;
        db.set_commits(&patch_set.id, &commits)?;
        Ok(Some(PatchSet {
            commits,
            ..patch_set
        }))
    }

    /// Returns the commits whose messages it lands with: those of the task's latest patch set,
    /// which it builds on, and those that were made in its own tree.
    pub fn commits(&self, db: &Db, task: &Task) -> Result<Vec<WorkerCommit>> {
        let earlier = match db.task(&task.id)?.patch_set {
            Some(id) => Some(db.patch_set(&id)?),
            None => None,
        };
        let Some(history) = &self.snapshot.history else {
            return Ok(earlier
                .map(|earlier| earlier.all_commits())
                .unwrap_or_default());
        };
        let Some(earlier) = earlier else {
            return Ok(history.after(&[], &[]));
        };
        // A snapshot has the title as its subject, and the title may have been edited since.
        let mut snapshot_subjects = vec![task.title.clone()];
        if let Ok(message) = self.repo.message(&earlier.head) {
            snapshot_subjects.push(headline(&message).into());
        }
        Ok(history.after(&earlier.all_commits(), &snapshot_subjects))
    }

    /// Records it as the successor of `old`, and makes it the task's work if the lease still holds.
    pub(super) fn replace(
        &self,
        db: &Db,
        lease: &Lease,
        old: &PatchSet,
        reason: &str,
    ) -> Result<PatchSet> {
        let new = self.record(db, &lease.task, old.attempt.as_ref(), &old.summary, reason)?;
        let mut new = new.unwrap_or_else(|| old.clone());
        if let Some(submission) = &old.submission {
            db.set_submission(&new.id, submission)?;
            new.submission = Some(submission.clone());
        }
        if db.holds(lease)? {
            db.set_latest_patch_set(&lease.task.id, Some(&new.id))?;
        }
        Ok(new)
    }
}
