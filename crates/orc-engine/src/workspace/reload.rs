//! Keeps a command that runs for a long time on the configuration that is on disk.
//!
//! A [`Workspace`] never changes its configuration, so one step of work sees one set of rules. When a file has been
//! edited, a step that is about to decide or land fails with `config_changed`, and its caller repeats it on
//! [`Workspace::current`].

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use orc_model::error::{Code, Error, Result};
use orc_sys::host::Host;

use super::{CONFIG, Place, Workspace, settings};

/// An editor may empty a file before it writes the new text, and an empty file is a valid one with no checks. An edit
/// therefore counts only once the files have stayed the same for this long.
const QUIET_PERIOD: Duration = Duration::from_millis(200);

/// The files that make up a configuration, each with its text or with the reason why it could not be read.
#[derive(Default)]
pub(super) struct ConfigFiles(Vec<(PathBuf, Result<String, String>)>);

impl ConfigFiles {
    pub(super) fn read(host: &Host, place: &Place) -> Self {
        let mut paths = vec![place.root.join(CONFIG)];
        paths.extend(host.personal_config());
        if !place.lone {
            paths.extend(
                place
                    .members
                    .iter()
                    .map(|member| member.settings_file(CONFIG)),
            );
        }
        let mut files = Vec::new();
        for path in paths {
            let text = settings::read_text(&path).map_err(|error| error.message);
            files.push((path, text));
        }
        Self(files)
    }

    /// Returns a file that is no longer as it was read.
    fn changed_file(&self) -> Option<&PathBuf> {
        for (path, text) in &self.0 {
            if settings::read_text(path).map_err(|error| error.message) != *text {
                return Some(path);
            }
        }
        None
    }
}

impl Workspace {
    /// Returns this workspace with the configuration that is on disk now, or the reason why that cannot be used.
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

    /// Fails with `config_changed` if a configuration file has been edited since this workspace read it.
    pub(crate) fn require_current_config(&self) -> Result<()> {
        match self.config_files.changed_file() {
            None => Ok(()),
            Some(path) => Err(Error::needs_person(
                Code::ConfigChanged,
                format!("{} has changed", path.display()),
            )
            .hint("run the command again, so that it follows the new settings")),
        }
    }

    /// Runs `step` on the configuration that is on disk, and runs it again if that changes in the meantime.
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

    fn reload(&self) -> Result<Self> {
        let mut place = self.place.clone();
        // The new settings may name a repo that has been cloned into the workspace since it was opened.
        if !place.lone
            && let Some(present) = Place::of_children(&place.root)
        {
            place.members = present.members;
        }
        let config_files = loop {
            let files = ConfigFiles::read(&self.host, &place);
            std::thread::sleep(QUIET_PERIOD);
            if files.changed_file().is_none() {
                break files;
            }
        };
        let config = settings::load(&self.host, &place)?;
        let reloaded = Self {
            config_files,
            runners: self.runners.with_same_choice(),
            presence: Arc::clone(&self.presence),
            ..Self::new(Arc::clone(&self.host), place, config)
        };
        reloaded.require_config()?;
        Ok(reloaded)
    }
}
