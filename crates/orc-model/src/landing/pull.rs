//! Decides whether a pull request can merge now, later, or only once someone has worked on it.

use crate::error::{Code, Error, Result};
use crate::names::Branch;
use crate::readiness::{CheckState, Readiness, Reviews};
use crate::suggest;

/// What the forge last said of an open pull request.
pub struct PullFacts<'a> {
    /// Its short name, as in `api#12`.
    pub label: &'a str,
    pub is_draft: bool,
    pub readiness: &'a Readiness,
    /// The name of the commit status that orc sets itself, and so must not wait for.
    pub own_status: &'a str,
    /// The URLs of the flow's pull requests that merge before this one.
    pub merges_after: &'a [&'a str],
}

impl PullFacts<'_> {
    /// Returns what this pull request of `flow` waits for. Fails if waiting cannot make it ready.
    pub fn reasons_to_wait(&self, flow: &Branch) -> Result<Vec<String>> {
        let label = self.label;
        let address_hint = format!("run `orc address {flow}` to have an agent work on it");
        let failed = self.checks_in(CheckState::Failed);
        if !failed.is_empty() {
            let message = format!("{label} has failed {}", suggest::quoted(failed));
            return Err(Error::needs_person(Code::Ci, message).hint(address_hint));
        }
        if self.readiness.reviews == Reviews::ChangesRequested {
            let message = format!("{label} has a review that asks for changes");
            return Err(Error::needs_person(Code::Review, message).hint(address_hint));
        }
        if self.is_draft {
            let error = Error::needs_person(Code::Draft, format!("{label} is a draft"));
            return Err(error.hint("mark it as ready on the forge"));
        }
        let mut reasons = Vec::new();
        for check in self.checks_in(CheckState::Pending) {
            reasons.push(format!("{label} runs `{check}`"));
        }
        for check in self.checks_in(CheckState::Cancelled) {
            reasons.push(format!(
                "{label} needs `{check}` to be run again, since it was cancelled"
            ));
        }
        for url in &self.readiness.blocked_by {
            // The same landing merges those first, so waiting for them would never end.
            if !self.merges_after.contains(&url.as_str()) {
                reasons.push(format!("{label} depends on {url}, which is open"));
            }
        }
        if self.readiness.reviews == Reviews::Awaited {
            reasons.push(format!("{label} needs approval"));
        }
        Ok(reasons)
    }

    /// Returns the names of the deciding checks that are in `state`.
    fn checks_in(&self, state: CheckState) -> Vec<&String> {
        let checks = self.readiness.deciding_checks(self.own_status);
        checks
            .into_iter()
            .filter(|check| check.state == state)
            .map(|check| &check.name)
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::readiness::Check;

    fn reasons(check: &str, state: CheckState, reviews: Reviews) -> Result<Vec<String>> {
        reasons_for(&Readiness {
            checks: vec![Check::new(check.into(), state)],
            reviews,
            ..Readiness::default()
        })
    }

    fn reasons_for(readiness: &Readiness) -> Result<Vec<String>> {
        let pull = PullFacts {
            label: "api#1",
            is_draft: false,
            readiness,
            own_status: "order",
            merges_after: &["ui/pulls/1"],
        };
        pull.reasons_to_wait(&Branch::new("feat/sso"))
    }

    /// Returns the reasons to wait when the base requires only the first of the `checks`.
    fn with_first_required(checks: &[(&str, CheckState)]) -> Result<Vec<String>> {
        let mut readiness = Readiness::default();
        for &(name, state) in checks {
            readiness.checks.push(Check::new(name.into(), state));
        }
        readiness.checks[0].required = true;
        reasons_for(&readiness)
    }

    #[test]
    fn optional_checks_hold_nothing_up() {
        let ready = with_first_required(&[
            ("test", CheckState::Passed),
            ("coverage", CheckState::Failed),
            ("preview", CheckState::Pending),
        ]);
        assert!(ready.unwrap().is_empty());
    }

    #[test]
    fn requiring_only_orcs_own_status_makes_no_check_optional() {
        let checks = [("order", CheckState::Passed), ("test", CheckState::Failed)];
        assert_eq!(with_first_required(&checks).unwrap_err().code, Code::Ci);
    }

    #[test]
    fn a_cancelled_check_is_waited_for_only_if_it_is_required() {
        let ready = reasons("test", CheckState::Cancelled, Reviews::NotRequired);
        assert!(ready.unwrap().is_empty());
        assert_eq!(
            with_first_required(&[("test", CheckState::Cancelled)]).unwrap(),
            ["api#1 needs `test` to be run again, since it was cancelled"]
        );
    }

    #[test]
    fn a_dependency_is_waited_for_unless_the_same_landing_merges_it_first() {
        let readiness = Readiness {
            blocked_by: vec!["ui/pulls/1".into(), "api/issues/7".into()],
            ..Readiness::default()
        };
        assert_eq!(
            reasons_for(&readiness).unwrap(),
            ["api#1 depends on api/issues/7, which is open"]
        );
    }

    #[test]
    fn running_checks_and_missing_approvals_are_waited_for() {
        assert_eq!(
            reasons("test", CheckState::Pending, Reviews::Awaited).unwrap(),
            ["api#1 runs `test`", "api#1 needs approval"]
        );
        let ready = reasons("test", CheckState::Passed, Reviews::Approved);
        assert!(ready.unwrap().is_empty());
    }

    #[test]
    fn orcs_own_status_is_not_waited_for() {
        let ready = reasons("order", CheckState::Pending, Reviews::NotRequired);
        assert!(ready.unwrap().is_empty());
    }

    #[test]
    fn a_failed_check_or_a_request_for_changes_ends_the_wait() {
        let failed = reasons("test", CheckState::Failed, Reviews::Approved);
        assert_eq!(failed.unwrap_err().code, Code::Ci);
        let refused = reasons("test", CheckState::Pending, Reviews::ChangesRequested);
        assert_eq!(refused.unwrap_err().code, Code::Review);
    }
}
