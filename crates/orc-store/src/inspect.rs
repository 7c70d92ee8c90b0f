//! Examines a store without creating or upgrading it.

use crate::failure::OrStoreError;
use orc_model::error::Result;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};

use crate::{Db, FILE, MIGRATIONS, Store, damage};

impl Store {
    /// Checks the file's integrity, then reads it. `None` where there is no file, or one of an older format.
    pub fn inspect<T>(&self, read: impl FnOnce(&Db) -> Result<T>) -> Result<Option<T>> {
        if !self.exists() {
            return Ok(None);
        }
        let path = self.dir.join(FILE);
        damage::check_size(&path)?;
        self.inspect_file(read)
            .map_err(|error| self.name_damage(error))
    }

    fn inspect_file<T>(&self, read: impl FnOnce(&Db) -> Result<T>) -> Result<Option<T>> {
        let path = self.dir.join(FILE);
        // A read-only connection could not remove the write-ahead files that it makes.
        let mut connection = Connection::open_with_flags(&path, OpenFlags::SQLITE_OPEN_READ_WRITE)
            .or_store_error()?;
        let has_log = damage::beside(&path, "-wal").exists();
        connection
            .set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, has_log)
            .or_store_error()?;
        connection
            .pragma_update(None, "query_only", true)
            .or_store_error()?;
        let version: u32 = connection
            .pragma_query_value(None, "user_version", |row| row.get(0))
            .or_store_error()?;
        super::refuse_newer(&path, version)?;
        let verdict: String = connection
            .query_row("PRAGMA integrity_check(1)", [], |row| row.get(0))
            .or_store_error()?;
        if verdict != "ok" {
            return Err(damage::damaged(&path, &verdict));
        }
        if (version as usize) < MIGRATIONS.len() {
            return Ok(None);
        }
        let transaction = connection.transaction().or_store_error()?;
        super::require_id(&transaction, &path)?;
        read(&Db(&transaction)).map(Some)
    }
}
