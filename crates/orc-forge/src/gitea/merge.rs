//! Merges a pull request on Gitea, and works out what happened when the request fails.

use std::time::Duration;

use orc_model::config::Strategy;
use orc_model::error::Result;
use orc_model::names::Oid;
use orc_model::readiness::PullState;
use orc_sys::retry::Backoff;
use serde::Serialize;
use ureq::http::Method;

use super::client::Client;
use super::pulls;
use crate::forge::Merging;

const MAX_TRIES: u32 = 30;
const PAUSE: Duration = Duration::from_secs(1);

#[derive(Serialize)]
struct MergeRequest<'a> {
    #[serde(rename = "Do")]
    method: &'static str,
    head_commit_id: &'a Oid,
    delete_branch_after_merge: bool,
}

pub fn merge(client: &Client, number: u32, head: &Oid, strategy: Strategy) -> Result<Merging> {
    let method = match strategy {
        Strategy::Merge => "merge",
        Strategy::Squash => "squash",
        Strategy::Rebase => "rebase",
    };
    let request = MergeRequest {
        method,
        head_commit_id: head,
        delete_branch_after_merge: false,
    };
    let mut backoff = Backoff::constant(PAUSE);
    for _ in 0..MAX_TRIES {
        if let Some(outcome) = try_merge(client, number, &request)? {
            return Ok(outcome);
        }
        backoff.sleep(client.http.cancel())?;
    }
    // For a conflict, Gitea answers "try again later" forever.
    let reason = "it conflicts with its base, or the forge is still checking whether it does";
    Ok(Merging::Refused(reason.into()))
}

/// Asks once for the merge. Returns `None` if Gitea says to try again.
fn try_merge(client: &Client, number: u32, request: &MergeRequest) -> Result<Option<Merging>> {
    let response = client.send(Method::POST, &format!("pulls/{number}/merge"), request)?;
    if response.is_success() {
        return Ok(Some(Merging::Merged));
    }

    // One status code has many meanings, and a failure can follow a merge that was made.
    let pull = pulls::get(client, number)?;
    match pull.state {
        PullState::Merged => return Ok(Some(Merging::Merged)),
        PullState::Closed => return Ok(Some(Merging::Refused("it is closed".into()))),
        PullState::Open => {}
    }
    let reason = response.message();
    if pull.head != *request.head_commit_id || reason.contains("head out of date") {
        return Ok(Some(Merging::HeadMoved));
    }
    let is_temporary = reason.contains("try again") || reason.contains("push out of date");
    match response.status {
        405 | 409 if is_temporary => Ok(None),
        409 if reason.is_empty() => Ok(Some(Merging::Refused("it conflicts with its base".into()))),
        405 | 409 | 422 | 423 => Ok(Some(Merging::Refused(reason))),
        _ => Err(response.to_error()),
    }
}
