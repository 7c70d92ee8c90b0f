//! Reads who may merge into a branch on GitHub, and by which methods.

use orc_model::config::Strategy;
use orc_model::error::Result;
use orc_model::landing::merge_rules::{MergeRules, strategy_name};
use orc_model::names::Branch;
use serde::Deserialize;

use super::client::Client;
use super::graphql::{Query, Subject};
use super::protection::Rulesets;

const SETTINGS: &str = "query MergeSettings($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) {
    viewerPermission mergeCommitAllowed squashMergeAllowed rebaseMergeAllowed
    pullRequest(number: $number) {
      isMergeQueueEnabled
      baseRef { refUpdateRule { requiresLinearHistory } }
    }
  }
}";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Settings {
    /// The token of an App has none.
    viewer_permission: String,
    merge_commit_allowed: bool,
    squash_merge_allowed: bool,
    rebase_merge_allowed: bool,
    pull_request: PullSettings,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PullSettings {
    is_merge_queue_enabled: bool,
    base_ref: BaseRef,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct BaseRef {
    ref_update_rule: UpdateRule,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct UpdateRule {
    requires_linear_history: bool,
}

pub fn read(client: &Client, number: u32, base: &Branch) -> Result<MergeRules> {
    let query = Query {
        text: SETTINGS,
        subject: Subject::pull(client, number),
        pointer: "/repository",
    };
    let settings: Settings = query.run(client)?;
    let rulesets = Rulesets::read(client, base)?;
    let pull = &settings.pull_request;
    let is_linear = pull.base_ref.ref_update_rule.requires_linear_history;

    let mut strategies = Vec::new();
    for (strategy, is_enabled) in [
        (Strategy::Merge, settings.merge_commit_allowed && !is_linear),
        (Strategy::Squash, settings.squash_merge_allowed),
        (Strategy::Rebase, settings.rebase_merge_allowed),
    ] {
        let is_allowed = is_enabled && rulesets.allows_merge_method(strategy_name(strategy));
        // A merge queue has a method of its own, and is never told orc's.
        if is_allowed || pull.is_merge_queue_enabled {
            strategies.push(strategy);
        }
    }
    Ok(MergeRules {
        may_merge: !matches!(settings.viewer_permission.as_str(), "READ" | "TRIAGE"),
        strategies,
    })
}
