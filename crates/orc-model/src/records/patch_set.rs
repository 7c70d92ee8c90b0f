//! The work that agents and clients have produced, and the decisions on it.

use serde::Serialize;

use super::{CheckResult, Task};
use crate::commit_message::{PATCH_SET_TRAILER, TASK_TRAILER};
use crate::evidence::Evidence;
use crate::names::{AttemptId, DecisionId, FlowId, Oid, PatchSetId, RepoName, SavedId, TaskId};
use crate::policy::Verdict;
use crate::submission::Submission;
use crate::task_message::TaskMessage;
use crate::worker_commits::WorkerCommit;

/// One version of a change: the difference from `base` to `head`.
#[derive(Clone, Debug, Serialize)]
pub struct PatchSet {
    pub id: PatchSetId,
    pub task: Option<TaskId>,
    pub flow: Option<FlowId>,
    pub attempt: Option<AttemptId>,
    pub repo: RepoName,
    pub base: Oid,
    pub head: Oid,
    pub files: Vec<String>,
    pub summary: String,
    pub checks: Vec<CheckResult>,
    /// It is `None` until checks have run.
    pub evidence: Option<Evidence>,
    pub created_at: String,
    /// What the user's commits say, if the user has submitted it.
    #[serde(skip)]
    pub submission: Option<Submission>,
    /// The commits that were made for it and for the task's earlier work, oldest first.
    #[serde(skip)]
    pub commits: Vec<WorkerCommit>,
    /// What its worker's result marker says that it changes. It is `None` if no worker made it.
    #[serde(skip)]
    pub artifact: Option<String>,
}

impl PatchSet {
    /// Returns the commits whose messages it lands with, whether workers or the user made them.
    pub fn all_commits(&self) -> Vec<WorkerCommit> {
        match &self.submission {
            Some(submission) => submission.commits(),
            None => self.commits.clone(),
        }
    }

    /// Returns the message of the commit that lands it for `task`.
    pub fn commit_message(&self, task: &Task) -> String {
        let trailers = [
            (TASK_TRAILER, task.id.as_str()),
            (PATCH_SET_TRAILER, self.id.as_str()),
        ];
        if let Some(submission) = &self.submission {
            return submission.commit_message(&task.title, &trailers);
        }
        // An MCP client writes its summary for the commit. That of a worker is a report to orc.
        let summary = match self.artifact {
            Some(_) => "",
            None => &self.summary,
        };
        let message = TaskMessage {
            title: &task.title,
            commits: &self.commits,
            fallback_body: self.artifact.as_deref().unwrap_or_default(),
            summary,
            trailers: &trailers,
        };
        message.render()
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Decision {
    pub id: DecisionId,
    pub patch_set: PatchSetId,
    #[serde(rename = "decision")]
    pub verdict: Verdict,
    pub author: String,
    pub by_person: bool,
    pub why: String,
    pub at: String,
}

/// Work that has not landed, kept under a ref for `orc restore`.
#[derive(Clone, Debug, Serialize)]
pub struct Saved {
    pub id: SavedId,
    pub repo: RepoName,
    #[serde(rename = "ref")]
    pub git_ref: String,
    pub commit: Oid,
    pub task: Option<TaskId>,
    pub flow: Option<FlowId>,
    pub reason: String,
    /// Whether its commit has files that git ignores.
    #[serde(skip)]
    pub has_ignored_files: bool,
    pub at: String,
}
