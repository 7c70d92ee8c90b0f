//! Examines a store without creating or upgrading it.

use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::{Db, FILE, MIGRATIONS, Store};
use crate::error::{Error, Result};

impl Store {
    /// Checks the file's integrity, then reads it. `None` where there is no file, or one of an older format.
    pub fn inspect<T>(&self, read: impl FnOnce(&Db) -> Result<T>) -> Result<Option<T>> {
        if !self.exists() {
            return Ok(None);
        }
        let path = self.dir.join(FILE);
        let damaged = |detail: String| {
            Error::failed("store", format!("{} is damaged: {detail}", path.display()))
                .hint("restore it from a backup, or move it aside to start afresh; branches and saved refs are in git")
        };
        let explain = |error: rusqlite::Error| match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => damaged(error.to_string()),
            _ => error.into(),
        };
        // A read-only connection could not remove the write-ahead files that it makes.
        let mut connection = Connection::open_with_flags(&path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        connection.pragma_update(None, "query_only", true).map_err(explain)?;
        let version: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0)).map_err(explain)?;
        super::refuse_newer(&path, version)?;
        let verdict: String =
            connection.query_row("PRAGMA integrity_check(1)", [], |row| row.get(0)).map_err(explain)?;
        if verdict != "ok" {
            return Err(damaged(verdict));
        }
        if (version as usize) < MIGRATIONS.len() {
            return Ok(None);
        }
        let transaction = connection.transaction()?;
        read(&Db(&transaction)).map(Some)
    }
}
