//! Commit statuses, which GitHub and Gitea write in the same way.

use orc_model::readiness::{Check, CheckState};
use serde::Serialize;

/// The body of a request that sets a commit status.
#[derive(Serialize)]
pub struct NewStatus<'a> {
    context: &'a str,
    state: &'static str,
    description: &'a str,
}

impl<'a> NewStatus<'a> {
    pub fn new(name: &'a str, state: CheckState, description: &'a str) -> Self {
        let state = match state {
            CheckState::Pending => "pending",
            CheckState::Passed => "success",
            CheckState::Failed => "failure",
        };
        Self {
            context: name,
            state,
            description,
        }
    }
}

/// Returns the entry for a check that the base requires, but that has not reported yet.
pub fn unreported_check(name: String) -> Check {
    Check {
        name,
        state: CheckState::Pending,
        url: None,
        details: String::new(),
    }
}

/// Returns the link to a check's page. Forges send an empty string when there is none.
pub fn check_url(url: String) -> Option<String> {
    if url.is_empty() { None } else { Some(url) }
}
