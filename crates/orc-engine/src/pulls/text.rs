//! The parts of a pull request's body that orc writes.

use orc_model::commit_message::subject;
use orc_model::error::Result;
use orc_model::names::RepoName;
use orc_model::pull_request::{is_template, with_block};
use orc_model::records::Flow;

use super::{Layer, Proposal};
use crate::workspace::Workspace;

const LISTED_COMMITS: usize = 100;

pub(super) fn summary(layer: &Layer, size_reason: Option<&str>) -> String {
    let subjects: String = layer
        .commits
        .iter()
        .take(LISTED_COMMITS)
        .map(|(_, title)| format!("\n- {}", subject(title)))
        .collect();
    let trailer = size_reason
        .map(|reason| format!("\n\nSize-budget-override: {reason}"))
        .unwrap_or_default();
    format!("## Changes\n{subjects}{trailer}")
}

/// The summary, and below it the template that the repo's base has.
pub(super) fn first_body(proposal: &Proposal, summary: &str) -> Result<String> {
    let files = proposal.repo.git.entries(&proposal.upstream)?;
    let template = files
        .iter()
        .find(|file| is_template(&file.path.to_string_lossy()));
    let template = template
        .map(|file| proposal.repo.text_of(&file.oid))
        .transpose()?
        .unwrap_or_default();
    Ok(
        format!("{}\n\n{template}", with_block("", "changes", Some(summary)))
            .trim_end()
            .to_owned(),
    )
}

/// The merge order, if the plan gives one.
pub(super) fn merge_order(ws: &Workspace, flow: &Flow) -> Result<Option<Vec<RepoName>>> {
    let repos: Vec<_> = flow.parts.iter().map(|part| part.repo.clone()).collect();
    Ok(ws
        .store
        .read(|db| db.plan_text(&flow.id))?
        .and_then(|text| orc_model::plan::parse(&text, &repos).ok()?.merge_order))
}
