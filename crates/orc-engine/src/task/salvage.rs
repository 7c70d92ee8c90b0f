//! Gets an attempt's work out of its slot and into the repo, however the attempt ended.

use orc_exec::tree::{Slot, Snapshot};
use orc_git::Repo;
use orc_model::error::{Code, Error, Result};
use orc_model::names::{AttemptId, Oid};
use orc_model::records::{Attempt, PatchSet, Task};
use orc_model::task::Status;
use orc_model::unfinished::Unfinished;
use orc_store::{Db, NewPatchSet, NewSaved};

use crate::screening::{ignored_files, problems};
use crate::workspace::Workspace;

/// Work that is safe under a ref, and not yet in the store.
pub struct Work<'a> {
    repo: &'a Repo,
    git_ref: String,
    base: Oid,
    snapshot: Snapshot,
    files: Vec<String>,
    unfinished: Option<Unfinished>,
}

impl<'a> Work<'a> {
    pub(super) fn new(
        repo: &'a Repo,
        git_ref: String,
        base: Oid,
        snapshot: Snapshot,
    ) -> Result<Self> {
        let changes = snapshot
            .head
            .as_ref()
            .map(|head| repo.git.changes(&base, head))
            .transpose()?
            .unwrap_or_default();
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

    #[must_use]
    pub(super) fn left_with(self, unfinished: Option<Unfinished>) -> Self {
        Self { unfinished, ..self }
    }

    /// Gives work that is all in a stash, or all in the steps that a rebase has yet to take, an empty patch set. That
    /// can then go back to the worker like any other.
    pub(super) fn with_patch_set_if_unfinished(
        mut self,
        ws: &Workspace,
        task: &Task,
    ) -> Result<Self> {
        if self.snapshot.head.is_some() {
            return Ok(self);
        }
        let earlier = ws.store.read(|db| db.findings(&task.id))?.unfinished;
        if self.unfinished.is_some()
            || earlier.is_some_and(|earlier| earlier.state.is_interrupted())
        {
            let (git, tree) = (&self.repo.git, self.repo.git.tree_of(&self.base)?);
            let head = git.scratch_commit(&tree, &[&self.base], &task.title)?;
            let parents: Vec<_> = [&head].into_iter().chain(&self.snapshot.kept).collect();
            // What was kept may have ignored files besides those of the base.
            let files = git.tree_of(self.snapshot.kept.as_ref().unwrap_or(&head))?;
            let kept = git.scratch_commit(&files, &parents, &task.title)?;
            git.set_ref(&self.git_ref, &kept)?;
            (self.snapshot.head, self.snapshot.kept) = (Some(head), Some(kept));
        }
        Ok(self)
    }

    /// Records what its tree was left in the middle of. Unless it is about to be judged, a note names its stashes.
    pub fn record_unfinished(&self, db: &Db, task: &Task, will_be_judged: bool) -> Result<()> {
        if let Some(unfinished) = &self.unfinished
            && !will_be_judged
        {
            problems::announce_stashes(db, &task.id, unfinished)?;
        }
        problems::record_unfinished(
            db,
            &task.id,
            self.unfinished.as_ref(),
            self.snapshot.kept.as_ref(),
        )
    }

    pub fn snapshot(
        ws: &Workspace,
        slot: &Slot,
        repo: &'a Repo,
        attempt: &Attempt,
        message: &str,
    ) -> Result<Self> {
        let base = attempt
            .base
            .clone()
            .ok_or_else(|| Error::failed(Code::Store, format!("{} has no base", attempt.id)))?;
        Self::of_slot(ws, slot, repo, &base, attempt.id.as_str(), message)
    }

    /// Saves the slot's tree under `name`.
    pub fn of_slot(
        ws: &Workspace,
        slot: &Slot,
        repo: &'a Repo,
        base: &Oid,
        name: &str,
        message: &str,
    ) -> Result<Self> {
        let git_ref = ws.saved_ref(name)?;
        let (snapshot, unfinished) = slot
            .snapshot_with_unfinished(repo, base, &git_ref, message)
            .map_err(|error| {
                if error.stops_everything() || error.code == Code::TreeLost {
                    return error;
                }
                Error::failed(
                    Code::Snapshot,
                    format!("cannot save the worker's tree: {error}"),
                )
                .hint(format!(
                    "it is kept as it is in {}; mend it there, then retry the task",
                    slot.tree(&repo.name).display()
                ))
            })?;
        Ok(Self::new(repo, git_ref, base.clone(), snapshot)?.left_with(unfinished))
    }

    pub fn rebased(ws: &Workspace, repo: &'a Repo, base: &Oid, head: Oid) -> Result<Self> {
        let git_ref = ws.saved_ref(head.as_str())?;
        repo.git.set_ref(&git_ref, &head)?;
        Self::new(
            repo,
            git_ref,
            base.clone(),
            Snapshot {
                head: Some(head.clone()),
                kept: Some(head),
                ..Snapshot::default()
            },
        )
    }

    /// Its tree object, unless that is the base's.
    pub fn tree(&self) -> Result<Option<Oid>> {
        self.snapshot
            .head
            .as_ref()
            .map(|head| self.repo.git.tree_of(head))
            .transpose()
    }

    /// Tells whether it holds work that no patch set does: stashes, side branches or ignored files.
    fn has_asides(&self) -> bool {
        self.snapshot.has_asides || !self.snapshot.ignored.work.is_empty()
    }

    /// Tells whether it holds work beside its patch set that the task's latest saved work does not hold too.
    pub fn has_new_asides(&self, ws: &Workspace, task: &Task) -> Result<bool> {
        if self.snapshot.has_asides || self.snapshot.ignored.work.is_empty() {
            return Ok(self.snapshot.has_asides);
        }
        let latest = ws
            .store
            .read(|db| db.saved(false))?
            .into_iter()
            .rfind(|it| it.task.as_ref() == Some(&task.id));
        let (Some(latest), Some(kept)) = (latest, &self.snapshot.kept) else {
            return Ok(true);
        };
        Ok(self.repo.git.tree_of(&latest.commit).ok() != Some(self.repo.git.tree_of(kept)?))
    }

    /// Says which ignored files will not land, if the worker left any that look like work.
    pub fn ignored_files(&self) -> Option<String> {
        self.snapshot.ignored.headline()
    }

    /// For work that is saved already under another ref.
    pub fn discard(self) -> Result<()> {
        self.snapshot
            .kept
            .iter()
            .try_for_each(|kept| self.repo.delete_ref(&self.git_ref, Some(kept)))
    }

    /// Lists it as saved work and names its ignored files. With `has_asides`, it stays listed when its task has landed.
    pub fn keep(&self, db: &Db, task: &Task, reason: &str, has_asides: bool) -> Result<()> {
        let Snapshot { kept, ignored, .. } = &self.snapshot;
        let Some(commit) = kept else {
            return ignored_files::announce(db, &task.id, ignored, None);
        };
        let mut reason = reason.to_owned();
        if self.snapshot.has_asides {
            reason += ", with stashes or side branches";
        }
        if !ignored.work.is_empty() {
            reason += ignored_files::WITH_IGNORED_FILES;
        }
        let (repo, git_ref, flow, reason) =
            (&self.repo.name, &self.git_ref, task.flow.as_ref(), &reason);
        let id = db.add_saved(&NewSaved {
            repo,
            git_ref,
            commit,
            task: Some(&task.id),
            flow,
            reason,
            has_asides,
        })?;
        ignored_files::announce(db, &task.id, ignored, Some((&id, commit)))
    }

    /// Lists it as saved work, and gives its patch set if it changes anything.
    pub fn record(
        &self,
        db: &Db,
        task: &Task,
        attempt: Option<&AttemptId>,
        summary: &str,
        reason: &str,
    ) -> Result<Option<PatchSet>> {
        self.keep(db, task, reason, self.has_asides())?;
        let Self {
            repo: Repo { name: repo, .. },
            base,
            snapshot,
            files,
            ..
        } = self;
        let (task, flow) = (Some(&task.id), task.flow.as_ref());
        let add = |head| {
            db.add_patch_set(&NewPatchSet {
                task,
                flow,
                attempt,
                repo,
                base,
                head,
                files,
                summary,
            })
        };
        snapshot.head.as_ref().map(add).transpose()
    }
}

/// Saves what an attempt that has ended left unsaved, for the task's next attempt to build on.
pub fn salvage(ws: &Workspace, attempt: &Attempt) -> Result<()> {
    let task = ws.store.read(|db| db.task(&attempt.task))?;
    let (Some(path), Some(repo)) = (&attempt.slot, &task.repo) else {
        return Ok(());
    };
    let still_unsaved = || ws.store.read(|db| Ok(db.attempt(&attempt.id)?.unsaved));
    if !still_unsaved()? {
        return Ok(());
    }
    let slot = Slot::reclaim(ws.machine()?, path)?;
    if !still_unsaved()? {
        return Ok(());
    }
    let work = match Work::snapshot(ws, &slot, ws.repo(repo)?, attempt, &task.title) {
        Err(error) if error.code == Code::TreeLost => None,
        other => Some(other?),
    };
    ws.store.write(|db| {
        let reason = format!("attempt {} was cut short", attempt.number);
        if let Some(work) = &work {
            work.record_unfinished(db, &task, false)?;
        }
        let patch_set = work
            .map(|work| work.record(db, &task, Some(&attempt.id), "", &reason))
            .transpose()?
            .flatten();
        let undecided = matches!(
            db.task(&task.id)?.state.status,
            Status::Open | Status::InProgress | Status::Blocked
        );
        if let Some(patch_set) = patch_set.filter(|_| undecided) {
            db.set_work(&task.id, Some(&patch_set.id))?;
        }
        db.mark_saved(&attempt.id)
    })
}
