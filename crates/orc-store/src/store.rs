//! Runs transactions on the store's file.

use std::path::{Path, PathBuf};

use orc_model::error::{Code, Error, Result};
use orc_model::names::RepoName;
use orc_sys::crash;
use parking_lot::Mutex;
use rusqlite::{Connection, TransactionBehavior};

use crate::connection::{self, Origin};
use crate::failure::OrStoreError;
use crate::{Db, damage, presence, schema};

/// The name of the store's file in its folder.
pub const FILE: &str = "orc.db";

/// A workspace's store. Only a write creates the file, so a command that merely reads leaves
/// nothing behind.
pub struct Store {
    dir: PathBuf,
    origin: Origin,
    /// Whether the file is left unopened, so that the store reads as an empty one.
    is_bypassed: bool,
    connection: Mutex<Option<Connection>>,
}

impl Store {
    /// Returns the store in the folder `dir`, without opening it.
    pub fn at(dir: &Path) -> Self {
        Self {
            dir: dir.into(),
            origin: Origin::default(),
            is_bypassed: false,
            connection: Mutex::new(None),
        }
    }

    /// Sets what a new store records of its workspace: the root, and the name of the repo if that
    /// is used on its own.
    pub fn with_origin(self, root: &Path, lone_repo: Option<&RepoName>) -> Self {
        let origin = Origin {
            root: Some(root.to_string_lossy().into_owned()),
            lone_repo: lone_repo.map(RepoName::to_string),
        };
        Self { origin, ..self }
    }

    /// Returns a store that reads as empty and refuses writes, for a command that can do without
    /// a damaged one.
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

    pub(crate) fn path(&self) -> PathBuf {
        self.dir.join(FILE)
    }

    pub fn exists(&self) -> bool {
        !self.is_bypassed && self.path().exists()
    }

    /// Runs `read` on one snapshot of the store. A store without a file reads as an empty one.
    pub fn read<T>(&self, read: impl FnOnce(&Db) -> Result<T>) -> Result<T> {
        let result = self.try_read(read);
        result.map_err(|error| self.explain_damage(error))
    }

    /// Does the work of [`read`](Self::read), which adds the explanation of a damaged store.
    /// Without a file, it queries an empty store in memory, so that reading creates nothing.
    fn try_read<T>(&self, read: impl FnOnce(&Db) -> Result<T>) -> Result<T> {
        let mut cached = self.connection.lock();
        if cached.is_none() && !self.exists() {
            let mut empty = Connection::open_in_memory().or_store_error()?;
            schema::migrate(&mut empty)?;
            return read(&Db::new(&empty));
        }
        let connection = self.connect(&mut cached)?;
        let transaction = connection.transaction().or_store_error()?;
        read(&Db::new(&transaction))
    }

    /// Commits all of `write` or none of it, then wakes every orc that waits on this store.
    pub fn write<T>(&self, write: impl FnOnce(&Db) -> Result<T>) -> Result<T> {
        let result = self.try_write(write);
        result.map_err(|error| self.explain_damage(error))
    }

    /// Does the work of [`write`](Self::write), which adds the explanation of a damaged store. It
    /// takes SQLite's write lock at the start, and wakes other processes only if a row has changed.
    fn try_write<T>(&self, write: impl FnOnce(&Db) -> Result<T>) -> Result<T> {
        let mut cached = self.connection.lock();
        let connection = self.connect(&mut cached)?;
        let changes_before = connection.total_changes();
        let transaction = connection
            .transaction_with_behavior(TransactionBehavior::Immediate)
            .or_store_error()?;
        let value = write(&Db::new(&transaction))?;
        crash::point();
        transaction.commit().or_store_error()?;
        crash::point();
        let has_changed = connection.total_changes() != changes_before;
        drop(cached);
        if has_changed {
            presence::wake_all(&self.dir);
        }
        Ok(value)
    }

    /// Adds the name of the file and the next step to an error that shows damage.
    pub(crate) fn explain_damage(&self, error: Error) -> Error {
        if error.code != Code::StoreDamage {
            return error;
        }
        // Closing the connection would otherwise copy the write-ahead log into the damaged file.
        if let Some(open) = self.connection.lock().as_ref() {
            let _ = connection::keep_log_on_close(open);
        }
        damage::damaged(&self.path(), &error.message)
    }

    /// Returns the connection in `cached`, which is opened on first use.
    fn connect<'a>(&self, cached: &'a mut Option<Connection>) -> Result<&'a mut Connection> {
        if self.is_bypassed {
            return Err(damage::damaged(&self.path(), "it cannot be written to"));
        }
        match cached {
            Some(open) => Ok(open),
            None => Ok(cached.insert(connection::open(&self.path(), &self.origin)?)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_write_changes_nothing() {
        let dir = tempfile::tempdir().unwrap();
        let store = Store::at(dir.path());
        let result: Result<()> = store.write(|db| {
            db.set_meta("a", "1")?;
            Err(Error::interrupted())
        });
        result.unwrap_err();
        assert_eq!(store.read(|db| db.meta("a")).unwrap(), None);
    }
}
