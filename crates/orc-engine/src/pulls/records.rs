//! Reads and builds orc's records of pull requests.

use orc_forge::Pull;
use orc_model::error::Result;
use orc_model::names::RepoName;
use orc_model::readiness::Readiness;
use orc_model::records::Flow;
use orc_store::{LinkedPull, Store};

use crate::workspace::Workspace;

/// Returns whether the flow has a pull request, in the store or listed in the registry.
pub fn has_pulls(ws: &Workspace, flow: &Flow) -> Result<bool> {
    Ok(!ws.store.read(|db| db.pulls(&flow.id))?.is_empty()
        || !crate::views::listed_pulls(ws, flow)?.is_empty())
}

/// Returns every pull request that the flow has had in `repo`, bottom first.
pub(super) fn pulls_in(store: &Store, flow: &Flow, repo: &RepoName) -> Result<Vec<LinkedPull>> {
    let mut pulls = store.read(|db| db.pulls(&flow.id))?;
    pulls.retain(|pull| pull.repo == *repo);
    Ok(pulls)
}

/// Returns whether `pulls`, which are those of one repo, form a stack.
pub(super) fn is_stack(pulls: &[LinkedPull]) -> bool {
    pulls.iter().any(|pull| pull.stack_position.is_some())
}

/// Returns the number in a pull request's URL.
pub fn number_in(url: &str) -> Option<u32> {
    let segments: Vec<&str> = url.split(['/', '#', '?']).collect();
    // The last match counts, because an owner or a repo may be called `pull` too.
    let pair = segments
        .windows(2)
        .rfind(|pair| matches!(pair[0], "pull" | "pulls"))?;
    pair[1].parse().ok()
}

/// Returns the record of a pull request of which orc knows only what the forge says.
pub(super) fn new_record(repo: &RepoName, pull: &Pull) -> LinkedPull {
    LinkedPull {
        repo: repo.clone(),
        number: pull.number,
        url: pull.url.clone(),
        branch: pull.head_branch.clone(),
        base: pull.base.clone(),
        stack_position: None,
        head: pull.head.clone(),
        state: pull.state,
        draft: pull.draft,
        merged_as: pull.merged_as.clone(),
        readiness: Readiness::default(),
        size_reason: None,
        layer: None,
        commits: Vec::new(),
        source: pull.head.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::number_in;

    #[test]
    fn finds_the_number_in_a_url() {
        assert_eq!(
            number_in("https://example.com/o/r/pull/12/files#x"),
            Some(12)
        );
        assert_eq!(
            number_in("https://example.com/pull/7/pulls/3?tab=1"),
            Some(3)
        );
        assert_eq!(number_in("https://example.com/o/r/issues/12"), None);
    }
}
