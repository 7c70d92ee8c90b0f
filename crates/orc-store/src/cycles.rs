//! Finds tasks that would wait for each other for ever.

use orc_model::beads::LinkKind;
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
    /// The task lets its children start.
    Release(TaskId),
    /// All children of the task close.
    Children(TaskId),
}

impl Wait {
    fn into_task(self) -> TaskId {
        match self {
            Self::Closing(id) | Self::Release(id) | Self::Children(id) => id,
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
        // The search cannot fail, so an error of the store is kept until it has ended.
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
        let id = match wait {
            Wait::Children(id) => {
                let children = self.children_of(id)?;
                return Ok(children.into_iter().map(Wait::Closing).collect());
            }
            Wait::Closing(id) | Wait::Release(id) => id,
        };
        let is_release = matches!(wait, Wait::Release(_));
        let mut preconditions = Vec::new();
        for link in self.links(id)? {
            if link.kind == LinkKind::ParentChild {
                preconditions.push(Wait::Release(link.to));
                continue;
            }
            // A closed task holds no child back, and no parent holds its children back for the
            // sake of its own descendants.
            if is_release && (self.is_closed(id)? || self.descends_from(&link.to, id)?) {
                continue;
            }
            match link.kind {
                LinkKind::Blocks | LinkKind::ConditionalBlocks => {
                    preconditions.push(Wait::Closing(link.to));
                }
                LinkKind::WaitsFor if !self.descends_from(id, &link.to)? => {
                    preconditions.push(Wait::Children(link.to));
                }
                LinkKind::WaitsFor | LinkKind::WaitsForAny | LinkKind::ParentChild => {}
            }
        }
        Ok(preconditions)
    }

    fn is_closed(&self, id: &TaskId) -> Result<bool> {
        let sql = "SELECT 1 FROM tasks WHERE id = ? AND status = 'closed'";
        self.exists(sql, [id.as_str()])
    }
}
