//! The only code that starts a process.

#![allow(clippy::disallowed_methods)]

mod cancel;
mod control;
#[cfg(target_os = "linux")]
mod direct_connections;
mod gateway;
mod job;
mod launch;
#[cfg(target_os = "macos")]
mod macos;
mod open_files;
mod ports;
mod program;
pub mod relay;
mod running;
mod service_client;
pub mod service_host;
// On macOS, services listen on the machine's loopback, and so none of them is exported.
#[cfg_attr(target_os = "macos", allow(dead_code, unused_imports))]
mod service_ports;
mod service_protocol;
mod spawn;
pub mod supervisor;
mod suspend;
pub mod table;

pub use self::cancel::Cancel;
pub use self::job::Job;
pub use self::open_files::raise_open_files_limit;
pub use self::ports::keep_port;
pub use self::program::{Input, Output, Program};
pub use self::running::{End, Stream};
pub use self::service_client::ServiceClient;
pub use self::service_protocol::refusals_file;
