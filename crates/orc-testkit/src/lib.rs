//! Scratch workspaces, scripted workers and a driver for the `orc` binary, for tests only.
#![allow(clippy::disallowed_methods)] // Tests start git and orc themselves, so as not to trust the code they test.

pub mod docker;
pub mod dolt;
pub mod forge;
pub mod model;
#[cfg(target_os = "linux")]
pub mod nomad;
mod peer;
mod process;
mod relay;
mod repo;
mod terminal;
pub mod web;
mod workspace;

pub use peer::Peer;
pub use process::{Invocation, Output, Running, wait_until};
pub use relay::Relay;
pub use repo::Repo;
pub use rustix::process::Signal;
pub use terminal::Terminal;
pub use workspace::Workspace;
