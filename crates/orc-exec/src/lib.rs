//! Runs agents, checks and services in pooled trees, here or on a cluster. It cannot see the store.
//!
//! Internal to orc and not published.

pub mod agent;
pub mod bd_channel;
pub mod checks;
pub mod denials;
pub mod machine;
pub mod runner;
pub mod services;
pub mod tree;
pub mod worktree_setup;
