//! Carries out a worker's `bd` commands, and refuses those that reach beyond its task.

use clap::Parser;
use orc_exec::bd_channel::Reply;
use orc_model::beads::{BASE_BRANCH, BASE_REPO, MARK, ORIGIN};
use orc_model::commit_message::agent_title;
use orc_model::config::Run;
use orc_model::error::{Code, Error, Result};
use orc_model::limits;
use orc_model::marker::defuse;
use orc_model::names::{Branch, TaskId};
use orc_model::records::{EventKind, Task};
use orc_model::task::{Change, Reason, Status, valid_title};
use orc_model::text::plain;
use orc_store::{Db, Lease, NewTask};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::shapes;
use super::syntax::{Command, Create, Dep, Fields, Line, Update};
use crate::workspace::Workspace;

/// Far above honest use; they keep a worker in a loop from filling the store.
const MAX_NOTES: usize = limits::WORKER_NOTES.max;
const MAX_METADATA: usize = limits::WORKER_METADATA.max;

/// Answers the worker of one attempt.
pub struct BdHandler<'a> {
    ws: &'a Workspace,
    lease: &'a Lease,
    base: Option<&'a Branch>,
    /// What the worker has said of its own task. That is a claim, and changes no state in the store.
    claimed: Mutex<&'static str>,
}

fn refusal(message: impl Into<String>) -> Error {
    Error::failed(Code::Refused, message)
}

impl<'a> BdHandler<'a> {
    pub fn new(ws: &'a Workspace, lease: &'a Lease, base: Option<&'a Branch>) -> Self {
        Self {
            ws,
            lease,
            base,
            claimed: Mutex::new("in_progress"),
        }
    }

    pub fn says_blocked(&self) -> bool {
        *self.claimed.lock() == "blocked"
    }

    pub fn answer(&self, args: Vec<String>) -> Reply {
        let line = match Line::try_parse_from(["bd".to_owned()].into_iter().chain(args)) {
            Ok(line) => line,
            Err(error) if error.use_stderr() => return Reply::failure(error.render().to_string()),
            Err(help) => return Reply::success(help.render().to_string()),
        };
        let claimed = *self.claimed.lock();
        let answered = self.ws.store.write(|db| {
            if db.holds(self.lease)? {
                self.carry_out(db, line.command)
            } else {
                Err(refusal("this attempt is over"))
            }
        });
        match answered {
            Ok((value, _)) if line.json => Reply::success(format!("{value:#}\n")),
            // As in the prompt, so that a worker which passes this text on has given no result.
            Ok((_, text)) => Reply::success(if line.quiet {
                String::new()
            } else {
                defuse(&text)
            }),
            Err(error) => {
                // The store has rolled the whole command back.
                *self.claimed.lock() = claimed;
                let stdout = if line.json {
                    format!("{:#}\n", json!({ "error": error.message }))
                } else {
                    String::new()
                };
                Reply {
                    stdout,
                    ..Reply::failure(format!("Error: {error}\n"))
                }
            }
        }
    }

    /// Gives the answer as JSON and as text.
    fn carry_out(&self, db: &Db, command: Command) -> Result<(Value, String)> {
        let own = &self.lease.task.id;
        match command {
            Command::Show { ids } => {
                let ids = if ids.is_empty() {
                    vec![own.clone()]
                } else {
                    ids
                };
                let beads = ids
                    .iter()
                    .map(|id| self.bead(db, id))
                    .collect::<Result<Vec<_>>>()?;
                Ok((json!(beads), beads.iter().map(shapes::text).collect()))
            }
            Command::List { parent } => {
                let mut children =
                    db.children_of(&self.reachable(db, parent.as_ref().unwrap_or(own))?.id)?;
                children.retain(|child| self.reachable(db, child).is_ok());
                let ids = parent
                    .is_none()
                    .then(|| own.clone())
                    .into_iter()
                    .chain(children);
                let beads = ids
                    .map(|id| self.bead(db, &id))
                    .collect::<Result<Vec<_>>>()?;
                Ok((
                    json!(beads),
                    beads
                        .iter()
                        .map(|bead| {
                            orc_model::text::headline(&shapes::text(bead)).to_owned() + "\n"
                        })
                        .collect(),
                ))
            }
            Command::SetState { id, state, reason } => {
                // The real form is `dimension=value`, for states that mean nothing to the scheduler.
                let (dimension, value) = state.split_once('=').unwrap_or(("status", &state));
                if dimension == "status" {
                    self.set_status(db, &id, value)
                } else {
                    self.set_metadata(db, &id, &state)
                }?;
                reason
                    .iter()
                    .try_for_each(|reason| self.note(db, &id, reason))?;
                Ok((
                    json!({ "issue_id": id, "dimension": dimension, "new_value": value, "changed": true }),
                    format!("{id}: {state}\n"),
                ))
            }
            Command::Note { id, text } => {
                self.note(db, &id, &text.join(" "))?;
                Ok((self.bead(db, &id)?, format!("Note added to {id}\n")))
            }
            Command::Update(update) => {
                self.update(db, &update)?;
                Ok((
                    json!([self.bead(db, &update.id)?]),
                    format!("Updated {}\n", update.id),
                ))
            }
            Command::Create(create) => {
                let id = self.create(db, &create)?;
                Ok((
                    self.bead(db, &id)?,
                    if create.silent {
                        format!("{id}\n")
                    } else {
                        format!("Created {id}\n")
                    },
                ))
            }
            Command::Dep(Dep::Add {
                id,
                depends_on,
                kind,
            }) => {
                self.depend(db, &id, &depends_on)?;
                let added = json!({ "status": "added", "issue_id": id, "depends_on_id": depends_on, "type": kind });
                Ok((added, format!("{id} depends on {depends_on}\n")))
            }
            Command::Close { .. } => Err(refusal(
                "only orc closes a task, once its work has landed; end with the result marker",
            )),
        }
    }

    fn is_ours(&self, task: &Task) -> bool {
        let own = &self.lease.task.id;
        task.id == *own || task.parent.as_ref() == Some(own)
    }

    /// The same answer for a task that is someone else's as for one that does not exist.
    fn reachable(&self, db: &Db, id: &TaskId) -> Result<Task> {
        let own = &self.lease.task.id;
        let task = db.find_task(id)?.filter(|task| self.is_ours(task));
        task.ok_or_else(|| {
            refusal(format!(
                "{id} is neither your task ({own}) nor a child of it"
            ))
        })
    }

    /// A child that has not started.
    fn pending_child(&self, db: &Db, id: &TaskId) -> Result<Task> {
        let task = self.reachable(db, id)?;
        let is_pending = task.id != self.lease.task.id
            && matches!(task.state.status, Status::Open | Status::Blocked);
        let is_untouched = task.attempts == 0
            && task
                .state
                .reason()
                .is_none_or(|reason| reason == Reason::Worker);
        if is_pending && is_untouched {
            Ok(task)
        } else {
            Err(refusal(format!(
                "that can be changed only for a child that has not started, which {id} is not"
            )))
        }
    }

    fn bead(&self, db: &Db, id: &TaskId) -> Result<Value> {
        let task = self.reachable(db, id)?;
        let mut bead = self.fields(&task);
        let mut dependents = db.dependents(id)?;
        dependents.retain(|other| {
            db.prerequisites(other)
                .is_ok_and(|waits_for| waits_for.contains(id))
        });
        for (key, ids) in [
            ("dependencies", &task.depends_on),
            ("dependents", &dependents),
        ] {
            let others = ids.iter().filter_map(|id| db.find_task(id).transpose());
            let linked = others
                .map(|other| Ok(self.linked(&other?)))
                .collect::<Result<Vec<_>>>()?;
            if !linked.is_empty() {
                bead[key] = linked.into();
            }
        }
        Ok(bead)
    }

    fn fields(&self, task: &Task) -> Value {
        let status = if task.id == self.lease.task.id {
            *self.claimed.lock()
        } else {
            shapes::status(task)
        };
        shapes::bead(task, status, self.base.map(Branch::as_str))
    }

    /// The task at the other end of an edge. Of one that is out of reach, only the heading.
    fn linked(&self, task: &Task) -> Value {
        let mut bead = if self.is_ours(task) {
            self.fields(task)
        } else {
            json!({ "id": task.id, "title": task.title, "status": shapes::status(task), "priority": task.priority })
        };
        bead["dependency_type"] = "blocks".into();
        bead
    }

    fn note(&self, db: &Db, id: &TaskId, text: &str) -> Result<()> {
        if self.reachable(db, id)?.notes.len() >= MAX_NOTES {
            return Err(refusal(format!("{id} has {MAX_NOTES} notes already")));
        } else if text.trim().is_empty() {
            return Err(refusal("the note is empty"));
        }
        db.note(id, "worker", &plain(text))
    }

    fn set_status(&self, db: &Db, id: &TaskId, status: &str) -> Result<()> {
        let known = ["open", "in_progress", "blocked", "done"]
            .into_iter()
            .find(|known| *known == status);
        let status = known.ok_or_else(|| match status {
            "closed" => refusal("only orc closes a task, once its work has landed"),
            _ => refusal(format!(
                "unknown status `{status}`; use in_progress, done, blocked or open"
            )),
        })?;
        if *id == self.lease.task.id {
            // `done` is no status to beads, and the task is in progress until its work has landed.
            *self.claimed.lock() = if status == "blocked" {
                "blocked"
            } else {
                "in_progress"
            };
            return db.event(id, EventKind::Worker, &format!("says it is {status}"));
        }
        match (self.pending_child(db, id)?.state.status, status) {
            (Status::Open, "blocked") => db
                .change(
                    id,
                    &Change::Hold(Reason::Worker, "its parent's worker blocked it".into()),
                    "",
                )
                .map(drop),
            (Status::Blocked, "open") => db
                .change(id, &Change::Retry, "by its parent's worker")
                .map(drop),
            _ => db.event(
                id,
                EventKind::Worker,
                &format!("its parent's worker says it is {status}"),
            ),
        }
    }

    fn set_metadata(&self, db: &Db, id: &TaskId, pair: &str) -> Result<()> {
        let (key, value) = pair
            .split_once('=')
            .ok_or_else(|| refusal(format!("`{pair}` is not KEY=VALUE")))?;
        let mut task = self.reachable(db, id)?;
        let repo = task.repo.as_ref().map_or("", |repo| repo.as_str());
        let inherited = match key {
            BASE_REPO => Some((
                repo,
                value.trim_end_matches('/').rsplit('/').next() == Some(repo)
                    || (repo.is_empty() && value == "null"),
            )),
            BASE_BRANCH => self
                .base
                .map(|base| (base.as_str(), base.as_str() == value)),
            _ => None,
        };
        match inherited {
            Some((_, true)) => Ok(()),
            Some((fixed, false)) => Err(refusal(format!(
                "{key} is `{fixed}` for your task and its children"
            ))),
            // `task sync` trusts these to tell orc's own writes from the team's.
            None if [ORIGIN, MARK].contains(&key) => Err(refusal(format!("{key} is orc's own"))),
            None if task.metadata.len() >= MAX_METADATA && !task.metadata.contains_key(key) => {
                Err(refusal(format!("{id} has {MAX_METADATA} keys already")))
            }
            None => {
                task.metadata.insert(key.into(), value.into());
                db.set_metadata(id, &task.metadata)
            }
        }
    }

    fn update(&self, db: &Db, update: &Update) -> Result<()> {
        let id = &update.id;
        update
            .status
            .as_deref()
            .or(update.claim.then_some("in_progress"))
            .iter()
            .try_for_each(|status| self.set_status(db, id, status))?;
        update
            .set_metadata
            .iter()
            .try_for_each(|pair| self.set_metadata(db, id, pair))?;
        update
            .notes
            .iter()
            .try_for_each(|text| self.note(db, id, text))?;
        if update.fields == Fields::default() {
            return Ok(());
        }
        // A worker that could rewrite its own task could make anything count as done.
        let Task {
            title,
            description,
            acceptance,
            touchpoints,
            priority,
            agent,
            ..
        } = self.pending_child(db, id)?;
        let before = NewTask {
            title,
            description,
            acceptance,
            touchpoints,
            priority,
            agent,
            ..NewTask::default()
        };
        db.rewrite_task(id, &with_fields(before, &update.fields)?)
    }

    fn create(&self, db: &Db, create: &Create) -> Result<TaskId> {
        let own = &self.lease.task;
        if create
            .parent
            .as_ref()
            .is_some_and(|parent| *parent != own.id)
        {
            return Err(refusal(format!(
                "a new task can only be a child of {}",
                own.id
            )));
        }
        if let Some(limit) = limit_reached(db, &own.id, &self.ws.config.run)? {
            return Err(refusal(format!("{limit}; do the rest yourself")));
        }
        let siblings = db.children_of(&own.id)?.len();
        let mut ids = (siblings + 1..).map(|number| TaskId::new(format!("{}.{number}", own.id)));
        let inherited = NewTask {
            id: ids.find(|id| !matches!(db.find_task(id), Ok(Some(_)))),
            title: agent_title(create.name.as_deref().unwrap_or_default()),
            parent: Some(own.id.clone()),
            priority: own.priority,
            repo: own.repo.clone(),
            flow: own.flow.clone(),
            base: own.base.clone(),
            agent: own.agent.clone(),
            ..NewTask::default()
        };
        let id = db.add_task(&with_fields(inherited, &create.fields)?)?;
        db.add_edge(&own.id, &id)?;
        create
            .deps
            .iter()
            .try_for_each(|other| self.depend(db, &id, other))?;
        Ok(id)
    }

    fn depend(&self, db: &Db, id: &TaskId, on: &TaskId) -> Result<()> {
        if *id != self.lease.task.id {
            self.pending_child(db, id)?;
        }
        if self.reachable(db, on)?.id == self.lease.task.id {
            return Err(refusal(
                "nothing can wait for your own task, which waits for its children",
            ));
        }
        db.add_edge(id, on)?;
        db.refuse_cycles([id.clone()])
    }
}

/// Why the task may have no further child.
pub fn limit_reached(db: &Db, id: &TaskId, limits: &Run) -> Result<Option<String>> {
    Ok(if !db.task(id)?.kind.may_split() {
        Some("a regression test and its fix are one task".into())
    } else if db.depth(id)? >= limits.max_depth {
        Some(format!("tasks may be split only {} deep", limits.max_depth))
    } else if db.children_of(id)?.len() >= limits.max_children as usize {
        Some(format!(
            "a task may have at most {} child tasks",
            limits.max_children
        ))
    } else {
        None
    })
}

fn with_fields(task: NewTask, fields: &Fields) -> Result<NewTask> {
    Ok(NewTask {
        title: valid_title(
            &fields
                .title
                .as_deref()
                .map_or(task.title.clone(), agent_title),
        )?,
        description: fields
            .description
            .as_deref()
            .map_or(task.description.clone(), plain),
        acceptance: fields
            .acceptance
            .as_deref()
            .map_or(task.acceptance.clone(), |text| {
                plain(text).lines().map(Into::into).collect()
            }),
        priority: fields.priority.unwrap_or(task.priority),
        ..task
    })
}
