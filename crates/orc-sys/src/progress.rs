//! How a long operation is watched and stopped.

use orc_model::names::{RepoName, TaskId};
use orc_model::records::Task;

use crate::process::Cancel;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Sync,
    Setup,
    Work,
    Checks,
    Review,
    Gate,
}

/// `subject` is a task's id, or names a batch or a flow at the gate.
#[derive(Clone, Copy, Debug)]
pub enum Progress<'a> {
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
    Output {
        subject: &'a str,
        line: &'a str,
    },
    /// Nothing more happens under a subject that is no task.
    Over {
        subject: &'a str,
    },
    /// Nothing more happens to the task for now. `why` says what sent it back, if it is open again.
    Settled {
        task: &'a Task,
        why: Option<&'a str>,
    },
    Notice(&'a str),
}

pub type Observer<'a> = &'a (dyn Fn(Progress) + Sync);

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

    pub fn about(self, subject: &'a str) -> Self {
        Self { subject, ..self }
    }

    pub fn stage(&self, stage: Stage) {
        (self.observer)(Progress::Stage {
            subject: self.subject,
            stage,
        });
    }

    pub fn over(&self) {
        (self.observer)(Progress::Over {
            subject: self.subject,
        });
    }

    pub fn output(&self, line: &str) {
        (self.observer)(Progress::Output {
            subject: self.subject,
            line,
        });
    }

    pub fn settled(&self, task: &Task, why: Option<&str>) {
        (self.observer)(Progress::Settled { task, why });
    }

    pub fn notice(&self, text: &str) {
        (self.observer)(Progress::Notice(text));
    }
}
