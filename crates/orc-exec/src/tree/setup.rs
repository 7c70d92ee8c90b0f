//! Knows when a tree needs its repo's `setup` command: once, and again when what it installs may have changed.

use std::path::{Path, PathBuf};

use orc_git::{Git, Repo};
use orc_model::config::CommandLine;
use orc_model::error::Result;
use orc_sys::files;

use super::Slot;
use super::checkout::Laid;
use super::listing::Listing;
use super::sweep::{remove_special_files, survey};

/// A run of `setup` that a tree is owed.
pub struct Setup<'a> {
    pub command: &'a CommandLine,
    slot: &'a Slot,
    repo: &'a Repo,
    dependencies: String,
}

impl Slot {
    pub fn setup_owed<'a>(&'a self, repo: &'a Repo) -> Result<Option<Setup<'a>>> {
        let Some(command) = &repo.settings.setup else {
            return Ok(None);
        };
        let dependencies = Laid::read(&self.control(repo))?
            .map(|laid| laid.dependencies)
            .unwrap_or_default();
        let setup = Setup {
            command,
            slot: self,
            repo,
            dependencies,
        };
        let stamp = files::read(&setup.stamp())?.unwrap_or_default();
        let stamp = String::from_utf8_lossy(&stamp);
        let mut lines = stamp.split('\0');
        if lines.next() == Some(&setup.inputs())
            && lines.all(|cache| self.tree(&repo.name).join(cache).exists())
        {
            return Ok(None);
        }
        files::remove(&setup.stamp())?;
        Ok(Some(setup))
    }
}

impl Setup<'_> {
    fn stamp(&self) -> PathBuf {
        self.slot.own("setup").join(self.repo.name.as_str())
    }

    fn inputs(&self) -> String {
        format!("{} {}", self.dependencies, self.command)
    }

    /// Records that the command has succeeded.
    pub fn done(self) -> Result<()> {
        remove_special_files(&self.slot.tree(&self.repo.name), &self.repo.settings.cache);
        let Some(caches) = self.note_output(&self.slot.control(self.repo))? else {
            return Ok(());
        };
        let caches = caches.iter().map(|cache| format!("\0{}", cache.display()));
        files::write(&self.stamp(), self.inputs() + &caches.collect::<String>())
    }

    /// Notes what it made in a tree and its submodules. Gives their caches, unless it made something outside them,
    /// which goes with the next recycling and then has to be made again.
    fn note_output(&self, control: &Git) -> Result<Option<Vec<PathBuf>>> {
        let Some(mut laid) = Laid::read(control)? else {
            return Ok(None);
        };
        let extras = survey(
            control.folder(),
            &Listing::new(control.entries(&laid.commit)?),
            &self.repo.settings.cache,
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
        control.stage_all(
            &laid
                .submodules
                .iter()
                .map(PathBuf::as_path)
                .collect::<Vec<_>>(),
        )?;
        control.unstage(&laid.included)?;
        laid.after_setup = Some(control.write_tree()?);
        laid.write(control)?;
        Ok(lasts.then_some(caches))
    }
}

/// Whether `path` is one of `known`, or a folder of nothing else.
fn is_among(tree: &Path, path: &Path, known: &[PathBuf]) -> bool {
    let is_known = |child: &PathBuf| {
        child
            .strip_prefix(tree)
            .is_ok_and(|child| is_among(tree, child, known))
    };
    known.iter().any(|file| file == path)
        || known.iter().any(|file| file.starts_with(path))
            && files::children(&tree.join(path)).iter().all(is_known)
}
