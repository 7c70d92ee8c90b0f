//! Rebuilds local branches without the commits that a remote has withdrawn.
//!
//! A commit is withdrawn if a remote branch had it and has lost it to a force push.

mod branches;
mod command;
mod landing;
mod rebuild;

pub use self::command::replay;
pub(super) use self::landing::before_landing;
pub use self::rebuild::{Choice, NamedCommit, Replayed};
