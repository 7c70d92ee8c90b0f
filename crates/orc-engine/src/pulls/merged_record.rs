//! Corrects the record of a merged pull request, so that it claims only what has reached the base.
//!
//! Cleanup deletes what a record says has landed, so a record that claimed more would lose work.

use orc_forge::Pull;
use orc_git::Repo;
use orc_model::error::Result;
use orc_model::readiness::PullState;
use orc_model::records::Flow;
use orc_store::LinkedPull;
use orc_sys::process::Cancel;

use super::folded::{has_landed, layer_below};

/// Makes `record` claim no more than the merge of `pull` brought to the base. `lower` are the
/// records of the pull requests that come before it.
///
/// A pull request counts as closed if it was merged into a branch that will never take it to the
/// base: another branch altogether, or a layer that had merged already.
pub fn limit_to_what_merged(
    repo: &Repo,
    flow: &Flow,
    record: &mut LinkedPull,
    pull: &Pull,
    lower: &[LinkedPull],
    cancel: &Cancel,
) -> Result<()> {
    if let Some(below) = layer_below(record, lower) {
        // This runs again when that layer merges.
        if below.state != PullState::Merged {
            return Ok(());
        }
        if !was_merged_with(repo, below, record, pull, cancel)? {
            record.state = PullState::Closed;
            return Ok(());
        }
        if !has_landed(below, lower) {
            return Ok(());
        }
        record.merged_as.clone_from(&below.merged_as);
    } else if let Some(part) = flow.part(&record.repo)
        && part.base != pull.base
    {
        record.state = PullState::Closed;
        return Ok(());
    }
    if pull.head != record.head {
        forget_unmerged_commits(repo, record, pull, cancel)?;
    }
    Ok(())
}

/// Returns whether the layer `below` had `pull` in it when it merged, perhaps after a rebase.
fn was_merged_with(
    repo: &Repo,
    below: &LinkedPull,
    record: &LinkedPull,
    pull: &Pull,
    cancel: &Cancel,
) -> Result<bool> {
    let Some(head_below) = repo.pull_head(below.number, cancel)? else {
        return Ok(false);
    };
    let merge = pull.merged_as.as_ref().unwrap_or(&pull.head);
    if repo.has_in_history(&head_below, merge)? {
        return Ok(true);
    }
    Ok(repo.unlanded(&record.head, &head_below)?.is_empty())
}

/// Removes from `record` the commits that were no longer in the pull request when it merged.
fn forget_unmerged_commits(
    repo: &Repo,
    record: &mut LinkedPull,
    pull: &Pull,
    cancel: &Cancel,
) -> Result<()> {
    let merged_head = repo
        .pull_head(record.number, cancel)?
        .unwrap_or_else(|| pull.head.clone());
    let unmerged = repo.unlanded(&record.head, &merged_head)?;
    if unmerged.is_empty() {
        return Ok(());
    }
    let mut merged = Vec::new();
    for commit in &record.commits {
        // A commit that cannot be read is not claimed as merged.
        let Ok(message) = repo.message(commit) else {
            continue;
        };
        // A layer's commits are copies of the flow's with other ids, so they are matched by
        // subject.
        let subject = message.lines().next();
        let is_unmerged = unmerged.iter().any(|(_, other)| subject == Some(other));
        if !is_unmerged {
            merged.push(commit.clone());
        }
    }
    record.commits = merged;
    record.source = merged_head;
    Ok(())
}
