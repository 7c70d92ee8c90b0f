//! Plain data about git's objects: files, changes, commits and the results of merges.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use orc_model::names::Oid;

use crate::parse::{nul_fields, to_path};

/// The result of a merge in memory.
pub enum Merge {
    /// The merged tree.
    Clean(Oid),
    /// The files that conflict.
    Conflict(Vec<String>),
}

/// The result of a rebase or a cherry-pick in memory.
pub enum Rebase {
    /// The new tip.
    Clean(Oid),
    /// The files that conflict.
    Conflict(Vec<String>),
}

/// A file of a commit, or one side of a change.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub path: PathBuf,
    pub mode: u32,
    pub oid: Oid,
}

impl Entry {
    /// Returns `None` for the mode of zeros by which git says that there is no file.
    pub(crate) fn new(path: PathBuf, mode: &str, oid: &str) -> Option<Self> {
        match u32::from_str_radix(mode, 8) {
            Ok(0) | Err(_) => None,
            Ok(mode) => Some(Self {
                path,
                mode,
                oid: Oid::new(oid),
            }),
        }
    }

    pub fn is_submodule(&self) -> bool {
        self.mode == 0o160_000
    }

    pub(crate) fn index_info(&self) -> OsString {
        index_info(self.mode, self.oid.as_str(), &self.path)
    }
}

/// Returns a line of input for `git update-index --index-info`.
pub(crate) fn index_info(mode: u32, oid: &str, path: &Path) -> OsString {
    let mut line = OsString::from(format!("{mode:o} {oid}\t"));
    line.push(path);
    line
}

/// A file that differs between two trees. An added file has no old side, and a deleted one no new.
#[derive(Clone, Debug)]
pub struct Changed {
    pub path: PathBuf,
    pub old: Option<Entry>,
    pub new: Option<Entry>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Commit {
    pub id: Oid,
    pub parents: Vec<Oid>,
    /// The author's address and the time of authoring, which a rebase or a cherry-pick keeps.
    pub authorship: String,
    pub subject: String,
}

impl Commit {
    /// Returns whether `other` is the same commit, perhaps after a rebase or an amendment.
    pub fn is_version_of(&self, other: &Self) -> bool {
        self.authorship == other.authorship && self.subject == other.subject
    }
}

/// Parses the raw format of git's diff commands, with `-z` and without renames.
pub(crate) fn parse_changes(listing: &[u8]) -> Vec<Changed> {
    let fields: Vec<_> = nul_fields(listing).collect();
    fields
        .chunks_exact(2)
        .filter_map(|pair| parse_change(pair[0], to_path(pair[1])))
        .collect()
}

/// Parses one header of git's raw diff format, `:<old mode> <new mode> <old id> <new id> <status>`.
fn parse_change(header: &[u8], path: PathBuf) -> Option<Changed> {
    let header = str::from_utf8(header).ok()?.trim_start_matches(':');
    let [old_mode, new_mode, old_id, new_id, ..] = header.split(' ').collect::<Vec<_>>()[..] else {
        return None;
    };
    Some(Changed {
        old: Entry::new(path.clone(), old_mode, old_id),
        new: Entry::new(path.clone(), new_mode, new_id),
        path,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_side_with_a_mode_of_zeros_is_absent() {
        let changes =
            parse_changes(b":000000 160000 000 aaa A\0lib\0:100755 000000 bbb 000 D\0run\0");
        let [added, deleted] = &changes[..] else {
            panic!("{changes:?}")
        };
        assert_eq!(added.old, None);
        assert!(added.new.as_ref().unwrap().is_submodule());
        assert_eq!(
            deleted.old.as_ref().unwrap().index_info(),
            "100755 bbb\trun"
        );
        assert_eq!(deleted.new, None);
    }
}
