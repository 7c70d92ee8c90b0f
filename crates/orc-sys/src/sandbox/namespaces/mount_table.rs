//! Finds the other paths under which a folder is mounted.
//!
//! WSL shows the whole system again in `/mnt/wslg/distro`, and Fedora Silverblue the home folders in
//! `/sysroot`. A folder that is hidden under one path only is not hidden.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

pub struct MountTable(Vec<Mount>);

struct Mount {
    /// The number of the file system's device.
    device: Vec<u8>,
    /// The folder of the file system that is mounted.
    root: PathBuf,
    mount_point: PathBuf,
}

impl MountTable {
    pub fn read() -> Self {
        Self::parse(&std::fs::read("/proc/self/mountinfo").unwrap_or_default())
    }

    fn parse(text: &[u8]) -> Self {
        let mut mounts = Vec::new();
        for line in text.split(|byte| *byte == b'\n') {
            let columns: Vec<&[u8]> = line.splitn(6, |byte| *byte == b' ').collect();
            if let [_, _, device, root, mount_point, _] = columns[..] {
                mounts.push(Mount {
                    device: device.into(),
                    root: unescape(root),
                    mount_point: unescape(mount_point),
                });
            }
        }
        Self(mounts)
    }

    /// Returns the other paths that may lead to the canonical `path`. Another mount may cover one
    /// of them, so the caller has to compare the files.
    pub fn other_paths(&self, path: &Path) -> Vec<PathBuf> {
        let mut found = Vec::new();
        for own in &self.0 {
            let Ok(below) = path.strip_prefix(&own.mount_point) else {
                continue;
            };
            let in_file_system = own.root.join(below);
            for other in self.0.iter().filter(|other| other.device == own.device) {
                if let Ok(below) = in_file_system.strip_prefix(&other.root) {
                    found.push(other.mount_point.join(below).components().collect());
                }
            }
        }
        found.retain(|other| other != path);
        found
    }
}

/// Decodes a path in which the kernel has written a space as `\040`, and so on.
fn unescape(mut text: &[u8]) -> PathBuf {
    let mut bytes = Vec::new();
    loop {
        text = match text {
            [
                b'\\',
                high @ b'0'..=b'3',
                middle @ b'0'..=b'7',
                low @ b'0'..=b'7',
                rest @ ..,
            ] => {
                bytes.push((high - b'0') * 64 + (middle - b'0') * 8 + (low - b'0'));
                rest
            }
            [byte, rest @ ..] => {
                bytes.push(*byte);
                rest
            }
            [] => return OsString::from_vec(bytes).into(),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_is_found_wherever_a_folder_above_it_is_mounted() {
        let table = MountTable::parse(
            b"1 0 8:1 / / rw - ext4 /dev/sda1 rw\n\
              2 1 8:2 /@home /home rw - btrfs /dev/sda2 rw\n\
              3 1 8:2 / /mnt/whole\\040disk rw - btrfs /dev/sda2 rw\n\
              4 1 8:2 /@var /var rw - btrfs /dev/sda2 rw\n",
        );
        let others = table.other_paths(Path::new("/home/me"));
        assert_eq!(others, [Path::new("/mnt/whole disk/@home/me")]);
        assert!(table.other_paths(Path::new("/etc")).is_empty());
    }
}
