//! Keeps a push from publishing a gitlink to a commit that only this machine has.

use std::path::PathBuf;

use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, Oid, RepoName};
use orc_sys::process::Cancel;

use crate::credentials::without_credentials;
use crate::parse::{nul_fields, to_path};
use crate::{Entry, Repo};

/// A change of the commit that a superproject records for a submodule.
#[derive(Debug, PartialEq, Eq)]
struct Gitlink {
    path: PathBuf,
    commit: Oid,
    /// The commit of the superproject that makes the change.
    recorded_in: Oid,
    previous: Option<Oid>,
}

/// A commit of a submodule that no remote is known to have.
struct Unpushed {
    repo: Repo,
    commit: Oid,
    url: String,
    /// Why the submodule's remote could not be asked.
    fetch_error: Option<Error>,
}

impl Repo {
    /// Fails if pushing `heads` would publish a gitlink to an unpushed commit. `remote_tip` is what
    /// the remote has already. The error's hint pushes each such commit to `branch`.
    pub fn refuse_unpushed_submodules(
        &self,
        remote_tip: Option<&Oid>,
        heads: &[&Oid],
        branch: &Branch,
        cancel: &Cancel,
    ) -> Result<()> {
        let outgoing = self
            .git
            .command(["rev-list", "--topo-order"])
            .args(heads)
            .args(["--not", remote_tip.map_or("--remotes", Oid::as_str)])
            .bytes()?;
        let diffs = self
            .git
            .command(["diff-tree", "--stdin", "-r", "-z", "-c", "--raw"])
            .args(["--root", "--no-renames", "--ignore-submodules=none"])
            .stdin(outgoing)
            .bytes()?;
        let mut found = Vec::new();
        for gitlink in parse_gitlinks(&diffs) {
            self.find_unpushed(gitlink, &mut found, cancel)?;
        }
        if found.is_empty() {
            return Ok(());
        }
        Err(unpushed_error(&self.name, &found, branch))
    }

    /// Adds the commit of `gitlink` to `found` if it is unpushed. Those of the submodule's own
    /// submodules come before it, because they have to be pushed first.
    ///
    /// Newer gitlinks must be given first, so that a commit which goes with a later one is skipped.
    fn find_unpushed(
        &self,
        gitlink: Gitlink,
        found: &mut Vec<Unpushed>,
        cancel: &Cancel,
    ) -> Result<()> {
        cancel.check()?;
        let Some(submodule) = self.submodule_at(&gitlink.recorded_in, &gitlink.path)? else {
            return Ok(());
        };
        let repo = self.submodule_repo(&submodule)?;
        let Some(url) = self.submodule_url(&submodule)? else {
            return Ok(());
        };
        let commit = gitlink.commit;

        let admin = repo.admin_lock()?;
        // A commit that is nowhere on this machine was not made here.
        if !self.fetch_from_local_copies(&submodule, &repo, &commit)? {
            return Ok(());
        }
        // The commit may have been pushed from another copy, which leaves no trace in this one.
        let mut fetch_error = None;
        if !repo.is_pushed(&commit)?
            && let Some(source) = self.trusted_url_source(&submodule, &gitlink.recorded_in)?
        {
            let fetch = repo
                .fetch_from_url(&url, source)
                .arg("+refs/heads/*:refs/orc/fetched/heads/*")
                .arg("+refs/tags/*:refs/orc/fetched/tags/*");
            fetch_error = fetch.cancel_on(cancel).run().err();
        }
        drop(admin);
        cancel.check()?;

        for nested in repo.gitlinks_since(gitlink.previous.as_ref(), &commit)? {
            repo.find_unpushed(nested, found, cancel)?;
        }
        let goes_with_later_commit = found
            .iter()
            .filter(|later| later.repo.name == repo.name)
            .any(|later| repo.contains(&later.commit, &commit).unwrap_or(false));
        if !goes_with_later_commit && !repo.is_pushed(&commit)? {
            found.push(Unpushed {
                repo,
                commit,
                url,
                fetch_error,
            });
        }
        Ok(())
    }

    /// Returns whether a remote is known to have `commit`, going by the remote-tracking branches
    /// and by what orc has fetched from the submodule's URL.
    fn is_pushed(&self, commit: &Oid) -> Result<bool> {
        let unpushed = self
            .git
            .command(["rev-list", "-1", commit.as_str(), "--not", "--remotes"])
            .arg("--glob=refs/orc/fetched")
            .text()?;
        Ok(unpushed.is_empty())
    }

    /// Returns the gitlinks of `commit` that `previous` lacks. Without `previous`, it returns all.
    fn gitlinks_since(&self, previous: Option<&Oid>, commit: &Oid) -> Result<Vec<Gitlink>> {
        let gitlink = |old: Option<Entry>, new: Entry| Gitlink {
            path: new.path,
            commit: new.oid,
            recorded_in: commit.clone(),
            previous: old.map(|old| old.oid),
        };
        let mut gitlinks = Vec::new();
        if let Some(previous) = previous
            && self.has_commit(previous)?
        {
            for change in self.git.changes(previous, commit)? {
                if let Some(new) = change.new
                    && new.is_submodule()
                {
                    gitlinks.push(gitlink(change.old, new));
                }
            }
        } else {
            for entry in self.git.entries(commit)? {
                if entry.is_submodule() {
                    gitlinks.push(gitlink(None, entry));
                }
            }
        }
        Ok(gitlinks)
    }
}

/// Parses the output of `git diff-tree --stdin -z -c --raw`, which is each commit's id followed by
/// its changes. A merge lists only what none of its parents has.
fn parse_gitlinks(diffs: &[u8]) -> Vec<Gitlink> {
    let mut gitlinks = Vec::new();
    let mut recorded_in = Oid::new("");
    let mut fields = nul_fields(diffs);
    while let Some(field) = fields.next().map(String::from_utf8_lossy) {
        if !field.starts_with(':') {
            recorded_in = Oid::new(field);
            continue;
        }
        let path = to_path(fields.next().unwrap_or_default());
        // The words are the modes of the parents and of the commit, their object ids in the same
        // order, and a status.
        let words: Vec<_> = field.trim_start_matches(':').split(' ').collect();
        let (modes, ids) = words.split_at(words.len() / 2);
        let gitlink_on_side = |side: usize| match modes[side] {
            "160000" => Some(Oid::new(ids[side])),
            _ => None,
        };
        if let Some(commit) = gitlink_on_side(modes.len() - 1) {
            gitlinks.push(Gitlink {
                path,
                commit,
                recorded_in: recorded_in.clone(),
                previous: gitlink_on_side(0),
            });
        }
    }
    gitlinks
}

/// Returns the error that lists the unpushed commits. Its hint has a `git push` command for each.
fn unpushed_error(superproject: &RepoName, found: &[Unpushed], branch: &Branch) -> Error {
    let mut message = format!(
        "repo `{superproject}` refers to submodule commits that no remote is known to have:"
    );
    let mut hint = "push them, then run the command again:".to_owned();
    for (index, unpushed) in found.iter().enumerate() {
        let name = &unpushed.repo.name;
        message += &format!("\n  {} in `{name}`", unpushed.commit.short());
        if let Some(error) = &unpushed.fetch_error {
            message += &format!(" ({error})");
        }
        // Of two commits in one repo, neither contains the other, so one branch cannot hold both.
        let is_branch_taken = found[..index].iter().any(|other| other.repo.name == *name);
        let target = if is_branch_taken {
            branch.with_suffix(unpushed.commit.short())
        } else {
            branch.clone()
        };
        hint += &format!("\n  {}", push_command(unpushed, &target));
    }
    Error::needs_person(Code::SubmoduleUnpushed, message).hint(hint)
}

fn push_command(unpushed: &Unpushed, branch: &Branch) -> String {
    let git_dir = unpushed.repo.git_dir().to_string_lossy();
    let url = without_credentials(&unpushed.url);
    let refspec = format!("{}:{}", unpushed.commit, branch.full_ref());
    let words = ["git", "--git-dir", &git_dir, "push", "--", &url, &refspec];
    shlex::try_join(words).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gitlinks_are_found_in_merges_and_in_plain_commits() {
        let diffs = [
            "merge",
            "::160000 160000 160000 ours theirs new MM",
            "lib",
            "plain",
            ":100644 100644 a b M",
            "file",
            ":160000 000000 gone 0 D",
            "old",
            ":000000 160000 0 first A",
            "added",
        ];
        let gitlink =
            |path: &str, commit: &str, recorded_in: &str, previous: Option<&str>| Gitlink {
                path: path.into(),
                commit: Oid::new(commit),
                recorded_in: Oid::new(recorded_in),
                previous: previous.map(Oid::new),
            };
        assert_eq!(
            parse_gitlinks(diffs.join("\0").as_bytes()),
            [
                gitlink("lib", "new", "merge", Some("ours")),
                gitlink("added", "first", "plain", None)
            ]
        );
    }
}
