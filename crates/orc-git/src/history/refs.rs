//! Reads, moves and deletes refs.

use std::io::ErrorKind;
use std::path::Path;

use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, Oid};

use crate::parse::{ids_with_text, is_object_id};
use crate::run::GitCommand;
use crate::{Git, Repo};

/// Git searches a larger `packed-refs` file faster than orc can read it.
const MAX_PACKED_REFS_BYTES: u64 = 256 << 10;

impl Git {
    /// Returns the commit that `revision` names, if there is one.
    pub fn resolve(&self, revision: &str) -> Result<Option<Oid>> {
        let commit = self
            .command(["rev-parse", "--quiet", "--verify", "--end-of-options"])
            .arg(format!("{revision}^{{commit}}"))
            .optional_text()?;
        Ok(commit.map(Oid::from))
    }

    /// Points a ref that is not a branch at `commit`, wherever it was.
    ///
    /// It refuses a branch, which may move only from a tip that the caller has seen.
    pub fn set_ref(&self, name: &str, commit: &Oid) -> Result<()> {
        if name.starts_with("refs/heads/") {
            let message = format!("cannot overwrite `{name}`, because it is a branch");
            return Err(Error::failed(Code::Git, message));
        }
        self.command(["update-ref", "--no-deref", name])
            .arg(commit)
            .run()
    }

    /// Returns every ref that `patterns` match, with the most recent commit first.
    pub fn refs(&self, patterns: &[&str]) -> Result<Vec<(String, Oid)>> {
        let listing = self
            .command(["for-each-ref", "--sort=-committerdate"])
            .arg("--format=%(objectname) %(refname)")
            .args(patterns)
            .text()?;
        let refs = ids_with_text(&listing).into_iter();
        Ok(refs.map(|(id, name)| (name, id)).collect())
    }

    /// Returns the name after `prefix` of the ref that the symbolic ref `name` points at.
    pub(crate) fn symbolic_ref(&self, name: &str, prefix: &str) -> Result<Option<Branch>> {
        let Some(target) = self
            .command(["symbolic-ref", "--quiet", name])
            .optional_text()?
        else {
            return Ok(None);
        };
        Ok(target.strip_prefix(prefix).map(Branch::new))
    }

    /// Builds the command that moves `branch` to `new` if it is still at `old`. Without `old`, the
    /// branch must not exist.
    pub(crate) fn move_branch_command(
        &self,
        branch: &Branch,
        old: Option<&Oid>,
        new: &Oid,
    ) -> GitCommand<'_> {
        self.command(["update-ref", "--no-deref", "-m", "orc"])
            .arg(branch.full_ref())
            .arg(new)
            .arg(old.map_or("", Oid::as_str))
    }
}

impl Repo {
    pub fn tip(&self, branch: &Branch) -> Result<Option<Oid>> {
        self.branch_at(&branch.full_ref())
    }

    /// Returns the commit of a local or a remote-tracking branch, by its full name.
    pub(crate) fn branch_at(&self, name: &str) -> Result<Option<Oid>> {
        match read_ref(self.git_dir(), name) {
            RefOnDisk::At(commit) => Ok(Some(commit)),
            RefOnDisk::Absent => Ok(None),
            RefOnDisk::Unknown => self.git.resolve(name),
        }
    }

    /// Returns whether `git branch` would accept this name. The branch need not exist.
    pub fn is_valid_branch(&self, branch: &Branch) -> Result<bool> {
        // `git branch` refuses these names, although they make valid refs.
        if branch.as_str().starts_with('-') || ["HEAD", "@"].contains(&branch.as_str()) {
            return Ok(false);
        }
        let check = self.git.command(["check-ref-format", &branch.full_ref()]);
        Ok(check.optional_text()?.is_some())
    }

    /// Creates `branch` at `commit`, and fails if it exists.
    pub fn create_branch(&self, branch: &Branch, commit: &Oid) -> Result<()> {
        let admin = self.admin_lock()?;
        self.git
            .move_branch_command(branch, None, commit)
            .holding(&admin)?
            .run()
    }

    /// Moves a flow's branch from `old` to `new`, at a time when it has no worktree.
    pub fn repoint_branch(&self, branch: &Branch, old: &Oid, new: &Oid) -> Result<()> {
        let admin = self.admin_lock()?;
        self.git
            .move_branch_command(branch, Some(old), new)
            .holding(&admin)?
            .run()
    }

    /// Deletes a ref, if it is still at `expected`.
    pub fn delete_ref(&self, name: &str, expected: Option<&Oid>) -> Result<()> {
        let admin = self.admin_lock()?;
        let deleted = self
            .git
            .command(["update-ref", "--no-deref", "-d", name])
            .args(expected)
            .holding(&admin)?
            .run();
        // The git of an orc that was killed may have deleted the ref since the caller looked.
        if deleted.is_err() && expected.is_some() && self.git.resolve(name)?.is_none() {
            return Ok(());
        }
        deleted
    }
}

#[derive(Debug, PartialEq, Eq)]
enum RefOnDisk {
    At(Oid),
    Absent,
    /// Only git can say.
    Unknown,
}

/// Reads a ref from git's files, which is a hundred times quicker than asking git. Like git, it
/// reads the loose ref first, because packing removes that last.
fn read_ref(git_dir: &Path, name: &str) -> RefOnDisk {
    let is_plain_name = name
        .split('/')
        .all(|part| !part.is_empty() && !part.starts_with('.') && !part.ends_with(".lock"));
    if !is_plain_name || git_dir.join("reftable").exists() {
        return RefOnDisk::Unknown;
    }
    match std::fs::read_to_string(git_dir.join(name)) {
        Ok(text) if is_object_id(text.trim_end()) => RefOnDisk::At(Oid::new(text.trim_end())),
        Err(error) if error.kind() == ErrorKind::NotFound => read_packed_ref(git_dir, name),
        _ => RefOnDisk::Unknown,
    }
}

/// Looks the ref `name` up in `packed-refs`. If that file is large or unreadable, the answer is
/// `Unknown`, and git has to be asked.
fn read_packed_ref(git_dir: &Path, name: &str) -> RefOnDisk {
    let file = git_dir.join("packed-refs");
    match file.metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => RefOnDisk::Absent,
        Ok(metadata) if metadata.len() <= MAX_PACKED_REFS_BYTES => {
            match std::fs::read_to_string(file) {
                Ok(packed_refs) => find_packed_ref(&packed_refs, name),
                Err(_) => RefOnDisk::Unknown,
            }
        }
        _ => RefOnDisk::Unknown,
    }
}

/// Finds the ref `name` in the text of a `packed-refs` file.
fn find_packed_ref(packed_refs: &str, name: &str) -> RefOnDisk {
    for line in packed_refs.lines() {
        if let Some((id, listed)) = line.split_once(' ')
            && listed == name
            && is_object_id(id)
        {
            return RefOnDisk::At(Oid::new(id));
        }
    }
    RefOnDisk::Absent
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_packed_ref_is_found_by_its_whole_name() {
        let id = "a".repeat(40);
        let packed = format!("# pack-refs with: peeled\n{id} refs/heads/main\n^{id}\n");
        assert_eq!(
            find_packed_ref(&packed, "refs/heads/main"),
            RefOnDisk::At(Oid::new(id))
        );
        assert_eq!(
            find_packed_ref(&packed, "refs/heads/mai"),
            RefOnDisk::Absent
        );
    }
}
