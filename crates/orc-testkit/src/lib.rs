//! Scratch workspaces, scripted workers and a driver for the `orc` binary, for tests only.
#![allow(clippy::disallowed_methods)] // Tests start git and orc themselves, so as not to trust the code they test.

pub mod docker;
pub mod dolt;
mod files;
pub mod forge;
mod http;
mod http_server;
mod json;
pub mod model;
mod namespaces;
#[cfg(target_os = "linux")]
pub mod nomad;
mod output;
mod peer;
mod process;
#[cfg(target_os = "linux")]
mod process_tree;
#[cfg(target_os = "linux")]
mod refusal;
mod relay;
mod repo;
mod terminal;
mod wait;
pub mod web;
mod workspace;

pub use http_server::HttpServer;
pub use namespaces::has_namespaces;
pub use output::Output;
pub use peer::Peer;
pub use process::{Invocation, Running};
#[cfg(target_os = "linux")]
pub use refusal::Refusal;
pub use relay::Relay;
pub use repo::Repo;
pub use rustix::process::Signal;
pub use terminal::Terminal;
pub use wait::wait_until;
pub use workspace::Workspace;
