//! Remembers where a branch of a remote has pointed, and which of its dropped commits the user
//! keeps.

use std::collections::HashSet;
use std::io::Write;
use std::path::{Path, PathBuf};

use orc_model::error::Result;
use orc_model::names::{Branch, Oid};
use orc_sys::files;
use orc_sys::files::IoContext;

use crate::Repo;
use crate::parse::is_object_id;

/// A branch of a remote, with what is known of its past. A caller may add to both lists.
#[derive(Clone, Debug)]
pub struct RemoteBranch {
    /// The name to show, such as `origin/main`.
    pub name: String,
    pub tip: Oid,
    /// The commits that the branch has pointed at before.
    pub former_tips: Vec<Oid>,
    /// Commits whose history never counts as withdrawn. For a pull request's branch, that is the
    /// tip of its base.
    pub still_published: Vec<Oid>,
    /// The dropped commits that the user has chosen to keep.
    kept: HashSet<Oid>,
}

impl RemoteBranch {
    /// Returns the commits whose history is still on the remote.
    pub(super) fn published_tips(&self) -> Vec<Oid> {
        let mut tips = vec![self.tip.clone()];
        tips.extend_from_slice(&self.still_published);
        tips
    }

    /// Returns whether the user has chosen to keep this commit, although the branch has dropped it.
    pub fn is_kept(&self, commit: &Oid) -> bool {
        self.kept.contains(commit)
    }
}

impl Repo {
    /// Returns the remote's counterpart of the local `branch`, as last fetched.
    pub fn upstream_with_past(&self, branch: &Branch) -> Result<Option<RemoteBranch>> {
        match self.upstream(branch)? {
            Some((name, tip)) => self.remote_branch(&name, &tip).map(Some),
            None => Ok(None),
        }
    }

    /// Returns a branch of any remote, named as in `fork/feat/x`, that has just been seen at `tip`.
    ///
    /// Its past comes from the reflog of the remote-tracking branch. As a reflog can be switched
    /// off or expire, every tip that this function learns of is also written to a file of orc's
    /// own.
    pub fn remote_branch(&self, name: &str, tip: &Oid) -> Result<RemoteBranch> {
        let record = self.record_of(name, "tips");
        let mut former_tips = read_ids(&record)?;
        let mut recorded: HashSet<Oid> = former_tips.iter().cloned().collect();
        let mut seen_tips = self.reflog_tips(&format!("refs/remotes/{name}"))?;
        seen_tips.push(tip.clone());
        let mut unrecorded = Vec::new();
        for seen in seen_tips {
            let is_new = recorded.insert(seen.clone());
            if is_new {
                unrecorded.push(seen);
            }
        }
        append_ids(&record, &unrecorded)?;

        former_tips.extend(unrecorded);
        former_tips.retain(|former| former != tip);
        let kept = read_ids(&self.record_of(name, "kept"))?
            .into_iter()
            .collect();
        Ok(RemoteBranch {
            name: name.into(),
            tip: tip.clone(),
            former_tips,
            still_published: Vec::new(),
            kept,
        })
    }

    /// Records that the user keeps these commits, although the branch has dropped them.
    pub(super) fn record_kept(&self, remote: &RemoteBranch, commits: &[Oid]) -> Result<()> {
        append_ids(&self.record_of(&remote.name, "kept"), commits)
    }

    /// Returns the file that lists commits of one `kind` for a branch.
    ///
    /// A record is no ref, so that it does not keep a withdrawn secret from `git gc`. The tilde,
    /// which no ref's name can have, lets the records of `feat` and `feat/x` exist together.
    fn record_of(&self, remote_branch: &str, kind: &str) -> PathBuf {
        self.own_file(&format!("remote-tips/{remote_branch}~{kind}"))
    }

    /// Returns every commit that the reflog of the ref `name` mentions.
    fn reflog_tips(&self, name: &str) -> Result<Vec<Oid>> {
        if self.git_dir().join("reftable").exists() {
            return self.reflog_tips_from_git(name);
        }
        // Each line begins with the old and the new commit. A log that cannot be read is treated as
        // an absent one.
        let log = std::fs::read(self.git_dir().join("logs").join(name)).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let words = log.lines().flat_map(|line| line.split(' ').take(2));
        Ok(commit_ids(words))
    }

    /// Asks git for the commits in a reflog, which is no text file in the reftable format.
    fn reflog_tips_from_git(&self, name: &str) -> Result<Vec<Oid>> {
        let entries = self
            .git
            .command(["rev-list", "--walk-reflogs", name, "--"])
            .expecting(&[0, 128])?
            .stdout;
        let entries = String::from_utf8_lossy(&entries);
        // A clone logs nothing, so its tip is known only as the commit that the oldest entry moved
        // from.
        let before_oldest = format!("{name}@{{{}}}", entries.lines().count());
        let first = self
            .git
            .command(["rev-parse", "--quiet", "--verify", &before_oldest])
            .expecting(&[0, 1, 128])?;
        let first = String::from_utf8_lossy(&first.stdout);
        Ok(commit_ids(entries.lines().chain(first.lines())))
    }
}

/// Returns the object ids among `words`, apart from the id of zeros, which stands for no commit.
fn commit_ids<'a>(words: impl Iterator<Item = &'a str>) -> Vec<Oid> {
    words
        .filter(|word| is_object_id(word) && word.bytes().any(|digit| digit != b'0'))
        .map(Oid::new)
        .collect()
}

/// Returns the commit ids in a record, and skips a line that a crash has cut short. A missing
/// record is empty.
fn read_ids(record: &Path) -> Result<Vec<Oid>> {
    let text = files::read(record)?.unwrap_or_default();
    Ok(String::from_utf8_lossy(&text)
        .lines()
        .filter(|line| is_object_id(line))
        .map(Oid::new)
        .collect())
}

/// Adds `ids` to the record that [`read_ids`] reads, and creates it if need be.
fn append_ids(record: &Path, ids: &[Oid]) -> Result<()> {
    if ids.is_empty() {
        return Ok(());
    }
    // The line break comes first, so that a line which a crash has cut short spoils no other.
    let lines: String = ids.iter().map(|id| format!("\n{id}")).collect();
    files::create_parent(record)?;
    let mut file = std::fs::File::options()
        .create(true)
        .append(true)
        .open(record)
        .at("write", record)?;
    file.write_all(lines.as_bytes()).at("write", record)
}
