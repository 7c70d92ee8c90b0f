//! Reads and updates `orc.json`, a file that orc shares with the orc plugin.
//!
//! Every format that the plugin has used is read, and only orc's own part is ever changed.

use schemars::JsonSchema;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::json_file;
use crate::json_file::Fault;

/// The `schemaVersion` that orc writes. A file with a later one is never changed.
pub const VERSION: u64 = 2;

/// The plugin's phases, which it counts from 1.
pub const PHASES: [&str; 9] = [
    "triage",
    "rfc",
    "plan",
    "start",
    "implement",
    "qa",
    "ship",
    "address",
    "cleanup",
];

/// The content of `orc.json`. It is kept as JSON, so that fields that orc does not know survive.
#[derive(Clone, Debug, Default)]
pub struct Registry(Map<String, Value>);

/// An entry of `orc.json`, in any of its formats.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Session {
    pub id: String,
    pub branch: String,
    pub status: String,
    pub phase: Option<String>,
    pub repos: Vec<String>,
    /// `repo`, `workspace`, or `workspace-member` for a pointer to a workspace's entry.
    pub scope: String,
    pub linked_prs: Vec<ListedPull>,
    #[serde(skip)]
    pub folder: String,
}

/// An entry of `linkedPRs`. The oldest have only a repo and a URL.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ListedPull {
    pub repo: String,
    pub url: String,
    pub stack_id: Option<String>,
    pub stack_position: Option<u32>,
    pub stacked_on: Option<String>,
}

/// The types of the fields that orc reads or replaces.
///
/// The file is parsed into this only to validate it, because serde then reports the line of a field
/// that has the wrong type.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
#[expect(dead_code, reason = "only the parsing matters")]
struct ExpectedTypes {
    schema_version: Option<u64>,
    repos: Option<Vec<IgnoredAny>>,
    #[serde(default)]
    sessions: Vec<ExpectedSessionTypes>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a session as an object")]
#[expect(dead_code, reason = "only the parsing matters")]
struct ExpectedSessionTypes {
    branch: Option<String>,
    git_branch: Option<String>,
    #[serde(rename = "linkedPRs")]
    linked_prs: Option<Vec<IgnoredAny>>,
    per_repo_state: Option<Map<String, Value>>,
}

impl Registry {
    /// Parses the file's content. Returns `None` for a blank file.
    pub fn parse(bytes: &[u8]) -> Result<Option<Self>, Fault> {
        let Some(registry) = json_file::parse(bytes)?.map(Self) else {
            return Ok(None);
        };
        // A later version may have any shape, and is never changed.
        if registry.version() <= VERSION {
            json_file::parse::<ExpectedTypes>(bytes)?;
        }
        Ok(Some(registry))
    }

    /// Returns the `schemaVersion`, or 0 for the plugin's formats that have no such field.
    pub fn version(&self) -> u64 {
        self.0
            .get("schemaVersion")
            .and_then(Value::as_u64)
            .unwrap_or(0)
    }

    /// Returns the entries that name a branch.
    pub fn sessions(&self) -> Vec<Session> {
        items(self.0.get("sessions"))
            .iter()
            .filter_map(read_session)
            .collect()
    }

    /// Sets top-level fields. Entries of `repos` are matched by name, so what others added stays.
    pub fn set_header(&mut self, mut header: Value) {
        let old_repos = items(self.0.get("repos"));
        if let Some(Value::Array(repos)) = header.get_mut("repos") {
            for repo in repos {
                keep_old_fields(repo, old_repos);
            }
        }
        self.0.insert("schemaVersion".into(), VERSION.into());
        if let Value::Object(fields) = header {
            self.0.extend(fields);
        }
    }

    /// Merges `fields` into the entry with the same id, or adds an entry.
    ///
    /// `defaults` fill in only what the entry lacks.
    pub fn put(&mut self, fields: Value, defaults: &Value) {
        let entries = self.entries_mut();
        let has_same_id = |entry: &Value| session_id(entry) == session_id(&fields);
        let index = match entries.iter().position(has_same_id) {
            Some(index) => index,
            None => {
                entries.push(Value::Null);
                entries.len() - 1
            }
        };
        let entry = &mut entries[index];
        let old_entry = entry.clone();
        // This first pass only fixes the order of the keys: those of `fields` precede the defaults.
        overlay(entry, fields.clone());
        // Each of these overrides the one before it.
        overlay(entry, defaults.clone());
        overlay(entry, old_entry);
        overlay(entry, fields);
    }

    /// Sets a session's pull requests.
    ///
    /// Fields that other programs added to a pull request are kept, and so are the pull requests of
    /// repos that `pulls` does not mention.
    pub fn set_pulls(&mut self, session: &str, pulls: &[ListedPull]) {
        let is_session = |entry: &&mut Value| session_id(entry) == Some(session);
        let Some(entry) = self.entries_mut().iter_mut().find(is_session) else {
            return;
        };
        let old_pulls = items(entry.get("linkedPRs"));
        let mut listed = Vec::new();
        for pull in pulls {
            listed.push(pull_with_old_fields(pull, old_pulls));
        }
        for old in old_pulls {
            let is_of_other_repo = pulls.iter().all(|pull| old["repo"] != *pull.repo);
            if is_of_other_repo {
                listed.push(old.clone());
            }
        }
        entry["linkedPRs"] = listed.into();
    }

    /// Removes the entry whose id is `session`.
    pub fn remove(&mut self, session: &str) {
        self.entries_mut()
            .retain(|entry| session_id(entry) != Some(session));
    }

    /// Returns the content of the file.
    pub fn render(&self) -> String {
        format!("{:#}\n", Value::Object(self.0.clone()))
    }

    fn entries_mut(&mut self) -> &mut Vec<Value> {
        self.0
            .entry("sessions")
            .or_insert_with(|| Value::Array(Vec::new()))
            .as_array_mut()
            .expect("`parse` admits only an array in a version that is changed")
    }
}

/// Adds to `repo` the fields that only the old entry of the same name has.
fn keep_old_fields(repo: &mut Value, old_repos: &[Value]) {
    let Some(old) = old_repos.iter().find(|old| old["name"] == repo["name"]) else {
        return;
    };
    let mut merged = old.clone();
    overlay(&mut merged, repo.take());
    *repo = merged;
}

/// Returns `pull` as JSON, with the fields that only the old entry of the same URL has.
fn pull_with_old_fields(pull: &ListedPull, old_pulls: &[Value]) -> Value {
    let mut fields = match old_pulls.iter().find(|old| old["url"] == *pull.url) {
        Some(Value::Object(old_fields)) => old_fields.clone(),
        _ => Map::new(),
    };
    // Unlike `overlay`, this lets a null replace the old value.
    if let Value::Object(new_fields) = serde_json::json!(pull) {
        fields.extend(new_fields);
    }
    Value::Object(fields)
}

/// Reads an entry of any format. Returns `None` if it names no branch.
fn read_session(entry: &Value) -> Option<Session> {
    let branch = first_string(entry, &["gitBranch", "branch"])?;
    let folder = first_string(entry, &["branchSanitized", "branch"]).unwrap_or(branch);
    let repos = items(entry.get("repos")).iter().filter_map(Value::as_str);
    let pulls = items(entry.get("linkedPRs"))
        .iter()
        .filter_map(|pull| ListedPull::deserialize(pull).ok());
    Some(Session {
        id: session_id(entry).unwrap_or(branch).into(),
        branch: branch.into(),
        status: entry["status"].as_str().unwrap_or("in_progress").into(),
        phase: read_phase(entry),
        repos: repos.map(String::from).collect(),
        scope: entry["scope"].as_str().unwrap_or("repo").into(),
        linked_prs: pulls.collect(),
        folder: crate::names::sanitize(folder),
    })
}

/// Returns an entry's phase as text.
///
/// A number is turned into a name only for the plugin's `flow` command, as [`PHASES`] lists no
/// other command's phases.
fn read_phase(entry: &Value) -> Option<String> {
    let phase = entry.get("current_phase").or(entry.get("phase"))?;
    let is_flow = entry["command"]
        .as_str()
        .is_none_or(|command| command == "flow");
    if is_flow && let Some(name) = phase.as_u64().and_then(phase_name) {
        return Some(name.into());
    }
    match phase {
        Value::Null => None,
        Value::String(name) => Some(name.clone()),
        other => Some(other.to_string()),
    }
}

fn phase_name(number: u64) -> Option<&'static str> {
    let index = usize::try_from(number).ok()?.checked_sub(1)?;
    PHASES.get(index).copied()
}

fn session_id(entry: &Value) -> Option<&str> {
    first_string(entry, &["session_id", "sessionId"])
}

/// Returns the string under the first of `keys` that has one. The formats name a field differently.
fn first_string<'a>(entry: &'a Value, keys: &[&str]) -> Option<&'a str> {
    keys.iter().find_map(|key| entry.get(key)?.as_str())
}

/// Returns the items of an array, or none if the value is missing or is no array.
fn items(value: Option<&Value>) -> &[Value] {
    match value {
        Some(Value::Array(items)) => items,
        _ => &[],
    }
}

/// Merges `over` into `under`, object by object. A null in `over` keeps the existing value.
fn overlay(under: &mut Value, over: Value) {
    match (under, over) {
        (_, Value::Null) => {}
        (Value::Object(under), Value::Object(over)) => {
            for (key, value) in over {
                overlay(under.entry(key).or_insert(Value::Null), value);
            }
        }
        (under, over) => *under = over,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn only(registry: &Value) -> Session {
        Registry::parse(registry.to_string().as_bytes())
            .unwrap()
            .unwrap()
            .sessions()
            .remove(0)
    }

    #[test]
    fn the_three_shapes_read_alike() {
        let old =
            json!({"sessions": [{"session_id": "A", "branch": "feat/x", "current_phase": 5}]});
        let second = json!({"schemaVersion": 2, "sessions": [
            {"session_id": "A", "scope": "repo", "branch": "feat/x", "branchSanitized": "feat-x", "current_phase": 5}]});
        let newest = json!({"schema": 1, "sessions": [
            {"sessionId": "A", "gitBranch": "feat/x", "branch": "feat-x", "phase": 5, "totalPhases": 9}]});
        let session = only(&old);
        assert_eq!(
            (session.scope.as_str(), session.folder.as_str()),
            ("repo", "feat-x")
        );
        assert_eq!(session.phase.as_deref(), Some("implement"));
        assert_eq!([only(&second), only(&newest)], [session.clone(), session]);
    }

    #[test]
    fn an_update_keeps_what_others_wrote() {
        let before = json!({"theirs": 1, "sessions": [{"session_id": "A", "status": "old", "mine": true, "links": [1]}]});
        let mut registry = Registry::parse(before.to_string().as_bytes())
            .unwrap()
            .unwrap();
        registry.put(
            json!({"session_id": "A", "status": "new"}),
            &json!({"links": [], "url": null}),
        );
        let entry =
            json!({"session_id": "A", "status": "new", "mine": true, "links": [1], "url": null});
        assert_eq!(
            serde_json::from_str::<Value>(&registry.render()).unwrap(),
            json!({"theirs": 1, "sessions": [entry]})
        );
    }
}
