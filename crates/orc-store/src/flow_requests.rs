//! What a flow was asked to do, so that it can be resumed. The table is called `courses`.

use std::path::PathBuf;

use orc_model::error::Result;
use orc_model::names::{Branch, FlowId, RepoName, TaskId};
use orc_model::records::Phase;
use rusqlite::Row;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

use crate::row::{Columns, to_json};
use crate::{Db, now};

/// The command that asked for a flow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Purpose {
    Flow,
    Plan,
    Debug,
    FanOut,
}

/// How far a flow is to be taken.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Until {
    Verified,
    Shipped,
    Landed,
}

/// A request for a flow. It is stored as JSON, so the names of its fields must not change.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FlowRequest {
    pub id: FlowId,
    pub purpose: Purpose,
    pub branch: Branch,
    pub repos: Vec<RepoName>,
    /// The repos as they were chosen, before a plan or a diagnosis narrowed them.
    #[serde(default)]
    pub chosen: Vec<RepoName>,
    /// The goal, the symptom or the prompt.
    pub goal: String,
    /// The shell command of a fan-out.
    pub exec: Option<String>,
    /// The plan that the user gave; for `orc plan`, where the accepted one goes.
    pub plan_file: Option<PathBuf>,
    pub until: Until,
    /// The first phase that is not finished. It has its own column, as any command may move it.
    #[serde(skip)]
    pub checkpoint: Phase,
    pub wants_rfc: bool,
    pub rfc: Option<String>,
    pub plan: Option<String>,
    pub diagnosis: Option<String>,
    /// The tasks that record the agents that ran before the flow started, such as its planner.
    pub consulted: Vec<TaskId>,
    pub created_at: String,
}

fn read_request(row: &Row) -> rusqlite::Result<FlowRequest> {
    Ok(FlowRequest {
        checkpoint: row.parsed("checkpoint")?,
        ..row.json("state")?
    })
}

impl Db<'_> {
    /// Stores a request. One that is stored already keeps its checkpoint.
    pub fn put_flow_request(&self, request: &FlowRequest) -> Result<()> {
        let sql = "INSERT INTO courses VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET state = ?3";
        let checkpoint = request.checkpoint.to_string();
        self.execute(sql, [request.id.as_str(), &checkpoint, &to_json(request)])
    }

    pub fn flow_request(&self, id: &FlowId) -> Result<Option<FlowRequest>> {
        let sql = "SELECT * FROM courses WHERE id = ?";
        self.one(sql, [id.as_str()], read_request)
    }

    /// Returns the requests whose flows have not started, oldest first.
    pub fn drafts(&self) -> Result<Vec<FlowRequest>> {
        let sql = "SELECT * FROM courses
                   WHERE id NOT IN (SELECT id FROM flows WHERE starter IS NULL) ORDER BY rowid";
        self.all(sql, [], read_request)
    }

    pub fn drop_flow_request(&self, id: &FlowId) -> Result<()> {
        self.execute("DELETE FROM courses WHERE id = ?", [id.as_str()])
    }

    /// Moves the request's `consulted` tasks into its flow, so that their cost counts there.
    pub fn adopt_consulted(&self, request: &FlowRequest) -> Result<()> {
        let sql = "UPDATE tasks SET flow = ?, updated_at = ?
                   WHERE id IN (SELECT value FROM json_each(?))";
        let tasks = to_json(&request.consulted);
        self.execute(sql, [request.id.as_str(), &now(), &tasks])
    }
}
