//! Names a unix socket by a short path, wherever it lies. A socket's path may have only 103 bytes
//! on macOS, and 107 on Linux.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

/// Calls `open` with a short path to the socket `name` in `folder`.
#[cfg(not(target_os = "macos"))]
pub fn with_socket_path<T: Send>(
    folder: &Path,
    name: &str,
    open: impl FnOnce(PathBuf) -> io::Result<T> + Send,
) -> io::Result<T> {
    let handle = File::open(folder)?;
    open(format!("/proc/self/fd/{}/{name}", handle.as_raw_fd()).into())
}

/// Calls `open` with a short path to the socket `name` in `folder`. The path is relative, and the
/// call is made on a thread that has `folder` as a working directory of its own.
#[cfg(target_os = "macos")]
#[allow(unsafe_code)]
pub fn with_socket_path<T: Send>(
    folder: &Path,
    name: &str,
    open: impl FnOnce(PathBuf) -> io::Result<T> + Send,
) -> io::Result<T> {
    unsafe extern "C" {
        safe fn pthread_fchdir_np(fd: std::ffi::c_int) -> std::ffi::c_int;
    }

    let handle = File::open(folder)?;
    let open_in_folder = || {
        if pthread_fchdir_np(handle.as_raw_fd()) != 0 {
            return Err(io::Error::last_os_error());
        }
        open(name.into())
    };
    std::thread::scope(|scope| scope.spawn(open_in_folder).join())
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::{UnixListener, UnixStream};

    use super::*;

    #[test]
    fn a_socket_works_in_a_folder_whose_path_is_too_long_for_one() {
        let scratch = tempfile::tempdir().unwrap();
        let folder = scratch.path().join("x".repeat(120));
        std::fs::create_dir(&folder).unwrap();
        let _listener = with_socket_path(&folder, "a.sock", UnixListener::bind).unwrap();
        assert!(folder.join("a.sock").exists());
        assert!(UnixStream::connect(folder.join("a.sock")).is_err());
        with_socket_path(&folder, "a.sock", UnixStream::connect).unwrap();
    }
}
