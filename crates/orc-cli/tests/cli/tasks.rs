//! `orc task`: the graph, by hand.

use orc_testkit::Workspace;
use serde_json::json;

use crate::fixtures::{each, one_task, planned_flow, tasks, text, two_repos};

#[track_caller]
fn assert_lists(ws: &Workspace, args: &str, ids: &[&str]) {
    assert_eq!(
        each(
            &ws.orc(&format!("task {args} --json")).succeeds().json(),
            "id"
        ),
        ids,
        "task {args}"
    );
}

#[test]
fn a_task_has_the_documented_fields() {
    let ws = two_repos();
    ws.orc("task add Endpoint --repo api")
        .succeeds()
        .says("t-1");
    let added = ws.orc("task add 'Login form' --repo ui --description Details --depends-on t-1 --priority 1 --json");
    let added = added.succeeds().json();

    let expected = json!({
        "id": "t-2", "title": "Login form", "description": "Details", "status": "open", "resolution": null,
        "priority": 1, "repo": "ui", "flow": null, "parent": null, "depends_on": ["t-1"], "notes": [],
        "attention": null,
    });
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(added.get(field), Some(value), "{field}");
    }
    assert_eq!(ws.task("t-2"), added);
    ws.orc("task show t-2")
        .succeeds()
        .says("Login form")
        .says("Details")
        .says("t-1");
    ws.orc("task list")
        .succeeds()
        .says("Endpoint")
        .says("Login form");
}

#[test]
fn with_no_flag_a_task_belongs_to_the_repo_it_was_added_in() {
    assert_eq!(one_task().task("t-1")["repo"], "app");
    assert_eq!(
        two_repos().orc("task add Think --json").succeeds().json()["repo"],
        json!(null)
    );
}

#[test]
fn an_unknown_repo_or_dependency_adds_nothing() {
    let ws = two_repos();
    ws.orc("task add Work --repo web").exits(2).says("web");
    ws.orc("task add Work --repo api --depends-on t-7")
        .fails()
        .says("t-7");
    assert_lists(&ws, "list --all", &[]);
}

#[test]
fn ready_tasks_come_by_priority_and_wait_for_their_dependencies() {
    let ws = two_repos();
    ws.orc("task add Low --repo api --priority 3").succeeds();
    ws.orc("task add High --repo ui --priority 1").succeeds();
    ws.orc("task add Urgent --repo ui --priority 0 --depends-on t-1")
        .succeeds();
    assert_lists(&ws, "ready", &["t-2", "t-1"]);
    assert_lists(&ws, "ready --limit 1", &["t-2"]);
    assert_lists(&ws, "ready --repo api", &["t-1"]);

    ws.orc("task close t-1 --done").succeeds();
    assert_lists(&ws, "ready", &["t-3", "t-2"]);
}

#[test]
fn a_list_narrows_to_a_repo_or_a_flow() {
    let ws = planned_flow();
    ws.orc("task add Chore --repo api").succeeds();
    assert_lists(&ws, "list --repo api", &["t-1", "t-3"]);
    assert_lists(&ws, "list --flow feat/sso", &["t-1", "t-2"]);
    assert_lists(&ws, "list --limit 1", &["t-1"]);
    assert_lists(&ws, "ready --flow feat/sso", &["t-1"]);
}

#[test]
fn closed_tasks_are_listed_only_on_request() {
    let ws = tasks(3);
    ws.orc("task close t-1 t-3 -m 'Done by hand'").succeeds();
    assert_eq!(ws.state("t-3"), "closed/done");
    ws.orc("task show t-3").succeeds().says("Done by hand");
    assert_lists(&ws, "list", &["t-2"]);
    let all = ws.orc("task list --all --json").succeeds().json();
    let mut ids = each(&all, "id");
    ids.sort();
    assert_eq!(ids, ["t-1", "t-2", "t-3"]);
}

#[test]
fn notes_are_kept_in_order() {
    let ws = one_task();
    ws.orc("task note t-1 First").succeeds();
    ws.orc("task note t-1 'Then this' --json").succeeds().json();
    let notes = &ws.task("t-1")["notes"];
    assert_eq!(each(notes, "text"), ["First", "Then this"]);
    assert!(!text(&notes[0]["at"]).is_empty() && !text(&notes[0]["author"]).is_empty());
}

#[test]
fn a_cycle_is_refused_by_name() {
    let ws = tasks(3);
    ws.orc("task depend t-2 --on t-1").succeeds();
    ws.orc("task depend t-3 --on t-2").succeeds();
    ws.orc("task depend t-1 --on t-3 --json")
        .exits(2)
        .error("cycle")
        .says("t-1")
        .says("t-2")
        .says("t-3");
    ws.orc("task depend t-1 --on t-1 --json")
        .exits(2)
        .error("cycle");
    assert_eq!(ws.task("t-1")["depends_on"], json!([]));
    assert_eq!(ws.task("t-3")["depends_on"], json!(["t-2"]));
}

#[test]
fn landed_work_cannot_be_retried() {
    let ws = one_task();
    ws.orc("run").succeeds();
    ws.orc("task retry t-1").fails().says("t-1");
    assert_eq!(ws.state("t-1"), "closed/landed");
}
