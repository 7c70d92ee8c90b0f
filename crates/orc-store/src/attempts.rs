//! Attempts: each run of a worker, with what it cost.

use std::path::{Path, PathBuf};

use orc_model::agent::Usage;
use orc_model::config::Autonomy;
use orc_model::error::{Code, Error, Result};
use orc_model::names::{AttemptId, FlowId, Oid, Owner, TaskId};
use orc_model::records::{Attempt, EventKind, Outcome, Role, Task};
use rusqlite::{Row, params};

use crate::row::Columns;
use crate::{Db, now};

pub struct NewAttempt<'a> {
    pub task: &'a Task,
    pub owner: &'a Owner,
    pub agent: &'a str,
    pub role: Role,
    pub autonomy: Autonomy,
    /// The slot and the base commit, for a task with a repo.
    pub place: Option<(&'a Path, &'a Oid)>,
}

fn usage(row: &Row) -> rusqlite::Result<Usage> {
    let tokens = |column: &str| {
        row.get::<_, Option<i64>>(column)
            .map(|count| count.unwrap_or(0).unsigned_abs())
    };
    Ok(Usage {
        input_tokens: tokens("input_tokens")?,
        output_tokens: tokens("output_tokens")?,
        cost_usd: row.get("cost_usd")?,
    })
}

fn attempt(row: &Row) -> rusqlite::Result<Attempt> {
    Ok(Attempt {
        id: row.name("id")?,
        task: row.name("task")?,
        number: row.get("number")?,
        agent: row.get("agent")?,
        role: row.word("role")?,
        autonomy: row.word("autonomy")?,
        outcome: row.maybe_word("outcome")?,
        usage: usage(row)?,
        started_at: row.get("started_at")?,
        ended_at: row.get("ended_at")?,
        owner: row.name("owner")?,
        slot: row.maybe("slot")?,
        base: row.maybe("base")?,
        unsaved: row.get("unsaved")?,
        session: row.get("session")?,
    })
}

impl Db<'_> {
    pub fn begin_attempt(&self, new: &NewAttempt) -> Result<Attempt> {
        let (id, number): (AttemptId, _) = (
            self.next_id("at")?,
            new.task.attempts + u32::from(new.role == Role::Worker),
        );
        self.execute(
            "INSERT INTO attempts (id, task, number, owner, agent, role, autonomy, slot, base, unsaved, started_at)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                id.as_str(),
                new.task.id.as_str(),
                number,
                new.owner.as_str(),
                new.agent,
                new.role.to_string(),
                new.autonomy.to_string(),
                new.place.map(|(slot, _)| slot.to_string_lossy()),
                new.place.map(|(_, base)| base.as_str()),
                new.place.is_some(),
                now()
            ],
        )?;
        let attempt = self.attempt(&id)?;
        self.event(
            &new.task.id,
            EventKind::Attempt,
            &format!("{} started, by {}", attempt.label(), new.agent),
        )
        .map(|()| attempt)
    }

    pub fn attempt(&self, id: &AttemptId) -> Result<Attempt> {
        let found = self.one(
            "SELECT * FROM attempts WHERE id = ?",
            [id.as_str()],
            attempt,
        )?;
        found.ok_or_else(|| Error::failed(Code::Store, format!("the store has no attempt {id}")))
    }

    pub fn attempts(&self, task: &TaskId) -> Result<Vec<Attempt>> {
        self.all(
            "SELECT * FROM attempts WHERE task = ? ORDER BY rowid",
            [task.as_str()],
            attempt,
        )
    }

    /// The attempts that are running, or whose work is still only in their slot.
    pub fn unsettled_attempts(&self) -> Result<Vec<Attempt>> {
        self.all(
            "SELECT * FROM attempts WHERE unsaved OR outcome IS NULL",
            [],
            attempt,
        )
    }

    /// The slots that nobody else may take: their work is unsaved, a client has it, or an interrupted attempt will continue there.
    pub fn reserved_slots(&self) -> Result<Vec<PathBuf>> {
        self.names(
            "SELECT slot FROM attempts WHERE (unsaved OR outcome IS NULL) AND slot IS NOT NULL
             UNION SELECT slot FROM worktrees WHERE NOT cleaned
             UNION SELECT slot FROM tasks JOIN attempts ON attempts.id = continues
                   WHERE continues IS NOT NULL AND status != 'closed' AND slot IS NOT NULL",
            [],
        )
    }

    /// The interrupted attempt that the task's next one continues.
    pub fn interrupted_attempt(&self, task: &TaskId) -> Result<Option<Attempt>> {
        Ok(self
            .attempts(task)?
            .into_iter()
            .rfind(|attempt| attempt.role == Role::Worker)
            .filter(|last| last.outcome == Some(Outcome::Interrupted)))
    }

    pub fn set_session(&self, id: &AttemptId, session: Option<&str>) -> Result<()> {
        self.execute(
            "UPDATE attempts SET session = ? WHERE id = ?",
            params![session, id.as_str()],
        )
        .map(drop)
    }

    pub fn set_usage(&self, id: &AttemptId, usage: &Usage) -> Result<()> {
        let tokens = |count: u64| i64::try_from(count).unwrap_or(i64::MAX).min(1 << 40);
        self.execute(
            "UPDATE attempts SET input_tokens = ?, output_tokens = ?, cost_usd = ? WHERE id = ?",
            params![
                tokens(usage.input_tokens),
                tokens(usage.output_tokens),
                usage.cost_usd,
                id.as_str()
            ],
        )
        .map(drop)
    }

    fn sum_usage(&self, condition: &str, params: impl rusqlite::Params) -> Result<Usage> {
        let sums = "sum(input_tokens) AS input_tokens, sum(output_tokens) AS output_tokens, sum(cost_usd) AS cost_usd";
        Ok(self
            .one(
                &format!("SELECT {sums} FROM attempts WHERE {condition}"),
                params,
                usage,
            )?
            .unwrap_or_default())
    }

    pub(super) fn usage_of_task(&self, id: &TaskId) -> Result<Usage> {
        self.sum_usage("task = ?", [id.as_str()])
    }

    /// That of one flow, or of the whole workspace.
    pub fn usage(&self, flow: Option<&FlowId>) -> Result<Usage> {
        match flow {
            Some(flow) => self.sum_usage(
                "task IN (SELECT id FROM tasks WHERE flow = ?)",
                [flow.as_str()],
            ),
            None => self.sum_usage("TRUE", []),
        }
    }

    pub fn usage_of_owner(&self, owner: &Owner) -> Result<Usage> {
        self.sum_usage("owner = ?", [owner.as_str()])
    }

    /// What the attempts of one conversation have used between them.
    pub fn usage_of_session(&self, task: &TaskId, session: &str) -> Result<Usage> {
        self.sum_usage("task = ? AND session = ?", [task.as_str(), session])
    }

    /// What counts against the budget.
    pub fn spent(&self) -> Result<Usage> {
        self.sum_usage("rowid > coalesce((SELECT CAST(value AS INTEGER) FROM meta WHERE key = 'budget_from'), 0)", [])
    }

    pub fn reset_budget(&self) -> Result<()> {
        self.execute(
            "REPLACE INTO meta SELECT 'budget_from', coalesce(max(rowid), 0) FROM attempts",
            [],
        )
        .map(drop)
    }

    /// Records how an attempt ended, unless that is known already.
    pub fn end_attempt(&self, attempt: &Attempt, outcome: Outcome, detail: &str) -> Result<()> {
        let sql = "UPDATE attempts SET outcome = ?, ended_at = ? WHERE id = ? AND outcome IS NULL";
        if self.execute(sql, [&outcome.to_string(), &now(), attempt.id.as_str()])? == 0 {
            return Ok(());
        }
        let continues = (outcome == Outcome::Interrupted).then(|| attempt.id.as_str());
        let sql =
            "UPDATE tasks SET attempts = attempts + (?1 IS NULL), continues = ?1 WHERE id = ?2";
        if attempt.role == Role::Worker {
            self.execute(sql, params![continues, attempt.task.as_str()])?;
        }
        let detail = if detail.is_empty() {
            String::new()
        } else {
            format!(": {detail}")
        };
        self.event(
            &attempt.task,
            EventKind::Result,
            &format!("{} ended {outcome}{detail}", attempt.label()),
        )
    }

    pub fn mark_saved(&self, id: &AttemptId) -> Result<()> {
        self.execute(
            "UPDATE attempts SET unsaved = 0 WHERE id = ?",
            [id.as_str()],
        )
        .map(drop)
    }
}
