//! Runs a flow's services on exact commits, with leased ports, and leaves nothing behind when they
//! stop.
//!
//! The services of one flow are called its environment. A helper process, the service host, owns
//! their processes, so that they can outlive the command that started them.
//!
//! The environment of `orc env up` is *kept*: its ports and data last until the flow is cleaned up.
//! One for checks or for an agent starts from nothing, and never sees that data.

mod access;
mod boot;
mod compose;
mod config;
mod denials;
mod docker;
mod env_dir;
mod evidence;
mod exec;
mod host;
mod lifecycle;
mod logs;
mod plan;
mod ports;
mod probe;
mod state;

pub use self::access::ServiceAccess;
pub use self::boot::{NotUp, Startup};
pub use self::config::{definition, is_configured};
pub use self::exec::{Exec, ExecPlace};
pub use self::lifecycle::{Probed, Running, Up, down, for_checks, remove, status, throwaway, up};
pub use self::logs::{LogLine, LogReader};
pub use self::plan::{Source, SourceOf};
pub use self::state::{Health, ServiceState, State, Status};
