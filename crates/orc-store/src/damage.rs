//! Recognises a damaged store before SQLite can write to it, and says what to do about it.

use std::path::{Path, PathBuf};

use orc_model::error::{Code, Error};
use rusqlite::ErrorCode;

/// The code of an error from SQLite that shows damage. [`Store`](super::Store) replaces it with [`damaged`].
pub const DAMAGE_FOUND: Code = Code::StoreDamage;

/// Every page of a database is a multiple of this many bytes.
const SMALLEST_PAGE: u64 = 512;

pub fn shows_damage(error: &rusqlite::Error) -> bool {
    matches!(
        error.sqlite_error_code(),
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase)
    ) || error.to_string().starts_with("no such table")
}

pub(super) fn damaged(path: &Path, detail: &str) -> Error {
    let quote = |path: &Path| {
        shlex::try_quote(&path.to_string_lossy())
            .unwrap_or_default()
            .into_owned()
    };
    let move_aside = format!("mv {} {}", quote(path), quote(&beside(path, ".damaged")));
    Error::failed(Code::Store, format!("orc's store {} is damaged: {detail}", path.display())).hint(format!(
        "put a backup in its place, or run `{move_aside}` to start again without its tasks and flows; \
         branches and saved work are in git, and `orc restore` lists the saved work"
    ))
}

/// The file whose name is that of the store with `suffix` added, such as its write-ahead log.
pub(super) fn beside(path: &Path, suffix: &str) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(suffix);
    name.into()
}

/// Refuses a file whose size no store has. SQLite would take an empty file for a new database, and delete its log.
///
/// The file is not opened: closing it would drop the locks of every connection that this process has to it.
pub(super) fn check_size(path: &Path) -> Result<(), Error> {
    let Ok(size) = path.metadata().map(|file| file.len()) else {
        return Ok(());
    };
    // A full disk can stop a write in the middle of a page, which the log then still holds.
    let has_log = beside(path, "-wal")
        .metadata()
        .is_ok_and(|log| log.len() > 0);
    if size == 0 {
        Err(damaged(path, "the file has been emptied"))
    } else if size < SMALLEST_PAGE || (!size.is_multiple_of(SMALLEST_PAGE) && !has_log) {
        Err(damaged(path, "the file has been cut short or overwritten"))
    } else {
        Ok(())
    }
}
