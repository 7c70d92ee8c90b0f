//! Patch sets, the checks that ran on them, and the decisions about them.

use orc_model::error::{Code, Error, Result};
use orc_model::names::{AttemptId, DecisionId, FlowId, Oid, Owner, PatchSetId, RepoName, TaskId};
use orc_model::policy::Verdict;
use orc_model::records::{CheckResult, CheckRun, Decision, EventKind, PatchSet};
use rusqlite::{Row, params};

use crate::row::{Columns, json};
use crate::{Db, now};

pub struct NewPatchSet<'a> {
    pub task: Option<&'a TaskId>,
    pub flow: Option<&'a FlowId>,
    pub attempt: Option<&'a AttemptId>,
    pub repo: &'a RepoName,
    pub base: &'a Oid,
    pub head: &'a Oid,
    pub files: &'a [String],
    pub summary: &'a str,
}

/// A patch set whose standing decision is `ship`. Only the store can say so, and the gate takes nothing else.
#[derive(Clone, Debug)]
pub struct Shipped {
    patch_set: PatchSet,
    decision: DecisionId,
    by_person: bool,
    is_reviewed: bool,
}

pub enum Author<'a> {
    Person(&'a str),
    /// orc itself, or a reviewing agent.
    Program(&'a str),
}

impl Shipped {
    pub fn patch_set(&self) -> &PatchSet {
        &self.patch_set
    }

    pub fn by_person(&self) -> bool {
        self.by_person
    }

    /// Tells whether a person or a reviewing agent made the decision, and not orc on the checks alone.
    pub fn is_reviewed(&self) -> bool {
        self.is_reviewed
    }

    pub fn decision(&self) -> &DecisionId {
        &self.decision
    }
}

const SELECT: &str = "SELECT patch_sets.*, coalesce(results, '[]') AS results FROM patch_sets
                      LEFT JOIN check_runs ON check_runs.id = checks";

fn patch_set(row: &Row) -> rusqlite::Result<PatchSet> {
    Ok(PatchSet {
        id: row.name("id")?,
        task: row.maybe("task")?,
        flow: row.maybe("flow")?,
        attempt: row.maybe("attempt")?,
        repo: row.name("repo")?,
        base: row.name("base")?,
        head: row.name("head")?,
        files: row.json("files")?,
        summary: row.get("summary")?,
        checks: row.json("results")?,
        created_at: row.get("created_at")?,
    })
}

fn decision(row: &Row) -> rusqlite::Result<Decision> {
    Ok(Decision {
        id: row.name("id")?,
        patch_set: row.name("patch_set")?,
        verdict: row.word("verdict")?,
        author: row.get("author")?,
        by_person: row.get("by_person")?,
        why: row.get("why")?,
        at: row.get("at")?,
    })
}

impl Db<'_> {
    pub fn add_patch_set(&self, new: &NewPatchSet) -> Result<PatchSet> {
        let id: PatchSetId = self.next_id("ps")?;
        self.execute(
            "INSERT INTO patch_sets (id, task, flow, attempt, repo, base, head, files, summary, created_at)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                id.as_str(),
                new.task.map(TaskId::as_str),
                new.flow.map(FlowId::as_str),
                new.attempt.map(AttemptId::as_str),
                new.repo.as_str(),
                new.base.as_str(),
                new.head.as_str(),
                json(&new.files),
                new.summary,
                now()
            ],
        )?;
        if let Some(task) = new.task {
            self.event(
                task,
                EventKind::PatchSet,
                &format!(
                    "{id} changes {}",
                    orc_model::text::count(new.files.len(), "file")
                ),
            )?;
        }
        self.patch_set(&id)
    }

    pub fn find_patch_set(&self, id: &PatchSetId) -> Result<Option<PatchSet>> {
        self.one(
            &format!("{SELECT} WHERE patch_sets.id = ?"),
            [id.as_str()],
            patch_set,
        )
    }

    pub fn patch_set(&self, id: &PatchSetId) -> Result<PatchSet> {
        self.find_patch_set(id)?.ok_or_else(|| {
            Error::usage(
                Code::UnknownPatchSet,
                format!("there is no patch set `{id}`"),
            )
        })
    }

    pub fn patch_sets(&self, task: &TaskId) -> Result<Vec<PatchSet>> {
        self.all(
            &format!("{SELECT} WHERE task = ? ORDER BY patch_sets.rowid"),
            [task.as_str()],
            patch_set,
        )
    }

    /// Returns the patch set of the task that a person has looked at, and has not yet made a decision on.
    pub fn shown_patch_set(&self, task: &TaskId) -> Result<Option<PatchSetId>> {
        let sql = "SELECT shown_patch_set FROM tasks WHERE id = ? AND shown_patch_set IS NOT NULL";
        self.one(sql, [task.as_str()], |row| row.name("shown_patch_set"))
    }

    pub fn set_shown_patch_set(&self, task: &TaskId, shown: Option<&PatchSetId>) -> Result<()> {
        let sql = "UPDATE tasks SET shown_patch_set = ? WHERE id = ?";
        self.execute(sql, params![shown.map(PatchSetId::as_str), task.as_str()])?;
        Ok(())
    }

    pub fn attach_checks(&self, patch_set: &PatchSet, run: &CheckRun) -> Result<()> {
        self.execute(
            "UPDATE patch_sets SET checks = ? WHERE id = ?",
            [&run.id, patch_set.id.as_str()],
        )?;
        let Some(task) = patch_set.task.as_ref().filter(|_| !run.results.is_empty()) else {
            return Ok(());
        };
        let flaky: String = run
            .results
            .iter()
            .filter(|result| result.flaky)
            .map(|result| format!("; `{}` is flaky", result.command))
            .collect();
        let outcome = run.failure().map_or(format!("passed{flaky}"), |failed| {
            format!("`{}` failed", failed.command)
        });
        self.event(
            task,
            EventKind::Checks,
            &format!("{}: {outcome}", patch_set.id),
        )?;
        if run.failure().is_some() {
            self.execute(
                "UPDATE events SET failed = 1 WHERE id = last_insert_rowid()",
                [],
            )?;
        }
        Ok(())
    }

    pub fn add_check_run(
        &self,
        key: &str,
        owner: &Owner,
        results: Vec<CheckResult>,
    ) -> Result<CheckRun> {
        let run = CheckRun {
            id: self.next_id("cr")?,
            results,
        };
        self.execute(
            "INSERT INTO check_runs VALUES (?, ?, ?, ?, ?, ?)",
            params![
                run.id,
                key,
                run.failure().is_none(),
                json(&run.results),
                owner.as_str(),
                now()
            ],
        )?;
        Ok(run)
    }

    /// A result that still stands. A failure stands only for the process that saw it, because its cause may be a
    /// missing tool that the user has installed since.
    pub fn known_check_run(&self, key: &str, owner: &Owner) -> Result<Option<CheckRun>> {
        let sql = "SELECT * FROM check_runs WHERE key = ? AND (passed OR owner = ?) ORDER BY rowid DESC LIMIT 1";
        self.one(sql, [key, owner.as_str()], |row| {
            Ok(CheckRun {
                id: row.get("id")?,
                results: row.json("results")?,
            })
        })
    }

    /// Tells whether the latest run whose key begins with `prefix` has passed.
    pub fn has_pass_with_prefix(&self, prefix: &str) -> Result<bool> {
        let sql = "SELECT passed FROM check_runs WHERE key > ?1 AND key < ?1 || '~' ORDER BY +rowid DESC LIMIT 1";
        Ok(self.one(sql, [prefix], |row| row.get(0))?.unwrap_or(false))
    }

    pub fn decide(
        &self,
        patch_set: &PatchSet,
        verdict: Verdict,
        author: Author,
        why: &str,
    ) -> Result<Decision> {
        let (by_person, Author::Person(author) | Author::Program(author)) =
            (matches!(author, Author::Person(_)), author);
        let (id, at) = (self.next_id::<DecisionId>("sd")?, now());
        let values = params![
            id.as_str(),
            patch_set.id.as_str(),
            verdict.to_string(),
            author,
            by_person,
            why,
            at
        ];
        self.execute("INSERT INTO decisions VALUES (?, ?, ?, ?, ?, ?, ?)", values)?;
        if let Some(task) = &patch_set.task {
            let why = if why.is_empty() {
                String::new()
            } else {
                format!(": {why}")
            };
            self.event(
                task,
                EventKind::Decision,
                &format!("{verdict} {}, by {author}{why}", patch_set.id),
            )?;
        }
        Ok(Decision {
            id,
            patch_set: patch_set.id.clone(),
            verdict,
            author: author.into(),
            by_person,
            why: why.into(),
            at,
        })
    }

    pub fn decision(&self, id: &DecisionId) -> Result<Decision> {
        let found = self.one(
            "SELECT * FROM decisions WHERE id = ?",
            [id.as_str()],
            decision,
        )?;
        found.ok_or_else(|| {
            Error::usage(
                Code::UnknownDecision,
                format!("there is no decision `{id}`"),
            )
        })
    }

    pub fn check_results(&self, run: &str) -> Result<Vec<CheckResult>> {
        Ok(self
            .one(
                "SELECT results FROM check_runs WHERE id = ?",
                [run],
                |row| row.json("results"),
            )?
            .unwrap_or_default())
    }

    pub fn decisions(&self, task: &TaskId) -> Result<Vec<Decision>> {
        let sql = "SELECT decisions.* FROM decisions JOIN patch_sets ON patch_sets.id = patch_set
                   WHERE task = ? ORDER BY decisions.rowid";
        self.all(sql, [task.as_str()], decision)
    }

    pub fn shipped(&self, id: &PatchSetId) -> Result<Option<Shipped>> {
        let sql = "SELECT * FROM decisions WHERE patch_set = ? ORDER BY rowid DESC LIMIT 1";
        let standing = self
            .one(sql, [id.as_str()], decision)?
            .filter(|last| last.verdict == Verdict::Ship);
        let Some(ship) = standing else {
            return Ok(None);
        };
        let is_reviewed = ship.by_person || ship.author != "orc";
        Ok(Some(Shipped {
            patch_set: self.patch_set(id)?,
            decision: ship.id,
            by_person: ship.by_person,
            is_reviewed,
        }))
    }
}
