//! `orc.json`, a file that orc shares with the orc plugin: reads every shape of it, and changes only its own part.

use schemars::JsonSchema;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::json_file;
use crate::json_file::Fault;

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

#[derive(Clone, Debug, Default)]
pub struct Registry(Map<String, Value>);

/// An entry of any shape, in one vocabulary.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Session {
    pub id: String,
    pub branch: String,
    pub status: String,
    pub phase: Option<String>,
    pub repos: Vec<String>,
    /// `repo`, `workspace`, or `workspace-member` for a mere pointer to a workspace's entry.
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

/// The types of the fields that orc reads or replaces. Parsing into these gives the line of one that is wrong.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
#[expect(dead_code, reason = "only the parsing matters")]
struct Shape {
    schema_version: Option<u64>,
    repos: Option<Vec<IgnoredAny>>,
    #[serde(default)]
    sessions: Vec<SessionShape>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a session as an object")]
#[expect(dead_code, reason = "only the parsing matters")]
struct SessionShape {
    branch: Option<String>,
    git_branch: Option<String>,
    #[serde(rename = "linkedPRs")]
    linked_prs: Option<Vec<IgnoredAny>>,
    per_repo_state: Option<Map<String, Value>>,
}

fn text<'a>(entry: &'a Value, keys: &[&str]) -> Option<&'a str> {
    keys.iter().find_map(|key| entry.get(key)?.as_str())
}

fn id(entry: &Value) -> Option<&str> {
    text(entry, &["session_id", "sessionId"])
}

impl Registry {
    /// `None` for a blank file.
    pub fn parse(bytes: &[u8]) -> Result<Option<Self>, Fault> {
        let Some(registry) = json_file::parse(bytes)?.map(Self) else {
            return Ok(None);
        };
        // A later version may have any shape, and is never changed.
        if registry.version() <= VERSION {
            json_file::parse::<Shape>(bytes)?;
        }
        Ok(Some(registry))
    }

    /// 0 for the shapes that came before there were versions, or that count in another way.
    pub fn version(&self) -> u64 {
        self.0
            .get("schemaVersion")
            .and_then(Value::as_u64)
            .unwrap_or(0)
    }

    pub fn sessions(&self) -> Vec<Session> {
        let session = |entry: &Value| {
            let branch = text(entry, &["gitBranch", "branch"])?;
            let phase = ["current_phase", "phase"]
                .iter()
                .find_map(|key| entry.get(key));
            let is_flow = text(entry, &["command"]).is_none_or(|command| command == "flow");
            let named = |number: u64| {
                PHASES
                    .get(usize::try_from(number).ok()?.checked_sub(1)?)
                    .filter(|_| is_flow)
            };
            let repos = entry
                .get("repos")
                .and_then(Value::as_array)
                .into_iter()
                .flatten();
            Some(Session {
                id: id(entry).unwrap_or(branch).into(),
                branch: branch.into(),
                status: text(entry, &["status"]).unwrap_or("in_progress").into(),
                phase: phase.filter(|phase| !phase.is_null()).map(|phase| {
                    let name = phase.as_str().or_else(|| named(phase.as_u64()?).copied());
                    name.map_or_else(|| phase.to_string(), Into::into)
                }),
                repos: repos.filter_map(Value::as_str).map(Into::into).collect(),
                linked_prs: entry["linkedPRs"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .filter_map(|pull| ListedPull::deserialize(pull).ok())
                    .collect(),
                scope: text(entry, &["scope"]).unwrap_or("repo").into(),
                folder: crate::names::sanitize(
                    text(entry, &["branchSanitized", "branch"]).unwrap_or(branch),
                ),
            })
        };
        self.0
            .get("sessions")
            .and_then(Value::as_array)
            .into_iter()
            .flatten()
            .filter_map(session)
            .collect()
    }

    /// Sets top-level fields. Entries of `repos` are matched by name, so that what others added to them stays.
    pub fn set_header(&mut self, mut header: Value) {
        let old = self
            .0
            .get("repos")
            .and_then(Value::as_array)
            .cloned()
            .unwrap_or_default();
        for repo in header
            .get_mut("repos")
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten()
        {
            if let Some(mut known) = old
                .iter()
                .find(|known| known["name"] == repo["name"])
                .cloned()
            {
                overlay(&mut known, repo.take());
                *repo = known;
            }
        }
        self.0.insert("schemaVersion".into(), VERSION.into());
        self.0
            .extend(header.as_object().cloned().unwrap_or_default());
    }

    /// Lays `fields` over the entry with the same id. `defaults` fill in only what that entry lacks.
    pub fn put(&mut self, fields: Value, defaults: &Value) {
        let sessions = self.entries();
        let index = sessions
            .iter()
            .position(|entry| id(entry) == id(&fields))
            .unwrap_or_else(|| {
                sessions.push(Value::Null);
                sessions.len() - 1
            });
        let before = sessions[index].clone();
        overlay(&mut sessions[index], fields.clone());
        for layer in [defaults.clone(), before, fields] {
            overlay(&mut sessions[index], layer);
        }
    }

    /// Sets the session's pull requests, keeping what others have added to each. Those of other repos stay.
    pub fn set_pulls(&mut self, session: &str, pulls: &[ListedPull]) {
        let Some(entry) = self
            .entries()
            .iter_mut()
            .find(|entry| id(entry) == Some(session))
        else {
            return;
        };
        let old = entry["linkedPRs"].as_array().cloned().unwrap_or_default();
        let updated = pulls.iter().map(|pull| {
            let mut fields = old
                .iter()
                .find(|old| old["url"] == *pull.url)
                .and_then(Value::as_object)
                .cloned()
                .unwrap_or_default();
            fields.extend(
                serde_json::json!(pull)
                    .as_object()
                    .cloned()
                    .unwrap_or_default(),
            );
            Value::Object(fields)
        });
        let others = old
            .iter()
            .filter(|old| pulls.iter().all(|pull| old["repo"] != *pull.repo))
            .cloned();
        entry["linkedPRs"] = updated.chain(others).collect();
    }

    pub fn remove(&mut self, session: &str) {
        self.entries().retain(|entry| id(entry) != Some(session));
    }

    fn entries(&mut self) -> &mut Vec<Value> {
        let sessions = self
            .0
            .entry("sessions")
            .or_insert_with(|| Value::Array(Vec::new()));
        sessions
            .as_array_mut()
            .expect("`parse` admits only an array in a version that is changed")
    }

    pub fn render(&self) -> String {
        format!("{:#}\n", Value::Object(self.0.clone()))
    }
}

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
