//! A real git checkout, as its owner would use it.

use std::path::{Path, PathBuf};

use crate::files::{quote, read, write};
use crate::output::Output;
use crate::process::{Env, Invocation};

/// A checkout, a linked worktree or a bare remote.
pub struct Repo {
    pub(crate) path: PathBuf,
    pub(crate) env: Env,
    /// A folder outside the workspace, for remotes and temporary worktrees.
    pub(crate) outside: PathBuf,
}

impl Repo {
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Runs git, which must succeed, and returns its stdout without the last newline.
    #[track_caller]
    pub fn git(&self, args: &str) -> String {
        self.try_git(args).succeeds().stdout.trim_end().to_owned()
    }

    #[track_caller]
    pub fn try_git(&self, args: &str) -> Output {
        Invocation::new("git", args, &self.path, &self.env).run()
    }

    pub fn write(&self, path: &str, content: &str) {
        write(&self.path.join(path), content);
    }

    /// Returns a file of the checkout, without the last newline.
    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        read(&self.path.join(path))
    }

    /// Commits one file on the current branch, and returns the commit.
    #[track_caller]
    pub fn commit(&self, path: &str, content: &str) -> String {
        self.write(path, content);
        self.git(&format!("add --force -- {}", quote(path)));
        self.git(&format!(
            "commit -m {} -- {}",
            quote(format!("Write {path}")),
            quote(path)
        ));
        self.tip("HEAD")
    }

    /// Commits one file on `branch`, in the worktree that has it checked out if there is one.
    #[track_caller]
    pub fn commit_on(&self, branch: &str, path: &str, content: &str) -> String {
        let checkout = self.git(&format!(
            "for-each-ref --format=%(worktreepath) refs/heads/{branch}"
        ));
        if !checkout.is_empty() && self.git("rev-parse --is-bare-repository") == "false" {
            return self.at(checkout).commit(path, content);
        }
        let tree = self.add_worktree(branch);
        let commit = tree.commit(path, content);
        self.git(&format!("worktree remove {}", quote(&tree.path)));
        commit
    }

    /// Checks `branch` out in a linked worktree outside the workspace.
    #[track_caller]
    pub fn add_worktree(&self, branch: &str) -> Self {
        let tree = self.in_new_folder("git-");
        self.git(&format!("worktree add {} {branch}", quote(&tree.path)));
        tree
    }

    /// Gives the repo a bare remote `origin`, which its current branch tracks. Commit there with `commit_on`.
    #[track_caller]
    pub fn add_origin(&self) -> Self {
        let branch = self.git("branch --show-current");
        let origin = self.in_new_folder("git-");
        origin.git(&format!("init --bare --initial-branch {branch}"));
        self.git(&format!("remote add origin {}", quote(&origin.path)));
        self.git(&format!("push --set-upstream origin {branch}"));
        self.git(&format!("remote set-head origin {branch}"));
        origin
    }

    #[track_caller]
    pub fn tip(&self, revision: &str) -> String {
        self.git(&format!("rev-parse --verify {revision}"))
    }

    /// Returns a committed file, without the last newline.
    #[track_caller]
    pub fn show(&self, revision: &str, path: &str) -> String {
        self.git(&format!("show {}", quote(format!("{revision}:{path}"))))
    }

    #[track_caller]
    pub fn files(&self, revision: &str) -> Vec<String> {
        self.git(&format!("ls-tree -r -z --name-only {revision}"))
            .split_terminator('\0')
            .map(Into::into)
            .collect()
    }

    /// Returns whether `revision` contains the file `path`.
    #[track_caller]
    pub fn has(&self, revision: &str, path: &str) -> bool {
        self.files(revision).iter().any(|file| file == path)
    }

    /// Returns the commit subjects of a revision or a range, newest first.
    #[track_caller]
    pub fn subjects(&self, revisions: &str) -> Vec<String> {
        self.git(&format!("log --format=%s {revisions} --"))
            .lines()
            .map(Into::into)
            .collect()
    }

    #[track_caller]
    pub fn branches(&self) -> Vec<String> {
        self.git("for-each-ref --format=%(refname:short) refs/heads")
            .lines()
            .map(Into::into)
            .collect()
    }

    /// Returns whether `commit` is in the history of `revision`.
    #[track_caller]
    pub fn contains(&self, revision: &str, commit: &str) -> bool {
        self.git(&format!("rev-list {commit} ^{revision} --"))
            .is_empty()
    }

    /// Returns the output of `git status --porcelain`, which is empty when the checkout is clean.
    #[track_caller]
    pub fn status(&self) -> String {
        self.git("status --porcelain")
    }

    fn at(&self, path: impl Into<PathBuf>) -> Self {
        Self {
            path: path.into(),
            env: self.env.clone(),
            outside: self.outside.clone(),
        }
    }

    /// Creates an empty folder outside the workspace, for a clone, a worktree or a remote.
    pub(crate) fn in_new_folder(&self, prefix: &str) -> Self {
        let folder = tempfile::Builder::new()
            .prefix(prefix)
            .tempdir_in(&self.outside)
            .unwrap();
        self.at(folder.keep())
    }
}
