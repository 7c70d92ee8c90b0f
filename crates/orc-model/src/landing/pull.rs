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
        if self.readiness.reviews == Reviews::Awaited {
            reasons.push(format!("{label} needs approval"));
        }
        Ok(reasons)
    }

    /// Returns the names of the checks that are in `state`, without orc's own status.
    fn checks_in(&self, state: CheckState) -> Vec<&String> {
        let checks = self.readiness.checks.iter();
        checks
            .filter(|check| check.name != self.own_status && check.state == state)
            .map(|check| &check.name)
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::readiness::Check;

    fn reasons(check: &str, state: CheckState, reviews: Reviews) -> Result<Vec<String>> {
        let checks = vec![Check {
            name: check.into(),
            state,
            url: None,
            details: String::new(),
        }];
        let pull = PullFacts {
            label: "api#1",
            is_draft: false,
            readiness: &Readiness { checks, reviews },
            own_status: "order",
        };
        pull.reasons_to_wait(&Branch::new("feat/sso"))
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
