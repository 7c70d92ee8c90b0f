//! Finds the repo that holds a submodule's objects, and gets a recorded commit into it.
//!
//! That repo is the user's own copy of the submodule, or else a bare one in orc's folder of the git
//! directory.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use orc_model::error::{Code, Error, Result};
use orc_model::names::{Oid, RepoName};
use orc_sys::files;
use orc_sys::files::{IoContext, Lock};
use parking_lot::Mutex;
use sha2::{Digest, Sha256};

use super::gitmodules::{Submodule, UrlSource};
use crate::Repo;
use crate::layout::RepoLocation;
use crate::layout::git_dir::is_git_dir;
use crate::run::GitCommand;

impl Repo {
    /// Returns the repo that holds the objects of `submodule`. It may have no commit yet.
    pub fn submodule_repo(&self, submodule: &Submodule) -> Result<Self> {
        let root = self.root.join(&submodule.path);
        let in_modules = self.git_dir().join("modules").join(&submodule.name);
        let git_dir = match RepoLocation::at(&root) {
            Some(checked_out) => checked_out.common_dir,
            None if is_git_dir(&in_modules) => in_modules,
            None => self.create_bare_copy(submodule)?,
        };
        let mut settings = self.settings.clone();
        settings.remote = None;
        settings.base = None;
        Ok(Self {
            name: RepoName::new(format!("{}/{}", self.name, submodule.path.display())),
            root,
            settings,
            git: self.git.without_files(&git_dir),
            timeout: self.timeout,
            last_fetch: Mutex::new(None),
            hosts: Mutex::default(),
        })
    }

    fn bare_copy_path(&self, submodule: &Submodule) -> PathBuf {
        let name = hex::encode(&Sha256::digest(&submodule.name)[..8]);
        self.own_file("submodules").join(name)
    }

    /// Creates orc's own repo for `submodule` unless it exists, and returns its path.
    fn create_bare_copy(&self, submodule: &Submodule) -> Result<PathBuf> {
        let git_dir = self.bare_copy_path(submodule);
        let _creating = Lock::wait(&git_dir.with_extension("lock"))?;
        if is_git_dir(&git_dir) {
            return Ok(git_dir);
        }
        let staged = git_dir.with_extension("new");
        files::reset_dir(&staged)?;
        self.git
            .command(["init", "--quiet", "--bare"])
            .args(["--object-format", self.object_format()?])
            .unset("GIT_WORK_TREE")
            .env("GIT_DIR", &staged)
            .run()?;
        std::fs::rename(&staged, &git_dir).at("create", &git_dir)?;
        Ok(git_dir)
    }

    /// Returns the repo of `submodule`, after fetching into it the `commit` that `recorded_in`
    /// names. Returns `None` if the submodule's folder is to stay empty.
    pub fn prepare_submodule(
        &self,
        submodule: &Submodule,
        commit: &Oid,
        recorded_in: &Oid,
    ) -> Result<Option<Self>> {
        if submodule.is_disabled(self.config()?) {
            return Ok(None);
        }
        let repo = self.submodule_repo(submodule)?;
        let _admin = repo.admin_lock()?;
        if self.fetch_from_local_copies(submodule, &repo, commit)? {
            return Ok(Some(repo));
        }
        let Some(source) = self.trusted_url_source(submodule, recorded_in)? else {
            return Ok(None);
        };
        let url = self.submodule_url(submodule)?.unwrap_or_default();
        match repo.download(&url, source, commit) {
            // The repo is opened again, because the download may have added to its configuration.
            Ok(()) => Ok(Some(self.submodule_repo(submodule)?)),
            Err(error) if error.stops_everything() => Err(error),
            Err(error) => {
                let message = format!(
                    "cannot get {} of the submodule `{}`: {error}",
                    commit.short(),
                    repo.name
                );
                let hint = format!(
                    "make sure that `git submodule update --init -- {}` works in repo `{}`, \
                     then try again",
                    submodule.path.display(),
                    self.name
                );
                Err(Error::failed(Code::Submodule, message).hint(hint))
            }
        }
    }

    /// Fetches `commit` into the submodule's `repo` from any copy on this machine. Returns whether
    /// `repo` has it now.
    pub(super) fn fetch_from_local_copies(
        &self,
        submodule: &Submodule,
        repo: &Self,
        commit: &Oid,
    ) -> Result<bool> {
        if repo.has_commit(commit)? {
            return Ok(true);
        }
        for copy in self.local_copies(submodule) {
            let fetched = repo
                .fetch_from(&copy)
                .arg(format!("{commit}:{}", kept_ref(commit)))
                .setting("protocol.file.allow=always")
                .run();
            if fetched.is_ok() && repo.has_commit(commit)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Returns the git directories on this machine in which a commit of `submodule` may have been
    /// made.
    fn local_copies(&self, submodule: &Submodule) -> Vec<PathBuf> {
        let mut superprojects = self.worktree_clones();
        superprojects.extend(files::children(&self.git_dir().join("worktrees")));

        let mut copies = vec![self.bare_copy_path(submodule)];
        for git_dir in superprojects {
            copies.push(git_dir.join("modules").join(&submodule.name));
        }
        for checkout in self.checkouts().unwrap_or_default() {
            if let Some(clone) = RepoLocation::at(&checkout.path.join(&submodule.path)) {
                copies.push(clone.common_dir);
            }
        }
        copies.retain(|git_dir| is_git_dir(git_dir));
        copies
    }

    /// Gives `commit` a permanent ref. A gitlink that names it does not protect it from `git gc`.
    pub(crate) fn keep_permanently(&self, commit: &Oid) -> Result<()> {
        let name = kept_ref(commit);
        let result = self.git.set_ref(&name, commit);
        // Two trees that are checked out at once compete for the ref's lock.
        if result.is_err() && self.git.resolve(&name)?.is_some() {
            return Ok(());
        }
        result
    }

    /// Starts to build a fetch into this repo from a URL or a path, which may be a shallow repo.
    /// The caller adds the refspecs.
    fn fetch_from(&self, url: impl AsRef<OsStr>) -> GitCommand<'_> {
        self.git
            .fetch_command()
            .args(["--update-shallow", "--end-of-options"])
            .arg(url)
            .setting("protocol.version=2")
            .timeout(self.timeout)
    }

    /// Starts to build a fetch from a submodule's URL. As in git, a URL that only a tracked file
    /// names may not use every transport.
    pub(super) fn fetch_from_url(&self, url: &str, source: UrlSource) -> GitCommand<'_> {
        let is_from_user = match source {
            UrlSource::Config => "1",
            UrlSource::Gitmodules => "0",
        };
        self.fetch_from(url)
            .env("GIT_PROTOCOL_FROM_USER", is_from_user)
    }

    /// Fetches the branches of `url`, and then `commit` itself if none of them has it.
    fn download(&self, url: &str, source: UrlSource, commit: &Oid) -> Result<()> {
        self.fetch_from_url(url, source)
            .arg("+refs/heads/*:refs/orc/fetched/heads/*")
            .run()?;
        if !self.has_commit(commit)? {
            self.fetch_from_url(url, source)
                .arg(format!("{commit}:refs/orc/fetched/{commit}"))
                .run()?;
        }
        // orc's own bare copy needs an origin, for Git LFS and for its submodules' relative URLs.
        let bare = self
            .git
            .command(["config", "--local", "core.bare"])
            .optional_text()?;
        if bare.as_deref() == Some("true") {
            self.git
                .command(["config", "--local", "remote.origin.url", url])
                .run()?;
        }
        Ok(())
    }

    /// Fetches the `HEAD` of a repo that a worker has made into the ref `name`, and returns it.
    pub fn fetch_head_of(&self, git_dir: &Path, name: &str) -> Result<Option<Oid>> {
        let _admin = self.admin_lock()?;
        self.fetch_from(git_dir)
            .arg(format!("+HEAD:{name}"))
            .setting("protocol.file.allow=always")
            .setting("fetch.fsckObjects=true")
            .run()?;
        self.git.resolve(name)
    }
}

fn kept_ref(commit: &Oid) -> String {
    format!("refs/orc/kept/{commit}")
}
