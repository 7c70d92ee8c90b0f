//! Every side effect of orc. Synchronous, and silent: front ends do the printing. Internal and not published.

mod agent;
pub mod bd;
mod budget;
mod checks;
mod crash;
mod env;
mod error;
mod files;
pub mod forge;
mod gate;
mod git;
mod hooks;
mod host;
mod log;
pub mod ops;
mod parallel;
pub mod process;
mod progress;
mod pulls;
mod recovery;
pub mod runner;
mod sandbox;
mod store;
mod sync;
mod tree;
mod views;
mod work;
pub mod workspace;

pub use error::{Error, Kind, Result};
pub use host::Host;
pub use process::Cancel;
pub use progress::{Observer, Progress, Stage, Watch};
pub use store::records;
pub use views::damaged_files;
pub use workspace::Workspace;
