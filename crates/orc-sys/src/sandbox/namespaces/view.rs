//! Decides what a job sees of the machine's files, from its rules and from what is there.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};

use super::mount_table::MountTable;
use super::mounts;
use super::plan::{Wish, Wishes};
use crate::sandbox::Rules;
use crate::sandbox::defaults::{SCRATCH_FOLDERS, SOCKET_FOLDERS};
use crate::sandbox::resolve::{Resolved, Resolver};

/// What programs need and may lie in a private folder. NixOS keeps its links in `/run`.
const KEPT_PATHS: &[&str] = &[
    "/etc/hosts",
    "/etc/localtime",
    "/etc/resolv.conf",
    "/run/current-system",
    "/run/opengl-driver",
];

const DEVICES: &str = "/dev";
const TERMINALS: &str = "/dev/pts";

const DEVICE_SYMLINKS: &[(&str, &str)] = &[
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/ptmx", "pts/ptmx"),
    ("/dev/stderr", "/proc/self/fd/2"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
];

/// The files as one job is to see them.
pub struct FileView {
    resolver: Resolver,
    wishes: Wishes,
    /// The canonical paths of the scratch folders and the private folders.
    replaced: Vec<PathBuf>,
    /// The rules with canonical paths, to which the job's own folders are added.
    rules: Rules,
}

impl FileView {
    /// Plans the view. Call it outside the job's namespaces, where the machine's sockets are still
    /// listed.
    pub fn plan(rules: &Rules) -> Self {
        let mut view = Self::of_rules(rules);
        view.mask_foreign_sockets();
        view
    }

    fn of_rules(rules: &Rules) -> Self {
        let mut view = Self {
            resolver: Resolver::default(),
            wishes: Wishes::default(),
            replaced: Vec::new(),
            rules: Rules::default(),
        };
        view.rules.network = rules.network.clone();
        view.add_rules(rules);
        view.add_private_folders();
        view
    }

    /// Mounts the view, and returns the rules for Landlock to enforce on top of it.
    pub fn mount(mut self) -> io::Result<Rules> {
        for folder in self.resolver.resolve_all(SCRATCH_FOLDERS) {
            if !self.rules.readable.contains(&folder.path) {
                self.rules.writable.push(folder.path);
            }
        }
        self.rules.device([TERMINALS, "/proc"]);
        mounts::apply(&self.wishes)?;
        Ok(self.rules)
    }

    /// Returns the rules with which Landlock alone comes closest to the view, where nothing can be
    /// mounted. The folders that the job would have had of its own are closed to it.
    pub fn without_mounts(rules: &Rules) -> Rules {
        let mut view = Self::of_rules(rules);
        for path in view.wishes.paths_with(&Wish::Kept) {
            let overlaps = |hidden: &PathBuf| path.starts_with(hidden) || hidden.starts_with(&path);
            if !view.rules.hidden.iter().any(overlaps) {
                view.rules.readable.push(path);
            }
        }
        view.rules.hide(&view.replaced).device(["/dev/ptmx"]);
        view.rules
    }

    fn add_rules(&mut self, rules: &Rules) {
        // A path that a job has redirected has more symlinks than the writable folder around it.
        let mut writable = self.resolver.resolve_all(&rules.writable);
        writable.sort_by_key(|resolved| resolved.symlinks.len());
        for resolved in writable {
            if !resolved.has_symlink_in(&self.rules.writable) {
                self.rules.writable.push(resolved.path);
            }
        }
        self.rules.writable = self.grant(&rules.writable, Wish::Writable);
        self.rules.readable = self.grant(&rules.readable, Wish::Readable);
        self.grant(&rules.read_only, Wish::ReadOnly);
        self.rules.sockets = self.grant(&rules.sockets, Wish::Readable);
        let mut devices = rules.devices.clone();
        devices.retain(|device| !device.starts_with(TERMINALS) && device != "/dev/ptmx");
        self.rules.devices = self.grant(&devices, Wish::Readable);

        let mount_table = MountTable::read();
        for hidden in self.resolver.resolve_all(&rules.hidden) {
            self.hide(&hidden, &mount_table);
        }
        if let Some(alias) = &rules.temp_alias {
            self.add_alias(alias);
        }
    }

    /// Puts a writable folder itself in the place of the symlink `alias` that leads to it, so that
    /// its path stays short when a program resolves it.
    fn add_alias(&mut self, alias: &Path) {
        let Some(folder) = self.resolver.resolve(alias) else {
            return;
        };
        let mut symlinks = folder.symlinks.iter();
        if let Some(symlink) = symlinks.find(|it| it.path.file_name() == alias.file_name())
            && self.rules.writable.contains(&folder.path)
        {
            self.wishes
                .add(&symlink.path, Wish::Alias(folder.path.clone()));
            self.keep_symlinks(&folder);
        }
    }

    /// Adds `wish` for each of `paths`, and returns them in their canonical form. It leaves out a
    /// path that passes through a symlink which a job could have made.
    fn grant(&mut self, paths: &[impl AsRef<Path>], wish: Wish) -> Vec<PathBuf> {
        let mut granted = Vec::new();
        for resolved in self.resolver.resolve_all(paths) {
            if !resolved.has_symlink_in(&self.rules.writable) {
                self.keep_symlinks(&resolved);
                self.wishes.add(&resolved.path, wish.clone());
                granted.push(resolved.path);
            }
        }
        granted
    }

    /// Keeps the symlinks that lead to `resolved`, so that the job can use the path as it was given.
    fn keep_symlinks(&mut self, resolved: &Resolved) {
        for symlink in &resolved.symlinks {
            self.wishes
                .add(&symlink.path, Wish::Symlink(symlink.target.clone()));
        }
    }

    /// Hides a file or a folder under each of its paths.
    fn hide(&mut self, hidden: &Resolved, mount_table: &MountTable) {
        // With a symlink of its own, a job could otherwise hide a test from the next check.
        let mut granted = self.rules.writable.iter().chain(&self.rules.readable);
        if hidden.has_symlink_in(&self.rules.writable)
            && granted.any(|top| hidden.path.starts_with(top))
        {
            return;
        }
        let wish = if hidden.kind.is_dir() {
            Wish::HiddenFolder
        } else {
            Wish::HiddenFile
        };
        let mut paths = mount_table.other_paths(&hidden.path);
        paths.retain(|other| is_same_file(other, &hidden.path));
        paths.push(hidden.path.clone());
        for path in paths {
            self.wishes.add(&path, wish.clone());
            self.rules.hidden.push(path);
        }
    }

    fn add_private_folders(&mut self) {
        for (folders, wish) in [
            (SCRATCH_FOLDERS, Wish::Scratch),
            (SOCKET_FOLDERS, Wish::Private),
            (&[DEVICES][..], Wish::Private),
        ] {
            for folder in self.resolver.resolve_all(folders) {
                self.keep_symlinks(&folder);
                self.wishes.add(&folder.path, wish.clone());
                self.replaced.push(folder.path);
            }
        }
        self.wishes.add(TERMINALS, Wish::Terminals);
        for (path, target) in DEVICE_SYMLINKS {
            self.wishes.add(path, Wish::Symlink(target.into()));
        }
        self.grant(KEPT_PATHS, Wish::Kept);
    }

    /// Masks the sockets that listen outside the private folders, such as a database's in
    /// `/var/lib`. A read-only mount does not stop a connection, nor does Landlock before ABI 9.
    fn mask_foreign_sockets(&mut self) {
        let table = std::fs::read("/proc/net/unix").unwrap_or_default();
        for socket in self.resolver.resolve_all(socket_paths(&table)) {
            let is_allowed = self
                .rules
                .sockets
                .iter()
                .any(|it| socket.path.starts_with(it));
            if socket.kind.is_socket() && !is_allowed {
                self.wishes.add(socket.path, Wish::ForeignSocket);
            }
        }
    }
}

fn is_same_file(first: &Path, second: &Path) -> bool {
    match (first.symlink_metadata(), second.symlink_metadata()) {
        (Ok(first), Ok(second)) => first.dev() == second.dev() && first.ino() == second.ino(),
        _ => false,
    }
}

/// Returns the different absolute paths in the text of `/proc/net/unix`.
fn socket_paths(table: &[u8]) -> Vec<&Path> {
    let mut paths = Vec::new();
    for line in table.split(|byte| *byte == b'\n') {
        // The path is the last column, and the only one with a slash.
        if let Some(start) = line.windows(2).position(|pair| pair == b" /") {
            paths.push(Path::new(OsStr::from_bytes(&line[start + 1..])));
        }
    }
    paths.sort_unstable();
    paths.dedup();
    paths
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_sockets_with_a_path_are_listed() {
        let table = b"Num RefCount Protocol Flags Type St Inode Path\n\
            00: 02 00 00010000 0001 01  917 /var/lib/my db/socket\n\
            00: 03 00 00000000 0001 03 1204 /var/lib/my db/socket\n\
            00: 02 00 00010000 0001 01 1311 @/tmp/abstract\n\
            00: 03 00 00000000 0001 03 1400\n";
        assert_eq!(socket_paths(table), [Path::new("/var/lib/my db/socket")]);
    }
}
