//! Finds the commits that a branch of a remote once had and has dropped, and replays work without
//! them.
//!
//! Someone who force-pushes a commit away wants it gone, often because it holds a secret. Every
//! branch that was cut before then still has the commit, and git would merge it back without a
//! word.

mod detect;
mod remote_branch;
mod replay;

pub use self::detect::{Withdrawn, list_commits};
pub use self::remote_branch::RemoteBranch;
pub use self::replay::Replacements;
pub use crate::objects::Commit;
