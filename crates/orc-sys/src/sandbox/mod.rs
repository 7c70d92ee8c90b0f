//! Confines workers, `setup`, checks, and git in their trees.

mod defaults;
mod home;
mod kernel;
#[cfg(target_os = "linux")]
mod landlock;
#[cfg(target_os = "linux")]
pub(crate) mod namespaces;
mod queries;
#[cfg(target_os = "linux")]
mod readable_paths;
mod resolve;
mod rules;
#[cfg(any(target_os = "macos", test))]
pub(crate) mod seatbelt;
#[cfg(target_os = "linux")]
pub(crate) mod seccomp;
mod settings;
mod temp_alias;
#[cfg(target_os = "linux")]
mod thread;

pub use self::defaults::{SECRETS, credentials};
pub use self::home::{HomeFile, HomeLink, RegistryCredentials};
pub use self::kernel::{Isolation, Support, unavailable};
#[cfg(target_os = "linux")]
pub use self::landlock::{confined, isolation, support};
pub use self::rules::{Rules, Services};
#[cfg(target_os = "macos")]
pub use self::seatbelt::{isolation, support};
pub use self::settings::{Sandbox, expand};
pub use self::temp_alias::temp_alias;
