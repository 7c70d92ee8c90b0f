//! Reads each tracker, and writes back what it lacks.
//!
//! What to write is found by comparing with a fresh read, never from a record of what was sent. So
//! a sync that is killed at any point is finished by the next one, with nothing written twice.

use std::collections::HashMap;

use orc_model::error::{Code, Error, Result};
use orc_model::names::RepoName;
use orc_sys::files::Lock;
use serde::Serialize;

use super::backlog::Backlog;
use super::import::{Imported, import_backlog};
use super::placement::Placer;
use super::send::{Sent, send};
use crate::tracker::{self, Tracker};
use crate::workspace::Workspace;

/// What a sync did with one tracker.
#[derive(Debug, Serialize)]
pub struct Synced {
    pub tracker: String,
    pub read: Imported,
    pub written: Sent,
}

/// Syncs every tracker. A bead that names no repo goes to `repo`, or else to its tracker's repo.
pub fn sync(ws: &Workspace, repo: Option<&RepoName>) -> Result<Vec<Synced>> {
    let trackers = Tracker::find_all(ws)?;
    let _lock = Lock::wait(&tracker::lock_file(ws))?;
    let backlogs = read_distinct(&trackers)?;
    refuse_shared_ids(&backlogs)?;

    let mut synced = Vec::new();
    for (tracker, backlog) in &backlogs {
        let mut placer = Placer::new(ws, repo, tracker.repo.clone())?;
        let imported = import_backlog(&ws.store, backlog, &mut placer)?;
        let written = send(&ws.store, tracker, backlog)?;
        if written.changes() > 0 {
            // A later change in the tracker must be compared with what orc has just left there.
            import_backlog(&ws.store, &read_backlog(tracker)?, &mut placer)?;
        }
        synced.push(Synced {
            tracker: tracker.name.clone(),
            read: imported,
            written,
        });
    }
    Ok(synced)
}

fn read_backlog(tracker: &Tracker) -> Result<Backlog> {
    // beads' gates block work, and only `--all` lists them.
    let content = tracker.run(&["export", "--all"])?;
    let name = format!("`bd export --all` for {}", tracker.name);
    Backlog::parse(&name, &content, Some(tracker.name.clone()))
}

/// Reads every tracker, and leaves out one whose folder only redirects to another's database.
fn read_distinct<'a, 'ws>(
    trackers: &'a [Tracker<'ws>],
) -> Result<Vec<(&'a Tracker<'ws>, Backlog)>> {
    let mut distinct = Vec::new();
    for tracker in trackers {
        let backlog = read_backlog(tracker)?;
        let is_duplicate = !backlog.rows.is_empty()
            && distinct
                .iter()
                .any(|(_, other)| has_same_rows(&backlog, other));
        if !is_duplicate {
            distinct.push((tracker, backlog));
        }
    }
    Ok(distinct)
}

fn has_same_rows(first: &Backlog, second: &Backlog) -> bool {
    let texts = first.rows.iter().map(|row| &row.text);
    texts.eq(second.rows.iter().map(|row| &row.text))
}

/// Returns an error if two trackers use the same id.
fn refuse_shared_ids(backlogs: &[(&Tracker, Backlog)]) -> Result<()> {
    let mut owners = HashMap::new();
    for (tracker, backlog) in backlogs {
        for bead in backlog.beads() {
            if let Some(other) = owners.insert(&bead.id, &tracker.name) {
                let message = format!("bead `{}` is in both {other} and {}", bead.id, tracker.name);
                return Err(Error::usage(Code::IdTaken, message)
                    .hint("give one of them another id with `bd rename`"));
            }
        }
    }
    Ok(())
}
