//! Examines a store without creating or upgrading it.

use std::path::Path;

use orc_model::error::Result;
use rusqlite::{Connection, OpenFlags};

use crate::connection::{keep_log_on_close, require_id};
use crate::failure::OrStoreError;
use crate::{Db, Store, damage, schema};

impl Store {
    /// Checks the file's integrity, then reads it.
    ///
    /// Returns `None` if there is no file, or if it has an older format.
    pub fn inspect<T>(&self, read: impl FnOnce(&Db) -> Result<T>) -> Result<Option<T>> {
        if !self.exists() {
            return Ok(None);
        }
        let path = self.path();
        damage::check_size(&path)?;
        inspect_file(&path, read).map_err(|error| self.explain_damage(error))
    }
}

/// Runs SQLite's integrity check on the file, and then `read`, on a connection that changes no row.
/// Returns `None` for an older format, which `read` could not query.
fn inspect_file<T>(path: &Path, read: impl FnOnce(&Db) -> Result<T>) -> Result<Option<T>> {
    // A read-only connection could not remove the write-ahead files that it creates.
    let flags = OpenFlags::SQLITE_OPEN_READ_WRITE;
    let mut connection = Connection::open_with_flags(path, flags).or_store_error()?;
    if damage::with_suffix(path, "-wal").exists() {
        keep_log_on_close(&connection)?;
    }
    connection
        .pragma_update(None, "query_only", true)
        .or_store_error()?;
    let is_older = schema::needs_upgrade(&connection, path)?;
    let verdict: String = connection
        .query_row("PRAGMA integrity_check(1)", [], |row| row.get(0))
        .or_store_error()?;
    if verdict != "ok" {
        return Err(damage::damaged(path, &verdict));
    }
    if is_older {
        return Ok(None);
    }
    let transaction = connection.transaction().or_store_error()?;
    require_id(&transaction, path)?;
    Ok(Some(read(&Db::new(&transaction))?))
}
