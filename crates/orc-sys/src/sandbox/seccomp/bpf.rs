//! Turns a list of rules into a seccomp filter, and installs it.
//!
//! The `seccompiler` crate cannot express notification, nor give two system calls different errors.

use std::io;
use std::mem::offset_of;
use std::os::fd::{FromRawFd, OwnedFd};

use libc::{
    BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, c_int,
    c_long, c_ulong, seccomp_data, sock_filter,
};

/// The kernel's name for the architecture that orc was built for, if it is one that orc knows.
const ARCHITECTURE: Option<u32> = if cfg!(target_arch = "x86_64") {
    Some(0xC000_003E)
} else if cfg!(all(target_arch = "aarch64", target_endian = "little")) {
    Some(0xC000_00B7)
} else {
    None
};

/// The system calls of x32 come under the architecture of x86_64, with numbers from here on.
const FIRST_X32_CALL: u32 = 0x4000_0000;

#[derive(Clone, Copy)]
pub enum Action {
    Allow,
    Fail(c_int),
    /// The call does nothing, and returns 0.
    Skip,
    /// The call waits for the supervisor's answer.
    Notify,
}

/// What happens to a system call whose arguments meet all the conditions.
pub struct Rule {
    call: c_long,
    conditions: Vec<Condition>,
    action: Action,
}

/// A test of one half of an argument. The kernel ignores the upper half of an `int`, so a rule that
/// compared it too could be avoided.
struct Condition {
    /// Where the half lies in `seccomp_data`.
    offset: usize,
    mask: c_int,
    value: c_int,
}

impl Rule {
    pub fn new(call: c_long, action: Action) -> Self {
        Self {
            call,
            conditions: Vec::new(),
            action,
        }
    }

    pub fn if_equal(self, argument: usize, value: c_int) -> Self {
        self.if_masked(argument, !0, value)
    }

    pub fn if_set(self, argument: usize, flag: c_int) -> Self {
        self.if_masked(argument, flag, flag)
    }

    pub fn if_masked(mut self, argument: usize, mask: c_int, value: c_int) -> Self {
        self.conditions.push(Condition {
            offset: offset_of_argument(argument),
            mask,
            value,
        });
        self
    }

    /// Tests that a pointer is null, in both of its halves.
    pub fn if_null(mut self, argument: usize) -> Self {
        self.conditions.push(Condition {
            offset: offset_of_argument(argument) + size_of::<u32>(),
            mask: !0,
            value: 0,
        });
        self.if_equal(argument, 0)
    }
}

fn offset_of_argument(argument: usize) -> usize {
    offset_of!(seccomp_data, args) + argument * size_of::<u64>()
}

/// Applies `rules`, none of which may notify, to the calling thread and to all that it starts.
pub fn install(rules: &[Rule]) -> io::Result<()> {
    load(rules, 0)?;
    Ok(())
}

/// Like [`install`], but returns the descriptor on which the notifications arrive.
#[allow(unsafe_code)]
pub fn install_with_notifier(rules: &[Rule]) -> io::Result<OwnedFd> {
    // The second flag keeps a signal from restarting a call that the supervisor has already made.
    let flags =
        libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    let notifier = load(rules, flags)?;
    // SAFETY: With these flags the kernel returns a new descriptor, which nothing else owns.
    Ok(unsafe { OwnedFd::from_raw_fd(notifier) })
}

#[allow(unsafe_code)]
fn load(rules: &[Rule], flags: c_ulong) -> io::Result<c_int> {
    let Some(architecture) = ARCHITECTURE else {
        return Err(io::Error::new(
            io::ErrorKind::Unsupported,
            "orc has a seccomp filter only for x86_64 and aarch64",
        ));
    };
    let mut instructions = compile(architecture, rules);
    let program = libc::sock_fprog {
        len: instructions.len() as u16,
        filter: instructions.as_mut_ptr(),
    };
    rustix::thread::set_no_new_privs(true)?;
    let operation = libc::SECCOMP_SET_MODE_FILTER;
    // SAFETY: `program` and its instructions outlive the call, which copies them.
    let result = unsafe { libc::syscall(libc::SYS_seccomp, operation, flags, &raw const program) };
    if result < 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(result as c_int)
}

/// Returns a program in which the first rule that matches decides, and all else is allowed.
fn compile(architecture: u32, rules: &[Rule]) -> Vec<sock_filter> {
    // Other architectures number their calls differently, so the rules would not hold for them.
    let mut program = vec![
        read(offset_of!(seccomp_data, arch)),
        jump(BPF_JEQ, architecture, 1, 0),
        statement(BPF_RET | BPF_K, libc::SECCOMP_RET_KILL_PROCESS),
        read(offset_of!(seccomp_data, nr)),
        jump(BPF_JGE, FIRST_X32_CALL, 0, 1),
        finish(Action::Fail(libc::ENOSYS)),
    ];
    for rule in rules {
        // Each condition takes three instructions, and the action takes one.
        let mut rest_of_rule = 3 * rule.conditions.len() as u8 + 1;
        program.push(read(offset_of!(seccomp_data, nr)));
        program.push(jump(BPF_JEQ, rule.call as u32, 0, rest_of_rule));
        for condition in &rule.conditions {
            rest_of_rule -= 3;
            program.push(read(condition.offset));
            program.push(statement(BPF_ALU | BPF_AND | BPF_K, condition.mask as u32));
            program.push(jump(BPF_JEQ, condition.value as u32, 0, rest_of_rule));
        }
        program.push(finish(rule.action));
    }
    program.push(finish(Action::Allow));
    program
}

fn read(offset: usize) -> sock_filter {
    statement(BPF_LD | BPF_W | BPF_ABS, offset as u32)
}

fn finish(action: Action) -> sock_filter {
    let value = match action {
        Action::Allow => libc::SECCOMP_RET_ALLOW,
        Action::Fail(error) => libc::SECCOMP_RET_ERRNO | error as u32,
        Action::Skip => libc::SECCOMP_RET_ERRNO,
        Action::Notify => libc::SECCOMP_RET_USER_NOTIF,
    };
    statement(BPF_RET | BPF_K, value)
}

fn jump(comparison: u32, value: u32, skip_if_true: u8, skip_if_false: u8) -> sock_filter {
    sock_filter {
        jt: skip_if_true,
        jf: skip_if_false,
        ..statement(BPF_JMP | comparison | BPF_K, value)
    }
}

fn statement(code: u32, value: u32) -> sock_filter {
    sock_filter {
        code: code as u16,
        jt: 0,
        jf: 0,
        k: value,
    }
}
