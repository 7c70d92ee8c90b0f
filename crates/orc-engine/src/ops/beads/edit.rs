//! Applies to a task what has been edited in its bead. A field that was edited only in orc stays as
//! it is.

use orc_model::beads::{BASE_BRANCH, BASE_REPO, Bead, MARK, ORIGIN};
use orc_model::records::Task;
use orc_model::task::Status;

/// Two versions of one bead.
pub(super) struct BeadEdit<'a> {
    pub previous: &'a Bead,
    pub bead: &'a Bead,
}

impl BeadEdit<'_> {
    /// Applies the edits to the title, the description, the acceptance criteria and the priority.
    ///
    /// Returns whether there were any. `notes` are the task's own notes, which do not count as part
    /// of the description.
    pub fn apply_text(&self, task: &mut Task, notes: &[String]) -> bool {
        let Self { previous, bead } = *self;
        if !bead.is_work {
            return false;
        }
        let mut is_edited = take_change(&mut task.title, &previous.title, &bead.title);
        is_edited |= take_change(
            &mut task.description,
            &previous.description(notes),
            &bead.description(notes),
        );
        is_edited |= take_change(&mut task.acceptance, &previous.acceptance, &bead.acceptance);
        is_edited |= take_change(&mut task.priority, &previous.priority, &bead.priority);
        is_edited
    }

    /// Adds, replaces and removes the keys of the metadata that have been edited.
    pub fn apply_metadata(&self, task: &mut Task) {
        task.metadata.retain(|key, _| !self.changes_key(key));
        for (key, value) in &self.bead.metadata {
            if self.changes_key(key) && !is_reserved_key(key) {
                task.metadata.insert(key.clone(), value.clone());
            }
        }
    }

    /// Returns whether the task's repo and base branch have to be chosen again.
    pub fn moves(&self, task: &Task) -> bool {
        // Work that exists belongs to the repo and the branch that it was made for.
        let has_begun = task.patch_set.is_some()
            || task.flow.is_some()
            || task.state.status == Status::InProgress;
        if has_begun {
            return false;
        }
        // A bead that could not run was allowed to have no repo.
        let could_not_run = self.previous.is_closed() || !self.previous.is_work;
        let was_never_placed = task.repo.is_none() && could_not_run;
        was_never_placed || self.changes_key(BASE_REPO) || self.changes_key(BASE_BRANCH)
    }

    fn changes_key(&self, key: &str) -> bool {
        self.previous.metadata.get(key) != self.bead.metadata.get(key)
    }
}

/// Sets `field` to `after` if that differs from `before`, and returns whether it does.
fn take_change<T: PartialEq + Clone>(field: &mut T, before: &T, after: &T) -> bool {
    if before == after {
        return false;
    }
    field.clone_from(after);
    true
}

/// Returns whether orc uses `key` to describe one row. It must not pass to a task's children.
pub(super) fn is_reserved_key(key: &str) -> bool {
    key == MARK || key == ORIGIN
}
