//! Compares a pull request's checks and reviews on Gitea with what its base requires.

use globset::Glob;
use orc_model::error::Result;
use orc_model::readiness::{Check, CheckState, Readiness, Reviews};
use serde::Deserialize;

use super::client::Client;
use super::reviews::{self, Review, ReviewState};
use crate::forge::Pull;
use crate::http::escape;
use crate::status::{check_url, unreported_check};

/// What a branch requires of the pull requests that target it.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Requirements {
    enable_status_check: bool,
    /// Glob patterns, each of which some check must match.
    status_check_contexts: Vec<String>,
    required_approvals: i64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StatusPage {
    statuses: Vec<Status>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    context: String,
    status: String,
    target_url: String,
    description: String,
}

pub fn read(client: &Client, pull: &Pull) -> Result<Readiness> {
    // Only administrators may read the protection rules, but the branch shows their effect.
    let branch = format!("branches/{}", escape(pull.base.as_str()));
    let requirements: Requirements = client.get(&branch)?.decode_if_found()?;

    let path = format!("commits/{}/status", pull.head);
    let statuses = client.list_with(&path, |page: StatusPage| page.statuses)?;
    let mut checks: Vec<_> = statuses.into_iter().map(Status::into_check).collect();
    for pattern in requirements.check_patterns() {
        if !any_check_matches(&checks, pattern) {
            checks.push(unreported_check(pattern.to_owned()));
        }
    }
    checks.sort_by(|a, b| a.name.cmp(&b.name));

    let reviews = reviews::list(client, pull.number)?;
    Ok(Readiness {
        checks,
        reviews: summarize_reviews(&reviews, requirements.required_approvals),
    })
}

impl Requirements {
    /// Returns the patterns that each need a check whose name matches.
    fn check_patterns(&self) -> Vec<&str> {
        if !self.enable_status_check {
            return Vec::new();
        }
        if self.status_check_contexts.is_empty() {
            // A rule that names no check is met by any one check.
            return vec!["*"];
        }
        self.status_check_contexts
            .iter()
            .map(String::as_str)
            .collect()
    }
}

fn any_check_matches(checks: &[Check], pattern: &str) -> bool {
    let glob = Glob::new(pattern).ok().map(|glob| glob.compile_matcher());
    checks.iter().any(|check| {
        check.name == pattern || glob.as_ref().is_some_and(|glob| glob.is_match(&check.name))
    })
}

/// Returns what the reviews add up to. Only official ones count, and a single request for changes
/// outweighs all approvals.
fn summarize_reviews(reviews: &[Review], required_approvals: i64) -> Reviews {
    let mut approvals = 0;
    for review in reviews::current_verdicts(reviews) {
        if !review.official {
            continue;
        }
        if review.state != ReviewState::Approved {
            return Reviews::ChangesRequested;
        }
        approvals += 1;
    }
    if approvals < required_approvals {
        Reviews::Awaited
    } else if approvals == 0 {
        Reviews::NotRequired
    } else {
        Reviews::Approved
    }
}

impl Status {
    fn into_check(self) -> Check {
        let state = match self.status.as_str() {
            "success" | "skipped" | "warning" => CheckState::Passed,
            "failure" | "error" => CheckState::Failed,
            _ => CheckState::Pending,
        };
        Check {
            name: self.context,
            state,
            url: check_url(self.target_url),
            details: self.description,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::json::decode;

    #[test]
    fn only_the_last_official_verdict_of_each_user_counts() {
        let json = json!([
            {"user": {"id": 1, "login": "a"}, "state": "REQUEST_CHANGES", "official": true},
            {"user": {"id": 1, "login": "a"}, "state": "APPROVED", "official": true},
            {"user": {"id": -1, "login": "Ghost"}, "state": "REQUEST_CHANGES"},
            {"user": null, "state": "REQUEST_REVIEW", "official": true},
        ]);
        let reviews: Vec<Review> = decode(json, "GET /").unwrap();
        assert_eq!(
            summarize_reviews(&reviews[..1], 0),
            Reviews::ChangesRequested
        );
        assert_eq!(summarize_reviews(&reviews, 1), Reviews::Approved);
        assert_eq!(summarize_reviews(&reviews, 2), Reviews::Awaited);
        assert_eq!(summarize_reviews(&reviews[2..], 0), Reviews::NotRequired);
    }
}
