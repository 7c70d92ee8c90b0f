//! What the engine knows of the process that it runs in. A front end fills it in.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use orc_model::error::{Code, Error, Result};

use crate::files::IoContext;

pub type Env = BTreeMap<OsString, OsString>;

/// If one of these variables were inherited, git in orc or in a worker would use the wrong repo.
const GIT_LOCATION_VARIABLES: &[&str] = &[
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_DIR",
    "GIT_GLOB_PATHSPECS",
    "GIT_GRAFT_FILE",
    "GIT_ICASE_PATHSPECS",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_LITERAL_PATHSPECS",
    "GIT_NAMESPACE",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

#[derive(Clone, Debug)]
pub struct Host {
    /// The canonical path of the current folder.
    pub cwd: PathBuf,
    /// The `orc` binary, which supervises its own children.
    pub exe: PathBuf,
    pub env: Env,
    /// Whether this process is `exe` itself, and not a test that uses the engine as a library.
    pub(crate) is_running_exe: bool,
    git: OnceLock<PathBuf>,
}

impl Host {
    /// Describes this process, without the variables that would point git at another repo. It fails
    /// if `cwd` cannot be read. In a debug build, it also arms the crash point that `ORC_CRASH_AT`
    /// names.
    pub fn new(
        cwd: &Path,
        exe: PathBuf,
        env: impl IntoIterator<Item = (OsString, OsString)>,
    ) -> Result<Self> {
        if cwd == Path::new(".")
            && cwd
                .canonicalize()
                .is_err_and(|it| it.kind() == ErrorKind::NotFound)
        {
            return Err(
                Error::usage(Code::NoSuchFolder, "the current folder has been removed")
                    .hint("`cd` to your repo or workspace; orc removes a worktree once its work has landed"),
            );
        }
        let cwd = canonical_readable_folder(cwd)
            .at("enter", cwd)
            .map_err(|error| Error::usage(Code::NoSuchFolder, error.message))?;
        let mut env: Env = env.into_iter().collect();
        for name in GIT_LOCATION_VARIABLES {
            env.remove(OsStr::new(name));
        }
        let host = Self {
            cwd,
            is_running_exe: std::env::current_exe().is_ok_and(|running| running == exe),
            exe,
            env,
            git: OnceLock::new(),
        };
        crate::crash::configure(host.var("ORC_CRASH_AT"));
        Ok(host)
    }

    /// Returns the value of an environment variable. An empty one counts as unset.
    pub fn var(&self, name: &str) -> Option<&OsStr> {
        let value = self.env.get(OsStr::new(name))?;
        if value.is_empty() { None } else { Some(value) }
    }

    pub fn home(&self) -> Option<&Path> {
        self.var("HOME").map(Path::new)
    }

    /// Returns the folder that an XDG-style `variable` names, or else `default` in the home folder.
    pub fn folder(&self, variable: &str, default: &str) -> Option<PathBuf> {
        match self.var(variable).map(Path::new) {
            Some(folder) if folder.is_absolute() => Some(folder.into()),
            _ => Some(self.home()?.join(default)),
        }
    }

    /// Returns the path of the user's own configuration file.
    pub fn personal_config(&self) -> Option<PathBuf> {
        let folder = self.folder("XDG_CONFIG_HOME", ".config")?;
        Some(folder.join("orc/config.toml"))
    }

    /// Returns the folder in which orc keeps the pools of trees and the user's other state.
    pub fn state_home(&self) -> Result<PathBuf> {
        let Some(folder) = self.folder("XDG_STATE_HOME", ".local/state") else {
            let message = "cannot find a home folder, in which orc keeps its working trees";
            return Err(Error::usage(Code::NoHome, message).hint("set HOME or XDG_STATE_HOME"));
        };
        Ok(folder.join("orc"))
    }

    /// Looks `program` up on `PATH`, or as a path relative to `folder`.
    pub fn find(&self, program: impl AsRef<OsStr>, folder: &Path) -> Option<PathBuf> {
        which::which_in(program, self.var("PATH"), folder).ok()
    }

    /// Returns the path of git. A program that is named by its path starts faster, because this
    /// process then need not be forked.
    pub fn git(&self) -> &Path {
        self.git
            .get_or_init(|| self.find("git", &self.cwd).unwrap_or_else(|| "git".into()))
    }

    /// Returns the name that decisions and notes are credited to.
    pub fn user(&self) -> String {
        match self.var("USER").or(self.var("LOGNAME")) {
            Some(name) => name.to_string_lossy().into_owned(),
            None => "user".into(),
        }
    }
}

fn canonical_readable_folder(path: &Path) -> std::io::Result<PathBuf> {
    let folder = path.canonicalize()?;
    folder.read_dir()?;
    Ok(folder)
}
