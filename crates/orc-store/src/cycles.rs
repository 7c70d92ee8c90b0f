//! Finds tasks that would wait for each other for ever.

use orc_model::beads::LinkKind;
use orc_model::error::{Code, Error, Result};
use orc_model::graph::find_cycle;
use orc_model::names::TaskId;

use crate::Db;

/// Something that a task can wait for.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Wait {
    Closing(TaskId),
    /// That a parent lets its children start.
    Release(TaskId),
    Children(TaskId),
}

impl Db<'_> {
    /// Fails, naming the tasks, if a cycle can be reached from `roots`.
    pub fn refuse_cycles(&self, roots: impl IntoIterator<Item = TaskId>) -> Result<()> {
        let Some(cycle) = self.cycle(roots)? else {
            return Ok(());
        };
        let named = cycle.iter().take(12).map(|id| {
            Ok(self
                .find_task(id)?
                .map_or_else(|| id.to_string(), |task| format!("{id} ({})", task.title)))
        });
        let path = named.collect::<Result<Vec<_>>>()?.join(" → ");
        Err(Error::usage(
            Code::Cycle,
            format!("these tasks would wait for each other: {path}"),
        )
        .hint("leave out one of these dependencies"))
    }

    /// A cycle that can be reached from `roots`, with its first task repeated at the end.
    pub fn cycle(&self, roots: impl IntoIterator<Item = TaskId>) -> Result<Option<Vec<TaskId>>> {
        let mut fault = None;
        let roots = roots.into_iter().map(Wait::Closing);
        let cycle = find_cycle(roots, |wait| {
            self.needs(wait)
                .map_err(|e| fault = Some(e))
                .unwrap_or_default()
        });
        fault.map_or(Ok(()), Err)?;
        let id = |(Wait::Closing(id) | Wait::Release(id) | Wait::Children(id))| id;
        Ok(cycle.map(|cycle| cycle.into_iter().map(id).collect()))
    }

    fn needs(&self, wait: &Wait) -> Result<Vec<Wait>> {
        let (id, as_parent) = match wait {
            Wait::Children(id) => {
                return Ok(self
                    .children_of(id)?
                    .into_iter()
                    .map(Wait::Closing)
                    .collect());
            }
            Wait::Closing(id) => (id, false),
            Wait::Release(id) => (id, true),
        };
        let mut needs = Vec::new();
        for link in self.links(id)? {
            match link.kind {
                LinkKind::ParentChild => needs.push(Wait::Release(link.to)),
                // A closed task holds no child back, and no parent holds its children back for their own sake.
                _ if as_parent && (self.is_closed(id)? || self.descends(&link.to, id)?) => {}
                LinkKind::Blocks | LinkKind::ConditionalBlocks => {
                    needs.push(Wait::Closing(link.to))
                }
                LinkKind::WaitsFor if !self.descends(id, &link.to)? => {
                    needs.push(Wait::Children(link.to))
                }
                LinkKind::WaitsFor | LinkKind::WaitsForAny => {}
            }
        }
        Ok(needs)
    }
}
