//! The merge queue: batches, bisection, reuse of results, retries and rework.

use orc_testkit::Workspace;

use crate::fixtures::{NOT_BROKEN, assert_mentions, one_task, tasks};

/// A check that stops until the test lets it go, once it sees `file`.
pub fn paused_at(file: &str) -> String {
    format!(
        r#"test -e {file} || exit 0; : > "$SCRATCH/checking"
           until test -e "$SCRATCH/go"; do test -d "$SCRATCH" || exit 1; sleep 0.02; done"#
    )
}

/// Has the tasks worked on and waiting for a decision. From then on, each run of `check` is recorded.
fn awaiting_decision(count: usize, worker: &str, check: &str) -> Workspace {
    let ws = tasks(count);
    ws.checks([]).worker(worker).orc("run").exits(3);
    ws.checks([r#"echo $(LC_ALL=C ls) >> "$SCRATCH/runs""#, check]);
    ws
}

fn ship(count: usize) -> String {
    (1..=count).fold("decide ship".into(), |line, number| {
        format!("{line} t-{number}")
    })
}

/// How often the checks have run, which is never twice on one tree.
#[track_caller]
fn runs(ws: &Workspace) -> usize {
    let runs = ws.evidence("runs");
    let distinct: std::collections::HashSet<_> = runs.lines().collect();
    assert_eq!(distinct.len(), runs.lines().count(), "{runs}");
    distinct.len()
}

#[test]
fn thirty_two_good_changes_cost_one_run() {
    let ws = awaiting_decision(32, "touch $ORC_TASK; ok", NOT_BROKEN);
    ws.orc(&ship(32)).succeeds();
    assert_eq!((runs(&ws), ws.repo("app").subjects("main").len()), (1, 33));
}

#[test]
fn one_culprit_among_thirty_two_goes_back_and_the_rest_land() {
    let worker = "touch $ORC_TASK; [ $ORC_TASK != t-11 ] || echo 'expected 2' > broken; ok";
    let ws = awaiting_decision(32, worker, NOT_BROKEN);
    ws.orc(&ship(32)).exits(3).says("once merged with `main`");

    let app = ws.repo("app");
    assert_eq!(runs(&ws), 8);
    assert_eq!(
        (app.subjects("main").len(), ws.state("t-11")),
        (32, "open".into())
    );
    assert!(
        app.git("log --walk-reflogs --format=%H main")
            .lines()
            .all(|commit| !app.has(commit, "broken"))
    );
    ws.worker("rm broken; ok").orc("run").succeeds();
    assert_mentions(&ws.prompt("t-11"), &["expected 2"]);
}

#[test]
fn of_two_that_conflict_in_a_batch_the_second_is_blocked() {
    let ws = awaiting_decision(
        3,
        "touch $ORC_TASK; [ $ORC_TASK = t-3 ] || echo $ORC_TASK > README.md; ok",
        "true",
    );
    ws.config("gate.on_conflict = 'block'");
    ws.orc(&ship(3)).exits(3).says("README.md");
    assert_eq!(
        ["t-1", "t-2", "t-3"].map(|id| ws.state(id)),
        ["closed/landed", "blocked/conflict", "closed/landed"]
    );
    assert_eq!(runs(&ws), 1);
}

#[test]
fn a_conflict_with_a_change_that_fails_is_none() {
    let ws = awaiting_decision(
        2,
        "echo $ORC_TASK > README.md; [ $ORC_TASK = t-2 ] || touch broken; ok",
        NOT_BROKEN,
    );
    ws.orc(&ship(2)).exits(3);
    assert_eq!(
        [ws.state("t-1"), ws.state("t-2")],
        ["open", "closed/landed"]
    );
}

#[test]
fn the_same_change_twice_lands_once() {
    let ws = awaiting_decision(2, "touch same; ok", "true");
    ws.orc(&ship(2)).succeeds();
    assert_eq!(
        [ws.state("t-1"), ws.state("t-2")],
        ["closed/landed", "closed/done"]
    );
}

#[test]
fn a_clashing_edit_holds_only_its_own_task() {
    let ws = awaiting_decision(3, "touch $ORC_TASK; ok", "true");
    ws.repo("app").write("t-2", "user");
    ws.orc(&ship(3)).exits(3);
    assert_eq!(
        ["t-1", "t-2", "t-3"].map(|id| ws.state(id)),
        ["closed/landed", "queued/checkout", "closed/landed"]
    );
    assert_eq!(ws.read("t-2"), "user");
    assert_mentions(&ws.evidence("runs"), &["README.md t-1 t-3"]);
    ws.orc("run").exits(3).omits("! t-2");
}

#[test]
fn a_batch_on_a_failing_target_blames_nobody_and_lets_the_fix_through() {
    let ws = awaiting_decision(
        2,
        "touch $ORC_TASK; ok",
        "test ! -e broken || { test -e t-2 && test ! -e t-1; }",
    );
    ws.repo("app").commit("broken", "");
    ws.orc(&ship(2)).exits(3);
    assert_eq!(
        [ws.state("t-1"), ws.state("t-2")],
        ["blocked/target", "closed/landed"]
    );
}

#[test]
fn workers_go_on_while_the_queue_checks() {
    let ws = tasks(2);
    let across = paused_at("app/t-1");
    ws.config(&format!("gate.checks = ['''{across}''']\nrun.workers = 1"))
        .worker("[ $ORC_TASK = t-1 ] || await checking; touch $ORC_TASK; ok");
    let mut run = ws.spawn("run");
    run.until("the second task is queued", || ws.state("t-2") == "queued");
    assert_eq!(ws.state("t-1"), "queued");
    ws.raise("go");
    run.wait().succeeds();
}

#[test]
fn a_task_closed_while_its_batch_is_checked_stays_out() {
    let ws = awaiting_decision(2, "touch $ORC_TASK; ok", &paused_at("t-1"));
    let mut shipping = ws.spawn(&ship(2));
    shipping.until("the checks run", || ws.raised("checking"));
    ws.orc("task close t-1").succeeds();
    ws.raise("go");

    shipping.wait().succeeds().says("Did not land");

    assert_eq!(ws.repo("app").files("main"), ["README.md", "t-2"]);
    assert_eq!(ws.evidence("runs"), "README.md t-1 t-2\nREADME.md t-2");
}

#[test]
fn a_pass_holds_across_commands_until_the_check_changes() {
    let ws = tasks(1);
    let check = r#"echo run >> "$SCRATCH/runs""#;
    ws.checks([check])
        .config("gate.approval = 'human'")
        .orc("run")
        .exits(3);
    ws.repo("app").write("t-1.txt", "user");
    ws.orc("decide ship t-1").exits(3);
    assert_eq!(ws.evidence("runs"), "run");

    ws.repo("app").git("clean -f t-1.txt");
    ws.checks([check, "true"]).orc("run").succeeds();
    assert_eq!(ws.evidence("runs"), "run\nrun");
}

#[test]
fn a_retry_that_passes_is_reported_as_flaky() {
    let ws = one_task();
    ws.checks([r#"test -e "$SCRATCH/once" || { : > "$SCRATCH/once"; exit 1; }"#])
        .config("gate.retries = 1");
    ws.orc("run").succeeds().says("is flaky");
    assert_eq!(ws.attempts(), ["t-1#1"]);
    assert_eq!(
        ws.orc("log t-1 --json").json()["landing"]["checks"][0]["flaky"],
        true
    );
}

#[test]
fn each_retry_has_a_clean_tree_and_they_run_out() {
    let ws = one_task();
    ws.checks([r#"test -e t-1.txt || exit 0; echo run >> "$SCRATCH/runs"; test -e left || { touch left; exit 1; }"#]);
    ws.config("gate.retries = 2\nrun.attempts = 1")
        .orc("run")
        .exits(3)
        .omits("flaky");
    assert_eq!(
        [ws.state("t-1"), ws.evidence("runs")],
        ["blocked/checks", "run\nrun\nrun"]
    );
}

#[test]
fn rework_gives_a_conflict_to_a_worker_on_the_new_base() {
    let ws = awaiting_decision(2, "echo $ORC_TASK >> README.md; ok", "true");
    ws.config("gate.on_conflict = 'rework'")
        .orc(&ship(2))
        .exits(3);
    ws.orc("run").succeeds();
    assert_eq!(ws.read("README.md"), "# app\nt-1\nt-2");
    assert_mentions(&ws.prompt("t-2"), &["conflicts", "README.md"]);
}

#[test]
fn a_conflict_that_has_vanished_needs_neither_a_worker_nor_another_decision() {
    let ws = awaiting_decision(2, "echo $ORC_TASK >> README.md; ok", "true");
    ws.config("gate.approval = 'human'").orc(&ship(2)).exits(3);
    ws.repo("app").git("revert --no-edit HEAD");
    ws.orc("run").succeeds();
    assert_eq!(
        (ws.read("README.md"), ws.attempts().len()),
        ("# app\nt-2".into(), 2)
    );
}
