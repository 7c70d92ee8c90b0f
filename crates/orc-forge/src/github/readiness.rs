//! Compares a pull request's checks and reviews on GitHub with what its base requires.

use orc_model::error::Result;
use orc_model::readiness::{Check, CheckState, Readiness, Reviews};
use serde::Deserialize;

use super::checks::{self, Reported};
use super::client::Client;
use super::graphql::{Page, Query, Subject};
use super::protection::{Rulesets, classic_required_checks};
use crate::forge::Pull;
use crate::status::unreported_check;

const DECISION: &str =
    "query Decision($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) {
    reviewDecision mergeStateStatus isInMergeQueue
    latestOpinionatedReviews(first: 100, after: $after, writersOnly: true) {
      pageInfo { hasNextPage endCursor }
      nodes { state }
    }
  } }
}";

/// The name of the entry that stands for checks which have not passed, and which orc cannot see.
const UNREADABLE_CHECK: &str = "a check that the token cannot read";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Decision {
    review_decision: String,
    merge_state_status: String,
    is_in_merge_queue: bool,
    latest_opinionated_reviews: Page<Review>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Review {
    state: String,
}

pub fn read(client: &Client, pull: &Pull) -> Result<Readiness> {
    let rulesets = Rulesets::read(client, &pull.base)?;
    let mut required = classic_required_checks(client, &pull.base)?;
    required.extend(rulesets.required_checks());
    let reported = checks::read(client, &pull.head)?;

    let query = Query {
        text: DECISION,
        subject: Subject::pull(client, pull.number),
        pointer: "/repository/pullRequest",
    };
    let decision: Decision = query.run(client)?;
    let query = Query {
        pointer: "/repository/pullRequest/latestOpinionatedReviews",
        ..query
    };
    let verdicts = query.all_nodes(client, decision.latest_opinionated_reviews)?;
    let merge_state = decision.merge_state_status.as_str();

    let mut checks = with_required(reported, required, merge_state);
    // The rule does not name the jobs of its workflows, so no job is known to be optional.
    if rulesets.requires_workflows() {
        for check in &mut checks {
            check.required |= check.job_id.is_some() && check.state != CheckState::Cancelled;
        }
    }
    let mut reviews = summarize_reviews(
        &decision.review_decision,
        &verdicts,
        rulesets.required_approvals(),
    );
    // GitHub does not say whose approval is missing, only that something blocks the merge.
    let is_blocked_by_more_than_checks = merge_state == "BLOCKED"
        && checks
            .iter()
            .all(|check| !check.required || check.state == CheckState::Passed);
    if is_blocked_by_more_than_checks
        && rulesets.requires_certain_reviewers()
        && decision.review_decision.is_empty()
        && reviews != Reviews::ChangesRequested
    {
        reviews = Reviews::Awaited;
    }
    Ok(Readiness {
        checks,
        reviews,
        behind: merge_state == "BEHIND",
        queued: decision.is_in_merge_queue,
        blocked_by: Vec::new(),
    })
}

/// Marks the `required` checks, adds those that have not reported yet, and sorts all by name.
///
/// Where the token cannot see every check, GitHub's `merge_state` tells how the others stand.
fn with_required(reported: Reported, required: Vec<String>, merge_state: &str) -> Vec<Check> {
    let Reported {
        mut checks,
        is_complete,
    } = reported;
    for check in &mut checks {
        check.required = required.contains(&check.name);
    }
    let are_required_met = matches!(merge_state, "CLEAN" | "UNSTABLE" | "HAS_HOOKS");
    for name in required {
        if checks.iter().any(|check| check.name == name) {
            continue;
        }
        let mut check = unreported_check(name);
        if !is_complete && are_required_met {
            check.state = CheckState::Passed;
        }
        checks.push(check);
    }
    let have_all_passed = checks.iter().all(|check| check.state == CheckState::Passed);
    if !is_complete && have_all_passed && merge_state == "UNSTABLE" {
        checks.push(Check::new(UNREADABLE_CHECK.into(), CheckState::Pending));
    }
    checks.sort_by(|a, b| a.name.cmp(&b.name));
    checks
}

/// Returns what the reviews add up to.
///
/// GitHub gives no `decision` where no review is required, but may also give none where a ruleset
/// requires some. So the `verdicts` of the writers are counted too.
fn summarize_reviews(decision: &str, verdicts: &[Review], required_approvals: usize) -> Reviews {
    let count = |state: &str| {
        verdicts
            .iter()
            .filter(|review| review.state == state)
            .count()
    };
    let approvals = count("APPROVED");
    match decision {
        "CHANGES_REQUESTED" => Reviews::ChangesRequested,
        "" if count("CHANGES_REQUESTED") > 0 => Reviews::ChangesRequested,
        "" | "APPROVED" if approvals < required_approvals => Reviews::Awaited,
        "" if approvals == 0 => Reviews::NotRequired,
        "" | "APPROVED" => Reviews::Approved,
        _ => Reviews::Awaited,
    }
}
