//! Finds what a repo's own `orc.toml` sets that has no effect in a workspace.

use toml::{Table, Value};

use super::root::Config;
use crate::names::RepoName;

/// A value that is not a table, with the keys that lead to it.
struct Setting<'a> {
    path: Vec<&'a str>,
    value: &'a Value,
}

impl Config {
    /// Returns the dotted keys that the workspace ignores in `member`'s own file.
    ///
    /// A key to which the workspace gives the same value is not listed, as nothing is lost.
    pub fn ignored_keys(&self, member: &RepoName) -> Vec<String> {
        let Some(member_config) = self.members.get(member) else {
            return Vec::new();
        };
        let member_table: Table = member_config.effective.parse().unwrap_or_default();
        let workspace_table: Table = self.effective.parse().unwrap_or_default();
        let workspace = settings_of(&workspace_table);
        settings_of(&member_table)
            .iter()
            .filter(|setting| !takes_effect(setting, member, &workspace))
            .map(|setting| setting.path.join("."))
            .collect()
    }
}

/// Returns whether a `setting` in `member`'s own file takes effect under the `workspace`'s settings.
fn takes_effect(setting: &Setting, member: &RepoName, workspace: &[Setting]) -> bool {
    let workspace_value = value_at(workspace, &setting.path);
    match (setting.path.as_slice(), setting.value) {
        (["repo", key], value) => repo_key_takes_effect(key, value, member, workspace),
        (["repos", name, key], value) if *name == member.as_str() => {
            repo_key_takes_effect(key, value, member, workspace)
        }
        (["gate", "approval" | "protected"], _) => true,
        // Nothing of such a list is lost if the workspace's list has all of its items.
        (["gate", "checks"] | ["sandbox", _], Value::Array(items)) => match workspace_value {
            Some(Value::Array(workspace_items)) => {
                items.iter().all(|item| workspace_items.contains(item))
            }
            _ => items.is_empty(),
        },
        (_, value) => workspace_value == Some(value),
    }
}

/// Returns whether `member` may set `key` of its own repo table to `value`.
///
/// Only the workspace may say where a forge token is sent, so a member can only repeat that.
fn repo_key_takes_effect(
    key: &str,
    value: &Value,
    member: &RepoName,
    workspace: &[Setting],
) -> bool {
    if !matches!(key, "forge" | "forge_url") {
        return true;
    }
    let for_member = value_at(workspace, &["repos", member.as_str(), key]);
    let for_all_repos = value_at(workspace, &["repo", key]);
    for_member.or(for_all_repos) == Some(value)
}

fn value_at<'a>(settings: &[Setting<'a>], path: &[&str]) -> Option<&'a Value> {
    let found = settings.iter().find(|setting| setting.path == path)?;
    Some(found.value)
}

/// Flattens a table, and the tables inside it, into a list of settings.
fn settings_of(table: &Table) -> Vec<Setting<'_>> {
    let mut settings = Vec::new();
    for (key, value) in table {
        let Value::Table(inner) = value else {
            settings.push(Setting {
                path: vec![key],
                value,
            });
            continue;
        };
        for mut setting in settings_of(inner) {
            setting.path.insert(0, key);
            settings.push(setting);
        }
    }
    settings
}
