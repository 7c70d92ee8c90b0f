//! Encodes and decodes the file format of a stat cache.
//!
//! The file lists folders, the top first. A folder is its path, a NUL, the length of its entries,
//! and those entries. An entry is two numbers, its name and a NUL. Every number has 8 bytes,
//! little-endian.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// Takes the place of the change time in the entry of a folder.
const FOLDER_TAG: i64 = i64::MIN;

/// What the stat cache knows of one entry of a folder.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum EntryStat {
    Folder {
        mode: u64,
    },
    /// Anything that is not a folder.
    File {
        /// The inode, mixed with a hash of the content where change times cannot be trusted.
        identity: u64,
        /// The change time, in nanoseconds.
        changed: i64,
    },
}

impl EntryStat {
    pub fn is_folder(self) -> bool {
        matches!(self, Self::Folder { .. })
    }
}

/// Appends an entry to `output`: two numbers, the name and a NUL. A folder has `FOLDER_TAG` where a
/// file has its change time.
pub(super) fn encode_entry(output: &mut Vec<u8>, name: &[u8], stat: EntryStat) {
    let (number, time) = match stat {
        EntryStat::Folder { mode } => (mode, FOLDER_TAG),
        EntryStat::File { identity, changed } => (identity, changed.max(FOLDER_TAG + 1)),
    };
    output.extend_from_slice(&number.to_le_bytes());
    output.extend_from_slice(&time.to_le_bytes());
    output.extend_from_slice(name);
    output.push(0);
}

pub(super) fn encode_folder(output: &mut Vec<u8>, folder: &Path, entries: &[u8]) {
    output.extend_from_slice(folder.as_os_str().as_bytes());
    output.push(0);
    output.extend_from_slice(&(entries.len() as u64).to_le_bytes());
    output.extend_from_slice(entries);
}

/// Yields the name and the stat of each entry of one folder.
pub(super) fn decode_entries(mut bytes: &[u8]) -> impl Iterator<Item = (&[u8], EntryStat)> {
    std::iter::from_fn(move || {
        let number = u64::from_le_bytes(take_number(&mut bytes)?);
        let time = i64::from_le_bytes(take_number(&mut bytes)?);
        let name = take_until_nul(&mut bytes)?;
        let stat = match time {
            FOLDER_TAG => EntryStat::Folder { mode: number },
            changed => EntryStat::File {
                identity: number,
                changed,
            },
        };
        Some((name, stat))
    })
}

/// Yields the path and the encoded entries of each folder. It stops at a folder that is cut short.
pub(super) fn decode_folders(mut bytes: &[u8]) -> impl Iterator<Item = (&Path, &[u8])> {
    std::iter::from_fn(move || {
        let folder = as_path(take_until_nul(&mut bytes)?);
        let length = u64::from_le_bytes(take_number(&mut bytes)?);
        let length = usize::try_from(length).ok()?;
        Some((folder, bytes.split_off(..length)?))
    })
}

pub(super) fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

fn take_until_nul<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let end = bytes.iter().position(|byte| *byte == 0)?;
    let field = bytes.split_off(..=end)?;
    Some(&field[..end])
}

fn take_number(bytes: &mut &[u8]) -> Option<[u8; 8]> {
    bytes.split_off(..8)?.try_into().ok()
}
