//! Wraps the system calls for namespaces that no library offers as safe functions.
//!
//! None of them allocates, so they can be called in the child of a process with several threads.

#![allow(unsafe_code)]

use std::ffi::CStr;
use std::io;
use std::os::fd::{AsFd, AsRawFd};

use rustix::io::retry_on_intr;
use rustix::net::{AddressFamily, SocketFlags, SocketType, socket_with};
use rustix::process::{Pid, WaitOptions, waitpid};
use rustix::thread::UnshareFlags;

/// Moves this process into new `namespaces`.
pub fn unshare(namespaces: UnshareFlags) -> io::Result<()> {
    assert!(!namespaces.contains(UnshareFlags::FILES));
    // SAFETY: Only `FILES` is unsound, as it takes descriptors away from other threads.
    Ok(unsafe { rustix::thread::unshare_unsafe(namespaces) }?)
}

/// A copy of this process that runs one function.
pub struct Forked(Pid);

impl Forked {
    /// Runs `work` in a copy of this process. `work` must neither allocate nor take a lock, since
    /// another thread may hold that lock at the time of the copy.
    pub fn run(work: impl FnOnce() -> io::Result<()>) -> io::Result<Self> {
        // SAFETY: The child makes only system calls, and exits without running any destructor.
        let pid = check(unsafe { libc::fork() }.into())?;
        if let Some(child) = Pid::from_raw(pid as i32) {
            return Ok(Self(child));
        }
        let code = match work() {
            Ok(()) => 0,
            Err(error) => error.raw_os_error().unwrap_or(libc::EIO),
        };
        // SAFETY: The call takes no pointer and does not return.
        unsafe { libc::_exit(code) }
    }

    /// Waits for the copy to exit, and returns the result of its work.
    pub fn wait(self) -> io::Result<()> {
        let ended = retry_on_intr(|| waitpid(Some(self.0), WaitOptions::empty()))?;
        match ended.and_then(|(_, status)| status.exit_status()) {
            Some(0) => Ok(()),
            Some(code) => Err(io::Error::from_raw_os_error(code)),
            None => Err(io::ErrorKind::Interrupted.into()),
        }
    }
}

/// Sets and clears `MOUNT_ATTR_*` flags of the mount at `path` in `folder`. An empty path means
/// `folder` itself. With `is_recursive`, it also changes all the mounts below.
pub fn change_mount(
    folder: impl AsFd,
    path: &CStr,
    set: u64,
    clear: u64,
    is_recursive: bool,
) -> io::Result<()> {
    let attributes = libc::mount_attr {
        attr_set: set,
        attr_clr: clear,
        propagation: 0,
        userns_fd: 0,
    };
    let recursive = if is_recursive { libc::AT_RECURSIVE } else { 0 };
    // SAFETY: The kernel only reads `path` and `attributes`, which outlive the call.
    check(unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            folder.as_fd().as_raw_fd(),
            path.as_ptr(),
            libc::AT_EMPTY_PATH | recursive,
            &raw const attributes,
            size_of::<libc::mount_attr>(),
        )
    })?;
    Ok(())
}

/// Switches the loopback of this process's network on, which gives it 127.0.0.1 and ::1.
pub fn bring_loopback_up() -> io::Result<()> {
    let socket = socket_with(
        AddressFamily::INET,
        SocketType::DGRAM,
        SocketFlags::CLOEXEC,
        None,
    )?;
    // SAFETY: The request is plain data, for which all zeros are valid.
    let mut request: libc::ifreq = unsafe { std::mem::zeroed() };
    request.ifr_name[0] = b'l' as libc::c_char;
    request.ifr_name[1] = b'o' as libc::c_char;
    request.ifr_ifru.ifru_flags = libc::IFF_UP as libc::c_short;
    let command = libc::SIOCSIFFLAGS as _;
    // SAFETY: This command reads one `ifreq`, which outlives the call.
    check(unsafe { libc::ioctl(socket.as_raw_fd(), command, &raw const request) }.into())?;
    Ok(())
}

fn check(result: libc::c_long) -> io::Result<libc::c_long> {
    if result < 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(result)
}
