//! Posts a commit status on each pull request that says whether it is its turn to merge.

use std::sync::atomic::Ordering;

use orc_model::error::Result;
use orc_model::readiness::{CheckState, PullState};
use orc_model::records::Flow;
use orc_store::LinkedPull;

use super::forges::Forges;

/// The commit status that holds people to the merge order, where branch protection requires it.
pub const ORDER_STATUS: &str = "orc/merge-order";

impl Forges<'_> {
    /// Sets each open pull request's status, which is pending until all before it have merged.
    ///
    /// It leaves out a repo in which the token may not set statuses, as when working from a fork.
    pub fn post_order_statuses(&self, flow: &Flow) -> Result<()> {
        let mut pulls = self.ws.store.read(|db| db.pulls(&flow.id))?;
        // A closed one has not merged either. It counts until its repo is dropped from the flow.
        pulls.retain(|pull| {
            pull.state != PullState::Closed
                || flow.remaining_parts().any(|part| part.repo == pull.repo)
        });
        for (index, pull) in pulls.iter().enumerate() {
            if pull.state != PullState::Open {
                continue;
            }
            let (state, description) = status_after(&pulls[..index]);
            // A forge keeps only so many statuses for a commit, so none is posted twice.
            // A required status that nobody has set is listed as pending, but has no description.
            let checks = &pull.readiness.checks;
            let is_posted = checks.iter().any(|check| {
                check.name == ORDER_STATUS && check.state == state && !check.details.is_empty()
            });
            let connection = self.of(&pull.repo)?;
            if is_posted || connection.refuses_statuses.load(Ordering::Relaxed) {
                continue;
            }
            let forge = &connection.forge;
            if !forge.set_status(&pull.head, ORDER_STATUS, state, &description)? {
                connection.refuses_statuses.store(true, Ordering::Relaxed);
            }
        }
        Ok(())
    }
}

/// Returns the state and the description of the status for a pull request that has to merge after
/// the `earlier` ones.
fn status_after(earlier: &[LinkedPull]) -> (CheckState, String) {
    match earlier.iter().find(|pull| pull.state != PullState::Merged) {
        Some(unmerged) => (
            CheckState::Pending,
            format!("Merges after {}", unmerged.label()),
        ),
        None => (
            CheckState::Passed,
            "Nothing has to merge before this".into(),
        ),
    }
}
