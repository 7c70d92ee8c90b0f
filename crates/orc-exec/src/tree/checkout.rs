//! Turns a slot, whatever its last job did to it, into a clean checkout of a commit.

use std::path::{Path, PathBuf};

use orc_git::{Git, Repo, Role, Submodule};
use orc_model::error::Result;
use orc_model::names::{AttemptId, Branch, Oid};
use orc_sys::{files, parallel};

use super::listing::Listing;
use super::record::CheckoutRecord;
use super::slot::Slot;
use super::stat_cache::StatCache;
use super::{change_times, edits, fast_path, record, special_files};

/// Says what to check out in a slot.
pub struct TreeSpec<'a> {
    pub repo: &'a Repo,
    pub commit: &'a Oid,
    /// The branch that `commit` is checked out on.
    pub branch: &'a Branch,
    /// The name of the base branch, and the commit that `origin/<name>` points to in the tree.
    pub base: (&'a Branch, &'a Oid),
    /// One more local branch to create.
    pub extra: Option<(Branch, &'a Oid)>,
    /// The repos to check out beside it.
    pub needs: &'a [(&'a Repo, Oid)],
}

impl TreeSpec<'_> {
    /// Returns the refs of the tree's own git directory. The first is the one that is checked out.
    fn refs(&self) -> Vec<(String, &Oid)> {
        let (base_name, base) = self.base;
        let mut refs = vec![
            (self.branch.full_ref(), self.commit),
            (format!("refs/remotes/origin/{base_name}"), base),
        ];
        if base_name != self.branch {
            refs.push((base_name.full_ref(), base));
        }
        if let Some((name, commit)) = &self.extra {
            refs.push((name.full_ref(), *commit));
        }
        refs
    }
}

/// The checkout of one repo or submodule.
struct Checkout<'a> {
    repo: &'a Repo,
    control: &'a Git,
    /// The git directory that serves as the tree's remote `origin`.
    origin: &'a Path,
    commit: &'a Oid,
    refs: &'a [(String, &'a Oid)],
}

/// What is known of a tree once its files are those of the commit.
struct WrittenFiles {
    record: CheckoutRecord,
    stat_cache: Option<StatCache>,
    /// The commit's paths. The fast path does not list them.
    listing: Option<Listing>,
}

impl WrittenFiles {
    /// Returns whether the commit has a file or a folder at `path`. After the fast path there is no
    /// listing, so the stat cache answers.
    fn is_tracked(&self, path: &Path) -> bool {
        match &self.listing {
            Some(listing) => listing.has_file(path) || listing.has_folder(path),
            None => self
                .stat_cache
                .as_ref()
                .is_some_and(|cache| cache.has(path)),
        }
    }

    fn is_in_submodule(&self, path: &Path) -> bool {
        self.record
            .submodules
            .iter()
            .any(|submodule| path.starts_with(submodule))
    }
}

impl Slot {
    /// Makes the slot hold clean checkouts of what `spec` names, and nothing else.
    pub fn check_out(&self, spec: &TreeSpec) -> Result<()> {
        let repo = spec.repo;
        let (base_name, base) = spec.base;
        let needed_repos = spec.needs.iter().map(|(needed, _)| *needed);
        self.clear_except(needed_repos.chain([repo]))?;
        self.prepare_home(&[repo])?;

        for (needed, commit) in spec.needs {
            self.check_out_repo(needed, commit, &[("refs/heads/orc/needed".into(), commit)])?;
        }
        files::write(&self.orc_path("base"), base.as_str())?;
        repo.write_private(
            &self.origin(repo),
            &Role::Origin,
            &[(base_name.full_ref(), base)],
        )?;
        self.check_out_repo(repo, spec.commit, &spec.refs())
    }

    /// Removes what the slot's last job left, apart from the trees of `repos`.
    pub(super) fn clear_except<'a>(&self, repos: impl Iterator<Item = &'a Repo>) -> Result<()> {
        let mut kept: Vec<_> = repos.map(|repo| self.tree(&repo.name)).collect();
        kept.push(self.orc_dir());
        for entry in files::children(&self.path) {
            if !kept.contains(&entry) {
                files::remove(&entry)?;
            }
        }
        files::reset_dir(&self.temp())?;
        files::remove(&self.orc_path("attempt"))
    }

    /// Records that the tree holds the work of `attempt` from now on.
    ///
    /// [`reopen`](Self::reopen) reads this, and so does the rescue of a slot whose store is lost.
    pub fn assign(&self, attempt: &AttemptId) -> Result<()> {
        files::write(&self.orc_path("attempt"), attempt.as_str())
    }

    /// Prepares the tree that `attempt` left, with its stashes, for the attempt that continues it.
    ///
    /// Returns `false` if the slot has been used for something else, or if a repo in `needs` is at
    /// another commit.
    pub fn reopen(&self, attempt: &AttemptId, repo: &Repo, needs: &[(&Repo, Oid)]) -> Result<bool> {
        let last_attempt = files::read(&self.orc_path("attempt"))?;
        if last_attempt.as_deref() != Some(attempt.as_str().as_bytes()) {
            return Ok(false);
        }
        let git_dir = self.tree(&repo.name).join(".git");
        if !files::is_real_dir(&git_dir) {
            return Ok(false);
        }
        for (needed, commit) in needs {
            if !self.has_checkout_of(needed, commit) {
                return Ok(false);
            }
        }
        // Every process of that attempt has ended, so these are the locks of one that was killed.
        for lock in orc_git::locks_below(&git_dir) {
            files::remove(&lock)?;
        }
        // The user may have allowed a path since, which the home has no link to yet.
        if self.sandbox.is_on() {
            self.write_settings(Some(repo))?;
        }
        Ok(true)
    }

    fn has_checkout_of(&self, repo: &Repo, commit: &Oid) -> bool {
        match CheckoutRecord::read(&self.control(repo)) {
            Ok(Some(record)) => record.commit == *commit,
            Ok(None) | Err(_) => false,
        }
    }

    /// Tells whether any file has been changed or added since the checkout.
    pub fn is_changed(&self, repo: &Repo) -> Result<bool> {
        if !self.contains_folder(&self.tree(&repo.name)) {
            return Ok(false);
        }
        if !self.modified(repo)?.is_empty() {
            return Ok(true);
        }
        Ok(!self.control(repo).untracked()?.is_empty())
    }

    /// Returns the tracked files that have changed since the checkout and its `setup`.
    ///
    /// On the way it removes special files such as FIFOs, on which git would block.
    pub fn modified(&self, repo: &Repo) -> Result<Vec<PathBuf>> {
        let control = &self.control(repo);
        if let Some(record) = CheckoutRecord::read(control)? {
            edits::reveal_to_git(control, &record)?;
            if let Some(modified) = fast_path::modified(repo, control, &record)? {
                return Ok(modified);
            }
        }
        special_files::remove_all(control.folder(), repo.cache_patterns());
        control.modified()
    }

    /// Returns the bare repo that a job in the tree of `repo` sees as its remote `origin`.
    fn origin(&self, repo: &Repo) -> PathBuf {
        self.orc_path("origin").join(repo.name.as_str())
    }

    /// Checks `commit` out in the tree of `repo`, whose git directory gets exactly `refs`.
    pub(super) fn check_out_repo(
        &self,
        repo: &Repo,
        commit: &Oid,
        refs: &[(String, &Oid)],
    ) -> Result<()> {
        self.write_control_settings(repo)?;
        self.run_checkout(&Checkout {
            repo,
            control: &self.control(repo),
            origin: &self.origin(repo),
            commit,
            refs,
        })
    }

    /// Writes a tree's files, its `.git`, its submodules and its included files. It saves the
    /// record last, so that a record always describes a finished checkout.
    fn run_checkout(&self, checkout: &Checkout) -> Result<()> {
        let Checkout {
            repo,
            control,
            commit,
            ..
        } = *checkout;
        let tree = control.folder();
        for (_, tip) in checkout.refs {
            repo.fetch_missing_objects(tip)?;
        }
        let last = CheckoutRecord::read(control)?;
        let last_commit = last.as_ref().map(|last| last.commit.clone());

        let mut written = self.write_files(checkout, last)?;
        write_git_dir(checkout, &written)?;
        if let Some(listing) = &written.listing {
            written.record.declared = self.check_out_submodules(checkout, listing)?;
        }

        self.require_folder(tree)?;
        let included = repo.include_in(tree, |path| {
            written.is_tracked(path) || written.is_in_submodule(path)
        })?;
        // A copy has the time of the user's file, which may be older than what was built from its
        // last content.
        for path in &included {
            change_times::touch(&tree.join(path));
        }
        written.record.included = included;

        self.prune_cargo_output(repo, tree, &written.record, last_commit.as_ref())?;
        if let Some(stat_cache) = &written.stat_cache {
            record::save_index_and_stat_cache(control, stat_cache)?;
        }
        written.record.tree = repo.git.cached_tree(commit);
        written.record.write(control)
    }

    /// Pins the commit and makes the files match it, by the fast path where that is possible.
    fn write_files(
        &self,
        checkout: &Checkout,
        last: Option<CheckoutRecord>,
    ) -> Result<WrittenFiles> {
        let Checkout {
            repo,
            control,
            commit,
            ..
        } = *checkout;
        let tree = control.folder();
        let (pin_result, fast_path_result) = parallel::join(
            || repo.git.set_ref(&self.pin_ref(), commit),
            || match &last {
                Some(last) if self.contains_folder(tree) => {
                    fast_path::check_out(repo, control, last, commit)
                }
                _ => Ok(None),
            },
        );
        pin_result?;
        if let Some(stat_cache) = fast_path_result?
            && let Some(last) = last
        {
            let record = CheckoutRecord {
                commit: commit.clone(),
                after_setup: None,
                made_by_setup: Vec::new(),
                ..last
            };
            return Ok(WrittenFiles {
                record,
                stat_cache: Some(stat_cache),
                listing: None,
            });
        }

        let listing = Listing::new(repo.git.entries(commit)?);
        let mut record = self.full_checkout(repo, control, commit, &listing)?;
        record.has_filters_or_submodules = !record.submodules.is_empty()
            || (repo.may_filter() && control.filters_any(listing.files())?);
        let skipped = [record.caches.as_slice(), &record.submodules].concat();
        Ok(WrittenFiles {
            record,
            stat_cache: StatCache::scan(tree, &skipped),
            listing: Some(listing),
        })
    }

    /// Checks out each submodule as a tree of its own, and returns those that `.gitmodules`
    /// declares.
    fn check_out_submodules(&self, parent: &Checkout, listing: &Listing) -> Result<Vec<Submodule>> {
        if listing.submodules.is_empty() {
            return Ok(Vec::new());
        }
        let declared = parent.control.submodules()?;
        for gitlink in &listing.submodules {
            let control = self.submodule_control(parent.control, &gitlink.path);
            self.require_folder(control.folder().parent().unwrap_or(parent.control.folder()))?;
            let declaration = declared
                .iter()
                .find(|submodule| submodule.path == gitlink.path);
            let source = match declaration {
                Some(submodule) => {
                    parent
                        .repo
                        .prepare_submodule(submodule, &gitlink.oid, parent.commit)?
                }
                None => None,
            };
            let Some(repo) = source else {
                // The submodule is not declared or not to be checked out, so its folder stays
                // empty.
                files::remove(control.records())?;
                files::reset_dir(control.folder())?;
                continue;
            };
            let origin = control.records().join("origin");
            let refs = [("refs/heads/orc/submodule".to_owned(), &gitlink.oid)];
            self.run_checkout(&Checkout {
                repo: &repo,
                control: &control,
                origin: &origin,
                commit: &gitlink.oid,
                refs: &refs,
            })?;
            repo.write_private(&origin, &Role::Origin, &refs)?;
        }
        Ok(declared)
    }
}

/// Gives the tree a new `.git` for the job to use.
fn write_git_dir(checkout: &Checkout, written: &WrittenFiles) -> Result<()> {
    let git_dir = checkout.control.folder().join(".git");
    let hooks = checkout.repo.hooks_in_checkout()?;
    let has_hooks =
        hooks.is_some_and(|hooks| written.is_tracked(Path::new(hooks.trim_end_matches('/'))));
    let role = Role::Worker {
        origin: checkout.origin,
        has_hooks,
    };
    checkout
        .repo
        .write_private(&git_dir, &role, checkout.refs)?;
    files::copy(
        &record::index_file(checkout.control),
        &git_dir.join("index"),
    )?;
    Ok(())
}
