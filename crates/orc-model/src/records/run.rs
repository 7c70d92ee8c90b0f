//! The record of a run: when it started, and why it has ended.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

use crate::error::{Code, Error, Kind};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema, Display, EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum RunState {
    Running,
    /// Nothing more could happen without a person.
    Finished,
    /// Ctrl-C or another signal ended it.
    Interrupted,
    /// The budget was used up.
    Budget,
    /// It could not go on until a person acts, as when the agent's login is refused.
    Stopped,
    /// An error ended it.
    Failed,
    /// Its process ended without recording why.
    Died,
}

impl RunState {
    /// Returns the state of a run that `error` has ended.
    pub fn after(error: &Error) -> Self {
        match (error.code, error.kind) {
            (Code::Interrupted, _) => Self::Interrupted,
            (Code::Budget, _) => Self::Budget,
            (_, Kind::Failed) => Self::Failed,
            (_, Kind::Usage | Kind::NeedsPerson) => Self::Stopped,
        }
    }
}

/// The work of one orc process on the tasks.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Run {
    pub state: RunState,
    /// Whether it was started with `--watch`.
    pub watch: bool,
    /// The id of its process.
    pub pid: u32,
    pub started_at: String,
    /// Null while it runs. For a run that has died, this is when orc noticed.
    pub ended_at: Option<String>,
    /// What it waits for, while it is going on and its agent cannot be used.
    pub pause: Option<Pause>,
    /// The error that stopped it, if one did.
    pub error: Option<RunError>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Pause {
    pub until: String,
    pub why: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct RunError {
    pub code: String,
    pub message: String,
    pub hint: Option<String>,
}

impl From<&Error> for RunError {
    fn from(error: &Error) -> Self {
        Self {
            code: error.code.to_string(),
            message: error.message.clone(),
            hint: error.hint.clone(),
        }
    }
}
