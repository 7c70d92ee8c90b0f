//! A worker splits its task.

use orc_testkit::Workspace;
use serde_json::json;

use crate::fixtures::{assert_mentions, each, explanation, one_task, planned_flow, tasks};
use crate::scoped_bd::REFUSED;

const SPLIT: &str = r#"split() { marker "{\"status\":\"decomposed\",\"children\":[\"$1\"]}"; }"#;

/// `first` is the first attempt at `t-1`. Every other attempt writes a file.
fn splitting<'a>(ws: &'a Workspace, first: &str) -> &'a Workspace {
    ws.worker(&format!(
        "{SPLIT}\n{REFUSED}
         if [ $ORC_TASK#$ORC_ATTEMPT = t-1#1 ]; then {first}; else ls > $ORC_TASK.txt; ok; fi"
    ))
}

#[test]
fn children_work_in_their_parents_repo_and_flow() {
    let ws = planned_flow();
    splitting(&ws, "bd create Part; split t-1.1")
        .orc("run")
        .succeeds();
    assert_eq!(ws.attempts(), ["t-1#1", "t-1.1#1", "t-1#2", "t-2#1"]);
    let (parent, child) = (ws.task("t-1"), ws.task("t-1.1"));
    assert_eq!(
        [&child["repo"], &child["flow"], &child["parent"]],
        [&parent["repo"], &parent["flow"], &parent["id"]]
    );
    assert!(
        ws.repo("api").has("feat/sso", "t-1.1.txt") && !ws.repo("api").has("main", "t-1.1.txt")
    );
    assert_mentions(&ws.prompt("t-1.1"), &["POST /token answers 201."]);
}

#[test]
fn children_land_on_their_parents_base() {
    let ws = Workspace::lone();
    ws.repo("app").git("branch release");
    let bead =
        json!({ "id": "t-1", "title": "Backport", "metadata": { "base_branch": "release" } });
    ws.write("../backlog.jsonl", &bead.to_string())
        .orc("task import ../backlog.jsonl")
        .succeeds();
    splitting(&ws, "bd create Part; split t-1.1")
        .orc("run")
        .succeeds();
    assert_eq!(
        ws.repo("app").files("release"),
        ["README.md", "t-1.1.txt", "t-1.txt"]
    );
    assert_eq!(ws.repo("app").files("main"), ["README.md"]);
}

#[test]
fn children_wait_for_the_end_of_their_parents_attempt() {
    let ws = one_task();
    let mut run = splitting(&ws, "bd create Part; raise filed; await go; split t-1.1").spawn("run");
    run.until("the child is filed", || ws.raised("filed"));
    assert_eq!(ws.orc("task ready --json").json(), json!([]));
    ws.orc("task add Other").succeeds();
    run.until("a later task has landed", || {
        ws.state("t-2") == "closed/landed"
    });
    ws.raise("go");
    run.wait().succeeds();
    assert_eq!(ws.attempts(), ["t-1#1", "t-2#1", "t-1.1#1", "t-1#2"]);
}

#[test]
fn the_parent_runs_again_with_its_own_work_and_its_childrens() {
    let ws = one_task();
    ws.config("run.attempts = 1");
    splitting(
        &ws,
        "touch begun; bd create One; bd create Two; bd dep add t-1.1 t-1.2; split t-1.1",
    );
    ws.orc("run").succeeds();
    assert_eq!(ws.attempts(), ["t-1#1", "t-1.2#1", "t-1.1#1", "t-1#2"]);
    assert_mentions(&ws.read("t-1.txt"), &["begun", "t-1.1.txt", "t-1.2.txt"]);
    assert!(!ws.read("t-1.1.txt").contains("begun"));
    assert_mentions(&ws.prompt("t-1"), &["t-1.1 One: landed"]);
}

#[test]
fn a_run_of_the_parent_covers_its_children() {
    let ws = tasks(2);
    let run = splitting(&ws, "bd create Part; split t-1.1")
        .orc("run t-1 --json")
        .succeeds()
        .json();
    assert_eq!(each(&run["closed"], "id"), ["t-1.1", "t-1"]);
    assert_eq!(ws.state("t-2"), "open");
}

#[test]
fn ok_with_an_open_child_waits_for_it() {
    let ws = one_task();
    splitting(&ws, "touch begun; bd create Part; ok")
        .orc("run")
        .succeeds();
    assert_eq!(
        ws.repo("app").subjects("main"),
        ["Task 1", "Part", "Write README.md"]
    );
}

#[test]
fn the_children_of_a_failed_attempt_wait_for_a_person() {
    let ws = one_task();
    splitting(&ws, "bd create Part; error")
        .orc("run")
        .exits(3)
        .says("its parent");
    assert_eq!(ws.attempts(), ["t-1#1"]);
    ws.orc("task retry t-1").succeeds();
    ws.orc("run").succeeds();
    assert_eq!(ws.attempts(), ["t-1#1", "t-1.1#1", "t-1#2"]);
}

#[test]
fn children_cannot_wait_for_their_parent_or_in_a_circle() {
    let ws = one_task();
    let first = "bd create One; bd create Two --deps t-1.1
                 refused bd dep add t-1.1 t-1; refused bd dep add t-1.1 t-1.2; refused bd dep add t-1.1 t-1.1; ok";
    splitting(&ws, first).orc("run").succeeds();
}

#[test]
fn depth_and_number_have_limits() {
    let ws = one_task();
    ws.config("run = { max_depth = 2, max_children = 1 }");
    ws.worker(r#"while bd create Part 2>> "$SCRATCH/refusals"; do :; done; touch $ORC_TASK; ok"#);
    ws.orc("run").succeeds();
    assert_eq!(
        each(&ws.orc("task list --all --json").json(), "id"),
        ["t-1", "t-1.1", "t-1.1.1"]
    );
    assert_mentions(
        &ws.evidence("refusals"),
        &["at most 1 child", "only 2 deep"],
    );
    for id in ["t-1", "t-1.1.1"] {
        assert!(
            !ws.prompt(id).contains("bd create"),
            "{id} is offered what it may not do"
        );
    }
}

#[test]
fn a_false_claim_of_children_is_malformed() {
    for first in [
        "split t-1.1",
        "split t-2",
        "bd create Part; split t-2",
        r#"marker '{"status":"decomposed"}'"#,
    ] {
        let ws = tasks(2);
        splitting(&ws, first).orc("run t-1").exits(3);
        assert_eq!(
            (ws.state("t-1"), ws.attempts().len()),
            ("open/malformed".into(), 1),
            "{first}"
        );
    }
}

#[test]
fn naming_the_same_children_again_does_not_go_on_for_ever() {
    let ws = one_task();
    ws.worker(&format!(
        "{SPLIT}
         if [ $ORC_TASK = t-1.1 ]; then touch part; ok; else [ $ORC_ATTEMPT = 2 ] || bd create Part; split t-1.1; fi"
    ));
    ws.orc("run").exits(3);
    assert_mentions(&explanation(&ws, "t-1"), &["no child is open"]);
}
