//! Decides which task waits for which, so that no rework is overtaken on its own files.
//!
//! A task with a conflict has the turn from its lease until it leaves the gate or stops. One that
//! has the turn waits for no other, so tasks cannot wait for each other in a circle.

use std::collections::BTreeSet;
use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::changelog::is_changelog;
use crate::names::{Branch, FlowId, PatchSetId, RepoName, TaskId};
use crate::suggest::quoted;

/// How often finished work may conflict before its task waits for a person. Turns keep orc's own
/// tasks from causing a second conflict, but people may go on changing the same lines.
pub const MAX_CONFLICTS: u32 = 5;

const MAX_NAMED_FILES: usize = 3;

/// A conflict that a task has to have reworked.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Conflict {
    pub patch_set: PatchSetId,
    /// The files on which no other task may land during the turn.
    pub reserved_files: BTreeSet<String>,
    /// Whether nothing but the conflict is wrong with the patch set.
    pub is_finished: bool,
}

impl Conflict {
    /// Reserves the `conflicting` files, and the others that the patch set has `changed`. A
    /// changelog that merges is left out, since nearly every task adds to it.
    pub fn new(
        patch_set: &PatchSetId,
        changed: &[String],
        conflicting: &[String],
        is_finished: bool,
    ) -> Self {
        let changed = changed.iter().filter(|file| !is_changelog(file));
        Self {
            patch_set: patch_set.clone(),
            reserved_files: changed.chain(conflicting).cloned().collect(),
            is_finished,
        }
    }
}

/// The task that goes first, because it changes the same files.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct TurnWait {
    pub task: TaskId,
    pub files: Vec<String>,
    /// Whether a worker still has that task. Otherwise it is queued to land.
    pub is_being_reworked: bool,
}

impl fmt::Display for TurnWait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut files = quoted(self.files.iter().take(MAX_NAMED_FILES));
        if self.files.len() > MAX_NAMED_FILES {
            files += &format!(" and {} more", self.files.len() - MAX_NAMED_FILES);
        }
        let state = if self.is_being_reworked {
            "is being reworked after a conflict"
        } else {
            "is queued to land"
        };
        write!(
            f,
            "its turn comes after {}, which also changes {files} and {state}",
            self.task
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// It has a conflict, and no worker yet.
    InLine,
    /// It has the turn, and a worker or the checks have its work.
    Reworking,
    /// It has the turn, and is at the gate.
    Reworked,
    /// It is at the gate without a turn, and the gate will take it up.
    Queued,
    /// It is at the gate without a turn, but is held, or is no part of the run that asks.
    Parked,
}

/// A task that has a conflict, or is at the gate.
#[derive(Clone, Debug)]
pub struct Contender {
    pub id: TaskId,
    /// What decides the branch that it lands on.
    pub target: (RepoName, Option<FlowId>, Option<Branch>),
    pub standing: Standing,
    pub changed_files: BTreeSet<String>,
    /// It is empty for a task without a conflict.
    pub reserved_files: BTreeSet<String>,
}

impl Contender {
    /// Returns the one of `all` that this task has to wait for, if any.
    ///
    /// A rework also lets queued work go first. That costs no worker, and the rework then starts
    /// from a target that has it.
    pub fn waits_for(&self, all: &[Self]) -> Option<TurnWait> {
        if self.has_turn() {
            return None;
        }
        let mut with_turn = all.iter().filter(|other| other.has_turn());
        let wait = with_turn.find_map(|other| self.wait_behind(other));
        if wait.is_some() || self.standing != Standing::InLine {
            return wait;
        }
        all.iter()
            .filter(|other| other.standing == Standing::Queued && other.waits_for(all).is_none())
            .find_map(|other| self.wait_behind(other))
    }

    fn has_turn(&self) -> bool {
        matches!(self.standing, Standing::Reworking | Standing::Reworked)
    }

    /// Returns the wait behind `other`, if either changes a file that the other has reserved.
    fn wait_behind(&self, other: &Self) -> Option<TurnWait> {
        if self.target != other.target {
            return None;
        }
        let mut files = &self.changed_files & &other.reserved_files;
        files.extend(&self.reserved_files & &other.changed_files);
        files.extend(&self.reserved_files & &other.reserved_files);
        if files.is_empty() {
            return None;
        }
        Some(TurnWait {
            task: other.id.clone(),
            files: files.into_iter().collect(),
            is_being_reworked: other.standing == Standing::Reworking,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Standing::{InLine, Parked, Queued, Reworked, Reworking};
    use super::*;

    /// Returns the index of the task that each waits for. Each letter is a file, and every task
    /// also adds to the changelog.
    fn waits(tasks: &[(Standing, &str)]) -> Vec<Option<usize>> {
        let mut all = Vec::new();
        for (index, (standing, letters)) in tasks.iter().enumerate() {
            let files: BTreeSet<String> = letters.chars().map(String::from).collect();
            let has_conflict = !matches!(standing, Queued | Parked);
            all.push(Contender {
                id: TaskId::new(index.to_string()),
                target: (RepoName::new("app"), None, None),
                standing: *standing,
                changed_files: &files | &BTreeSet::from(["NEWS".into()]),
                reserved_files: if has_conflict { files } else { BTreeSet::new() },
            });
        }
        let index_of = |wait: TurnWait| wait.task.as_str().parse().unwrap();
        all.iter()
            .map(|task| task.waits_for(&all).map(index_of))
            .collect()
    }

    #[test]
    fn a_turn_holds_back_only_the_tasks_on_the_same_files() {
        for turn in [Reworking, Reworked] {
            let tasks = [
                (turn, "ab"),
                (InLine, "b"),
                (Queued, "a"),
                (InLine, "c"),
                (Queued, "d"),
            ];
            assert_eq!(waits(&tasks), [None, Some(0), Some(0), None, None]);
        }
    }

    #[test]
    fn a_rework_lets_only_queued_work_go_first_that_can_land() {
        assert_eq!(waits(&[(InLine, "a"), (Queued, "a")]), [Some(1), None]);
        assert_eq!(waits(&[(InLine, "a"), (Parked, "a")]), [None, None]);
        let behind_a_turn = [(InLine, "a"), (Queued, "ab"), (Reworking, "b")];
        assert_eq!(waits(&behind_a_turn), [None, Some(2), None]);
    }

    #[test]
    fn two_turns_that_have_grown_onto_one_file_do_not_deadlock() {
        assert_eq!(waits(&[(Reworked, "a"), (Reworked, "a")]), [None, None]);
    }
}
