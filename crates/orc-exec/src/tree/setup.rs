//! Knows when a tree needs its repo's `setup` command: once, and again when what it installs may have changed.

use std::path::{Path, PathBuf};

use orc_git::{Changed, Git, Repo};
use orc_model::config::CommandLine;
use orc_model::error::Result;
use orc_sys::files;

use super::checkout::Laid;
use super::listing::{Listing, names_dependencies};
use super::setup_inputs::InputWatcher;
use super::sweep::{remove_special_files, survey};
use super::{Slot, caches, change_times};

/// A run of `setup` that a tree is owed.
pub struct Setup<'a> {
    pub command: &'a CommandLine,
    slot: &'a Slot,
    repo: &'a Repo,
    /// The command, with a digest of the dependency manifests.
    definition: String,
    watcher: Option<InputWatcher>,
}

impl Slot {
    /// Readies the caches of a tree that has just been laid, and returns the run of `setup` that it still needs.
    pub fn prepare_setup<'a>(&'a self, repo: &'a Repo) -> Result<Option<Setup<'a>>> {
        let Some(command) = &repo.settings.setup else {
            if self.distrusts_caches(repo) {
                self.keep_only_installed(repo, None)?;
            }
            return Ok(None);
        };
        let dependencies = Laid::read(&self.control(repo))?
            .map(|laid| laid.dependencies)
            .unwrap_or_default();
        let definition = format!("{dependencies} {command}");
        let is_installed = if self.distrusts_caches(repo) {
            self.keep_only_installed(repo, Some(&definition))?
        } else {
            self.has_setup_stamp(repo, &definition)?
        };
        if is_installed {
            return Ok(None);
        }
        files::remove(&self.setup_stamp(repo))?;
        Ok(Some(Setup {
            command,
            slot: self,
            repo,
            definition,
            watcher: None,
        }))
    }

    /// Where caches are trusted, this file holds the definition of the last `setup` and the caches that it made.
    fn setup_stamp(&self, repo: &Repo) -> PathBuf {
        self.own("setup").join(repo.name.as_str())
    }

    fn has_setup_stamp(&self, repo: &Repo, definition: &str) -> Result<bool> {
        let stamp = files::read(&self.setup_stamp(repo))?.unwrap_or_default();
        let stamp = String::from_utf8_lossy(&stamp);
        let mut fields = stamp.split('\0');
        Ok(fields.next() == Some(definition)
            && fields.all(|cache| self.tree(&repo.name).join(cache).exists()))
    }
}

impl Setup<'_> {
    /// Starts to note what is read in the slot. The command has to run next.
    pub fn begin(&mut self) {
        if self.slot.distrusts_caches(self.repo) {
            self.watcher = InputWatcher::start(self.slot.path(), &self.repo.settings.cache);
        }
    }

    /// Records that the command has succeeded.
    pub fn done(mut self) -> Result<()> {
        let (slot, repo, tree) = (self.slot, self.repo, self.slot.tree(&self.repo.name));
        let inputs = self.watcher.take().and_then(|watcher| {
            watcher.finish(
                slot.path(),
                Path::new(repo.name.as_str()),
                &self.command.to_string(),
                &repo.settings.cache,
            )
        });
        remove_special_files(&tree, &repo.settings.cache);
        let Some(caches) = self.note_output(&slot.control(repo))? else {
            return Ok(());
        };
        if !slot.distrusts_caches(repo) {
            let caches: String = caches
                .iter()
                .map(|cache| format!("\0{}", cache.display()))
                .collect();
            return files::write(&slot.setup_stamp(repo), self.definition + &caches);
        }
        let Some(inputs) = inputs else { return Ok(()) };
        slot.record_installed(
            repo,
            self.definition,
            inputs,
            caches.iter().map(|cache| tree.join(cache)).collect(),
        )
    }

    /// Notes what it made in a tree and its submodules. Returns their caches, unless it made or changed something
    /// outside them, which the next recycling undoes.
    fn note_output(&self, control: &Git) -> Result<Option<Vec<PathBuf>>> {
        let Some(mut laid) = Laid::read(control)? else {
            return Ok(None);
        };
        let extras = survey(
            control.folder(),
            &Listing::new(control.entries(&laid.commit)?),
            &self.repo.settings,
        )?;
        let mut lasts = extras
            .strays
            .iter()
            .all(|stray| is_among(control.folder(), stray, &laid.included));
        let mut caches = extras.caches;
        for path in &laid.submodules {
            let inner = self.slot.inner_control(control, path);
            if Laid::read(&inner)?.is_none() || !self.slot.holds(inner.folder()) {
                continue;
            }
            let theirs = self.note_output(&inner)?;
            lasts &= theirs.is_some();
            caches.extend(theirs.iter().flatten().map(|cache| path.join(cache)));
        }
        change_times::reveal_edits(control, &laid)?;
        control.stage_all(
            &laid
                .submodules
                .iter()
                .map(PathBuf::as_path)
                .collect::<Vec<_>>(),
        )?;
        control.unstage(&laid.included)?;
        let after_setup = control.write_tree()?;
        // A worker is no worse off with a lock file that the installer has not tidied. A check might be.
        let is_harmless = |change: &Changed| {
            !self.slot.distrusts_caches(self.repo)
                && names_dependencies(&caches::file_name(&change.path))
        };
        lasts &= control
            .changes(&laid.commit, &after_setup)?
            .iter()
            .all(is_harmless);
        laid.after_setup = Some(after_setup);
        laid.made_by_setup = extras
            .strays
            .into_iter()
            .filter(|stray| stray.to_str().is_some())
            .collect();
        laid.write(control)?;
        Ok(lasts.then_some(caches))
    }
}

/// Whether `path` is one of `known`, or a folder of nothing else.
pub(super) fn is_among(tree: &Path, path: &Path, known: &[PathBuf]) -> bool {
    let is_known = |child: &PathBuf| {
        child
            .strip_prefix(tree)
            .is_ok_and(|child| is_among(tree, child, known))
    };
    known.iter().any(|file| file == path)
        || known.iter().any(|file| file.starts_with(path))
            && files::children(&tree.join(path)).iter().all(is_known)
}
