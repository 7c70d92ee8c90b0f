//! The runs of agents.

use std::path::PathBuf;

use serde::Serialize;
use strum::{Display, EnumString};

use crate::agent::Usage;
use crate::config::Autonomy;
use crate::names::{AttemptId, Oid, Owner, TaskId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Display, EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Outcome {
    Ok,
    Decomposed,
    Error,
    Malformed,
    Timeout,
    /// The agent was stopped from outside. This costs the task no attempt.
    Interrupted,
    /// The worker asked a question. This costs the task no attempt either.
    Question,
}

impl Outcome {
    /// Tells whether the task's next worker carries the attempt on, instead of starting another.
    pub fn is_continued(self) -> bool {
        matches!(self, Self::Interrupted | Self::Question)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Display, EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Role {
    Worker,
    /// This role and those below only read. Their runs do not count towards a task's attempts.
    Reviewer,
    Planner,
    Investigator,
    Qa,
}

/// One run of an agent on a task.
#[derive(Clone, Debug, Serialize)]
pub struct Attempt {
    pub id: AttemptId,
    pub task: TaskId,
    pub number: u32,
    pub agent: String,
    pub role: Role,
    pub autonomy: Autonomy,
    /// How it ended, or `None` while it runs.
    pub outcome: Option<Outcome>,
    pub usage: Usage,
    pub started_at: String,
    pub ended_at: Option<String>,
    #[serde(skip)]
    pub owner: Owner,
    /// The folder in the pool that holds its tree.
    #[serde(skip)]
    pub slot: Option<PathBuf>,
    #[serde(skip)]
    pub base: Option<Oid>,
    /// Whether its tree may hold work that has not been saved under a ref yet.
    #[serde(skip)]
    pub unsaved: bool,
    /// The agent's own id for the conversation.
    pub session: Option<String>,
}

impl Attempt {
    /// Returns its name in messages, such as `attempt 2`.
    pub fn label(&self) -> String {
        match self.role {
            Role::Worker => format!("attempt {}", self.number),
            Role::Reviewer => format!("the review of attempt {}", self.number),
            role => format!("the {role}'s run"),
        }
    }
}

/// A job that has been submitted to a cluster.
#[derive(Clone)]
pub struct RemoteJob {
    pub id: String,
    /// The attempt's id, or the key of the checks.
    pub purpose: String,
    pub owner: Owner,
    pub secret: String,
}
