//! The timeline of tasks: which activity each spent its time on.

use orc_model::error::Result;
use orc_model::names::TaskId;
use orc_model::records::Scope;
use serde::Serialize;
use strum::{Display, EnumString};

use crate::Db;
use crate::row::{Columns, to_json};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Display, EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Activity {
    Worker,
    /// An agent that only reads is running.
    Reader,
    Checks,
    /// The task is queued to land, or is being checked at the gate.
    Gate,
    /// The task waits for a person.
    Person,
}

#[derive(Clone, Debug, Serialize)]
pub struct Span {
    pub task: TaskId,
    pub activity: Activity,
    pub label: String,
    pub failed: bool,
    pub from: String,
    /// The end, or `None` while the activity lasts.
    pub to: Option<String>,
}

/// Selects the spans of the tasks `?1` and of the flow `?2`.
///
/// An attempt has its own times. Checks last from the task's previous event to theirs. The gate and
/// a wait for a person last from their event to the task's next.
const SPANS: &str = "
    WITH chosen (id) AS (
        SELECT id FROM tasks WHERE flow = ?2 UNION SELECT value FROM json_each(?1)),
    steps AS (
        SELECT task, kind, message, failed, at,
               lead(at) OVER history AS next_at, lag(at) OVER history AS previous_at
        FROM events WHERE task IN chosen AND kind NOT IN ('edited', 'flow')
        WINDOW history AS (PARTITION BY task ORDER BY id))

    SELECT task,
           iif(role = 'worker', 'worker', 'reader') AS activity,
           iif(role = 'worker', 'attempt ' || number, role)
               || ', ' || agent || coalesce(': ' || outcome, '') AS label,
           coalesce(outcome IN ('error', 'malformed', 'timeout'), 0) AS failed,
           started_at AS start,
           ended_at AS end
    FROM attempts WHERE task IN chosen

    UNION ALL
    SELECT task, 'checks', message, failed, previous_at, at FROM steps WHERE kind = 'checks'

    UNION ALL
    SELECT task, iif(kind = 'queued', 'gate', 'person'), replace(kind, ':', ': '), 0, at, next_at
    FROM steps WHERE kind = 'queued' OR kind LIKE 'held:%'

    ORDER BY start";

impl Db<'_> {
    /// Returns the spans of the scope's flow and of its tasks, earliest first.
    pub fn spans(&self, scope: &Scope) -> Result<Vec<Span>> {
        let params = [
            scope.tasks.as_ref().map(to_json),
            scope.flow.as_ref().map(ToString::to_string),
        ];
        self.all(SPANS, params, |row| {
            Ok(Span {
                task: row.text("task")?,
                activity: row.parsed("activity")?,
                label: row.get("label")?,
                failed: row.get("failed")?,
                from: row.get("start")?,
                to: row.get("end")?,
            })
        })
    }
}
