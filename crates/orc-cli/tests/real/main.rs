//! Tests against the real programs that `.ci/install-programs` provides: `cargo test --test real -- --ignored`.
#![allow(clippy::disallowed_methods)]

mod agents;
mod beads;
mod builds;
mod claude;
mod compose;
mod contract;
mod dashboard;
mod forge_contract;
mod forge_story;
mod git_versions;
mod goal;
mod mcp;
#[cfg(target_os = "linux")]
mod nomad;
mod programs;
mod projects;
mod setbacks;
mod teammates;
