//! Writes the user's settings and the links to their toolchains into a slot's home, and lends the
//! registries' credentials to `setup`.

use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use orc_ecosystem::toolchains;
use orc_git::Repo;
use orc_model::error::Result;
use orc_sys::files;
use orc_sys::files::IoContext;
use orc_sys::process::Program;
use orc_sys::sandbox::{HomeFile, HomeLink};

use super::copy::{exists_in, make_parents, remove_from};
use crate::tree::slot::Slot;

const GIT_CONFIG: &str = ".gitconfig";

/// More files in which `setup` may have put a credential.
const LOGIN_FILES: &[&str] = &[
    ".netrc",
    ".git-credentials",
    ".config/git/config",
    ".config/git/credentials",
    ".pypirc",
];

/// Returns the paths in a home that may hold settings. Only those that orc writes are left there.
fn settings_paths() -> impl Iterator<Item = &'static Path> {
    let settings = toolchains::all(|toolchain| toolchain.settings)
        .map(|file| file.path.trim_end_matches("/*"));
    settings
        .chain(LOGIN_FILES.iter().copied())
        .map(Path::new)
        .filter(|path| path.is_relative())
}

impl Slot {
    /// Returns the `HOME` of the jobs in this slot, while the sandbox is on.
    pub fn home(&self) -> PathBuf {
        self.orc_path("home")
    }

    /// Returns the file that exists while the home has the settings that any job may see.
    pub(super) fn settings_stamp(&self) -> PathBuf {
        self.orc_path("home-settings")
    }

    /// Writes the settings, unless that has been done. It has not if orc died during `setup`.
    pub(in crate::tree) fn require_settings(&self, repo: &Repo) -> Result<()> {
        if self.sandbox.is_on() && !self.settings_stamp().exists() {
            self.write_settings(Some(repo))?;
        }
        Ok(())
    }

    /// Gives the home the user's settings without credentials, and the links to what jobs may see.
    /// Git's settings are those that apply in `repo`.
    pub(in crate::tree) fn write_settings(&self, repo: Option<&Repo>) -> Result<()> {
        let home = self.home();
        let mut wanted = self.sandbox.home_files().to_vec();
        let mut links = self.sandbox.home_links().to_vec();
        if let Some(repo) = repo {
            wanted.push(HomeFile {
                path: GIT_CONFIG.into(),
                content: repo.global_config_for_jobs()?,
            });
            links.extend(self.sandbox.links_to(&self.paths_for_git(repo)));
        }
        make_parents(&home, Path::new(GIT_CONFIG))?;
        for path in settings_paths() {
            if !wanted.iter().any(|file| file.path == path) {
                remove_from(&home, path)?;
            }
        }
        self.write_home_files(&wanted)?;
        self.write_links(&links)?;
        files::write(&self.settings_stamp(), "")
    }

    fn write_home_files(&self, wanted: &[HomeFile]) -> Result<()> {
        let home = self.home();
        for file in wanted {
            if self.is_linked(&file.path) {
                continue;
            }
            let path = make_parents(&home, &file.path)?;
            if !has_content(&path, &file.content) {
                files::remove(&path)?;
                files::write(&path, &file.content)?;
            }
        }
        Ok(())
    }

    /// Tells whether `path` in the home is one of the links that every home has, or lies below one.
    fn is_linked(&self, path: &Path) -> bool {
        self.sandbox
            .home_links()
            .iter()
            .any(|link| path.starts_with(&link.path))
    }

    fn write_links(&self, links: &[HomeLink]) -> Result<()> {
        let home = self.home();
        for link in links {
            let is_covered = links
                .iter()
                .any(|other| link.path != other.path && link.path.starts_with(&other.path));
            if is_covered {
                continue;
            }
            let path = make_parents(&home, &link.path)?;
            if path.read_link().ok().as_ref() != Some(&link.target) {
                files::remove(&path)?;
                symlink(&link.target, &path).at("create", &path)?;
            }
        }
        Ok(())
    }

    /// Tells whether orc itself writes `path` in the home.
    pub(super) fn is_setting_or_link(&self, path: &Path, repo: &Repo) -> bool {
        path == Path::new(GIT_CONFIG)
            || settings_paths().any(|setting| path.starts_with(setting))
            || self.is_linked(path)
            || self
                .sandbox
                .links_to(&self.paths_for_git(repo))
                .iter()
                .any(|link| link.path == path)
    }

    /// Returns the hidden files that git's settings name, such as the script of a filter.
    pub(in crate::tree) fn paths_for_git(&self, repo: &Repo) -> Vec<PathBuf> {
        let mut paths = self.sandbox.readable_parts(&repo.paths_in_config());
        for command in repo.commands_in_trees() {
            paths.extend(
                self.sandbox
                    .scripts(&["sh", "-c", command].map(String::from)),
            );
        }
        paths
    }

    /// Lets `program` read the scripts that `argv` names, also where it says `~/script`.
    pub fn allow_scripts(&self, program: &mut Program, argv: &[String]) -> Result<()> {
        self.allow_paths(program, &self.sandbox.scripts(argv))
    }

    /// Lets `program` read `paths`, also as `~/path` for those in the user's home.
    pub fn allow_paths(&self, program: &mut Program, paths: &[PathBuf]) -> Result<()> {
        if !self.sandbox.is_on() {
            return Ok(());
        }
        let mut links = self.sandbox.links_to(paths);
        // What is there stays, because a service may be running from it.
        let home = self.home();
        links.retain(|link| !self.is_linked(&link.path) && !exists_in(&home, &link.path));
        self.write_links(&links)?;
        program.allow(|rules| rules.read(paths));
        Ok(())
    }

    /// Gives `program`, which runs the `setup` of `repo`, the registries' credentials. Those in
    /// files stay until the settings are written again.
    pub(in crate::tree) fn lend_credentials(
        &self,
        repo: &Repo,
        program: &mut Program,
    ) -> Result<()> {
        if !self.sandbox.is_on() {
            return Ok(());
        }
        let credentials = self.sandbox.registry_credentials(&repo.root);
        files::remove(&self.settings_stamp())?;
        self.write_home_files(&credentials.files)?;
        program.env.extend(credentials.variables);
        Ok(())
    }
}

/// Tells whether `path` is a regular file with `content`, and has no other name.
fn has_content(path: &Path, content: &str) -> bool {
    let is_plain = path.symlink_metadata().is_ok_and(|found| {
        found.is_file() && found.nlink() == 1 && found.len() == content.len() as u64
    });
    is_plain && std::fs::read(path).is_ok_and(|bytes| bytes == content.as_bytes())
}
