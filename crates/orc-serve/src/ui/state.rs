//! The state that all requests to the dashboard share.

use orc_sys::host::Host;
use orc_sys::process::Cancel;
use tokio::sync::watch;

pub struct Shared {
    pub host: Host,
    /// The secret at the start of every path.
    pub token: String,
    /// Cancels a landing that a button has started.
    pub cancel: Cancel,
    /// Signals each change of the store.
    pub changes: watch::Receiver<()>,
}
