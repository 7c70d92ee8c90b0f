//! Lets a front end follow a long operation, and cancel it.

use orc_model::names::{RepoName, TaskId};
use orc_model::records::Task;

use crate::process::Cancel;

/// The step that a task or a landing has reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Sync,
    /// A repo's checks run on its base, and then on spoiled sources.
    Proof,
    Setup,
    /// A repo's `setup` runs in a flow's new worktree.
    WorktreeSetup,
    Work,
    Checks,
    Review,
    Gate,
}

/// A report from a long operation.
///
/// `subject` is a task's id, or names a batch or a flow at the gate.
#[derive(Clone, Copy, Debug)]
pub enum Progress<'a> {
    /// An attempt at a task has started.
    Started {
        id: &'a TaskId,
        title: &'a str,
        repo: Option<&'a RepoName>,
        attempt: u32,
    },
    Stage {
        subject: &'a str,
        stage: Stage,
    },
    /// A worker or a check has printed a line.
    Output {
        subject: &'a str,
        line: &'a str,
    },
    /// The work on a subject that is not a task has ended.
    Over {
        subject: &'a str,
    },
    /// The work on a task has ended for now. If it is open again, `why` says what sent it back.
    Settled {
        task: &'a Task,
        why: Option<&'a str>,
    },
    /// Something that the user should know, and that belongs to no subject.
    Notice(&'a str),
}

pub type Observer<'a> = &'a (dyn Fn(Progress) + Sync);

/// What a long operation needs to report its progress, and to notice that it is cancelled.
#[derive(Clone, Copy)]
pub struct Watch<'a> {
    pub cancel: &'a Cancel,
    pub observer: Observer<'a>,
    subject: &'a str,
}

impl<'a> Watch<'a> {
    pub fn new(cancel: &'a Cancel, observer: Observer<'a>) -> Self {
        Self {
            cancel,
            observer,
            subject: "",
        }
    }

    /// Returns a copy whose reports are about `subject`.
    pub fn about(self, subject: &'a str) -> Self {
        Self { subject, ..self }
    }

    /// Returns what the reports are about, which may be the id of a task.
    pub fn subject(&self) -> &'a str {
        self.subject
    }

    /// Reports that the subject has entered `stage`.
    pub fn stage(&self, stage: Stage) {
        (self.observer)(Progress::Stage {
            subject: self.subject,
            stage,
        });
    }

    /// Reports that the work on the subject, which is not a task, has ended.
    pub fn over(&self) {
        (self.observer)(Progress::Over {
            subject: self.subject,
        });
    }

    /// Reports the latest line that the subject's program has printed.
    pub fn output(&self, line: &str) {
        (self.observer)(Progress::Output {
            subject: self.subject,
            line,
        });
    }

    /// Reports that the work on `task` has ended for now. `why` says what sent it back, if
    /// anything.
    pub fn settled(&self, task: &Task, why: Option<&str>) {
        (self.observer)(Progress::Settled { task, why });
    }

    /// Reports something that the user should know.
    pub fn notice(&self, text: &str) {
        (self.observer)(Progress::Notice(text));
    }
}
