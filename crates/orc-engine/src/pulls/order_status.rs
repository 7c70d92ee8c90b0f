//! Posts a commit status on each pull request that says whether it is its turn to merge.

use orc_model::error::Result;
use orc_model::readiness::{CheckState, PullState};
use orc_model::records::Flow;
use orc_store::LinkedPull;

use super::forges::Forges;

/// The commit status that holds people to the merge order, where branch protection requires it.
pub const ORDER_STATUS: &str = "orc/merge-order";

impl Forges<'_> {
    /// Sets each open pull request's status, which is pending until all before it have merged.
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
            let checks = &pull.readiness.checks;
            let is_posted = checks
                .iter()
                .any(|check| check.name == ORDER_STATUS && check.state == state);
            if !is_posted {
                let forge = &self.of(&pull.repo)?.forge;
                forge.set_status(&pull.head, ORDER_STATUS, state, &description)?;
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
