//! Courses: what a flow was asked to do, and the phase that it is to be resumed at.

use std::path::PathBuf;

use orc_model::error::Result;
use orc_model::names::{Branch, FlowId, RepoName, TaskId};
use orc_model::records::{EventKind, Phase};
use rusqlite::Row;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

use crate::row::{Columns, json};
use crate::{Db, now};

/// The command that set a course.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Purpose {
    Flow,
    Plan,
    Debug,
    FanOut,
}

/// Where a course ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Until {
    Verified,
    Shipped,
    Landed,
}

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
    /// The first phase that is not finished. It has a column of its own, as any command may move it.
    #[serde(skip)]
    pub checkpoint: Phase,
    pub wants_rfc: bool,
    pub rfc: Option<String>,
    pub plan: Option<String>,
    pub diagnosis: Option<String>,
    /// The records of the agents that worked before the flow started.
    pub consulted: Vec<TaskId>,
    pub created_at: String,
}

fn request(row: &Row) -> rusqlite::Result<FlowRequest> {
    Ok(FlowRequest {
        checkpoint: row.word("checkpoint")?,
        ..row.json("state")?
    })
}

impl Db<'_> {
    /// A course that is known keeps its checkpoint.
    pub fn put_flow_request(&self, request: &FlowRequest) -> Result<()> {
        let sql = "INSERT INTO courses VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET state = ?3";
        self.execute(
            sql,
            [
                request.id.as_str(),
                &request.checkpoint.to_string(),
                &json(request),
            ],
        )
        .map(drop)
    }

    pub fn flow_request(&self, id: &FlowId) -> Result<Option<FlowRequest>> {
        self.one("SELECT * FROM courses WHERE id = ?", [id.as_str()], request)
    }

    /// The courses whose flows have not started, oldest first.
    pub fn drafts(&self) -> Result<Vec<FlowRequest>> {
        let sql = "SELECT * FROM courses WHERE id NOT IN (SELECT id FROM flows WHERE starter IS NULL) ORDER BY rowid";
        self.all(sql, [], request)
    }

    pub fn drop_flow_request(&self, id: &FlowId) -> Result<()> {
        self.execute("DELETE FROM courses WHERE id = ?", [id.as_str()])
            .map(drop)
    }

    /// Records that every phase before `phase` is finished. It does nothing for a flow that has no course.
    pub fn reach(&self, id: &FlowId, phase: Phase) -> Result<()> {
        if self.checkpoint(id)?.is_some_and(|reached| reached < phase) {
            self.set_checkpoint(id, phase)?;
            self.refresh_phase(id)?;
            let now = self.one(
                "SELECT phase FROM flows WHERE id = ?",
                [id.as_str()],
                |row| row.word("phase"),
            )?;
            self.flow_event(id, EventKind::Phase, &now.unwrap_or(phase).to_string())?;
        }
        Ok(())
    }

    pub(super) fn checkpoint(&self, id: &FlowId) -> Result<Option<Phase>> {
        self.one(
            "SELECT checkpoint FROM courses WHERE id = ?",
            [id.as_str()],
            |row| row.word("checkpoint"),
        )
    }

    pub(super) fn has_qa(&self, id: &FlowId) -> Result<bool> {
        Ok(self
            .flow_request(id)?
            .is_some_and(|request| request.purpose != Purpose::FanOut))
    }

    pub(super) fn set_checkpoint(&self, id: &FlowId, phase: Phase) -> Result<()> {
        self.execute(
            "UPDATE courses SET checkpoint = ? WHERE id = ?",
            [&phase.to_string(), id.as_str()],
        )
        .map(drop)
    }

    /// Counts what was spent on the way to a flow as the flow's.
    pub fn adopt_consulted(&self, request: &FlowRequest) -> Result<()> {
        let sql = "UPDATE tasks SET flow = ?, updated_at = ? WHERE id IN (SELECT value FROM json_each(?))";
        self.execute(
            sql,
            [request.id.as_str(), &now(), &json(&request.consulted)],
        )
        .map(drop)
    }

    pub fn set_title(&self, id: &FlowId, title: &str) -> Result<()> {
        self.execute(
            "UPDATE flows SET title = ? WHERE id = ?",
            [title, id.as_str()],
        )
        .map(drop)
    }
}
