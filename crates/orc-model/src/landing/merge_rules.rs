//! Decides how a pull request is merged, given what its forge allows.

use crate::config::Strategy;
use crate::error::{Code, Error, Result};
use crate::names::RepoName;
use crate::suggest;

/// Who may merge into a base branch on a forge, and how.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MergeRules {
    /// This is `false` only if the forge says that the token's owner may not merge.
    pub may_merge: bool,
    /// The strategies that the forge accepts, with the one that orc prefers first.
    pub strategies: Vec<Strategy>,
}

/// Returns the name of `strategy`, which is the same in `orc.toml` and on the forges.
pub fn strategy_name(strategy: Strategy) -> &'static str {
    match strategy {
        Strategy::Merge => "merge",
        Strategy::Squash => "squash",
        Strategy::Rebase => "rebase",
    }
}

impl MergeRules {
    /// Returns the strategy for the pull request `number` of `repo`: the `configured` one, or else
    /// the first that is allowed. Fails if the forge would refuse the merge.
    pub fn choose(
        &self,
        repo: &RepoName,
        number: u32,
        configured: Option<Strategy>,
    ) -> Result<Strategy> {
        let refusal = |message: String| Error::needs_person(Code::MergeRefused, message);
        if !self.may_merge {
            let message = format!("the token's owner is not allowed to merge {repo}#{number}");
            return Err(refusal(message)
                .hint("ask a maintainer to merge it on the forge, or use a token that may merge"));
        }
        let Some(&first) = self.strategies.first() else {
            let message =
                format!("the forge allows no merge, squash or rebase for {repo}#{number}");
            return Err(refusal(message)
                .hint("allow one of them in the repo's settings, or merge it on the forge"));
        };
        let strategy = configured.unwrap_or(first);
        if self.strategies.contains(&strategy) {
            return Ok(strategy);
        }
        let message = format!(
            "orc.toml has the strategy `{}`, but the forge merges {repo}#{number} only by {}",
            strategy_name(strategy),
            suggest::quoted(self.strategies.iter().copied().map(strategy_name))
        );
        Err(refusal(message).hint(format!(
            "set `strategy = \"{}\"` under [repos.{repo}] in orc.toml",
            strategy_name(first)
        )))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn choose(may_merge: bool, allowed: &[Strategy], set: Option<Strategy>) -> Result<Strategy> {
        let rules = MergeRules {
            may_merge,
            strategies: allowed.to_vec(),
        };
        rules.choose(&RepoName::new("api"), 1, set)
    }

    #[test]
    fn only_a_strategy_that_the_user_has_not_set_follows_the_forge() {
        let allowed = [Strategy::Squash, Strategy::Rebase];
        assert_eq!(choose(true, &allowed, None).unwrap(), Strategy::Squash);
        let rebase = choose(true, &allowed, Some(Strategy::Rebase));
        assert_eq!(rebase.unwrap(), Strategy::Rebase);
        let refused = choose(true, &allowed, Some(Strategy::Merge)).unwrap_err();
        assert!(refused.hint.unwrap().contains("strategy = \"squash\""));
    }

    #[test]
    fn a_merge_that_the_forge_would_refuse_is_an_error() {
        let no_right = choose(false, &[Strategy::Merge], None);
        assert_eq!(no_right.unwrap_err().code, Code::MergeRefused);
        let no_strategy = choose(true, &[], None);
        assert_eq!(no_strategy.unwrap_err().code, Code::MergeRefused);
    }
}
