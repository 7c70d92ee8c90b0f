//! Merges a pull request on Gitea, and works out what happened when the request fails.

use std::time::Duration;

use orc_model::config::Strategy;
use orc_model::error::Result;
use orc_model::landing::merge_rules::{MergeRules, strategy_name};
use orc_model::names::{Branch, Oid};
use orc_model::readiness::PullState;
use orc_sys::retry::Backoff;
use serde::{Deserialize, Serialize};
use ureq::http::Method;

use super::client::Client;
use super::{dependencies, pulls};
use crate::forge::Merging;
use crate::http::escape;

const MAX_TRIES: u32 = 30;
const PAUSE: Duration = Duration::from_secs(1);

#[derive(Serialize)]
struct MergeRequest<'a> {
    #[serde(rename = "Do")]
    method: &'static str,
    head_commit_id: &'a Oid,
    delete_branch_after_merge: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RepoSettings {
    allow_merge_commits: Option<bool>,
    allow_squash_merge: Option<bool>,
    allow_rebase: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct BranchAccess {
    user_can_merge: Option<bool>,
}

/// Returns who may merge into `base`, and how. What Gitea does not mention counts as allowed.
pub fn rules(client: &Client, base: &Branch) -> Result<MergeRules> {
    let settings: RepoSettings = client.repo()?.decode()?;
    let path = format!("branches/{}", escape(base.as_str()));
    let branch: BranchAccess = client.get(&path)?.decode_if_found()?;
    let mut strategies = Vec::new();
    for (strategy, is_allowed) in [
        (Strategy::Merge, settings.allow_merge_commits),
        (Strategy::Squash, settings.allow_squash_merge),
        (Strategy::Rebase, settings.allow_rebase),
    ] {
        if is_allowed != Some(false) {
            strategies.push(strategy);
        }
    }
    Ok(MergeRules {
        may_merge: branch.user_can_merge != Some(false),
        strategies,
    })
}

pub fn merge(client: &Client, number: u32, head: &Oid, strategy: Strategy) -> Result<Merging> {
    // Gitea would answer with a 500 that gives no reason.
    let dependencies = dependencies::open(client, number)?;
    if !dependencies.is_empty() && pulls::get(client, number)?.state == PullState::Open {
        let reason = format!("it depends on {}", dependencies.join(", "));
        return Ok(Merging::Refused(reason));
    }
    let request = MergeRequest {
        method: strategy_name(strategy),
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
        405 if reason.contains("behind the base") => Ok(Some(Merging::Behind)),
        405 | 409 if is_temporary => Ok(None),
        409 if reason.is_empty() => Ok(Some(Merging::Refused("it conflicts with its base".into()))),
        405 | 409 | 422 | 423 => Ok(Some(Merging::Refused(reason))),
        _ => Err(response.to_error()),
    }
}
