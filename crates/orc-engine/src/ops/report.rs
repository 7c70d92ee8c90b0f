//! Reports what has happened since a time, since the user last looked, or during a command.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use orc_model::error::{Error, Result};
use orc_model::report::{Report, parse_since};
pub use orc_store::HistoryPoint;

pub use crate::report::to_markdown;
use crate::report::{gather, runs};
use crate::workspace::Workspace;

const DEFAULT_PERIOD: &str = "24h";

/// Reports on the period that begins at the time `since`, as a user writes it, or on the last day.
pub fn report(ws: &Workspace, since: Option<&str>) -> Result<Report> {
    let now = Timestamp::now().to_zoned_datetime(TimeZone::system());
    let time = parse_since(since.unwrap_or(DEFAULT_PERIOD), &now)?;
    let start = ws.store.read(|db| db.point_at(time))?;
    let (report, _) = gather(ws, &start)?;
    Ok(report)
}

/// Reports on the period since the user last looked. The point at which the report ends is for
/// [`record_look`].
pub(super) fn since_last_look(ws: &Workspace) -> Result<(Report, HistoryPoint)> {
    let start = ws.store.read(|db| db.last_look(&ws.host().user()))?;
    gather(ws, &start)
}

/// Records that the user has seen what happened up to `point`. Only a front end that has shown a
/// person the report calls this.
pub fn record_look(ws: &Workspace, point: &HistoryPoint) -> Result<()> {
    // Looking must not create a store.
    if !ws.store.exists() {
        return Ok(());
    }
    ws.store
        .write(|db| db.set_last_look(&ws.host().user(), point))
}

/// Returns the point from which a command that starts now is reported.
pub fn present_point(ws: &Workspace) -> Result<HistoryPoint> {
    ws.store.read(|db| db.present_point())
}

/// Records that `error` has ended a command that began at `start`. That may have been before or
/// after its work on tasks, as when a flow's planner cannot log in.
pub fn record_failed_run(ws: &Workspace, start: &HistoryPoint, error: &Error) {
    let started_at = start.time.as_deref().unwrap_or_default();
    runs::record_failure(ws, started_at, error);
}
