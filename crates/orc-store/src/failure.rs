//! Turns SQLite's errors into orc's.

use crate::damage;
use orc_model::error::{Code, Error, Result};
use rusqlite::ffi::{SQLITE_FULL, SQLITE_IOERR_SHMSIZE};

pub(crate) trait OrStoreError<T> {
    fn or_store_error(self) -> Result<T>;
}

impl<T> OrStoreError<T> for rusqlite::Result<T> {
    fn or_store_error(self) -> Result<T> {
        self.map_err(store_error)
    }
}

pub(crate) fn store_error(error: rusqlite::Error) -> Error {
    match error.sqlite_error().map(|error| error.extended_code) {
        // The second is a failure to grow the index of the log, which even a reader needs.
        Some(SQLITE_FULL | SQLITE_IOERR_SHMSIZE) => Error::disk_full("cannot write the store"),
        _ if damage::shows_damage(&error) => Error::failed(damage::DAMAGE_FOUND, error.to_string()),
        _ => Error::failed(Code::Store, format!("cannot use orc's store: {error}"))
            .hint("check that its disk is writable and has space; `orc context` shows where it is"),
    }
}
