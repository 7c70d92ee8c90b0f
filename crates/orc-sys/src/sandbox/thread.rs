//! Makes a thread that may be restricted, and takes capabilities from it.

use std::io;

use rustix::thread::{CapabilitySet, capabilities, set_capabilities};

/// Drops the capabilities `dangerous` from the calling thread. No `exec` restores them: a
/// restricted thread gains no privileges.
pub(super) fn drop_capabilities(dangerous: CapabilitySet) -> io::Result<()> {
    let mut sets = capabilities(None)?;
    if !sets.permitted.intersects(dangerous) {
        return Ok(());
    }
    sets.effective.remove(dangerous);
    sets.permitted.remove(dangerous);
    sets.inheritable.remove(dangerous);
    Ok(set_capabilities(None, sets)?)
}

/// Runs `work` on a new thread, because Landlock and seccomp restrict a thread for good.
pub(super) fn on_own_thread<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| scope.spawn(work).join())
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
