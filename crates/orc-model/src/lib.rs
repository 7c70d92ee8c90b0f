//! What orc decides, with no I/O. Internal to orc and not published.

pub mod agent;
pub mod beads;
pub mod commit_message;
pub mod config;
pub mod duty;
pub mod feedback;
pub mod graph;
pub mod json_file;
pub mod limits;
pub mod marker;
pub mod names;
pub mod plan;
pub mod policy;
pub mod prompt;
pub mod proposal;
pub mod propose;
pub mod pull_request;
pub mod questions;
pub mod queue;
pub mod reconcile;
pub mod registry;
pub mod review;
pub mod roles;
pub mod suggest;
pub mod task;
pub mod text;
