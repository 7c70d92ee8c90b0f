//! Writes orc's parts of a pull request's body.

use orc_model::commit_message::{inert_text, subject, with_closing_references};
use orc_model::error::Result;
use orc_model::evidence::{Evidence, describe_findings};
use orc_model::names::RepoName;
use orc_model::pull_request::{is_template, with_block};
use orc_model::records::Flow;
use orc_model::text::indent;
use orc_store::Store;

use super::proposal::{Layer, Proposal};

const MAX_LISTED_COMMITS: usize = 100;

/// Returns the messages of the layer's commits, one after the other.
pub(super) fn messages(proposal: &Proposal, layer: &Layer) -> Result<String> {
    let mut messages = String::new();
    for commit in layer.commits.iter().take(MAX_LISTED_COMMITS) {
        messages += &inert_text(&proposal.repo.message(&commit.id)?);
        messages.push('\n');
    }
    Ok(messages)
}

/// Returns the list of the layer's commits, with the flow's evidence and the reason for its size if it has those.
///
/// It closes the issues that the commits' `messages` close, since a forge may drop those when it
/// squashes.
pub(super) fn summary(
    layer: &Layer,
    messages: &str,
    evidence: Option<&Evidence>,
    size_reason: Option<&str>,
) -> String {
    let mut text = String::from("## Changes\n");
    for commit in layer.commits.iter().take(MAX_LISTED_COMMITS) {
        text.push_str(&format!("\n- {}", subject(&commit.subject)));
    }
    text = with_closing_references(&text, messages);
    if let Some(evidence) = evidence {
        let findings = describe_findings(&evidence.findings, |_| String::new());
        // As a code block, the names of tests cannot mention anyone or close an issue.
        let block = indent(&format!("{}\n{findings}", evidence.summary));
        text.push_str(&format!("\n\n## Evidence\n\n{block}"));
    }
    if let Some(reason) = size_reason {
        text.push_str(&format!("\n\nSize-budget-override: {reason}"));
    }
    text
}

/// Returns the body of a new pull request: the summary, then the template from the repo's base.
pub(super) fn first_body(proposal: &Proposal, summary: &str) -> Result<String> {
    let files = proposal.repo.git.entries(&proposal.upstream)?;
    let template = match files
        .iter()
        .find(|file| is_template(&file.path.to_string_lossy()))
    {
        Some(file) => proposal.repo.text_of(&file.oid)?,
        None => String::new(),
    };
    let body = format!("{}\n\n{template}", with_block("", "changes", Some(summary)));
    Ok(body.trim_end().to_owned())
}

/// Returns the merge order, if the flow has a valid plan that gives one.
pub(super) fn merge_order(store: &Store, flow: &Flow) -> Result<Option<Vec<RepoName>>> {
    let Some(text) = store.read(|db| db.plan_text(&flow.id))? else {
        return Ok(None);
    };
    let repos: Vec<_> = flow.parts.iter().map(|part| part.repo.clone()).collect();
    let plan = orc_model::plan::parse(&text, &repos).ok();
    Ok(plan.and_then(|plan| plan.merge_order))
}
