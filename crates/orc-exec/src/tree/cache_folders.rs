//! Recognizes the folders of a tree that are caches.

use std::path::{Path, PathBuf};

use orc_ecosystem::{cache_patterns, ignored};
use orc_model::config::RepoSettings;
use orc_sys::files;

/// A tool's own `.gitignore` has one rule and perhaps a comment, so a larger file is not read.
const MAX_IGNORE_FILE_BYTES: u64 = 4096;

/// Tells whether `path` is one of the caches that the settings name.
pub(super) fn is_cache(settings: &RepoSettings, tree: &Path, path: &Path) -> bool {
    cache_patterns(settings).matches(path)
        && (settings.configured_cache.is_some() || is_where_a_tool_puts_it(tree, path))
}

/// Tells whether `path` is at the top of a project, or is marked as a cache.
///
/// A default name counts only in such a place, since `src/target` is more likely a folder of
/// sources.
pub(super) fn is_where_a_tool_puts_it(tree: &Path, path: &Path) -> bool {
    is_at_top_of_project(tree, path) || is_marked_as_cache(&tree.join(path))
}

/// Tells whether `path` is at the top of the tree, or beside a file such as `package.json`.
pub(super) fn is_at_top_of_project(tree: &Path, path: &Path) -> bool {
    let folder = path.parent().unwrap_or(Path::new(""));
    if folder.as_os_str().is_empty() {
        return true;
    }
    let marks_a_project = |file: &PathBuf| ignored::marks_a_project(&files::file_name(file));
    files::children(&tree.join(folder))
        .iter()
        .any(marks_a_project)
}

/// Tells whether the tool that made `folder` has said so in it.
pub(super) fn is_marked_as_cache(folder: &Path) -> bool {
    ignored::CACHE_MARKERS
        .iter()
        .any(|mark| files::is_real_file(&folder.join(mark)))
}

/// Tells whether a `.gitignore` in `folder` makes git ignore all that is there. uv and newer
/// versions of Python write such a file, and so does a `setup` that `orc init` has proposed.
pub(super) fn ignores_itself(folder: &Path) -> bool {
    let file = folder.join(".gitignore");
    let is_small_file = file
        .symlink_metadata()
        .is_ok_and(|found| found.is_file() && found.len() <= MAX_IGNORE_FILE_BYTES);
    if !files::is_real_dir(folder) || !is_small_file {
        return false;
    }
    let text = std::fs::read_to_string(file).unwrap_or_default();
    let rules = text
        .lines()
        .filter(|line| !line.is_empty() && !line.starts_with('#'));
    rules.eq(["*"])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_ignores_itself_only_by_a_rule_without_exceptions() {
        let scratch = tempfile::tempdir().unwrap();
        let folder = scratch.path();
        assert!(!ignores_itself(folder));
        for (rules, expected) in [
            ("*", true),
            ("# Made by a tool.\r\n*\r\n", true),
            ("*\n!main.py\n", false),
            ("*.pyc\n", false),
            ("", false),
        ] {
            files::write(&folder.join(".gitignore"), rules).unwrap();
            assert_eq!(ignores_itself(folder), expected, "{rules}");
        }
    }
}
