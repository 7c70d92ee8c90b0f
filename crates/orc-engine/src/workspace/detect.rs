//! Works out from a folder which workspace it is in. Nothing else does.

use std::path::{Path, PathBuf};

use orc_git::layout::RepoLocation;
use orc_model::error::{Code, Error, Result};
use orc_model::names::RepoName;
use orc_sys::files;
use serde::Serialize;

use super::{CONFIG, STATE, bare};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Context {
    /// Inside a repo, whether or not that belongs to a workspace.
    Repo,
    Workspace,
}

#[derive(Clone, Debug)]
pub struct Place {
    /// Where `orc.toml` and `.orc` are.
    pub root: PathBuf,
    /// Whether there is one repo only, which is `root` itself or a bare repo that `root` belongs to.
    pub lone: bool,
    pub(crate) members: Vec<RepoLocation>,
    /// The repo that the folder is in, and the top of that checkout of it.
    pub here: Option<(RepoName, PathBuf)>,
}

impl Place {
    pub fn detect(cwd: &Path) -> Result<Self> {
        for folder in cwd.ancestors() {
            if let Some(workspace) = Self::declared(folder) {
                return Ok(workspace);
            }
            // A `.orc` is a repo only to keep `git clean` out.
            if let Some(checkout) = RepoLocation::repo_at(folder)
                && !folder.ends_with(STATE)
            {
                return Ok(Self::around(&checkout));
            }
            if (folder.join(CONFIG).exists() || folder.join(STATE).exists())
                && let Some(repo) = bare::only_repo_in(folder)
            {
                return Ok(Self::around(&repo));
            }
        }
        if let Some(repo) = bare::only_repo_in(cwd) {
            return Ok(Self::around(&repo));
        }
        Self::of_children(cwd).filter(|place| place.members.len() >= 2).ok_or_else(|| {
            Error::usage(Code::Loose, format!("{} is not in a git repo or a workspace", cwd.display()))
                .hint("cd into a repo, or into a folder that holds two or more; `orc demo` makes an example")
        })
    }

    /// `folder` as a workspace of the repos in it, if there are any.
    pub(crate) fn of_children(folder: &Path) -> Option<Self> {
        let own = RepoLocation::repo_at(folder);
        let submodules = own
            .as_ref()
            .map(RepoLocation::submodule_paths)
            .unwrap_or_default();
        let is_hidden = |path: &PathBuf| {
            path.file_name()
                .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
        };
        let children = files::children(folder)
            .into_iter()
            .filter(|path| !is_hidden(path) && !submodules.contains(path));
        let mut members: Vec<RepoLocation> = children
            .filter_map(|child| RepoLocation::repo_at(&child))
            .collect();
        members.retain(|child| !child.is_only_a_remote());
        members.retain(|child| {
            !child.is_submodule()
                && own
                    .as_ref()
                    .is_none_or(|own| own.common_dir != child.common_dir)
        });
        // A repo counts once, under its main checkout and its real name if those are here.
        members.sort_by_key(|m| {
            (
                m.common_dir.clone(),
                m.is_linked(),
                m.root != folder.join(m.name.as_str()),
            )
        });
        members.dedup_by_key(|member| member.common_dir.clone());
        // A bare `api.git` keeps its whole name beside another repo `api`.
        let names: Vec<RepoName> = members.iter().map(|member| member.name.clone()).collect();
        for member in &mut members {
            let is_taken = names.iter().filter(|name| **name == member.name).count() > 1;
            if is_taken && member.bare_top.as_ref() == Some(&member.common_dir) {
                member.name = RepoName::new(format!("{}.git", member.name));
            }
        }
        members.sort_by_key(|member| member.name.clone());
        (!members.is_empty()).then(|| Self {
            root: folder.into(),
            lone: false,
            members,
            here: None,
        })
    }

    /// `folder` as a workspace, if orc's own files say that it is one.
    fn declared(folder: &Path) -> Option<Self> {
        let state = folder.join(STATE);
        let own = RepoLocation::repo_at(folder);
        let used = own
            .as_ref()
            .map_or(state.clone(), |own| own.common_dir.join(WORKSPACE_STORE))
            .join(orc_store::FILE)
            .exists();
        if !(used
            || folder.join(CONFIG).exists()
            || (own.is_none() && state.join("orc.json").exists()))
        {
            return None;
        }
        let place = Self::of_children(folder)?;
        if place.members.len() == 1 && bare::only_repo_in(folder).is_some() {
            return None;
        }
        // A repo with its own orc.toml does not turn into a workspace because something was cloned into it.
        let stays_lone =
            own.is_some_and(|own| !used && (place.members.len() < 2 || has_own_store(&own)));
        (!stays_lone).then_some(place)
    }

    /// The workspace that `checkout` belongs to, or else the repo on its own.
    fn around(checkout: &RepoLocation) -> Self {
        let main = checkout.main();
        // The folder of a member may be a symlink to a repo that lies elsewhere; its git directory then says where from.
        let noted = main.noted_workspace();
        let linked = crate::views::linked_roots(&main.root);
        let above_worktree = checkout
            .root
            .ancestors()
            .find(|folder| folder.ends_with(STATE))
            .and_then(Path::parent);
        let above_top = main.bare_top.as_deref().and_then(Path::parent);
        let folders = [
            above_worktree,
            above_top,
            main.root.parent(),
            checkout.root.parent(),
            noted.as_deref(),
        ];
        for place in folders
            .into_iter()
            .flatten()
            .chain(linked.iter().map(PathBuf::as_path))
            .filter_map(Self::declared)
        {
            if let Some(member) = place
                .members
                .iter()
                .find(|member| member.common_dir == checkout.common_dir)
            {
                return Self {
                    here: Some((member.name.clone(), checkout.root.clone())),
                    ..place
                };
            }
        }
        Self::lone(main, &checkout.root)
    }

    pub(super) fn lone(main: RepoLocation, checkout: &Path) -> Self {
        Self {
            root: main
                .bare_top
                .as_ref()
                .map_or_else(|| main.root.clone(), |top| bare::root_of(&main, top)),
            lone: true,
            here: Some((main.name.clone(), checkout.into())),
            members: vec![main],
        }
    }

    /// Settles that the root is a workspace, by making its store.
    pub(crate) fn declare(&self) -> Result<()> {
        orc_store::Store::at(&self.store_dir()).write(|_| Ok(()))
    }

    pub fn context(&self) -> Context {
        if self.here.is_some() {
            Context::Repo
        } else {
            Context::Workspace
        }
    }

    pub fn name(&self) -> String {
        self.root.file_name().map_or("workspace".into(), |name| {
            name.to_string_lossy().into_owned()
        })
    }

    pub fn repo_names(&self) -> Vec<RepoName> {
        self.members
            .iter()
            .map(|member| member.name.clone())
            .collect()
    }

    pub fn state_dir(&self) -> PathBuf {
        self.root.join(STATE)
    }

    /// Where the root is a checkout, the store is in its git directory, out of the reach of `git clean`.
    pub fn store_dir(&self) -> PathBuf {
        if self.lone {
            return self.members[0].common_dir.join(LONE_STORE);
        }
        workspace_store(&self.root)
    }

    /// The folders in which stores other than this one's may be that have used `repo`.
    pub(super) fn other_store_dirs(&self, repo: &RepoName) -> Vec<PathBuf> {
        let mut dirs = Vec::new();
        for member in self.members.iter().filter(|member| member.name == *repo) {
            dirs.push(member.common_dir.join(LONE_STORE));
            dirs.extend(
                member
                    .bare_top
                    .as_ref()
                    .unwrap_or(&member.root)
                    .parent()
                    .map(workspace_store),
            );
            dirs.extend(member.noted_workspace().as_deref().map(workspace_store));
        }
        dirs.retain(|dir| *dir != self.store_dir());
        dirs
    }
}

const LONE_STORE: &str = "orc";
const WORKSPACE_STORE: &str = "orc-workspace";

fn workspace_store(root: &Path) -> PathBuf {
    RepoLocation::repo_at(root).map_or_else(
        || root.join(STATE),
        |own| own.common_dir.join(WORKSPACE_STORE),
    )
}

/// The store that a member had when it was used on its own.
pub(super) fn former_store(member: &RepoLocation) -> Option<orc_store::Store> {
    has_own_store(member).then(|| orc_store::Store::at(&member.common_dir.join(LONE_STORE)))
}

fn has_own_store(repo: &RepoLocation) -> bool {
    repo.common_dir
        .join(LONE_STORE)
        .join(orc_store::FILE)
        .exists()
}

/// Whether a member still has work in progress from when it was used on its own.
pub(super) fn has_own_work(member: &RepoLocation) -> Result<bool> {
    let Some(store) = former_store(member) else {
        return Ok(false);
    };
    store.read(|db| {
        let tasks = db.count_tasks(&Default::default())?;
        let flows = db.flows()?;
        Ok(tasks
            .keys()
            .any(|status| *status != orc_model::task::Status::Closed)
            || flows.iter().any(|flow| flow.standing().next().is_some()))
    })
}
