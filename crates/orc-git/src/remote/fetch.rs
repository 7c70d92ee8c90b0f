//! Fetches from a repo's remote, and lets callers that come close together share one fetch.

use std::time::{Duration, Instant};

use orc_model::error::{Error, Result};
use orc_sys::process::Cancel;

use crate::Repo;
use crate::repo::LastFetch;

const REUSE_SUCCESS_FOR: Duration = Duration::from_secs(60);
const REUSE_FAILURE_FOR: Duration = Duration::from_secs(10);

impl Repo {
    /// Brings the remote-tracking branches up to date, unless that was tried a moment ago.
    pub fn fetch(&self, cancel: &Cancel) -> Result<()> {
        let mut last_fetch = self.last_fetch.lock();
        if let Some(last) = &*last_fetch
            && is_reusable(last)
        {
            return last.result.clone();
        }
        let result = self.fetch_now(cancel);
        *last_fetch = Some(LastFetch {
            ended: Instant::now(),
            result: result.clone(),
        });
        result
    }

    /// Returns whether [`fetch`](Self::fetch) would have to wait for the remote.
    pub fn needs_fetch(&self) -> bool {
        // While another thread is fetching, the lock is not free.
        if let Some(last_fetch) = self.last_fetch.try_lock()
            && let Some(last) = &*last_fetch
            && last.ended.elapsed() < REUSE_SUCCESS_FOR
        {
            return false;
        }
        matches!(self.remote(), Ok(Some(_)))
    }

    /// Fetches, however recently that was done.
    pub fn refetch(&self, cancel: &Cancel) -> Result<()> {
        *self.last_fetch.lock() = None;
        self.fetch(cancel)
    }

    /// Runs `git fetch` on the repo's remote, without the reuse that [`fetch`](Self::fetch) adds. A
    /// repo without a remote succeeds at once.
    fn fetch_now(&self, cancel: &Cancel) -> Result<()> {
        let Some(remote) = self.remote()? else {
            return Ok(());
        };
        let _admin = self.admin_lock()?;
        let fetched = self
            .git
            .fetch_command()
            .args(["--no-prune", "--end-of-options", remote])
            // The reflog is what shows afterwards that this fetch has brought a force-push.
            .setting("core.logAllRefUpdates=true")
            .timeout(self.timeout)
            .cancel_on(cancel)
            .run();
        fetched
            .map_err(|error| fetch_error(&format!("`{remote}` in `{}`", self.name), remote, error))
    }
}

/// Returns whether a fetch is recent enough to stand in for a new one. A failure is reused for a
/// shorter time, and an error that stops everything is never reused.
fn is_reusable(fetch: &LastFetch) -> bool {
    let age = fetch.ended.elapsed();
    match &fetch.result {
        Ok(()) => age < REUSE_SUCCESS_FOR,
        Err(error) => age < REUSE_FAILURE_FOR && !error.stops_everything(),
    }
}

/// Returns the error for a failure to fetch `what` from `remote`.
pub(super) fn fetch_error(what: &str, remote: &str, cause: Error) -> Error {
    if cause.stops_everything() {
        return cause;
    }
    let hint = format!(
        "make sure that `git fetch {remote}` works in that repo without asking for input, then try again"
    );
    Error::failed_fetch(what, &cause).hint(hint)
}
