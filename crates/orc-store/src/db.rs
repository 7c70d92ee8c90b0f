//! The handle on a transaction, with the few ways in which queries are run.

use orc_model::error::Result;
use rusqlite::types::FromSql;
use rusqlite::{CachedStatement, Connection, OptionalExtension, Params, Row};

use crate::failure::OrStoreError;

/// The store inside a transaction.
pub struct Db<'a>(&'a Connection);

/// Returns the present time in the form that the store holds, which sorts as text.
pub fn now() -> String {
    format!("{:.3}", jiff::Timestamp::now())
}

impl<'a> Db<'a> {
    pub(crate) fn new(connection: &'a Connection) -> Self {
        Self(connection)
    }

    fn prepare(&self, sql: &str) -> Result<CachedStatement<'a>> {
        self.0.prepare_cached(sql).or_store_error()
    }

    pub(crate) fn execute(&self, sql: &str, params: impl Params) -> Result<()> {
        self.changes_rows(sql, params)?;
        Ok(())
    }

    /// Runs a statement, and returns whether it changed any row.
    pub(crate) fn changes_rows(&self, sql: &str, params: impl Params) -> Result<bool> {
        let count = self.prepare(sql)?.execute(params).or_store_error()?;
        Ok(count > 0)
    }

    pub(crate) fn last_inserted_id(&self) -> i64 {
        self.0.last_insert_rowid()
    }

    /// Reads the first row of a query, if it has one.
    pub(crate) fn one<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        let mut statement = self.prepare(sql)?;
        let found = statement.query_row(params, read).optional();
        found.or_store_error()
    }

    /// Reads every row of a query.
    pub(crate) fn all<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        let mut statement = self.prepare(sql)?;
        let rows = statement.query_map(params, read).or_store_error()?;
        rows.collect::<rusqlite::Result<_>>().or_store_error()
    }

    /// Returns whether a query has any row.
    pub(crate) fn exists(&self, sql: &str, params: impl Params) -> Result<bool> {
        self.prepare(sql)?.exists(params).or_store_error()
    }

    /// Returns the first column of the first row of a query, if it has one.
    pub(crate) fn value<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Option<T>> {
        self.one(sql, params, |row| row.get(0))
    }

    /// Returns the first column of each row of a query, as an id, a name or a path.
    pub(crate) fn names<T: From<String>>(&self, sql: &str, params: impl Params) -> Result<Vec<T>> {
        self.all(sql, params, |row| row.get::<_, String>(0).map(T::from))
    }

    /// Gives out the next id with `prefix`.
    ///
    /// It skips the ids of imported tasks, whose tracker may use that prefix too.
    pub(crate) fn next_id<T: From<String>>(&self, prefix: &str) -> Result<T> {
        let count_up = "INSERT INTO counters VALUES (?, 1)
                        ON CONFLICT DO UPDATE SET last = last + 1 RETURNING last";
        loop {
            let number: i64 = self.value(count_up, [prefix])?.unwrap_or(1);
            let id = format!("{prefix}-{number}");
            if !self.exists("SELECT 1 FROM tasks WHERE id = ?", [&id])? {
                return Ok(id.into());
            }
        }
    }

    /// Raises SQLite's page cache to 128 MiB.
    ///
    /// A transaction that touches most of a large store would otherwise read each page many times.
    pub fn widen_cache(&self) -> Result<()> {
        let sql = "PRAGMA cache_size = -131072";
        self.0.execute_batch(sql).or_store_error()
    }
}
