//! Reads what the system tells about the machine's processes.

#[cfg(target_os = "macos")]
mod libproc;
#[cfg(any(target_os = "macos", test))]
mod procargs;
#[cfg(not(target_os = "macos"))]
mod procfs;
mod status;

#[cfg(target_os = "macos")]
pub use self::libproc::Process;
#[cfg(not(target_os = "macos"))]
pub use self::procfs::Process;
pub use self::status::Status;
