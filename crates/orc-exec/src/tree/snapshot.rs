//! Commits everything that a worker left in its tree, and brings that commit into the repo.

use orc_git::{Git, Repo};
use orc_model::error::{Code, Error, Result};
use orc_model::ignored::IgnoredFiles;
use orc_model::names::Oid;
use orc_model::worker_commits::TreeHistory;
use orc_sys::{files, parallel};
use serde::{Deserialize, Serialize};

use super::ignored::Ignored;
use super::record::CheckoutRecord;
use super::slot::Slot;
use super::staging::SaveAs;
use super::{edits, fast_path, record, special_files, staging};

/// What a worker left in its tree.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Snapshot {
    /// The files as they were left, as one commit on the base. It is `None` when they are those of
    /// the base.
    pub head: Option<Oid>,
    /// The commit that the ref points to. It adds the saved ignored files to `head`, and its
    /// parents include any commits and stashes that the worker made.
    pub kept: Option<Oid>,
    /// Whether the worker left stashes or side branches, which `head` does not show.
    pub has_asides: bool,
    /// The ignored files that the worker left, which `head` lacks too.
    #[serde(default)]
    pub ignored: IgnoredFiles,
    /// The commits that the worker made on its `HEAD`, if it made any.
    #[serde(default)]
    pub history: Option<TreeHistory>,
}

impl Slot {
    /// Saves the tree of `repo` under the ref `name`, unless there is nothing to save.
    pub fn snapshot(&self, repo: &Repo, base: &Oid, name: &str, message: &str) -> Result<Snapshot> {
        let control = &self.control(repo);
        let record = read_record(control)?;
        let save_as = SaveAs {
            ref_name: name,
            message,
        };

        record::remove_stale_index_lock(control)?;
        let (staged, base_tree) = parallel::join(
            || self.stage_work(repo, control, &record, save_as),
            || repo.git.tree_of(base),
        );
        let (tree, mut ignored) = staged?;
        let files_changed = tree != base_tree?;
        // A fresh git directory has only `objects/info`.
        let wrote_objects = files::children(&control.folder().join(".git/objects")).len() > 1;
        let tips = if wrote_objects {
            staging::worker_tips(control, &record)?
        } else {
            Vec::new()
        };
        if !files_changed && tips.is_empty() && !ignored.has_files_to_save() {
            return Ok(Snapshot {
                ignored: ignored.names,
                ..Snapshot::default()
            });
        }

        let head = control.scratch_commit(&tree, &[base], message)?;
        let import = Import {
            repo,
            control,
            base,
            head: &head,
            save_as,
        };
        let kept = import.save_as_much_as_possible(&tips, &mut ignored)?;
        repo.git.cache_tree(&head, &tree);
        let worker_head = if tips.is_empty() {
            None
        } else {
            control.fetched_worker_head()?
        };
        let history = match &worker_head {
            Some(tip) => unless_refused(control.tree_history(base, &record.commit, tip))?,
            None => None,
        };
        Ok(Snapshot {
            head: files_changed.then_some(head),
            kept: Some(kept),
            // Any tip but the worker's `HEAD` is a stash or a side branch.
            has_asides: tips.iter().any(|tip| Some(tip) != worker_head.as_ref()),
            ignored: ignored.names,
            history,
        })
    }

    /// Returns the tree object for the files as they are, and the ignored files that it lacks.
    fn stage_work(
        &self,
        repo: &Repo,
        control: &Git,
        record: &CheckoutRecord,
        save_as: SaveAs,
    ) -> Result<(Oid, Ignored)> {
        edits::reveal_to_git(control, record)?;
        // Only the fast path knows where ignored files can be. Without it, they can be anywhere.
        let ignored_among = fast_path::stage(repo, control, record)?;
        let is_staged = ignored_among.is_some();
        let tree = if is_staged {
            staging::write_staged_tree(control, record)?
        } else {
            let nested = special_files::remove_all(control.folder(), repo.cache_patterns());
            self.stage_every_file(repo, control, record, save_as, nested)?
        };
        // Nothing that a check or a hook leaves is work.
        if self.is_for_verification() {
            return Ok((tree, Ignored::default()));
        }
        let ignored = self.find_ignored(repo, control, record, ignored_among.as_deref())?;
        Ok((tree, ignored))
    }
}

/// Reads the record of the checkout, and fails if it or the tree is gone.
fn read_record(control: &Git) -> Result<CheckoutRecord> {
    match CheckoutRecord::read(control)? {
        Some(record) if files::is_real_dir(control.folder()) => Ok(record),
        _ => Err(Error::failed(
            Code::TreeLost,
            format!(
                "the checkout at {} no longer exists",
                control.folder().display()
            ),
        )),
    }
}

/// Brings a snapshot's commit from the control directory into the repo.
struct Import<'a> {
    repo: &'a Repo,
    control: &'a Git,
    base: &'a Oid,
    head: &'a Oid,
    save_as: SaveAs<'a>,
}

impl Import<'_> {
    /// Saves `head` with the ignored files and the worker's own commits, and returns the commit
    /// that the ref holds.
    ///
    /// Git may refuse either of those additions, which must not cost the rest.
    fn save_as_much_as_possible(&self, tips: &[Oid], ignored: &mut Ignored) -> Result<Oid> {
        if ignored.has_files_to_save() {
            if let Some(kept) = self.try_save_with_ignored(tips, ignored)? {
                return Ok(kept);
            }
            ignored.mark_unsaved();
        }
        if !tips.is_empty()
            && let Some(tree) = unless_refused(self.control.tree_of(self.head))?
            && let Some(kept) = unless_refused(self.save(&tree, tips))?
        {
            return Ok(kept);
        }
        self.repo
            .import_commit(self.control, self.base, self.head, self.save_as.ref_name)?;
        Ok(self.head.clone())
    }

    /// Saves the ignored files together with `tips`, or else without them. Returns `None` if git
    /// refuses both.
    fn try_save_with_ignored(&self, tips: &[Oid], ignored: &Ignored) -> Result<Option<Oid>> {
        let Some(tree) = unless_refused(ignored.write_tree(self.control))? else {
            return Ok(None);
        };
        let kept = unless_refused(self.save(&tree, tips))?;
        if kept.is_some() || tips.is_empty() {
            return Ok(kept);
        }
        unless_refused(self.save(&tree, &[]))
    }

    /// Saves a commit of `tree` whose parents are `head` and `tips`.
    fn save(&self, tree: &Oid, tips: &[Oid]) -> Result<Oid> {
        let mut parents = vec![self.head];
        parents.extend(tips);
        let commit = self
            .control
            .scratch_commit(tree, &parents, self.save_as.message)?;
        self.repo
            .import_commit(self.control, self.base, &commit, self.save_as.ref_name)?;
        Ok(commit)
    }
}

/// Turns an error into `None`, unless it is one that stops everything, such as a full disk.
fn unless_refused<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) if error.stops_everything() => Err(error),
        Err(_) => Ok(None),
    }
}
