//! Looks up the repos of a workspace, and prepares them for work.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use orc_git::Repo;
use orc_git::layout::RepoLocation;
use orc_model::error::{Code, Error, Result};
use orc_model::graph;
use orc_model::names::{Branch, RepoName, STATE};
use orc_store::NewSaved;
use orc_sys::files;

use super::{Workspace, lone_store};

impl Workspace {
    pub(crate) fn repos(&self) -> &[Repo] {
        self.repos.all()
    }

    pub(crate) fn repo(&self, name: &RepoName) -> Result<&Repo> {
        self.repos.get(name)
    }

    /// Returns the repos that `repo` needs, directly or through others.
    pub(crate) fn needed_by(&self, repo: &Repo) -> Vec<&Repo> {
        self.repos.needed_by(repo)
    }

    /// Returns `repos` in the order that a plan has `stated`, and beyond that each after those that
    /// it needs.
    pub(crate) fn merge_order(&self, repos: &[RepoName], stated: &[RepoName]) -> Vec<RepoName> {
        let mut needs = HashSet::new();
        for name in repos {
            let Ok(repo) = self.repo(name) else {
                continue;
            };
            for needed in self.needed_by(repo) {
                needs.insert((&repo.name, &needed.name));
            }
        }
        graph::needed_first(repos, stated, |user, needed| {
            needs.contains(&(user, needed))
        })
    }

    /// Returns the repo, and fails if it still has work in progress from being used on its own.
    pub(crate) fn available(&self, name: &RepoName) -> Result<&Repo> {
        let repo = self.repo(name)?;
        if let Some(member) = self.place.workspace_member(name)
            && lone_store::has_work_in_progress(member)?
        {
            let message = format!("repo `{name}` has work in progress in a store of its own");
            return Err(Error::needs_person(Code::OwnStore, message).hint(format!(
                "finish it or clean it up first; `orc status` in {} shows it",
                repo.root.display()
            )));
        }
        Ok(repo)
    }

    /// Returns the repo for a command that is about to give it work.
    ///
    /// A member that is only linked into the workspace gets a note of where that is, so that a
    /// command in the repo finds it.
    pub(crate) fn register(&self, name: &RepoName) -> Result<&Repo> {
        let repo = self.available(name)?;
        if let Some(member) = self.place.workspace_member(name)
            && member.root.parent() != Some(self.root())
        {
            member.note_workspace(self.root())?;
        }
        Ok(repo)
    }

    /// Takes over the work that members saved when they were used on their own.
    pub(crate) fn adopt_saved(&self) -> Result<()> {
        if self.store.is_bypassed() {
            return Ok(());
        }
        for member in self.place.workspace_members() {
            self.adopt_saved_of(member)?;
        }
        Ok(())
    }

    /// Moves the entries of saved work from the member's own store into the workspace's, unless
    /// that store still has work in progress. The refs stay as they are.
    fn adopt_saved_of(&self, member: &RepoLocation) -> Result<()> {
        let Some(former) = lone_store::open(member) else {
            return Ok(());
        };
        if self.available(&member.name).is_err() {
            return Ok(());
        }
        for saved in former.read(|db| db.unlanded_saved())? {
            let adopted = NewSaved {
                repo: &member.name,
                git_ref: &saved.git_ref,
                commit: &saved.commit,
                task: None,
                flow: None,
                reason: &saved.reason,
                has_asides: false,
                has_ignored_files: saved.has_ignored_files,
            };
            self.store.write(|db| db.add_saved(&adopted))?;
            former.write(|db| db.forget_saved(&saved.id))?;
        }
        Ok(())
    }

    /// Tells whether any repo has a `setup` command.
    pub fn has_setup(&self) -> bool {
        self.repos()
            .iter()
            .any(|repo| repo.settings.setup.is_some())
    }

    /// Returns where a flow's worktree of `repo` goes, relative to the root.
    pub(crate) fn worktree_path(repo: &RepoName, folder: &str) -> PathBuf {
        let worktrees = Path::new(STATE).join(".worktrees");
        worktrees.join(repo.as_str()).join(folder)
    }

    /// Creates a linked worktree for people at `path`, which is relative to the root.
    pub(crate) fn add_worktree(&self, repo: &Repo, path: &Path, branch: &Branch) -> Result<()> {
        repo.exclude(&format!("/{STATE}/"))?;
        if !self.place.lone {
            files::replace(&self.place.state_dir().join(".gitignore"), "*\n")?;
        }
        repo.add_worktree(&self.root().join(path), branch)?;
        Ok(())
    }
}
