//! Turns a slot, whatever its last user did to it, into a clean checkout of a commit.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use orc_git::{Git, OutsideRules, Repo, Role, Submodule};
use orc_model::error::Result;
use orc_model::names::{AttemptId, Branch, Oid};
use orc_sys::files::IoContext;
use orc_sys::{files, parallel};
use serde::{Deserialize, Serialize};

use super::listing::Listing;
use super::stat_cache::StatCache;
use super::sweep::{remove_special_files, survey};
use super::{Slot, change_times, quick};

pub struct TreeSpec<'a> {
    pub repo: &'a Repo,
    /// What is checked out.
    pub commit: &'a Oid,
    /// The branch that it is checked out on.
    pub branch: &'a Branch,
    /// What `origin/<name>` is in the tree.
    pub base: (&'a Branch, &'a Oid),
    /// One more local branch.
    pub extra: Option<(Branch, &'a Oid)>,
    /// The repos that lie beside it.
    pub needs: &'a [(&'a Repo, Oid)],
}

/// What was put into a tree, kept beside its control directory for the snapshot.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Laid {
    pub commit: Oid,
    /// Its tree object, if that was at hand. A landed commit has the same as the one that was checked.
    pub tree: Option<Oid>,
    pub attributes: String,
    pub rules: OutsideRules,
    /// Changes when `setup` may install something else.
    pub dependencies: String,
    /// The ignored folders that were kept from the last use.
    pub caches: Vec<PathBuf>,
    pub submodules: Vec<PathBuf>,
    /// The tree as `setup` left it. What is still so at the end is nobody's work.
    pub after_setup: Option<Oid>,
    /// The untracked paths, other than caches, that were there when `setup` ended.
    #[serde(default)]
    pub made_by_setup: Vec<PathBuf>,
    /// Such a tree holds more than its commit says, so its census shows only which files were touched.
    #[serde(default)]
    pub has_filters_or_submodules: bool,
    /// The files that `.worktreeinclude` names, which may be secret.
    pub included: Vec<PathBuf>,
    pub declared: Vec<Submodule>,
}

impl Laid {
    pub fn of(commit: &Oid, listing: &Listing) -> Self {
        Self {
            commit: commit.clone(),
            tree: None,
            attributes: listing.attributes_digest(),
            dependencies: listing.dependencies_digest(),
            rules: OutsideRules::default(),
            caches: Vec::new(),
            submodules: listing
                .submodules()
                .map(|submodule| submodule.path.clone())
                .collect(),
            after_setup: None,
            made_by_setup: Vec::new(),
            has_filters_or_submodules: false,
            included: Vec::new(),
            declared: Vec::new(),
        }
    }

    pub fn file(control: &Git) -> PathBuf {
        control.records().join("laid.json")
    }

    pub fn read(control: &Git) -> Result<Option<Self>> {
        Ok(files::read(&Self::file(control))?.and_then(|json| serde_json::from_slice(&json).ok()))
    }

    pub fn write(&self, control: &Git) -> Result<()> {
        let path = Self::file(control);
        files::replace(&path, serde_json::to_vec(self).at("write", &path)?)
    }
}

impl Slot {
    pub fn check_out(&self, layout: &TreeSpec) -> Result<()> {
        let TreeSpec {
            repo,
            commit,
            branch,
            base: (base_name, base),
            ..
        } = layout;
        self.clear_but(
            layout
                .needs
                .iter()
                .map(|(needed, _)| *needed)
                .chain([*repo]),
        )?;

        for (needed, commit) in layout.needs {
            self.lay_repo(needed, commit, &[("refs/heads/orc/needed".into(), commit)])?;
        }
        files::write(&self.own("base"), base.as_str())?;
        let mut refs = vec![
            (branch.full_ref(), *commit),
            (format!("refs/remotes/origin/{base_name}"), base),
        ];
        refs.extend((base_name != branch).then(|| (base_name.full_ref(), *base)));
        refs.extend(
            layout
                .extra
                .iter()
                .map(|(name, commit)| (name.full_ref(), *commit)),
        );
        repo.write_private(
            &self.origin(repo),
            &Role::Origin,
            &[(base_name.full_ref(), base)],
        )?;
        self.lay_repo(repo, commit, &refs)
    }

    /// Removes what the slot's last user left, apart from the trees of `repos`.
    pub(super) fn clear_but<'a>(&self, repos: impl Iterator<Item = &'a Repo>) -> Result<()> {
        let wanted: Vec<_> = repos
            .map(|repo| self.tree(&repo.name))
            .chain([self.own("")])
            .collect();
        files::children(&self.path)
            .iter()
            .filter(|path| !wanted.contains(path))
            .try_for_each(|path| files::remove(path))?;
        files::reset_dir(&self.temp())?;
        files::remove(&self.own("attempt"))
    }

    /// Notes whose work the tree holds from now on.
    pub fn assign(&self, attempt: &AttemptId) -> Result<()> {
        files::write(&self.own("attempt"), attempt.as_str())
    }

    /// Readies the tree that `attempt` left, stashes and all, for the attempt that continues it. Says no if the slot
    /// has been recycled, or if what lies beside the tree is out of date.
    pub fn reopen(&self, attempt: &AttemptId, repo: &Repo, needs: &[(&Repo, Oid)]) -> Result<bool> {
        let own_git = self.tree(&repo.name).join(".git");
        let is_current = |(needed, commit): &(&Repo, Oid)| {
            Laid::read(&self.control(needed))
                .is_ok_and(|laid| laid.is_some_and(|laid| laid.commit == *commit))
        };
        let is_intact = files::read(&self.own("attempt"))?
            .is_some_and(|id| id == attempt.as_str().as_bytes())
            && files::is_real_dir(&own_git)
            && needs.iter().all(is_current);
        if is_intact {
            // Every process of that attempt has ended, so these are the locks of one that was killed.
            for lock in orc_git::locks_below(&own_git) {
                files::remove(&lock)?;
            }
        }
        Ok(is_intact)
    }

    /// Whether anyone has touched the tree since it was laid.
    pub fn is_changed(&self, repo: &Repo) -> Result<bool> {
        Ok(self.holds(&self.tree(&repo.name))
            && !(self.modified(repo)?.is_empty() && self.control(repo).untracked()?.is_empty()))
    }

    /// The tracked files that have changed since the tree was laid and set up.
    pub fn modified(&self, repo: &Repo) -> Result<Vec<PathBuf>> {
        let control = &self.control(repo);
        if let Some(laid) = Laid::read(control)? {
            change_times::reveal_edits(control, &laid)?;
            if let Some(modified) = quick::modified(repo, control, &laid)? {
                return Ok(modified);
            }
        }
        remove_special_files(control.folder(), &repo.settings.cache);
        control.modified()
    }

    fn origin(&self, repo: &Repo) -> PathBuf {
        self.own("origin").join(repo.name.as_str())
    }

    pub(super) fn lay_repo(
        &self,
        repo: &Repo,
        commit: &Oid,
        refs: &[(String, &Oid)],
    ) -> Result<()> {
        self.recycle(repo, &self.control(repo), &self.origin(repo), commit, refs)
    }

    pub(super) fn recycle(
        &self,
        repo: &Repo,
        control: &Git,
        origin: &Path,
        commit: &Oid,
        refs: &[(String, &Oid)],
    ) -> Result<()> {
        refs.iter()
            .try_for_each(|(_, commit)| repo.complete(commit))?;
        let (tree, last) = (control.folder(), Laid::read(control)?);
        let last_commit = last.as_ref().map(|last| last.commit.clone());
        let pin = || repo.git.set_ref(&self.pin(), commit);
        let quickly = || {
            last.as_ref()
                .filter(|_| self.holds(tree))
                .map(|last| quick::check_out(repo, control, last, commit))
                .transpose()
        };
        let (pinned, census) = parallel::join(pin, quickly);
        let (mut laid, census, listing) = match (last, pinned.and(census)?.flatten()) {
            (Some(last), Some(census)) => (
                Laid {
                    commit: commit.clone(),
                    after_setup: None,
                    made_by_setup: Vec::new(),
                    ..last
                },
                Some(census),
                None,
            ),
            _ => {
                let listing = Listing::new(repo.git.entries(commit)?);
                let mut laid = self.fill(repo, control, commit, &listing)?;
                laid.has_filters_or_submodules = !laid.submodules.is_empty()
                    || repo.may_filter() && control.filters_any(listing.files())?;
                let census =
                    StatCache::take(tree, &[laid.caches.as_slice(), &laid.submodules].concat());
                (laid, census, Some(listing))
            }
        };
        let is_tracked = |path: &Path| match &listing {
            Some(listing) => listing.has_file(path) || listing.has_folder(path),
            None => census.as_ref().is_some_and(|census| census.has(path)),
        };
        let has_hooks = repo
            .hooks_in_checkout()?
            .is_some_and(|hooks| is_tracked(Path::new(hooks.trim_end_matches('/'))));
        repo.write_private(
            &tree.join(".git"),
            &Role::Worker { origin, has_hooks },
            refs,
        )?;
        files::copy(&control.dir().join("index"), &tree.join(".git/index"))?;
        if let Some(listing) = &listing {
            laid.declared = self.lay_submodules(repo, control, commit, listing)?;
        }
        self.must_hold(tree)?;
        let in_submodule = |path: &Path| {
            laid.submodules
                .iter()
                .any(|submodule| path.starts_with(submodule))
        };
        laid.included = repo.include_in(tree, |path| is_tracked(path) || in_submodule(path))?;
        // A copy has the time of the user's file, which may be older than what was built from its last content.
        for path in &laid.included {
            change_times::touch(&tree.join(path));
        }
        self.prune_cargo_output(repo, tree, &laid, last_commit.as_ref())?;
        if let Some(census) = &census {
            quick::remember(control, census)?;
        }
        Laid {
            tree: repo.git.known_tree(commit),
            ..laid
        }
        .write(control)
    }

    /// Makes the files those of `commit`, looking at every one.
    fn fill(&self, repo: &Repo, control: &Git, commit: &Oid, listing: &Listing) -> Result<Laid> {
        let (tree, index) = (control.folder(), control.dir().join("index"));
        let mut laid = Laid {
            rules: repo.outside_rules()?,
            ..Laid::of(commit, listing)
        };
        let writes_otherwise = |last: Laid| {
            last.attributes != laid.attributes || last.rules.writing != laid.rules.writing
        };
        quick::restore_index(control);
        let is_swept = self.holds(tree) && quick::remove_touched(control)?;
        // With no record, the last attempt to lay this tree was cut short, and its index cannot be believed.
        if Laid::read(control)?.is_none_or(writes_otherwise)
            || !is_swept
            || !files::is_real_file(&index)
        {
            files::remove(&index)?;
        }
        repo.write_control(control, Some(commit))?;
        if !files::is_real_dir(tree) {
            files::reset_dir(tree)?;
        }

        let mut extras = survey(tree, listing, &repo.settings)?;
        // The temp folder has just been made, and so has the rights that a checkout gives a folder.
        let fresh = self
            .temp()
            .metadata()
            .at("read", self.temp())?
            .permissions();
        let odd = extras
            .folders
            .iter()
            .filter(|(_, mode)| *mode != fresh.mode())
            .map(|(folder, _)| tree.join(folder));
        odd.into_iter().try_for_each(|folder| {
            std::fs::set_permissions(&folder, fresh.clone()).at("write", &folder)
        })?;
        extras
            .strays
            .iter()
            .try_for_each(|stray| files::remove(&tree.join(stray)))?;
        // Git looks into the git directory of a submodule, so the last user's goes first.
        laid.submodules
            .iter()
            .try_for_each(|submodule| files::remove(&tree.join(submodule).join(".git")))?;
        // Git writes files in the order of their names, and would filter some with no script or the last user's.
        let scripts = repo.scripts_that_git_runs()?.into_iter().map(PathBuf::from);
        control.check_out(
            commit,
            &scripts
                .filter(|script| listing.has_file(script))
                .collect::<Vec<_>>(),
        )?;
        self.must_hold(tree)?;
        repo.fill(control, commit.as_str())?;
        // The commit, or a filter, may have put a symlink where a folder was.
        self.must_hold(tree)?;
        extras.caches.retain(|cache| {
            tree.join(cache)
                .parent()
                .is_some_and(|folder| self.holds(folder))
        });
        if !extras.caches.is_empty() {
            laid.caches = control.ignored(&extras.caches)?;
            let unignored = extras
                .caches
                .iter()
                .filter(|cache| !laid.caches.contains(cache));
            unignored
                .into_iter()
                .try_for_each(|cache| files::remove(&tree.join(cache)))?;
        }
        Ok(laid)
    }
}
