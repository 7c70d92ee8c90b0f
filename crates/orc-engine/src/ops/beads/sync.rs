//! Reads each tracker, and writes back what it lacks.
//!
//! What to write is found by comparing with a fresh read, never from a record of what was sent. So a sync that is
//! killed anywhere is finished by the next, with nothing written twice.

use std::collections::HashMap;

use orc_model::error::{Code, Error, Result};
use orc_model::names::RepoName;
use orc_sys::files::Lock;
use serde::Serialize;

use super::bd::Bd;
use super::import::{Backlog, Imported};
use super::placing::Placing;
use super::send::{Sent, send};
use crate::workspace::Workspace;

#[derive(Debug, Serialize)]
pub struct Synced {
    pub tracker: String,
    pub read: Imported,
    pub written: Sent,
}

/// Beads that name no repo go to `repo`, or else to the one that their tracker is in.
pub fn sync(ws: &Workspace, repo: Option<&RepoName>) -> Result<Vec<Synced>> {
    let trackers = Bd::all(ws)?;
    let _alone = Lock::wait(&ws.store.dir().join("sync.lock"))?;
    let backlogs = trackers.iter().map(read).collect::<Result<Vec<_>>>()?;
    let mut synced = Vec::new();
    for (bd, backlog) in distinct(trackers.iter().zip(&backlogs))? {
        let mut placing = Placing::new(ws, repo, bd.home.clone())?;
        let taken = backlog.take_in(ws, &mut placing)?;
        let written = send(ws, bd, backlog)?;
        if written.changes() > 0 {
            // So that a later change in the tracker is compared with what orc left there.
            read(bd)?.take_in(ws, &mut placing)?;
        }
        synced.push(Synced {
            tracker: bd.name.clone(),
            read: taken,
            written,
        });
    }
    Ok(synced)
}

fn read(bd: &Bd) -> Result<Backlog> {
    // Gates block work, and only `--all` lists them.
    let content = bd.run(&["export", "--all"], None)?;
    Backlog::read(
        &format!("`bd export --all` for {}", bd.name),
        &content,
        Some(bd.name.clone()),
    )
}

/// Leaves out a folder that only leads to another's database, and refuses two databases that use the same id.
fn distinct<'a, 'ws>(
    all: impl Iterator<Item = (&'a Bd<'ws>, &'a Backlog)>,
) -> Result<Vec<(&'a Bd<'ws>, &'a Backlog)>> {
    let (mut kept, mut owners) = (Vec::<(&Bd, &Backlog)>::new(), HashMap::new());
    for (bd, backlog) in all {
        let texts = |backlog: &'a Backlog| backlog.rows.iter().map(|row| &row.text);
        if !backlog.rows.is_empty()
            && kept
                .iter()
                .any(|(_, other)| texts(other).eq(texts(backlog)))
        {
            continue;
        }
        for bead in backlog.rows.iter().filter_map(|row| row.bead.as_ref()) {
            if let Some(other) = owners.insert(&bead.id, &bd.name) {
                return Err(Error::usage(
                    Code::IdTaken,
                    format!("`{}` is in both {other} and {}", bead.id, bd.name),
                )
                .hint("give one of them another id with `bd rename`"));
            }
        }
        kept.push((bd, backlog));
    }
    Ok(kept)
}
