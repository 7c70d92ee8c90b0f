//! Has the kernel refuse namespaces to a program, as some machines do.

use std::collections::BTreeMap;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

use libc::c_long;
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

use crate::process::Invocation;

/// `CAP_NET_ADMIN`, `CAP_SYS_PTRACE` and `CAP_SYS_ADMIN`, which root lacks in a container.
const WITHHELD_CAPABILITIES: [libc::c_ulong; 3] = [12, 19, 21];

const MOUNT_CALLS: [c_long; 7] = [
    libc::SYS_mount,
    libc::SYS_umount2,
    libc::SYS_pivot_root,
    libc::SYS_fsopen,
    libc::SYS_open_tree,
    libc::SYS_move_mount,
    libc::SYS_mount_setattr,
];

/// The manner in which a machine refuses namespaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// As Docker's default profile does: no namespace can be made, and `pidfd_getfd` fails too.
    Docker,
    /// As Ubuntu 24.04 does: namespaces can be made, but nothing can be mounted or set up in them.
    Ubuntu,
    /// As Docker does on WSL2, where no seccomp notifier can be had either.
    DockerWithoutNotifier,
}

/// System calls, each with the rules of which one has to match. With no rules, it always matches.
type Calls = BTreeMap<c_long, Vec<SeccompRule>>;

impl Refusal {
    /// Makes the refusal hold for `command` and for all that it starts.
    #[allow(unsafe_code)]
    pub fn apply_to(self, command: &mut Command) {
        let filters = self.filters();
        let restrict = move || {
            for capability in WITHHELD_CAPABILITIES {
                // This fails for an ordinary user, who has none of them anyway.
                // SAFETY: The call takes no pointer.
                unsafe { libc::prctl(libc::PR_CAPBSET_DROP, capability) };
            }
            for filter in &filters {
                seccompiler::apply_filter(filter).map_err(|_| io::Error::last_os_error())?;
            }
            Ok(())
        };
        // SAFETY: `restrict` makes only system calls, and allocates nothing.
        unsafe { command.pre_exec(restrict) };
    }

    fn filters(self) -> Vec<BpfProgram> {
        let mut forbidden = Calls::from(MOUNT_CALLS.map(|call| (call, Vec::new())));
        if self == Self::Ubuntu {
            let bring_up = argument_rule(1, SeccompCmpOp::Eq, libc::SIOCSIFFLAGS);
            forbidden.insert(libc::SYS_ioctl, vec![bring_up]);
            return vec![failing(forbidden, libc::EPERM)];
        }
        for call in [libc::SYS_unshare, libc::SYS_setns, libc::SYS_pidfd_getfd] {
            forbidden.insert(call, Vec::new());
        }
        let namespaces = [libc::CLONE_NEWUSER, libc::CLONE_NEWNS, libc::CLONE_NEWNET];
        let clones = namespaces.map(|flag| flag_rule(0, flag as u64));
        forbidden.insert(libc::SYS_clone, clones.into());
        // A filter cannot see the flags of `clone3`. This error makes the C library use `clone`.
        let missing = Calls::from([(libc::SYS_clone3, Vec::new())]);
        let mut filters = vec![
            failing(forbidden, libc::EPERM),
            failing(missing, libc::ENOSYS),
        ];
        if self == Self::DockerWithoutNotifier {
            let listener = flag_rule(1, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER);
            let taken = Calls::from([(libc::SYS_seccomp, vec![listener])]);
            filters.push(failing(taken, libc::EBUSY));
        }
        filters
    }
}

impl Invocation {
    /// Runs the command as on a machine that refuses namespaces.
    pub fn without_namespaces(mut self, refusal: Refusal) -> Self {
        refusal.apply_to(&mut self.command);
        self
    }
}

fn flag_rule(argument: u8, flag: u64) -> SeccompRule {
    argument_rule(argument, SeccompCmpOp::MaskedEq(flag), flag)
}

fn argument_rule(argument: u8, comparison: SeccompCmpOp, value: u64) -> SeccompRule {
    let condition = SeccompCondition::new(argument, SeccompCmpArgLen::Dword, comparison, value);
    SeccompRule::new(vec![condition.unwrap()]).unwrap()
}

/// Returns a filter under which `calls` fail with `error`.
fn failing(calls: Calls, error: libc::c_int) -> BpfProgram {
    let architecture = std::env::consts::ARCH.try_into().unwrap();
    let fail = SeccompAction::Errno(error as u32);
    let filter = SeccompFilter::new(calls, SeccompAction::Allow, fail, architecture);
    filter.unwrap().try_into().unwrap()
}
