//! Moves a branch, and with it the index and files of the checkout that has it. An edit is never overwritten.
//!
//! The files and the branch move in two steps, while orc holds `index.lock`. The branch is moved by its name and never
//! by way of `HEAD`, so whatever the user does in the meantime, no other branch can move. Before the lock is released,
//! the files are made to agree with the commit that `HEAD` names by then.

use std::collections::{HashMap, HashSet};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use orc_model::error::{Error, Result};
use orc_model::names::{Branch, Oid};
use orc_model::suggest;
use orc_sys::files::{IoContext, Lock};
use orc_sys::process::Input;
use orc_sys::{crash, files};

use crate::command::{Git, path};
use crate::history::{Changed, Entry};
use crate::index_lock::{BranchLocks, IndexLock};
use crate::{Checkout, Repo};

/// What git says when it refuses to update a checkout, which it does before it writes any file.
const REFUSALS: &[&str] = &[
    "would be overwritten",
    "would lose",
    "would be removed",
    "not uptodate",
    "resolve your current index",
];

pub enum Advance {
    Moved,
    /// The branch is no longer where it was expected.
    Elsewhere,
    /// Something of the user's is in the way; the text says what.
    Waits(String),
}

impl Repo {
    /// Why `branch` could not move from `old` to `new` now, without trying.
    pub fn obstacle(
        &self,
        branch: &Branch,
        old: Option<&Oid>,
        new: &Oid,
    ) -> Result<Option<String>> {
        match (self.checkout_of(branch)?, old) {
            (Some(checkout), Some(old)) => checkout.obstacle(branch, &self.git.changes(old, new)?),
            _ => Ok(None),
        }
    }

    /// Moves `branch` from `old` to `new`. If orc dies, git keeps `turn` until it has finished.
    pub fn advance(
        &self,
        branch: &Branch,
        old: Option<&Oid>,
        new: &Oid,
        turn: &Lock,
    ) -> Result<Advance> {
        let locks = match BranchLocks::take(self, branch)? {
            Ok(locks) => locks,
            Err(why) => return Ok(Advance::Waits(why)),
        };
        if self.tip(branch)?.as_ref() != old {
            return Ok(Advance::Elsewhere);
        }
        let Some(index) = locks.holder() else {
            let moved = self.swap(&self.git, branch, old, new, turn);
            locks.outlast_switches(self);
            return moved;
        };
        let (checkout, from) = (&index.checkout, self.commit_or_empty_tree(old)?);
        if let Some(why) = checkout.obstacle(branch, &self.git.changes(&from, new)?)? {
            return Ok(Advance::Waits(why));
        }

        index.begin()?;
        crash::point();
        if let Err(error) = write_files(index, &from, new, turn) {
            if REFUSALS
                .iter()
                .any(|refusal| error.message.contains(refusal))
            {
                files::remove(&index.copy)?;
            } else {
                self.align_with_head(index, &from, new)?;
            }
            return cannot_update(checkout, error);
        }
        crash::point();
        let mut moved = self.swap(&checkout.git, branch, old, new, turn);
        locks.outlast_switches(self);

        let holder = self
            .checkout_of(branch)?
            .filter(|holder| holder.path == checkout.path);
        if let (Ok(Advance::Moved), Some(old)) = (&moved, old)
            && let Some(why) = holder
                .as_ref()
                .and_then(|holder| holder.unfinished_operation(branch))
        {
            // It has begun from the old tip, and would fail at its end or put the old tip back.
            self.swap(&checkout.git, branch, Some(new), old, turn)?;
            moved = Ok(Advance::Waits(why));
        }
        if matches!(moved, Ok(Advance::Moved)) && holder.is_some() {
            index.commit()?;
            if checkout.is_orcs() {
                // The branch has moved either way, and `git status` shows a submodule that was left behind.
                let _ = self.populate(&checkout.git, old, new.as_str());
            }
        } else {
            self.align_with_head(index, &from, new)?;
        }
        moved.or_else(|error| cannot_update(checkout, error))
    }

    /// Moves the ref alone. Where `git` is that of the branch's checkout, the reflog of `HEAD` gets an entry too.
    fn swap(
        &self,
        git: &Git,
        branch: &Branch,
        old: Option<&Oid>,
        new: &Oid,
        turn: &Lock,
    ) -> Result<Advance> {
        let command = git.command([
            "update-ref",
            "--no-deref",
            "-m",
            "orc",
            &branch.full_ref(),
            new.as_str(),
        ]);
        let command = command
            .arg(old.map_or("", Oid::as_str))
            .setting("core.filesRefLockTimeout=1000");
        let Err(error) = command.input(Input::File(turn.share()?)).run() else {
            return Ok(Advance::Moved);
        };
        // A git that was killed may have left its locks, or have done its work.
        self.release_ref_locks(branch, new)?;
        match self.tip(branch)? {
            Some(tip) if tip == *new => Ok(Advance::Moved),
            tip if tip.as_ref() != old => Ok(Advance::Elsewhere),
            _ => Err(error),
        }
    }

    /// The empty tree stands for a branch that has no commit yet.
    fn commit_or_empty_tree(&self, commit: Option<&Oid>) -> Result<Oid> {
        match commit {
            Some(commit) => Ok(commit.clone()),
            None => self
                .git
                .command(["hash-object", "-t", "tree", "/dev/null"])
                .oid(),
        }
    }

    /// After a move from `old` to `new` was cut short, releases its locks and puts the files that it touched in order.
    pub fn repair_checkout(&self, branch: &Branch, old: Option<&Oid>, new: &Oid) -> Result<()> {
        self.release_ref_locks(branch, new)?;
        for checkout in self.checkouts()? {
            if IndexLock::is_left_in(&checkout)?
                && let Some(index) = IndexLock::take(&checkout, || true)?
                && index.copy.exists()
                && checkout.exists()
            {
                self.align_with_head(&index, &self.commit_or_empty_tree(old)?, new)?;
            }
        }
        Ok(())
    }

    /// Removes the locks of a git that was killed while it moved `branch` to `new`.
    fn release_ref_locks(&self, branch: &Branch, new: &Oid) -> Result<()> {
        let ref_lock = self.git_dir().join(format!("{}.lock", branch.full_ref()));
        if files::read(&ref_lock)?.is_none_or(|held| held.trim_ascii() != new.as_str().as_bytes()) {
            return Ok(());
        }
        // Git locks `HEAD` too when it moves the branch that is checked out.
        if let Some(checkout) = self.checkout_of(branch)? {
            let head_lock = checkout.git.dir().join("HEAD.lock");
            if files::read(&head_lock)?.is_some_and(|held| held.is_empty()) {
                files::remove(&head_lock)?;
            }
        }
        files::remove(&ref_lock)
    }

    /// Makes each file that differs between `old` and `new` what it is in `HEAD`, unless the user has edited it.
    fn align_with_head(&self, index: &IndexLock, old: &Oid, new: &Oid) -> Result<()> {
        let checkout = &index.checkout;
        let head = self.commit_or_empty_tree(checkout.git.resolve("HEAD")?.as_ref())?;
        let changed_in_head: HashMap<PathBuf, Option<Entry>> = self
            .git
            .changes(old, &head)?
            .into_iter()
            .map(|change| (change.path, change.new))
            .collect();
        index.begin()?;
        let (mut present, mut absent) = (Vec::new(), Vec::new());
        for change in self.git.changes(old, new)? {
            if !checkout.holds_no_edit(&change)? {
                continue;
            }
            match changed_in_head.get(&change.path).unwrap_or(&change.old) {
                Some(_) => present.push(change.path),
                None => absent.push(change.path),
            }
        }
        let git = |args: &[&str]| {
            checkout
                .git
                .command(args)
                .env("GIT_INDEX_FILE", &index.copy)
        };
        for path in absent
            .iter()
            .map(|path| checkout.path.join(path))
            .filter(|path| !files::is_real_dir(path))
        {
            files::remove(&path)?;
            files::remove_empty_parents(&path, &checkout.path);
        }
        git(&["update-index", "--force-remove", "-z", "--stdin"])
            .paths(&absent)
            .run()?;
        if !present.is_empty() {
            let restore = git(&[
                "checkout",
                head.as_str(),
                "--pathspec-from-file=-",
                "--pathspec-file-nul",
            ]);
            restore
                .env("GIT_LITERAL_PATHSPECS", "1")
                .paths(&present)
                .run()?;
        }
        // Git writes no index where there was none and nothing is to be in it.
        if index.copy.exists() {
            index.commit()
        } else {
            Ok(())
        }
    }
}

/// Takes the files and the copy of the index from `old` to `new`, and keeps the user's changes to other files.
fn write_files(index: &IndexLock, old: &Oid, new: &Oid, turn: &Lock) -> Result<()> {
    let git = |args: &[&str]| {
        let command = index
            .checkout
            .git
            .command(args)
            .env("GIT_INDEX_FILE", &index.copy);
        Ok::<_, Error>(command.input(Input::File(turn.share()?)))
    };
    let read_tree = ["read-tree", "-m", "-u", old.as_str(), new.as_str()];
    match git(&read_tree)?.run() {
        // Git takes a file that was only touched for an edited one. Refreshing costs a pass over the whole checkout.
        Err(error) if error.message.contains("not uptodate") => {
            git(&["update-index", "-q", "--ignore-submodules", "--refresh"])?.expecting(&[0, 1])?;
            match git(&read_tree)?.run() {
                Err(error) if error.message.contains("not uptodate") => {}
                other => return other,
            }
            // Git refuses to replace a file with a phantom edit, but not one that is missing.
            let checkout = &index.checkout;
            let changed: Vec<_> = checkout
                .git
                .changes(old, new)?
                .into_iter()
                .map(|change| change.path)
                .collect();
            let unedited = checkout.git.phantom_edits(&changed)?;
            for path in &unedited {
                files::remove(&checkout.path.join(path))?;
            }
            let written = git(&read_tree)?.run();
            if written.is_err() {
                git(&["checkout-index", "--quiet", "-z", "--stdin"])?
                    .paths(&unedited)
                    .expecting(&[0, 1, 128])?;
            }
            written
        }
        other => other,
    }
}

fn cannot_update(checkout: &Checkout, error: Error) -> Result<Advance> {
    if error.stops_everything() {
        return Err(error);
    }
    Ok(Advance::Waits(format!(
        "{} cannot be updated: {error}",
        checkout.path.display()
    )))
}

impl Checkout {
    /// Whether a merge, a rebase, a bisection or the like is unfinished here.
    pub(super) fn is_busy(&self) -> bool {
        let markers = [
            "MERGE_HEAD",
            "CHERRY_PICK_HEAD",
            "REVERT_HEAD",
            "rebase-merge",
            "rebase-apply",
        ];
        if self.busy_with.is_some()
            || markers
                .iter()
                .any(|marker| self.git.dir().join(marker).exists())
        {
            return true;
        }
        // These two are refs, and so are no files in the reftable format.
        let is_set = |name: &&str| matches!(self.git.resolve(name), Ok(Some(_)));
        self.git.dir().join("reftable").exists()
            && ["CHERRY_PICK_HEAD", "REVERT_HEAD"].iter().any(is_set)
    }

    /// Why `branch`, which this checkout has, cannot move until the user has finished something.
    pub(super) fn unfinished_operation(&self, branch: &Branch) -> Option<String> {
        let place = self.path.display();
        self.is_busy()
            .then(|| format!("a merge, rebase or the like of `{branch}` is unfinished in {place}"))
    }

    fn obstacle(&self, branch: &Branch, changes: &[Changed]) -> Result<Option<String>> {
        if let Some(why) = self.unfinished_operation(branch) {
            return Ok(Some(why));
        }
        let place = self.path.display();
        let changed: HashSet<&Path> = changes.iter().map(|change| change.path.as_path()).collect();
        // Naming the paths spares a pass over a large checkout, as long as they fit on a command line.
        let named = changes
            .iter()
            .filter(|_| changes.len() <= 200)
            .map(|change| &change.path);
        let flags = [
            "--porcelain",
            "-z",
            "--no-renames",
            "--untracked-files=no",
            "--ignore-submodules=all",
            "--",
        ];
        let listed = self
            .git
            .command(["status"])
            .args(flags)
            .args(named)
            .env("GIT_LITERAL_PATHSPECS", "1")
            .bytes()?;
        let edited = self
            .git
            .real_edits(&listed)?
            .into_iter()
            .filter_map(|field| field.get(3..))
            .map(path);
        let mut clashes: Vec<PathBuf> = edited
            .filter(|path| changed.contains(path.as_path()))
            .collect();
        for added in changes.iter().filter(|change| change.old.is_none()) {
            // An untracked or ignored file where the new one, or a folder of it, would go.
            let is_file = |path: &&Path| {
                self.path
                    .join(path)
                    .symlink_metadata()
                    .is_ok_and(|found| !found.is_dir())
            };
            let tracked = |path: &Path| path != added.path && changed.contains(path);
            clashes.extend(
                added
                    .path
                    .ancestors()
                    .filter(is_file)
                    .last()
                    .filter(|path| !tracked(path))
                    .map(PathBuf::from),
            );
        }
        for added in changes
            .iter()
            .filter_map(|change| change.new.as_ref())
            .filter(|entry| !entry.is_submodule())
        {
            // Where a file takes the place of a folder, `read-tree` would delete the ignored files in it.
            if files::is_real_dir(&self.path.join(&added.path)) {
                let untracked = self
                    .git
                    .command(["ls-files", "-z", "--others"])
                    .among(std::slice::from_ref(&added.path));
                clashes.extend(untracked.list()?);
            }
        }
        clashes.sort();
        clashes.dedup();
        let names = suggest::quoted(clashes.iter().take(8).map(|path| path.display()));
        Ok((!clashes.is_empty())
            .then(|| format!("your changes to {names} in {place} would be overwritten")))
    }

    /// Whether the file is missing, as one of the two commits has it, or cut off while git wrote it.
    fn holds_no_edit(&self, change: &Changed) -> Result<bool> {
        let file = self.path.join(&change.path);
        let content = match file.symlink_metadata() {
            Err(_) => return Ok(true),
            Ok(found) if found.is_dir() => {
                // A folder is expected here only if one side has no file of this name.
                let is_file =
                    |side: &Option<Entry>| side.as_ref().is_some_and(|entry| !entry.is_submodule());
                return Ok(!is_file(&change.old) && !is_file(&change.new)
                    || files::children(&file).is_empty());
            }
            Ok(found) if found.is_symlink() => file
                .read_link()
                .at("read", &file)?
                .as_os_str()
                .as_bytes()
                .to_vec(),
            Ok(_) => files::read(&file)?.unwrap_or_default(),
        };
        for entry in [&change.new, &change.old]
            .into_iter()
            .flatten()
            .filter(|entry| !entry.is_submodule())
        {
            let mut as_path = std::ffi::OsString::from("--path=");
            as_path.push(&entry.path);
            let blob = self
                .git
                .command(["cat-file", "--filters"])
                .arg(as_path)
                .arg(&entry.oid)
                .bytes()?;
            // A write that is cut off ends on a page boundary; a person's deletion of the last lines hardly ever does.
            if blob == content || (content.len().is_multiple_of(4096) && blob.starts_with(&content))
            {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
