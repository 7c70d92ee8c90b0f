//! Turns SQLite's errors into orc's.

use orc_model::error::{Code, Error, Result};
use rusqlite::ffi::{SQLITE_FULL, SQLITE_IOERR_SHMSIZE};

use crate::damage;

pub(crate) trait OrStoreError<T> {
    fn or_store_error(self) -> Result<T>;
}

impl<T> OrStoreError<T> for rusqlite::Result<T> {
    fn or_store_error(self) -> Result<T> {
        self.map_err(store_error)
    }
}

/// Turns an error of SQLite into one of orc's, with its own code for a full disk and for a damaged
/// file.
pub(crate) fn store_error(error: rusqlite::Error) -> Error {
    let code = error.sqlite_error().map(|error| error.extended_code);
    // The second code is a failure to grow the index of the log, which even a reader needs.
    if matches!(code, Some(SQLITE_FULL | SQLITE_IOERR_SHMSIZE)) {
        return Error::disk_full("cannot write the store");
    }
    if damage::shows_damage(&error) {
        // The store replaces this error with one that names its file.
        return Error::failed(Code::StoreDamage, error.to_string());
    }
    Error::failed(Code::Store, format!("cannot use orc's store: {error}"))
        .hint("check that its disk is writable and has space; `orc context` shows where it is")
}
