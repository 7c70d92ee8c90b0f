//! Finds the commits that a branch of a remote once had and has dropped, and replays work without them.
//!
//! Someone who force-pushes a commit away wants it gone, often because it holds a secret. Every branch that was cut
//! before then still has the commit, and git would merge it back without a word.

use std::collections::{HashMap, HashSet};
use std::io::Write;
use std::path::{Path, PathBuf};

use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, Oid};
use orc_model::text::count;
use orc_sys::files;
use orc_sys::files::IoContext;
use orc_sys::process::Input;

use crate::known::is_object_id;
use crate::{Merge, Repo, Signature};

/// How many commits are compared by their patches. A dropped commit beyond this counts as withdrawn.
const MAX_COMPARED: usize = 2000;

/// How many commits a message names.
const MAX_NAMED: usize = 10;

/// A branch of a remote, with what is known of its past. A caller may add to both lists.
#[derive(Clone, Debug)]
pub struct RemoteBranch {
    /// The name to show, such as `origin/main`.
    pub name: String,
    pub tip: Oid,
    /// The commits that the branch has pointed at before.
    pub former_tips: Vec<Oid>,
    /// Commits whose history never counts as withdrawn. For a pull request's branch, that is the tip of its base.
    pub still_published: Vec<Oid>,
    /// The dropped commits that the user has chosen to keep.
    kept: HashSet<Oid>,
}

impl RemoteBranch {
    /// Whether the user has chosen to keep this commit, although the branch has dropped it.
    pub fn is_kept(&self, commit: &Oid) -> bool {
        self.kept.contains(commit)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Commit {
    pub id: Oid,
    pub parents: Vec<Oid>,
    /// The author's address and the time of authoring, which a rebase or a cherry-pick keeps.
    pub authorship: String,
    pub subject: String,
}

/// The commits of a local branch that a remote branch has dropped, newest first.
#[derive(Clone, Debug)]
pub struct Withdrawn {
    pub remote: RemoteBranch,
    /// The commits whose changes the remote no longer has, and rebased copies of those.
    pub commits: Vec<Commit>,
    /// The commits that the remote has only rebased or reworded. Their content is safe to use, but they should not be
    /// pushed again: the old message may be what had to go.
    pub superseded: Vec<Commit>,
    /// Those of `commits` that are copies, and so were never on the remote themselves.
    copies: HashSet<Oid>,
}

/// The new commit for each one that was replayed or left out. Branches that are replayed with the same map go on
/// sharing the commits that they shared before.
pub type Replacements = HashMap<Oid, Oid>;

impl Withdrawn {
    /// Whether the local branch has nothing that the remote has dropped, not even a superseded commit.
    pub fn is_empty(&self) -> bool {
        self.commits.is_empty() && self.superseded.is_empty()
    }

    /// The error that names the commits. The caller adds a hint with the command that replays `holder`.
    pub fn error(&self, repo: &Repo, holder: &Branch) -> Error {
        let named = if self.commits.is_empty() {
            &self.superseded
        } else {
            &self.commits
        };
        let message = format!(
            "in `{}`, `{}` was force-pushed, and `{holder}` still has {} that it dropped:{}",
            repo.name,
            self.remote.name,
            count(named.len(), "commit"),
            list_commits(named, MAX_NAMED)
        );
        Error::needs_person(Code::Withdrawn, message)
    }

    /// The git command with which a person does the replay, to resolve its conflicts.
    pub fn rebase_command(&self, holder: &Branch) -> String {
        format!("git rebase --interactive {} {holder}", self.remote.name)
    }
}

/// An indented line for each of the first `limit` commits, each after a line break.
pub fn list_commits(commits: &[Commit], limit: usize) -> String {
    let mut lines = String::new();
    for commit in commits.iter().take(limit) {
        lines += &format!("\n  {} {}", commit.id.short(), commit.subject);
    }
    if commits.len() > limit {
        lines += &format!("\n  and {} more", commits.len() - limit);
    }
    lines
}

fn read_ids(record: &Path) -> Result<Vec<Oid>> {
    let text = files::read(record)?.unwrap_or_default();
    Ok(String::from_utf8_lossy(&text)
        .lines()
        .filter(|line| is_object_id(line))
        .map(Oid::new)
        .collect())
}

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

impl Repo {
    /// The remote's counterpart of the local `branch`, as last fetched.
    pub fn upstream_with_past(&self, branch: &Branch) -> Result<Option<RemoteBranch>> {
        match self.upstream(branch)? {
            Some((name, tip)) => self.remote_branch(&name, &tip).map(Some),
            None => Ok(None),
        }
    }

    /// Any branch of any remote, named as in `fork/feat/x`, that has just been seen at `tip`.
    ///
    /// Its past comes from the reflog of the remote-tracking branch. As a reflog can be switched off or expire, every
    /// tip that this function learns of is also written to a file of orc's own.
    pub fn remote_branch(&self, name: &str, tip: &Oid) -> Result<RemoteBranch> {
        let record = self.record_of(name, "tips");
        let mut former_tips = read_ids(&record)?;
        let mut known: HashSet<Oid> = former_tips.iter().cloned().collect();
        let mut unrecorded = self.reflog_tips(&format!("refs/remotes/{name}"))?;
        unrecorded.push(tip.clone());
        unrecorded.retain(|seen| known.insert(seen.clone()));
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

    /// Records that the user wants these commits although the remote has dropped them.
    pub fn keep_withdrawn(&self, withdrawn: &Withdrawn) -> Result<()> {
        let ids: Vec<Oid> = withdrawn
            .commits
            .iter()
            .chain(&withdrawn.superseded)
            .map(|commit| commit.id.clone())
            .collect();
        append_ids(&self.record_of(&withdrawn.remote.name, "kept"), &ids)
    }

    /// A record is no ref, so that it does not keep a withdrawn secret from `git gc`. The tilde, which no ref's name
    /// can have, lets the records of `feat` and `feat/x` exist together.
    fn record_of(&self, remote_branch: &str, kind: &str) -> PathBuf {
        self.own_file(&format!("remote-tips/{remote_branch}~{kind}"))
    }

    /// Every commit that the reflog of the ref `name` mentions.
    fn reflog_tips(&self, name: &str) -> Result<Vec<Oid>> {
        let is_commit = |word: &&str| is_object_id(word) && word.bytes().any(|digit| digit != b'0');
        if !self.git_dir().join("reftable").exists() {
            // Each line begins with the old and the new commit. A log that cannot be read is treated as an absent one.
            let log = std::fs::read(self.git_dir().join("logs").join(name)).unwrap_or_default();
            let log = String::from_utf8_lossy(&log);
            return Ok(log
                .lines()
                .flat_map(|line| line.split(' ').take(2))
                .filter(is_commit)
                .map(Oid::new)
                .collect());
        }
        let entries = self
            .git
            .command(["rev-list", "--walk-reflogs", name, "--"])
            .expecting(&[0, 128])?
            .stdout;
        let entries = String::from_utf8_lossy(&entries);
        // A clone logs nothing, so its tip is known only as the commit that the oldest entry moved from.
        let before_oldest = format!("{name}@{{{}}}", entries.lines().count());
        let first = self
            .git
            .command(["rev-parse", "--quiet", "--verify", &before_oldest])
            .expecting(&[0, 1, 128])?;
        let first = String::from_utf8_lossy(&first.stdout);
        Ok(entries
            .lines()
            .chain(first.lines())
            .filter(is_commit)
            .map(Oid::new)
            .collect())
    }

    /// The commits in the history of `heads` and not in that of `excluded`, newest first. Missing objects are skipped.
    pub fn commits_of(&self, heads: &[Oid], excluded: &[Oid]) -> Result<Vec<Commit>> {
        let mut revisions = String::new();
        for head in heads {
            revisions += &format!("{head}\n");
        }
        for commit in excluded {
            revisions += &format!("^{commit}\n");
        }
        let format = "--format=%H%x00%P%x00%ae %at%x00%s";
        let command = self
            .git
            .command(["rev-list", "--topo-order", "--no-commit-header", format]);
        let listed = command
            .args(["--ignore-missing", "--stdin"])
            .input(Input::Bytes(revisions.into()))
            .text()?;
        let parse = |line: &str| {
            let mut fields = line.split('\0');
            Some(Commit {
                id: Oid::new(fields.next()?),
                parents: fields.next()?.split_whitespace().map(Oid::new).collect(),
                authorship: fields.next()?.into(),
                subject: fields.next()?.into(),
            })
        };
        Ok(listed.lines().filter_map(parse).collect())
    }

    /// What `head` has of the commits that `remote` has dropped. Where the remote has only ever moved forwards, this
    /// starts one git process for each new tip.
    pub fn withdrawn(&self, remote: &RemoteBranch, head: &Oid) -> Result<Withdrawn> {
        let mut found = Withdrawn {
            remote: remote.clone(),
            commits: Vec::new(),
            superseded: Vec::new(),
            copies: HashSet::new(),
        };
        if remote.former_tips.is_empty() || *head == remote.tip {
            return Ok(found);
        }
        let published = [std::slice::from_ref(&remote.tip), &remote.still_published].concat();
        let key = [remote.former_tips.clone(), published.clone()];
        let dropped = self
            .git
            .known
            .dropped
            .get_or(key, || self.commits_of(&remote.former_tips, &published))?;
        if dropped.is_empty() {
            return Ok(found);
        }

        // A copy has the authorship of its original, which spares comparing the patches of all other commits.
        let dropped_authorships: HashSet<&str> = dropped
            .iter()
            .map(|commit| commit.authorship.as_str())
            .collect();
        let mut suspects = self.commits_of(std::slice::from_ref(head), &published)?;
        suspects.retain(|commit| dropped_authorships.contains(commit.authorship.as_str()));
        suspects.retain(|commit| !remote.kept.contains(&commit.id));
        let suspect_authorships: HashSet<&str> = suspects
            .iter()
            .map(|commit| commit.authorship.as_str())
            .collect();
        let originals: Vec<Commit> = dropped
            .iter()
            .filter(|commit| suspect_authorships.contains(commit.authorship.as_str()))
            .cloned()
            .collect();
        let Some(oldest) = originals.last() else {
            return Ok(found);
        };

        let rewritten = self.commits_of(
            std::slice::from_ref(&remote.tip),
            std::slice::from_ref(&oldest.id),
        )?;
        let remote_patches: HashSet<String> = self.patches_of(&rewritten)?.into_values().collect();
        let (original_patches, suspect_patches) =
            (self.patches_of(&originals)?, self.patches_of(&suspects)?);
        let dropped_ids: HashSet<&Oid> = dropped.iter().map(|commit| &commit.id).collect();
        for (index, commit) in suspects.iter().enumerate() {
            let patch = suspect_patches.get(&commit.id);
            let is_change_gone = match patch {
                Some(patch) => !remote_patches.contains(patch),
                None => index >= MAX_COMPARED || self.has_edits_of_its_own(commit)?,
            };
            if dropped_ids.contains(&commit.id) {
                if is_change_gone {
                    found.commits.push(commit.clone());
                } else {
                    found.superseded.push(commit.clone());
                }
                continue;
            }
            let is_original = |other: &Commit| {
                other.authorship == commit.authorship && original_patches.get(&other.id) == patch
            };
            if is_change_gone && patch.is_some() && originals.iter().any(is_original) {
                found.copies.insert(commit.id.clone());
                found.commits.push(commit.clone());
            }
        }
        Ok(found)
    }

    /// For each of `commits` that has one, the commit among `others` with the same authorship and the same patch.
    pub fn match_copies(&self, commits: &[Commit], others: &[Commit]) -> Result<HashMap<Oid, Oid>> {
        let authorships: HashSet<&String> =
            commits.iter().map(|commit| &commit.authorship).collect();
        let others: Vec<Commit> = others
            .iter()
            .filter(|other| authorships.contains(&other.authorship))
            .cloned()
            .collect();
        let mut matches = HashMap::new();
        if others.is_empty() {
            return Ok(matches);
        }
        let (patches, other_patches) = (self.patches_of(commits)?, self.patches_of(&others)?);
        for commit in commits {
            let Some(patch) = patches.get(&commit.id) else {
                continue;
            };
            let is_copy = |other: &&Commit| {
                other.authorship == commit.authorship && other_patches.get(&other.id) == Some(patch)
            };
            if let Some(other) = others.iter().find(is_copy) {
                matches.insert(commit.id.clone(), other.id.clone());
            }
        }
        Ok(matches)
    }

    /// The patch id of each of the first commits. A merge has none, and neither has a commit that changes nothing.
    pub fn patches_of(&self, commits: &[Commit]) -> Result<HashMap<Oid, String>> {
        if commits.is_empty() {
            return Ok(HashMap::new());
        }
        let mut command = vec!["log", "--no-walk", "--no-merges", "--root", "--binary"];
        command.extend(
            commits
                .iter()
                .take(MAX_COMPARED)
                .map(|commit| commit.id.as_str()),
        );
        Ok(self
            .patch_ids(&command)?
            .into_iter()
            .map(|(patch, commit)| (commit, patch))
            .collect())
    }

    /// Whether `commit` is a merge that differs from what git makes of its parents by itself.
    pub fn has_edits_of_its_own(&self, commit: &Commit) -> Result<bool> {
        match commit.parents.as_slice() {
            [] | [_] => Ok(false),
            [ours, theirs] if self.merge_base(ours, theirs)?.is_some() => {
                match self.merge(ours, theirs)? {
                    Merge::Clean(tree) => Ok(tree != self.git.tree_of(&commit.id)?),
                    Merge::Conflict(_) => Ok(true),
                }
            }
            _ => Ok(true),
        }
    }

    /// Makes the history of `head` again without the commits that `withdrawn` lists for it. What was built on one of
    /// them is built on the remote's tip instead; authors, messages and merges are kept. No ref moves.
    ///
    /// Gives the new tip, or the files that conflict.
    pub fn replay_without(
        &self,
        withdrawn: &Withdrawn,
        head: &Oid,
        replacements: &mut Replacements,
    ) -> Result<Result<Oid, Vec<String>>> {
        let remote = &withdrawn.remote;
        for commit in withdrawn.commits.iter().chain(&withdrawn.superseded) {
            if !withdrawn.copies.contains(&commit.id) {
                replacements.insert(commit.id.clone(), remote.tip.clone());
            }
        }
        let published = [std::slice::from_ref(&remote.tip), &remote.still_published].concat();
        for commit in self
            .commits_of(std::slice::from_ref(head), &published)?
            .iter()
            .rev()
        {
            if replacements.contains_key(&commit.id) {
                continue;
            }
            let parents: Vec<Oid> = commit
                .parents
                .iter()
                .map(|parent| replacements.get(parent).unwrap_or(parent).clone())
                .collect();
            if withdrawn.copies.contains(&commit.id) {
                replacements.insert(
                    commit.id.clone(),
                    parents.first().unwrap_or(&remote.tip).clone(),
                );
            } else if parents != commit.parents {
                match self.recommit(commit, &parents)? {
                    Ok(new) => replacements.insert(commit.id.clone(), new),
                    Err(files) => return Ok(Err(files)),
                };
            }
        }
        Ok(Ok(replacements.get(head).unwrap_or(head).clone()))
    }

    /// Makes `commit` again on new `parents`. Where it would add nothing to one of them, that parent stands for it.
    fn recommit(&self, commit: &Commit, parents: &[Oid]) -> Result<Result<Oid, Vec<String>>> {
        let merged = match parents {
            [parent] => self.apply_change(&commit.parents[0], &commit.id, parent)?,
            [ours, theirs] if !self.has_edits_of_its_own(commit)? => self.merge(ours, theirs)?,
            _ => self.carry_over_edited_merge(commit, parents)?,
        };
        let tree = match merged {
            Merge::Clean(tree) => tree,
            Merge::Conflict(files) => return Ok(Err(files)),
        };
        let mut needed: Vec<&Oid> = Vec::new();
        for parent in parents {
            let mut is_needed = !needed.contains(&parent);
            for other in parents {
                if other != parent && self.contains(other, parent)? {
                    is_needed = false;
                }
            }
            if is_needed {
                needed.push(parent);
            }
        }
        if let [only] = needed.as_slice()
            && self.git.tree_of(only)? == tree
        {
            return Ok(Ok((*only).clone()));
        }
        self.commit(
            &tree,
            &needed,
            &self.message(&commit.id)?,
            Signature::AuthorOf(&commit.id),
        )
        .map(Ok)
    }

    /// The tree of a merge that a person has edited, changed in the way that each of its parents has changed.
    fn carry_over_edited_merge(&self, commit: &Commit, parents: &[Oid]) -> Result<Merge> {
        let mut tree = self.git.tree_of(&commit.id)?;
        for (old, new) in commit.parents.iter().zip(parents) {
            let edited = self.git.scratch_commit(&tree, &[old], "merge")?;
            match self.apply_change(old, &edited, new)? {
                Merge::Clean(next) => tree = next,
                conflict @ Merge::Conflict(_) => return Ok(conflict),
            }
        }
        Ok(Merge::Clean(tree))
    }
}
