//! A flow's pull requests as last seen, and the feedback on them that has become tasks.

use orc_model::error::Result;
use orc_model::names::{Branch, FlowId, Oid, RepoName, TaskId};
use orc_model::readiness::{PullState, Readiness};
use orc_model::records::EventKind;
use rusqlite::params;
use schemars::JsonSchema;
use serde::Serialize;

use crate::row::{Columns, json};
use crate::{Db, Move};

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
    #[serde(skip)]
    pub layer: Option<String>,
    #[serde(skip)]
    pub commits: Vec<Oid>,
    #[serde(skip)]
    pub source: Oid,
}

impl LinkedPull {
    pub fn label(&self) -> String {
        format!("{}#{}", self.repo, self.number)
    }
}

#[derive(Clone, Debug)]
pub struct Feedback {
    pub repo: RepoName,
    /// A comment's id, or what names one failure of a job.
    pub key: String,
    pub pull: u32,
    pub task: TaskId,
    pub owes_reply: bool,
}

impl Db<'_> {
    /// In the order in which they merge.
    pub fn pulls(&self, flow: &FlowId) -> Result<Vec<LinkedPull>> {
        let sql = "SELECT pulls.* FROM pulls JOIN flow_repos USING (flow, repo) WHERE flow = ? ORDER BY flow_repos.position, pulls.position";
        self.all(sql, [flow.as_str()], |row| {
            Ok(LinkedPull {
                repo: row.name("repo")?,
                number: row.get("number")?,
                url: row.get("url")?,
                branch: row.name("branch")?,
                base: row.name("base")?,
                stack_position: row.get("position")?,
                head: row.name("head")?,
                state: row.word("state")?,
                draft: row.get("draft")?,
                merged_as: row.maybe("merged_as")?,
                readiness: row.json("readiness")?,
                size_reason: row.get("size_reason")?,
                layer: row.get("layer")?,
                commits: row.json("commits")?,
                source: row.name("source")?,
            })
        })
    }

    /// Records a pull request, in place of any other from the same branch.
    pub fn put_pull(&self, flow: &FlowId, pull: &LinkedPull) -> Result<()> {
        let before = self
            .pulls(flow)?
            .into_iter()
            .find(|known| known.repo == pull.repo && known.branch == pull.branch);
        if before.as_ref() == Some(pull) {
            return Ok(());
        }
        before
            .iter()
            .try_for_each(|before| self.forget_pull(flow, before))?;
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
                json(&pull.commits),
                pull.head.as_str(),
                pull.source.as_str(),
                pull.size_reason,
                pull.state.to_string(),
                pull.draft,
                pull.merged_as.as_ref().map(Oid::as_str),
                json(&pull.readiness)
            ],
        )?;
        if before.is_none_or(|before| {
            (before.number, before.state, &before.head) != (pull.number, pull.state, &pull.head)
        }) {
            self.flow_event(
                flow,
                EventKind::Pull,
                &format!("{} is {} at {}", pull.url, pull.state, pull.head.short()),
            )?;
        }
        self.refresh_phase(flow)
    }

    pub fn forget_pull(&self, flow: &FlowId, pull: &LinkedPull) -> Result<()> {
        let sql = "DELETE FROM pulls WHERE flow = ? AND repo = ? AND number = ?";
        self.execute(sql, params![flow.as_str(), pull.repo.as_str(), pull.number])
            .map(drop)
    }

    /// Has the flow land on `base` in `repo`, because a person has retargeted its pull request there.
    pub fn retarget_part(&self, flow: &FlowId, repo: &RepoName, base: &Branch) -> Result<()> {
        let sql = "UPDATE flow_repos SET base = ? WHERE flow = ? AND repo = ?";
        self.execute(sql, [base.as_str(), flow.as_str(), repo.as_str()])?;
        self.flow_event(
            flow,
            EventKind::Retargeted,
            &format!("`{repo}` now lands on `{base}`"),
        )
    }

    /// Completes the journal's entry for a merge, whose commit only the forge could know.
    pub fn merge_made(&self, step: &Move, commit: &Oid) -> Result<()> {
        self.execute(
            "UPDATE moves SET state = 'made', new = ? WHERE id = ?",
            params![commit.as_str(), step.id],
        )?;
        self.execute(
            "UPDATE cargo SET commit_id = ? WHERE move = ?",
            params![commit.as_str(), step.id],
        )
        .map(drop)
    }

    pub fn feedback(&self, flow: &FlowId) -> Result<Vec<Feedback>> {
        self.all(
            "SELECT * FROM feedback WHERE flow = ? ORDER BY rowid",
            [flow.as_str()],
            |row| {
                let (repo, task) = (row.name("repo")?, row.name("task")?);
                Ok(Feedback {
                    repo,
                    key: row.get("key")?,
                    pull: row.get("pull")?,
                    task,
                    owes_reply: row.get("owes_reply")?,
                })
            },
        )
    }

    pub fn put_feedback(&self, flow: &FlowId, feedback: &Feedback) -> Result<()> {
        let Feedback {
            repo,
            key,
            pull,
            task,
            owes_reply,
        } = feedback;
        let values = params![
            flow.as_str(),
            repo.as_str(),
            key,
            pull,
            task.as_str(),
            owes_reply
        ];
        self.execute("REPLACE INTO feedback VALUES (?, ?, ?, ?, ?, ?)", values)
            .map(drop)
    }
}
