//! Writes orc's changes to one tracker.

use std::collections::{HashMap, HashSet};

use orc_model::beads;
use orc_model::beads::{Bead, LinkKind, MARK, ORIGIN, Outgoing, Standing, Viewer};
use orc_model::error::{Code, Result};
use orc_model::names::TaskId;
use orc_model::records::Task;
use orc_store::Db;
use serde::Serialize;

use super::bd::Bd;
use super::changes::{first_row, outgoing};
use super::import::Backlog;
use super::{damaged, viewer};
use crate::workspace::Workspace;

#[derive(Debug, Default, Serialize)]
pub struct Sent {
    pub children: usize,
    pub edges: usize,
    pub notes: usize,
    pub statuses: usize,
    pub closings: usize,
    /// Closed in orc, but `bd` does not close them before their blockers or children.
    pub postponed: Vec<TaskId>,
    pub refused: Vec<Refusal>,
}

#[derive(Debug, Serialize)]
pub struct Refusal {
    pub id: TaskId,
    pub message: String,
}

impl Sent {
    pub fn changes(&self) -> usize {
        self.children + self.edges + self.notes + self.statuses + self.closings
    }
}

/// What is owed to one bead.
struct Debt {
    task: Task,
    changes: Outgoing,
    is_new: bool,
    /// It has orc's mark on a status that is no longer there.
    has_stale_mark: bool,
    /// The beads that should close before it.
    after: Vec<TaskId>,
}

struct Sender<'a> {
    bd: &'a Bd<'a>,
    viewer: Viewer,
    /// The tracker's beads, and whether each has closed.
    closed: HashMap<TaskId, bool>,
    sent: Sent,
}

pub(super) fn send(ws: &Workspace, bd: &Bd, backlog: &Backlog) -> Result<Sent> {
    let beads: Vec<_> = backlog
        .rows
        .iter()
        .filter_map(|row| row.bead.as_ref())
        .collect();
    let viewer = ws.store.read(viewer)?;
    let debts = ws.store.write(|db| debts(db, &beads, &viewer))?;
    let closed = beads
        .iter()
        .map(|bead| (bead.id.clone(), bead.is_closed()))
        .collect();
    let mut sender = Sender {
        bd,
        viewer,
        closed,
        sent: Sent::default(),
    };
    debts
        .iter()
        .filter(|debt| debt.is_new)
        .try_for_each(|debt| sender.pay(debt, Sender::create))?;
    for step in [Sender::link, Sender::annotate, Sender::set_status] {
        debts.iter().try_for_each(|debt| sender.pay(debt, step))?;
    }
    closing_order(&debts)
        .into_iter()
        .try_for_each(|debt| sender.pay(debt, Sender::close))?;
    Ok(sender.sent)
}

/// For the tracker's beads, and for their descendants that only orc has.
fn debts(db: &Db, beads: &[&Bead], viewer: &Viewer) -> Result<Vec<Debt>> {
    let mut debts = Vec::new();
    let mut ids: Vec<_> = beads.iter().map(|bead| bead.id.clone()).collect();
    let mut known: HashSet<_> = ids.iter().cloned().collect();
    for place in 0.. {
        let Some(id) = ids.get(place) else { break };
        let Some(task) = db.find_task(id)? else {
            continue;
        };
        let (copy, children) = (db.copy(id.as_str())?, db.children_of(id)?);
        let bead = match beads.get(place) {
            Some(bead) => *bead,
            None => &Bead::of(&first_row(&task)).map_err(damaged)?,
        };
        let mut changes = outgoing(db, &task, bead, copy.as_ref(), viewer)?;
        // It was closed there once, so the team has reopened it.
        if copy
            .as_ref()
            .is_some_and(|copy| copy.standing == Standing::Closed)
        {
            changes.status.take_if(|status| *status == "closed");
        }
        for child in &children {
            if known.insert(child.clone()) && adopt(db, child)? {
                ids.push(child.clone());
            }
        }
        let has_stale_mark = viewer.has_marked(bead)
            && viewer
                .mark(changes.status.unwrap_or(&bead.status))
                .is_none();
        if copy.is_none() || has_stale_mark || changes != Outgoing::default() {
            let blockers = db
                .links(&task.id)?
                .into_iter()
                .filter(|link| link.kind != LinkKind::ParentChild);
            let mut after = children;
            for link in blockers {
                let gathers = matches!(link.kind, LinkKind::WaitsFor | LinkKind::WaitsForAny);
                after.extend(if gathers {
                    db.children_of(&link.to)?
                } else {
                    vec![link.to]
                });
            }
            debts.push(Debt {
                task,
                changes,
                is_new: copy.is_none(),
                has_stale_mark,
                after,
            });
        }
    }
    Ok(debts)
}

/// Whether an orc made the task and no tracker has it yet. If it came by way of an export, that row is forgotten,
/// because the bead that is about to be made starts from nothing.
fn adopt(db: &Db, id: &TaskId) -> Result<bool> {
    let Some(copy) = db.copy(id.as_str())? else {
        return Ok(true);
    };
    let is_orcs = copy.tracker.is_none()
        && Bead::parse(&copy.text)
            .map_err(damaged)?
            .metadata
            .contains_key(ORIGIN);
    if is_orcs {
        db.forget_copy(&copy.key)?;
    }
    Ok(is_orcs)
}

/// The closings, each after those that it waits for.
fn closing_order(debts: &[Debt]) -> Vec<&Debt> {
    let closings = || {
        debts
            .iter()
            .filter(|debt| debt.changes.status == Some("closed"))
    };
    let mut left: HashMap<_, _> = closings().map(|debt| (&debt.task.id, debt)).collect();
    let (mut order, mut path) = (Vec::new(), Vec::new());
    for root in closings() {
        path.extend(
            left.remove(&root.task.id)
                .map(|debt| (debt, debt.after.iter())),
        );
        while let Some((debt, after)) = path.last_mut() {
            match after.find_map(|id| left.remove(id)) {
                Some(first) => path.push((first, first.after.iter())),
                None => {
                    order.push(*debt);
                    path.pop();
                }
            }
        }
    }
    order
}

impl Sender<'_> {
    /// One bead that `bd` refuses does not keep the others from being written.
    fn pay(&mut self, debt: &Debt, step: fn(&mut Self, &Debt) -> Result<()>) -> Result<()> {
        let id = &debt.task.id;
        if debt.is_new
            && !self.closed.contains_key(id)
            && self.sent.refused.iter().any(|refusal| refusal.id == *id)
        {
            return Ok(());
        }
        match step(self, debt) {
            Err(error) if error.code == Code::Bd => self.sent.refused.push(Refusal {
                id: id.clone(),
                message: error.message,
            }),
            other => other?,
        }
        Ok(())
    }

    fn create(&mut self, Debt { task, .. }: &Debt) -> Result<()> {
        let options = [
            format!("--id={}", task.id),
            format!("--title={}", task.title),
            format!("--priority={}", task.priority),
            format!("--acceptance={}", task.acceptance.join("\n")),
            // As JSON, because `--set-metadata` turns a branch `1.10` into a number.
            format!("--metadata={}", first_row(task)["metadata"]),
        ];
        // `--force` lets the id keep a prefix that is not the database's own, as its parent's may be.
        let mut args = vec!["create", "--force", "--silent"];
        args.extend(options.iter().map(String::as_str));
        let description = Some(&*task.description).filter(|text| !text.trim().is_empty());
        args.extend(description.map(|_| "--body-file=-"));
        self.bd.run(&args, description)?;
        self.closed.insert(task.id.clone(), false);
        self.sent.children += 1;
        Ok(())
    }

    fn link(&mut self, Debt { task, changes, .. }: &Debt) -> Result<()> {
        let id = task.id.as_str();
        for link in changes
            .unlinked
            .iter()
            .filter(|link| self.closed.contains_key(&link.to))
        {
            self.bd
                .run(&["dep", "remove", "--", id, link.to.as_str()], None)?;
            self.sent.edges += 1;
        }
        for link in changes
            .linked
            .iter()
            .filter(|link| self.closed.contains_key(&link.to))
        {
            self.bd.run(
                &[
                    "dep",
                    "add",
                    &format!("--type={}", link.kind),
                    "--",
                    id,
                    link.to.as_str(),
                ],
                None,
            )?;
            self.sent.edges += 1;
        }
        Ok(())
    }

    fn annotate(&mut self, Debt { task, changes, .. }: &Debt) -> Result<()> {
        if !changes.notes.is_empty() {
            self.bd.run(
                &["note", task.id.as_str(), "--stdin"],
                Some(&changes.notes.join("\n")),
            )?;
            self.sent.notes += changes.notes.len();
        }
        Ok(())
    }

    fn set_status(&mut self, debt: &Debt) -> Result<()> {
        match debt.changes.status {
            Some("closed") => Ok(()),
            None => self.unmark(debt),
            Some(status) => {
                // In one call, so that no kill leaves a status that looks like someone else's.
                let mark = match self.viewer.mark(status) {
                    Some(mark) => Some(format!("--set-metadata={MARK}={mark}")),
                    None => debt
                        .has_stale_mark
                        .then(|| format!("--unset-metadata={MARK}")),
                };
                let mut args = vec!["update", debt.task.id.as_str(), "--status", status];
                args.extend(mark.as_deref());
                self.bd.run(&args, None)?;
                self.closed.insert(debt.task.id.clone(), false);
                self.sent.statuses += 1;
                Ok(())
            }
        }
    }

    fn close(&mut self, debt: &Debt) -> Result<()> {
        let id = &debt.task.id;
        match self.bd.run(
            &[
                "close",
                id.as_str(),
                "--reason",
                beads::close_reason(&debt.task.state),
            ],
            None,
        ) {
            Err(error)
                if error.code == Code::Bd
                    && debt
                        .after
                        .iter()
                        .any(|id| self.closed.get(id) == Some(&false)) =>
            {
                self.sent.postponed.push(id.clone());
                Ok(())
            }
            closed => {
                closed?;
                self.closed.insert(id.clone(), true);
                self.sent.closings += 1;
                self.unmark(debt)
            }
        }
    }

    fn unmark(&self, debt: &Debt) -> Result<()> {
        if debt.has_stale_mark {
            self.bd.run(
                &["update", debt.task.id.as_str(), "--unset-metadata", MARK],
                None,
            )?;
        }
        Ok(())
    }
}
