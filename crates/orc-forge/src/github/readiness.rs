//! What stands between a pull request and its merge: checks and reviews.

use std::collections::BTreeMap;

use orc_model::error::Result;
use orc_model::names::Branch;
use orc_model::readiness::{Check, CheckState, Reviews};
use serde_json::Value;
use ureq::http::Method;

use super::{FULL_PAGES, Github, escape, items, text};
use crate::Pull;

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

impl Github {
    pub(super) fn checks(&self, pull: &Pull) -> Result<Vec<Check>> {
        let list = |what: &str, key: &str| {
            self.http.pages(
                &self.path(&format!("commits/{}/{what}", pull.head)),
                FULL_PAGES,
                |page| page[key].clone(),
            )
        };
        let mut checks: Vec<_> = list("status", "statuses")?
            .iter()
            .map(from_status)
            .collect();
        // A workflow that is triggered again leaves its earlier runs on the commit.
        let mut runs = list("check-runs", "check_runs")?;
        runs.sort_by_key(|run| run["id"].as_u64());
        let latest: BTreeMap<_, _> = runs
            .iter()
            .map(|run| ((text(&run["name"]), run["app"]["id"].as_u64()), run))
            .collect();
        checks.extend(latest.into_values().map(from_run));
        for name in self.required_checks(&pull.base)? {
            if !checks.iter().any(|check| check.name == name) {
                checks.push(Check {
                    name,
                    state: CheckState::Pending,
                    url: None,
                    details: String::new(),
                });
            }
        }
        checks.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(checks)
    }

    fn required_checks(&self, base: &Branch) -> Result<Vec<String>> {
        // The endpoint for protection is for admins alone, but the branch tells this much to anyone.
        let branch = self.http.send(
            Method::GET,
            &self.path(&format!("branches/{}", escape(base.as_str()))),
            None,
        )?;
        let branch = if branch.status == 404 {
            Value::Null
        } else {
            branch.ok()?
        };
        let classic = &branch["protection"]["required_status_checks"];
        let enforced = classic["enforcement_level"] != "off";
        let mut names: Vec<_> = items(&classic["contexts"])
            .iter()
            .filter(|_| enforced)
            .map(text)
            .collect();

        // Older servers have no rulesets, and some plans refuse to speak of them.
        let rules = format!("rules/branches/{}", escape(base.as_str()));
        let probe = self.http.send(Method::GET, &self.path(&rules), None)?;
        if !matches!(probe.status, 403 | 404) && !items(&probe.ok()?).is_empty() {
            for rule in self.list(&rules)? {
                names.extend(
                    items(&rule["parameters"]["required_status_checks"])
                        .iter()
                        .map(|check| text(&check["context"])),
                );
            }
        }
        Ok(names)
    }

    pub(super) fn reviews(&self, number: u32) -> Result<Reviews> {
        let mut pull = self.query(DECISION, &self.about(number), "/repository/pullRequest")?;
        Ok(match pull["reviewDecision"].as_str() {
            Some("APPROVED") => Reviews::Approved,
            Some("CHANGES_REQUESTED") => Reviews::ChangesRequested,
            Some(_) => Reviews::Awaited,
            // Where no review is required there is no decision, whatever reviewers have said.
            None => {
                let (first, pointer) = (
                    pull["latestOpinionatedReviews"].take(),
                    "/repository/pullRequest/latestOpinionatedReviews",
                );
                let reviews = self.nodes(first, DECISION, self.about(number), pointer)?;
                [
                    ("CHANGES_REQUESTED", Reviews::ChangesRequested),
                    ("APPROVED", Reviews::Approved),
                ]
                .into_iter()
                .find(|(state, _)| reviews.iter().any(|review| review["state"] == *state))
                .map_or(Reviews::NotRequired, |(_, verdict)| verdict)
            }
        })
    }
}

fn from_status(status: &Value) -> Check {
    let state = match status["state"].as_str() {
        Some("success") => CheckState::Passed,
        Some("pending") => CheckState::Pending,
        _ => CheckState::Failed,
    };
    Check {
        name: text(&status["context"]),
        state,
        url: link(&status["target_url"]),
        details: text(&status["description"]),
    }
}

fn from_run(run: &Value) -> Check {
    let state = match run["conclusion"].as_str() {
        _ if run["status"] != "completed" => CheckState::Pending,
        Some("success" | "neutral" | "skipped") => CheckState::Passed,
        _ => CheckState::Failed,
    };
    let parts = ["title", "summary", "text"].map(|part| text(&run["output"][part]));
    let details = parts
        .into_iter()
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join("\n\n");
    Check {
        name: text(&run["name"]),
        state,
        url: link(&run["html_url"]).or_else(|| link(&run["details_url"])),
        details,
    }
}

fn link(json: &Value) -> Option<String> {
    json.as_str().filter(|url| !url.is_empty()).map(Into::into)
}
