//! The use cases, a module each. Every front end calls these, and holds no rule of its own.

pub mod address;
pub mod beads;
pub mod board;
pub mod cleanup;
pub mod code_review;
pub mod context;
pub mod decide;
pub mod demo;
pub mod diff;
pub mod doctor;
mod drafts;
pub mod env;
pub mod evict;
pub mod flow;
pub mod init;
pub mod land;
pub mod log;
mod lookup;
pub mod missing;
mod open;
pub mod plan;
pub mod provenance;
pub mod qa;
pub mod replay;
pub mod restore;
pub mod resume;
pub mod run;
mod seed;
pub mod ship;
pub mod start;
pub mod status;
pub mod task;
pub mod unlisted;
pub mod worktree;

pub use self::open::{open, refresh_views};
pub use crate::scheduler::notify;
