//! The queries of a report, and the point up to which each user has seen one.

use orc_model::error::Result;
use orc_model::evidence::Evidence;
use orc_model::names::{FlowId, PatchSetId, RepoName, TaskId};
use orc_model::records::EventKind;
use orc_model::report::{ClosedTask, FlowLanding, Landing};
use orc_model::task::Resolution;
use orc_model::text::{headline, one_line};
use rusqlite::Row;

use crate::row::Columns;
use crate::{Db, now};

const MAX_DETAIL_CHARS: usize = 300;

/// A point in the workspace's history. The default is its beginning.
///
/// Events are told apart by their ids, because an event's time is taken before it is committed, and
/// because a clock can be set back.
#[derive(Clone, Debug, Default)]
pub struct HistoryPoint {
    /// The id of the last event before this point.
    pub last_event: i64,
    pub time: Option<String>,
}

fn last_look_key(user: &str) -> String {
    format!("last_look:{user}")
}

/// Reads a row with the columns of a move, of its patch set and of its commit.
fn read_landing(row: &Row) -> rusqlite::Result<Landing> {
    let evidence: Option<Evidence> = row.json("evidence")?;
    Ok(Landing {
        branch: row.text("branch")?,
        commit: row.text("commit_id")?,
        findings: evidence.as_ref().map_or(0, |it| it.findings.len()),
        evidence: evidence.map(|evidence| evidence.summary),
    })
}

impl Db<'_> {
    /// Returns the point that follows everything in this transaction's view of the store.
    pub fn present_point(&self) -> Result<HistoryPoint> {
        Ok(HistoryPoint {
            time: Some(now()),
            last_event: self.last_event()?,
        })
    }

    pub fn point_at(&self, time: jiff::Timestamp) -> Result<HistoryPoint> {
        let time = format!("{time:.3}");
        let sql = "SELECT id FROM events WHERE at < ? ORDER BY id DESC LIMIT 1";
        Ok(HistoryPoint {
            last_event: self.value(sql, [&time])?.unwrap_or(0),
            time: Some(time),
        })
    }

    /// Returns the point up to which `user` has seen what happened.
    pub fn last_look(&self, user: &str) -> Result<HistoryPoint> {
        let stored = self.meta(&last_look_key(user))?.unwrap_or_default();
        let Some((last_event, time)) = stored.split_once(' ') else {
            return Ok(HistoryPoint::default());
        };
        Ok(HistoryPoint {
            last_event: last_event.parse().unwrap_or(0),
            time: Some(time.into()),
        })
    }

    pub fn set_last_look(&self, user: &str, point: &HistoryPoint) -> Result<()> {
        let time = point.time.as_deref().unwrap_or_default();
        let value = format!("{} {time}", point.last_event);
        self.set_meta(&last_look_key(user), &value)
    }

    /// Returns the tasks that have closed, were reverted or have landed again after `point`, and
    /// are still closed, in that order.
    pub fn tasks_closed_after(&self, point: &HistoryPoint) -> Result<Vec<ClosedTask>> {
        let sql = "
            SELECT tasks.*, events.at, events.message FROM events JOIN tasks ON tasks.id = task
            WHERE status = 'closed' AND events.id IN (
                SELECT max(id) FROM events NOT INDEXED
                WHERE id > ?1 AND (kind LIKE 'closed:%' OR kind IN (?2, ?3)) GROUP BY task)
            ORDER BY events.id";
        let params = rusqlite::params![
            point.last_event,
            EventKind::Reverted.to_string(),
            EventKind::LandedAgain.to_string()
        ];
        let rows = self.all(sql, params, |row| {
            let patch_set: Option<PatchSetId> = row.optional_text("patch_set")?;
            Ok((read_closed_task(row)?, patch_set))
        })?;
        let mut tasks = Vec::new();
        for (mut task, patch_set) in rows {
            task.usage = self.usage_of_task(&task.id)?;
            if task.resolution == Resolution::Landed
                && let Some(patch_set) = &patch_set
            {
                task.landing = self.landing_of(patch_set)?;
            }
            tasks.push(task);
        }
        Ok(tasks)
    }

    fn landing_of(&self, patch_set: &PatchSetId) -> Result<Option<Landing>> {
        let sql = "SELECT branch, commit_id, evidence FROM cargo
                   JOIN moves ON moves.id = move JOIN patch_sets ON patch_sets.id = patch_set
                   WHERE patch_set = ? AND state = 'made' ORDER BY move DESC LIMIT 1";
        self.one(sql, [patch_set.as_str()], read_landing)
    }

    /// Returns the flows that have landed in some repo after `point`, or were reverted there.
    pub fn flows_landed_after(&self, point: &HistoryPoint) -> Result<Vec<FlowId>> {
        let sql = "SELECT flow FROM events NOT INDEXED
                   WHERE id > ? AND task IS NULL AND flow IS NOT NULL
                   AND (kind IN ('landed', 'pushed', 'reverted')
                        OR (kind = 'status' AND message = 'completed'))
                   GROUP BY flow ORDER BY max(id)";
        self.names(sql, [point.last_event])
    }

    /// Returns the flow's latest landing or revert in `repo`.
    pub fn latest_flow_landing(
        &self,
        flow: &FlowId,
        repo: &RepoName,
    ) -> Result<Option<FlowLanding>> {
        // A pull request gets its patch set only after the checks, so the flow has its evidence.
        let sql = "
            SELECT branch, commit_id, reverts,
                   iif(pull IS NULL, patch_sets.evidence,
                       coalesce(flow_evidence.evidence, 'null')) AS evidence
            FROM moves JOIN cargo ON moves.id = move JOIN patch_sets ON patch_sets.id = patch_set
            LEFT JOIN flow_evidence ON flow_evidence.flow = ?1 AND flow_evidence.repo = ?2
            WHERE moves.flow = ?1 AND moves.repo = ?2 AND state = 'made'
            ORDER BY moves.id DESC LIMIT 1";
        self.one(sql, [flow.as_str(), repo.as_str()], |row| {
            Ok(FlowLanding {
                repo: repo.clone(),
                reverted: row.get("reverts")?,
                landing: read_landing(row)?,
            })
        })
    }

    /// Returns each task that waits for a person, with its attention code.
    pub fn attention_codes(&self) -> Result<Vec<(TaskId, String)>> {
        let sql = "SELECT id, attention_code FROM tasks WHERE attention_code IS NOT NULL";
        self.all(sql, [], |row| {
            Ok((row.text("id")?, row.get("attention_code")?))
        })
    }

    /// Counts the open tasks that need no person: those that no dependency holds back, and the rest.
    pub fn count_open_tasks(&self) -> Result<(usize, usize)> {
        let sql = "SELECT count(*) FROM tasks
                   WHERE status = 'open' AND attention_code IS NULL AND waiting = ?";
        let ready: Option<u32> = self.value(sql, [false])?;
        let held_back: Option<u32> = self.value(sql, [true])?;
        Ok((ready.unwrap_or(0) as usize, held_back.unwrap_or(0) as usize))
    }
}

/// Reads a task with the event that has closed it, without its usage and its landing.
fn read_closed_task(row: &Row) -> rusqlite::Result<ClosedTask> {
    let resolution = if row.get("reverted")? {
        Resolution::Reverted
    } else {
        row.parsed("resolution")?
    };
    let message: String = row.get("message")?;
    Ok(ClosedTask {
        id: row.text("id")?,
        title: row.get("title")?,
        repo: row.optional_text("repo")?,
        flow: row.optional_text("flow")?,
        resolution,
        given_up: row.get("given_up")?,
        closed_at: row.get("at")?,
        detail: one_line(headline(&message), MAX_DETAIL_CHARS),
        landing: None,
        attempts: row.get("attempts")?,
        usage: Default::default(),
    })
}
