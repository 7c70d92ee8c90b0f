//! Finds the repo that holds a submodule's objects, and gets a recorded commit into it.
//!
//! That repo is the user's own copy of the submodule, or else a bare one in orc's folder of the git directory.

mod unpushed;

use std::path::{Path, PathBuf};

use orc_model::error::{Code, Error, Result};
use orc_model::names::{Oid, RepoName};
use orc_sys::files;
use orc_sys::files::{IoContext, Lock};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::command::GitCommand;
use crate::config::GitConfig;
use crate::layout::RepoLocation;
use crate::{Git, Repo};

const GITMODULES: &str = ".gitmodules";

/// A section of `.gitmodules`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Submodule {
    pub name: String,
    pub path: PathBuf,
    url: Option<String>,
    update: Option<String>,
}

impl Git {
    /// What the `.gitmodules` among the files declares.
    pub fn submodules(&self) -> Result<Vec<Submodule>> {
        let file = self.folder().join(GITMODULES);
        if !file.symlink_metadata().is_ok_and(|found| found.is_file()) {
            return Ok(Vec::new());
        }
        self.submodules_in("--file", file)
    }

    fn submodules_in(
        &self,
        flag: &str,
        source: impl AsRef<std::ffi::OsStr>,
    ) -> Result<Vec<Submodule>> {
        let config = GitConfig::read(self.command(["config", "--no-includes", flag]).arg(source))?;
        let declared = |name: &str| {
            let get = |key| {
                config
                    .get(&format!("submodule.{name}.{key}"))
                    .map(str::to_owned)
            };
            let path = get("path").filter(|path| stays_below(path) && stays_below(name))?;
            Some(Submodule {
                name: name.into(),
                path: path.into(),
                url: get("url"),
                update: get("update"),
            })
        };
        Ok(config
            .subsections("submodule", "path")
            .into_iter()
            .filter_map(declared)
            .collect())
    }
}

fn stays_below(path: &str) -> bool {
    path.trim_end_matches('/')
        .split('/')
        .all(|part| !["", ".", "..", ".git"].contains(&part.to_lowercase().as_str()))
}

impl Repo {
    /// The repo of `submodule`, which may have no commit yet.
    pub fn home_of(&self, submodule: &Submodule) -> Result<Self> {
        let root = self.root.join(&submodule.path);
        let checked_out = RepoLocation::at(&root).map(|found| found.common_dir);
        let put_away = Some(self.git_dir().join("modules").join(&submodule.name))
            .filter(|dir| is_git_dir(dir));
        let dir = checked_out
            .or(put_away)
            .map_or_else(|| self.make_store(submodule), Ok)?;
        let name = RepoName::new(format!("{}/{}", self.name, submodule.path.display()));
        let mut settings = self.settings.clone();
        (settings.remote, settings.base) = (None, None);
        Ok(Self::with(
            name,
            root,
            settings,
            self.git.without_files(&dir),
            self.patience,
        ))
    }

    fn store_of(&self, submodule: &Submodule) -> PathBuf {
        self.own_file("submodules")
            .join(hex::encode(&Sha256::digest(&submodule.name)[..8]))
    }

    fn make_store(&self, submodule: &Submodule) -> Result<PathBuf> {
        let store = self.store_of(submodule);
        let _alone = Lock::wait(&store.with_extension("lock"))?;
        if !is_git_dir(&store) {
            let staged = store.with_extension("new");
            files::reset_dir(&staged)?;
            let init = self.git.command([
                "init",
                "--quiet",
                "--bare",
                "--object-format",
                self.object_format()?,
            ]);
            init.unset("GIT_WORK_TREE").env("GIT_DIR", &staged).run()?;
            std::fs::rename(&staged, &store).at("create", &store)?;
        }
        Ok(store)
    }

    /// The repo of `submodule` with `commit` in it, as `recorded_in` wants. `None` when its folder is to stay empty.
    pub fn provide(
        &self,
        submodule: &Submodule,
        commit: &Oid,
        recorded_in: &Oid,
    ) -> Result<Option<Self>> {
        let (config, key) = (self.config()?, |key| {
            format!("submodule.{}.{key}", submodule.name)
        });
        let inactive = config.get(&key("active")).is_some() && !config.is_on(&key("active"));
        if inactive || config.get(&key("update")).or(submodule.update.as_deref()) == Some("none") {
            return Ok(None);
        }
        let home = self.home_of(submodule)?;
        let _admin = home.admin_lock()?;
        if self.gather(submodule, &home, commit)? {
            return Ok(Some(home));
        }
        let configured = config.get(&key("url")).is_some();
        if !configured && !self.vouches_for_gitmodules(recorded_in)? {
            return Ok(None);
        }
        let url = self.url_of(submodule)?.unwrap_or_default();
        home.download(&url, commit, configured).map_err(|error| {
            if error.stops_everything() {
                return error;
            }
            let path = submodule.path.display();
            Error::failed(
                Code::Submodule,
                format!(
                    "cannot get {} of the submodule `{}`: {error}",
                    commit.short(),
                    home.name
                ),
            )
            .hint(format!(
                "make `git submodule update --init -- {path}` work in `{}`, then try again",
                self.name
            ))
        })?;
        // Afresh, as the download may have added to its configuration.
        self.home_of(submodule).map(Some)
    }

    /// Gets `commit` into `home` from wherever on this machine it is. Says whether it is there now.
    fn gather(&self, submodule: &Submodule, home: &Self, commit: &Oid) -> Result<bool> {
        if home.has(commit)? {
            return Ok(true);
        }
        for source in self.other_copies(submodule) {
            let fetch = home
                .fetch_from(&source)
                .arg(format!("{commit}:{}", kept(commit)));
            if fetch.setting("protocol.file.allow=always").run().is_ok() && home.has(commit)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn has(&self, commit: &Oid) -> Result<bool> {
        Ok(self.git.resolve(commit.as_str())?.is_some())
    }

    /// Keeps `commit` for good: a gitlink that names it does not.
    pub(super) fn keep(&self, commit: &Oid) -> Result<()> {
        self.git.set_ref(&kept(commit), commit).or_else(|error| {
            // Two trees that are laid at once meet on the ref's lock.
            if self.git.resolve(&kept(commit))?.is_some() {
                Ok(())
            } else {
                Err(error)
            }
        })
    }

    /// Where else on this machine a commit of `submodule` may have been made.
    fn other_copies(&self, submodule: &Submodule) -> Vec<PathBuf> {
        let lent = self
            .borrowers()
            .into_iter()
            .chain(files::children(&self.git_dir().join("worktrees")));
        let copies = lent.map(|git_dir| git_dir.join("modules").join(&submodule.name));
        let linked = self.checkouts().unwrap_or_default().into_iter();
        let cloned = linked.filter_map(|checkout| {
            Some(RepoLocation::at(&checkout.path.join(&submodule.path))?.common_dir)
        });
        [self.store_of(submodule)]
            .into_iter()
            .chain(copies)
            .chain(cloned)
            .filter(|dir| is_git_dir(dir))
            .collect()
    }

    /// Whether the `.gitmodules` of `commit` is one that a branch has had. A URL from a worker is not followed.
    fn vouches_for_gitmodules(&self, commit: &Oid) -> Result<bool> {
        let log = self
            .git
            .command(["log", "-1", "-m", "-s", "--full-history", "--format=%H"]);
        let log = log
            .arg(format!("--find-object={commit}:{GITMODULES}"))
            .args(["--branches", "--remotes", "--tags"]);
        Ok(!log
            .args(["--glob=refs/orc/fetched", "--", GITMODULES])
            .text()?
            .is_empty())
    }

    /// The URL of `submodule`, with a relative one resolved as git does.
    pub(super) fn url_of(&self, submodule: &Submodule) -> Result<Option<String>> {
        let configured = self
            .config()?
            .get(&format!("submodule.{}.url", submodule.name));
        let Some(url) = configured.or(submodule.url.as_deref()) else {
            return Ok(None);
        };
        let base = self
            .remote_url()?
            .unwrap_or_else(|| self.root.to_string_lossy().into_owned());
        Ok(Some(resolve_url(&base, url)))
    }

    fn fetch_from(&self, source: impl AsRef<std::ffi::OsStr>) -> GitCommand<'_> {
        let flags = [
            "--quiet",
            "--no-tags",
            "--no-write-fetch-head",
            "--no-recurse-submodules",
            "--update-shallow",
        ];
        let fetch = self
            .git
            .command(["fetch"])
            .args(flags)
            .arg("--end-of-options")
            .arg(source);
        fetch
            .setting("protocol.version=2")
            .within(self.patience, None)
    }

    fn download(&self, url: &str, commit: &Oid, configured: bool) -> Result<()> {
        // As in git, a URL that only a tracked file names may not use every transport.
        let fetch = || {
            self.fetch_from(url)
                .env("GIT_PROTOCOL_FROM_USER", if configured { "1" } else { "0" })
        };
        fetch()
            .arg("+refs/heads/*:refs/orc/fetched/heads/*")
            .run()?;
        if !self.has(commit)? {
            fetch()
                .arg(format!("{commit}:refs/orc/fetched/{commit}"))
                .run()?;
        }
        // The relative URLs of its own submodules, and Git LFS, go by this.
        if self
            .git
            .command(["config", "--local", "core.bare"])
            .answer()?
            .as_deref()
            == Some("true")
        {
            self.git
                .command(["config", "--local", "remote.origin.url", url])
                .run()?;
        }
        Ok(())
    }

    /// Fetches the `HEAD` of a repo that a worker made, under the ref `name`.
    pub fn adopt(&self, git_dir: &Path, name: &str) -> Result<Option<Oid>> {
        let _admin = self.admin_lock()?;
        let fetch = self.fetch_from(git_dir).arg(format!("+HEAD:{name}"));
        fetch
            .setting("protocol.file.allow=always")
            .setting("fetch.fsckObjects=true")
            .run()?;
        self.git.resolve(name)
    }
}

fn kept(commit: &Oid) -> String {
    format!("refs/orc/kept/{commit}")
}

pub(super) fn is_git_dir(dir: &Path) -> bool {
    dir.join("HEAD").is_file() && dir.join("objects").is_dir()
}

fn resolve_url(base: &str, url: &str) -> String {
    if !url.starts_with("./") && !url.starts_with("../") {
        return url.into();
    }
    let (mut base, mut rest, mut joint) = (base.trim_end_matches('/'), url, "/");
    while let Some((step @ ("." | ".."), after)) = rest.split_once('/') {
        if let Some(cut) = base.rfind(['/', ':']).filter(|_| step == "..") {
            (base, joint) = (&base[..cut], &base[cut..=cut]);
        }
        rest = after;
    }
    format!("{base}{joint}{rest}")
}

#[cfg(test)]
mod tests {
    use super::resolve_url;

    #[test]
    fn relative_urls_start_at_the_remote() {
        assert_eq!(
            resolve_url("https://host/org/app.git/", "../lib.git"),
            "https://host/org/lib.git"
        );
        assert_eq!(
            resolve_url("git@host:org/app", "../../other/lib"),
            "git@host:other/lib"
        );
        assert_eq!(resolve_url("/srv/app", "./lib"), "/srv/app/lib");
        assert_eq!(
            resolve_url("/srv/app", "https://host/lib"),
            "https://host/lib"
        );
    }
}
