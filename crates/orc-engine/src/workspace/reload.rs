//! Keeps a command that runs for a long time on the configuration that is on disk.
//!
//! A [`Workspace`] never changes its configuration, so one step of work sees one set of rules. When
//! a file has been edited, a step that is about to decide or land fails with `config_changed`, and
//! its caller repeats it on [`Workspace::current`].

use std::sync::Arc;
use std::time::Duration;

use orc_model::error::{Code, Error, Result};
use orc_sys::host::Host;

use super::config_files::ConfigFiles;
use super::{Place, Workspace, load_config};

/// An editor may empty a file before it writes the new text, and an empty file is a valid one with
/// no checks. An edit therefore counts only once the files have stayed the same for this long.
const QUIET_PERIOD: Duration = Duration::from_millis(200);

impl Workspace {
    /// Returns this workspace with the configuration that is on disk now, or the reason why that
    /// cannot be used.
    pub(crate) fn current(&self) -> Result<&Self> {
        let mut newest = self;
        while let Some(successor) = newest.successor.get() {
            newest = successor;
        }
        if newest.config_files.changed_file().is_none() {
            return Ok(newest);
        }
        let reloaded = newest.reload()?;
        Ok(newest.successor.get_or_init(|| Box::new(reloaded)))
    }

    /// Returns this workspace, and each that has been loaded after it.
    pub(crate) fn with_successors(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |ws| ws.successor.get().map(AsRef::as_ref))
    }

    /// Fails with `config_changed` if a configuration file has been edited since it was read.
    pub(crate) fn require_current_config(&self) -> Result<()> {
        let Some(path) = self.config_files.changed_file() else {
            return Ok(());
        };
        let message = format!("{} has changed", path.display());
        Err(Error::needs_person(Code::ConfigChanged, message)
            .hint("run the command again, so that it follows the new settings"))
    }

    /// Runs `step` on the configuration that is on disk, and again if that changes in the meantime.
    pub(crate) fn with_current_config<'a, T>(
        &'a self,
        mut step: impl FnMut(&'a Self) -> Result<T>,
    ) -> Result<T> {
        loop {
            match step(self.current()?) {
                Err(error) if error.code == Code::ConfigChanged => {}
                result => return result,
            }
        }
    }

    /// Builds a workspace from the configuration that is on disk, once the files have stopped
    /// changing. It keeps this process's presence, and so its leases, and the choice of `--runner`.
    fn reload(&self) -> Result<Self> {
        let mut place = self.place.clone();
        // The new settings may name a repo that has been cloned into the workspace since it opened.
        if !place.lone
            && let Some(present) = Place::of_children(&place.root)
        {
            place.members = present.members;
        }
        let config_files = read_when_quiet(&self.host, &place);
        let config = load_config(&self.host, &place)?;
        let reloaded = Self {
            config_files,
            runners: self.runners.with_same_choice(),
            presence: Arc::clone(&self.presence),
            // Earlier workspaces stay in memory, and each would otherwise keep a connection open.
            store: Arc::clone(&self.store),
            ..Self::new(Arc::clone(&self.host), place, config)
        };
        reloaded.require_config()?;
        Ok(reloaded)
    }
}

/// Reads the configuration files once they have stayed the same for `QUIET_PERIOD`, so that a
/// half-written one is not used.
fn read_when_quiet(host: &Host, place: &Place) -> ConfigFiles {
    loop {
        let files = ConfigFiles::read(host, place);
        std::thread::sleep(QUIET_PERIOD);
        if files.changed_file().is_none() {
            return files;
        }
    }
}
