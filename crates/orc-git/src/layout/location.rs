//! Defines [`RepoLocation`], and finds the checkout in a folder.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use orc_model::error::Result;
use orc_model::names::RepoName;
use orc_sys::files;

use super::git_dir::{is_bare, pointer_content, read_pointer};

/// In the common git directory, the file that names the repo's workspace.
const WORKSPACE_POINTER: &str = "orc/workspace";

/// Where a repo, or one checkout of it, is on disk.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RepoLocation {
    pub name: RepoName,
    pub root: PathBuf,
    /// The canonical path of this checkout's own git directory.
    pub git_dir: PathBuf,
    /// The canonical path of the git directory that the repo's worktrees share.
    pub common_dir: PathBuf,
    /// For a bare repo, its git directory or the folder that holds its `.bare`. `root` is then its
    /// main worktree.
    pub bare_top: Option<PathBuf>,
}

impl RepoLocation {
    /// Returns the checkout whose top is exactly `folder`.
    pub fn at(folder: &Path) -> Option<Self> {
        let dot_git = folder.join(".git");
        let git_dir = if dot_git.is_dir() {
            dot_git
        } else {
            folder.join(read_pointer(&dot_git, "gitdir: ")?)
        };
        let git_dir = git_dir.canonicalize().ok()?;
        if !git_dir.join("HEAD").exists() {
            return None;
        }
        let to_common_dir = read_pointer(&git_dir.join("commondir"), "").unwrap_or_default();
        let name = folder
            .file_name()
            .map_or("repo".into(), OsStr::to_string_lossy);
        Some(Self {
            name: RepoName::new(name),
            common_dir: git_dir.join(to_common_dir).canonicalize().ok()?,
            root: folder.canonicalize().ok()?,
            git_dir,
            bare_top: None,
        })
    }

    /// Returns the repo as a whole: its main checkout, or the bare repo.
    pub fn main(&self) -> Self {
        if self.bare_top.is_none() && is_bare(&self.common_dir) {
            return Self::of_bare(&self.common_dir);
        }
        if self.is_linked()
            && let Some(main) = self.common_dir.parent().and_then(Self::at)
            && main.git_dir == self.common_dir
        {
            return main;
        }
        self.clone()
    }

    /// Returns whether this is a linked worktree.
    pub fn is_linked(&self) -> bool {
        self.git_dir != self.common_dir
    }

    /// Returns whether its git directory is inside another repo's, where git keeps submodules.
    pub fn is_submodule(&self) -> bool {
        self.common_dir
            .ancestors()
            .skip(1)
            .any(|folder| folder.ends_with("modules") && folder.with_file_name("HEAD").is_file())
    }

    /// Returns the folders that `.gitmodules` names.
    pub fn submodule_paths(&self) -> Vec<PathBuf> {
        let text = std::fs::read_to_string(self.root.join(".gitmodules")).unwrap_or_default();
        text.lines()
            .filter_map(|line| line.split_once('='))
            .filter(|(key, _)| key.trim() == "path")
            .map(|(_, path)| self.root.join(path.trim().trim_matches('"')))
            .collect()
    }

    /// Returns the workspace that last used the repo from another folder than its parent.
    pub fn noted_workspace(&self) -> Option<PathBuf> {
        read_pointer(&self.common_dir.join(WORKSPACE_POINTER), "")
    }

    /// Records in the repo's git directory that it belongs to the workspace at `root`, for
    /// [`noted_workspace`](Self::noted_workspace) to find.
    pub fn note_workspace(&self, root: &Path) -> Result<()> {
        let file = self.common_dir.join(WORKSPACE_POINTER);
        files::replace(&file, pointer_content("", root))
    }

    /// Returns the path of the repo's own settings file `name`. A bare repo may have that file at
    /// its top, outside every worktree.
    pub fn settings_file(&self, name: &str) -> PathBuf {
        match &self.bare_top {
            Some(top) if top.join(name).exists() => top.join(name),
            _ => self.root.join(name),
        }
    }
}
