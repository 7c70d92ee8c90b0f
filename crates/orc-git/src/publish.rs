//! The branches that pull requests come from, on the remote or on a fork.

use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, Oid};
use orc_sys::process::Cancel;

use crate::Repo;
use crate::command::fields;
use crate::withdrawn::RemoteBranch;

impl Repo {
    /// The remote that flows' branches are pushed to.
    pub fn push_remote(&self) -> Result<Option<&str>> {
        let config = self.config()?;
        match self
            .settings
            .push_remote
            .as_deref()
            .or(config.get("remote.pushdefault"))
        {
            Some(name) if config.get(&format!("remote.{name}.url")).is_none() => Err(Error::usage(
                Code::Config,
                format!("`{}` has no remote `{name}` to push to", self.name),
            )
            .hint("add it with `git remote add`")),
            Some(name) => Ok(Some(name)),
            None => self.remote(),
        }
    }

    fn publisher(&self) -> Result<&str> {
        self.push_remote()?
            .ok_or_else(|| Error::usage(Code::NoForge, format!("`{}` has no remote", self.name)))
    }

    /// A remote's URL as it is written, and as git resolves it. Either may hold credentials.
    pub fn urls(&self, remote: &str) -> Result<(String, String)> {
        let written = self
            .config()?
            .get(&format!("remote.{remote}.url"))
            .unwrap_or_default()
            .to_owned();
        Ok((
            written,
            self.git
                .command(["remote", "get-url", "--", remote])
                .text()?,
        ))
    }

    /// Where a published branch is now. Its commits are fetched.
    pub fn published(&self, branch: &Branch, cancel: &Cancel) -> Result<Option<Oid>> {
        self.remote_ref(self.publisher()?, &branch.full_ref(), cancel)
    }

    /// A published branch that has just been seen at `tip`, with the tips that it had before.
    pub fn published_with_past(&self, branch: &Branch, tip: &Oid) -> Result<RemoteBranch> {
        self.remote_branch(&format!("{}/{branch}", self.publisher()?), tip)
    }

    /// Like [`contains`](Self::contains), for commits that may never have been fetched, or may have been pruned.
    pub fn has_in_history(&self, head: &Oid, commit: &Oid) -> Result<bool> {
        match self.contains(head, commit) {
            Err(_) if self.git.resolve(head.as_str())?.is_none() => Ok(false),
            Err(_) if self.git.resolve(commit.as_str())?.is_none() => Ok(false),
            answer => answer,
        }
    }

    /// The head of a pull request, whoever's repo it comes from.
    pub fn pull_head(&self, number: u32, cancel: &Cancel) -> Result<Option<Oid>> {
        self.remote()?.map_or(Ok(None), |remote| {
            self.remote_ref(remote, &format!("refs/pull/{number}/head"), cancel)
        })
    }

    fn remote_ref(&self, remote: &str, name: &str, cancel: &Cancel) -> Result<Option<Oid>> {
        let listed = self
            .git
            .command(["ls-remote", "--end-of-options", remote, name])
            .within(self.patience, Some(cancel))
            .text()?;
        let Some((commit, _)) = listed
            .lines()
            .filter_map(|line| line.split_once('\t'))
            .find(|(_, found)| *found == name)
        else {
            return Ok(None);
        };
        let fetch_and_keep = || {
            if self.git.resolve(commit)?.is_none() {
                let _admin = self.admin_lock()?;
                let flags = [
                    "--quiet",
                    "--no-tags",
                    "--no-write-fetch-head",
                    "--no-recurse-submodules",
                ];
                let fetch = self.git.command(["fetch"]).args(flags).args([
                    "--end-of-options",
                    remote,
                    name,
                ]);
                fetch.within(self.patience, Some(cancel)).run()?;
            }
            self.git.keep_unless_on_a_branch(&Oid::new(commit))
        };
        // No ref need name what was fetched, so `git gc` may have deleted it between the two steps.
        match fetch_and_keep() {
            Err(error) if error.code == Code::Git && error.message.contains("pack-objects") => {
                fetch_and_keep()?
            }
            other => other?,
        }
        Ok(Some(Oid::new(commit)))
    }

    /// Sets a published branch to `new`, or deletes it, if it is still at `old`.
    pub fn publish(&self, branch: &Branch, old: Option<&Oid>, new: Option<&Oid>) -> Result<()> {
        // Noted first, so that after a crash orc still knows its own push, and so that the commit is kept.
        if let Some(new) = new {
            self.note_published(branch, new)?;
        }
        self.send(self.publisher()?, &branch.full_ref(), old, new)
            .map_err(|error| {
                Error::failed(
                    Code::Push,
                    format!("cannot push `{branch}` of `{}`: {error}", self.name),
                )
                .hint("fix that, then run the command again")
            })
    }

    /// Records `commit` as the one that orc has left `branch` at.
    pub fn note_published(&self, branch: &Branch, commit: &Oid) -> Result<()> {
        self.git.set_ref(&Self::note_of(branch), commit)
    }

    fn note_of(branch: &Branch) -> String {
        format!("refs/orc/published/{branch}")
    }

    /// What orc last pushed to the branch, or was about to.
    pub fn last_published(&self, branch: &Branch) -> Result<Option<Oid>> {
        self.git.resolve(&Self::note_of(branch))
    }

    pub fn forget_published(&self, branch: &Branch) -> Result<()> {
        self.delete_ref(&Self::note_of(branch), None)
    }

    /// The lines added and deleted in each file. A binary file has none.
    pub fn line_counts(&self, from: &Oid, to: &Oid) -> Result<Vec<(String, u32)>> {
        let listed = self
            .git
            .command(["diff-tree", "-r", "-M", "--numstat", "-z"])
            .args([from, to])
            .bytes()?;
        let (mut fields, mut counts) = (fields(&listed).map(String::from_utf8_lossy), Vec::new());
        while let Some(field) = fields.next() {
            let words: Vec<_> = field.splitn(3, '\t').collect();
            // A rename has its two names in fields of their own.
            let path = words.get(2).filter(|path| !path.is_empty()).map_or_else(
                || fields.nth(1).unwrap_or_default().into(),
                ToString::to_string,
            );
            counts.push((
                path,
                words
                    .iter()
                    .take(2)
                    .filter_map(|count| count.parse::<u32>().ok())
                    .sum(),
            ));
        }
        Ok(counts)
    }

    pub fn text_of(&self, blob: &Oid) -> Result<String> {
        self.git.command(["cat-file", "blob"]).arg(blob).text()
    }
}
