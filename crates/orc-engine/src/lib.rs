//! Every side effect of orc. Synchronous, and silent: front ends do the printing. Internal and not
//! published.

mod agents;
mod blame;
mod denials;
mod evidence;
mod flows;
mod gate;
pub mod ops;
mod proof;
mod pulls;
mod recovery;
mod report;
mod runners;
mod scheduler;
mod screening;
mod targets;
mod task;
mod tracker;
mod verify;
mod views;
pub mod workspace;

pub use views::damaged_files;
pub use workspace::Workspace;
