//! Freezes everything that a worker left in its tree, and brings it into the repo.

use std::collections::HashSet;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use orc_git::{Git, Repo};
use orc_model::error::{Code, Error, Result};
use orc_model::ignored::IgnoredFiles;
use orc_model::names::Oid;
use orc_sys::{files, parallel};
use serde::{Deserialize, Serialize};

use super::checkout::Laid;
use super::ignored::Ignored;
use super::sweep::remove_special_files;
use super::{Slot, change_times, quick};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Snapshot {
    /// The files as they were left, as one commit on the base. `None` when they are those of the base.
    pub head: Option<Oid>,
    /// What the ref holds: `head`, with the ignored files that were saved, and behind it any commits and stashes that
    /// the worker made.
    pub kept: Option<Oid>,
    /// Whether some of those are stashes or side branches, which `head` says nothing of.
    pub has_asides: bool,
    /// The ignored files that the worker left, which `head` lacks too.
    #[serde(default)]
    pub ignored: IgnoredFiles,
}

/// The ref that work is saved under, in its repo and in each submodule, and the message of its commits.
#[derive(Clone, Copy)]
pub(super) struct Saving<'a> {
    pub name: &'a str,
    pub message: &'a str,
    /// Whether there may be a repo inside the tree.
    pub may_nest: bool,
}

impl Slot {
    /// Saves the tree of `repo` under the ref `name`, unless there is nothing to save.
    pub fn snapshot(&self, repo: &Repo, base: &Oid, name: &str, message: &str) -> Result<Snapshot> {
        let control = self.control(repo);
        let lost = || {
            Error::failed(
                Code::TreeLost,
                format!("the tree {} has vanished", control.folder().display()),
            )
        };
        let laid = Laid::read(&control)?
            .filter(|_| files::is_real_dir(control.folder()))
            .ok_or_else(lost)?;

        // Only the holder of the slot runs git here, so this is the lock of one that was killed.
        files::remove(&control.dir().join("index.lock"))?;
        let (staged, unchanged) = parallel::join(
            || self.stage_everything(repo, &control, &laid, name, message),
            || repo.git.tree_of(base),
        );
        let (tree, mut ignored) = staged?;
        let changed = tree != unchanged?;
        let wrote_objects = files::children(&control.folder().join(".git/objects")).len() > 1;
        let history = if wrote_objects {
            own_history(&control, &laid)?
        } else {
            Vec::new()
        };
        if !changed && history.is_empty() && !ignored.has_files_to_save() {
            return Ok(Snapshot {
                ignored: ignored.names,
                ..Snapshot::default()
            });
        }
        let head = control.scratch_commit(&tree, &[base], message)?;
        let kept = keep(
            repo,
            &control,
            [base, &head],
            &history,
            &mut ignored,
            [name, message],
        )?;
        repo.git.made(&head, &tree);
        let own_head = if history.is_empty() {
            None
        } else {
            control.gathered_head()?
        };
        let has_asides = history.iter().any(|tip| Some(tip) != own_head.as_ref());
        Ok(Snapshot {
            head: changed.then_some(head),
            kept: Some(kept),
            has_asides,
            ignored: ignored.names,
        })
    }

    /// Returns the tree object for the files as they are, and the ignored files that it lacks.
    fn stage_everything(
        &self,
        repo: &Repo,
        control: &Git,
        laid: &Laid,
        name: &str,
        message: &str,
    ) -> Result<(Oid, Ignored)> {
        change_times::reveal_edits(control, laid)?;
        let may_be_ignored = quick::stage(repo, control, laid)?;
        let tree = if may_be_ignored.is_some() {
            staged_tree(control, laid)?
        } else {
            let may_nest = remove_special_files(control.folder(), &repo.settings.cache);
            self.freeze(
                repo,
                control,
                laid,
                Saving {
                    name,
                    message,
                    may_nest,
                },
            )?
        };
        // Nothing that a check or a hook leaves is work.
        if self.gives_verdicts() {
            return Ok((tree, Ignored::default()));
        }
        Ok((
            tree,
            self.find_ignored(repo, control, laid, may_be_ignored.as_deref())?,
        ))
    }

    /// The tree object for the files as they are.
    pub(super) fn freeze(
        &self,
        repo: &Repo,
        control: &Git,
        laid: &Laid,
        saving: Saving,
    ) -> Result<Oid> {
        // Only the holder of the slot runs git here, so this is the lock of one that was killed.
        files::remove(&control.dir().join("index.lock"))?;
        let submodules = self.freeze_submodules(repo, control, laid, saving)?;
        // Git would store a repo that the worker made inside the tree as a bare pointer, without its files.
        let mut may_nest = saving.may_nest;
        while may_nest {
            let untracked = control.untracked()?;
            let nested = untracked
                .iter()
                .filter(|path| path.as_os_str().as_bytes().ends_with(b"/"));
            let nested = nested
                .map(|path| control.folder().join(path))
                .filter(|folder| self.holds(folder));
            let nested: Vec<_> = nested
                .map(|folder| folder.join(".git"))
                .filter(|git| git.exists())
                .collect();
            may_nest = !nested.is_empty();
            nested.iter().try_for_each(|git| files::remove(git))?;
        }
        control.stage_all(&submodules.iter().map(PathBuf::as_path).collect::<Vec<_>>())?;
        staged_tree(control, laid)
    }
}

/// Brings `head` into the repo under the ref `name`, with the ignored files and the worker's own commits.
///
/// Git may refuse either of those, which must not cost the rest. Returns the commit that the ref holds.
fn keep(
    repo: &Repo,
    control: &Git,
    [base, head]: [&Oid; 2],
    history: &[Oid],
    ignored: &mut Ignored,
    [name, message]: [&str; 2],
) -> Result<Oid> {
    let try_to_keep = |tree: Result<Oid>, history: &[Oid]| {
        let parents: Vec<_> = [head].into_iter().chain(history).collect();
        let commit = tree.and_then(|tree| control.scratch_commit(&tree, &parents, message));
        match commit.and_then(|commit| repo.take(control, base, &commit, name).map(|()| commit)) {
            Err(error) if error.stops_everything() => Err(error),
            other => Ok(other.ok()),
        }
    };
    if ignored.has_files_to_save() {
        let tree = ignored.write_tree(control);
        if let Some(kept) = try_to_keep(tree.clone(), history)? {
            return Ok(kept);
        }
        if !history.is_empty()
            && let Some(kept) = try_to_keep(tree, &[])?
        {
            return Ok(kept);
        }
        ignored.give_up();
    }
    if !history.is_empty()
        && let Some(kept) = try_to_keep(control.tree_of(head), history)?
    {
        return Ok(kept);
    }
    repo.take(control, base, head, name)?;
    Ok(head.clone())
}

/// The tree object for what is staged, without what is nobody's work.
fn staged_tree(control: &Git, laid: &Laid) -> Result<Oid> {
    follow_forced(control)?;
    control.unstage(&laid.included)?;
    let tree = control.write_tree()?;
    let Some(after_setup) = &laid.after_setup else {
        return Ok(tree);
    };
    let touched: HashSet<_> = control
        .changes(after_setup, &tree)?
        .into_iter()
        .map(|change| change.path)
        .collect();
    let mut of_setup = control.changes(&laid.commit, after_setup)?;
    of_setup.retain(|change| !touched.contains(&change.path));
    control.unstage_changes(&of_setup)?;
    control.write_tree()
}

/// Follows the worker's `git add --force` and `git rm --cached` of ignored files, which the files alone do not show.
fn follow_forced(control: &Git) -> Result<()> {
    let theirs = control.folder().join(".git/index");
    let ours = control.dir().join("index");
    let (true, true) = (
        theirs.is_file(),
        was_rewritten(&theirs, &Laid::file(control)),
    ) else {
        return Ok(());
    };
    let Ok(wanted) = control.tracked_though_ignored(&theirs) else {
        return Ok(());
    };
    let wanted: HashSet<_> = wanted.into_iter().collect();
    let present: HashSet<_> = control.tracked_though_ignored(&ours)?.into_iter().collect();
    let is_file = |path: &&PathBuf| {
        let path = control.folder().join(path);
        let plain_folders = path
            .parent()
            .is_some_and(|folder| files::is_plain_folder(control.folder(), folder));
        plain_folders && path.symlink_metadata().is_ok_and(|found| !found.is_dir())
    };
    control.stage(
        &wanted
            .difference(&present)
            .filter(is_file)
            .cloned()
            .collect::<Vec<_>>(),
    )?;
    control.unstage(&present.difference(&wanted).cloned().collect::<Vec<_>>())
}

fn was_rewritten(file: &Path, since: &Path) -> bool {
    let modified = |path: &Path| path.metadata().and_then(|found| found.modified()).ok();
    modified(file) >= modified(since)
}

/// The commits and stashes that the worker made, if its git directory can still be read.
/// Those that hold an included file are left out.
pub(super) fn own_history(control: &Git, laid: &Laid) -> Result<Vec<Oid>> {
    let mut tips = match control.gather(&control.folder().join(".git"), &laid.commit) {
        Err(error) if error.stops_everything() => return Err(error),
        gathered => gathered.unwrap_or_default(),
    };
    tips.retain(|tip| {
        control
            .touches(&laid.commit, tip, &laid.included)
            .is_ok_and(|touches| !touches)
    });
    Ok(tips)
}
