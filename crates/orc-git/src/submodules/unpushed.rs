//! Keeps a push from publishing a gitlink to a commit that only this machine has.

use std::path::PathBuf;

use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, Oid};
use orc_sys::process::{Cancel, Input};

use super::{GITMODULES, Submodule};
use crate::Repo;
use crate::command::{fields, path};
use crate::remote::without_credentials;

struct Gitlink {
    path: PathBuf,
    commit: Oid,
    recorded_in: Oid,
    /// What it named before.
    former: Option<Oid>,
}

struct Unpushed {
    home: Repo,
    commit: Oid,
    url: String,
    /// Why its remote could not be asked.
    doubt: Option<Error>,
}

impl Repo {
    /// Refuses `heads` if a commit of theirs, beyond the one that the remote has, names such a commit. The hint pushes
    /// it to `branch`.
    pub fn refuse_unpushed_submodules(
        &self,
        theirs: Option<&Oid>,
        heads: &[&Oid],
        branch: &Branch,
        cancel: &Cancel,
    ) -> Result<()> {
        let outgoing = self
            .git
            .command(["rev-list", "--topo-order"])
            .args(heads)
            .arg("--not");
        let outgoing = outgoing
            .arg(theirs.map_or("--remotes", Oid::as_str))
            .bytes()?;
        let mut found = Vec::new();
        self.find_unpushed(self.gitlinks_set_by(outgoing)?, &mut found, cancel)?;
        if found.is_empty() {
            return Ok(());
        }
        let mut message = format!(
            "`{}` names commits of submodules that no remote is known to have:",
            self.name
        );
        let mut hint = "push them, then run the command again:".to_owned();
        for (
            index,
            Unpushed {
                home,
                commit,
                url,
                doubt,
            },
        ) in found.iter().enumerate()
        {
            let doubt = doubt
                .as_ref()
                .map(|error| format!(" ({error})"))
                .unwrap_or_default();
            message += &format!("\n  {} in `{}`{doubt}", commit.short(), home.name);
            // Neither contains the other, so one branch cannot hold both.
            let is_second = found[..index]
                .iter()
                .any(|earlier| earlier.home.name == home.name);
            let branch = if is_second {
                branch.with_suffix(commit.short())
            } else {
                branch.clone()
            };
            let (dir, refspec) = (
                home.git_dir().to_string_lossy(),
                format!("{commit}:{}", branch.full_ref()),
            );
            let words = [
                "git",
                "--git-dir",
                &dir,
                "push",
                "--",
                &without_credentials(url),
                &refspec,
            ];
            hint += &format!("\n  {}", shlex::try_join(words).unwrap_or_default());
        }
        Err(Error::needs_person(Code::SubmoduleUnpushed, message).hint(hint))
    }

    /// `links` come newest first. A submodule's own submodules are found before it, as they have to be pushed first.
    fn find_unpushed(
        &self,
        links: Vec<Gitlink>,
        found: &mut Vec<Unpushed>,
        cancel: &Cancel,
    ) -> Result<()> {
        for Gitlink {
            path,
            commit,
            recorded_in,
            former,
        } in links
        {
            cancel.check()?;
            let Some(submodule) = self.declared_at(&recorded_in, &path)? else {
                continue;
            };
            let (home, Some(url)) = (self.home_of(&submodule)?, self.url_of(&submodule)?) else {
                continue;
            };
            let admin = home.admin_lock()?;
            // One that is nowhere on this machine was not made here.
            if !self.gather(&submodule, &home, &commit)? {
                continue;
            }
            let mut doubt = None;
            let is_configured = self
                .config()?
                .get(&format!("submodule.{}.url", submodule.name))
                .is_some();
            // It may have been pushed from another copy, which leaves no trace in this one.
            if !home.is_pushed(&commit)?
                && (is_configured || self.vouches_for_gitmodules(&recorded_in)?)
            {
                let fetch = home.fetch_from(&url).env(
                    "GIT_PROTOCOL_FROM_USER",
                    if is_configured { "1" } else { "0" },
                );
                let refspecs = ["heads", "tags"]
                    .map(|kind| format!("+refs/{kind}/*:refs/orc/fetched/{kind}/*"));
                doubt = fetch
                    .args(refspecs)
                    .within(self.patience, Some(cancel))
                    .run()
                    .err();
            }
            drop(admin);
            cancel.check()?;
            home.find_unpushed(
                home.gitlinks_since(former.as_ref(), &commit)?,
                found,
                cancel,
            )?;
            let mut later = found.iter().filter(|later| later.home.name == home.name);
            let goes_along =
                later.any(|later| home.contains(&later.commit, &commit).unwrap_or(false));
            if !goes_along && !home.is_pushed(&commit)? {
                found.push(Unpushed {
                    home,
                    commit,
                    url,
                    doubt,
                });
            }
        }
        Ok(())
    }

    fn declared_at(&self, commit: &Oid, path: &std::path::Path) -> Result<Option<Submodule>> {
        let file = self
            .git
            .command([
                "rev-parse",
                "--quiet",
                "--verify",
                &format!("{commit}:{GITMODULES}"),
            ])
            .answer()?;
        let declared = file
            .map(|blob| self.git.submodules_in("--blob", blob))
            .transpose()?;
        Ok(declared
            .into_iter()
            .flatten()
            .find(|submodule| submodule.path == path))
    }

    fn is_pushed(&self, commit: &Oid) -> Result<bool> {
        let beyond = self
            .git
            .command(["rev-list", "-1", commit.as_str(), "--not", "--remotes"]);
        Ok(beyond.arg("--glob=refs/orc/fetched").text()?.is_empty())
    }

    /// `commits` has one on each line. A merge sets only what none of its parents has.
    fn gitlinks_set_by(&self, commits: Vec<u8>) -> Result<Vec<Gitlink>> {
        let flags = [
            "--stdin",
            "-r",
            "-z",
            "-c",
            "--raw",
            "--root",
            "--no-renames",
            "--ignore-submodules=none",
        ];
        let listed = self
            .git
            .command(["diff-tree"])
            .args(flags)
            .input(Input::Bytes(commits))
            .bytes()?;
        let (mut fields, mut recorded_in, mut links) = (fields(&listed), Oid::new(""), Vec::new());
        while let Some(field) = fields.next().map(String::from_utf8_lossy) {
            if !field.starts_with(':') {
                recorded_in = Oid::new(field);
                continue;
            }
            // The modes of the parents and of the commit, their objects in the same order, and a status.
            let words: Vec<_> = field.trim_start_matches(':').split(' ').collect();
            let (sides, path) = (words.len() / 2, path(fields.next().unwrap_or_default()));
            let side =
                |index: usize| (words[index] == "160000").then(|| Oid::new(words[sides + index]));
            let link = |commit| Gitlink {
                path,
                commit,
                recorded_in: recorded_in.clone(),
                former: side(0),
            };
            links.extend(side(sides - 1).map(link));
        }
        Ok(links)
    }

    /// Those of `commit` that `former` does not have.
    fn gitlinks_since(&self, former: Option<&Oid>, commit: &Oid) -> Result<Vec<Gitlink>> {
        let sides: Vec<_> = match former {
            Some(former) if self.has(former)? => self
                .git
                .changes(former, commit)?
                .into_iter()
                .filter_map(|it| Some((it.old, it.new?)))
                .collect(),
            _ => self
                .git
                .entries(commit)?
                .into_iter()
                .map(|entry| (None, entry))
                .collect(),
        };
        let links = sides
            .into_iter()
            .filter(|(_, new)| new.is_submodule())
            .map(|(old, new)| Gitlink {
                path: new.path,
                commit: new.oid,
                recorded_in: commit.clone(),
                former: old.map(|old| old.oid),
            });
        Ok(links.collect())
    }
}
