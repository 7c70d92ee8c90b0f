//! Reads what `git merge-tree --write-tree --messages -z` prints.

use std::collections::BTreeMap;
use std::path::PathBuf;

use orc_model::names::Oid;

use crate::objects::{Entry, Merge};
use crate::parse::{file_records, to_path};

/// The kind of message for lines that conflict, as opposed to a rename or a deletion.
const CONTENT_CONFLICT: &[u8] = b"CONFLICT (contents)";

/// The result of one merge.
pub(super) struct MergedTree {
    /// It has conflict markers in the files whose lines conflict.
    pub tree: Oid,
    pub is_clean: bool,
    /// The files that conflict, each with its version in the base, in ours and in theirs.
    pub conflicts: BTreeMap<PathBuf, [Option<Entry>; 3]>,
    /// The files that are named by a conflict other than one of lines.
    pub other_conflicts: Vec<PathBuf>,
    /// The files that both sides have changed. Attributes affect no others.
    pub merged_files: Vec<PathBuf>,
}

impl MergedTree {
    /// Parses the tree, the versions of the files that conflict, an empty field, and then git's
    /// messages.
    pub fn parse(output: &[u8], is_clean: bool) -> Option<Self> {
        let text = |field: &[u8]| String::from_utf8_lossy(field).into_owned();
        let mut fields = output.split(|byte| *byte == 0);
        let tree = text(fields.next()?);
        if tree.is_empty() {
            return None;
        }
        let mut merged = Self {
            tree: tree.into(),
            is_clean,
            conflicts: BTreeMap::new(),
            other_conflicts: Vec::new(),
            merged_files: Vec::new(),
        };
        let versions = fields.by_ref().take_while(|field| !field.is_empty());
        for record in versions.flat_map(file_records) {
            let [mode, id, stage] = record.words[..] else {
                return None;
            };
            let index = ["1", "2", "3"].iter().position(|it| *it == stage)?;
            let versions = merged.conflicts.entry(record.path.clone()).or_default();
            versions[index] = Entry::new(record.path, mode, id);
        }
        // Each message is a number of paths, those paths, its kind, and its text.
        while let Some(field) = fields.next()
            && let Ok(path_count) = text(field).parse()
        {
            let paths: Vec<PathBuf> = fields.by_ref().take(path_count).map(to_path).collect();
            let kind = fields.next().unwrap_or_default();
            let _text = fields.next();
            if kind.starts_with(b"CONFLICT") && kind != CONTENT_CONFLICT {
                merged.other_conflicts.extend(paths.iter().cloned());
            }
            merged.merged_files.extend(paths);
        }
        Some(merged)
    }

    pub fn into_merge(self) -> Merge {
        if self.is_clean {
            return Merge::Clean(self.tree);
        }
        let paths = self.conflicts.keys();
        Merge::Conflict(paths.map(|path| path.to_string_lossy().into()).collect())
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    #[test]
    fn the_messages_name_the_files_that_were_merged() {
        let output = "abc|100644 b1 1\tx|100644 b2 2\tx||1|d/y|Auto-merging|text|\
                      1|x|CONFLICT (modify/delete)|text|";
        let merged = MergedTree::parse(output.replace('|', "\0").as_bytes(), false).unwrap();
        assert_eq!(merged.tree.as_str(), "abc");
        assert!(matches!(
            merged.conflicts[Path::new("x")],
            [Some(_), Some(_), None]
        ));
        assert_eq!(merged.other_conflicts, [Path::new("x")]);
        assert_eq!(merged.merged_files, [Path::new("d/y"), Path::new("x")]);
        assert!(MergedTree::parse(b"", false).is_none());
    }
}
