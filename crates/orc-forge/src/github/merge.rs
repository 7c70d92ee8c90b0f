//! Merges a pull request on GitHub, and works out what happened when the request fails.

use std::time::Duration;

use orc_model::config::Strategy;
use orc_model::error::{Code, Result};
use orc_model::landing::merge_rules::strategy_name;
use orc_model::names::Oid;
use orc_model::readiness::PullState;
use orc_sys::retry::Backoff;
use serde::Serialize;
use ureq::http::Method;

use super::client::Client;
use super::{merge_queue, pulls};
use crate::forge::Merging;

const MAX_TRIES: u32 = 7;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(8);

#[derive(Serialize)]
struct MergeRequest<'a> {
    sha: &'a Oid,
    merge_method: &'static str,
}

/// The result of asking once for a merge.
enum MergeAttempt {
    Finished(Merging),
    /// GitHub refused for this reason, which should soon pass.
    NotYet(String),
}

pub fn merge(client: &Client, number: u32, head: &Oid, strategy: Strategy) -> Result<Merging> {
    // This comes first, because a direct merge by an administrator would jump the queue.
    if let Some(outcome) = merge_queue::enqueue(client, number, head)? {
        return Ok(outcome);
    }
    let request = MergeRequest {
        sha: head,
        merge_method: strategy_name(strategy),
    };
    let mut backoff = Backoff::new(FIRST_PAUSE, 2.0, LONGEST_PAUSE);
    let mut tries = 0;
    loop {
        tries += 1;
        match try_merge(client, number, &request)? {
            MergeAttempt::Finished(outcome) => return Ok(outcome),
            MergeAttempt::NotYet(reason) if tries == MAX_TRIES => {
                return Ok(Merging::Refused(reason));
            }
            MergeAttempt::NotYet(_) => backoff.sleep(client.http.cancel())?,
        }
    }
}

/// Asks once for the merge. After a failure, it reads the pull request to learn what happened.
fn try_merge(client: &Client, number: u32, request: &MergeRequest) -> Result<MergeAttempt> {
    let sent = match client.send(Method::PUT, &format!("pulls/{number}/merge"), request) {
        Ok(response) if response.status == 200 => {
            return Ok(MergeAttempt::Finished(Merging::Merged));
        }
        // After a refused token, a rate limit or Ctrl-C, there is no point in a further request.
        Err(error) if error.code != Code::Forge => return Err(error),
        failure => failure,
    };

    // It may be merged despite the failure: the response may have been lost, or someone else may
    // have merged first.
    let current = pulls::get(client, number)?;
    let mergeable = current.mergeable;
    let is_behind = current.mergeable_state == "behind";
    let pull = current.into_pull()?;
    match pull.state {
        PullState::Merged => return Ok(MergeAttempt::Finished(Merging::Merged)),
        PullState::Closed => {
            let reason = "the pull request is closed".to_owned();
            return Ok(MergeAttempt::Finished(Merging::Refused(reason)));
        }
        PullState::Open if pull.head != *request.sha => {
            return Ok(MergeAttempt::Finished(Merging::HeadMoved));
        }
        PullState::Open => {}
    }

    let response = sent?;
    let reason = response.message();
    match response.status {
        409 => return Ok(MergeAttempt::Finished(Merging::HeadMoved)),
        405 if is_behind => return Ok(MergeAttempt::Finished(Merging::Behind)),
        405 if is_temporary(&reason, mergeable) => return Ok(MergeAttempt::NotYet(reason)),
        405 | 422 => {}
        _ => response.require_success()?,
    }
    Ok(MergeAttempt::Finished(Merging::Refused(reason)))
}

/// Returns whether a refusal to merge should pass by itself.
fn is_temporary(reason: &str, mergeable: Option<bool>) -> bool {
    // Just after a push to either branch, GitHub has yet to work out whether the two merge.
    let is_undecided = match mergeable {
        None => true,
        Some(true) => reason.to_lowercase().contains("is not mergeable"),
        Some(false) => false,
    };
    is_undecided || reason.contains("try the merge again") || reason.contains("already in progress")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_is_final_only_once_github_has_checked_the_merge() {
        let reason = "Pull Request is not mergeable";
        assert!(is_temporary(reason, None));
        assert!(is_temporary(reason, Some(true)));
        assert!(!is_temporary(reason, Some(false)));
        assert!(!is_temporary("A review is required", Some(true)));
    }
}
