//! Gathers both sides of a change that no longer applies, for the worker that has to rework it.

use std::collections::BTreeSet;
use std::path::PathBuf;

use orc_model::commit_message::TASK_TRAILER;
use orc_model::conflict::{ConflictingFile, LandedCommit, MAX_SHOWN_COMMITS, MAX_SHOWN_FILES};
use orc_model::error::Result;
use orc_model::names::{Oid, TaskId};

use crate::Repo;
use crate::parse::ids_with_text;

impl Repo {
    /// Returns the first few files in which the change from `base` to `head` conflicts with `onto`.
    pub fn conflicting_files(
        &self,
        base: &Oid,
        head: &Oid,
        onto: &Oid,
    ) -> Result<Vec<ConflictingFile>> {
        let merged = self.merged_tree(&self.copy_on_base(onto, base)?, head)?;
        let mut files = Vec::new();
        let mut conflicting: BTreeSet<PathBuf> = merged.conflicts.into_keys().collect();
        conflicting.extend(self.changelogs_with_misplaced_entries(
            base,
            head,
            onto,
            &merged.tree,
        )?);
        for path in conflicting.into_iter().take(MAX_SHOWN_FILES) {
            let name = path.to_string_lossy().into_owned();
            // A submodule, or a file that a rename has left without a version, has no text.
            let with_markers = self.text_of(&Oid::new(format!("{}:{name}", merged.tree)));
            let paths = [path];
            files.push(ConflictingFile {
                path: name,
                with_markers: with_markers.unwrap_or_default(),
                landed_diff: self.diff_of(base, onto, &paths)?,
                own_diff: self.diff_of(base, head, &paths)?,
            });
        }
        Ok(files)
    }

    /// Returns the latest few commits of `base..tip` that change one of `files`, newest first. If
    /// none has such a name, as after a rename, it returns the latest of all.
    pub fn commits_changing(
        &self,
        base: &Oid,
        tip: &Oid,
        files: &[String],
    ) -> Result<Vec<LandedCommit>> {
        let list = |paths: &[PathBuf]| {
            self.git
                .command(["rev-list", "--no-merges", "--no-commit-header"])
                .args([
                    "--format=%H %s",
                    &format!("--max-count={MAX_SHOWN_COMMITS}"),
                ])
                .arg(format!("{base}..{tip}"))
                .limited_to(paths)
                .text()
        };
        let paths: Vec<PathBuf> = files
            .iter()
            .take(MAX_SHOWN_FILES)
            .map(PathBuf::from)
            .collect();
        let mut listing = list(&paths)?;
        if listing.is_empty() {
            listing = list(&[])?;
        }
        let mut commits = Vec::new();
        for (id, title) in ids_with_text(&listing) {
            let task = self.trailer(&id, TASK_TRAILER)?.map(TaskId::new);
            commits.push(LandedCommit { id, task, title });
        }
        Ok(commits)
    }

    fn diff_of(&self, from: &Oid, to: &Oid, paths: &[PathBuf]) -> Result<String> {
        self.git
            .command(["diff-tree", "-r", "-p", "--no-color", "--no-ext-diff"])
            .args([from, to])
            .limited_to(paths)
            .text()
    }
}
