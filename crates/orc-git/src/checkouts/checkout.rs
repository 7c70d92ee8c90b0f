//! Defines [`Checkout`], and finds the checkouts of a repo.

use std::path::{Path, PathBuf};

use orc_model::error::Result;
use orc_model::names::{Branch, Oid};
use orc_sys::files;

use crate::layout::RepoLocation;
use crate::layout::git_dir::{is_managed_worktree, read_pointer, worktree_folder};
use crate::{Git, Repo};

/// The files in a git directory that show an unfinished operation.
const OPERATION_MARKERS: &[&str] = &[
    "MERGE_HEAD",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
    "rebase-merge",
    "rebase-apply",
];

/// The user's own checkout of a repo, or one of its linked worktrees.
#[derive(Clone, Debug)]
pub struct Checkout {
    pub path: PathBuf,
    /// Names the git directory, so that a lost `.git` file cannot send a command to an enclosing
    /// repo.
    pub git: Git,
    pub branch: Option<Branch>,
    /// The branch that an unfinished rebase or bisection there will return to.
    pub busy_with: Option<Branch>,
}

impl Checkout {
    /// Finds which branch the checkout of `git` is on, and to which one an unfinished rebase or
    /// bisection will return. It reads git's files, which is quicker than running git.
    fn read(git: Git) -> Result<Self> {
        let branch_in = |file: &str, prefix: &str| {
            let name = read_pointer(&git.dir().join(file), prefix)?;
            name.to_str().map(Branch::new)
        };
        let branch = match branch_in("HEAD", "ref: refs/heads/") {
            // The reftable format leaves only a placeholder in the file.
            Some(branch) if branch.as_str() == ".invalid" => {
                let in_git_dir = git.clone().in_folder(git.dir());
                in_git_dir.symbolic_ref("HEAD", "refs/heads/")?
            }
            branch => branch,
        };
        let busy_with = branch_in("rebase-merge/head-name", "refs/heads/")
            .or_else(|| branch_in("rebase-apply/head-name", "refs/heads/"))
            .or_else(|| branch_in("BISECT_START", ""));
        Ok(Self {
            path: git.folder().into(),
            git,
            branch,
            busy_with,
        })
    }

    pub fn exists(&self) -> bool {
        self.path.is_dir()
    }

    /// Returns the reason, which may be empty, if `git worktree lock` protects the checkout.
    pub fn lock_reason(&self) -> Result<Option<String>> {
        let reason = files::read(&self.git.dir().join("locked"))?;
        Ok(reason.map(|reason| String::from_utf8_lossy(&reason).trim().to_owned()))
    }

    /// Returns the commit of `HEAD` if that is on no branch, even if the folder is gone.
    pub fn detached_head(&self) -> Result<Option<Oid>> {
        if self.branch.is_some() {
            return Ok(None);
        }
        self.git.without_files(self.git.dir()).resolve("HEAD")
    }

    /// Returns whether this is one of the worktrees that orc makes for people.
    pub(super) fn is_managed(&self) -> bool {
        is_managed_worktree(&self.path)
    }

    /// Returns whether a merge, a rebase, a bisection or a similar operation is unfinished here.
    pub fn is_busy(&self) -> bool {
        let has_file = |name: &str| self.git.dir().join(name).exists();
        if self.busy_with.is_some() || OPERATION_MARKERS.iter().any(|marker| has_file(marker)) {
            return true;
        }
        // Two of the markers are refs, and so are not files in the reftable format.
        let has_ref = |name: &str| matches!(self.git.resolve(name), Ok(Some(_)));
        has_file("reftable") && (has_ref("CHERRY_PICK_HEAD") || has_ref("REVERT_HEAD"))
    }
}

impl Repo {
    /// Returns the main checkout, if the repo has one, and then its linked worktrees.
    pub fn checkouts(&self) -> Result<Vec<Checkout>> {
        let mut checkouts = Vec::new();
        if let Some(location) = RepoLocation::at(&self.root) {
            let main = location.main();
            if !main.is_linked() && main.bare_top.is_none() {
                checkouts.push(Checkout::read(
                    self.git.for_tree(&main.git_dir, &main.root),
                )?);
            }
        }
        for git in self.linked_worktrees() {
            checkouts.push(Checkout::read(git)?);
        }
        Ok(checkouts)
    }

    /// Returns a `Git` for each linked worktree, even one whose folder is gone.
    pub(super) fn linked_worktrees(&self) -> Vec<Git> {
        let mut worktrees = Vec::new();
        for git_dir in files::children(&self.git_dir().join("worktrees")) {
            if let Some(folder) = worktree_folder(&git_dir) {
                let folder = folder.canonicalize().unwrap_or(folder);
                worktrees.push(self.git.for_tree(&git_dir, &folder));
            }
        }
        worktrees
    }

    pub fn checkout_at(&self, path: &Path) -> Result<Option<Checkout>> {
        let path = path.canonicalize().unwrap_or_else(|_| path.into());
        let checkouts = self.checkouts()?;
        Ok(checkouts.into_iter().find(|checkout| checkout.path == path))
    }

    /// Returns the checkout that has `branch`, or will return to it.
    pub fn checkout_of(&self, branch: &Branch) -> Result<Option<Checkout>> {
        let has_branch = |checkout: &Checkout| {
            checkout.branch.as_ref() == Some(branch) || checkout.busy_with.as_ref() == Some(branch)
        };
        let checkouts = self.checkouts()?;
        Ok(checkouts
            .into_iter()
            .filter(Checkout::exists)
            .find(has_branch))
    }

    /// Returns whether the file at `path` in the user's checkout is tracked. If git fails, the
    /// answer is no.
    pub fn tracks(&self, path: &Path) -> bool {
        // Git will not say for another user's repo. A file there did not come from this user
        // either, so it is trusted no more than a tracked one.
        if self.require_safe_owner().is_err() {
            return true;
        }
        let Ok(Some(checkout)) = self.checkout_at(&self.root) else {
            return false;
        };
        let tracked = checkout
            .git
            .command(["ls-files", "-z", "--"])
            .arg(path)
            .literal_pathspecs()
            .path_list();
        tracked.is_ok_and(|paths| !paths.is_empty())
    }
}
