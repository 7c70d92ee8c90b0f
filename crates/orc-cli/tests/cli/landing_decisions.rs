//! Who decides: a reviewing agent, or a person for what no program may ship.

use orc_testkit::Workspace;

use crate::fixtures::{PLAN, assert_mentions, explanation, one_task, planned_flow, text};

/// The script may call `answer DECISION NOTES`.
fn reviewed_by<'a>(ws: &'a Workspace, script: &str) -> &'a Workspace {
    let answer = r#"answer() {
        marker "{\"status\":\"ok\",\"decision\":\"$1\",\"notes\":\"$2\",\"usage\":{\"cost_usd\":0.5}}"; }"#;
    ws.agent(
        "critic",
        &format!("{answer}\ncp \"$PROMPT\" \"$SCRATCH/$ORC_TASK.review\"\n{script}"),
    )
    .config("gate = { approval = 'agent', reviewer = 'critic' }")
}

#[test]
fn the_reviewer_gets_the_diff_and_the_acceptance_lines_and_its_cost_counts() {
    let ws = planned_flow();
    reviewed_by(&ws, "echo looking; answer ship 'does the job'")
        .orc("run")
        .succeeds();
    assert_mentions(
        &ws.evidence("t-1.review"),
        &[
            "+Token endpoint",
            "a wrong password gives 401",
            "answers 201",
        ],
    );
    ws.orc("log t-1")
        .says("by reviewer critic: does the job")
        .says("looking")
        .says("$0.50");
    assert_eq!(ws.orc("status --json").json()["usage"]["cost_usd"], 1.0);
    assert_eq!(ws.task("t-1")["attempts"], 1);
}

#[test]
fn iterate_reaches_the_next_worker_until_the_attempts_are_used_up() {
    let ws = one_task();
    ws.worker(r#"cp "$PROMPT" "$SCRATCH/work"; echo $ORC_ATTEMPT >> file; ok"#)
        .config("run.attempts = 2");
    reviewed_by(&ws, "answer iterate 'add a test'")
        .orc("run")
        .exits(3);
    assert_mentions(&ws.evidence("work"), &["add a test"]);
    assert_mentions(
        &explanation(&ws, "t-1"),
        &["after 2 attempts", "add a test"],
    );
    assert!(!ws.repo("app").has("main", "file"));
}

#[test]
fn reject_closes_the_task_and_keeps_its_work() {
    let ws = one_task();
    reviewed_by(&ws, "answer reject 'not wanted'")
        .orc("run")
        .says("Rejected");
    ws.orc("log t-1").says("not wanted");
    assert_eq!(ws.state("t-1"), "closed/rejected");
    let restored = ws.orc("restore t-1 --json").succeeds().json();
    assert!(ws.repo("app").has(text(&restored["branch"]), "t-1.txt"));
}

#[test]
fn no_clear_answer_is_no_ship() {
    for script in [
        "echo 'ship it'",
        "answer maybe ''",
        "ok",
        "error",
        "answer ship ''; exit 1",
    ] {
        let ws = one_task();
        reviewed_by(&ws, script)
            .orc("run")
            .exits(3)
            .says("no clear answer");
        assert_eq!(ws.state("t-1"), "review/decision", "{script}");
        ws.orc("decide ship t-1").succeeds();
    }
}

#[test]
fn what_a_reviewer_writes_does_not_land() {
    let ws = one_task();
    reviewed_by(
        &ws,
        "test -e t-1.txt; touch extra && raise wrote; answer ship ''",
    )
    .orc("run")
    .succeeds();
    assert_eq!(ws.repo("app").files("main"), ["README.md", "t-1.txt"]);
    assert!(!ws.raised("wrote") || !cfg!(target_os = "linux"));
}

#[test]
fn a_review_that_is_cut_short_or_unaffordable_costs_no_new_attempt() {
    let ws = one_task();
    ws.worker(r#"raised worked && exit 1; raise worked; touch file; marker '{"status":"ok","usage":{"cost_usd":1}}'"#);
    reviewed_by(
        &ws,
        "raised asked || { raise asked; await never; }; answer ship ''",
    );
    ws.config("run.budget_usd = 1")
        .orc("run")
        .exits(3)
        .says("budget");
    assert!(!ws.raised("asked"));

    let mut run = ws.config("run.budget_usd = 9").spawn("run");
    run.until("the reviewer is asked", || ws.raised("asked"));
    run.kill();
    ws.orc("run").succeeds();
    assert_eq!(ws.task("t-1")["attempts"], 1);
}

#[test]
fn deleted_tests_and_protected_paths_go_past_the_reviewer_to_a_person() {
    for (work, why) in [
        ("rm tests/login.sh", "deletes tests"),
        ("mv tests/login.sh login.off", "deletes tests"),
        ("mv migrations/1.sql 1.sql", "protected paths"),
    ] {
        let ws = one_task();
        ws.repo("app").commit("tests/login.sh", "test");
        ws.repo("app").commit("migrations/1.sql", "create");
        ws.config("gate.protected = ['migrations']")
            .worker(&format!("{work}; ok"));
        reviewed_by(&ws, "answer ship ''")
            .orc("run")
            .exits(3)
            .says(why);
        assert!(!ws.raised("t-1.review"));
        ws.orc("decide ship t-1").succeeds();
    }
}

#[test]
fn a_test_that_only_moves_needs_nobody() {
    let ws = one_task();
    ws.repo("app").commit("tests/login.sh", "test");
    ws.worker("mv tests/login.sh tests/sign-in.sh; ok")
        .orc("run")
        .succeeds();
}

#[test]
fn an_edit_that_a_rename_carries_to_a_protected_path_waits_for_a_person() {
    let ws = one_task();
    let app = ws.repo("app");
    ws.config("gate.protected = ['RULES.md']")
        .worker("raise started; await go; echo more >> README.md; ok");
    let mut run = ws.spawn("run");
    run.until("the worker starts", || ws.raised("started"));
    app.git("mv README.md RULES.md");
    app.git("commit -m Rename");
    ws.raise("go");

    run.wait().exits(3).says("RULES.md");

    assert_eq!(
        [ws.state("t-1"), app.read("RULES.md")],
        ["review/decision", "# app"]
    );
    ws.orc("decide ship t-1").succeeds();
    assert_eq!(app.read("RULES.md"), "# app\nmore");
}

#[test]
fn the_contract_changes_only_with_refreeze() {
    let ws = planned_flow();
    let hash = || text(&ws.orc("status --json").json()["flows"][0]["contract_hash"]).to_owned();
    let frozen = hash();
    ws.write("plan.md", &PLAN.replace("201", "200"))
        .orc("resume --json")
        .exits(3)
        .error("contract_changed");
    ws.orc("run t-1").succeeds();
    assert_mentions(&ws.prompt("t-1"), &["answers 201"]);
    assert_eq!(hash(), frozen);

    ws.orc("resume --refreeze").succeeds();
    assert_mentions(&ws.prompt("t-2"), &["answers 200"]);
    assert_ne!(hash(), frozen);
}
