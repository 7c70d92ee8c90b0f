//! Opens the store's file, and creates or upgrades it where that is needed.

use std::path::Path;
use std::time::Duration;

use orc_model::error::Result;
use orc_sys::files::{self, IoContext, Lock};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, params};

use crate::damage::{self, with_suffix};
use crate::failure::OrStoreError;
use crate::{Db, LONE_REPO, ROOT, schema};

const BUSY_TIMEOUT: Duration = Duration::from_secs(120);

/// What a new store records of its workspace, so that a later move can be recognised.
#[derive(Default)]
pub(crate) struct Origin {
    pub root: Option<String>,
    pub lone_repo: Option<String>,
}

/// Opens the store at `path` in the newest format.
pub(crate) fn open(path: &Path, origin: &Origin) -> Result<Connection> {
    if !path.exists() {
        create(path, origin)?;
    }
    damage::check_size(path)?;
    let has_log = with_suffix(path, "-wal").exists();
    let mut connection = Connection::open(path).or_store_error()?;
    // Until the file is known to be a store, closing it must not copy the log into it.
    if has_log {
        keep_log_on_close(&connection)?;
    }
    connection.busy_timeout(BUSY_TIMEOUT).or_store_error()?;
    connection.set_prepared_statement_cache_capacity(128);
    // This is the "query planner stability guarantee". Without it, a cached statement is planned
    // again whenever the value of a parameter could matter.
    connection
        .set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)
        .or_store_error()?;
    if schema::needs_upgrade(&connection, path)? {
        // SQLite does not wait for its own lock when it changes the journal mode.
        let _lock = lock_for_upgrade(path)?;
        upgrade(&mut connection, path, origin)?;
    }
    require_id(&connection, path)?;
    // The file is a sound store, so closing it may copy the log into it again.
    connection
        .set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)
        .or_store_error()?;
    connection
        .execute_batch("PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON")
        .or_store_error()?;
    Ok(connection)
}

/// Keeps SQLite from copying the write-ahead log into the file when the connection closes.
pub(crate) fn keep_log_on_close(connection: &Connection) -> Result<()> {
    connection
        .set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)
        .or_store_error()?;
    Ok(())
}

/// Fails if the store has no id. Every store gets one, so its tables have then been emptied.
pub(crate) fn require_id(connection: &Connection, path: &Path) -> Result<()> {
    match Db::new(connection).meta("id")? {
        Some(_) => Ok(()),
        None => Err(damage::damaged(path, "its tables have been emptied")),
    }
}

fn lock_for_upgrade(path: &Path) -> Result<Lock> {
    Lock::wait(&path.with_file_name("upgrade.lock"))
}

/// Creates the store under another name and renames it, so that an empty file always means
/// damage, and never a creation that was interrupted.
fn create(path: &Path, origin: &Origin) -> Result<()> {
    let _lock = lock_for_upgrade(path)?;
    if path.exists() {
        return Ok(());
    }
    let staged = with_suffix(path, ".new");
    for suffix in ["", "-journal", "-wal", "-shm"] {
        files::remove(&with_suffix(&staged, suffix))?;
    }
    let mut connection = Connection::open(&staged).or_store_error()?;
    upgrade(&mut connection, &staged, origin)?;
    // Closing would do this too, but would not report a full disk.
    connection
        .execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")
        .or_store_error()?;
    let closed = connection.close().map_err(|(_, error)| error);
    closed.or_store_error()?;
    // SQLite would apply the log of a store that was deleted or moved aside to the new one.
    let old_log = with_suffix(path, "-wal");
    files::relocate(&old_log, &with_suffix(path, ".damaged-wal"))?;
    files::remove(&with_suffix(path, "-shm"))?;
    std::fs::rename(&staged, path).at("create", path)
}

/// Runs the migrations that the store lacks, and records `origin` where nothing is recorded yet.
fn upgrade(connection: &mut Connection, path: &Path, origin: &Origin) -> Result<()> {
    files::replace(&path.with_file_name(".gitignore"), "*\n")?;
    connection
        .pragma_update(None, "journal_mode", "wal")
        .or_store_error()?;
    let is_new = schema::format_of(connection)? == 0;
    schema::migrate(connection)?;
    let db = Db::new(connection);
    let record = "INSERT OR IGNORE INTO meta VALUES (?, ?)";
    db.execute(record, params![ROOT, origin.root])?;
    if is_new {
        db.execute(record, params![LONE_REPO, origin.lone_repo])?;
    }
    Ok(())
}
