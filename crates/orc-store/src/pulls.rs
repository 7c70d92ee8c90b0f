//! A flow's pull requests as last seen, and the feedback on them that has become tasks.

use orc_model::error::Result;
use orc_model::names::{Branch, FlowId, Oid, RepoName, TaskId};
use orc_model::readiness::{PullState, Readiness};
use orc_model::records::EventKind;
use rusqlite::{Row, params};
use schemars::JsonSchema;
use serde::Serialize;

use crate::Db;
use crate::row::{Columns, to_json};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct LinkedPull {
    pub repo: RepoName,
    pub number: u32,
    pub url: String,
    pub branch: Branch,
    pub base: Branch,
    pub stack_position: Option<u32>,
    pub head: Oid,
    pub state: PullState,
    pub draft: bool,
    pub merged_as: Option<Oid>,
    #[serde(flatten)]
    pub readiness: Readiness,
    pub size_reason: Option<String>,
    /// In a stack, the slice or the task that it is for.
    #[serde(skip)]
    pub layer: Option<String>,
    /// In a stack, the commits of the flow that it holds.
    #[serde(skip)]
    pub commits: Vec<Oid>,
    /// The head of the flow's branch that `head` was made from.
    #[serde(skip)]
    pub source: Oid,
}

impl LinkedPull {
    /// Returns its short name, as in `api#12`.
    pub fn label(&self) -> String {
        format!("{}#{}", self.repo, self.number)
    }
}

/// A comment or a failed CI job that has become a task.
#[derive(Clone, Debug)]
pub struct Feedback {
    pub repo: RepoName,
    /// A comment's id, or what names one failure of a job.
    pub key: String,
    pub pull: u32,
    pub task: TaskId,
    pub owes_reply: bool,
}

fn read_pull(row: &Row) -> rusqlite::Result<LinkedPull> {
    Ok(LinkedPull {
        repo: row.text("repo")?,
        number: row.get("number")?,
        url: row.get("url")?,
        branch: row.text("branch")?,
        base: row.text("base")?,
        stack_position: row.get("position")?,
        head: row.text("head")?,
        state: row.parsed("state")?,
        draft: row.get("draft")?,
        merged_as: row.optional_text("merged_as")?,
        readiness: row.json("readiness")?,
        size_reason: row.get("size_reason")?,
        layer: row.get("layer")?,
        commits: row.json("commits")?,
        source: row.text("source")?,
    })
}

fn read_feedback(row: &Row) -> rusqlite::Result<Feedback> {
    Ok(Feedback {
        repo: row.text("repo")?,
        key: row.get("key")?,
        pull: row.get("pull")?,
        task: row.text("task")?,
        owes_reply: row.get("owes_reply")?,
    })
}

/// Returns whether a change to a pull request belongs in the flow's history.
fn deserves_event(before: &LinkedPull, after: &LinkedPull) -> bool {
    before.number != after.number || before.state != after.state || before.head != after.head
}

impl Db<'_> {
    /// Returns the flow's pull requests, in the order in which they merge.
    pub fn pulls(&self, flow: &FlowId) -> Result<Vec<LinkedPull>> {
        let sql = "SELECT pulls.* FROM pulls JOIN flow_repos USING (flow, repo)
                   WHERE flow = ? ORDER BY flow_repos.position, pulls.position";
        self.all(sql, [flow.as_str()], read_pull)
    }

    /// Records a pull request, in place of any other from the same branch.
    ///
    /// A new number, state or head is recorded as an event, and the flow's phase is updated.
    pub fn put_pull(&self, flow: &FlowId, pull: &LinkedPull) -> Result<()> {
        let known = self.pulls(flow)?;
        let before = known
            .iter()
            .find(|known| known.repo == pull.repo && known.branch == pull.branch);
        if let Some(before) = before {
            if before == pull {
                return Ok(());
            }
            self.forget_pull(flow, before)?;
        }
        self.insert_pull(flow, pull)?;
        if before.is_none_or(|before| deserves_event(before, pull)) {
            let message = format!("{} is {} at {}", pull.url, pull.state, pull.head.short());
            self.flow_event(flow, EventKind::Pull, &message)?;
        }
        self.refresh_phase(flow)
    }

    /// Writes the row of a pull request, without the event and the new phase that
    /// [`put_pull`](Self::put_pull) adds.
    fn insert_pull(&self, flow: &FlowId, pull: &LinkedPull) -> Result<()> {
        self.execute(
            "REPLACE INTO pulls VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                flow.as_str(),
                pull.repo.as_str(),
                pull.number,
                pull.url,
                pull.branch.as_str(),
                pull.base.as_str(),
                pull.stack_position,
                pull.layer,
                to_json(&pull.commits),
                pull.head.as_str(),
                pull.source.as_str(),
                pull.size_reason,
                pull.state.to_string(),
                pull.draft,
                pull.merged_as.as_ref().map(Oid::as_str),
                to_json(&pull.readiness)
            ],
        )
    }

    pub fn forget_pull(&self, flow: &FlowId, pull: &LinkedPull) -> Result<()> {
        let sql = "DELETE FROM pulls WHERE flow = ? AND repo = ? AND number = ?";
        self.execute(sql, params![flow.as_str(), pull.repo.as_str(), pull.number])
    }

    /// Returns the feedback on the flow that has become tasks, oldest first.
    pub fn feedback(&self, flow: &FlowId) -> Result<Vec<Feedback>> {
        let sql = "SELECT * FROM feedback WHERE flow = ? ORDER BY rowid";
        self.all(sql, [flow.as_str()], read_feedback)
    }

    /// Records which task a piece of feedback has become and whether it is still owed a reply, in
    /// place of any earlier record of it.
    pub fn put_feedback(&self, flow: &FlowId, feedback: &Feedback) -> Result<()> {
        self.execute(
            "REPLACE INTO feedback VALUES (?, ?, ?, ?, ?, ?)",
            params![
                flow.as_str(),
                feedback.repo.as_str(),
                feedback.key,
                feedback.pull,
                feedback.task.as_str(),
                feedback.owes_reply
            ],
        )
    }
}
