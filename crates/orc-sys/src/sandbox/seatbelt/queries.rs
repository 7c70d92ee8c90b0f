//! Asks the kernel what the sandbox of another process allows.

#![allow(unsafe_code)]

use std::ffi::{CString, c_char, c_int};

use rustix::process::Pid;

/// The argument of the query is the global name of a mach service.
const FILTER_GLOBAL_NAME: c_int = 2;

// Both are in the system's C library, but in none of its public headers.
unsafe extern "C" {
    safe static SANDBOX_CHECK_NO_REPORT: c_int;
    fn sandbox_check(pid: libc::pid_t, operation: *const c_char, filter: c_int, ...) -> c_int;
}

/// Returns whether `pid` runs under the profile that was written with `mark`. No process can leave
/// its sandbox, so this also finds one that has left its session and lost its parent.
pub fn has_mark(pid: Pid, mark: &str) -> bool {
    // Without a sandbox, or in a wide one, a process may look up any name.
    query_lookup(pid, mark) == Some(true)
        && query_lookup(pid, &format!("{mark}.other")) == Some(false)
}

/// Returns whether `pid` may look up `service`, or `None` if the query fails.
fn query_lookup(pid: Pid, service: &str) -> Option<bool> {
    let service = CString::new(service).ok()?;
    let filter = FILTER_GLOBAL_NAME | SANDBOX_CHECK_NO_REPORT;
    let operation = c"mach-lookup".as_ptr();
    // SAFETY: Both strings end in NUL and outlive the call, and this filter takes one string.
    match unsafe { sandbox_check(pid.as_raw_pid(), operation, filter, service.as_ptr()) } {
        0 => Some(true),
        1 => Some(false),
        _ => None,
    }
}
