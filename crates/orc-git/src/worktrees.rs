//! A repo's checkouts: the user's own, and linked worktrees.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, Oid};
use orc_sys::files;
use orc_sys::files::{IoContext, Lock};

use crate::command::{Git, fields, path};
use crate::layout::{pointer, pointing_at};
use crate::{Repo, layout};

/// In a worktree's git directory, the lock that git holds while it writes the files for the first time.
const FILLING: &str = "orc-filling";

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
    fn unread(git: Git) -> Self {
        Self {
            path: git.folder().into(),
            git,
            branch: None,
            busy_with: None,
        }
    }

    fn read(git: Git) -> Result<Self> {
        let head_in = |file: &str, prefix| {
            Some(Branch::new(
                pointer(&git.dir().join(file), prefix)?.to_str()?,
            ))
        };
        let branch = match head_in("HEAD", "ref: refs/heads/") {
            // The reftable format leaves only a placeholder in the file.
            Some(branch) if branch.as_str() == ".invalid" => {
                let head = git
                    .clone()
                    .in_folder(git.dir())
                    .command(["symbolic-ref", "--quiet", "HEAD"])
                    .answer()?;
                head.as_deref()
                    .and_then(|head| head.strip_prefix("refs/heads/"))
                    .map(Branch::new)
            }
            branch => branch,
        };
        let rebasing = ["rebase-merge/head-name", "rebase-apply/head-name"];
        let busy_with = rebasing
            .iter()
            .find_map(|file| head_in(file, "refs/heads/"))
            .or(head_in("BISECT_START", ""));
        Ok(Self {
            branch,
            busy_with,
            ..Self::unread(git)
        })
    }

    pub fn exists(&self) -> bool {
        self.path.is_dir()
    }

    /// The reason, which may be empty, if `git worktree lock` protects it.
    pub fn lock_reason(&self) -> Result<Option<String>> {
        Ok(files::read(&self.git.dir().join("locked"))?
            .map(|why| String::from_utf8_lossy(&why).trim().to_owned()))
    }

    /// Its `HEAD` when that is on no branch, even if the folder is gone.
    pub fn detached_head(&self) -> Result<Option<Oid>> {
        if self.branch.is_some() {
            Ok(None)
        } else {
            self.git.without_files(self.git.dir()).resolve("HEAD")
        }
    }

    /// Whether it is one of the worktrees that orc makes for people.
    pub(super) fn is_orcs(&self) -> bool {
        is_orcs_worktree(&self.path)
    }

    /// Its ignored files. A folder that is ignored as a whole stands for what is in it.
    pub fn ignored_files(&self) -> Result<Vec<PathBuf>> {
        let flags = [
            "--porcelain",
            "-z",
            "--ignored=matching",
            "--untracked-files=normal",
            "--no-renames",
            "--ignore-submodules=all",
        ];
        let listed = self.git.command(["status"]).args(flags).bytes()?;
        Ok(fields(&listed)
            .filter_map(|field| field.strip_prefix(b"!! "))
            .map(|field| path(field).components().collect())
            .collect())
    }

    /// Points the worktree and its git directory at each other, after a move or the loss of the `.git` file.
    pub fn relink(&self, path: &Path) -> Result<()> {
        files::replace(&path.join(".git"), pointing_at("gitdir: ", self.git.dir()))?;
        files::replace(
            &self.git.dir().join("gitdir"),
            pointing_at("", &path.join(".git")),
        )
    }
}

impl Repo {
    pub fn checkouts(&self) -> Result<Vec<Checkout>> {
        let main = layout::RepoLocation::at(&self.root).map(|found| found.main());
        let main = main.filter(|found| !found.is_linked() && found.bare_top.is_none());
        let main = main.map(|main| self.git.for_tree(&main.git_dir, &main.root));
        main.into_iter()
            .chain(self.linked())
            .map(Checkout::read)
            .collect()
    }

    fn linked(&self) -> impl Iterator<Item = Git> {
        files::children(&self.git_dir().join("worktrees"))
            .into_iter()
            .filter_map(|admin| {
                let dot_git = admin.join(pointer(&admin.join("gitdir"), "")?);
                let folder = dot_git.parent()?;
                Some(self.git.for_tree(
                    &admin,
                    &folder.canonicalize().unwrap_or_else(|_| folder.into()),
                ))
            })
    }

    pub fn checkout_at(&self, path: &Path) -> Result<Option<Checkout>> {
        let path = path.canonicalize().unwrap_or_else(|_| path.into());
        Ok(self
            .checkouts()?
            .into_iter()
            .find(|checkout| checkout.path == path))
    }

    /// The checkout that has `branch`, or will return to it.
    pub fn checkout_of(&self, branch: &Branch) -> Result<Option<Checkout>> {
        let has = |checkout: &Checkout| {
            [&checkout.branch, &checkout.busy_with].contains(&&Some(branch.clone()))
        };
        Ok(self
            .checkouts()?
            .into_iter()
            .filter(Checkout::exists)
            .find(has))
    }

    /// Checks an existing branch out in a new linked worktree.
    pub fn add_worktree(&self, path: &Path, branch: &Branch) -> Result<Checkout> {
        files::create_parent(path)?;
        {
            let admin = self.admin_lock()?;
            // The caller has seen that no living checkout has the branch; the force passes over vanished ones.
            let command = self.git.command([
                "worktree",
                "add",
                "--quiet",
                "--force",
                "--no-checkout",
                "--",
            ]);
            command
                .arg(path)
                .arg(branch)
                .input(orc_sys::process::Input::File(admin.share()?))
                .run()?;
        }
        orc_sys::crash::point();
        let lost = || {
            Error::failed(
                Code::Git,
                format!("git did not register the worktree {}", path.display()),
            )
        };
        let checkout = self.checkout_at(path)?.ok_or_else(lost)?;
        let git = checkout
            .git
            .clone()
            .holding(&Arc::new(Lock::wait(&checkout.git.dir().join(FILLING))?));
        self.fill(&git, "HEAD")?;
        self.populate(&git, None, "HEAD")?;
        self.include_in_worktree(&checkout)?;
        Ok(checkout)
    }

    /// Gives orc's worktrees their lost `.git` files back. Without one, git there acts on an enclosing repo.
    pub fn relink_worktrees(&self) -> Result<()> {
        let is_cut_off = |checkout: &Checkout| {
            checkout.is_orcs()
                && checkout.exists()
                && checkout.path.join(".git").symlink_metadata().is_err()
        };
        for checkout in self.linked().map(Checkout::unread).filter(is_cut_off) {
            // One that is being added or removed looks the same, until the lock is free.
            let _admin = self.admin_lock()?;
            if is_cut_off(&checkout) && checkout.git.dir().exists() {
                checkout.relink(&checkout.path)?;
            }
        }
        Ok(())
    }

    /// Makes a worktree again of a folder whose git directory has been pruned, with its files as edits to `commit`.
    pub fn reregister(
        &self,
        path: &Path,
        branch: &Branch,
        commit: &Oid,
    ) -> Result<Option<Checkout>> {
        let is_free =
            self.tip(branch)?.as_ref() == Some(commit) && self.checkout_of(branch)?.is_none();
        let _admin = self.admin_lock()?;
        let staged = self.own_file("worktree.new");
        files::reset_dir(&staged)?;
        // From here, as from its final place, the repo is two folders up.
        files::write(&staged.join("commondir"), "../..\n")?;
        if self.git_dir().join("reftable").exists() {
            // The file is only a placeholder in this format, and git has to write the real `HEAD`.
            files::write(&staged.join("HEAD"), "ref: refs/heads/.invalid\n")?;
            files::create_dir(&staged.join("reftable"))?;
            let git = self.git.for_tree(&staged, path);
            if is_free {
                git.command(["symbolic-ref", "HEAD", &branch.full_ref()])
                    .run()?;
            } else {
                git.set_ref("HEAD", commit)?;
            }
        } else {
            let head = if is_free {
                format!("ref: {}", branch.full_ref())
            } else {
                commit.to_string()
            };
            files::write(&staged.join("HEAD"), head + "\n")?;
        }
        files::write(&staged.join("gitdir"), pointing_at("", &path.join(".git")))?;
        self.git.for_tree(&staged, path).read_tree(commit)?;
        let admin = self
            .git_dir()
            .join("worktrees")
            .join(format!("orc-{}", ulid::Ulid::generate()));
        files::create_parent(&admin)?;
        std::fs::rename(&staged, &admin).at("create", &admin)?;
        files::replace(&path.join(".git"), pointing_at("gitdir: ", &admin))?;
        self.checkout_at(path)
    }

    /// Removes a linked worktree with everything in it, whatever state it is in. Save its work first.
    pub fn remove_worktree(&self, path: &Path) -> Result<()> {
        let linked = || {
            Ok::<_, Error>(
                self.checkout_at(path)?
                    .filter(|checkout| checkout.git.dir() != self.git_dir()),
            )
        };
        let filling = linked()?
            .map(|checkout| checkout.git.dir().join(FILLING))
            .filter(|lock| lock.exists());
        let _filled = filling.as_deref().map(Lock::wait).transpose()?;
        let _admin = self.admin_lock()?;
        let checkout = linked()?;
        // Half of a worktree would pass for edits, and half of its git directory breaks git in the whole repo.
        let mut aside = path.as_os_str().to_owned();
        aside.push("~removed");
        remove_at_once(path, aside.as_ref())?;
        checkout.map_or(Ok(()), |checkout| {
            remove_at_once(checkout.git.dir(), &self.own_file("worktree.old"))
        })
    }

    /// Keeps `pattern` out of `git status` without touching a tracked file.
    pub fn exclude(&self, pattern: &str) -> Result<()> {
        let path = self.git_dir().join("info/exclude");
        let listed = |content: &[u8]| {
            String::from_utf8_lossy(content)
                .lines()
                .any(|line| line == pattern)
        };
        if files::read(&path)?.is_some_and(|content| listed(&content)) {
            return Ok(());
        }
        let _admin = self.admin_lock()?;
        let content = files::read(&path)?.unwrap_or_default();
        let gap = if content.is_empty() || content.ends_with(b"\n") {
            ""
        } else {
            "\n"
        };
        if listed(&content) {
            Ok(())
        } else {
            files::replace(
                &path,
                [content, format!("{gap}{pattern}\n").into()].concat(),
            )
        }
    }

    /// Makes a new repo of the files in `folder`, with one commit on `main`.
    pub fn create(host: &Arc<orc_sys::host::Host>, folder: &Path, message: &str) -> Result<()> {
        let git = Git::new(host, &folder.join(".git")).in_folder(folder);
        git.command(["init", "--quiet", "--initial-branch=main"])
            .run()?;
        let git = git.for_tree(git.dir(), folder);
        git.command(["config", "commit.gpgsign", "false"]).run()?;
        git.command(["add", "--all", "--force"]).run()?;
        git.set_ref(
            "refs/heads/main",
            &git.scratch_commit(&git.command(["write-tree"]).oid()?, &[], message)?,
        )
    }
}

/// Whether `folder` is where orc puts the worktrees that it makes for people.
pub(super) fn is_orcs_worktree(folder: &Path) -> bool {
    folder
        .ancestors()
        .nth(2)
        .is_some_and(|above| above.ends_with(".orc/.worktrees"))
}

/// Removes `path` by way of `aside`, so that a crash leaves all of it or none.
fn remove_at_once(path: &Path, aside: &Path) -> Result<()> {
    files::remove(aside)?;
    // What cannot be moved, for want of space perhaps, can still be removed.
    if std::fs::rename(path, aside).is_err() {
        return files::remove(path);
    }
    orc_sys::crash::point();
    files::remove(aside)
}
