//! Reads what a change does to the files of the suite.

use std::collections::HashSet;

use orc_ecosystem::is_test_code;
use orc_ecosystem::test_text::{self, SourceFile};
use orc_git::{Changed, Entry, Repo};
use orc_model::error::Result;
use orc_model::names::Oid;

use super::mixed_trees::MixedTrees;

/// A larger file is data, for which it is enough to know that it has changed.
const MAX_SOURCE_SIZE: u64 = 4 << 20;

/// At most this many files are searched for the tests that they declare.
const MAX_TEST_FILES: usize = 1000;

/// It is empty if the change leaves the suite alone.
#[derive(Default)]
pub(super) struct SuiteEdits {
    /// The touched files as the target has them.
    pub before: Vec<SourceFile>,
    /// The touched files as the change has them.
    pub after: Vec<SourceFile>,
    /// The touched source files outside the suite, which show what signatures have changed.
    pub code_before: Vec<SourceFile>,
    pub code_after: Vec<SourceFile>,
    /// Whether the target's suite on the new code lacks some tests, which have no place there.
    pub leaves_tests_out: bool,
    pub target_has_test_files: bool,
    /// Whether the change touches more than test code and new test data: a script, the settings of
    /// a runner, or data that was there before. A runner that orc does not know may depend on those.
    pub goes_beyond_test_code: bool,
}

impl SuiteEdits {
    pub fn read(mixed: &MixedTrees) -> Result<Self> {
        let commands: Vec<String> = mixed.checks.iter().map(ToString::to_string).collect();
        let mut edits = Self::default();
        for tree in &mixed.touched {
            let in_suite: HashSet<&str> = tree.change.files.iter().map(String::as_str).collect();
            let (changes, mut code): (Vec<_>, Vec<_>) = tree
                .repo
                .git
                .changes(tree.base, tree.head)?
                .into_iter()
                .partition(|change| in_suite.contains(&*change.path.to_string_lossy()));
            code.retain(|change| test_text::can_read(&change.path.to_string_lossy()));
            let (before, after) = read_both_sides(tree.repo, &code)?;
            edits.code_before.extend(before);
            edits.code_after.extend(after);
            for change in &changes {
                let path = change.path.to_string_lossy();
                let is_new_data = change.old.is_none() && orc_ecosystem::is_test(&path);
                let is_run_by_check = commands.iter().any(|command| command.contains(&*path));
                edits.goes_beyond_test_code |=
                    is_run_by_check || !(is_test_code(&path) || is_new_data);
            }
            let (before, after) = read_both_sides(tree.repo, &changes)?;
            edits.before.extend(before);
            edits.after.extend(after);
            let on_target = tree.repo.git.entries(tree.base)?;
            edits.target_has_test_files |= on_target
                .iter()
                .any(|file| orc_ecosystem::is_test(&file.path.to_string_lossy()));
            edits.leaves_tests_out |= tree.change.leaves_tests_out;
        }
        Ok(edits)
    }

    pub fn is_empty(&self) -> bool {
        self.before.is_empty() && self.after.is_empty()
    }

    /// Returns the suite's files that the change deletes.
    pub fn deleted_files(&self) -> impl Iterator<Item = &SourceFile> {
        let kept: HashSet<&str> = self.after.iter().map(|file| file.path.as_str()).collect();
        let files = self.before.iter();
        files.filter(move |file| !kept.contains(file.path.as_str()))
    }
}

/// Reads the files of `commit` that may declare tests.
pub(super) fn read_test_sources(repo: &Repo, commit: &Oid) -> Result<Vec<SourceFile>> {
    let entries = repo.git.entries(commit)?;
    let sources = entries
        .iter()
        .filter(|entry| test_text::may_declare_tests(&entry.path.to_string_lossy()));
    read_files(repo, sources.take(MAX_TEST_FILES).collect())
}

/// Reads the changed files as they were, and as they are.
fn read_both_sides(repo: &Repo, changes: &[Changed]) -> Result<(Vec<SourceFile>, Vec<SourceFile>)> {
    let old = changes.iter().filter_map(|change| change.old.as_ref());
    let new = changes.iter().filter_map(|change| change.new.as_ref());
    Ok((
        read_files(repo, old.collect())?,
        read_files(repo, new.collect())?,
    ))
}

/// Reads the files. The id of a submodule or a large file stands in for its text.
fn read_files(repo: &Repo, entries: Vec<&Entry>) -> Result<Vec<SourceFile>> {
    let (mut unread, blobs): (Vec<&Entry>, Vec<&Entry>) =
        entries.into_iter().partition(|entry| entry.is_submodule());
    let mut small = Vec::new();
    let ids: Vec<_> = blobs.iter().map(|entry| &entry.oid).collect();
    for (entry, size) in blobs.iter().zip(repo.blob_sizes(&ids)?) {
        if size <= MAX_SOURCE_SIZE {
            small.push(*entry);
        } else {
            unread.push(entry);
        }
    }

    let source = |entry: &Entry, text: String| SourceFile {
        path: entry.path.to_string_lossy().into_owned(),
        text,
    };
    let mut files = Vec::new();
    let ids: Vec<_> = small.iter().map(|entry| &entry.oid).collect();
    for (entry, content) in small.iter().zip(repo.blob_contents(&ids)?) {
        let text = orc_model::text::decode(&content).unwrap_or_else(|_| entry.oid.to_string());
        files.push(source(entry, text));
    }
    for entry in unread {
        files.push(source(entry, entry.oid.to_string()));
    }
    Ok(files)
}
