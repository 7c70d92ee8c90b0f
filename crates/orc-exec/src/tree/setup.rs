//! Knows when a tree needs its repo's `setup` command: once, and again when what it installs may
//! have changed.

use std::path::PathBuf;

use orc_ecosystem::is_dependency_file;
use orc_git::{Changed, Git, Repo};
use orc_model::config::CommandLine;
use orc_model::error::Result;
use orc_model::names::Oid;
use orc_sys::files;
use orc_sys::process::Program;

use super::listing::Listing;
use super::record::CheckoutRecord;
use super::setup_inputs::{InputWatcher, Inputs, SetupPlace};
use super::slot::Slot;
use super::{edits, scan, special_files};

/// A run of `setup` that a tree needs.
pub struct Setup<'a> {
    pub command: &'a CommandLine,
    slot: &'a Slot,
    repo: &'a Repo,
    /// The command, with a digest of the dependency manifests.
    definition: String,
    watcher: Option<InputWatcher>,
}

impl Slot {
    /// Removes the caches that cannot be trusted from a tree that has just been checked out.
    /// Returns the run of `setup` that the tree still needs, if any.
    pub fn prepare_setup<'a>(&'a self, repo: &'a Repo) -> Result<Option<Setup<'a>>> {
        let Some(command) = &repo.settings.setup else {
            if self.distrusts_caches(repo) {
                self.keep_only_installed(repo, None)?;
            }
            return Ok(None);
        };
        let dependencies = CheckoutRecord::read(&self.control(repo))?
            .map(|record| record.dependencies)
            .unwrap_or_default();
        let definition = format!("{dependencies} {command}");
        let is_in_home = self.home_has_setup(repo);
        let is_installed = if self.distrusts_caches(repo) {
            self.keep_only_installed(repo, is_in_home.then_some(&definition))?
        } else {
            is_in_home && self.has_setup_stamp(repo, &definition)?
        };
        if is_installed {
            return Ok(None);
        }
        files::remove(&self.setup_stamp(repo))?;
        if is_in_home {
            self.remove_setups_from_home(repo)?;
        }
        Ok(Some(Setup {
            command,
            slot: self,
            repo,
            definition,
            watcher: None,
        }))
    }

    /// Returns the file that records the last run of `setup` in a slot whose caches are trusted. It
    /// holds that run's definition and then the caches that it made, separated by NULs.
    fn setup_stamp(&self, repo: &Repo) -> PathBuf {
        self.orc_path("setup").join(repo.name.as_str())
    }

    /// Tells whether `setup` has run with this `definition`, and the caches that it made still
    /// exist.
    fn has_setup_stamp(&self, repo: &Repo, definition: &str) -> Result<bool> {
        let stamp = files::read(&self.setup_stamp(repo))?.unwrap_or_default();
        let stamp = String::from_utf8_lossy(&stamp);
        let mut fields = stamp.split('\0');
        if fields.next() != Some(definition) {
            return Ok(false);
        }
        let tree = self.tree(&repo.name);
        Ok(fields.all(|cache| tree.join(cache).exists()))
    }

    /// Records that `setup` has run with this `definition` and made `caches`, so that
    /// `has_setup_stamp` can spare the next job that run.
    fn write_setup_stamp(&self, repo: &Repo, definition: &str, caches: &[PathBuf]) -> Result<()> {
        let mut stamp = definition.to_owned();
        for cache in caches {
            stamp.push('\0');
            stamp.push_str(&cache.to_string_lossy());
        }
        files::write(&self.setup_stamp(repo), stamp)
    }
}

impl Setup<'_> {
    /// Gives `program` the registries' credentials, and starts to note what is read in the slot.
    /// The program has to run next.
    pub fn begin(&mut self, program: &mut Program) -> Result<()> {
        self.slot.lend_credentials(self.repo, program)?;
        if self.slot.distrusts_caches(self.repo) {
            self.watcher = InputWatcher::start(SetupPlace::new(self.slot.path(), self.repo));
        }
        Ok(())
    }

    /// Records that the command has succeeded.
    pub fn done(mut self) -> Result<()> {
        let Self { slot, repo, .. } = self;
        let tree = slot.tree(&repo.name);
        let inputs = self.finish_watching();
        special_files::remove_all(&tree, repo.cache_patterns());
        slot.require_settings(repo)?;
        let caches = self.record_output(&slot.control(repo))?;
        slot.record_setup_in_home(repo)?;
        let Some(caches) = caches else {
            return Ok(());
        };
        if !slot.distrusts_caches(repo) {
            return slot.write_setup_stamp(repo, &self.definition, &caches);
        }
        let Some(inputs) = inputs else { return Ok(()) };
        let caches = caches.iter().map(|cache| tree.join(cache)).collect();
        slot.record_installed(repo, self.definition.clone(), inputs, caches)
    }

    /// Returns what the command has read, if that was watched and is known.
    fn finish_watching(&mut self) -> Option<Inputs> {
        let watcher = self.watcher.take()?;
        let place = SetupPlace::new(self.slot.path(), self.repo);
        watcher.finish(place, &self.command.to_string())
    }

    /// Records what the command made in a tree and its submodules, and returns their caches.
    ///
    /// Returns `None` if it made or changed something outside the caches, which the next checkout
    /// will undo.
    fn record_output(&self, control: &Git) -> Result<Option<Vec<PathBuf>>> {
        let Some(mut record) = CheckoutRecord::read(control)? else {
            return Ok(None);
        };
        let tree = control.folder();
        let listing = Listing::new(control.entries(&record.commit)?);
        let extras = scan::find_extras(tree, &listing, &self.repo.settings)?;
        let mut is_reusable = extras
            .untracked
            .iter()
            .all(|path| scan::consists_of(tree, path, &record.included));
        let mut caches = extras.caches;
        for path in &record.submodules {
            let inner = self.slot.submodule_control(control, path);
            if CheckoutRecord::read(&inner)?.is_none() || !self.slot.contains_folder(inner.folder())
            {
                continue;
            }
            match self.record_output(&inner)? {
                Some(inner_caches) => {
                    caches.extend(inner_caches.iter().map(|cache| path.join(cache)))
                }
                None => is_reusable = false,
            }
        }

        let after_setup = write_tree(control, &record)?;
        let changes = control.changes(&record.commit, &after_setup)?;
        if !changes
            .iter()
            .all(|change| self.is_harmless_to_undo(change))
        {
            is_reusable = false;
        }
        record.after_setup = Some(after_setup);
        record.made_by_setup = extras.untracked;
        // JSON cannot hold a path that is not UTF-8.
        record.made_by_setup.retain(|path| path.to_str().is_some());
        record.write(control)?;
        Ok(is_reusable.then_some(caches))
    }

    /// Tells whether the next job can do without a change that the command made to a tracked file.
    ///
    /// An installer may rewrite its lock file. A worker can do without that rewrite, but it could
    /// change the result of a check.
    fn is_harmless_to_undo(&self, change: &Changed) -> bool {
        !self.slot.distrusts_caches(self.repo)
            && is_dependency_file(&files::file_name(&change.path))
    }
}

impl Drop for Setup<'_> {
    /// Takes the credentials out of the home. If that fails, it is done before the next job starts.
    fn drop(&mut self) {
        let _ = self.slot.require_settings(self.repo);
    }
}

/// Stages the files as they are, without the included ones, and returns the tree object.
fn write_tree(control: &Git, record: &CheckoutRecord) -> Result<Oid> {
    edits::reveal_to_git(control, record)?;
    let submodules: Vec<_> = record.submodules.iter().map(PathBuf::as_path).collect();
    control.stage_all(&submodules)?;
    control.unstage(&record.included)?;
    control.write_tree()
}
