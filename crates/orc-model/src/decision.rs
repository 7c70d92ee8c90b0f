//! Who may decide on a task's patch set, and what a person's decision does to the task.
//!
//! The decisions of orc and of a reviewing agent are outcomes, whose rules are in [`crate::outcome`].

use crate::outcome::{ORC, Transition, WhenApproved};
use crate::policy::Verdict;
use crate::records::{Decision, Step};
use crate::task::{Change, Reason, Resolution, State, Status};

/// Who makes a decision.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Decider<'a> {
    /// The user with this name, in the CLI or the dashboard.
    User(&'a str),
    /// An MCP client of a server that was started with `--reviewer`. Its decisions count as a person's.
    McpReviewer,
    /// orc itself, or the reviewing agent with this name.
    Program(&'a str),
}

impl<'a> Decider<'a> {
    /// Returns the name that is stored as the decision's author.
    pub fn name(self) -> &'a str {
        match self {
            Self::User(name) | Self::Program(name) => name,
            Self::McpReviewer => "the MCP reviewer",
        }
    }

    pub fn is_person(self) -> bool {
        !matches!(self, Self::Program(_))
    }
}

/// Returns whether a person may decide on a task in `state`.
///
/// A task that has an MCP client's worktree accepts a decision at any time until it closes.
pub fn person_may_decide(state: &State, has_worktree: bool) -> bool {
    match state.status {
        Status::Review | Status::Queued | Status::Blocked => true,
        Status::Open | Status::InProgress => {
            has_worktree || state.reason() == Some(Reason::Malformed)
        }
        Status::Closed => false,
    }
}

/// Returns whether the configured `approval` may decide on a patch set whose last decision is `latest`.
///
/// It may not overrule an earlier decision, nor take one that is left to a person.
pub fn policy_may_decide(state: &State, latest: Option<&Decision>) -> bool {
    if state.reason() == Some(Reason::Decision) {
        return false;
    }
    match latest {
        None => true,
        // orc's own `iterate` only says that the checks failed, and they may pass by now.
        Some(decision) => decision.verdict == Verdict::Iterate && decision.author == ORC,
    }
}

/// Returns what a person's `verdict` does to the task.
pub fn transition(verdict: Verdict, when_approved: WhenApproved) -> Transition {
    let (change, next_step) = match verdict {
        Verdict::Ship => (when_approved.change(), Step::Check),
        Verdict::Iterate => (Change::Release, Step::Rework),
        Verdict::Reject => (Change::Close(Resolution::Rejected), Step::Rework),
    };
    Transition {
        change,
        next_step: Some(next_step),
        renews_attempts: verdict == Verdict::Iterate,
        blocking_lock_file: None,
        denied: None,
        waits_for_fetch: false,
        detail: String::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::names::{DecisionId, PatchSetId};

    fn in_progress() -> State {
        State::OPEN.after(&Change::Lease).unwrap()
    }

    fn held(reason: Reason) -> State {
        let hold = Change::Hold(reason, "why".into());
        in_progress().after(&hold).unwrap()
    }

    fn decision(verdict: Verdict, author: &str) -> Decision {
        Decision {
            id: DecisionId::new("sd-1"),
            patch_set: PatchSetId::new("ps-1"),
            verdict,
            author: author.into(),
            by_person: false,
            why: String::new(),
            at: String::new(),
        }
    }

    #[test]
    fn a_person_decides_on_work_that_no_worker_has() {
        for reason in [Reason::Decision, Reason::Checkout, Reason::Malformed] {
            assert!(person_may_decide(&held(reason), false));
        }
        assert!(!person_may_decide(&State::OPEN, false));
        assert!(!person_may_decide(&in_progress(), false));
    }

    #[test]
    fn a_clients_task_accepts_a_decision_until_it_closes() {
        assert!(person_may_decide(&in_progress(), true));
        let closed = State::OPEN.after(&Change::GiveUp).unwrap();
        assert!(!person_may_decide(&closed, true));
    }

    #[test]
    fn the_policy_overrules_only_orcs_own_iterate() {
        let may_follow =
            |verdict, author| policy_may_decide(&in_progress(), Some(&decision(verdict, author)));
        assert!(may_follow(Verdict::Iterate, ORC));
        assert!(!may_follow(Verdict::Iterate, "claude"));
        assert!(!may_follow(Verdict::Ship, ORC));
        assert!(policy_may_decide(&in_progress(), None));
        assert!(!policy_may_decide(&held(Reason::Decision), None));
    }

    #[test]
    fn only_iterate_gives_the_task_its_attempts_back() {
        let renews = |verdict| transition(verdict, WhenApproved::Queue).renews_attempts;
        assert!(renews(Verdict::Iterate));
        assert!(!renews(Verdict::Ship));
        assert!(!renews(Verdict::Reject));
    }

    #[test]
    fn approved_work_is_queued_unless_a_client_asks_for_the_merge() {
        let change = |when_approved| transition(Verdict::Ship, when_approved).change;
        assert_eq!(change(WhenApproved::Queue), Change::Ship);
        assert_eq!(change(WhenApproved::ReturnToClient), Change::Release);
    }
}
