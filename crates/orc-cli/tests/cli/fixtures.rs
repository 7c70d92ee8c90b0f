//! The starting points and readers that several topics share.

use orc_testkit::Workspace;
use serde_json::Value;

/// Its merge order is neither the order of the slices nor that of the alphabet.
pub const PLAN: &str = "\
# Single sign-on

## Repo touchpoints
- api: token endpoint
- ui: login form

Merge order: ui → api

## Cross-repo contract
POST /token answers 201.

### Slice 1 — Token endpoint
- repo: api
- acceptance:
  - a wrong password gives 401

Hash before comparing.

### Slice 2 — Login form
- repo: ui
- depends_on: [1]
";

/// A check that passes on the target, so that a failure is the change's own. Its output is not in its text.
pub const NOT_BROKEN: &str = "test ! -e broken || { cat broken; exit 1; }";

pub fn two_repos() -> Workspace {
    Workspace::with_repos(["api", "ui"])
}

/// A lone repo with the task `t-1`.
pub fn one_task() -> Workspace {
    tasks(1)
}

/// A lone repo with the tasks `t-1` to `t-<count>`, titled `Task 1` and so on.
pub fn tasks(count: usize) -> Workspace {
    let ws = Workspace::lone();
    for number in 1..=count {
        ws.orc(&format!("task add 'Task {number}'")).succeeds();
    }
    ws
}

/// The flow `feat/sso`, started from [`PLAN`].
pub fn planned_flow() -> Workspace {
    let ws = two_repos();
    ws.write("plan.md", PLAN)
        .orc("start feat/sso --plan plan.md --all-repos")
        .succeeds();
    ws
}

/// The flow `feat/sso` with both tasks on its branches.
pub fn finished_flow() -> Workspace {
    let ws = planned_flow();
    ws.orc("run").succeeds();
    ws
}

pub fn flow_status(ws: &Workspace) -> Value {
    ws.orc("status feat/sso --json").succeeds().json()["flows"][0]["status"].clone()
}

/// One text field of each object in an array.
#[track_caller]
pub fn each<'a>(array: &'a Value, field: &str) -> Vec<&'a str> {
    let objects = array
        .as_array()
        .unwrap_or_else(|| panic!("not an array: {array}"));
    objects.iter().map(|object| text(&object[field])).collect()
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value
        .as_str()
        .unwrap_or_else(|| panic!("not a string: {value}"))
}

/// A task's notes and the reason it waits, as one text.
pub fn explanation(ws: &Workspace, id: &str) -> String {
    let task = ws.task(id);
    format!(
        "{}\n{}",
        task["attention"]["message"],
        each(&task["notes"], "text").join("\n")
    )
}

#[track_caller]
pub fn assert_mentions(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "expected {word:?} in:\n{text}");
    }
}
