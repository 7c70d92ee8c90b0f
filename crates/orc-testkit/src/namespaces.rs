//! Finds out whether this machine grants unprivileged namespaces.

use std::sync::LazyLock;

/// Returns whether orc's jobs get namespaces of their own on this machine. Ubuntu 24.04 and
/// Docker refuse them, and macOS has none.
pub fn has_namespaces() -> bool {
    static HAS_NAMESPACES: LazyLock<bool> = LazyLock::new(can_mount_in_new_namespaces);
    *HAS_NAMESPACES
}

/// Tries a mount too, because Ubuntu grants the namespaces and then no capability in them.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn can_mount_in_new_namespaces() -> bool {
    use std::os::unix::process::CommandExt;

    use rustix::mount::{MountPropagationFlags, mount_change};

    let enter = || {
        // SAFETY: The child has one thread, and the call takes no pointer.
        let flags = libc::CLONE_NEWUSER | libc::CLONE_NEWNS | libc::CLONE_NEWNET;
        if unsafe { libc::unshare(flags) } != 0 {
            return Err(std::io::Error::last_os_error());
        }
        let private = MountPropagationFlags::PRIVATE | MountPropagationFlags::REC;
        Ok(mount_change(c"/", private)?)
    };
    let mut command = std::process::Command::new("true");
    // SAFETY: `enter` makes only system calls, and allocates nothing.
    unsafe { command.pre_exec(enter) };
    command.status().is_ok()
}

#[cfg(not(target_os = "linux"))]
fn can_mount_in_new_namespaces() -> bool {
    false
}
