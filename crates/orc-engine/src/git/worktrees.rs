//! A repo's checkouts: the user's own, and linked worktrees.

use std::path::{Path, PathBuf};

use orc_model::names::{Branch, Oid};

use super::command::{Git, fields};
use super::layout::{pointer, pointing_at};
use super::{Repo, layout};
use crate::error::{Error, Result};
use crate::files;

#[derive(Clone, Debug)]
pub struct Checkout {
    pub path: PathBuf,
    /// Names its git directory outright, so a lost `.git` file cannot send a command to an enclosing repo.
    pub git: Git,
    pub branch: Option<Branch>,
    /// The branch that an unfinished rebase or bisection there will return to.
    pub busy_with: Option<Branch>,
}

impl Checkout {
    fn read(git: Git) -> Result<Self> {
        let head_in = |file: &str, prefix| Some(Branch::new(pointer(&git.dir().join(file), prefix)?.to_str()?));
        let branch = match head_in("HEAD", "ref: refs/heads/") {
            // The reftable format leaves only a placeholder in the file.
            Some(branch) if branch.as_str() == ".invalid" => {
                let head = git.clone().in_folder(git.dir()).command(["symbolic-ref", "--quiet", "HEAD"]).answer()?;
                head.as_deref().and_then(|head| head.strip_prefix("refs/heads/")).map(Branch::new)
            }
            branch => branch,
        };
        let rebasing = ["rebase-merge/head-name", "rebase-apply/head-name"];
        let busy_with = rebasing.iter().find_map(|file| head_in(file, "refs/heads/")).or(head_in("BISECT_START", ""));
        Ok(Self { path: git.folder().into(), git, branch, busy_with })
    }

    pub fn exists(&self) -> bool {
        self.path.is_dir()
    }

    /// The files with edits that are not committed, untracked ones included.
    pub fn edits(&self) -> Result<Vec<String>> {
        let flags = ["--porcelain", "-z", "--no-renames", "--untracked-files=normal", "--ignore-submodules=none"];
        let listed = self.git.command(["status"]).args(flags).bytes()?;
        Ok(fields(&listed)
            .filter_map(|field| field.get(3..))
            .map(|path| String::from_utf8_lossy(path).into())
            .collect())
    }

    /// A commit of the files as they are, on top of `HEAD` and of what is staged. The index is not touched.
    pub fn snapshot(&self, message: &str) -> Result<Oid> {
        let (own, scratch) = (self.git.dir().join("index"), self.git.dir().join("index.orc-snapshot"));
        files::remove(&scratch.with_extension("orc-snapshot.lock"))?;
        files::remove(&scratch)?;
        let with_index = |args: &[&str]| self.git.command(args).env("GIT_INDEX_FILE", &scratch);
        let head = self.git.resolve("HEAD")?;
        let mut parents: Vec<Oid> = head.iter().cloned().collect();
        if own.exists() {
            files::copy(&own, &scratch)?;
            // An index in the middle of a conflict has no tree.
            if let (Ok(staged), Some(head)) = (with_index(&["write-tree"]).oid(), &head) {
                if staged != self.git.tree_of(head)? {
                    parents.push(self.git.carrier(&staged, &[head], "Staged changes")?);
                }
                // Reading it afresh drops the flags under which git overlooks an edit.
                files::remove(&scratch)?;
                with_index(&["read-tree", staged.as_str()]).run()?;
            }
        }
        with_index(&["add", "--all"]).setting("core.sparseCheckout=false").run()?;
        let tree = with_index(&["write-tree"]).oid()?;
        files::remove(&scratch)?;
        self.git.carrier(&tree, &parents.iter().collect::<Vec<_>>(), message)
    }

    /// Points the worktree and its git directory at each other, after a move or the loss of the `.git` file.
    pub fn relink(&self, path: &Path) -> Result<()> {
        files::replace(&path.join(".git"), pointing_at("gitdir: ", self.git.dir()))?;
        files::replace(&self.git.dir().join("gitdir"), pointing_at("", &path.join(".git")))
    }
}

impl Repo {
    pub fn checkouts(&self) -> Result<Vec<Checkout>> {
        let main = layout::Found::at(&self.root).map(|found| found.main()).filter(|found| !found.is_linked());
        let main = main.map(|main| self.git.for_tree(&main.git_dir, &main.root));
        let linked = files::children(&self.git_dir().join("worktrees")).into_iter().filter_map(|admin| {
            let dot_git = admin.join(pointer(&admin.join("gitdir"), "")?);
            let folder = dot_git.parent()?;
            Some(self.git.for_tree(&admin, &folder.canonicalize().unwrap_or_else(|_| folder.into())))
        });
        main.into_iter().chain(linked).map(Checkout::read).collect()
    }

    pub fn checkout_at(&self, path: &Path) -> Result<Option<Checkout>> {
        let path = path.canonicalize().unwrap_or_else(|_| path.into());
        Ok(self.checkouts()?.into_iter().find(|checkout| checkout.path == path))
    }

    /// The checkout that has `branch`, or will return to it.
    pub fn checkout_of(&self, branch: &Branch) -> Result<Option<Checkout>> {
        let has = |checkout: &Checkout| [&checkout.branch, &checkout.busy_with].contains(&&Some(branch.clone()));
        Ok(self.checkouts()?.into_iter().filter(Checkout::exists).find(has))
    }

    /// Checks an existing branch out in a new linked worktree.
    pub fn add_worktree(&self, path: &Path, branch: &Branch) -> Result<Checkout> {
        files::create_parent(path)?;
        {
            let admin = self.admin_lock()?;
            // The caller has seen that no living checkout has the branch; the force passes over vanished ones.
            let command = self.git.command(["worktree", "add", "--quiet", "--force", "--no-checkout", "--"]);
            command.arg(path).arg(branch).input(crate::process::Input::File(admin.share()?)).run()?;
        }
        let lost = || Error::failed("git", format!("git did not register the worktree {}", path.display()));
        let checkout = self.checkout_at(path)?.ok_or_else(lost)?;
        self.fill(&checkout.git, "HEAD")?;
        Ok(checkout)
    }

    /// Removes a linked worktree with everything in it, whatever state it is in. Save its work first.
    pub fn remove_worktree(&self, path: &Path) -> Result<()> {
        let _admin = self.admin_lock()?;
        let checkout = self.checkout_at(path)?.filter(|checkout| checkout.git.dir() != self.git_dir());
        files::remove(path)?;
        checkout.map_or(Ok(()), |checkout| files::remove(checkout.git.dir()))
    }

    /// Keeps `pattern` out of `git status` without touching a tracked file.
    pub fn exclude(&self, pattern: &str) -> Result<()> {
        let path = self.git_dir().join("info/exclude");
        let listed = |content: &[u8]| String::from_utf8_lossy(content).lines().any(|line| line == pattern);
        if files::read(&path)?.is_some_and(|content| listed(&content)) {
            return Ok(());
        }
        let _admin = self.admin_lock()?;
        let content = files::read(&path)?.unwrap_or_default();
        let gap = if content.is_empty() || content.ends_with(b"\n") { "" } else { "\n" };
        if listed(&content) {
            Ok(())
        } else {
            files::replace(&path, [content, format!("{gap}{pattern}\n").into()].concat())
        }
    }

    /// Makes a new repo of the files in `folder`, with one commit on `main`.
    pub fn create(host: &std::sync::Arc<crate::Host>, folder: &Path, message: &str) -> Result<()> {
        let git = Git::new(host, &folder.join(".git")).in_folder(folder);
        git.command(["init", "--quiet", "--initial-branch=main"]).run()?;
        let git = git.for_tree(git.dir(), folder);
        git.command(["config", "commit.gpgsign", "false"]).run()?;
        git.command(["add", "--all", "--force"]).run()?;
        git.set_ref("refs/heads/main", &git.carrier(&git.command(["write-tree"]).oid()?, &[], message)?)
    }
}
