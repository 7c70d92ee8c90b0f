//! Opens the workspace around a folder.

use std::sync::Arc;

use orc_model::config::Config;
use orc_model::error::Result;
use orc_store::Store;
use orc_sys::host::Host;

use super::config_files::ConfigFiles;
use super::{Place, Workspace, load_config, locate};

impl Workspace {
    /// Loads the workspace around the host's folder.
    ///
    /// Front ends call `ops::open` instead, which also runs recovery.
    pub(crate) fn load(host: Host) -> Result<Self> {
        let place = locate(&host)?;
        // The files are read first, so that an edit in between is noticed later.
        let config_files = ConfigFiles::read(&host, &place);
        let config = load_config(&host, &place)?;
        let mut ws = Self::new(Arc::new(host), place, config);
        ws.config_files = config_files;
        ws.prepare_repos()?;
        if ws.store.exists() {
            ws.follow_move()?;
            for repo in ws.repos() {
                repo.relink_worktrees()?;
            }
        }
        Ok(ws)
    }

    /// Opens the workspace at `place` with `config`, which need not be on disk. It changes nothing.
    pub(crate) fn with_config(host: &Host, place: &Place, config: Config) -> Self {
        Self::new(Arc::new(host.clone()), place.clone(), config)
    }

    /// Opens the workspace as if it had no store, for a command that can do without a damaged one.
    pub(crate) fn open_without_store(host: Host) -> Result<Self> {
        let place = locate(&host)?;
        let config = load_config(&host, &place)?;
        let mut ws = Self::new(Arc::new(host), place, config);
        ws.store = Arc::new(Store::bypassed(ws.store.dir()));
        Ok(ws)
    }

    /// Removes the locks that dead processes have left in the user's repos, and refuses a lone repo
    /// that belongs to another user.
    fn prepare_repos(&self) -> Result<()> {
        for repo in self.repos() {
            match repo.require_safe_owner() {
                Ok(()) => {
                    // A lock that stays is in nobody's way yet. A command that meets it reports it.
                    let _ = repo.clear_up_after_dead_processes();
                }
                // The store and the `orc.toml` of a lone repo belong to that other user too.
                Err(refusal) if self.place.lone => return Err(refusal),
                // A member is refused only when a command uses it.
                Err(_) => {}
            }
        }
        Ok(())
    }
}
