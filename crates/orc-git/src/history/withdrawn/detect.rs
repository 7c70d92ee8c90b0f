//! Finds which commits of a local branch a remote branch has dropped.

use std::collections::{HashMap, HashSet};
use std::slice;

use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, Oid};
use orc_model::text::count;

use super::remote_branch::RemoteBranch;
use crate::objects::Commit;
use crate::parse::one_per_line;
use crate::{Merge, Repo};

/// How many commits are compared by their patches. A dropped commit beyond this counts as
/// withdrawn.
const MAX_COMPARED: usize = 2000;

/// How many commits a message names.
const MAX_NAMED: usize = 10;

/// The commits of a local branch that a remote branch has dropped, newest first.
#[derive(Clone, Debug)]
pub struct Withdrawn {
    pub remote: RemoteBranch,
    /// The commits whose changes the remote no longer has, and rebased copies of those.
    pub commits: Vec<Commit>,
    /// The commits that the remote has only rebased or reworded. Their content is safe to use, but
    /// they should not be pushed again: the old message may be what had to go.
    pub superseded: Vec<Commit>,
    /// Those of `commits` that are copies, and so were never on the remote themselves.
    pub(super) copies: HashSet<Oid>,
}

impl Withdrawn {
    /// Returns whether the local branch has nothing that the remote has dropped, not even a
    /// superseded commit.
    pub fn is_empty(&self) -> bool {
        self.commits.is_empty() && self.superseded.is_empty()
    }

    /// Returns the error that names the commits. The caller adds a hint with the command that
    /// replays `holder`.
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

    /// Returns the git command with which a person does the replay, to resolve its conflicts.
    pub fn rebase_command(&self, holder: &Branch) -> String {
        format!("git rebase --interactive {} {holder}", self.remote.name)
    }
}

/// Returns an indented line for each of the first `limit` commits, each after a line break.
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

impl Repo {
    /// Records that the user wants these commits although the remote has dropped them.
    pub fn keep_withdrawn(&self, withdrawn: &Withdrawn) -> Result<()> {
        let ids: Vec<Oid> = withdrawn
            .commits
            .iter()
            .chain(&withdrawn.superseded)
            .map(|commit| commit.id.clone())
            .collect();
        self.record_kept(&withdrawn.remote, &ids)
    }

    /// Returns the commits in the history of `heads` and not in that of `excluded`, newest first.
    /// Missing objects are skipped.
    pub fn commits_of(&self, heads: &[Oid], excluded: &[Oid]) -> Result<Vec<Commit>> {
        let exclusions = excluded.iter().map(|commit| format!("^{commit}"));
        let revisions = one_per_line(heads) + &one_per_line(exclusions);
        let listing = self
            .git
            .command(["rev-list", "--topo-order", "--no-commit-header"])
            .arg("--format=%H%x00%P%x00%ae %at%x00%s")
            .args(["--ignore-missing", "--stdin"])
            .stdin(revisions)
            .text()?;
        Ok(listing.lines().filter_map(parse_commit).collect())
    }

    /// Returns what `head` has of the commits that `remote` has dropped. Where the remote has only
    /// ever moved forwards, this starts one git process for each new tip.
    ///
    /// The remote's own rewrite of a dropped commit makes it superseded, not withdrawn. Commits
    /// that the user has chosen to keep are left out.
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
        let published = remote.published_tips();
        let key = [remote.former_tips.clone(), published.clone()];
        let dropped = self
            .git
            .cache
            .dropped
            .get_or_compute(key, || self.commits_of(&remote.former_tips, &published))?;
        if dropped.is_empty() {
            return Ok(found);
        }

        // A copy has the authorship of its original, so the patches of all other commits need not
        // be compared.
        let local = self.commits_of(slice::from_ref(head), &published)?;
        let mut suspects = with_authorship_of(&local, &dropped);
        suspects.retain(|commit| !remote.is_kept(&commit.id));
        let originals = with_authorship_of(&dropped, &suspects);
        self.classify(&suspects, &originals, &mut found)?;
        Ok(found)
    }

    /// Adds to `found` each of the local `suspects` that is one of the dropped `originals`, or a
    /// copy of one.
    fn classify(
        &self,
        suspects: &[Commit],
        originals: &[Commit],
        found: &mut Withdrawn,
    ) -> Result<()> {
        let Some(oldest) = originals.last() else {
            return Ok(());
        };
        let rewritten = self.commits_of(
            slice::from_ref(&found.remote.tip),
            slice::from_ref(&oldest.id),
        )?;
        let remote_patches: HashSet<String> = self.patches_of(&rewritten)?.into_values().collect();
        let original_patches = self.patches_of(originals)?;
        let suspect_patches = self.patches_of(suspects)?;
        let dropped_ids: HashSet<&Oid> = originals.iter().map(|commit| &commit.id).collect();
        for (index, commit) in suspects.iter().enumerate() {
            let patch = suspect_patches.get(&commit.id);
            let is_change_gone = match patch {
                Some(patch) => !remote_patches.contains(patch),
                // The commit was not compared, or it is empty, or it is a merge. A merge has a
                // change to lose only if somebody has edited it.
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
            // The commit itself was never on the remote, but it may be a rebased copy of one that
            // was.
            let is_original = |other: &Commit| {
                other.authorship == commit.authorship && original_patches.get(&other.id) == patch
            };
            if is_change_gone && patch.is_some() && originals.iter().any(is_original) {
                found.copies.insert(commit.id.clone());
                found.commits.push(commit.clone());
            }
        }
        Ok(())
    }

    /// Maps each of `commits` that has a copy to that copy: the commit among `others` with the same
    /// authorship and the same patch.
    pub fn match_copies(&self, commits: &[Commit], others: &[Commit]) -> Result<HashMap<Oid, Oid>> {
        let others = with_authorship_of(others, commits);
        let mut matches = HashMap::new();
        if others.is_empty() {
            return Ok(matches);
        }
        let patches = self.patches_of(commits)?;
        let other_patches = self.patches_of(&others)?;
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

    /// Returns the patch id of each of the first commits. A merge has none, and neither has a
    /// commit that changes nothing.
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
            .map(|patch| (patch.commit, patch.id))
            .collect())
    }

    /// Returns whether `commit` is a merge that differs from what git makes of its parents by
    /// itself.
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
}

/// Parses a line of [`Repo::commits_of`], which has four fields between NULs.
fn parse_commit(line: &str) -> Option<Commit> {
    let mut fields = line.split('\0');
    Some(Commit {
        id: Oid::new(fields.next()?),
        parents: fields.next()?.split_whitespace().map(Oid::new).collect(),
        authorship: fields.next()?.into(),
        subject: fields.next()?.into(),
    })
}

/// Returns those of `commits` that have the same authorship as one of `others`.
fn with_authorship_of(commits: &[Commit], others: &[Commit]) -> Vec<Commit> {
    let authorships: HashSet<&String> = others.iter().map(|other| &other.authorship).collect();
    commits
        .iter()
        .filter(|commit| authorships.contains(&commit.authorship))
        .cloned()
        .collect()
}
