//! Tests against the real programs that `.ci/install-programs` provides: `cargo test --test real -- --ignored`.
#![allow(clippy::disallowed_methods)]

mod agents;
mod beads;
mod builds;
mod cheats;
mod checked;
mod claude;
mod compose;
mod contract;
mod dashboard;
mod forge_contract;
mod forge_story;
mod git_versions;
mod go_runner;
mod goal;
mod init;
mod installed_copies;
mod jvm_runners;
mod mcp;
mod node_runners;
#[cfg(target_os = "linux")]
mod nomad;
mod programs;
mod projects;
mod python_runners;
mod questions;
mod rust_runners;
mod setbacks;
mod teammates;
mod test_reports;
