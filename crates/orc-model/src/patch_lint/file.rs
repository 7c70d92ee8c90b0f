//! One version of a file, and what its path and content say about it.

/// A larger file is not read, and is a finding by its size alone.
pub const MAX_FILE_SIZE: u64 = 25 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    Regular,
    Symlink,
    Gitlink,
}

#[derive(Clone, Copy)]
pub struct File<'a> {
    pub path: &'a str,
    pub kind: FileKind,
    pub size: u64,
    /// For a symlink, its target. It is empty for a gitlink, and for a file over [`MAX_FILE_SIZE`].
    pub content: &'a [u8],
}

/// Applies git's own test, which looks for a NUL near the start.
pub(super) fn is_binary(content: &[u8]) -> bool {
    content[..content.len().min(8000)].contains(&0)
}

pub(super) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub(super) fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// Returns the paths of the folders that hold `path`, the outermost first.
pub(super) fn parent_folders(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(slash, _)| &path[..slash])
}

/// Returns the outermost folder of test data that holds `path`. Odd files are kept there on
/// purpose.
pub(super) fn test_data_folder(path: &str) -> Option<&str> {
    const NAMES: &[&str] = &[
        "test",
        "tests",
        "spec",
        "__tests__",
        "testdata",
        "test-data",
        "test_data",
        "fixtures",
        "__fixtures__",
    ];
    parent_folders(path).find(|folder| NAMES.contains(&file_name(folder)))
}
