//! Builds and runs one git command, always against an explicit git directory and with hooks off.
//!
//! `git` and `command` define the two types. `execute` runs a command: it applies `ownership`,
//! `hooks_off` and `tracking`, starts the process through `spawn`, and repeats it as `retry` says.

mod command;
mod execute;
mod git;
mod hooks_off;
mod ownership;
mod repo_state;
mod retry;
mod spawn;
mod tracking;

pub(crate) use self::command::{GitCommand, quote_alternate};
pub use self::git::Git;
