//! The start and the end of each run.

use orc_model::error::{Error, Result};
use orc_model::names::Owner;
use orc_model::records::{Pause, Run, RunError, RunState};
use rusqlite::{Row, params};

use crate::row::{Columns, to_json};
use crate::{Db, now};

/// How many runs the store remembers. A timer may start one every minute.
const KEPT_RUNS: u32 = 2000;

/// How many runs that have ended early a report has. A service may restart one again and again.
const MAX_EARLY_ENDS: u32 = 5;

fn read_run(row: &Row) -> rusqlite::Result<Run> {
    Ok(Run {
        state: row.parsed("state")?,
        watch: row.get("watch")?,
        pid: row.get("pid")?,
        started_at: row.get("started_at")?,
        ended_at: row.get("ended_at")?,
        pause: row.json("pause")?,
        error: row.json("error")?,
    })
}

impl Db<'_> {
    /// Records that the process `owner` works on tasks. If it has done so before, as a flow does
    /// after QA, its run goes on.
    pub fn start_run(&self, owner: &Owner, pid: u32, watch: bool, started_at: &str) -> Result<()> {
        let sql = "INSERT INTO runs (owner, pid, watch, state, started_at)
                   VALUES (?, ?, ?, 'running', ?)
                   ON CONFLICT DO UPDATE SET state = 'running', error = 'null', ended_at = NULL";
        self.execute(sql, params![owner.as_str(), pid, watch, started_at])?;
        let sql = "DELETE FROM runs
                   WHERE ended_at IS NOT NULL AND id <= (SELECT max(id) FROM runs) - ?";
        self.execute(sql, [KEPT_RUNS])
    }

    pub fn pause_of_run(&self, owner: &Owner) -> Result<Option<Pause>> {
        let sql = "SELECT pause FROM runs WHERE owner = ?";
        let found = self.one(sql, [owner.as_str()], |row| row.json("pause"))?;
        Ok(found.flatten())
    }

    pub fn set_pause_of_run(&self, owner: &Owner, pause: Option<&Pause>) -> Result<()> {
        let sql = "UPDATE runs SET pause = ? WHERE owner = ?";
        self.execute(sql, [&to_json(&pause), owner.as_str()])
    }

    /// Records how the run of `owner` has ended, unless it has an end already.
    pub fn end_run(&self, owner: &Owner, state: RunState, error: Option<&Error>) -> Result<()> {
        let sql = "UPDATE runs SET state = ?, error = ?, ended_at = ?, pause = 'null'
                   WHERE owner = ? AND ended_at IS NULL";
        let (state, error) = (state.to_string(), to_json(&error.map(RunError::from)));
        self.execute(sql, params![state, error, now(), owner.as_str()])
    }

    /// Returns the processes whose runs have no end, whether or not they are alive.
    pub fn owners_of_unended_runs(&self) -> Result<Vec<Owner>> {
        self.names("SELECT owner FROM runs WHERE ended_at IS NULL", [])
    }

    /// Returns the runs that have ended early since the time `since`, then the last one to end,
    /// and then those that are going on. While one is going on, none from before `since` is returned.
    pub fn runs_to_report(&self, since: &str) -> Result<Vec<Run>> {
        let sql = "
            SELECT * FROM runs WHERE ended_at IS NULL
            OR id IN (SELECT id FROM runs WHERE ended_at >= ?1 AND state != 'finished'
                      ORDER BY ended_at DESC LIMIT ?2)
            OR (id = (SELECT id FROM runs ORDER BY ended_at DESC, id DESC LIMIT 1)
                AND (ended_at >= ?1 OR NOT EXISTS (SELECT 1 FROM runs WHERE ended_at IS NULL)))
            ORDER BY ended_at IS NULL, ended_at, id";
        self.all(sql, params![since, MAX_EARLY_ENDS], read_run)
    }
}
