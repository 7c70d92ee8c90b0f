//! Runs a flow's services on exact commits, with leased ports, and leaves nothing behind when they
//! stop.
//!
//! The services of one flow are called its environment. A helper process, the service host, owns
//! their processes, so that they can outlive the command that started them.

mod access;
mod boot;
mod compose;
mod config;
mod denials;
mod docker;
mod env_dir;
mod evidence;
mod host;
mod lifecycle;
mod logs;
mod plan;
mod probe;
mod state;

pub use self::access::ServiceAccess;
pub use self::boot::{NotUp, Startup};
pub use self::config::{definition, is_configured};
pub use self::lifecycle::{Probed, Running, Up, down, for_checks, status, up};
pub use self::plan::CommitOf;
pub use self::state::{Health, ServiceState, State, Status};
