//! Moves this process into new namespaces, in which it keeps its user and its group.

use std::ffi::CStr;
use std::io::{self, Read, Write};
use std::os::fd::OwnedFd;

use rustix::fs::{CWD, Mode, OFlags, open, openat};
use rustix::mount::{
    FsMountFlags, FsOpenFlags, MountAttrFlags, MountPropagationFlags, fsconfig_create, fsmount,
    fsopen, mount_change,
};
use rustix::process::{DumpableBehavior, getegid, geteuid, set_dumpable_behavior};
use rustix::thread::{CapabilitySet, UnshareFlags, capabilities};

use super::syscalls::{self, Forked};

/// Returns whether this machine grants all that a job's namespaces need.
///
/// It tries them in a child. On Ubuntu 24.04, `unshare` succeeds and then grants no capability, and
/// a container may refuse only the calls for mounts.
pub fn are_available() -> bool {
    let Ok(ids) = IdMaps::of_this_process() else {
        return false;
    };
    let trial = Forked::run(|| {
        enter_with(&ids, true)?;
        syscalls::change_mount(CWD, c"/", libc::MOUNT_ATTR_RDONLY, 0, true)?;
        for kind in [c"tmpfs", c"devpts"] {
            let context = fsopen(kind, FsOpenFlags::FSOPEN_CLOEXEC)?;
            fsconfig_create(&context)?;
            fsmount(
                &context,
                FsMountFlags::FSMOUNT_CLOEXEC,
                MountAttrFlags::empty(),
            )?;
        }
        Ok(())
    });
    trial.and_then(Forked::wait).is_ok()
}

/// Enters new namespaces for users, mounts and IPC, and with `has_own_network` also a network that
/// has only a loopback. This process must have only one thread.
pub fn enter(has_own_network: bool) -> io::Result<()> {
    enter_with(&IdMaps::of_this_process()?, has_own_network)
}

/// Does the work of [`enter`] without allocating.
fn enter_with(ids: &IdMaps, has_own_network: bool) -> io::Result<()> {
    let mut namespaces = UnshareFlags::NEWUSER | UnshareFlags::NEWNS | UnshareFlags::NEWIPC;
    if has_own_network {
        namespaces |= UnshareFlags::NEWNET;
    }
    // The files in `/proc` of a process that is not dumpable belong to root.
    set_dumpable_behavior(DumpableBehavior::Dumpable)?;
    let flags = OFlags::PATH | OFlags::CLOEXEC;
    let process = open(c"/proc/self", flags, Mode::empty())?;
    if ids.has_all_ids {
        unshare_with_all_ids(namespaces, ids, &process)?;
    } else {
        syscalls::unshare(namespaces)?;
        write_file(&process, c"setgroups", "deny")?;
        ids.write(&process)?;
    }
    // What the user mounts later would otherwise appear in the job, and not read-only.
    let private = MountPropagationFlags::PRIVATE | MountPropagationFlags::REC;
    mount_change(c"/", private)?;
    if has_own_network {
        syscalls::bring_loopback_up()?;
    }
    Ok(())
}

/// Enters `namespaces`, and has a child write the maps. Only a process that is still outside may
/// map more ids than its own.
fn unshare_with_all_ids(
    namespaces: UnshareFlags,
    ids: &IdMaps,
    process: &OwnedFd,
) -> io::Result<()> {
    let (mut reader, writer) = io::pipe()?;
    let mut writer = Some(writer);
    let child = Forked::run(|| {
        // Without its own copy of this end, the child wakes up if its parent dies.
        drop(writer.take());
        reader.read_exact(&mut [0])?;
        ids.write(process)
    })?;
    let entered = syscalls::unshare(namespaces);
    if let Some(mut writer) = writer
        && entered.is_ok()
    {
        let _ = writer.write_all(&[0]);
    }
    let mapped = child.wait();
    entered.and(mapped)
}

/// The texts for `uid_map` and `gid_map`. Each id stands for itself.
struct IdMaps {
    users: String,
    groups: String,
    /// Whether all ids are mapped. Root needs them to read the files of other users, to unpack an
    /// archive with its owners, and to start a database as another user.
    has_all_ids: bool,
}

impl IdMaps {
    fn of_this_process() -> io::Result<Self> {
        let to_map_all = CapabilitySet::SETUID | CapabilitySet::SETGID;
        if capabilities(None)?.effective.contains(to_map_all) {
            return Ok(Self {
                users: identity_map(&std::fs::read_to_string("/proc/self/uid_map")?),
                groups: identity_map(&std::fs::read_to_string("/proc/self/gid_map")?),
                has_all_ids: true,
            });
        }
        let (user, group) = (geteuid().as_raw(), getegid().as_raw());
        Ok(Self {
            users: format!("{user} {user} 1\n"),
            groups: format!("{group} {group} 1\n"),
            has_all_ids: false,
        })
    }

    /// Writes the maps into the folder that a `process` has in `/proc`.
    fn write(&self, process: &OwnedFd) -> io::Result<()> {
        write_file(process, c"uid_map", &self.users)?;
        write_file(process, c"gid_map", &self.groups)
    }
}

/// Returns a map in which each id that exists under `current_map` stands for itself.
fn identity_map(current_map: &str) -> String {
    let mut map = String::new();
    for line in current_map.lines() {
        let columns: Vec<&str> = line.split_whitespace().collect();
        if let [first_id, _, count] = columns[..] {
            map.push_str(&format!("{first_id} {first_id} {count}\n"));
        }
    }
    map
}

/// Writes `text` with a single call, as the kernel demands for these files.
fn write_file(folder: &OwnedFd, name: &CStr, text: &str) -> io::Result<()> {
    let flags = OFlags::WRONLY | OFlags::CLOEXEC;
    let file = openat(folder, name, flags, Mode::empty())?;
    rustix::io::write(&file, text.as_bytes())?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn root_in_a_container_maps_only_the_ids_that_exist_there() {
        let current = "         0       1000          1\n         1     100000      65536\n";
        assert_eq!(identity_map(current), "0 0 1\n1 1 65536\n");
    }
}
