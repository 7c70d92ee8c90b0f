//! Recognises a damaged store before SQLite can write to it, and says what to do about it.

use std::path::{Path, PathBuf};

use orc_model::error::{Code, Error, Result};
use rusqlite::ErrorCode;

/// The size of every page of a database is a multiple of this many bytes.
const SMALLEST_PAGE: u64 = 512;

/// Returns whether `error` means that the file is corrupt, or has lost a table.
pub(crate) fn shows_damage(error: &rusqlite::Error) -> bool {
    let is_corrupt = matches!(
        error.sqlite_error_code(),
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase)
    );
    is_corrupt || error.to_string().starts_with("no such table")
}

/// Returns the error that tells the user that the store at `path` is damaged.
pub(crate) fn damaged(path: &Path, detail: &str) -> Error {
    let aside = with_suffix(path, ".damaged");
    let move_aside = format!("mv {} {}", shell_quoted(path), shell_quoted(&aside));
    let message = format!("orc's store {} is damaged: {detail}", path.display());
    Error::failed(Code::Store, message).hint(format!(
        "put a backup in its place, or run `{move_aside}` to start again without its tasks and \
         flows; branches and saved work are in git, and `orc restore` lists the saved work"
    ))
}

fn shell_quoted(path: &Path) -> String {
    let text = path.to_string_lossy();
    shlex::try_quote(&text).unwrap_or_default().into_owned()
}

/// Returns `path` with `suffix` added, as for the store's write-ahead log.
pub(crate) fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// Refuses a file of an impossible size. SQLite would take an empty file for a new database, and
/// delete its log.
///
/// The file is not opened, because closing it would drop the locks of every connection that this
/// process has to it.
pub(crate) fn check_size(path: &Path) -> Result<()> {
    let Ok(file) = path.metadata() else {
        return Ok(());
    };
    let size = file.len();
    if size == 0 {
        return Err(damaged(path, "the file has been emptied"));
    }
    // A full disk can stop a write in the middle of a page, which the log then still holds.
    let log = with_suffix(path, "-wal").metadata();
    let has_log = log.is_ok_and(|log| log.len() > 0);
    if size < SMALLEST_PAGE || (!size.is_multiple_of(SMALLEST_PAGE) && !has_log) {
        return Err(damaged(path, "the file has been cut short or overwritten"));
    }
    Ok(())
}
