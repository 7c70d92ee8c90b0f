//! Carries a plan of mounts out, in a namespace that this process has just entered.
//!
//! Every path is canonical, and is opened without following symlinks. So another job that swaps a
//! folder for a symlink in the meantime cannot redirect a mount.

use std::ffi::CStr;
use std::io;
use std::os::fd::OwnedFd;
use std::path::Path;

use rustix::fs::{CWD, FileType, Mode, fstat, mknodat};
use rustix::io::Errno;
use rustix::mount::{
    FsMountFlags, FsOpenFlags, MountAttrFlags, MoveMountFlags, OpenTreeFlags, fsconfig_create,
    fsconfig_set_string, fsmount, fsopen, mount_bind_recursive, move_mount, open_tree,
};

use super::plan::{Placement, Step, Wishes};
use super::syscalls::change_mount;
use crate::sandbox::resolve::open_without_symlinks;

const READ_ONLY: u64 = libc::MOUNT_ATTR_RDONLY;

/// Makes the machine's folders read-only, and mounts what `wishes` ask for on top of them.
pub fn apply(wishes: &Wishes) -> io::Result<()> {
    let placements = wishes.plan();
    // All mounts are made before the first is attached, which may cover the source of another.
    let mut mounts = Vec::new();
    for placement in &placements {
        mounts.push(create_mount(&placement.step).map_err(|error| failed(placement, error))?);
    }
    if !wishes.is_root_writable() {
        change_mount(CWD, c"/", READ_ONLY, 0, true)?;
        // Without this, a job only loses the user namespaces of its own.
        let _ = make_process_folders_writable();
    }
    for (placement, mount) in placements.iter().zip(&mounts) {
        place(placement, mount.as_ref()).map_err(|error| failed(placement, error))?;
    }
    for (placement, mount) in placements.iter().zip(&mounts) {
        if placement.step == (Step::EmptyFolder { is_writable: false })
            && let Some(mount) = mount
        {
            change_mount(mount, c"", READ_ONLY, 0, false)?;
        }
    }
    Ok(())
}

fn failed(placement: &Placement, error: io::Error) -> io::Error {
    let path = placement.path.display();
    io::Error::other(format!("cannot mount {path} in the sandbox: {error}"))
}

/// Returns the mount for `step`, which is not attached anywhere yet. Returns `None` if the step
/// needs no mount, or its source has been removed since it was planned.
fn create_mount(step: &Step) -> io::Result<Option<OwnedFd>> {
    let mount = match step {
        Step::Bind {
            source,
            is_writable,
        } => {
            let attributes = if *is_writable { 0 } else { READ_ONLY };
            return match copy_mount(source, attributes) {
                Err(error) if is_gone(&error) => Ok(None),
                copied => copied.map(Some),
            };
        }
        // Not even root can open a device on a mount that forbids devices.
        Step::Mask => copy_mount("/dev/null".as_ref(), READ_ONLY | libc::MOUNT_ATTR_NODEV)?,
        Step::EmptyFolder { is_writable: true } => new_file_system(c"tmpfs", c"mode", c"1777")?,
        Step::EmptyFolder { is_writable: false } => new_file_system(c"tmpfs", c"mode", c"755")?,
        Step::Terminals => new_file_system(c"devpts", c"ptmxmode", c"666")?,
        Step::Symlink(_) => return Ok(None),
    };
    Ok(Some(mount))
}

/// Copies `source` with the mounts below it, and sets the flags `attributes` on the copy.
fn copy_mount(source: &Path, attributes: u64) -> io::Result<OwnedFd> {
    let flags = OpenTreeFlags::OPEN_TREE_CLONE
        | OpenTreeFlags::OPEN_TREE_CLOEXEC
        | OpenTreeFlags::AT_EMPTY_PATH
        | OpenTreeFlags::AT_RECURSIVE;
    let mount = open_tree(open_without_symlinks(source)?, c"", flags)?;
    change_mount(&mount, c"", attributes, 0, true)?;
    Ok(mount)
}

fn new_file_system(kind: &CStr, option: &CStr, value: &CStr) -> io::Result<OwnedFd> {
    let context = fsopen(kind, FsOpenFlags::FSOPEN_CLOEXEC)?;
    fsconfig_set_string(&context, option, value)?;
    fsconfig_create(&context)?;
    let attributes = MountAttrFlags::MOUNT_ATTR_NOSUID;
    Ok(fsmount(
        &context,
        FsMountFlags::FSMOUNT_CLOEXEC,
        attributes,
    )?)
}

/// Creates the symlink of `placement`, or attaches its `mount`.
fn place(placement: &Placement, mount: Option<&OwnedFd>) -> io::Result<()> {
    let path = &placement.path;
    if let Step::Symlink(target) = &placement.step {
        create_parent(path)?;
        return std::os::unix::fs::symlink(target, path);
    }
    let Some(mount) = mount else {
        return Ok(());
    };
    if placement.is_new {
        create_parent(path)?;
        if FileType::from_raw_mode(fstat(mount)?.st_mode).is_dir() {
            std::fs::create_dir(path)?;
        } else {
            mknodat(CWD, path, FileType::RegularFile, Mode::RUSR, 0)?;
        }
    }
    let flags = MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH | MoveMountFlags::MOVE_MOUNT_T_EMPTY_PATH;
    let attached = open_without_symlinks(path)
        .and_then(|mount_point| move_mount(mount, c"", mount_point, c"", flags));
    match attached {
        // What was to be covered has been removed since it was planned, or since it was opened.
        Err(Errno::NOENT) => Ok(()),
        attached => Ok(attached?),
    }
}

fn create_parent(path: &Path) -> io::Result<()> {
    match path.parent() {
        Some(parent) => std::fs::create_dir_all(parent),
        None => Ok(()),
    }
}

/// Returns whether a source no longer exists, or has become a symlink.
fn is_gone(error: &io::Error) -> bool {
    matches!(
        Errno::from_io_error(error),
        Some(Errno::NOENT | Errno::LOOP)
    )
}

/// Lets a job write `/proc/self/uid_map`, which Chromium's own sandbox needs.
///
/// The kernel's settings beside the processes belong to root, so for root each of them gets a mount
/// of its own, which stays read-only.
fn make_process_folders_writable() -> io::Result<()> {
    if rustix::process::geteuid().is_root() {
        for entry in std::fs::read_dir("/proc")? {
            let entry = entry?;
            let is_process = entry.file_name().as_encoded_bytes()[0].is_ascii_digit();
            if !is_process && !entry.file_type()?.is_symlink() {
                mount_bind_recursive(entry.path(), entry.path())?;
            }
        }
    }
    change_mount(CWD, c"/proc", 0, READ_ONLY, false)
}
