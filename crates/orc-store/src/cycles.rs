//! Finds tasks that would wait for each other for ever.

use orc_model::beads::{Link, LinkKind};
use orc_model::error::{Code, Error, Result};
use orc_model::graph::find_cycle;
use orc_model::names::TaskId;

use crate::Db;

/// An error names at most this many tasks of a cycle.
const MAX_NAMED: usize = 12;

/// Something that a task can wait for.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Wait {
    /// The task closes.
    Closing(TaskId),
    /// The task's own dependencies are met, so that its children may start.
    ChildrenMayStart(TaskId),
    /// All children of the task close.
    Children(TaskId),
}

impl Wait {
    fn into_task(self) -> TaskId {
        match self {
            Self::Closing(id) | Self::ChildrenMayStart(id) | Self::Children(id) => id,
        }
    }
}

impl Db<'_> {
    /// Fails, naming the tasks, if a cycle can be reached from `roots`.
    pub fn refuse_cycles(&self, roots: impl IntoIterator<Item = TaskId>) -> Result<()> {
        let Some(cycle) = self.cycle(roots)? else {
            return Ok(());
        };
        let mut names = Vec::new();
        for id in cycle.iter().take(MAX_NAMED) {
            names.push(match self.find_task(id)? {
                Some(task) => format!("{id} ({})", task.title),
                None => id.to_string(),
            });
        }
        let path = names.join(" → ");
        let message = format!("these tasks would wait for each other: {path}");
        Err(Error::usage(Code::Cycle, message).hint("leave out one of these dependencies"))
    }

    /// Returns a cycle that can be reached from `roots`, with its first task repeated at the end.
    pub fn cycle(&self, roots: impl IntoIterator<Item = TaskId>) -> Result<Option<Vec<TaskId>>> {
        // `find_cycle` has no way to report an error, so one is kept until the search has ended.
        let mut failure = None;
        let roots = roots.into_iter().map(Wait::Closing);
        let cycle = find_cycle(roots, |wait| match self.preconditions(wait) {
            Ok(preconditions) => preconditions,
            Err(error) => {
                failure = Some(error);
                Vec::new()
            }
        });
        if let Some(error) = failure {
            return Err(error);
        }
        Ok(cycle.map(|cycle| cycle.into_iter().map(Wait::into_task).collect()))
    }

    /// Returns what has to happen before `wait` can.
    fn preconditions(&self, wait: &Wait) -> Result<Vec<Wait>> {
        let mut preconditions = Vec::new();
        match wait {
            Wait::Children(id) => {
                for child in self.children_of(id)? {
                    preconditions.push(Wait::Closing(child));
                }
            }
            Wait::Closing(id) => {
                for link in self.links(id)? {
                    preconditions.extend(self.awaited_through(id, link)?);
                }
            }
            Wait::ChildrenMayStart(id) => {
                for link in self.links(id)? {
                    if self.applies_to_children(id, &link)? {
                        preconditions.extend(self.awaited_through(id, link)?);
                    }
                }
            }
        }
        Ok(preconditions)
    }

    /// Returns what the task `id` waits for because of `link`, or `None` if that link cannot be
    /// part of a cycle.
    fn awaited_through(&self, id: &TaskId, link: Link) -> Result<Option<Wait>> {
        let wait = match link.kind {
            LinkKind::ParentChild => Wait::ChildrenMayStart(link.to),
            LinkKind::Blocks | LinkKind::ConditionalBlocks => Wait::Closing(link.to),
            // A task that waits for the children of its own ancestor does not wait for itself.
            LinkKind::WaitsFor if self.descends_from(id, &link.to)? => return Ok(None),
            LinkKind::WaitsFor => Wait::Children(link.to),
            // Any one child that closes is enough, so the task depends on none in particular.
            LinkKind::WaitsForAny => return Ok(None),
        };
        Ok(Some(wait))
    }

    /// Returns whether a `link` of the task `parent` makes its children wait too.
    ///
    /// A link to the parent's own parent always does. Any other does not if the parent has closed,
    /// or if it leads to one of the parent's own descendants.
    fn applies_to_children(&self, parent: &TaskId, link: &Link) -> Result<bool> {
        if link.kind == LinkKind::ParentChild {
            return Ok(true);
        }
        Ok(!self.is_closed(parent)? && !self.descends_from(&link.to, parent)?)
    }

    fn is_closed(&self, id: &TaskId) -> Result<bool> {
        let sql = "SELECT 1 FROM tasks WHERE id = ? AND status = 'closed'";
        self.exists(sql, [id.as_str()])
    }
}
