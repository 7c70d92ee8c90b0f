//! Decides whether a push may publish commits of the user's that orc did not land.

use std::collections::HashSet;

use crate::names::Oid;

/// Which of the user's unpushed commits may be published during one landing.
#[derive(Debug)]
pub enum Consent {
    NotGiven,
    /// The user has agreed to those that the first round finds.
    Given,
    /// Those that the first round found. The consent covers no commit that is made during the checks.
    LimitedTo(HashSet<Oid>),
}

#[derive(Debug, PartialEq, Eq)]
pub enum Permission {
    Refused,
    /// The push may go ahead, and the user has yet to be told what it includes.
    Granted,
    /// The push includes nothing beyond what an earlier round was allowed.
    GrantedEarlier,
}

impl Consent {
    /// Answers whether `commits` may be published. Once they may, no others can be added.
    pub fn request(&mut self, commits: HashSet<Oid>) -> Permission {
        match self {
            Self::LimitedTo(agreed) if commits.is_subset(agreed) => Permission::GrantedEarlier,
            Self::LimitedTo(_) => Permission::Refused,
            Self::NotGiven if !commits.is_empty() => Permission::Refused,
            Self::NotGiven | Self::Given => {
                *self = Self::LimitedTo(commits);
                Permission::Granted
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn commits(ids: &[&str]) -> HashSet<Oid> {
        ids.iter().map(|id| Oid::new(*id)).collect()
    }

    #[test]
    fn without_consent_a_push_may_include_none_of_the_users_commits() {
        let mut consent = Consent::NotGiven;
        assert_eq!(consent.request(commits(&["a"])), Permission::Refused);
        assert_eq!(consent.request(commits(&[])), Permission::Granted);
        assert_eq!(consent.request(commits(&["a"])), Permission::Refused);
    }

    #[test]
    fn consent_does_not_cover_a_commit_that_is_made_later() {
        let mut consent = Consent::Given;
        assert_eq!(consent.request(commits(&["a", "b"])), Permission::Granted);
        assert_eq!(consent.request(commits(&["a"])), Permission::GrantedEarlier);
        assert_eq!(consent.request(commits(&["a", "c"])), Permission::Refused);
    }
}
