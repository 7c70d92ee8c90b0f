//! Finds repositories by their files, which is quicker than asking git and never strays into an enclosing one.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use orc_model::names::RepoName;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RepoLocation {
    pub name: RepoName,
    pub root: PathBuf,
    /// This checkout's own git directory, canonical.
    pub git_dir: PathBuf,
    /// The one that it shares with the repo's other worktrees, canonical.
    pub common_dir: PathBuf,
    /// For a bare repo, its git directory or the folder that holds its `.bare`. `root` is then its main worktree.
    pub bare_top: Option<PathBuf>,
}

impl RepoLocation {
    /// The checkout whose top is exactly `folder`.
    pub fn at(folder: &Path) -> Option<Self> {
        let dot_git = folder.join(".git");
        let git_dir = if dot_git.is_dir() {
            dot_git
        } else {
            folder.join(pointer(&dot_git, "gitdir: ")?)
        };
        let git_dir = git_dir
            .canonicalize()
            .ok()
            .filter(|git_dir| git_dir.join("HEAD").exists())?;
        let common = pointer(&git_dir.join("commondir"), "").unwrap_or_default();
        let common_dir = git_dir.join(common).canonicalize().ok()?;
        let name = RepoName::new(
            folder
                .file_name()
                .map_or("repo".into(), OsStr::to_string_lossy),
        );
        Some(Self {
            name,
            root: folder.canonicalize().ok()?,
            git_dir,
            common_dir,
            bare_top: None,
        })
    }

    pub fn is_linked(&self) -> bool {
        self.git_dir != self.common_dir
    }

    /// Whether its git directory lies inside that of another repo, where git keeps those of submodules.
    pub fn is_submodule(&self) -> bool {
        let mut above = self
            .common_dir
            .ancestors()
            .skip(1)
            .filter(|folder| folder.ends_with("modules"));
        above.any(|modules| modules.with_file_name("HEAD").is_file())
    }

    /// The folders that `.gitmodules` names.
    pub fn submodule_paths(&self) -> Vec<PathBuf> {
        let text = std::fs::read_to_string(self.root.join(".gitmodules")).unwrap_or_default();
        let paths = text
            .lines()
            .filter_map(|line| line.split_once('='))
            .filter(|(key, _)| key.trim() == "path");
        paths
            .map(|(_, path)| self.root.join(path.trim().trim_matches('"')))
            .collect()
    }

    /// The workspace that last used the repo from another folder than its parent.
    pub fn noted_workspace(&self) -> Option<PathBuf> {
        pointer(&self.common_dir.join("orc/workspace"), "")
    }

    pub fn note_workspace(&self, root: &Path) -> orc_model::error::Result<()> {
        orc_sys::files::replace(
            &self.common_dir.join("orc/workspace"),
            pointing_at("", root),
        )
    }

    /// The path of the repo's own settings file `name`. A bare repo may have that at its top, outside every worktree.
    pub fn settings_file(&self, name: &str) -> PathBuf {
        self.bare_top
            .as_deref()
            .filter(|top| top.join(name).exists())
            .unwrap_or(&self.root)
            .join(name)
    }

    /// The repo as a whole: its main checkout, or the bare repo.
    pub fn main(&self) -> Self {
        if self.bare_top.is_none() && super::bare::is_bare(&self.common_dir) {
            return Self::of_bare(&self.common_dir);
        }
        let main = self
            .common_dir
            .parent()
            .and_then(Self::at)
            .filter(|main| main.git_dir == self.common_dir);
        main.filter(|_| self.is_linked())
            .unwrap_or_else(|| self.clone())
    }
}

/// The path that a file such as `.git` or `commondir` holds after `prefix`.
pub(super) fn pointer(file: &Path, prefix: &str) -> Option<PathBuf> {
    let content = file.is_file().then(|| std::fs::read(file).ok())??;
    let path = content.strip_prefix(prefix.as_bytes())?;
    let path = path.strip_suffix(b"\n").unwrap_or(path);
    Some(OsStr::from_bytes(path.strip_suffix(b"\r").unwrap_or(path)).into())
}

/// The content of a file that [`pointer`] reads.
pub(super) fn pointing_at(prefix: &str, path: &Path) -> Vec<u8> {
    [prefix.as_bytes(), path.as_os_str().as_bytes(), b"\n"].concat()
}
