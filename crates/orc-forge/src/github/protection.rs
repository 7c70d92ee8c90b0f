//! Reads what branch protection and rulesets on GitHub require of a base branch.

use orc_model::error::Result;
use orc_model::names::Branch;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::client::Client;
use crate::http::escape;

/// What all the rulesets that apply to a branch require together.
pub struct Rulesets(Vec<Rule>);

#[derive(Default, Deserialize)]
#[serde(default)]
struct Rule {
    #[serde(rename = "type")]
    kind: String,
    parameters: Parameters,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Parameters {
    required_status_checks: Vec<RequiredCheck>,
    required_approving_review_count: usize,
    require_code_owner_review: bool,
    require_last_push_approval: bool,
    required_reviewers: Vec<IgnoredAny>,
    allowed_merge_methods: Option<Vec<String>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RequiredCheck {
    context: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct BranchDetails {
    protection: Protection,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Protection {
    required_status_checks: RequiredStatuses,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RequiredStatuses {
    enforcement_level: String,
    contexts: Vec<String>,
}

/// Returns the names of the checks that classic branch protection requires.
pub fn classic_required_checks(client: &Client, base: &Branch) -> Result<Vec<String>> {
    // The endpoint for protection is for admins only, but the branch shows this much to anyone.
    let path = format!("branches/{}", escape(base.as_str()));
    let branch: BranchDetails = client.get(&path)?.decode_if_found()?;
    let required = branch.protection.required_status_checks;
    if required.enforcement_level == "off" {
        return Ok(Vec::new());
    }
    Ok(required.contexts)
}

impl Rulesets {
    pub fn read(client: &Client, base: &Branch) -> Result<Self> {
        let path = format!("rules/branches/{}", escape(base.as_str()));
        // Older servers have no rulesets, and some billing plans refuse to list them.
        let rules = client.list_if_allowed(&path, |page: Vec<Rule>| page)?;
        Ok(Self(rules.unwrap_or_default()))
    }

    fn has_rule(&self, kind: &str) -> bool {
        self.0.iter().any(|rule| rule.kind == kind)
    }

    fn parameters(&self) -> impl Iterator<Item = &Parameters> {
        self.0.iter().map(|rule| &rule.parameters)
    }

    pub fn required_checks(&self) -> Vec<String> {
        let checks = self
            .parameters()
            .flat_map(|rule| &rule.required_status_checks);
        checks.map(|check| check.context.clone()).collect()
    }

    /// Returns whether whole workflows have to pass. Such a rule does not name their jobs.
    pub fn requires_workflows(&self) -> bool {
        self.has_rule("workflows")
    }

    pub fn required_approvals(&self) -> usize {
        let counts = self
            .parameters()
            .map(|rule| rule.required_approving_review_count);
        counts.max().unwrap_or(0)
    }

    /// Returns whether it matters who approves, so that counting approvals is not enough.
    pub fn requires_certain_reviewers(&self) -> bool {
        self.parameters().any(|rule| {
            rule.require_code_owner_review
                || rule.require_last_push_approval
                || !rule.required_reviewers.is_empty()
        })
    }

    /// Returns whether every rule allows `method`, which is `merge`, `squash` or `rebase`.
    pub fn allows_merge_method(&self, method: &str) -> bool {
        if method == "merge" && self.has_rule("required_linear_history") {
            return false;
        }
        self.parameters()
            .filter_map(|rule| rule.allowed_merge_methods.as_ref())
            .all(|allowed| allowed.iter().any(|name| name == method))
    }
}
