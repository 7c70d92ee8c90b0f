//! Describes where a workspace, its repos and its store are.

use std::path::{Path, PathBuf};

use orc_git::layout::RepoLocation;
use orc_model::error::Result;
use orc_model::names::{RepoName, STATE};
use orc_store::Store;
use serde::Serialize;

use super::lone_store;
use super::members::members_in;

/// The name of the configuration file.
pub const CONFIG: &str = "orc.toml";

/// Where a command was run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Context {
    /// Inside a repo, whether or not that belongs to a workspace.
    Repo,
    /// In a workspace, but outside its repos.
    Workspace,
}

#[derive(Clone, Debug)]
pub struct Place {
    /// The folder that holds `orc.toml` and `.orc`.
    pub root: PathBuf,
    /// Whether there is only one repo: `root` itself, or a bare repo that `root` belongs to.
    pub lone: bool,
    pub(crate) members: Vec<RepoLocation>,
    /// The repo that the command was run in, and the top of that checkout of it.
    pub here: Option<(RepoName, PathBuf)>,
}

impl Place {
    /// Returns `folder` as a workspace of the repos in it, if there are any.
    pub(crate) fn of_children(folder: &Path) -> Option<Self> {
        let members = members_in(folder);
        if members.is_empty() {
            return None;
        }
        Some(Self {
            root: folder.into(),
            lone: false,
            members,
            here: None,
        })
    }

    /// Creates the store, after which the root always counts as a workspace.
    pub(crate) fn declare(&self) -> Result<()> {
        Store::at(&self.store_dir()).write(|_| Ok(()))
    }

    pub fn context(&self) -> Context {
        match self.here {
            Some(_) => Context::Repo,
            None => Context::Workspace,
        }
    }

    /// Returns the name of the root's folder.
    pub fn name(&self) -> String {
        match self.root.file_name() {
            Some(name) => name.to_string_lossy().into_owned(),
            None => "workspace".into(),
        }
    }

    pub fn repo_names(&self) -> Vec<RepoName> {
        self.members.iter().map(|repo| repo.name.clone()).collect()
    }

    /// Returns the repo if it is used on its own.
    pub(super) fn lone_repo(&self) -> Option<&RepoLocation> {
        if self.lone {
            self.members.first()
        } else {
            None
        }
    }

    /// Returns the members of a workspace. A repo that is used on its own is not one.
    pub(crate) fn workspace_members(&self) -> &[RepoLocation] {
        if self.lone { &[] } else { &self.members }
    }

    pub(super) fn workspace_member(&self, name: &RepoName) -> Option<&RepoLocation> {
        let mut members = self.workspace_members().iter();
        members.find(|member| member.name == *name)
    }

    /// Returns the root's `.orc`.
    pub fn state_dir(&self) -> PathBuf {
        self.root.join(STATE)
    }

    pub fn store_dir(&self) -> PathBuf {
        match self.lone_repo() {
            Some(repo) => lone_store::dir(repo),
            None => workspace_store_dir(&self.root),
        }
    }

    /// Returns the folders that may hold other stores which have used `repo`.
    pub(super) fn other_store_dirs(&self, repo: &RepoName) -> Vec<PathBuf> {
        let Some(member) = self.members.iter().find(|member| member.name == *repo) else {
            return Vec::new();
        };
        let mut dirs = vec![lone_store::dir(member)];
        let top = member.bare_top.as_ref().unwrap_or(&member.root);
        if let Some(parent) = top.parent() {
            dirs.push(workspace_store_dir(parent));
        }
        if let Some(noted) = member.noted_workspace() {
            dirs.push(workspace_store_dir(&noted));
        }
        let own = self.store_dir();
        dirs.retain(|dir| *dir != own);
        dirs
    }
}

fn workspace_store_dir(root: &Path) -> PathBuf {
    store_dir_for(root, RepoLocation::repo_at(root).as_ref())
}

/// Returns the store's folder for a workspace at `root`, where `outer` is the repo at `root`.
///
/// If there is such a repo, the store is in its git directory, out of reach of `git clean`.
pub(super) fn store_dir_for(root: &Path, outer: Option<&RepoLocation>) -> PathBuf {
    match outer {
        Some(outer) => outer.common_dir.join("orc-workspace"),
        None => root.join(STATE),
    }
}
