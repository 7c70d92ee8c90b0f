//! Searches the source files for a name, to learn whether tests or code use a file.

use super::tree::Tree;
use super::{names, paths};

/// Only this many files are read, those nearest to the file in question.
const MAX_FILES: usize = 1000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reader {
    Tests,
    Code,
}

/// Tells whether a line of the tests or of the code near `path` satisfies `is_wanted`.
///
/// Comments do not count, and neither do the files for which `is_left_out` holds.
pub fn any_line(
    tree: Tree,
    reader: Reader,
    path: &str,
    is_left_out: impl Fn(&str) -> bool,
    is_wanted: impl Fn(&str) -> bool,
) -> bool {
    let is_test = |file: &str| names::is_test_file(file) || names::is_runner_file(file);
    let mut files: Vec<&str> = tree
        .below("")
        .filter(|file| names::is_source(file) && *file != path && !is_left_out(file))
        .collect();
    files.retain(|file| {
        is_test(file) == (reader == Reader::Tests) || paths::extension(file) == "rs"
    });
    files.retain(|file| !file.contains("node_modules/"));
    files.sort_by_cached_key(|file| {
        paths::ancestors(path).position(|folder| file.starts_with(folder))
    });
    files.truncate(MAX_FILES);

    // All files are asked for before the first is searched, so that they are loaded in one batch.
    let texts: Vec<_> = files
        .iter()
        .map(|file| tree.text(file).unwrap_or_default())
        .collect();
    files.iter().zip(&texts).any(|(file, text)| {
        let (code, tests) = if is_test(file) {
            ("", &**text)
        } else {
            text.split_once("#[cfg(test)]").unwrap_or((text, ""))
        };
        let mut lines = (if reader == Reader::Tests { tests } else { code }).lines();
        lines.any(|line| !is_comment(line) && is_wanted(line))
    })
}

fn is_comment(line: &str) -> bool {
    let line = line.trim_start();
    !line.starts_with("//go:embed")
        && ["//", "# ", "* ", "/*"]
            .iter()
            .any(|marker| line.starts_with(marker))
}

/// Tells whether a line imports `name`, or has it in a path or as a string.
pub fn refers_to(line: &str, name: &str) -> bool {
    let is_import = paths::has_word(
        line.split_whitespace().next().unwrap_or_default(),
        &["import", "from", "embed", "include"],
    );
    let is_part_of_name = |c: char| c.is_alphanumeric() || c == '_' || c == '-';
    line.match_indices(name).any(|(at, _)| {
        let (before, after) = (&line[..at], &line[at + name.len()..]);
        let is_whole = !before.ends_with(is_part_of_name) && !after.starts_with(is_part_of_name);
        let is_in_path = before.ends_with(['"', '\'', '`', '/'])
            && after.starts_with(['"', '\'', '`', '/', '.']);
        is_whole && (is_import || is_in_path || after.starts_with(['/']) || after.ends_with(".sh"))
    })
}
