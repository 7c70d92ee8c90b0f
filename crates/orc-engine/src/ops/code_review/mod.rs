//! Has a read-only agent review a flow, or a set of pull requests, as one change.

mod change;
mod post;

use orc_exec::agent::Agent;
use orc_model::error::{Code, Error, Result};
use orc_model::marker::Marker;
use orc_model::pull_feedback::{self, Finding};
use orc_model::roles::Role;
use orc_sys::progress::Watch;
use serde::Serialize;

use self::change::{Change, RepoChange};
use crate::agents::{Answer, Consultation};
use crate::pulls::Forges;
use crate::workspace::{RepoChoice, Workspace};

#[derive(Serialize)]
pub struct Review<'a> {
    pub summary: String,
    pub findings: Vec<Finding>,
    /// The URLs of the pull requests that the review can be posted on.
    pub pulls: Vec<String>,
    #[serde(skip)]
    repos: Vec<RepoChange<'a>>,
}

/// Reviews what `names` names: one flow, or pull requests written as URLs, `repo#12` or `#12`.
/// With no name, it reviews the current flow.
pub fn review<'a>(
    ws: &'a Workspace,
    names: &[String],
    repos: &RepoChoice,
    agent: Option<&str>,
    watch: Watch,
) -> Result<Review<'a>> {
    crate::agents::refuse_idle(ws, ws.config.run.autonomy)?;
    let agent_name = agent.unwrap_or(ws.config.reviewer());
    Agent::installed(&ws.config, ws.host(), ws.root(), agent_name)?;

    let change = change::resolve(ws, names, repos, watch)?;
    if change.repos.is_empty() {
        return Err(Error::usage(Code::NoChange, "there is no change to review"));
    }
    let title = match &change.flow {
        Some(flow) => flow
            .title
            .clone()
            .unwrap_or_else(|| flow.branch.to_string()),
        None => names.join(", "),
    };
    let (summary, findings) = ask_reviewer(ws, agent, &title, &change, watch)?;
    let pulls = change.repos.iter().flat_map(|repo| &repo.pulls);
    Ok(Review {
        summary,
        findings,
        pulls: pulls.map(|entry| entry.pull.url.clone()).collect(),
        repos: change.repos,
    })
}

/// Runs the reviewer, and returns its summary and findings.
fn ask_reviewer(
    ws: &Workspace,
    agent: Option<&str>,
    title: &str,
    change: &Change,
    watch: Watch,
) -> Result<(String, Vec<Finding>)> {
    let mut diffs = Vec::new();
    let mut trees = Vec::new();
    for part in &change.repos {
        diffs.push((&part.repo.name, part.diff()?));
        trees.push((part.repo, part.head.clone()));
    }
    let flow = change.flow.as_ref();
    let contract = flow.and_then(|flow| flow.contract.as_deref());
    let consultation = Consultation {
        role: Role::Reviewer,
        agent,
        title: &format!("Review {title}"),
        flow,
        trees: &trees,
        prompt: &|instructions, _| {
            pull_feedback::review_prompt(title, instructions, contract, &diffs)
        },
        services: None,
        evidence: None,
    };
    let read_findings = |answer: Answer| {
        let marker = Marker::Ok {
            artifact: answer.artifact,
            notes: answer.notes,
            changed_tests: None,
        };
        pull_feedback::findings(&Ok(marker))
            .ok_or_else(|| "the reviewer gave no list of findings".into())
    };
    consultation.run(ws, watch, read_findings, |_, _, _| Ok(()))
}

impl Review<'_> {
    /// Posts one review on each pull request, unless the same review is there already.
    pub fn post(&self, ws: &Workspace, watch: Watch) -> Result<()> {
        let forges = Forges::new(ws, watch.cancel);
        for draft in post::drafts(&self.repos, &self.summary, &self.findings) {
            draft.post_once(ws, &forges)?;
        }
        Ok(())
    }
}
