//! Enforces rules with Landlock, which needs no privileges and nothing installed.

use std::io;
use std::path::PathBuf;

use landlock::{
    ABI, Access, AccessFs, BitFlags, LandlockStatus, PathBeneath, PathFd, Ruleset, RulesetAttr,
    RulesetCreatedAttr, RulesetError, RulesetStatus, Scope,
};
use rustix::fs::{CWD, Mode, OFlags, ResolveFlags, openat2};
use rustix::io::Errno;
use rustix::thread::{CapabilitySet, capabilities, set_capabilities};

use super::{Rules, Support};

/// The newest rights that orc asks for. An older kernel enforces those that it knows.
const WANTED: ABI = ABI::V9;

pub fn support() -> Result<Support, String> {
    let probe = || {
        Ruleset::default()
            .handle_access(AccessFs::Execute)?
            .create()?
            .restrict_self()
    };
    let status = on_own_thread(probe)
        .map_err(|error| error.to_string())?
        .landlock;
    match status {
        // The first version forbids moving a file to another folder, which git and most builds do.
        LandlockStatus::Available {
            effective_abi: ABI::V1,
            ..
        } => Err("Landlock is too old before Linux 5.19".into()),
        LandlockStatus::Available {
            effective_abi: abi,
            kernel_abi,
        } => Ok(Support {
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

/// Calls `start` under `rules`, which then hold for every process that it starts and for nothing else of orc.
pub fn confined<T: Send>(
    rules: &Rules,
    start: impl FnOnce() -> io::Result<T> + Send,
) -> io::Result<T> {
    // Until it ends, the thread is in its child's sandbox, and tracing it would reach all of this process's memory.
    rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable)?;
    on_own_thread(|| match restrict(rules).map_err(io::Error::other)? {
        RulesetStatus::NotEnforced => Err(io::Error::other(
            "the kernel did not take the sandbox's rules",
        )),
        _ => drop_powers().and_then(|()| start()),
    })
}

/// Takes from root what reaches around Landlock, as to the tokens in orc's own environment. No `exec` gives it back,
/// since a restricted thread gains no privileges.
fn drop_powers() -> io::Result<()> {
    let powers = CapabilitySet::SYS_ADMIN
        | CapabilitySet::SYS_PTRACE
        | CapabilitySet::SYS_MODULE
        | CapabilitySet::SYS_RAWIO
        | CapabilitySet::PERFMON
        | CapabilitySet::BPF;
    let mut sets = capabilities(None)?;
    if !sets.permitted.intersects(powers) {
        return Ok(());
    }
    for set in [
        &mut sets.effective,
        &mut sets.permitted,
        &mut sets.inheritable,
    ] {
        set.remove(powers);
    }
    Ok(set_capabilities(None, sets)?)
}

/// Landlock binds a thread, for good.
fn on_own_thread<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| scope.spawn(work).join())
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

fn restrict(rules: &Rules) -> Result<RulesetStatus, RulesetError> {
    let all = AccessFs::from_all(WANTED);
    let grants: [(&[PathBuf], BitFlags<AccessFs>); 5] = [
        // Tools list the folders above their own, and a right on a folder cannot be withheld from one below it.
        (&["/".into()], AccessFs::ReadDir.into()),
        (
            &rules.all_readable(),
            AccessFs::ReadFile | AccessFs::Execute,
        ),
        (
            &rules.writable,
            all & !(AccessFs::MakeChar | AccessFs::MakeBlock),
        ),
        (
            &rules.devices,
            AccessFs::ReadFile | AccessFs::WriteFile | AccessFs::Truncate | AccessFs::IoctlDev,
        ),
        (&rules.sockets, AccessFs::ResolveUnix.into()),
    ];
    let mut ruleset = Ruleset::default()
        .handle_access(all)?
        .scope(Scope::from_all(WANTED))?
        .create()?;
    for (paths, rights) in grants {
        // Most paths hold no symlink, which the kernel can tell as it opens them.
        let mut doubtful = Vec::new();
        for path in paths {
            match openat2(
                CWD,
                path,
                OFlags::PATH | OFlags::CLOEXEC,
                Mode::empty(),
                ResolveFlags::NO_SYMLINKS,
            ) {
                Ok(handle) => ruleset = ruleset.add_rule(PathBeneath::new(handle, rights))?,
                Err(Errno::NOENT) => {}
                Err(_) => doubtful.push(path.clone()),
            }
        }
        for handle in rules
            .steady(&doubtful)
            .iter()
            .filter_map(|path| PathFd::new(path).ok())
        {
            ruleset = ruleset.add_rule(PathBeneath::new(handle, rights))?;
        }
    }
    Ok(ruleset.restrict_self()?.ruleset)
}
