//! The SQLite file that owns everything that git does not.

mod attempts;
mod beads;
mod cycles;
pub mod damage;
mod failure;
mod findings;
mod flow_requests;
mod flows;
mod graph;
mod inspect;
mod jobs;
mod journal;
mod landings;
mod moved;
mod patch_sets;
mod presence;
mod pulls;
mod row;
mod saved;
mod spans;
mod tasks;
mod worktrees;

use crate::failure::OrStoreError;
use std::path::{Path, PathBuf};
use std::time::Duration;

use orc_model::error::{Code, Error, Result};
use orc_model::names::RepoName;
use orc_sys::files;
use orc_sys::files::{IoContext, Lock};
use parking_lot::Mutex;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OptionalExtension, Params, Row, TransactionBehavior};
use rusqlite_migration::{M, Migrations};

pub use self::attempts::NewAttempt;
pub use self::beads::Copied;
pub use self::findings::UnfinishedWork;
pub use self::flow_requests::{FlowRequest, Purpose, Until};
pub use self::flows::contract_hash;
pub use self::journal::{LandedPatch, Move, MoveState};
pub use self::patch_sets::{Author, NewPatchSet, Shipped};
pub use self::presence::Presence;
pub use self::pulls::{Feedback, LinkedPull};
pub use self::saved::NewSaved;
pub use self::spans::{Activity, Span};
pub use self::tasks::{Lease, NewTask};
pub use self::worktrees::NewWorktree;

pub const FILE: &str = "orc.db";
/// The key in `meta` of the root where the workspace was last seen.
pub const ROOT: &str = "root";
/// The key in `meta` of the name that the only repo had then, where the root is no workspace of several.
pub const LONE_REPO: &str = "lone_repo";

/// A released migration never changes; a new format is a new entry.
const MIGRATIONS: &[M] = &[M::up(FORMAT_1), M::up(FORMAT_2), M::up(FORMAT_3)];

const FORMAT_1: &str = concat!(
    include_str!("schema-1.sql"),
    include_str!("schema-1-beads.sql"),
    include_str!("schema-1-pulls.sql"),
    include_str!("schema-1-courses.sql"),
    include_str!("schema-1-jobs.sql")
);

const FORMAT_2: &str = include_str!("schema-2-tasks.sql");

const FORMAT_3: &str = include_str!("schema-3-events.sql");

/// Only a write creates the file, so a command that merely looks leaves nothing behind.
pub struct Store {
    dir: PathBuf,
    root: Option<String>,
    lone_repo: Option<String>,
    /// Whether the file is left unopened, so that the store reads as an empty one.
    is_bypassed: bool,
    connection: Mutex<Option<Connection>>,
}

/// The store inside a transaction.
pub struct Db<'a>(&'a Connection);

impl Store {
    pub fn at(dir: &Path) -> Self {
        Self {
            dir: dir.into(),
            root: None,
            lone_repo: None,
            is_bypassed: false,
            connection: Mutex::new(None),
        }
    }

    /// Has a new store note the root of its workspace, and the name of its repo if that is used on its own.
    pub fn of(self, root: &Path, lone_repo: Option<&RepoName>) -> Self {
        Self {
            root: Some(root.to_string_lossy().into_owned()),
            lone_repo: lone_repo.map(RepoName::to_string),
            ..self
        }
    }

    /// A store that reads as empty and refuses writes, for a command that can do without a damaged one.
    pub fn bypassed(dir: &Path) -> Self {
        Self {
            is_bypassed: true,
            ..Self::at(dir)
        }
    }

    pub fn is_bypassed(&self) -> bool {
        self.is_bypassed
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub fn exists(&self) -> bool {
        !self.is_bypassed && self.dir.join(FILE).exists()
    }

    pub fn read<T>(&self, read: impl FnOnce(&Db) -> Result<T>) -> Result<T> {
        self.try_read(read).map_err(|error| self.name_damage(error))
    }

    fn try_read<T>(&self, read: impl FnOnce(&Db) -> Result<T>) -> Result<T> {
        let mut connection = self.connection.lock();
        if connection.is_none() && !self.exists() {
            let mut empty = Connection::open_in_memory().or_store_error()?;
            migrate(&mut empty)?;
            return read(&Db(&empty));
        }
        let transaction = self
            .connected(&mut connection)?
            .transaction()
            .or_store_error()?;
        read(&Db(&transaction))
    }

    /// Commits all of `write` or none of it, then wakes every orc that waits on this store.
    pub fn write<T>(&self, write: impl FnOnce(&Db) -> Result<T>) -> Result<T> {
        self.try_write(write)
            .map_err(|error| self.name_damage(error))
    }

    /// Gives an error that shows damage the name of the file and the next step.
    fn name_damage(&self, error: Error) -> Error {
        if error.code != damage::DAMAGE_FOUND {
            return error;
        }
        // Closing the connection would otherwise copy the write-ahead log into the damaged file.
        if let Some(connection) = self.connection.lock().as_ref() {
            let _ = connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true);
        }
        damage::damaged(&self.dir.join(FILE), &error.message)
    }

    fn try_write<T>(&self, write: impl FnOnce(&Db) -> Result<T>) -> Result<T> {
        let mut guard = self.connection.lock();
        let connection = self.connected(&mut guard)?;
        let before = connection.total_changes();
        let transaction = connection
            .transaction_with_behavior(TransactionBehavior::Immediate)
            .or_store_error()?;
        let value = write(&Db(&transaction))?;
        orc_sys::crash::point();
        transaction.commit().or_store_error()?;
        orc_sys::crash::point();
        let changed = connection.total_changes() != before;
        drop(guard);
        if changed {
            presence::ring_all(&self.dir);
        }
        Ok(value)
    }

    fn connected<'a>(&self, slot: &'a mut Option<Connection>) -> Result<&'a mut Connection> {
        let connection = slot.take().map_or_else(|| self.connect(), Ok)?;
        Ok(slot.insert(connection))
    }

    fn connect(&self) -> Result<Connection> {
        let path = self.dir.join(FILE);
        if self.is_bypassed {
            return Err(damage::damaged(&path, "it cannot be written to"));
        }
        if !path.exists() {
            self.create(&path)?;
        }
        damage::check_size(&path)?;
        let has_log = damage::beside(&path, "-wal").exists();
        let mut connection = Connection::open(&path).or_store_error()?;
        // Until the file is known to be a store, closing it must not copy the log into it.
        connection
            .set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, has_log)
            .or_store_error()?;
        connection
            .busy_timeout(Duration::from_secs(120))
            .or_store_error()?;
        connection.set_prepared_statement_cache_capacity(128);
        // Otherwise a statement is planned anew whenever the value of one of its parameters could matter.
        connection
            .set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)
            .or_store_error()?;
        let version: u32 = connection
            .pragma_query_value(None, "user_version", |row| row.get(0))
            .or_store_error()?;
        refuse_newer(&path, version)?;
        if (version as usize) < MIGRATIONS.len() {
            // SQLite does not wait for its lock when it changes the journal mode.
            let _alone = Lock::wait(&self.dir.join("upgrade.lock"))?;
            self.upgrade(&mut connection)?;
        }
        require_id(&connection, &path)?;
        connection
            .set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)
            .or_store_error()?;
        connection
            .execute_batch("PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON")
            .or_store_error()?;
        Ok(connection)
    }

    /// Makes the file whole under another name first, so that an empty file is always a damaged one.
    fn create(&self, path: &Path) -> Result<()> {
        let _alone = Lock::wait(&self.dir.join("upgrade.lock"))?;
        if path.exists() {
            return Ok(());
        }
        let staged = damage::beside(path, ".new");
        for suffix in ["", "-journal", "-wal", "-shm"] {
            files::remove(&damage::beside(&staged, suffix))?;
        }
        let mut connection = Connection::open(&staged).or_store_error()?;
        self.upgrade(&mut connection)?;
        // Closing would do this too, but would not report a full disk.
        connection
            .execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")
            .or_store_error()?;
        connection
            .close()
            .map_err(|(_, error)| error)
            .or_store_error()?;
        // SQLite would apply the log of a store that has been deleted or moved aside to the new one.
        files::relocate(
            &damage::beside(path, "-wal"),
            &damage::beside(path, ".damaged-wal"),
        )?;
        files::remove(&damage::beside(path, "-shm"))?;
        std::fs::rename(&staged, path).at("create", path)
    }

    fn upgrade(&self, connection: &mut Connection) -> Result<()> {
        files::replace(&self.dir.join(".gitignore"), "*\n")?;
        connection
            .pragma_update(None, "journal_mode", "wal")
            .or_store_error()?;
        let is_new = connection
            .pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))
            .or_store_error()?
            == 0;
        migrate(connection)?;
        let note = "INSERT OR IGNORE INTO meta VALUES (?, ?)";
        connection
            .execute(note, rusqlite::params![ROOT, self.root])
            .or_store_error()?;
        if is_new {
            connection
                .execute(note, rusqlite::params![LONE_REPO, self.lone_repo])
                .or_store_error()?;
        }
        Ok(())
    }
}

/// Every store has an id, so one without it has had its tables emptied.
fn require_id(connection: &Connection, path: &Path) -> Result<()> {
    match Db(connection).meta("id")? {
        Some(_) => Ok(()),
        None => Err(damage::damaged(path, "its tables have been emptied")),
    }
}

fn refuse_newer(path: &Path, version: u32) -> Result<()> {
    if version as usize > MIGRATIONS.len() {
        let message = format!(
            "{} has format {version}, from a newer orc; it was not touched",
            path.display()
        );
        return Err(Error::failed(Code::StoreTooNew, message).hint("upgrade orc"));
    }
    Ok(())
}

fn migrate(connection: &mut Connection) -> Result<()> {
    connection.set_transaction_behavior(TransactionBehavior::Immediate);
    let migrated = Migrations::from_slice(MIGRATIONS).to_latest(connection);
    connection.set_transaction_behavior(TransactionBehavior::Deferred);
    migrated.map_err(|error| match error {
        rusqlite_migration::Error::RusqliteError { err, .. } => failure::store_error(err),
        other => Error::failed(Code::Store, format!("cannot upgrade the store: {other}")),
    })
}

impl Db<'_> {
    fn execute(&self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self
            .0
            .prepare_cached(sql)
            .or_store_error()?
            .execute(params)
            .or_store_error()?)
    }

    fn one<T>(
        &self,
        sql: &str,
        params: impl Params,
        map: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        Ok(self
            .0
            .prepare_cached(sql)
            .or_store_error()?
            .query_row(params, map)
            .optional()
            .or_store_error()?)
    }

    fn all<T>(
        &self,
        sql: &str,
        params: impl Params,
        map: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        Ok(self
            .0
            .prepare_cached(sql)
            .or_store_error()?
            .query_map(params, map)
            .or_store_error()?
            .collect::<rusqlite::Result<_>>()
            .or_store_error()?)
    }

    /// The first column of each row.
    fn names<T: From<String>>(&self, sql: &str, params: impl Params) -> Result<Vec<T>> {
        self.all(sql, params, |row| row.get::<_, String>(0).map(T::from))
    }

    /// Gives out the next id with `prefix`. It skips the ids of imported tasks, whose tracker may use that prefix too.
    fn next_id<T: From<String>>(&self, prefix: &str) -> Result<T> {
        let sql = "INSERT INTO counters VALUES (?, 1) ON CONFLICT DO UPDATE SET last = last + 1 RETURNING last";
        loop {
            let number: Option<i64> = self.one(sql, [prefix], |row| row.get(0))?;
            let id = format!("{prefix}-{}", number.unwrap_or(1));
            if self
                .one("SELECT 1 FROM tasks WHERE id = ?", [&id], |_| Ok(()))?
                .is_none()
            {
                return Ok(id.into());
            }
        }
    }

    /// For a transaction that touches most of a large store, and would otherwise read each page many times.
    pub fn widen_cache(&self) -> Result<()> {
        Ok(self
            .0
            .execute_batch("PRAGMA cache_size = -131072")
            .or_store_error()?)
    }

    pub fn meta(&self, key: &str) -> Result<Option<String>> {
        self.one("SELECT value FROM meta WHERE key = ?", [key], |row| {
            row.get(0)
        })
    }

    pub fn set_meta(&self, key: &str, value: &str) -> Result<()> {
        self.execute("REPLACE INTO meta VALUES (?, ?)", [key, value])
            .map(drop)
    }
}

pub fn now() -> String {
    format!("{:.3}", jiff::Timestamp::now())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_write_changes_nothing() {
        let dir = tempfile::tempdir().unwrap();
        let store = Store::at(dir.path());
        store
            .write(|db| {
                db.set_meta("a", "1")
                    .and(Err::<(), _>(Error::interrupted()))
            })
            .unwrap_err();
        assert_eq!(store.read(|db| db.meta("a")).unwrap(), None);
    }
}
