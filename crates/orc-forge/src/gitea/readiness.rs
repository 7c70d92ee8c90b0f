//! Compares a pull request's checks and reviews on Gitea with what its base requires.

use globset::Glob;
use orc_model::error::Result;
use orc_model::readiness::{Check, CheckState, Readiness, Reviews};
use serde::Deserialize;

use super::client::Client;
use super::dependencies;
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
    /// Only an administrator is told this.
    effective_branch_protection_name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ProtectionRule {
    ignore_stale_approvals: Option<bool>,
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
        if !mark_as_required(&mut checks, pattern) {
            checks.push(unreported_check(pattern.to_owned()));
        }
    }
    checks.sort_by(|a, b| a.name.cmp(&b.name));

    let mut reviews = reviews::list(client, pull.number)?;
    let is_stale_approval = |review: &Review| review.stale && review.state == ReviewState::Approved;
    if reviews.iter().any(is_stale_approval) && !accepts_stale_approvals(client, &requirements)? {
        for review in &mut reviews {
            if is_stale_approval(review) {
                review.official = false;
            }
        }
    }
    Ok(Readiness {
        checks,
        reviews: summarize_reviews(&reviews, requirements.required_approvals),
        blocked_by: dependencies::open(client, pull.number)?,
        ..Readiness::default()
    })
}

/// Returns whether the base is known to count an approval of an earlier diff.
///
/// Only an administrator can read that. For others, it is safer to wait for a new approval than to
/// have the merge refused after other repos have merged.
fn accepts_stale_approvals(client: &Client, requirements: &Requirements) -> Result<bool> {
    if requirements.required_approvals == 0 {
        return Ok(true);
    }
    let name = &requirements.effective_branch_protection_name;
    if name.is_empty() {
        return Ok(false);
    }
    let response = client.get(&format!("branch_protections/{}", escape(name)))?;
    if !response.is_success() {
        return Ok(false);
    }
    let rule: ProtectionRule = response.decode()?;
    Ok(rule.ignore_stale_approvals != Some(true))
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

/// Marks the checks that match `pattern` as required, and returns whether there are any.
fn mark_as_required(checks: &mut [Check], pattern: &str) -> bool {
    let glob = Glob::new(pattern).ok().map(|glob| glob.compile_matcher());
    let mut any_matches = false;
    for check in checks {
        if check.name == pattern || glob.as_ref().is_some_and(|glob| glob.is_match(&check.name)) {
            check.required = true;
            any_matches = true;
        }
    }
    any_matches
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
            // Gitea Actions reports a cancelled job as a failure with these words.
            "failure" if self.description == "Has been cancelled" => CheckState::Cancelled,
            "failure" | "error" => CheckState::Failed,
            _ => CheckState::Pending,
        };
        Check {
            url: check_url(self.target_url),
            details: self.description,
            ..Check::new(self.context, state)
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
