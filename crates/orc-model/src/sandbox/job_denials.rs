//! The denials of one job, and the form in which orc reports a recorded denial.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Denial, DenialKind, allow_hint, describe_denials};
use crate::names::TaskId;

/// What the sandbox has refused one job.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobDenials {
    /// The job as a message names it. Every run of the same command or agent has the same name.
    pub job: String,
    /// Whether the job is an agent, which costs money to run again.
    pub is_agent: bool,
    /// Whether the job has succeeded all the same.
    pub passed: bool,
    pub denials: Vec<Denial>,
}

impl JobDenials {
    /// Describes the denials of a job that is no agent.
    pub fn new(job: impl Into<String>, passed: bool, denials: Vec<Denial>) -> Self {
        Self {
            job: job.into(),
            is_agent: false,
            passed,
            denials,
        }
    }

    /// Describes the denials of a check, a `setup` or another shell command.
    pub fn of_command(command: &str, passed: bool, denials: Vec<Denial>) -> Self {
        Self::new(format!("`{command}`"), passed, denials)
    }

    /// Returns the denials that the user is told of. A job that succeeds often looks for files and
    /// variables that it can do without, so of such a job only hosts and ports are.
    pub fn worth_showing(&self) -> Vec<Denial> {
        let mut denials = self.denials.clone();
        if self.passed {
            denials.retain(|denial| matches!(denial.kind, DenialKind::Host | DenialKind::Port));
        }
        denials
    }

    /// Returns a line for each denial that is worth showing, to end the job's log with.
    pub fn log_lines(&self) -> String {
        let mut text = String::new();
        for denial in self.worth_showing() {
            let one = [denial];
            text += &format!("\n[orc: {}; {}]", describe_denials(&one), allow_hint(&one));
        }
        if !text.is_empty() {
            text.push('\n');
        }
        text
    }
}

/// A denial that orc has recorded, with the way to allow it.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct DenialRecord {
    #[serde(flatten)]
    pub denial: Denial,
    /// The key of `orc.toml` that allows it.
    pub setting: String,
    /// The command with which a person allows it.
    pub command: String,
    /// The command, hook or agent that was refused it last.
    pub job: String,
    pub task: Option<TaskId>,
    /// Whether a task waits for it to be allowed.
    pub blocks: bool,
}

impl DenialRecord {
    pub fn new(denial: Denial, job: String, task: Option<TaskId>) -> Self {
        Self {
            setting: denial.setting(),
            command: denial.command(),
            denial,
            job,
            task,
            blocks: false,
        }
    }
}
