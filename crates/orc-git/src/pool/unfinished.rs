//! Reads from a worker's git directory what it left half done: a rebase, a merge, unmerged paths,
//! stashes.
//!
//! That directory is untrusted, so its files are only read as text, and its index only by the
//! control git.

use std::collections::BTreeSet;
use std::io::Read;

use orc_model::error::Result;
use orc_model::names::Oid;
use orc_model::text::visible;
use orc_model::unfinished::{MAILBOX_FILE, Pending, PendingKind, Unfinished};
use orc_sys::files;

use super::worker_refs::FETCH_TIMEOUT;
use crate::Git;
use crate::parse::file_records;
use crate::run::quote_alternate;

const MAX_STATE_FILE_BYTES: u64 = 16 << 20;
const MAX_PENDING: usize = 50;
const MAX_PATCHES: usize = 1000;

/// The file or folder that shows an operation to be under way. The first match names it.
const OPERATIONS: &[(&str, &str)] = &[
    ("rebase-merge", "rebase"),
    ("rebase-apply/applying", "am"),
    ("rebase-apply", "rebase"),
    ("MERGE_HEAD", "merge"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
    ("sequencer/todo", "cherry-pick"),
    ("BISECT_START", "bisect"),
];

/// The files that name commits whose work may not have reached the tree yet.
const PENDING: &[(&str, PendingKind)] = &[
    ("rebase-merge/orig-head", PendingKind::Branch),
    ("rebase-apply/orig-head", PendingKind::Branch),
    ("MERGE_HEAD", PendingKind::Branch),
    ("CHERRY_PICK_HEAD", PendingKind::Pick),
    ("rebase-merge/autostash", PendingKind::Stash),
    ("rebase-apply/autostash", PendingKind::Stash),
    ("MERGE_AUTOSTASH", PendingKind::Stash),
];

impl Git {
    /// Fetches the work that was on its way into the files of this control git's tree, to where
    /// [`fetch_worker_refs`](Self::fetch_worker_refs) finds it.
    pub fn fetch_pending_work(&self) -> Result<Vec<Pending>> {
        let mut pending = Vec::new();
        for (kind, name) in self.pending_commit_names().into_iter().take(MAX_PENDING) {
            match self.fetch_pending(&name) {
                Ok(Some(commit)) => pending.push(Pending { kind, commit }),
                Err(error) if error.stops_everything() => return Err(error),
                // The worker's files may name a commit that does not exist.
                Ok(None) | Err(_) => {}
            }
        }
        if self.operation() == Some("am") {
            pending.push(Pending {
                kind: PendingKind::Mailbox,
                commit: self.save_remaining_patches()?,
            });
        }
        Ok(pending)
    }

    /// Returns the commits that the worker's state files name. The names are not checked yet.
    fn pending_commit_names(&self) -> Vec<(PendingKind, String)> {
        let mut names = Vec::new();
        for (file, kind) in PENDING {
            for commit in self.state_text(file).lines() {
                names.push((*kind, commit.to_owned()));
            }
        }
        // The first step is the one at which git has stopped.
        for step in self.state_text("sequencer/todo").lines().skip(1) {
            if let Some(rest) = step.strip_prefix("pick ")
                && let Some(commit) = rest.split(' ').next()
            {
                names.push((PendingKind::Pick, commit.to_owned()));
            }
        }
        for entry in self.state_text("logs/refs/stash").lines() {
            if let Some(commit) = entry.split(' ').nth(1) {
                names.push((PendingKind::Stash, commit.to_owned()));
            }
        }
        names
    }

    /// Returns what is unfinished in the tree of this control git, whose files are `tree`.
    pub fn unfinished(&self, tree: Oid, pending: Vec<Pending>) -> Result<Option<Unfinished>> {
        let operation = self.operation();
        // Git writes this ref for every merge that conflicts, such as that of `git stash pop`.
        let may_have_conflicts = operation.is_some() || self.has_state("AUTO_MERGE");
        let unresolved = if may_have_conflicts {
            self.unresolved_paths(&tree)?
        } else {
            Vec::new()
        };
        if operation.is_none() && unresolved.is_empty() && pending.is_empty() {
            return Ok(None);
        }
        let has_more_steps = self.has_steps_left() || operation == Some("bisect");
        Ok(Some(Unfinished {
            operation: operation.map(str::to_owned),
            unresolved,
            has_more_steps,
            pending,
            tree,
        }))
    }

    /// Returns whether a rebase, a series of cherry-picks or a `git am` has more to do.
    fn has_steps_left(&self) -> bool {
        let is_step = |line: &str| !line.trim().is_empty() && !line.starts_with('#');
        let rebase_todo = self.state_text("rebase-merge/git-rebase-todo");
        let sequencer_todo = self.state_text("sequencer/todo");
        rebase_todo.lines().any(is_step)
            || sequencer_todo.lines().skip(1).any(is_step)
            || self.has_state("rebase-apply")
    }

    /// Returns the name of the git command that the worker left unfinished, such as `rebase`.
    fn operation(&self) -> Option<&'static str> {
        OPERATIONS
            .iter()
            .find(|(name, _)| self.has_state(name))
            .map(|(_, operation)| *operation)
    }

    /// Tells whether the worker's git directory has a file or a folder called `name`.
    fn has_state(&self, name: &str) -> bool {
        self.folder()
            .join(".git")
            .join(name)
            .symlink_metadata()
            .is_ok()
    }

    /// Returns a file of the worker's git directory. It is empty if there is no such plain file.
    fn state_file(&self, name: &str) -> Vec<u8> {
        let mut content = Vec::new();
        if let Ok(file) = files::open_plain(self.folder(), &self.folder().join(".git").join(name)) {
            let _ = file.take(MAX_STATE_FILE_BYTES).read_to_end(&mut content);
        }
        content
    }

    fn state_text(&self, name: &str) -> String {
        String::from_utf8_lossy(&self.state_file(name)).into_owned()
    }

    /// Returns the unmerged paths whose file is still one side of the conflict.
    ///
    /// A worker need not stage anything, so a file that it has edited counts as resolved. If git's
    /// markers are still in it, they are found like any others.
    fn unresolved_paths(&self, tree: &Oid) -> Result<Vec<String>> {
        let index = self.folder().join(".git/index");
        if !files::is_real_file(&index) {
            return Ok(Vec::new());
        }
        let command = self.command(["ls-files", "-z", "--unmerged"]);
        let listed = match command.index_file(index).bytes() {
            Ok(listed) if !listed.is_empty() => listed,
            Err(error) if error.stops_everything() => return Err(error),
            // A damaged index says nothing about the files.
            _ => return Ok(Vec::new()),
        };
        let entries = self.entries(tree)?;
        let mut unresolved = BTreeSet::new();
        for record in file_records(&listed) {
            if let [_mode, side, _stage] = record.words[..]
                && entries
                    .iter()
                    .any(|entry| entry.path == record.path && entry.oid.as_str() == side)
            {
                unresolved.insert(visible(&record.path.to_string_lossy()));
            }
        }
        Ok(unresolved.into_iter().collect())
    }

    /// Fetches a commit from the worker's git directory, by an id that may be abbreviated.
    fn fetch_pending(&self, name: &str) -> Result<Option<Oid>> {
        if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            return Ok(None);
        }
        let worker_git_dir = self.folder().join(".git");
        let worker_objects = quote_alternate(&worker_git_dir.join("objects"));
        let commit = self
            .command(["rev-parse", "--verify", &format!("{name}^{{commit}}")])
            .env("GIT_ALTERNATE_OBJECT_DIRECTORIES", worker_objects)
            .timeout(FETCH_TIMEOUT)
            .oid()?;
        self.fetch_worker_head(&worker_git_dir)
            .arg(format!("+{commit}:refs/left/pending/{commit}"))
            .run()?;
        Ok(Some(commit))
    }

    /// Makes a commit of the patches that `git am` has not applied, which exist nowhere else.
    fn save_remaining_patches(&self) -> Result<Oid> {
        let number = |name: &str| self.state_text(name).trim().parse::<usize>().unwrap_or(0);
        let next = number("rebase-apply/next");
        let last = number("rebase-apply/last");
        let mut mailbox = Vec::new();
        for patch in (next..=last).take(MAX_PATCHES) {
            if (mailbox.len() as u64) < MAX_STATE_FILE_BYTES {
                mailbox.extend(self.state_file(&format!("rebase-apply/{patch:04}")));
            }
        }
        let blob = self
            .command(["hash-object", "-w", "--stdin"])
            .stdin(mailbox)
            .oid()?;
        let entry = format!("100644 blob {blob}\t{MAILBOX_FILE}\n");
        let tree = self.command(["mktree"]).stdin(entry).oid()?;
        let commit = self.scratch_commit(&tree, &[], "Patches that `git am` had yet to apply")?;
        self.set_ref("refs/left/pending/mailbox", &commit)?;
        Ok(commit)
    }
}
