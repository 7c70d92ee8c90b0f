//! The decisions that have been made on patch sets.

use orc_model::decision::Decider;
use orc_model::error::{Code, Error, Result};
use orc_model::evidence::{Evidence, Finding};
use orc_model::names::{DecisionId, PatchSetId, TaskId};
use orc_model::outcome::{ORC, Transition};
use orc_model::policy::Verdict;
use orc_model::records::{Decision, EventKind, PatchSet};
use rusqlite::{Row, params};

use crate::events::with_detail;
use crate::row::Columns;
use crate::{Db, now};

pub struct NewDecision<'a> {
    pub patch_set: &'a PatchSet,
    pub verdict: Verdict,
    pub decider: Decider<'a>,
    pub why: &'a str,
    /// What the decision does to the patch set's task. The patch set of a whole flow has no task,
    /// and so has none.
    pub transition: Option<&'a Transition>,
}

/// A patch set whose latest decision is `ship`. Only the store builds one, and the gate takes
/// nothing else.
#[derive(Clone, Debug)]
pub struct Shipped {
    patch_set: PatchSet,
    decision: DecisionId,
    by_person: bool,
    is_reviewed: bool,
    findings: Vec<Finding>,
}

impl Shipped {
    pub fn patch_set(&self) -> &PatchSet {
        &self.patch_set
    }

    pub fn decision(&self) -> &DecisionId {
        &self.decision
    }

    pub fn by_person(&self) -> bool {
        self.by_person
    }

    /// Returns whether a person or a reviewing agent decided, and not orc on the checks alone.
    pub fn is_reviewed(&self) -> bool {
        self.is_reviewed
    }

    /// Returns the findings about tests that were known when the decision was made.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }
}

fn read_decision(row: &Row) -> rusqlite::Result<Decision> {
    Ok(Decision {
        id: row.text("id")?,
        patch_set: row.text("patch_set")?,
        verdict: row.parsed("verdict")?,
        author: row.get("author")?,
        by_person: row.get("by_person")?,
        why: row.get("why")?,
        at: row.get("at")?,
    })
}

impl Db<'_> {
    /// Records a decision with its event, and changes the task to match it.
    ///
    /// Every decision is made through this function, whether by a person, a reviewer or orc itself.
    pub fn decide(&self, new: &NewDecision) -> Result<Decision> {
        let decision = self.insert_decision(new)?;
        let Some(task) = &new.patch_set.task else {
            return Ok(decision);
        };
        let summary = format!(
            "{} {}, by {}",
            decision.verdict, decision.patch_set, decision.author
        );
        self.event(task, EventKind::Decision, &with_detail(summary, new.why))?;
        // Another's decision says nothing about which patch set the user has seen.
        if let Decider::User(_) = new.decider {
            self.set_shown_patch_set(task, None)?;
        }
        if let Some(transition) = new.transition {
            self.apply_transition(task, transition)?;
        }
        Ok(decision)
    }

    /// Writes the row of a decision with a new id. Its event and its effect on the task are left to
    /// [`decide`](Self::decide).
    fn insert_decision(&self, new: &NewDecision) -> Result<Decision> {
        let decision = Decision {
            id: self.next_id("sd")?,
            patch_set: new.patch_set.id.clone(),
            verdict: new.verdict,
            author: new.decider.name().into(),
            by_person: new.decider.is_person(),
            why: new.why.into(),
            at: now(),
        };
        self.execute(
            "INSERT INTO decisions
             VALUES (?, ?, ?, ?, ?, ?, ?, (SELECT evidence FROM patch_sets WHERE id = ?2))",
            params![
                decision.id.as_str(),
                decision.patch_set.as_str(),
                decision.verdict.to_string(),
                decision.author,
                decision.by_person,
                decision.why,
                decision.at
            ],
        )?;
        Ok(decision)
    }

    /// Returns the decision, or fails with `unknown_decision`.
    pub fn decision(&self, id: &DecisionId) -> Result<Decision> {
        let sql = "SELECT * FROM decisions WHERE id = ?";
        self.one(sql, [id.as_str()], read_decision)?.ok_or_else(|| {
            let message = format!("there is no decision `{id}`");
            Error::usage(Code::UnknownDecision, message)
        })
    }

    /// Returns the decisions on all patch sets of the task, oldest first.
    pub fn decisions(&self, task: &TaskId) -> Result<Vec<Decision>> {
        let sql = "SELECT decisions.* FROM decisions JOIN patch_sets ON patch_sets.id = patch_set
                   WHERE task = ? ORDER BY decisions.rowid";
        self.all(sql, [task.as_str()], read_decision)
    }

    /// Returns the patch set if its latest decision is `ship`.
    pub fn shipped(&self, id: &PatchSetId) -> Result<Option<Shipped>> {
        let sql = "SELECT * FROM decisions WHERE patch_set = ? ORDER BY rowid DESC LIMIT 1";
        let Some(latest) = self.one(sql, [id.as_str()], read_decision)? else {
            return Ok(None);
        };
        if latest.verdict != Verdict::Ship {
            return Ok(None);
        }
        let sql = "SELECT evidence FROM decisions WHERE id = ?";
        let evidence = self.one(sql, [latest.id.as_str()], |row| {
            row.json::<Option<Evidence>>("evidence")
        })?;
        Ok(Some(Shipped {
            findings: evidence.flatten().map(|it| it.findings).unwrap_or_default(),
            patch_set: self.patch_set(id)?,
            decision: latest.id,
            by_person: latest.by_person,
            is_reviewed: latest.by_person || latest.author != ORC,
        }))
    }
}
