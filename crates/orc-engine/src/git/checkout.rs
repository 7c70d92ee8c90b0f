//! Moves a branch, and with it the index and files of the checkout that has it. An edit is never overwritten.
//!
//! Git's own fast-forward does the move, on a copy of the index, while orc holds `index.lock`. That lock says whose
//! it is, so after a crash orc can tell it from a lock that may be live.

use std::collections::HashSet;
use std::io::{ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use orc_model::names::{Branch, Oid};
use orc_model::suggest;

use super::command::{fields, path};
use super::history::{Changed, Entry};
use super::{Checkout, Repo};
use crate::crash;
use crate::error::{IoContext, Result};
use crate::files::{self, Lock};
use crate::process::Input;

const OURS: &[u8] = b"Held by orc while it lands a change. If orc is not running, any orc command releases it.\n";

pub enum Advance {
    Moved,
    /// The branch is no longer where it was expected.
    Elsewhere,
    /// Something of the user's is in the way; the text says what.
    Waits(String),
}

impl Repo {
    /// Why `branch` could not move from `old` to `new` now, without trying.
    pub fn obstacle(&self, branch: &Branch, old: Option<&Oid>, new: &Oid) -> Result<Option<String>> {
        match (self.checkout_of(branch)?, old) {
            (Some(checkout), Some(old)) => checkout.obstacle(branch, &self.git.changes(old, new)?),
            _ => Ok(None),
        }
    }

    /// Moves `branch` from `old` to its descendant `new`. If orc dies, git keeps `turn` until it has finished.
    pub fn advance(&self, branch: &Branch, old: Option<&Oid>, new: &Oid, turn: &Lock) -> Result<Advance> {
        let turn = Input::File(turn.share()?);
        let Some(checkout) = self.checkout_of(branch)? else {
            return match self.swap_branch(branch, old, new).input(turn).run() {
                Ok(()) => Ok(Advance::Moved),
                Err(_) if self.tip(branch)?.as_ref() != old => Ok(Advance::Elsewhere),
                Err(error) => Err(error),
            };
        };
        let Some(index) = IndexLock::take(checkout.git.dir())? else {
            let lock = checkout.git.dir().join("index.lock");
            return Ok(Advance::Waits(format!(
                "another git command holds {}; if none is running, remove it",
                lock.display()
            )));
        };
        let still_there = self.checkout_of(branch)?.is_some_and(|now| now.path == checkout.path);
        if !still_there || self.tip(branch)?.as_ref() != old {
            return Ok(Advance::Elsewhere);
        }
        if let Some(why) = self.obstacle(branch, old, new)? {
            return Ok(Advance::Waits(why));
        }
        index.begin()?;
        crash::point();
        let flags = ["--quiet", "--ff-only", "--no-overwrite-ignore", "--no-autostash", "--no-verify-signatures"];
        let merge = checkout.git.command(["merge", "--no-squash", "--commit"]).args(flags).arg(new).input(turn);
        match merge.env("GIT_INDEX_FILE", &index.copy).env("GIT_REFLOG_ACTION", "orc").run() {
            Ok(()) => {
                index.commit()?;
                if checkout.is_orcs() {
                    // The branch has moved either way, and `git status` shows a submodule that was left behind.
                    let _ = self.populate(&checkout.git, old, new.as_str());
                }
                Ok(Advance::Moved)
            }
            Err(error) => {
                // Git either refuses before it writes anything, or has been stopped among the files.
                if ["would be overwritten", "would lose", "would be removed"].iter().any(|s| error.message.contains(s))
                {
                    files::remove(&index.copy)?;
                }
                drop(index);
                self.mend_checkout(branch, old, new)?;
                if error.stops_everything() {
                    return Err(error);
                }
                Ok(Advance::Waits(format!("{} cannot be updated: {error}", checkout.path.display())))
            }
        }
    }

    /// After a move from `old` to `new` was cut short, brings the files that it touched in line with the branch.
    pub fn mend_checkout(&self, branch: &Branch, old: Option<&Oid>, new: &Oid) -> Result<()> {
        let ref_lock = self.git_dir().join(format!("{}.lock", branch.full_ref()));
        let ref_lock_is_ours = files::read(&ref_lock)?.is_some_and(|held| held.trim_ascii() == new.as_str().as_bytes());
        if ref_lock_is_ours {
            files::remove(&ref_lock)?;
        }
        let (Some(checkout), Some(old), Some(tip)) = (self.checkout_of(branch)?, old, self.tip(branch)?) else {
            return Ok(());
        };
        // Git moves a branch that is checked out by way of `HEAD`, and locks that too.
        let head_lock = checkout.git.dir().join("HEAD.lock");
        if ref_lock_is_ours && files::read(&head_lock)?.is_some_and(|held| held.is_empty()) {
            files::remove(&head_lock)?;
        }
        let Some(index) = IndexLock::take(checkout.git.dir())? else { return Ok(()) };
        if !index.copy.exists() || ![old, new].contains(&&tip) {
            return files::remove(&index.copy);
        }
        index.begin()?;
        let (mut present, mut absent) = (Vec::new(), Vec::new());
        for change in self.git.changes(old, new)? {
            if checkout.holds_no_edit(&change)? {
                let wanted = if tip == *new { &change.new } else { &change.old };
                if wanted.is_some() { &mut present } else { &mut absent }.push(change.path);
            }
        }
        let git = |args: &[&str]| checkout.git.command(args).env("GIT_INDEX_FILE", &index.copy);
        for path in absent.iter().map(|path| checkout.path.join(path)).filter(|path| !files::is_real_dir(path)) {
            files::remove(&path)?;
        }
        git(&["update-index", "--force-remove", "-z", "--stdin"]).paths(&absent).run()?;
        if !present.is_empty() {
            let restore = git(&["checkout", tip.as_str(), "--pathspec-from-file=-", "--pathspec-file-nul"]);
            restore.env("GIT_LITERAL_PATHSPECS", "1").paths(&present).run()?;
        }
        index.commit()
    }
}

impl Checkout {
    fn obstacle(&self, branch: &Branch, changes: &[Changed]) -> Result<Option<String>> {
        let place = self.path.display();
        let unfinished =
            ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD"].iter().any(|f| self.git.dir().join(f).exists());
        if unfinished || self.busy_with.is_some() {
            return Ok(Some(format!("a merge, rebase or the like of `{branch}` is unfinished in {place}")));
        }
        let changed: HashSet<&Path> = changes.iter().map(|change| change.path.as_path()).collect();
        // Naming the paths spares a pass over a large checkout, as long as they fit on a command line.
        let named = changes.iter().filter(|_| changes.len() <= 200).map(|change| &change.path);
        let flags = ["--porcelain", "-z", "--no-renames", "--untracked-files=no", "--ignore-submodules=all", "--"];
        let listed = self.git.command(["status"]).args(flags).args(named).env("GIT_LITERAL_PATHSPECS", "1").bytes()?;
        let edited = fields(&listed).filter_map(|field| field.get(3..)).map(path);
        let mut clashes: Vec<PathBuf> = edited.filter(|path| changed.contains(path.as_path())).collect();
        for added in changes.iter().filter(|change| change.old.is_none()) {
            // An untracked or ignored file where the new one, or a folder of it, would go.
            let is_file = |path: &&Path| self.path.join(path).symlink_metadata().is_ok_and(|found| !found.is_dir());
            let tracked = |path: &Path| path != added.path && changed.contains(path);
            clashes
                .extend(added.path.ancestors().filter(is_file).last().filter(|path| !tracked(path)).map(PathBuf::from));
        }
        clashes.sort();
        clashes.dedup();
        let names = suggest::quoted(clashes.iter().take(8).map(|path| path.display()));
        Ok((!clashes.is_empty()).then(|| format!("your changes to {names} in {place} would be overwritten")))
    }

    /// Whether the file is missing, as one of the two commits has it, or cut off while git wrote it.
    fn holds_no_edit(&self, change: &Changed) -> Result<bool> {
        let file = self.path.join(&change.path);
        let content = match file.symlink_metadata() {
            Err(_) => return Ok(true),
            Ok(found) if found.is_dir() => {
                // A folder is expected here only if one side has no file of this name.
                let is_file = |side: &Option<Entry>| side.as_ref().is_some_and(|entry| !entry.is_submodule());
                return Ok(!is_file(&change.old) && !is_file(&change.new) || files::children(&file).is_empty());
            }
            Ok(found) if found.is_symlink() => file.read_link().at("read", &file)?.as_os_str().as_bytes().to_vec(),
            Ok(_) => files::read(&file)?.unwrap_or_default(),
        };
        for entry in [&change.new, &change.old].into_iter().flatten().filter(|entry| !entry.is_submodule()) {
            let mut as_path = std::ffi::OsString::from("--path=");
            as_path.push(&entry.path);
            let blob = self.git.command(["cat-file", "--filters"]).arg(as_path).arg(&entry.oid).bytes()?;
            // A write that is cut off ends on a page boundary; a person's deletion of the last lines hardly ever does.
            if blob == content || (content.len().is_multiple_of(4096) && blob.starts_with(&content)) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// `index.lock`, with a copy of the index to work on. Only the holder of the repo's gate lock takes one.
struct IndexLock {
    lock: PathBuf,
    /// It exists from when files may start to change until they are all in order, and so outlasts a crash.
    copy: PathBuf,
}

impl IndexLock {
    fn take(git_dir: &Path) -> Result<Option<Self>> {
        let lock = git_dir.join("index.lock");
        // An editor's `git status` holds the lock for a moment; a commit that waits for its message holds it longer.
        for _ in 0..40 {
            if files::read(&lock)?.is_some_and(|held| held == OURS) || Self::create(git_dir, &lock)? {
                return Ok(Some(Self { lock, copy: git_dir.join("index.orc") }));
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        Ok(None)
    }

    fn create(git_dir: &Path, lock: &Path) -> Result<bool> {
        let mut staged = tempfile::NamedTempFile::new_in(git_dir).at("write", lock)?;
        staged.write_all(OURS).at("write", lock)?;
        match staged.persist_noclobber(lock) {
            Err(refused) if refused.error.kind() == ErrorKind::AlreadyExists => Ok(false),
            other => other.map(|_| true).at("write", lock),
        }
    }

    fn begin(&self) -> Result<()> {
        files::remove(&self.lock.with_file_name("index.orc.lock"))?;
        let index = self.lock.with_file_name("index");
        if index.exists() { files::copy(&index, &self.copy) } else { files::remove(&self.copy) }
    }

    fn commit(self) -> Result<()> {
        crash::point();
        std::fs::rename(&self.copy, self.lock.with_file_name("index")).at("replace the index beside", &self.lock)
    }
}

impl Drop for IndexLock {
    fn drop(&mut self) {
        let _ = files::remove(&self.lock);
    }
}
