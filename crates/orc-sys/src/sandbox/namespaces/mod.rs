//! Gives a job mounts and a network of its own, where the machine grants unprivileged namespaces.
//!
//! There is no namespace for process ids, so the ids that a job prints are the machine's.

mod mount_table;
mod mounts;
mod plan;
mod syscalls;
mod unshare;
mod view;

pub use self::unshare::{are_available, enter};
pub use self::view::FileView;
