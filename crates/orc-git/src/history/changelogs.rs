//! Resolves the conflicts of a merge that are only entries added at one place in a changelog.

use std::path::Path;

use orc_model::changelog;
use orc_model::error::Result;

use super::merge_tree::MergedTree;
use crate::{Entry, Repo};

/// The mode of a file that is neither a program nor a link.
const PLAIN_FILE: u32 = 0o100_644;

impl Repo {
    /// Puts each changelog that can be merged into the tree, and takes it off the conflicts.
    pub(super) fn resolve_changelogs(&self, merged: &mut MergedTree) -> Result<()> {
        let mut resolved = Vec::new();
        for (path, versions) in &merged.conflicts {
            if changelog::is_changelog(&path.to_string_lossy())
                && !merged.other_conflicts.contains(path)
            {
                resolved.extend(self.merge_changelog(versions)?);
            }
        }
        if resolved.is_empty() {
            return Ok(());
        }
        let edits: Vec<(&Path, Option<&Entry>)> = resolved
            .iter()
            .map(|entry| (entry.path.as_path(), Some(entry)))
            .collect();
        merged.tree = self.edit_tree(&merged.tree, &edits)?;
        for entry in &resolved {
            merged.conflicts.remove(&entry.path);
        }
        merged.is_clean = merged.conflicts.is_empty() && merged.other_conflicts.is_empty();
        Ok(())
    }

    /// Stores and returns the merge of a changelog's versions, unless they really conflict.
    fn merge_changelog(&self, versions: &[Option<Entry>; 3]) -> Result<Option<Entry>> {
        let [base, Some(ours), Some(theirs)] = versions else {
            return Ok(None);
        };
        if versions.iter().flatten().any(|it| it.mode != PLAIN_FILE) {
            return Ok(None);
        }
        let mut blobs = vec![&ours.oid, &theirs.oid];
        blobs.extend(base.iter().map(|base| &base.oid));
        let contents = self.blob_contents(&blobs)?;
        let content = |index: usize| contents.get(index).map_or(&[][..], Vec::as_slice);
        let Some(merged) = changelog::merge(content(2), content(0), content(1)) else {
            return Ok(None);
        };
        let blob = self.write_blobs(&[&merged])?.pop();
        Ok(blob.map(|oid| Entry {
            oid,
            ..ours.clone()
        }))
    }
}
