//! Brings tasks up to date with a backlog. Only what has changed since it was last read is applied.

use std::collections::{HashMap, HashSet};

use orc_model::beads;
use orc_model::beads::{
    BASE_BRANCH, BASE_REPO, Bead, LinkKind, MARK, ORIGIN, Reaction, Row, Standing, Viewer,
};
use orc_model::error::{Code, Error, Result};
use orc_model::names::{RepoName, TaskId};
use orc_model::records::Task;
use orc_model::task::{Change, Status};
use orc_store::{Copied, Db, NewTask};
use serde::Serialize;

use super::changes::{first_row, notes_of, without};
use super::placing::Placing;
use super::{damaged, viewer};
use crate::workspace::Workspace;

#[derive(Debug, Default, Serialize)]
pub struct Imported {
    pub added: usize,
    pub updated: usize,
    pub unchanged: usize,
    /// How many of the tasks have just been blocked for their status in the tracker.
    pub held: usize,
    /// Rows that are no tasks, and are only kept for export.
    pub other: usize,
    /// Tasks that do not follow their bead's status, because orc has landed them or has them in hand.
    pub kept: Vec<TaskId>,
}

/// A backlog that has been read.
pub(super) struct Backlog {
    /// What an error calls it.
    name: String,
    pub rows: Vec<Row>,
    /// The tracker that it is the whole of, if it is not a file.
    tracker: Option<String>,
}

/// `name` is what errors call the file. Beads that name no repo go to `repo`, or else to the one that this runs in.
pub fn import(
    ws: &Workspace,
    name: &str,
    content: &[u8],
    repo: Option<&RepoName>,
) -> Result<Imported> {
    let mut placing = Placing::new(
        ws,
        repo,
        ws.place.here.as_ref().map(|(here, _)| here.clone()),
    )?;
    Backlog::read(name, content, None)?.take_in(ws, &mut placing)
}

impl Backlog {
    pub fn read(name: &str, content: &[u8], tracker: Option<String>) -> Result<Self> {
        let rows = beads::read(content).map_err(|fault| {
            Error::usage(
                Code::BadBead,
                format!("{name}, line {}: {}", fault.line, fault.message),
            )
            .hint("mend that line, or write the file again with `bd export`; nothing was imported")
        })?;
        Ok(Self {
            name: name.into(),
            rows,
            tracker,
        })
    }

    /// All of it or nothing.
    pub fn take_in(&self, ws: &Workspace, placing: &mut Placing) -> Result<Imported> {
        ws.store.write(|db| {
            db.widen_cache()?;
            let mut intake = Intake {
                db,
                placing,
                viewer: viewer(db)?,
                report: Imported::default(),
                touched: Vec::new(),
            };
            for row in &self.rows {
                let at_line = |error: Error| Error {
                    message: format!("{}, line {}: {}", self.name, row.line, error.message),
                    ..error
                };
                intake.row(row, self.tracker.as_ref()).map_err(at_line)?;
            }
            if let Some(tracker) = &self.tracker {
                intake.hold_missing(tracker, &self.rows)?;
            }
            let Intake {
                report,
                mut touched,
                ..
            } = intake;
            let mut seen = HashSet::new();
            touched.retain(|id| seen.insert(id.clone()));
            self.refuse_cycles(db, &touched)?;
            db.refresh_around_all(&touched)?;
            Ok(report)
        })
    }

    fn refuse_cycles(&self, db: &Db, touched: &[TaskId]) -> Result<()> {
        // Parents are set only now, because a child may come before its parent, or in an earlier file.
        let mut kin: HashSet<_> = touched.iter().cloned().collect();
        for id in touched {
            kin.extend(db.dependents(id)?);
        }
        kin.iter().try_for_each(|id| settle_parent(db, id))?;

        let Some(cycle) = db.cycle(touched.iter().cloned())? else {
            return Ok(());
        };
        let lines: HashMap<_, _> = self
            .rows
            .iter()
            .map(|row| (row.key.as_str(), row.line))
            .collect();
        let named = |id: &TaskId| {
            lines
                .get(id.as_str())
                .map_or(id.to_string(), |line| format!("{id} (line {line})"))
        };
        let path = cycle
            .iter()
            .take(12)
            .map(named)
            .collect::<Vec<_>>()
            .join(" → ");
        Err(Error::usage(
            Code::Cycle,
            format!(
                "{}: these beads would wait for each other: {path}",
                self.name
            ),
        )
        .hint("leave out one of these dependencies; nothing was imported"))
    }
}

fn settle_parent(db: &Db, id: &TaskId) -> Result<()> {
    if db.copy(id.as_str())?.is_none() {
        return Ok(());
    }
    let linked = db
        .links(id)?
        .into_iter()
        .filter(|link| link.kind == LinkKind::ParentChild)
        .map(|link| link.to);
    db.choose_parent(id, &Vec::from_iter(linked.chain(beads::parent_by_id(id))))
}

struct Intake<'a, 'ws> {
    db: &'a Db<'a>,
    placing: &'a mut Placing<'ws>,
    viewer: Viewer,
    report: Imported,
    /// The ids around which readiness may have changed.
    touched: Vec<TaskId>,
}

impl Intake<'_, '_> {
    fn row(&mut self, row: &Row, tracker: Option<&String>) -> Result<()> {
        let old = self.db.copy(&row.key)?;
        let mut copy = Copied {
            key: row.key.clone(),
            text: row.text.clone(),
            tracker: tracker
                .or(old.as_ref().and_then(|old| old.tracker.as_ref()))
                .cloned(),
            standing: old
                .as_ref()
                .map_or(Standing::Free, |old| old.standing.clone()),
            notes_seen: old.as_ref().map_or(0, |old| old.notes_seen),
        };
        let task = row
            .bead
            .as_ref()
            .map(|bead| self.db.find_task(&bead.id))
            .transpose()?
            .flatten();
        match (&row.bead, task) {
            (Some(bead), Some(task)) => {
                self.update(&task, bead, old.as_ref(), &mut copy)?;
                *if old.as_ref() == Some(&copy) {
                    &mut self.report.unchanged
                } else {
                    &mut self.report.updated
                } += 1;
            }
            (Some(bead), None) if bead.is_work => {
                copy.standing = self.add(bead)?;
                self.report.added += 1;
            }
            _ => self.report.other += 1,
        }
        if old.as_ref() != Some(&copy) {
            self.db.put_copy(&copy, row.bead.as_ref())?;
            self.touched
                .extend(row.bead.as_ref().map(|bead| bead.id.clone()));
        }
        Ok(())
    }

    fn add(&mut self, bead: &Bead) -> Result<Standing> {
        let (repo, base) = self.placing.place(bead, None)?;
        let id = self.db.add_task(&NewTask {
            id: Some(bead.id.clone()),
            title: bead.title.clone(),
            description: bead.description(&[]),
            acceptance: bead.acceptance.clone(),
            priority: bead.priority,
            metadata: bead
                .metadata
                .clone()
                .into_iter()
                .filter(|(key, _)| is_theirs(key))
                .collect(),
            repo,
            base,
            ..NewTask::default()
        })?;
        bead.links
            .iter()
            .try_for_each(|link| self.db.put_link(&id, link))?;
        self.follow(
            &self.db.task(&id)?,
            Standing::Free,
            bead.standing(&self.viewer),
        )
    }

    fn update(
        &mut self,
        task: &Task,
        bead: &Bead,
        old: Option<&Copied>,
        copy: &mut Copied,
    ) -> Result<()> {
        let notes = notes_of(task);
        if old.is_none_or(|old| old.text != copy.text) {
            let before = match old {
                Some(old) => Bead::parse(&old.text).map_err(damaged)?,
                None if bead
                    .metadata
                    .get(ORIGIN)
                    .is_some_and(|made| *made == task.created_at) =>
                {
                    Bead::of(&first_row(task)).map_err(damaged)?
                }
                None => {
                    let message = format!(
                        "`{}` is the id of a different task in orc: {}",
                        task.id, task.title
                    );
                    return Err(Error::usage(Code::IdTaken, message).hint(
                        "give the bead another id, as with `bd rename`; nothing was imported",
                    ));
                }
            };
            self.revise(task, &before, bead, &notes)?;
            for link in without(&before.links, &bead.links) {
                self.db.drop_link(&task.id, &link.to)?;
                self.touched.push(link.to);
            }
            without(&bead.links, &before.links)
                .iter()
                .try_for_each(|link| self.db.put_link(&task.id, link))?;
            let seen = notes
                .iter()
                .rposition(|note| bead.notes.contains(note))
                .map_or(0, |last| last + 1);
            copy.notes_seen = copy.notes_seen.max(seen as u32);
        }
        copy.standing = self.follow(task, copy.standing.clone(), bead.standing(&self.viewer))?;
        Ok(())
    }

    /// Takes over the fields that differ between `before` and `bead`.
    fn revise(&mut self, task: &Task, before: &Bead, bead: &Bead, notes: &[String]) -> Result<()> {
        fn take<T: PartialEq>(field: &mut T, before: T, after: T) -> bool {
            let differs = before != after;
            if differs {
                *field = after;
            }
            differs
        }
        let mut new = task.clone();
        let mut edited = bead.is_work
            && take(&mut new.title, before.title.clone(), bead.title.clone())
                | take(
                    &mut new.description,
                    before.description(notes),
                    bead.description(notes),
                )
                | take(
                    &mut new.acceptance,
                    before.acceptance.clone(),
                    bead.acceptance.clone(),
                )
                | take(&mut new.priority, before.priority, bead.priority);
        let differs = |key: &str| before.metadata.get(key) != bead.metadata.get(key);
        new.metadata.retain(|key, _| !differs(key));
        new.metadata.extend(
            bead.metadata
                .clone()
                .into_iter()
                .filter(|(key, _)| differs(key) && is_theirs(key)),
        );

        // Work that exists belongs to the repo and the branch that it was made for.
        let is_begun = task.patch_set.is_some()
            || task.flow.is_some()
            || task.state.status == Status::InProgress;
        let lacks_repo = task.repo.is_none() && (before.is_closed() || !before.is_work);
        if !is_begun && (differs(BASE_REPO) || differs(BASE_BRANCH) || lacks_repo) {
            (new.repo, new.base) = self.placing.place(bead, task.repo.as_ref())?;
        }
        edited |= (&new.repo, &new.base, &new.metadata) != (&task.repo, &task.base, &task.metadata);
        if edited {
            self.db.revise_task(&new)
        } else {
            Ok(())
        }
    }

    /// Returns the standing that the task now reflects.
    fn follow(&mut self, task: &Task, before: Standing, standing: Standing) -> Result<Standing> {
        // Only `task retry` can tell whether a closed task's flow still takes work.
        let needs_flow = task.flow.is_some() && task.state.status == Status::Closed;
        match standing.reaction(&before, &task.state) {
            Reaction::Apply(changes) if changes.is_empty() || !needs_flow => {
                changes
                    .iter()
                    .try_for_each(|change| self.db.follow_tracker(&task.id, change))?;
                self.report.held += changes
                    .iter()
                    .filter(|change| matches!(change, Change::Hold(..)))
                    .count();
                Ok(standing)
            }
            _ => {
                self.report.kept.push(task.id.clone());
                Ok(before)
            }
        }
    }

    /// Held and not closed, because a tracker that is set up wrongly looks the same as one whose beads were deleted.
    fn hold_missing(&mut self, tracker: &str, rows: &[Row]) -> Result<()> {
        let present: HashSet<_> = rows.iter().map(|row| &row.key).collect();
        for key in self
            .db
            .keys_from(tracker)?
            .into_iter()
            .filter(|key| !present.contains(key))
        {
            let (Some(mut copy), Some(task)) =
                (self.db.copy(&key)?, self.db.find_task(&key.into())?)
            else {
                continue;
            };
            let gone = Standing::Held("it is no longer in the tracker".into());
            if task.state.status != Status::Closed && copy.standing != gone {
                copy.standing = self.follow(&task, copy.standing, gone)?;
                self.db
                    .put_copy(&copy, Some(&Bead::parse(&copy.text).map_err(damaged)?))?;
            }
        }
        Ok(())
    }
}

/// orc's own keys describe one row, and must not pass to a task's children.
fn is_theirs(key: &str) -> bool {
    key != MARK && key != ORIGIN
}
