//! Installs the filters that need no supervisor, and tests whether the one that does can work here.

use std::io;

use rustix::thread::{CapabilitySet, capabilities};

use super::{bpf, filters};
use crate::sandbox::thread::on_own_thread;

const PTRACE_SCOPE: &str = "/proc/sys/kernel/yama/ptrace_scope";

/// Returns why a supervisor cannot answer its job's system calls on this machine, if it cannot.
pub fn check_notifier() -> Result<(), String> {
    let trial = on_own_thread(|| bpf::install_with_notifier(&[]));
    if let Err(error) = trial {
        if error.raw_os_error() == Some(libc::EBUSY) {
            return Err("another program holds the seccomp notifier, as WSL2 does".into());
        }
        return Err(format!("seccomp notification does not work: {error}"));
    }
    let may_trace_all =
        capabilities(None).is_ok_and(|sets| sets.effective.contains(CapabilitySet::SYS_PTRACE));
    let scope = std::fs::read_to_string(PTRACE_SCOPE).unwrap_or_default();
    let scope = scope.trim();
    if scope == "3" || (scope == "2" && !may_trace_all) {
        return Err(format!(
            "kernel.yama.ptrace_scope is {scope}, so orc cannot read the calls that seccomp reports"
        ));
    }
    Ok(())
}

/// Refuses all IP sockets to the calling thread and to all that it starts.
pub fn refuse_network() -> io::Result<()> {
    match bpf::install(&filters::no_network()) {
        // This is for orc's own git commands, which have to work even where there is no filter.
        Err(error) if error.kind() == io::ErrorKind::Unsupported => Ok(()),
        result => result,
    }
}

/// Refuses what namespaces do not separate to the calling thread and to all that it starts.
pub fn refuse_ways_out_of_namespaces() -> io::Result<()> {
    bpf::install(&filters::in_namespaces())
}
