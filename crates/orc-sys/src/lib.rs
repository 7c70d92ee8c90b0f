//! orc's access to the operating system: files, processes and their sandbox. Internal to orc and
//! not published.

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
compile_error!("orc runs only on Linux and macOS");

pub mod clock;
pub mod crash;
pub mod files;
pub mod host;
pub mod log;
pub mod parallel;
pub mod probe;
pub mod process;
pub mod progress;
pub mod proxy;
pub mod retry;
pub mod sandbox;
pub mod tls;
