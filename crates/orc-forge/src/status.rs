//! Commit statuses, which GitHub and Gitea write in the same way.

use orc_model::error::Result;
use orc_model::readiness::{Check, CheckState};
use serde::Serialize;

use crate::http::Response;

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
            CheckState::Cancelled => "error",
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
        required: true,
        ..Check::new(name, CheckState::Pending)
    }
}

/// Returns whether the forge has taken a new status, or `false` if the token may not set one.
pub fn was_accepted(response: &Response) -> Result<bool> {
    // Someone who works from a fork may only read the repo, and GitHub answers them with 404.
    if matches!(response.status, 403 | 404) {
        return Ok(false);
    }
    response.require_success()?;
    Ok(true)
}

/// Returns the link to a check's page. Forges send an empty string when there is none.
pub fn check_url(url: String) -> Option<String> {
    if url.is_empty() { None } else { Some(url) }
}
