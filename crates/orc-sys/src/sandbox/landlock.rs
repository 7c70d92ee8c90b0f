//! Enforces rules with Landlock, which needs no privileges and nothing installed.

use std::cell::LazyCell;
use std::io;
use std::path::PathBuf;
use std::sync::LazyLock;

use landlock::{
    ABI, Access, AccessFs, BitFlags, LandlockStatus, PathBeneath, Ruleset, RulesetAttr,
    RulesetCreated, RulesetCreatedAttr, RulesetError, RulesetStatus, Scope,
};
use orc_model::error::Error;
use rustix::io::Errno;
use rustix::thread::CapabilitySet;

use super::kernel::cannot_limit_network;
use super::readable_paths::canonical_paths;
use super::resolve::{Resolver, open_without_symlinks};
use super::thread::{drop_capabilities, on_own_thread};
use super::{Isolation, Rules, Support, namespaces, seccomp, unavailable};

/// The newest rights that orc asks for. An older kernel enforces those that it knows.
const WANTED: ABI = ABI::V9;

/// The capabilities with which root could get around Landlock, for example to read the tokens in
/// orc's own environment, or change the machine itself.
const DANGEROUS_CAPABILITIES: CapabilitySet = CapabilitySet::SYS_ADMIN
    .union(CapabilitySet::SYS_PTRACE)
    .union(CapabilitySet::SYS_MODULE)
    .union(CapabilitySet::SYS_RAWIO)
    .union(CapabilitySet::SYS_BOOT)
    .union(CapabilitySet::SYS_TIME)
    .union(CapabilitySet::SYS_PACCT)
    .union(CapabilitySet::SYSLOG)
    .union(CapabilitySet::AUDIT_CONTROL)
    .union(CapabilitySet::MAC_ADMIN)
    .union(CapabilitySet::MAC_OVERRIDE)
    .union(CapabilitySet::LINUX_IMMUTABLE)
    .union(CapabilitySet::PERFMON)
    .union(CapabilitySet::BPF);

/// Returns what this kernel enforces, or why it cannot enforce a sandbox at all.
///
/// The kernel is probed once in each process.
pub fn support() -> Result<Support, String> {
    static SUPPORT: LazyLock<Result<Support, String>> = LazyLock::new(probe_kernel);
    SUPPORT.clone()
}

/// Returns how a job is isolated, or why this machine cannot run one with such a network.
pub fn isolation(is_network_open: bool) -> Result<Isolation, Error> {
    let isolation = support().map_err(unavailable)?.isolation;
    if isolation == Isolation::FilesOnly && !is_network_open {
        let why = seccomp::check_notifier().err().unwrap_or_default();
        return Err(cannot_limit_network(&why));
    }
    Ok(isolation)
}

fn probe_kernel() -> Result<Support, String> {
    let probe = || {
        Ruleset::default()
            .handle_access(AccessFs::Execute)?
            .create()?
            .restrict_self()
    };
    let status = on_own_thread(probe).map_err(|error| error.to_string())?;
    match status.landlock {
        // The first version forbids moving a file to another folder, which git and most builds do.
        LandlockStatus::Available {
            effective_abi: ABI::V1,
            ..
        } => Err("Landlock is too old before Linux 5.19".into()),
        LandlockStatus::Available {
            effective_abi: abi,
            kernel_abi,
        } => Ok(Support {
            isolation: if namespaces::are_available() {
                Isolation::Namespaces
            } else if seccomp::check_notifier().is_ok() {
                Isolation::Seccomp
            } else {
                Isolation::FilesOnly
            },
            version: kernel_abi.unwrap_or(abi as i32),
            truncation: abi >= ABI::V3,
            scopes: abi >= ABI::V6,
            sockets: abi >= ABI::V9,
        }),
        LandlockStatus::NotEnabled => {
            Err("Landlock is switched off; add it to the kernel's `lsm=` list".into())
        }
        LandlockStatus::NotImplemented => {
            Err("this kernel, or this container, has no Landlock".into())
        }
    }
}

/// Calls `start` under `rules`. They hold for every process that it starts, and for nothing else
/// of orc.
pub fn confined<T: Send>(
    rules: &Rules,
    start: impl FnOnce() -> io::Result<T> + Send,
) -> io::Result<T> {
    // Until it ends, the thread shares a sandbox with its child. The child could trace it, and so
    // read all of this process's memory. A process that is not dumpable cannot be traced.
    rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable)?;
    close_inherited_files_on_exec();
    on_own_thread(|| {
        let status = restrict_this_thread(rules).map_err(io::Error::other)?;
        if matches!(status, RulesetStatus::NotEnforced) {
            return Err(io::Error::other(
                "the kernel did not take the sandbox's rules",
            ));
        }
        drop_capabilities(DANGEROUS_CAPABILITIES)?;
        if rules.network.is_none() {
            seccomp::refuse_network()?;
        }
        start()
    })
}

/// Keeps the files that orc has inherited from whatever started it, such as a terminal or a socket,
/// from passing on to a job. Landlock does not restrict a file that is already open.
#[allow(unsafe_code)]
fn close_inherited_files_on_exec() {
    let first = libc::STDERR_FILENO + 1;
    let flags = libc::CLOSE_RANGE_CLOEXEC;
    // SAFETY: The call takes no pointer, and with this flag it closes nothing now.
    unsafe { libc::syscall(libc::SYS_close_range, first, libc::c_uint::MAX, flags) };
}

/// Applies `rules` to the calling thread and to all that it starts. This cannot be undone, so call
/// it only on a thread of its own.
fn restrict_this_thread(rules: &Rules) -> Result<RulesetStatus, RulesetError> {
    let all = AccessFs::from_all(WANTED);
    let read = AccessFs::ReadFile | AccessFs::Execute;
    let write = all & !(AccessFs::MakeChar | AccessFs::MakeBlock);
    let use_device =
        AccessFs::ReadFile | AccessFs::WriteFile | AccessFs::Truncate | AccessFs::IoctlDev;
    let grants: [(&[PathBuf], BitFlags<AccessFs>); 5] = [
        // Every folder may be listed. Tools list the folders above their own, and a right on a
        // folder cannot be withheld from one below it.
        (&["/".into()], AccessFs::ReadDir.into()),
        (&rules.all_readable(), read),
        (&rules.writable, write),
        (&rules.devices, use_device),
        (&rules.sockets, AccessFs::ResolveUnix.into()),
    ];
    let mut ruleset = Ruleset::default()
        .handle_access(all)?
        .scope(Scope::from_all(WANTED))?
        .create()?;
    for (paths, rights) in grants {
        ruleset = grant(ruleset, rules, paths, rights)?;
    }
    Ok(ruleset.restrict_self()?.ruleset)
}

/// Grants `rights` on those of `paths` that exist, unless a job may have replaced a part of the
/// path with a symlink.
fn grant(
    mut ruleset: RulesetCreated,
    rules: &Rules,
    paths: &[PathBuf],
    rights: BitFlags<AccessFs>,
) -> Result<RulesetCreated, RulesetError> {
    let writable = LazyCell::new(|| canonical_paths(&rules.writable));
    let mut resolver = Resolver::default();
    for path in paths {
        // Most paths hold no symlink, which the kernel can tell as it opens them.
        let mut opened = open_without_symlinks(path);
        if matches!(opened, Err(Errno::LOOP))
            && let Some(resolved) = resolver.resolve(path)
            && !resolved.has_symlink_in(&writable)
        {
            opened = open_without_symlinks(&resolved.path);
        }
        if let Ok(handle) = opened {
            ruleset = ruleset.add_rule(PathBeneath::new(handle, rights))?;
        }
    }
    Ok(ruleset)
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use rustix::thread::capabilities;

    use super::*;
    use crate::files;

    #[test]
    fn not_even_root_may_restart_the_machine_or_set_its_clock() {
        let kept = confined(&Rules::default(), || Ok(capabilities(None)?.permitted)).unwrap();
        assert!(!kept.intersects(CapabilitySet::SYS_BOOT | CapabilitySet::SYS_TIME));
    }

    #[test]
    fn a_grant_follows_the_users_symlinks_until_one_leads_to_a_symlink_of_a_job() {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().canonicalize().unwrap();
        for file in ["notes", "key", "cache/entry"] {
            files::write(&root.join(file), "dummy").unwrap();
        }
        symlink("notes", root.join("to-notes")).unwrap();
        symlink("cache/tool", root.join("to-tool")).unwrap();
        symlink("../key", root.join("cache/tool")).unwrap();
        let mut rules = Rules::default();
        rules.hide([&root]).write([root.join("cache")]);
        rules.read([root.join("to-notes"), root.join("to-tool")]);

        let read = |name| confined(&rules, || fs::read(root.join(name)));
        assert_eq!(read("to-notes").unwrap(), b"dummy");
        assert_eq!(
            read("key").unwrap_err().kind(),
            io::ErrorKind::PermissionDenied
        );
    }
}
