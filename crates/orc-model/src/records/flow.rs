//! A flow, which is one change on a branch in each of its repos.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Serialize, Serializer};
use strum::{Display, EnumString};

use crate::names::{Branch, FlowId, Oid, Owner, RepoName};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema, Display, EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum FlowStatus {
    InProgress,
    PartlyLanded,
    Completed,
    Abandoned,
}

/// The phases of a flow, with the numbers that `orc.json` gives them.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    JsonSchema,
    Display,
    EnumString,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Phase {
    #[default]
    Triage = 1,
    Rfc = 2,
    Plan = 3,
    Start = 4,
    Implement = 5,
    Qa = 6,
    Ship = 7,
    Address = 8,
    Cleanup = 9,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Flow {
    pub id: FlowId,
    pub branch: Branch,
    pub status: FlowStatus,
    pub phase: Phase,
    /// In merge order.
    #[serde(rename = "repos", serialize_with = "repo_names")]
    #[schemars(with = "Vec<RepoName>")]
    pub parts: Vec<Part>,
    pub title: Option<String>,
    /// The SHA-256 of the cross-repo contract, as it was frozen.
    pub contract_hash: Option<String>,
    pub created_at: String,
    pub updated_at: String,
    /// What was added to the requested branch name because that was taken.
    #[serde(skip)]
    pub suffix: Option<String>,
    /// The name of its folders under `.orc`.
    #[serde(skip)]
    pub folder: String,
    /// The process that is still creating its branches and worktrees, if any.
    #[serde(skip)]
    pub starter: Option<Owner>,
    #[serde(skip)]
    pub context: String,
    #[serde(skip)]
    pub contract: Option<String>,
}

fn repo_names<S: Serializer>(parts: &[Part], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(parts.iter().map(|part| &part.repo))
}

impl Flow {
    /// Returns whether the flow has neither landed in full nor been abandoned.
    pub fn is_live(&self) -> bool {
        matches!(
            self.status,
            FlowStatus::InProgress | FlowStatus::PartlyLanded
        )
    }

    pub fn part(&self, repo: &RepoName) -> Option<&Part> {
        self.parts.iter().find(|part| part.repo == *repo)
    }

    /// Returns whether the flow still has a branch and a worktree in some repo.
    pub fn has_uncleaned_parts(&self) -> bool {
        self.parts.iter().any(|part| !part.cleaned)
    }

    /// Returns the parts whose branch and worktree have not been cleaned up.
    pub fn remaining_parts(&self) -> impl Iterator<Item = &Part> {
        self.parts.iter().filter(|part| !part.cleaned)
    }
}

/// A flow's branch and worktree in one of its repos.
#[derive(Clone, Debug)]
pub struct Part {
    pub repo: RepoName,
    pub branch: Branch,
    pub base: Branch,
    /// The path of the worktree, relative to the root of the workspace.
    pub worktree: PathBuf,
    /// The commit that the branch was created at.
    pub start: Oid,
    /// The tip that the branch had before the flow, if it existed then.
    pub adopted: Option<Oid>,
    /// The head of the branch when it last landed.
    pub landed: Option<Oid>,
    /// Whether what had landed has been taken off the base again.
    pub reverted: bool,
    /// Whether the branch and the worktree have been removed.
    pub cleaned: bool,
}
