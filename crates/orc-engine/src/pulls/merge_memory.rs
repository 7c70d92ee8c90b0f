//! Remembers, for one command, what a forge has said about merging and will not say again.

use orc_model::config::Strategy;
use orc_model::error::{Code, Error, Result};
use orc_model::names::{Branch, Oid, RepoName};
use orc_store::LinkedPull;

use super::forges::Forges;

/// How many polls CI gets to report on a new head. It may never do so, as when a workflow does not
/// run for the new base.
const MAX_POLLS_WITHOUT_CI: u32 = 15;

impl Forges<'_> {
    /// Returns the strategy by which the pull request `number` of `repo` merges into `base`. Fails
    /// if the forge's settings do not let orc merge it.
    pub fn merge_strategy(&self, repo: &RepoName, number: u32, base: &Branch) -> Result<Strategy> {
        let key = (repo.clone(), base.clone());
        let known = self.merges.lock().rules.get(&key).cloned();
        let rules = match known {
            Some(rules) => rules,
            None => self.of(repo)?.forge.merge_rules(number, base)?,
        };
        let configured = self.ws.repo(repo)?.settings.configured_strategy;
        let strategy = rules.choose(repo, number, configured);
        self.merges.lock().rules.insert(key, rules);
        strategy
    }

    /// Records that the forge has refused to merge `head` because it is behind its base.
    pub fn note_behind(&self, head: &Oid) {
        self.merges.lock().behind.insert(head.clone());
    }

    /// Returns whether the forge wants `pull` to be brought up to date with its base.
    pub fn is_behind(&self, pull: &LinkedPull) -> bool {
        pull.readiness.behind || self.merges.lock().behind.contains(&pull.head)
    }

    /// Returns whether to wait for CI that has reported on an earlier head of `pull`, and not yet on
    /// its present one. `own_status` is the status that orc sets itself. Call this once for each poll.
    pub fn awaits_ci(&self, pull: &LinkedPull, own_status: &str) -> bool {
        let mut memory = self.merges.lock();
        if pull.readiness.checks.iter().any(|it| it.name != own_status) {
            memory.polls_without_ci.insert(pull.url.clone(), 0);
            return false;
        }
        let Some(polls) = memory.polls_without_ci.get_mut(&pull.url) else {
            return false;
        };
        *polls += 1;
        *polls <= MAX_POLLS_WITHOUT_CI
    }

    /// Records that `head` is in a merge queue.
    pub fn note_queued(&self, head: &Oid) {
        self.merges.lock().queued.insert(head.clone(), false);
    }

    /// Returns whether the open `pull` is in a merge queue, or may just be merging out of it. Fails
    /// if the queue has rejected it, since queueing it again would only repeat that.
    pub fn is_queued(&self, pull: &LinkedPull) -> Result<bool> {
        if pull.readiness.queued {
            self.note_queued(&pull.head);
            return Ok(true);
        }
        let mut memory = self.merges.lock();
        let Some(was_missing) = memory.queued.get_mut(&pull.head) else {
            return Ok(false);
        };
        // It may have merged between the request for its state and that for its place in the queue.
        if !*was_missing {
            *was_missing = true;
            return Ok(true);
        }
        let message = format!("{} has left the merge queue without merging", pull.label());
        Err(
            Error::needs_person(Code::MergeRefused, message).hint(format!(
                "see {} for the reason, fix that, then run `orc land` again",
                pull.url
            )),
        )
    }
}
