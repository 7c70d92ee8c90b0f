//! What the engine knows of the process that it runs in. A front end fills it in.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use orc_model::error::{Code, Error, Result};

use crate::files::IoContext;

pub type Env = BTreeMap<OsString, OsString>;

/// An inherited one of these would send git, in orc or in a worker, to the wrong repo.
const GIT_LOCATIONS: &[&str] = &[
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
    /// Canonical.
    pub cwd: PathBuf,
    /// The `orc` binary, which supervises its own children.
    pub exe: PathBuf,
    pub env: Env,
    git: OnceLock<PathBuf>,
}

impl Host {
    pub fn new(
        cwd: &Path,
        exe: PathBuf,
        env: impl IntoIterator<Item = (OsString, OsString)>,
    ) -> Result<Self> {
        let canonical = cwd
            .canonicalize()
            .and_then(|cwd| cwd.read_dir().map(|_| cwd));
        let cwd = canonical
            .at("enter", cwd)
            .map_err(|error| Error::usage(Code::NoSuchFolder, error.message))?;
        let env = env
            .into_iter()
            .filter(|(name, _)| !GIT_LOCATIONS.iter().any(|location| name == location))
            .collect();
        let host = Self {
            cwd,
            exe,
            env,
            git: OnceLock::new(),
        };
        crate::crash::arm(host.var("ORC_CRASH_AT"));
        Ok(host)
    }

    pub fn var(&self, name: &str) -> Option<&OsStr> {
        self.env
            .get(OsStr::new(name))
            .map(OsString::as_os_str)
            .filter(|value| !value.is_empty())
    }

    pub fn home(&self) -> Option<&Path> {
        self.var("HOME").map(Path::new)
    }

    /// The folder that an XDG-style `variable` names, or `default` under the home folder.
    pub fn folder(&self, variable: &str, default: &str) -> Option<PathBuf> {
        let set = self
            .var(variable)
            .map(PathBuf::from)
            .filter(|path| path.is_absolute());
        set.or_else(|| Some(self.home()?.join(default)))
    }

    pub fn personal_config(&self) -> Option<PathBuf> {
        Some(
            self.folder("XDG_CONFIG_HOME", ".config")?
                .join("orc/config.toml"),
        )
    }

    pub fn state_home(&self) -> Result<PathBuf> {
        self.folder("XDG_STATE_HOME", ".local/state")
            .map(|state| state.join("orc"))
            .ok_or_else(|| {
                Error::usage(Code::NoHome, "there is no place for the pool of trees")
                    .hint("set HOME or XDG_STATE_HOME")
            })
    }

    /// Where `program` is, by `PATH` or as a path from `folder`.
    pub fn find(&self, program: impl AsRef<OsStr>, folder: &Path) -> Option<PathBuf> {
        which::which_in(program, self.var("PATH"), folder).ok()
    }

    /// A program that is named by its path starts without a copy of this process being made first.
    pub fn git(&self) -> &Path {
        self.git
            .get_or_init(|| self.find("git", &self.cwd).unwrap_or_else(|| "git".into()))
    }

    /// Who decisions and notes are credited to.
    pub fn user(&self) -> String {
        self.var("USER")
            .or(self.var("LOGNAME"))
            .map_or("user".into(), |name| name.to_string_lossy().into_owned())
    }
}
