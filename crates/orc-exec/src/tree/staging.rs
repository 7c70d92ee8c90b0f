//! Turns the files that a worker left into a tree object, and saves the work in each submodule on
//! the way.

use std::collections::HashSet;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use orc_ecosystem::ignored::is_unasked_lock_file;
use orc_git::{Git, Repo, Submodule};
use orc_model::error::{Code, Result};
use orc_model::names::Oid;
use orc_sys::files;

use super::listing::Listing;
use super::record::CheckoutRecord;
use super::slot::Slot;
use super::special_files::NestedRepos;
use super::{edits, record};

/// Says how work is saved, in its repo and in each submodule.
#[derive(Clone, Copy)]
pub(super) struct SaveAs<'a> {
    pub ref_name: &'a str,
    /// The message of the commits that orc makes.
    pub message: &'a str,
}

impl Slot {
    /// Stages every file of the tree, and returns the tree object.
    pub(super) fn stage_every_file(
        &self,
        repo: &Repo,
        control: &Git,
        record: &CheckoutRecord,
        save_as: SaveAs,
        nested: NestedRepos,
    ) -> Result<Oid> {
        record::remove_stale_index_lock(control)?;
        let submodules = self.stage_submodules(repo, control, record, save_as, nested)?;
        if nested == NestedRepos::Possible {
            self.remove_nested_git_dirs(control)?;
        }
        let submodules: Vec<_> = submodules.iter().map(PathBuf::as_path).collect();
        control.stage_all(&submodules)?;
        write_staged_tree(control, record)
    }

    /// Turns each repo that the worker made inside the tree into a plain folder.
    ///
    /// Git would store such a repo as a gitlink, without its files. Removing one `.git` may uncover
    /// another below it.
    fn remove_nested_git_dirs(&self, control: &Git) -> Result<()> {
        loop {
            let mut git_dirs = Vec::new();
            for path in control.untracked()? {
                // Git lists a nested repo as a folder, with a slash at its end.
                if !path.as_os_str().as_bytes().ends_with(b"/") {
                    continue;
                }
                let folder = control.folder().join(path);
                if self.contains_folder(&folder) && folder.join(".git").exists() {
                    git_dirs.push(folder.join(".git"));
                }
            }
            if git_dirs.is_empty() {
                return Ok(());
            }
            for git_dir in git_dirs {
                files::remove(&git_dir)?;
            }
        }
    }

    /// Saves the work in each submodule and stages its gitlink. Returns the folders that are
    /// submodules now.
    fn stage_submodules(
        &self,
        repo: &Repo,
        control: &Git,
        record: &CheckoutRecord,
        save_as: SaveAs,
        nested: NestedRepos,
    ) -> Result<Vec<PathBuf>> {
        let declared_before = &record.declared;
        // A `.gitmodules` that the worker has broken must not cost the rest of the work.
        let declared_now = control
            .submodules()
            .unwrap_or_else(|_| declared_before.clone());
        let mut gitlinks = Vec::new();
        let mut removed = Vec::new();
        for path in &record.submodules {
            if declares(declared_before, path) && !declares(&declared_now, path) {
                removed.push(path.clone());
            } else {
                gitlinks.push(path.clone());
            }
        }
        control.unstage(&removed)?;

        let added = declared_now
            .iter()
            .filter(|submodule| !declares(declared_before, &submodule.path));
        for submodule in declared_before.iter().chain(added) {
            let path = &submodule.path;
            let Some(checkout) = self.open_submodule(repo, control, record, submodule, save_as)?
            else {
                continue;
            };
            let commit = self.save_submodule(&checkout, save_as, nested)?;
            if !removed.contains(path) {
                control.stage_gitlink(path, &commit)?;
                gitlinks.push(path.clone());
            }
        }
        Ok(gitlinks)
    }

    /// Returns the checkout in the folder of `submodule`, if there is one.
    fn open_submodule(
        &self,
        parent_repo: &Repo,
        parent_control: &Git,
        parent_record: &CheckoutRecord,
        submodule: &Submodule,
        save_as: SaveAs,
    ) -> Result<Option<SubmoduleCheckout>> {
        let path = &submodule.path;
        let control = self.submodule_control(parent_control, path);
        // An emptied folder is a submodule that is not checked out, not one whose files were all
        // deleted.
        if !self.contains_folder(control.folder()) || files::children(control.folder()).is_empty() {
            return Ok(None);
        }
        let was_submodule =
            parent_record.submodules.contains(path) && declares(&parent_record.declared, path);
        let mut record = if was_submodule {
            CheckoutRecord::read(&control)?
        } else {
            None
        };
        if record.is_none() && !control.folder().join(".git").exists() {
            return Ok(None);
        }
        let repo = parent_repo.submodule_repo(submodule)?;
        if record.is_none() {
            record = adopt_submodule(&repo, &control, save_as)?;
        }
        Ok(record.map(|record| SubmoduleCheckout {
            repo,
            control,
            record,
        }))
    }

    /// Saves the work in a submodule. Returns the commit that has its files: the worker's own, or
    /// one on top of that.
    fn save_submodule(
        &self,
        checkout: &SubmoduleCheckout,
        save_as: SaveAs,
        nested: NestedRepos,
    ) -> Result<Oid> {
        let SubmoduleCheckout {
            repo,
            control,
            record,
        } = checkout;
        record::remove_stale_index_lock(control)?;
        edits::reveal_to_git(control, record)?;
        let tree = self.stage_every_file(repo, control, record, save_as, nested)?;
        let mut tips = worker_tips(control, record)?;
        let head = match control.fetched_worker_head()? {
            Some(head) if is_free_of_included_files(control, record, &head) => head,
            _ => record.commit.clone(),
        };
        let commit = if control.tree_of(&head)? == tree {
            head
        } else {
            control.scratch_commit(&tree, &[&head], save_as.message)?
        };

        tips.retain(|tip| *tip != commit);
        if !tips.is_empty() {
            let mut parents = vec![&commit];
            parents.extend(&tips);
            let with_tips = control.scratch_commit(&tree, &parents, save_as.message)?;
            repo.import_commit(control, &record.commit, &with_tips, save_as.ref_name)?;
        } else if commit != record.commit {
            repo.import_commit(control, &record.commit, &commit, save_as.ref_name)?;
        }
        Ok(commit)
    }
}

struct SubmoduleCheckout {
    /// The repo that stores the submodule's commits.
    repo: Repo,
    control: Git,
    record: CheckoutRecord,
}

fn declares(submodules: &[Submodule], path: &Path) -> bool {
    submodules.iter().any(|submodule| submodule.path == path)
}

/// Makes a control directory for a submodule that the worker checked out itself. Returns `None` if
/// it has no commit.
fn adopt_submodule(repo: &Repo, control: &Git, save_as: SaveAs) -> Result<Option<CheckoutRecord>> {
    files::remove(control.records())?;
    repo.write_control(control, None)?;
    // This runs in the sandbox, because the worker's `.git` may point to a repo that the worker
    // cannot read.
    match control.detach_at_worker_head(&control.folder().join(".git")) {
        Ok(()) => {}
        Err(error) if error.code == Code::Git => return Ok(None),
        Err(error) => return Err(error),
    }
    let Some(commit) = repo.fetch_head_of(control.dir(), save_as.ref_name)? else {
        return Ok(None);
    };
    repo.write_control(control, Some(&commit))?;
    control.read_tree(&commit)?;
    let listing = Listing::new(control.entries(&commit)?);
    Ok(Some(CheckoutRecord::new(&commit, &listing)))
}

/// Writes the tree object for what is staged, without the included files and without what only
/// `setup` changed.
pub(super) fn write_staged_tree(control: &Git, record: &CheckoutRecord) -> Result<Oid> {
    copy_tracking_of_ignored_files(control)?;
    control.unstage(&record.included)?;
    let tree = control.write_tree()?;
    let Some(after_setup) = &record.after_setup else {
        return Ok(tree);
    };
    let worker_changes = control.changes(after_setup, &tree)?;
    let changed_by_worker: HashSet<_> = worker_changes
        .into_iter()
        .map(|change| change.path)
        .collect();
    let mut setup_changes = control.changes(&record.commit, after_setup)?;
    setup_changes.retain(|change| {
        // A worker that adds a dependency makes its tool rewrite the lock file that `setup` made.
        let is_unasked =
            change.old.is_none() && is_unasked_lock_file(&files::file_name(&change.path));
        is_unasked || !changed_by_worker.contains(&change.path)
    });
    control.unstage_changes(&setup_changes)?;
    control.write_tree()
}

/// Repeats the worker's `git add --force` and `git rm --cached` of ignored files, which the files
/// alone do not show.
fn copy_tracking_of_ignored_files(control: &Git) -> Result<()> {
    let tree = control.folder();
    let worker_index = tree.join(".git/index");
    if !worker_index.is_file() || is_older(&worker_index, &CheckoutRecord::file(control)) {
        return Ok(());
    }
    let Ok(wanted) = control.tracked_though_ignored(&worker_index) else {
        return Ok(());
    };
    let wanted: HashSet<_> = wanted.into_iter().collect();
    let staged = control.tracked_though_ignored(&record::index_file(control))?;
    let staged: HashSet<_> = staged.into_iter().collect();

    let mut to_stage: Vec<_> = wanted.difference(&staged).cloned().collect();
    to_stage.retain(|path| is_file_of_tree(tree, &tree.join(path)));
    control.stage(&to_stage)?;
    let to_unstage: Vec<_> = staged.difference(&wanted).cloned().collect();
    control.unstage(&to_unstage)
}

fn is_file_of_tree(tree: &Path, file: &Path) -> bool {
    edits::has_real_parent(tree, file)
        && file
            .symlink_metadata()
            .is_ok_and(|metadata| !metadata.is_dir())
}

/// Returns whether `file` was last written before `other`. A missing file is older than any that
/// exists.
fn is_older(file: &Path, other: &Path) -> bool {
    let modified = |path: &Path| {
        path.metadata()
            .and_then(|metadata| metadata.modified())
            .ok()
    };
    modified(file) < modified(other)
}

/// Returns the tips of the commits and stashes that the worker made, if its git directory can still
/// be read.
///
/// Those that hold a file from `.worktreeinclude` are left out, since it may be secret.
pub(super) fn worker_tips(control: &Git, record: &CheckoutRecord) -> Result<Vec<Oid>> {
    let mut tips = match control.fetch_worker_refs(&control.folder().join(".git"), &record.commit) {
        Ok(tips) => tips,
        Err(error) if error.stops_everything() => return Err(error),
        Err(_) => Vec::new(),
    };
    tips.retain(|tip| is_free_of_included_files(control, record, tip));
    Ok(tips)
}

fn is_free_of_included_files(control: &Git, record: &CheckoutRecord, tip: &Oid) -> bool {
    matches!(
        control.touches(&record.commit, tip, &record.included),
        Ok(false)
    )
}
