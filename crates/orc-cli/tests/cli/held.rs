//! Held tasks that go on by themselves once their cause is over.

use orc_testkit::Workspace;

use crate::fixtures::one_task;

/// Returns a workspace whose task is finished, and held because `main` fails its checks.
fn held_by_red_main() -> Workspace {
    let ws = one_task();
    ws.repo("app").commit("health", "good");
    ws.checks(["grep -q good health"])
        .config("gate.approval = 'human'");
    ws.orc("run").exits(3);
    ws.repo("app").commit("health", "bad");
    ws.orc("decide ship t-1").exits(3);
    assert_eq!(ws.state("t-1"), "blocked/target");
    ws
}

#[test]
fn a_watching_run_notices_a_fix_on_the_remote_and_keeps_the_decision() {
    let ws = held_by_red_main();
    let origin = ws.repo("app").add_origin();
    let held_at = ws.task("t-1")["updated_at"].clone();
    let mut run = ws.spawn("run --watch");
    run.until("the task is held again", || {
        ws.task("t-1")["updated_at"] != held_at && ws.state("t-1") == "blocked/target"
    });

    origin.commit_on("main", "health", "good");

    run.until("the task lands", || ws.state("t-1") == "closed/landed");
    assert_eq!(ws.attempts(), ["t-1#1"]);
}

#[test]
fn a_watching_run_outlasts_a_remote_that_is_down_and_a_dirty_checkout() {
    let ws = one_task();
    let app = ws.repo("app");
    let (origin, away) = (app.add_origin(), ws.scratch().join("away"));
    std::fs::rename(origin.path(), &away).unwrap();
    app.write("t-1.txt", "user");
    let mut run = ws.spawn("run --watch");
    run.until("the fetch fails", || ws.state("t-1") == "blocked/sync");

    std::fs::rename(&away, origin.path()).unwrap();
    run.until("the checkout is in the way", || {
        ws.state("t-1") == "queued/checkout"
    });
    app.git("clean -f t-1.txt");

    run.until("the task lands", || ws.state("t-1") == "closed/landed");
    assert_eq!(ws.attempts(), ["t-1#1"]);
}

#[test]
fn the_next_run_tries_a_remote_again() {
    let ws = one_task();
    let (origin, away) = (ws.repo("app").add_origin(), ws.scratch().join("away"));
    std::fs::rename(origin.path(), &away).unwrap();
    ws.orc("run").exits(3);
    std::fs::rename(&away, origin.path()).unwrap();
    ws.orc("run").succeeds();
}
