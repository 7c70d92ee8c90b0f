//! Runs a repo's `setup` in a person's new worktree, in the sandbox.
//!
//! It has to run in place, because what it installs holds its own path. The person's git, editor and
//! agents will run in that folder without a sandbox, so orc then undoes whatever would make those
//! run something.

use std::collections::BTreeMap;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use orc_ecosystem::ignored::CACHE_MARKERS;
use orc_git::{Checkout, Repo, borrowed_objects};
use orc_model::error::Result;
use orc_model::names::FlowId;
use orc_model::policy::ALWAYS_PROTECTED;
use orc_model::records::CheckResult;
use orc_model::suggest;
use orc_sys::files;
use orc_sys::files::IoContext;
use orc_sys::progress::Watch;

use crate::checks;
use crate::machine::Machine;
use crate::tree::{Slot, make_parents};

/// What git has to read of the repo's git directory to answer questions such as `git describe`. The
/// configuration is not among it, because that may hold credentials.
const READABLE_IN_GIT_DIR: &[&str] = &["HEAD", "objects", "packed-refs", "refs", "shallow"];

const MAX_NAMED_FILES: usize = 10;

type Stamps = BTreeMap<PathBuf, String>;

/// Runs the repo's `setup` in `checkout`, a worktree of `flow` that nobody has edited yet. Returns
/// the result if it failed.
pub fn run(
    machine: &Machine,
    flow: &FlowId,
    repo: &Repo,
    checkout: &Checkout,
    watch: Watch,
) -> Result<Option<CheckResult>> {
    let Some(command) = &repo.settings.setup else {
        return Ok(None);
    };
    let slot = Slot::for_worktree(machine, flow, &repo.name)?;
    let worktree = Worktree::before_setup(repo, checkout, &slot)?;
    let mut program = slot.worktree_setup_program(repo, command.argv(&[]), &checkout.path)?;
    let git_dir = repo.git_dir();
    let guarded = worktree.guarded.iter().map(|path| checkout.path.join(path));
    program.allow(|rules| {
        rules
            .read(READABLE_IN_GIT_DIR.iter().map(|name| git_dir.join(name)))
            .read(borrowed_objects(git_dir))
            .read(["HEAD", "commondir", "index"].map(|name| checkout.git.dir().join(name)))
            .keep_read_only(guarded.filter(|path| !path.is_symlink()))
    });

    let result = checks::execute(machine, &slot, program, command, watch);
    let tidied = worktree.tidy(watch);
    slot.withdraw_credentials(repo)?;
    tidied?;
    Ok(Some(result?).filter(|result| !result.passed))
}

/// Deletes the home that `setup` had in the worktrees of `flow`, once those are gone.
pub fn remove_home(machine: &Machine, flow: &FlowId) -> Result<()> {
    Slot::remove_all_of(machine, flow)
}

/// A worktree, with what is needed to tell and to undo what `setup` does to it.
struct Worktree<'a> {
    repo: &'a Repo,
    checkout: &'a Checkout,
    slot: &'a Slot,
    before: Stamps,
    /// The files and folders that git runs, such as hooks and filters.
    run_by_git: Vec<PathBuf>,
    /// The files that have to stay as they are. The slot has a copy of each.
    guarded: Vec<PathBuf>,
}

impl<'a> Worktree<'a> {
    fn before_setup(repo: &'a Repo, checkout: &'a Checkout, slot: &'a Slot) -> Result<Self> {
        let mut run_by_git = [repo.scripts_that_git_runs()?, repo.hook_scripts()?].concat();
        run_by_git.extend(repo.hooks_in_checkout()?.map(String::from));
        run_by_git.retain(|path| !path.is_empty() && path != ".");
        let mut worktree = Self {
            repo,
            checkout,
            slot,
            before: files::stamps_below(&checkout.path, Path::new(""), |_| false),
            run_by_git: run_by_git.into_iter().map(PathBuf::from).collect(),
            guarded: Vec::new(),
        };
        let included = repo.included()?;
        files::reset_dir(&worktree.copies())?;
        for path in worktree.before.keys() {
            if worktree.is_run_by_git(path) || included.contains(path) {
                copy_entry(&checkout.path, &worktree.copies(), path)?;
                worktree.guarded.push(path.clone());
            }
        }
        Ok(worktree)
    }

    fn copies(&self) -> PathBuf {
        self.slot.orc_path("guarded")
    }

    /// Tells whether git runs `path`, or takes its configuration from there.
    fn is_run_by_git(&self, path: &Path) -> bool {
        path.iter().any(|name| name.eq_ignore_ascii_case(".git"))
            || self.run_by_git.iter().any(|top| path.starts_with(top))
    }

    /// Tells whether `folder` is one that `setup` has made for what it installs or builds.
    fn is_new_cache(&self, folder: &Path) -> bool {
        let has_marker = |name: &&str| self.checkout.path.join(folder).join(name).exists();
        let next = self.before.range(folder.to_owned()..).next();
        let is_new = !next.is_some_and(|(file, _)| file.starts_with(folder));
        let holds_hooks = self.run_by_git.iter().any(|path| path.starts_with(folder));
        is_new
            && !holds_hooks
            && (self.repo.cache_patterns().matches(folder) || CACHE_MARKERS.iter().any(has_marker))
    }

    /// Leaves only new files that run nothing by themselves, and records those as nobody's work.
    fn tidy(&self, watch: Watch) -> Result<()> {
        let top = &self.checkout.path;
        let mut made = files::stamps_below(top, Path::new(""), |path| self.is_new_cache(path));
        made.retain(|path, _| !self.before.contains_key(path));

        // This comes before any git runs in the worktree.
        let mut kept = Stamps::new();
        for (path, stamp) in made {
            if self.is_run_by_git(&path) || ALWAYS_PROTECTED.matches(&path) {
                files::remove(&top.join(&path))?;
                files::remove_empty_parents(&top.join(&path), top);
            } else {
                kept.insert(path, stamp);
            }
        }
        for path in &self.guarded {
            copy_entry(&self.copies(), top, path)?;
        }
        files::remove(&self.copies())?;

        self.undo_tracked_changes(watch)?;
        let (caches, output): (Stamps, Stamps) =
            kept.into_iter().partition(|(_, stamp)| stamp.is_empty());
        self.ignore_caches(Vec::from_iter(caches.into_keys()))?;
        self.checkout.record_setup_output(&output)
    }

    /// Puts back the tracked files that have changed. It keeps their content in the slot, since a
    /// person may have edited one while `setup` ran.
    fn undo_tracked_changes(&self, watch: Watch) -> Result<()> {
        let (top, git) = (&self.checkout.path, &self.checkout.git);
        let mut modified = git.modified()?;
        // A submodule is a folder, and git cannot put back what is in it.
        modified.retain(|path| self.before.contains_key(path));
        if modified.is_empty() {
            return Ok(());
        }
        let Some(head) = git.resolve("HEAD")? else {
            return Ok(());
        };
        let undone = self.slot.orc_path("undone");
        for path in &modified {
            let file = top.join(path);
            if files::is_plain_folder(top, file.parent().unwrap_or(top)) {
                files::relocate(&file, &make_parents(&undone, path)?)?;
            }
        }
        git.check_out(&head, &modified)?;
        let names = suggest::quoted(modified.iter().take(MAX_NAMED_FILES).map(|it| it.display()));
        watch.notice(&format!(
            "`setup` changed the tracked {names} in {}; orc has undone that, and kept the changed files in {}",
            top.display(),
            undone.display()
        ));
        Ok(())
    }

    /// Makes each of the `caches` that the repo does not ignore do so itself.
    fn ignore_caches(&self, caches: Vec<PathBuf>) -> Result<()> {
        if caches.is_empty() {
            return Ok(());
        }
        let ignored = self.checkout.git.ignored(&caches)?;
        for cache in caches.iter().filter(|cache| !ignored.contains(cache)) {
            let rules = make_parents(&self.checkout.path, &cache.join(".gitignore"))?;
            files::remove(&rules)?;
            files::write(&rules, "*\n")?;
        }
        Ok(())
    }
}

/// Copies the file or symlink at `path` below `from` to the same path below `to`. It follows no
/// symlink there.
fn copy_entry(from: &Path, to: &Path, path: &Path) -> Result<()> {
    let (source, target) = (from.join(path), make_parents(to, path)?);
    files::remove(&target)?;
    match source.read_link() {
        Ok(destination) => symlink(destination, &target).at("create", &target),
        Err(_) => files::copy(&source, &target),
    }
}
