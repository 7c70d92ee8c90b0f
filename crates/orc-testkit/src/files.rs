//! Reads, writes and names files. Any failure panics, and so fails the test.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::TempDir;

/// Quotes a path or a word for a shell.
pub(crate) fn quote(word: impl AsRef<Path>) -> String {
    let word = word.as_ref().to_str().unwrap();
    shlex::try_quote(word).unwrap().into_owned()
}

/// Writes a file, and creates the folders above it.
pub(crate) fn write(path: &Path, content: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, content).unwrap();
}

pub(crate) fn write_executable(path: &Path, script: &str) {
    write(path, script);
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

/// Returns a file's content without trailing whitespace.
#[track_caller]
pub(crate) fn read(path: &Path) -> String {
    match fs::read_to_string(path) {
        Ok(content) => content.trim_end().to_owned(),
        Err(error) => panic!("cannot read {}: {error}", path.display()),
    }
}

/// Returns a file's whole content, with invalid UTF-8 replaced.
pub(crate) fn read_lossy(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap()).into_owned()
}

/// Creates a folder that is removed on drop.
pub(crate) fn temp_folder(prefix: &str) -> TempDir {
    tempfile::Builder::new().prefix(prefix).tempdir().unwrap()
}
