//! Reads the checks and reviews that decide whether GitHub will merge a pull request.

use std::collections::BTreeMap;

use orc_model::error::Result;
use orc_model::names::Branch;
use orc_model::readiness::{Check, CheckState, Reviews};
use serde::Deserialize;

use super::client::Client;
use super::graphql::{Page, Query, Subject};
use crate::forge::Pull;
use crate::http::escape;
use crate::status::{check_url, unreported_check};

const DECISION: &str =
    "query Decision($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) {
    reviewDecision
    latestOpinionatedReviews(first: 100, after: $after, writersOnly: true) {
      pageInfo { hasNextPage endCursor }
      nodes { state }
    }
  } }
}";

#[derive(Default, Deserialize)]
#[serde(default)]
struct StatusPage {
    statuses: Vec<Status>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    context: String,
    state: String,
    target_url: String,
    description: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CheckRunPage {
    check_runs: Vec<CheckRun>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CheckRun {
    id: u64,
    name: String,
    app: App,
    status: String,
    conclusion: String,
    html_url: String,
    details_url: String,
    output: CheckOutput,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct App {
    id: Option<u64>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CheckOutput {
    title: String,
    summary: String,
    text: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct BranchDetails {
    protection: Protection,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Protection {
    required_status_checks: RequiredStatuses,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RequiredStatuses {
    enforcement_level: String,
    contexts: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Rule {
    parameters: RuleParameters,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RuleParameters {
    required_status_checks: Vec<RequiredCheck>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RequiredCheck {
    context: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Decision {
    review_decision: Option<String>,
    latest_opinionated_reviews: Page<Review>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Review {
    state: String,
}

/// Returns the checks on the pull request's head by name, including required ones that have not
/// reported yet.
pub fn checks(client: &Client, pull: &Pull) -> Result<Vec<Check>> {
    let commit = format!("commits/{}", pull.head);
    let statuses = client.list_with(&format!("{commit}/status"), |page: StatusPage| {
        page.statuses
    })?;
    let runs = client.list_with(&format!("{commit}/check-runs"), |page: CheckRunPage| {
        page.check_runs
    })?;

    let mut checks: Vec<_> = statuses.into_iter().map(Status::into_check).collect();
    checks.extend(latest_runs(runs).map(CheckRun::into_check));

    let mut required = required_by_protection(client, &pull.base)?;
    required.extend(required_by_rulesets(client, &pull.base)?);
    for name in required {
        if !checks.iter().any(|check| check.name == name) {
            checks.push(unreported_check(name));
        }
    }
    checks.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(checks)
}

/// Returns the last run of each check. A workflow that is triggered again leaves its earlier runs
/// on the commit.
fn latest_runs(mut runs: Vec<CheckRun>) -> impl Iterator<Item = CheckRun> {
    runs.sort_by_key(|run| run.id);
    let mut latest = BTreeMap::new();
    for run in runs {
        latest.insert((run.name.clone(), run.app.id), run);
    }
    latest.into_values()
}

/// Returns the names of the checks that classic branch protection requires.
fn required_by_protection(client: &Client, base: &Branch) -> Result<Vec<String>> {
    // The endpoint for protection is for admins only, but the branch shows this much to anyone.
    let path = format!("branches/{}", escape(base.as_str()));
    let branch: BranchDetails = client.get(&path)?.decode_if_found()?;
    let required = branch.protection.required_status_checks;
    if required.enforcement_level == "off" {
        return Ok(Vec::new());
    }
    Ok(required.contexts)
}

/// Returns the names of the checks that rulesets require.
fn required_by_rulesets(client: &Client, base: &Branch) -> Result<Vec<String>> {
    let path = format!("rules/branches/{}", escape(base.as_str()));
    // Older servers have no rulesets, and some billing plans refuse to list them.
    let probe = client.get(&path)?;
    if matches!(probe.status, 403 | 404) || probe.decode::<Vec<Rule>>()?.is_empty() {
        return Ok(Vec::new());
    }
    let rules = client.list::<Rule>(&path)?;
    let checks = rules
        .into_iter()
        .flat_map(|rule| rule.parameters.required_status_checks);
    Ok(checks.map(|check| check.context).collect())
}

/// Returns what the reviews of a pull request add up to.
pub fn reviews(client: &Client, number: u32) -> Result<Reviews> {
    let query = Query {
        text: DECISION,
        subject: Subject::pull(client, number),
        pointer: "/repository/pullRequest",
    };
    let decision: Decision = query.run(client)?;
    match decision.review_decision.as_deref() {
        Some("APPROVED") => return Ok(Reviews::Approved),
        Some("CHANGES_REQUESTED") => return Ok(Reviews::ChangesRequested),
        Some(_) => return Ok(Reviews::Awaited),
        None => {}
    }

    // Where no review is required, GitHub gives no decision, whatever reviewers have said.
    let query = Query {
        pointer: "/repository/pullRequest/latestOpinionatedReviews",
        ..query
    };
    let reviews = query.all_nodes(client, decision.latest_opinionated_reviews)?;
    let any_is = |state: &str| reviews.iter().any(|review| review.state == state);
    if any_is("CHANGES_REQUESTED") {
        Ok(Reviews::ChangesRequested)
    } else if any_is("APPROVED") {
        Ok(Reviews::Approved)
    } else {
        Ok(Reviews::NotRequired)
    }
}

impl Status {
    fn into_check(self) -> Check {
        let state = match self.state.as_str() {
            "success" => CheckState::Passed,
            "pending" => CheckState::Pending,
            _ => CheckState::Failed,
        };
        Check {
            name: self.context,
            state,
            url: check_url(self.target_url),
            details: self.description,
        }
    }
}

impl CheckRun {
    fn into_check(self) -> Check {
        let state = match (self.status.as_str(), self.conclusion.as_str()) {
            ("completed", "success" | "neutral" | "skipped") => CheckState::Passed,
            ("completed", _) => CheckState::Failed,
            _ => CheckState::Pending,
        };
        let mut paragraphs = vec![self.output.title, self.output.summary, self.output.text];
        paragraphs.retain(|paragraph| !paragraph.is_empty());
        Check {
            name: self.name,
            state,
            url: check_url(self.html_url).or(check_url(self.details_url)),
            details: paragraphs.join("\n\n"),
        }
    }
}
