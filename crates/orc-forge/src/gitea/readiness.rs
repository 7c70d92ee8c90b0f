//! A pull request's checks and reviews, against what its base requires.

use std::collections::BTreeMap;

use globset::Glob;
use orc_model::error::Result;
use orc_model::readiness::{Check, CheckState, Readiness, Reviews};
use serde_json::Value;
use ureq::http::Method;

use super::{Gitea, escape, items, text};
use crate::Pull;

impl Gitea {
    pub(super) fn read_readiness(&self, pull: &Pull) -> Result<Readiness> {
        // The rules themselves are for administrators, but a branch shows what they come to.
        let path = self.at(&format!("/branches/{}", escape(pull.base.as_str())));
        let answer = self.http.send(Method::GET, &path, None)?;
        let base = if answer.status == 404 {
            Value::Null
        } else {
            answer.ok()?
        };

        let statuses = self.pages(
            &format!("/commits/{}/status", pull.head),
            |page| &page["statuses"],
        )?;
        let mut checks: Vec<_> = statuses.iter().map(read_check).collect();
        if base["enable_status_check"] == true {
            let named: Vec<_> = items(&base["status_check_contexts"])
                .iter()
                .map(text)
                .collect();
            // A rule that names none is met by any one.
            for pattern in if named.is_empty() { vec!["*"] } else { named } {
                let glob = Glob::new(pattern).ok().map(|glob| glob.compile_matcher());
                let meets = |name: &str| {
                    name == pattern || glob.as_ref().is_some_and(|glob| glob.is_match(name))
                };
                if !checks.iter().any(|check| meets(&check.name)) {
                    let (name, state) = (pattern.into(), CheckState::Pending);
                    checks.push(Check {
                        name,
                        state,
                        url: None,
                        details: String::new(),
                    });
                }
            }
        }
        checks.sort_by(|a, b| a.name.cmp(&b.name));

        let reviews = self.reviews(pull.number)?;
        // The word of someone who may only read is not official.
        let (approvals, objections): (Vec<_>, Vec<_>) = verdicts(&reviews)
            .filter(|review| review["official"] == true)
            .partition(|review| review["state"] == "APPROVED");
        let reviews = match approvals.len() as u64 {
            _ if !objections.is_empty() => Reviews::ChangesRequested,
            given if given < base["required_approvals"].as_u64().unwrap_or(0) => Reviews::Awaited,
            0 => Reviews::NotRequired,
            _ => Reviews::Approved,
        };
        Ok(Readiness { checks, reviews })
    }

    /// Oldest first. Those that the token's user has begun and not submitted are among them.
    pub(super) fn reviews(&self, number: u32) -> Result<Vec<Value>> {
        let mut reviews = self.pages(&format!("/pulls/{number}/reviews"), |page| page)?;
        reviews.sort_by_key(|review| review["id"].as_u64());
        Ok(reviews)
    }
}

/// Each person's last approval or request for changes, unless it is dismissed.
pub(super) fn verdicts(reviews: &[Value]) -> impl Iterator<Item = &Value> {
    let given = reviews
        .iter()
        .filter(|review| matches!(text(&review["state"]), "APPROVED" | "REQUEST_CHANGES"));
    let last: BTreeMap<_, _> = given
        .map(|review| (text(&review["user"]["login"]), review))
        .collect();
    last.into_values()
        .filter(|review| review["dismissed"] != true)
}

fn read_check(status: &Value) -> Check {
    Check {
        name: text(&status["context"]).into(),
        state: match text(&status["status"]) {
            "success" | "skipped" | "warning" => CheckState::Passed,
            "failure" | "error" => CheckState::Failed,
            _ => CheckState::Pending,
        },
        url: status["target_url"]
            .as_str()
            .filter(|url| !url.is_empty())
            .map(Into::into),
        details: text(&status["description"]).into(),
    }
}
