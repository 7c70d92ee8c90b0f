//! Updates tasks from a backlog. Only what has changed since it was last read is applied.

use std::collections::{HashMap, HashSet};

use orc_model::beads::{self, Bead, LinkKind, ORIGIN, Reaction, Row, Standing, Viewer};
use orc_model::error::{Code, Error, Result};
use orc_model::names::{RepoName, TaskId};
use orc_model::records::Task;
use orc_model::task::{Change, Status};
use orc_store::{BeadCopy, Db, NewTask, Store};
use serde::Serialize;

use super::backlog::{Backlog, parse_copy};
use super::changes::{initial_bead, links_not_in, note_texts};
use super::edit::{BeadEdit, is_reserved_key};
use super::placement::Placer;
use crate::tracker::viewer;
use crate::workspace::Workspace;

/// The most beads of a dependency cycle that an error lists.
const MAX_CYCLE_SHOWN: usize = 12;

/// What an import did.
#[derive(Debug, Default, Serialize)]
pub struct Imported {
    pub added: usize,
    pub updated: usize,
    pub unchanged: usize,
    /// How many tasks have just been blocked because of their status in the tracker.
    pub held: usize,
    /// How many rows are not tasks, and are kept only for export.
    pub other: usize,
    /// The tasks that do not follow their bead's status, because orc has landed them or is working
    /// on them.
    pub kept: Vec<TaskId>,
    /// The dependencies on ids that do not exist. Their tasks wait.
    pub missing: Vec<MissingDependency>,
}

#[derive(Debug, Serialize)]
pub struct MissingDependency {
    pub line: usize,
    pub task: TaskId,
    pub depends_on: TaskId,
}

/// Imports the backlog in `content`, which errors call `name`.
///
/// A bead that names no repo goes to `repo`, or else to the repo that the command runs in.
pub fn import(
    ws: &Workspace,
    name: &str,
    content: &[u8],
    repo: Option<&RepoName>,
) -> Result<Imported> {
    let current_repo = ws.place.here.as_ref().map(|(here, _)| here.clone());
    let mut placer = Placer::new(ws, repo, current_repo)?;
    let backlog = Backlog::parse(name, content, None)?;
    import_backlog(&ws.store, &backlog, &mut placer)
}

/// Imports the whole backlog in one transaction, so that an error leaves nothing imported.
pub(super) fn import_backlog(
    store: &Store,
    backlog: &Backlog,
    placer: &mut Placer,
) -> Result<Imported> {
    store.write(|db| {
        db.widen_cache()?;
        let mut importer = Importer {
            db,
            placer,
            viewer: viewer(db)?,
            report: Imported::default(),
            touched: Vec::new(),
        };
        for row in &backlog.rows {
            if let Err(error) = importer.import_row(row, backlog.tracker.as_ref()) {
                let message = format!("{}, line {}: {}", backlog.name, row.line, error.message);
                return Err(Error { message, ..error });
            }
        }
        if let Some(tracker) = &backlog.tracker {
            importer.block_missing(tracker, &backlog.rows)?;
        }

        let mut touched = importer.touched;
        let mut seen = HashSet::new();
        touched.retain(|id| seen.insert(id.clone()));
        assign_parents(db, &touched)?;
        refuse_cycles(db, backlog, &touched)?;
        db.refresh_around_all(&touched)?;
        importer.report.missing = missing_dependencies(db, &backlog.rows)?;
        Ok(importer.report)
    })
}

/// Returns the `blocks` dependencies of open beads on ids that neither the backlog nor the store has.
fn missing_dependencies(db: &Db, rows: &[Row]) -> Result<Vec<MissingDependency>> {
    let present: HashSet<&str> = rows.iter().map(|row| row.key.as_str()).collect();
    let mut missing = Vec::new();
    for row in rows {
        let Some(bead) = &row.bead else {
            continue;
        };
        for link in &bead.links {
            if link.kind != LinkKind::Blocks || present.contains(link.to.as_str()) {
                continue;
            }
            let exists =
                db.find_task(&link.to)?.is_some() || db.bead_copy(link.to.as_str())?.is_some();
            let task = db.find_task(&bead.id)?;
            if !exists && task.is_some_and(|task| task.state.status != Status::Closed) {
                missing.push(MissingDependency {
                    line: row.line,
                    task: bead.id.clone(),
                    depends_on: link.to.clone(),
                });
            }
        }
    }
    Ok(missing)
}

/// Sets the parent of each imported task that is in `touched` or depends on one that is.
///
/// This runs last, because a child may come before its parent, or in an earlier file.
fn assign_parents(db: &Db, touched: &[TaskId]) -> Result<()> {
    let mut affected: HashSet<_> = touched.iter().cloned().collect();
    for id in touched {
        affected.extend(db.dependents(id)?);
    }
    for id in &affected {
        if db.bead_copy(id.as_str())?.is_none() {
            continue;
        }
        let mut candidates = Vec::new();
        for link in db.links(id)? {
            if link.kind == LinkKind::ParentChild {
                candidates.push(link.to);
            }
        }
        if let Some(parent) = beads::parent_by_id(id) {
            candidates.push(parent);
        }
        db.choose_parent(id, &candidates)?;
    }
    Ok(())
}

/// Fails if the `touched` tasks lead into a cycle of dependencies. Unlike the store's own error,
/// this one gives the lines of the backlog.
fn refuse_cycles(db: &Db, backlog: &Backlog, touched: &[TaskId]) -> Result<()> {
    let Some(cycle) = db.cycle(touched.iter().cloned())? else {
        return Ok(());
    };
    let lines: HashMap<_, _> = backlog
        .rows
        .iter()
        .map(|row| (row.key.as_str(), row.line))
        .collect();
    let describe = |id: &TaskId| match lines.get(id.as_str()) {
        Some(line) => format!("{id} (line {line})"),
        None => id.to_string(),
    };
    let steps: Vec<_> = cycle.iter().take(MAX_CYCLE_SHOWN).map(describe).collect();
    let path = steps.join(" → ");
    let message = format!(
        "{}: these beads would wait for each other: {path}",
        backlog.name
    );
    Err(Error::usage(Code::Cycle, message)
        .hint("remove one of these dependencies; nothing was imported"))
}

struct Importer<'a, 'ws> {
    db: &'a Db<'a>,
    placer: &'a mut Placer<'ws>,
    viewer: Viewer,
    report: Imported,
    /// The tasks around which readiness may have changed.
    touched: Vec<TaskId>,
}

impl Importer<'_, '_> {
    /// Adds or updates the row's task, and stores a copy of the row for the next comparison.
    fn import_row(&mut self, row: &Row, tracker: Option<&String>) -> Result<()> {
        let old_copy = self.db.bead_copy(&row.key)?;
        let old_copy = old_copy.as_ref();
        let mut copy = copy_of(row, old_copy, tracker);
        let task = match &row.bead {
            Some(bead) => self.db.find_task(&bead.id)?,
            None => None,
        };
        match (&row.bead, task) {
            (Some(bead), Some(task)) => {
                self.update_task(&task, bead, old_copy, &mut copy)?;
                if old_copy == Some(&copy) {
                    self.report.unchanged += 1;
                } else {
                    self.report.updated += 1;
                }
            }
            (Some(bead), None) if bead.is_work => {
                copy.standing = self.add_task(bead)?;
                self.report.added += 1;
            }
            _ => self.report.other += 1,
        }
        if old_copy != Some(&copy) {
            self.db.put_bead_copy(&copy, row.bead.as_ref())?;
            if let Some(bead) = &row.bead {
                self.touched.push(bead.id.clone());
            }
        }
        Ok(())
    }

    /// Adds a task for `bead`, and returns the tracker status that the task reflects.
    fn add_task(&mut self, bead: &Bead) -> Result<Standing> {
        let (repo, base) = self.placer.place(bead, None)?;
        let mut metadata = bead.metadata.clone();
        metadata.retain(|key, _| !is_reserved_key(key));
        let id = self.db.add_task(&NewTask {
            id: Some(bead.id.clone()),
            title: bead.title.clone(),
            description: bead.description(&[]),
            acceptance: bead.acceptance.clone(),
            priority: bead.priority,
            metadata,
            repo,
            base,
            ..NewTask::default()
        })?;
        for link in &bead.links {
            self.db.put_link(&id, link)?;
        }
        let task = self.db.task(&id)?;
        self.follow_status(&task, Standing::Free, bead.standing(&self.viewer))
    }

    /// Applies what has changed in `bead` since `old_copy`, and records in `copy` what was applied.
    fn update_task(
        &mut self,
        task: &Task,
        bead: &Bead,
        old_copy: Option<&BeadCopy>,
        copy: &mut BeadCopy,
    ) -> Result<()> {
        if old_copy.is_none_or(|old| old.text != copy.text) {
            let previous = previous_bead(task, bead, old_copy)?;
            let notes = note_texts(task);
            self.update_fields(task, &previous, bead, &notes)?;
            self.update_links(&task.id, &previous, bead)?;
            if let Some(last_seen) = notes.iter().rposition(|note| bead.notes.contains(note)) {
                copy.notes_seen = copy.notes_seen.max(last_seen as u32 + 1);
            }
        }
        // A status can change with the time alone, so it is followed even if the row is the same.
        let current = bead.standing(&self.viewer);
        copy.standing = self.follow_status(task, copy.standing.clone(), current)?;
        Ok(())
    }

    /// Copies to the task the fields that differ between `previous` and `bead`.
    fn update_fields(
        &mut self,
        task: &Task,
        previous: &Bead,
        bead: &Bead,
        notes: &[String],
    ) -> Result<()> {
        let edit = BeadEdit { previous, bead };
        let mut updated = task.clone();
        let has_new_text = edit.apply_text(&mut updated, notes);
        edit.apply_metadata(&mut updated);
        if edit.moves(task) {
            (updated.repo, updated.base) = self.placer.place(bead, task.repo.as_ref())?;
        }
        let is_edited = has_new_text
            || updated.metadata != task.metadata
            || updated.repo != task.repo
            || updated.base != task.base;
        if is_edited {
            self.db.revise_task(&updated)?;
        }
        Ok(())
    }

    /// Applies to the task's edges the links that were added or removed since `previous`. Edges
    /// that were added only in orc stay. The caller updates which tasks wait.
    fn update_links(&mut self, id: &TaskId, previous: &Bead, bead: &Bead) -> Result<()> {
        for removed in links_not_in(&previous.links, &bead.links) {
            self.db.drop_link(id, &removed.to)?;
            self.touched.push(removed.to);
        }
        for added in links_not_in(&bead.links, &previous.links) {
            self.db.put_link(id, &added)?;
        }
        Ok(())
    }

    /// Changes the task's state to follow its bead's status, where that is allowed. Returns the
    /// status that the task now reflects, which is `previous` if it could not follow.
    fn follow_status(
        &mut self,
        task: &Task,
        previous: Standing,
        current: Standing,
    ) -> Result<Standing> {
        // Only `task retry` can tell whether a closed task's flow still accepts work.
        let is_closed_in_flow = task.flow.is_some() && task.state.status == Status::Closed;
        let changes = match current.reaction(&previous, &task.state) {
            Reaction::Apply(changes) if changes.is_empty() || !is_closed_in_flow => changes,
            _ => {
                self.report.kept.push(task.id.clone());
                return Ok(previous);
            }
        };
        for change in &changes {
            self.db.follow_tracker(&task.id, change)?;
            if matches!(change, Change::Hold(..)) {
                self.report.held += 1;
            }
        }
        Ok(current)
    }

    /// Blocks the tasks whose beads are no longer in `tracker`.
    ///
    /// They are not closed, because a misconfigured tracker looks like one whose beads were
    /// deleted.
    fn block_missing(&mut self, tracker: &str, rows: &[Row]) -> Result<()> {
        let present: HashSet<_> = rows.iter().map(|row| &row.key).collect();
        for key in self.db.bead_keys_from_tracker(tracker)? {
            if present.contains(&key) {
                continue;
            }
            let Some(mut copy) = self.db.bead_copy(&key)? else {
                continue;
            };
            let Some(task) = self.db.find_task(&key.into())? else {
                continue;
            };
            let missing = Standing::Held("it is no longer in the tracker".into());
            if task.state.status != Status::Closed && copy.standing != missing {
                copy.standing = self.follow_status(&task, copy.standing, missing)?;
                self.db.put_bead_copy(&copy, Some(&parse_copy(&copy)?))?;
            }
        }
        Ok(())
    }
}

/// Returns a copy of `row` that carries over what the store knew about its older version.
fn copy_of(row: &Row, old: Option<&BeadCopy>, tracker: Option<&String>) -> BeadCopy {
    let old_tracker = old.and_then(|old| old.tracker.as_ref());
    BeadCopy {
        key: row.key.clone(),
        text: row.text.clone(),
        tracker: tracker.or(old_tracker).cloned(),
        standing: old.map_or(Standing::Free, |old| old.standing.clone()),
        notes_seen: old.map_or(0, |old| old.notes_seen),
    }
}

/// Returns the version that `bead` is compared with: the one last read, or for a task that orc
/// created, the one that it started as. Any other task with the bead's id is a collision.
fn previous_bead(task: &Task, bead: &Bead, old_copy: Option<&BeadCopy>) -> Result<Bead> {
    if let Some(copy) = old_copy {
        return parse_copy(copy);
    }
    if bead
        .metadata
        .get(ORIGIN)
        .is_some_and(|created_at| *created_at == task.created_at)
    {
        return initial_bead(task);
    }
    let message = format!(
        "`{}` is the id of a different task in orc: {}",
        task.id, task.title
    );
    Err(Error::usage(Code::IdTaken, message)
        .hint("give the bead another id with `bd rename`; nothing was imported"))
}
