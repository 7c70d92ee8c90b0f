//! Gives a job mounts and a network of its own, where the machine grants unprivileged namespaces.
//!
//! There is no namespace for process ids, so the ids that a job prints are the machine's.

mod loopback;
mod syscalls;
mod unshare;

pub use self::loopback::{PROXY_PORT, listen_on_loopback};
pub use self::unshare::{are_available, enter};
