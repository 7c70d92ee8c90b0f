//! The trees that MCP clients work in.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;
use strum::{Display, EnumString};

use crate::config::Autonomy;
use crate::names::{Branch, Oid, RepoName, TaskId, WorktreeId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema, Display, EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum WorktreeStatus {
    Active,
    // The work is on a flow's branch, and the base does not have it yet.
    OnBranch,
    Merged,
    Rejected,
    Cleaned,
}

/// An MCP client's tree.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Worktree {
    pub id: WorktreeId,
    pub path: PathBuf,
    /// In the tree's private git directory.
    pub branch: Branch,
    pub status: WorktreeStatus,
    pub created_at: String,
    pub repo: RepoName,
    /// The reference that the client gave.
    pub task_id: Option<String>,
    /// The task that its work belongs to.
    pub task: TaskId,
    pub base: Oid,
    #[serde(skip)]
    pub autonomy: Autonomy,
    /// Whether the task was created for this worktree.
    #[serde(skip)]
    pub owns_task: bool,
    #[serde(skip)]
    pub slot: PathBuf,
}
