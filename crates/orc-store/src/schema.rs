//! The formats of the store, and the migrations between them.

use std::path::Path;

use orc_model::error::{Code, Error, Result};
use rusqlite::{Connection, TransactionBehavior};
use rusqlite_migration::{M, Migrations};

use crate::failure::{OrStoreError, store_error};

/// A released migration never changes; a new format is a new entry.
const MIGRATIONS: &[M] = &[
    M::up(FORMAT_1),
    M::up(FORMAT_2),
    M::up(FORMAT_3),
    M::up(FORMAT_4),
];

const FORMAT_1: &str = concat!(
    include_str!("schema-1.sql"),
    include_str!("schema-1-beads.sql"),
    include_str!("schema-1-pulls.sql"),
    include_str!("schema-1-courses.sql"),
    include_str!("schema-1-jobs.sql")
);

const FORMAT_2: &str = include_str!("schema-2-tasks.sql");

const FORMAT_3: &str = include_str!("schema-3-events.sql");

const FORMAT_4: &str = concat!(
    include_str!("schema-4-conflicts.sql"),
    include_str!("schema-4-denials.sql"),
    include_str!("schema-4-evidence.sql"),
    include_str!("schema-4-runs.sql"),
    include_str!("schema-4-history.sql"),
    include_str!("schema-4-proofs.sql"),
    include_str!("schema-4-questions.sql"),
    include_str!("schema-4-remotes.sql"),
    include_str!("schema-4-step-in.sql"),
    include_str!("schema-4-reasons.sql")
);

/// Returns the format of the open file. A file without tables has format 0.
pub(crate) fn format_of(connection: &Connection) -> Result<u32> {
    connection
        .pragma_query_value(None, "user_version", |row| row.get(0))
        .or_store_error()
}

/// Returns whether the file at `path` has an older format, and fails if it has a newer one.
pub(crate) fn needs_upgrade(connection: &Connection, path: &Path) -> Result<bool> {
    let format = format_of(connection)? as usize;
    if format > MIGRATIONS.len() {
        let message = format!(
            "{} has format {format}, from a newer orc; it was not touched",
            path.display()
        );
        return Err(Error::failed(Code::StoreTooNew, message).hint("upgrade orc"));
    }
    Ok(format < MIGRATIONS.len())
}

/// Brings the open file to the newest format, in one transaction.
pub(crate) fn migrate(connection: &mut Connection) -> Result<()> {
    connection.set_transaction_behavior(TransactionBehavior::Immediate);
    let migrated = Migrations::from_slice(MIGRATIONS).to_latest(connection);
    connection.set_transaction_behavior(TransactionBehavior::Deferred);
    migrated.map_err(|error| match error {
        rusqlite_migration::Error::RusqliteError { err, .. } => store_error(err),
        other => Error::failed(Code::Store, format!("cannot upgrade the store: {other}")),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_upgrade_finds_the_failed_checks_among_old_events() {
        let mut connection = Connection::open_in_memory().unwrap();
        let migrations = Migrations::from_slice(MIGRATIONS);
        migrations.to_version(&mut connection, 1).unwrap();
        let old_events = "INSERT INTO events (at, kind, message) VALUES
            ('', 'checks', 'ps-1: `make` failed'),
            ('', 'checks', 'ps-2: passed'),
            ('', 'reopened', 'the checks failed')";
        connection.execute(old_events, []).unwrap();

        migrate(&mut connection).unwrap();

        let sql = "SELECT group_concat(id) FROM events WHERE failed";
        let failed: String = connection.query_row(sql, [], |row| row.get(0)).unwrap();
        assert_eq!(failed, "1");
    }

    #[test]
    fn an_upgrade_takes_ignored_files_and_lock_files_out_of_old_messages() {
        let connection = Connection::open_in_memory().unwrap();
        // These are the only columns that the migration reads.
        let old_rows = "
            CREATE TABLE saved (reason);
            INSERT INTO saved VALUES ('ended ok, with files that git ignores'), ('ended ok');
            CREATE TABLE tasks (attention_code, attention_message);
            INSERT INTO tasks VALUES
                ('checkout', 'another git command holds /a.lock; if none is running, remove it'),
                ('checkout', 'fatal: Unable to create ''/b.lock'': File exists.'),
                ('checkout', 'your changes to `x` would be overwritten'),
                ('worker', 'fatal: Unable to create ''/c.lock'': File exists.')";
        connection.execute_batch(old_rows).unwrap();

        connection
            .execute_batch(include_str!("schema-4-reasons.sql"))
            .unwrap();

        let text = |sql| -> String { connection.query_row(sql, [], |row| row.get(0)).unwrap() };
        assert_eq!(
            text("SELECT group_concat(has_ignored_files) FROM saved"),
            "1,0"
        );
        assert_eq!(
            text("SELECT group_concat(blocking_lock_file) FROM tasks"),
            "/a.lock,/b.lock"
        );
    }

    #[test]
    fn an_upgrade_finds_the_tasks_whose_change_was_on_the_target_already() {
        let mut connection = Connection::open_in_memory().unwrap();
        let migrations = Migrations::from_slice(MIGRATIONS);
        migrations.to_version(&mut connection, 1).unwrap();
        let old_events = "INSERT INTO events (at, kind, message) VALUES
            ('', 'closed:done', '`main` has this change already'),
            ('', 'closed:done', 'nothing to change'),
            ('', 'reopened', '`main` has this change already')";
        connection.execute(old_events, []).unwrap();

        migrate(&mut connection).unwrap();

        let sql = "SELECT group_concat(id) FROM events WHERE already_on_target";
        let marked: String = connection.query_row(sql, [], |row| row.get(0)).unwrap();
        assert_eq!(marked, "1");
    }
}
