//! Refs, commits, merges and diffs. None of it touches a checkout.

use std::path::PathBuf;

use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, Oid};
use orc_sys::process::Input;

use crate::Repo;
use crate::command::{Git, GitCommand, fields, path};
use crate::known::is_object_id;

pub enum Merge {
    Clean(Oid),
    /// The files that conflict.
    Conflict(Vec<String>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Signature<'a> {
    /// For commits that only carry a tree about.
    Orc,
    /// For commits that land: the user's identity, and their key where signing is on.
    User,
    /// For a commit that shows the checks what will land: the user's identity, and no need for their key.
    UserUnsigned,
    /// Like `User`, with the author of this commit.
    AuthorOf(&'a Oid),
}

/// A file of a commit, or a side of a change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub path: PathBuf,
    pub mode: u32,
    pub oid: Oid,
}

impl Entry {
    pub(super) fn new(path: PathBuf, mode: &str, oid: &str) -> Option<Self> {
        let mode = u32::from_str_radix(mode, 8)
            .ok()
            .filter(|mode| *mode != 0)?;
        Some(Self {
            path,
            mode,
            oid: Oid::new(oid),
        })
    }

    pub fn is_submodule(&self) -> bool {
        self.mode == 0o160_000
    }
}

#[derive(Clone, Debug)]
pub struct Changed {
    pub path: PathBuf,
    pub old: Option<Entry>,
    pub new: Option<Entry>,
}

fn by_file(diff: &[u8]) -> Vec<Vec<u8>> {
    let mut files: Vec<Vec<u8>> = Vec::new();
    for line in diff.split_inclusive(|byte| *byte == b'\n') {
        match files
            .last_mut()
            .filter(|_| !line.starts_with(b"diff --git "))
        {
            Some(file) => file.extend(line),
            None => files.push(line.into()),
        }
    }
    files
}

fn as_orc(command: GitCommand<'_>) -> GitCommand<'_> {
    let author = command
        .env("GIT_AUTHOR_NAME", "orc")
        .env("GIT_AUTHOR_EMAIL", "orc@localhost");
    author
        .env("GIT_COMMITTER_NAME", "orc")
        .env("GIT_COMMITTER_EMAIL", "orc@localhost")
}

impl Git {
    pub fn resolve(&self, revision: &str) -> Result<Option<Oid>> {
        let command = self.command(["rev-parse", "--quiet", "--verify", "--end-of-options"]);
        Ok(command
            .arg(format!("{revision}^{{commit}}"))
            .answer()?
            .map(Oid::from))
    }

    pub fn tree_of(&self, commit: &Oid) -> Result<Oid> {
        let ask = || {
            self.command(["rev-parse", "--verify", &format!("{commit}^{{tree}}")])
                .oid()
        };
        if is_object_id(commit.as_str()) {
            self.known.trees.get_or(commit.clone(), ask)
        } else {
            ask()
        }
    }

    pub fn known_tree(&self, commit: &Oid) -> Option<Oid> {
        self.known.trees.get(commit)
    }

    /// Notes the tree of a commit, such as one that has just been made.
    pub fn made(&self, commit: &Oid, tree: &Oid) {
        if is_object_id(tree.as_str()) {
            self.known.trees.put(commit.clone(), tree.clone());
        }
    }

    fn commit_tree<'a>(
        &'a self,
        tree: &Oid,
        parents: &[&Oid],
        message: &str,
    ) -> Result<GitCommand<'a>> {
        let parents = parents.iter().flat_map(|parent| ["-p", parent.as_str()]);
        self.command([
            "commit-tree",
            tree.as_str(),
            "-m",
            &message.replace('\0', ""),
        ])
        .args(parents)
        .writing_objects()
    }

    /// A commit that only carries a tree about.
    pub fn scratch_commit(&self, tree: &Oid, parents: &[&Oid], message: &str) -> Result<Oid> {
        let commit = as_orc(self.commit_tree(tree, parents, message)?).oid()?;
        self.keep_commit(&commit, parents)?;
        self.made(&commit, tree);
        Ok(commit)
    }

    pub fn set_ref(&self, name: &str, commit: &Oid) -> Result<()> {
        self.command(["update-ref", "--no-deref", name])
            .arg(commit)
            .run()
    }

    /// Every ref that `patterns` match, most recently committed to first.
    pub fn refs(&self, patterns: &[&str]) -> Result<Vec<(String, Oid)>> {
        let command = self.command([
            "for-each-ref",
            "--sort=-committerdate",
            "--format=%(objectname) %(refname)",
        ]);
        let listed = command.args(patterns).text()?;
        Ok(listed
            .lines()
            .filter_map(|line| line.split_once(' '))
            .map(|(oid, name)| (name.into(), Oid::new(oid)))
            .collect())
    }

    /// Every file of a commit.
    pub fn entries(&self, commit: &Oid) -> Result<Vec<Entry>> {
        let listed = self
            .command(["ls-tree", "-r", "-z", "--full-tree"])
            .arg(commit)
            .bytes()?;
        let entry = |field: &[u8]| {
            let tab = field.iter().position(|byte| *byte == b'\t')?;
            let mut words = str::from_utf8(&field[..tab]).ok()?.split(' ');
            Entry::new(path(&field[tab + 1..]), words.next()?, words.nth(1)?)
        };
        Ok(fields(&listed).filter_map(entry).collect())
    }

    pub fn changes(&self, from: &Oid, to: &Oid) -> Result<Vec<Changed>> {
        const WORTH_KEEPING: usize = 200;
        let key = [from, to].map(|side| self.known.trees.get(side).unwrap_or_else(|| side.clone()));
        if let Some(changes) = self.known.changes.get(&key) {
            return Ok(changes);
        }
        let changes = self.compare(from, to)?;
        if changes.len() <= WORTH_KEEPING && key.iter().all(|side| is_object_id(side.as_str())) {
            self.known.changes.put(key, changes.clone());
        }
        Ok(changes)
    }

    fn compare(&self, from: &Oid, to: &Oid) -> Result<Vec<Changed>> {
        let command = self.command([
            "diff-tree",
            "-r",
            "-z",
            "--no-renames",
            "--ignore-submodules=none",
        ]);
        Ok(parse_changes(&command.args([from, to]).bytes()?))
    }
}

/// Reads the raw format of git's diff commands, with `-z` and without renames.
pub(super) fn parse_changes(listed: &[u8]) -> Vec<Changed> {
    let change = |pair: &[&[u8]]| {
        let words: Vec<_> = str::from_utf8(pair[0])
            .ok()?
            .trim_start_matches(':')
            .split(' ')
            .collect();
        let side =
            |index: usize| Entry::new(path(pair[1]), words.get(index)?, words.get(index + 2)?);
        Some(Changed {
            path: path(pair[1]),
            old: side(0),
            new: side(1),
        })
    };
    fields(listed)
        .collect::<Vec<_>>()
        .chunks_exact(2)
        .filter_map(change)
        .collect()
}

impl Repo {
    pub fn tip(&self, branch: &Branch) -> Result<Option<Oid>> {
        self.branch_at(&branch.full_ref())
    }

    /// Whether `ancestor` is in the history of `commit`, itself included.
    pub fn contains(&self, commit: &Oid, ancestor: &Oid) -> Result<bool> {
        Ok(commit == ancestor
            || self
                .git
                .command(["merge-base", "--is-ancestor"])
                .args([ancestor, commit])
                .answer()?
                .is_some())
    }

    pub fn merge_base(&self, one: &Oid, other: &Oid) -> Result<Option<Oid>> {
        let (known, key) = (&self.git.known.merge_bases, [one.clone(), other.clone()]);
        if let Some(base) = known.get(&key) {
            return Ok(Some(base));
        }
        let base = self
            .git
            .command(["merge-base"])
            .args([one, other])
            .answer()?
            .map(Oid::from);
        base.iter()
            .filter(|_| key.iter().all(|side| is_object_id(side.as_str())))
            .for_each(|base| known.put(key.clone(), base.clone()));
        Ok(base)
    }

    /// `commit` and its latest ancestors, newest first.
    pub fn recent_history(&self, commit: &Oid) -> Result<Vec<Oid>> {
        let ask = || {
            Ok(self
                .git
                .command(["rev-list", "--max-count=200"])
                .arg(commit)
                .text()?
                .lines()
                .map(Oid::new)
                .collect())
        };
        self.git.known.histories.get_or(commit.clone(), ask)
    }

    /// The commits of `head` that `base` lacks, newest first, with their subjects.
    pub fn commits_between(&self, base: &Oid, head: &Oid) -> Result<Vec<(Oid, String)>> {
        let command = self.git.command([
            "rev-list",
            "--topo-order",
            "--no-commit-header",
            "--format=%H %s",
        ]);
        let listed = command.arg(format!("{base}..{head}")).text()?;
        Ok(listed
            .lines()
            .filter_map(|line| line.split_once(' '))
            .map(|(oid, s)| (Oid::new(oid), s.into()))
            .collect())
    }

    /// Whether each merge in `from..to` is just what git would make of its parents, with no edit of its own.
    pub fn merges_are_automatic(&self, from: &Oid, to: &Oid) -> Result<bool> {
        for line in self
            .git
            .command([
                "rev-list",
                "--merges",
                "--parents",
                &format!("{from}..{to}"),
            ])
            .text()?
            .lines()
        {
            let [commit, ours, theirs] = &line.split(' ').map(Oid::new).collect::<Vec<_>>()[..]
            else {
                return Ok(false);
            };
            if !matches!(self.merge(ours, theirs)?, Merge::Clean(tree) if tree == self.git.tree_of(commit)?)
            {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The tree of `onto` with the change from `base` to its child `head`, and nothing else of their history.
    pub fn apply_change(&self, base: &Oid, head: &Oid, onto: &Oid) -> Result<Merge> {
        if base == onto {
            return self.git.tree_of(head).map(Merge::Clean);
        }
        // `merge-tree` cannot be told the merge base before git 2.40; this stand-in leaves it no other.
        // Only the merge reads it, so it need not enter the repo.
        let stand_in = as_orc(self.git.commit_tree(
            &Oid::new(format!("{onto}^{{tree}}")),
            &[base],
            "target",
        )?)
        .oid()?;
        self.merge(&stand_in, head)
    }

    pub fn commit(
        &self,
        tree: &Oid,
        parents: &[&Oid],
        message: &str,
        signature: Signature,
    ) -> Result<Oid> {
        if signature == Signature::Orc {
            return self.git.scratch_commit(tree, parents, message);
        }
        let author = match signature {
            Signature::AuthorOf(original) => self.describe(original, "%an%n%ae%n%aI")?,
            _ => String::new(),
        };
        let attempt = |command: GitCommand| {
            let fields = ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_DATE"]
                .into_iter()
                .zip(author.lines());
            let command = fields.fold(command, |command, (name, value)| command.env(name, value));
            if signature == Signature::UserUnsigned || !self.signs_commits()? {
                return command.oid();
            }
            command.arg("-S").within(self.patience, None).oid().map_err(|error| {
                Error::failed(Code::Signing, format!("cannot sign a commit in `{}`: {error}", self.name))
                    .hint("orc never lands unsigned where signing is on: unlock the key so that it needs no input")
            })
        };
        let commit = match attempt(self.git.commit_tree(tree, parents, message)?) {
            Err(error) if error.message.contains("Please tell me who you are") => {
                attempt(as_orc(self.git.commit_tree(tree, parents, message)?))?
            }
            other => other?,
        };
        self.git.keep_commit(&commit, parents)?;
        self.git.made(&commit, tree);
        Ok(commit)
    }

    /// Returns all that a commit says apart from its dates and its signature, which differ each time that it is made.
    pub fn commit_content(&self, commit: &Oid) -> Result<String> {
        let read = || self.describe(commit, "%T%n%P%n%an <%ae>%n%cn <%ce>%n%B");
        self.git.known.commit_contents.get_or(commit.clone(), read)
    }

    /// The tree of `commit` with a unified diff applied, in memory.
    pub fn apply(&self, commit: &Oid, diff: &[u8]) -> Result<Oid> {
        let folder = self.git.process_dir()?.temp_dir()?;
        let git = |args: &[&str]| {
            self.git
                .command(args)
                .env("GIT_INDEX_FILE", folder.path().join("index"))
                .writing_objects()
        };
        git(&["read-tree", commit.as_str()])?.run()?;
        // Models miscount the lines of a hunk far more often than they get its content wrong.
        let apply = |flag| {
            git(&["apply", "--cached", "--whitespace=nowarn", flag])?
                .input(Input::Bytes(diff.into()))
                .run()
        };
        apply("--quiet").or_else(|_| apply("--recount"))?;
        git(&["write-tree"])?.oid()
    }

    /// Nothing in the change can hide a part of it: not `.gitmodules`, an attribute, or a NUL in a script.
    pub fn diff(&self, from: &Oid, to: &Oid) -> Result<Vec<u8>> {
        let flags = [
            "diff-tree",
            "-r",
            "-p",
            "-M",
            "--no-color",
            "--no-ext-diff",
            "--ignore-submodules=none",
        ];
        let usual = self.git.command(flags).args([from, to]).bytes()?;
        if !usual
            .split(|byte| *byte == b'\n')
            .any(|line| line.starts_with(b"Binary files "))
        {
            return Ok(usual);
        }
        let as_text = self
            .git
            .command(flags)
            .arg("--text")
            .args([from, to])
            .bytes()?;
        let readable = |(usual, text): (Vec<u8>, Vec<u8>)| {
            if str::from_utf8(&text).is_ok() {
                text
            } else {
                usual
            }
        };
        Ok(by_file(&usual)
            .into_iter()
            .zip(by_file(&as_text))
            .flat_map(readable)
            .collect())
    }

    pub fn is_valid_branch(&self, branch: &Branch) -> Result<bool> {
        let refused_by_git_branch =
            branch.as_str().starts_with('-') || ["HEAD", "@"].contains(&branch.as_str());
        Ok(!refused_by_git_branch
            && self
                .git
                .command(["check-ref-format", &branch.full_ref()])
                .answer()?
                .is_some())
    }

    /// Moves a branch that is checked out nowhere, if it is still at `old`. `None` stands for no branch.
    pub(super) fn swap_branch(
        &self,
        branch: &Branch,
        old: Option<&Oid>,
        new: &Oid,
    ) -> GitCommand<'_> {
        let command =
            self.git
                .command(["update-ref", "--no-deref", "-m", "orc", &branch.full_ref()]);
        command.arg(new).arg(old.map_or("", Oid::as_str))
    }

    pub fn create_branch(&self, branch: &Branch, commit: &Oid) -> Result<()> {
        let admin = self.admin_lock()?;
        self.swap_branch(branch, None, commit)
            .input(Input::File(admin.share()?))
            .run()
    }

    /// Repoints a flow's branch before it has a worktree, or after.
    pub fn repoint_branch(&self, branch: &Branch, old: &Oid, new: &Oid) -> Result<()> {
        let admin = self.admin_lock()?;
        self.swap_branch(branch, Some(old), new)
            .input(Input::File(admin.share()?))
            .run()
    }

    /// Deletes a ref, if it is still at `expected`.
    pub fn delete_ref(&self, name: &str, expected: Option<&Oid>) -> Result<()> {
        let admin = self.admin_lock()?;
        let delete = self
            .git
            .command(["update-ref", "--no-deref", "-d", name])
            .args(expected);
        match delete.input(Input::File(admin.share()?)).run() {
            // The git of an orc that was killed may have done it since the caller looked.
            Err(_) if expected.is_some() && self.git.resolve(name)?.is_none() => Ok(()),
            other => other,
        }
    }
}
