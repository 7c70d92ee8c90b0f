//! Describes the file that is linted, and takes its path apart.

/// A larger file is not read, and is a finding by its size alone.
pub const MAX_FILE_SIZE: u64 = 25 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    Regular,
    Symlink,
    /// A submodule's entry, which points to a commit.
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

/// Returns whether git would treat `content` as binary, which it does if a NUL is near the start.
pub(super) fn is_binary(content: &[u8]) -> bool {
    content[..content.len().min(8000)].contains(&0)
}

pub(super) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// Returns the path of the folder that holds `path`, which is `""` at the top of the repo.
pub(super) fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// Returns the paths of the folders that hold `path`, the outermost first.
pub(super) fn parent_folders(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(slash, _)| &path[..slash])
}

/// Returns the outermost folder of tests or test data that holds `path`.
///
/// Some rules are relaxed there, because tests keep files such as keys and binaries on purpose.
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
