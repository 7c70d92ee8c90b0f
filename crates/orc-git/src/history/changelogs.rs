//! Corrects what git makes of changelogs: entries at one place are no conflict, and a task's entry
//! under a release that was cut meanwhile is one.

use std::path::{Path, PathBuf};

use orc_model::changelog;
use orc_model::error::Result;
use orc_model::names::Oid;

use super::merge_tree::MergedTree;
use crate::{Entry, Merge, Repo};

/// The mode of a file that is neither a program nor a link.
const PLAIN_FILE: u32 = 0o100_644;

/// Makes one changelog of its versions in the base, in ours and in theirs, unless they conflict.
type Combine = fn(&[u8], &[u8], &[u8]) -> Option<Vec<u8>>;

impl Repo {
    /// Works like [`apply_change`](Self::apply_change), for a change that a worker can rework. A
    /// changelog also conflicts if a new entry would end up under a release.
    pub fn apply_task_change(&self, base: &Oid, head: &Oid, onto: &Oid) -> Result<Merge> {
        let merge = self.apply_change(base, head, onto)?;
        if let Merge::Clean(tree) = &merge
            && base != onto
        {
            let paths = self.changelogs_with_misplaced_entries(base, head, onto, tree)?;
            if !paths.is_empty() {
                let names = paths.iter().map(|path| path.to_string_lossy().into());
                return Ok(Merge::Conflict(names.collect()));
            }
        }
        Ok(merge)
    }

    /// Returns the changelogs in which `merged` has put an entry of the change from `base` to `head`
    /// under a release of `onto`.
    pub(super) fn changelogs_with_misplaced_entries(
        &self,
        base: &Oid,
        head: &Oid,
        onto: &Oid,
        merged: &Oid,
    ) -> Result<Vec<PathBuf>> {
        let mut paths = Vec::new();
        for change in self.git.changes(base, head)? {
            let name = change.path.to_string_lossy();
            // Git reads the names of the blobs as lines.
            if !changelog::is_changelog(&name) || name.contains('\n') {
                continue;
            }
            let blobs = [base, onto, head, merged].map(|tree| Oid::new(format!("{tree}:{name}")));
            if let [base, ours, theirs, merged] = &self.blob_contents(&blobs.each_ref())?[..]
                && changelog::puts_entry_under_release(base, ours, theirs, merged)
            {
                paths.push(change.path.clone());
            }
        }
        Ok(paths)
    }

    /// Puts each changelog that `combine` can merge into the tree, and takes it off the conflicts.
    pub(super) fn resolve_changelogs(
        &self,
        merged: &mut MergedTree,
        combine: Combine,
    ) -> Result<()> {
        let mut resolved = Vec::new();
        for (path, versions) in &merged.conflicts {
            if changelog::is_changelog(&path.to_string_lossy())
                && !merged.other_conflicts.contains(path)
            {
                resolved.extend(self.merge_changelog(versions, combine)?);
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
    fn merge_changelog(
        &self,
        versions: &[Option<Entry>; 3],
        combine: Combine,
    ) -> Result<Option<Entry>> {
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
        let Some(merged) = combine(content(2), content(0), content(1)) else {
            return Ok(None);
        };
        let blob = self.write_blobs(&[&merged])?.pop();
        Ok(blob.map(|oid| Entry {
            oid,
            ..ours.clone()
        }))
    }
}
