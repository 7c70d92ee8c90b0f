//! Writes orc's changes to one tracker, through its `bd`.

use std::collections::HashMap;

use orc_model::beads::{self, MARK, Viewer};
use orc_model::error::{Code, Result};
use orc_model::names::TaskId;
use orc_store::Store;
use serde::Serialize;
use serde_json::Value;

use super::backlog::Backlog;
use super::changes::{CLOSED, initial_metadata};
use super::pending::{self, PendingWrite};
use crate::tracker::{Tracker, viewer};

/// What was written to a tracker.
#[derive(Debug, Default, Serialize)]
pub struct Sent {
    pub children: usize,
    pub edges: usize,
    pub notes: usize,
    pub statuses: usize,
    pub closings: usize,
    /// The tasks that are closed in orc, but that `bd` will not close before their blockers or
    /// children.
    pub postponed: Vec<TaskId>,
    pub refused: Vec<Refusal>,
}

/// A write that `bd` refused.
#[derive(Debug, Serialize)]
pub struct Refusal {
    pub id: TaskId,
    pub message: String,
}

impl Sent {
    /// Returns how many changes were written in all.
    pub fn changes(&self) -> usize {
        self.children + self.edges + self.notes + self.statuses + self.closings
    }
}

struct Sender<'a> {
    tracker: &'a Tracker<'a>,
    viewer: Viewer,
    /// Every bead that the tracker has, and whether it is closed.
    is_closed: HashMap<TaskId, bool>,
    sent: Sent,
}

/// Writes to `tracker` whatever its `backlog` lacks.
pub(super) fn send(store: &Store, tracker: &Tracker, backlog: &Backlog) -> Result<Sent> {
    let viewer = store.read(viewer)?;
    let writes = store.write(|db| pending::find(db, backlog, &viewer))?;
    let mut sender = Sender {
        tracker,
        viewer,
        is_closed: backlog
            .beads()
            .map(|bead| (bead.id.clone(), bead.is_closed()))
            .collect(),
        sent: Sent::default(),
    };
    // Every bead must exist before a link can name it, and closing depends on the links.
    for write in writes.iter().filter(|write| write.is_new) {
        sender.try_step(write, Sender::create)?;
    }
    for step in [
        Sender::update_links,
        Sender::add_notes,
        Sender::set_status,
        Sender::release_claim,
    ] {
        for write in &writes {
            sender.try_step(write, step)?;
        }
    }
    for write in pending::closing_order(&writes) {
        sender.try_step(write, Sender::close)?;
    }
    Ok(sender.sent)
}

impl Sender<'_> {
    /// Runs one step for one bead. A refusal is recorded, so that the other beads are still
    /// written.
    fn try_step(
        &mut self,
        write: &PendingWrite,
        step: fn(&mut Self, &PendingWrite) -> Result<()>,
    ) -> Result<()> {
        if self.creation_was_refused(write) {
            return Ok(());
        }
        match step(self, write) {
            Err(error) if error.code == Code::Bd => {
                self.sent.refused.push(Refusal {
                    id: write.task.id.clone(),
                    message: error.message,
                });
                Ok(())
            }
            other => other,
        }
    }

    fn creation_was_refused(&self, write: &PendingWrite) -> bool {
        let id = &write.task.id;
        write.is_new
            && !self.tracker_has(id)
            && self.sent.refused.iter().any(|refusal| refusal.id == *id)
    }

    fn tracker_has(&self, id: &TaskId) -> bool {
        self.is_closed.contains_key(id)
    }

    /// Creates a bead in the tracker for a task that orc has made, under the task's own id. Its
    /// links, notes and status are sent by later steps.
    fn create(&mut self, write: &PendingWrite) -> Result<()> {
        let task = &write.task;
        let options = [
            format!("--id={}", task.id),
            format!("--title={}", task.title),
            format!("--priority={}", task.priority),
            format!("--acceptance={}", task.acceptance.join("\n")),
            // It is passed as JSON, because `--set-metadata` turns a branch `1.10` into a number.
            format!("--metadata={}", Value::from(initial_metadata(task))),
        ];
        // `--force` lets the id keep a prefix that is not the database's own, as its parent's may
        // be.
        let mut args = vec!["create", "--force", "--silent"];
        args.extend(options.iter().map(String::as_str));
        if task.description.trim().is_empty() {
            self.tracker.run(&args)?;
        } else {
            args.push("--body-file=-");
            self.tracker.run_with_input(&args, &task.description)?;
        }
        self.is_closed.insert(task.id.clone(), false);
        self.sent.children += 1;
        Ok(())
    }

    /// Removes and adds the bead's dependencies in the tracker. A link to a task that this tracker
    /// does not have is skipped.
    fn update_links(&mut self, write: &PendingWrite) -> Result<()> {
        let id = write.task.id.as_str();
        for link in &write.changes.unlinked {
            if self.tracker_has(&link.to) {
                self.tracker
                    .run(&["dep", "remove", "--", id, link.to.as_str()])?;
                self.sent.edges += 1;
            }
        }
        for link in &write.changes.linked {
            if self.tracker_has(&link.to) {
                let kind = format!("--type={}", link.kind);
                self.tracker
                    .run(&["dep", "add", &kind, "--", id, link.to.as_str()])?;
                self.sent.edges += 1;
            }
        }
        Ok(())
    }

    /// Sends the notes that the bead lacks, in one `bd note`.
    fn add_notes(&mut self, write: &PendingWrite) -> Result<()> {
        let notes = &write.changes.notes;
        if !notes.is_empty() {
            let args = ["note", write.task.id.as_str(), "--stdin"];
            self.tracker.run_with_input(&args, &notes.join("\n"))?;
            self.sent.notes += notes.len();
        }
        Ok(())
    }

    /// Sets any new status but `closed`, which is left for [`Self::close`].
    fn set_status(&mut self, write: &PendingWrite) -> Result<()> {
        let status = match write.changes.status {
            Some(CLOSED) => return Ok(()),
            Some(status) => status,
            None => return self.remove_stale_mark(write),
        };
        // The mark goes in the same call, so that no kill leaves a status that looks like the
        // team's.
        let mark_option = match self.viewer.mark(status) {
            Some(mark) => Some(format!("--set-metadata={MARK}={mark}")),
            None if write.has_stale_mark => Some(format!("--unset-metadata={MARK}")),
            None => None,
        };
        let mut args = vec!["update", write.task.id.as_str(), "--status", status];
        if let Some(option) = &mark_option {
            args.push(option);
        }
        self.tracker.run(&args)?;
        self.is_closed.insert(write.task.id.clone(), false);
        self.sent.statuses += 1;
        Ok(())
    }

    /// Unassigns a bead that orc no longer works on, because nobody else could claim it.
    fn release_claim(&mut self, write: &PendingWrite) -> Result<()> {
        if write.has_stale_claim {
            self.tracker
                .run(&["update", write.task.id.as_str(), "--assignee="])?;
        }
        Ok(())
    }

    /// Closes the bead in the tracker. If `bd` refuses while the bead waits for an open one, that
    /// is put off until a later sync, and is no error.
    fn close(&mut self, write: &PendingWrite) -> Result<()> {
        let id = &write.task.id;
        let reason = beads::close_reason(&write.task.state);
        if let Err(error) = self
            .tracker
            .run(&["close", id.as_str(), "--reason", reason])
        {
            if error.code == Code::Bd && self.waits_for_open_bead(write) {
                self.sent.postponed.push(id.clone());
                return Ok(());
            }
            return Err(error);
        }
        self.is_closed.insert(id.clone(), true);
        self.sent.closings += 1;
        self.remove_stale_mark(write)
    }

    fn waits_for_open_bead(&self, write: &PendingWrite) -> bool {
        write
            .closes_after
            .iter()
            .any(|id| self.is_closed.get(id) == Some(&false))
    }

    fn remove_stale_mark(&self, write: &PendingWrite) -> Result<()> {
        if write.has_stale_mark {
            self.tracker
                .run(&["update", write.task.id.as_str(), "--unset-metadata", MARK])?;
        }
        Ok(())
    }
}
