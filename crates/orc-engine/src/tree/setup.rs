//! Knows when a tree needs its repo's `setup` command: once, and again when what it installs may have changed.

use orc_model::config::CommandLine;

use super::Slot;
use super::lay::Laid;
use super::listing::Listing;
use super::sweep::survey;
use crate::error::Result;
use crate::files;
use crate::git::Repo;

/// A run of `setup` that a tree is owed.
pub struct Setup<'a> {
    pub command: &'a CommandLine,
    slot: &'a Slot,
    repo: &'a Repo,
    listing: &'a Listing,
}

impl Slot {
    pub fn setup_owed<'a>(&'a self, repo: &'a Repo, listing: &'a Listing) -> Result<Option<Setup<'a>>> {
        let Some(command) = &repo.settings.setup else { return Ok(None) };
        let setup = Setup { command, slot: self, repo, listing };
        let stamp = files::read(&self.own("setup"))?.unwrap_or_default();
        let stamp = String::from_utf8_lossy(&stamp);
        let mut lines = stamp.split('\0');
        if lines.next() == Some(&setup.inputs()) && lines.all(|cache| self.tree(&repo.name).join(cache).exists()) {
            return Ok(None);
        }
        files::remove(&self.own("setup"))?;
        Ok(Some(setup))
    }
}

impl Setup<'_> {
    fn inputs(&self) -> String {
        format!("{} {}", self.listing.dependencies_digest(), self.command)
    }

    /// Records that the command has succeeded.
    pub fn done(self) -> Result<()> {
        let control = self.slot.control(self.repo);
        let extras = survey(control.folder(), self.listing, &self.repo.settings.cache)?;
        let Some(mut laid) = Laid::read(&control)? else { return Ok(()) };
        // What it made outside the caches goes with the next recycling, and then has to be made again.
        if extras.strays.iter().all(|stray| laid.furniture.contains(stray)) {
            let caches = extras.caches.iter().map(|cache| format!("\0{}", cache.display()));
            files::write(&self.slot.own("setup"), self.inputs() + &caches.collect::<String>())?;
        }
        laid.furniture.extend(control.untracked()?);
        laid.write(&control)
    }
}
