//! `orc log` and `orc diff`.

use serde_json::json;

use crate::fixtures::{NOT_BROKEN, each, finished_flow, one_task, text};

#[test]
fn the_log_holds_each_attempt_and_what_it_printed() {
    let ws = one_task();
    ws.checks([NOT_BROKEN]).worker(
        r#"echo "thinking $ORC_ATTEMPT"; echo "warning $ORC_ATTEMPT" >&2
           if [ $ORC_ATTEMPT = 1 ]; then touch broken; else mv broken fixed; fi; ok"#,
    );
    ws.orc("run").succeeds();

    let log = ws.orc("log t-1 --json").succeeds().json();
    let attempts = log["attempts"].as_array().unwrap();
    assert_eq!(
        attempts
            .iter()
            .map(|attempt| &attempt["number"])
            .collect::<Vec<_>>(),
        [1, 2]
    );
    assert!(
        attempts
            .iter()
            .all(|attempt| !attempt["id"].is_null() && attempt["outcome"].is_string())
    );
    assert!(!log["task"].is_null() && !log["events"].as_array().unwrap().is_empty());
    ws.orc("log t-1")
        .succeeds()
        .says("thinking 1")
        .says("thinking 2")
        .says("warning 2");
}

#[test]
fn the_diff_is_that_of_the_patch_set() {
    let ws = one_task();
    let app = ws.repo("app");
    let base = app.tip("main");
    ws.config("gate.approval = 'human'")
        .worker("echo edited > README.md; ok")
        .orc("run")
        .exits(3);
    app.commit("later", "");

    let diff = ws.orc("diff t-1 --json").succeeds().json();
    assert_eq!(
        [&diff["id"], &diff["task"], &diff["base"]],
        ["ps-1", "t-1", &base]
    );
    assert_eq!(diff["files"], json!(["README.md"]));
    assert_eq!(app.show(text(&diff["head"]), "README.md"), "edited");
    assert_eq!(ws.orc("diff ps-1 --json").succeeds().json(), diff);

    let plain = ws
        .orc("diff t-1")
        .succeeds()
        .says("-# app\n+edited\n")
        .stdout;
    assert_eq!(plain.trim_end(), text(&diff["diff"]).trim_end());
    app.write("the.patch", &plain);
    app.git("apply the.patch");
    assert_eq!(app.read("README.md"), "edited");
}

#[test]
fn history_needs_no_repo_flag_and_outlives_the_flow() {
    let ws = finished_flow();
    ws.orc("land").succeeds();
    ws.orc("cleanup feat/sso").succeeds();
    ws.orc("diff t-2").succeeds().says("+Login form");
    assert_eq!(
        each(
            &ws.orc("log t-2 --json").succeeds().json()["attempts"],
            "outcome"
        )
        .len(),
        1
    );
}

#[test]
fn a_task_that_never_ran_has_no_attempt_and_no_diff() {
    let ws = one_task();
    assert_eq!(
        ws.orc("log t-1 --json").succeeds().json()["attempts"],
        json!([])
    );
    ws.orc("diff t-1").fails().says("t-1");
    ws.orc("log t-9").fails().says("t-9");
}

#[test]
fn a_flow_has_a_diff_before_and_after_it_lands() {
    let ws = finished_flow();
    let changes = |field: &str| {
        let diff = ws.orc("diff feat/sso --json").succeeds().json();
        each(&diff["changes"], field).join(" ")
    };
    assert_eq!(changes("repo"), "ui api");
    assert_eq!(changes("state"), "unlanded unlanded");
    let of_api = ws.orc("diff feat/sso --repo api").succeeds().stdout;
    assert!(of_api.starts_with("diff --git") && !of_api.contains("Login form"));
    let before = changes("diff");

    ws.repo("api").commit("unrelated", "");
    ws.config("repo.strategy = 'squash'").orc("land").succeeds();
    assert_eq!(changes("state"), "landed landed");
    ws.orc("cleanup feat/sso").succeeds();
    assert_eq!(changes("diff"), before);
    ws.orc("diff feat/sso")
        .says("# api: 1 file, landed on main")
        .says("+Token endpoint");
    ws.orc("diff feat/ss").exits(2).says("`feat/sso`?");
}

#[test]
fn a_task_wins_over_a_flow_of_its_name() {
    let ws = one_task();
    ws.checks(["echo all $((2 + 3)) tests are green"]);
    ws.orc("run").succeeds();
    ws.orc("start t-1").succeeds();
    ws.orc("diff t-1").says("+Task 1").says("`flow:t-1`");
    ws.orc("log t-1").says("│ all 5 tests are green");
    let landing = ws.orc("log t-1 --json").json()["landing"].clone();
    assert_eq!(landing["checks"][0]["output"], "all 5 tests are green\n");
    ws.orc("diff flow:t-1").succeeds().says("has no change");
    let log = ws.orc("log flow:t-1 --json").succeeds().json();
    assert_eq!(log["flow"]["branch"], "t-1");
}
