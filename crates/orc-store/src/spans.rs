//! Where the time of tasks went.

use orc_model::error::Result;
use orc_model::names::TaskId;
use orc_model::records::Scope;
use serde::Serialize;
use strum::{Display, EnumString};

use crate::Db;
use crate::row::{Columns, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Display, EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Activity {
    Worker,
    /// An agent that only reads.
    Reader,
    Checks,
    /// Decided, and queued or checked at the gate.
    Gate,
    /// Waiting for a person.
    Person,
}

#[derive(Clone, Debug, Serialize)]
pub struct Span {
    pub task: TaskId,
    pub activity: Activity,
    pub label: String,
    pub failed: bool,
    pub from: String,
    /// `None` while it lasts.
    pub to: Option<String>,
}

/// An attempt has its own times. Checks, the gate and a wait each last from an event to the task's next.
const SPANS: &str = "
    WITH chosen (id) AS (SELECT id FROM tasks WHERE flow = ?2 UNION SELECT value FROM json_each(?1)),
    steps AS (
        SELECT task, kind, message, failed, at, lead(at) OVER later AS next_at, lag(at) OVER later AS last_at FROM events
        WHERE task IN chosen AND kind NOT IN ('edited', 'flow') WINDOW later AS (PARTITION BY task ORDER BY id))
    SELECT task, iif(role = 'worker', 'worker', 'reader') AS activity,
           iif(role = 'worker', 'attempt ' || number, role) || ', ' || agent || coalesce(': ' || outcome, '') AS label,
           coalesce(outcome IN ('error', 'malformed', 'timeout'), 0) AS failed, started_at AS start, ended_at AS end
    FROM attempts WHERE task IN chosen
    UNION ALL SELECT task, 'checks', message, failed, last_at, at FROM steps WHERE kind = 'checks'
    UNION ALL SELECT task, iif(kind = 'queued', 'gate', 'person'), replace(kind, ':', ': '), 0, at, next_at
    FROM steps WHERE kind = 'queued' OR kind LIKE 'held:%'
    ORDER BY start";

impl Db<'_> {
    /// Those of the scope's flow and of its tasks, earliest first.
    pub fn spans(&self, scope: &Scope) -> Result<Vec<Span>> {
        let params = [
            scope.tasks.as_ref().map(json),
            scope.flow.as_ref().map(ToString::to_string),
        ];
        self.all(SPANS, params, |row| {
            Ok(Span {
                task: row.name("task")?,
                activity: row.word("activity")?,
                label: row.get("label")?,
                failed: row.get("failed")?,
                from: row.get("start")?,
                to: row.get("end")?,
            })
        })
    }
}
