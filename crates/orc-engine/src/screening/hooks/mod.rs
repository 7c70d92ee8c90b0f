//! Runs the repo's own git hooks, in the sandbox, on what orc commits and pushes.
//!
//! A hook runs in a pooled tree, and is always the target's version. One that fails is tried on the
//! base too. If it cannot run there either, it is reported once and skipped.

mod broken;
mod commit_msg;
mod context;
mod hook_edits;
mod install;
mod pre_commit;
mod pre_commit_home;
mod pre_push;
mod program;
mod refusal;
mod tree;

pub use self::commit_msg::{Message, NewCommit, commit_msg};
pub use self::context::Context;
pub use self::pre_commit::pre_commit;
pub use self::pre_push::{Push, pre_push};
pub use self::refusal::Refusal;
