//! Enforces rules on macOS with Seatbelt, through `/usr/bin/sandbox-exec`.
//!
//! Only `command`, `queries` and `user_folders` need macOS. The rest is tested on Linux too.

#![cfg_attr(not(target_os = "macos"), allow(dead_code))]

#[cfg(target_os = "macos")]
mod command;
mod paths;
mod ports;
mod profile;
#[cfg(target_os = "macos")]
mod queries;
#[cfg(target_os = "macos")]
mod user_folders;

#[cfg(target_os = "macos")]
pub use self::command::{JobSandbox, confined, isolation, short_command, support};
#[cfg(target_os = "macos")]
pub use self::paths::SHARED_FOLDERS;
#[cfg(target_os = "macos")]
pub use self::ports::{Ports, listen_for_proxy, listening_ports};
#[cfg(target_os = "macos")]
pub use self::queries::has_mark;
