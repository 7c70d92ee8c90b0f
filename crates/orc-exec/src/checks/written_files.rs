//! Finds and reads the reports that a check has written, without following links.

use std::cell::Cell;
use std::fs::Metadata;
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use orc_ecosystem::runners::{ReportFile, WrittenFiles};
use orc_model::config::Patterns;
use orc_model::{limits, text};
use orc_sys::files;

/// These are large and hold no reports, so they are searched only if a pattern names something in them.
const SKIPPED_FOLDERS: &[&str] = &[".git", ".orc", "node_modules", ".venv"];

/// A time by the file system's clock, in seconds and nanoseconds.
pub(super) type FileTime = (i64, i64);

/// Returns when a file was last written. A time that a program has set ahead does not count.
pub(super) fn written_at(file: &Metadata) -> FileTime {
    (file.mtime(), file.mtime_nsec()).min((file.ctime(), file.ctime_nsec()))
}

pub(super) struct CheckFiles<'a> {
    top: &'a Path,
    results: &'a Path,
    /// Only the files in the tree that were written after this are the check's.
    began: FileTime,
    bytes_read: Cell<usize>,
}

impl<'a> CheckFiles<'a> {
    pub fn new(top: &'a Path, results: &'a Path, began: FileTime) -> Self {
        Self {
            top,
            results,
            began,
            bytes_read: Cell::new(0),
        }
    }

    fn find_new_files(&self, patterns: &Patterns) -> Vec<PathBuf> {
        let mut found = Vec::new();
        let mut folders = vec![self.top.to_owned()];
        while let Some(folder) = folders.pop() {
            let Ok(entries) = folder.read_dir() else {
                continue;
            };
            for entry in entries.flatten() {
                let path = entry.path();
                let relative = path.strip_prefix(self.top).unwrap_or(&path);
                if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    let is_skipped = SKIPPED_FOLDERS.iter().any(|name| path.ends_with(name));
                    if patterns.reaches_into(relative)
                        || (!is_skipped && patterns.may_match_below(relative))
                    {
                        folders.push(path);
                    }
                } else if patterns.matches(relative)
                    && let Ok(file) = entry.metadata()
                    && written_at(&file) > self.began
                {
                    found.push(path);
                }
            }
        }
        found.sort();
        found
    }

    fn read_all(&self, top: &Path, paths: &[PathBuf]) -> Result<Vec<ReportFile>, String> {
        paths.iter().map(|path| self.read(top, path)).collect()
    }

    fn read(&self, top: &Path, path: &Path) -> Result<ReportFile, String> {
        let name = path.strip_prefix(top).unwrap_or(path).to_string_lossy();
        if !files::is_real_file(path) {
            return Err(format!("the report `{name}` is not a regular file"));
        }
        let room = limits::TEST_REPORTS
            .max
            .saturating_sub(self.bytes_read.get());
        let mut bytes = Vec::new();
        files::open_plain(top, path)
            .and_then(|file| file.take(room as u64 + 1).read_to_end(&mut bytes))
            .map_err(|error| format!("cannot read the report `{name}`: {error}"))?;
        self.bytes_read.set(self.bytes_read.get() + bytes.len());
        limits::TEST_REPORTS.check("the size of the test reports", self.bytes_read.get())?;
        Ok(ReportFile {
            path: name.into_owned(),
            text: text::decode(&bytes).unwrap_or_else(|_| String::from_utf8_lossy(&bytes).into()),
        })
    }

    fn results_named(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
        let mut paths = files::children(self.results);
        paths.retain(|path| is_wanted(&path.file_name().unwrap_or_default().to_string_lossy()));
        paths
    }
}

impl WrittenFiles for CheckFiles<'_> {
    fn in_tree(&self, patterns: &Patterns) -> Result<Vec<ReportFile>, String> {
        self.read_all(self.top, &self.find_new_files(patterns))
    }

    fn in_results(&self, suffix: &str) -> Result<Vec<ReportFile>, String> {
        self.read_all(
            self.results,
            &self.results_named(|name| name.ends_with(suffix)),
        )
    }

    fn is_in_tree(&self, path: &str) -> bool {
        files::is_real_file(&self.top.join(path))
    }

    fn has_results(&self, prefix: &str) -> bool {
        !self
            .results_named(|name| name.starts_with(prefix))
            .is_empty()
    }
}
