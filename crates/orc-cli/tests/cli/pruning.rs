//! A run prunes what belongs to work that landed long ago, and nothing else.

use std::fs::File;
use std::time::SystemTime;

use orc_testkit::{Signal, Workspace};

use crate::fixtures::{each, finished_flow, tasks};

/// Makes every landing, run of checks and log in the store's `folder` years old.
fn let_years_pass(ws: &Workspace, folder: &str) {
    let folder = ws.root().join(folder);
    let store = rusqlite::Connection::open(folder.join("orc.db")).unwrap();
    let sql = "UPDATE moves SET at = '2001-01-01T00:00:00.000Z';
               UPDATE check_runs SET at = '2001-01-01T00:00:00.000Z'";
    store.execute_batch(sql).unwrap();
    for log in std::fs::read_dir(folder.join("logs")).unwrap() {
        let log = File::open(log.unwrap().path()).unwrap();
        log.set_modified(SystemTime::UNIX_EPOCH).unwrap();
    }
}

/// Returns the task of each entry of saved work, in order.
fn tasks_with_saved_work(ws: &Workspace) -> Vec<String> {
    let saved = ws.orc("restore --all --json").succeeds().json();
    let mut tasks: Vec<String> = each(&saved, "task").into_iter().map(Into::into).collect();
    tasks.sort();
    tasks.dedup();
    tasks
}

#[test]
fn only_what_has_landed_is_pruned_and_it_can_still_be_looked_at() {
    let ws = tasks(4);
    ws.config("run.workers = 1\nrun.attempts = 2")
        .checks(["echo checked-$((6 * 7)); test ! -e broken"])
        .worker(
            "echo worked-$((6 * 7)); rm -f broken; touch $ORC_TASK
             case $ORC_TASK#$ORC_ATTEMPT in
               t-1#1 | t-2#*) touch broken ;;
               t-3#*) echo aside > README.md; git stash -q ;;
             esac; ok",
        );
    ws.orc("run t-1 t-2 t-3").exits(3);
    ws.orc("run t-4").succeeds();
    let app = ws.repo("app");
    app.git("reset --hard HEAD^");
    ws.orc("run").exits(3);
    assert_eq!(tasks_with_saved_work(&ws), ["t-1", "t-2", "t-3", "t-4"]);

    let_years_pass(&ws, ".git/orc");
    ws.orc("run").exits(3).omits("cannot prune");
    app.git("gc --quiet --prune=now");

    // These have a failure, a stash, and a commit that is no longer on `main`.
    assert_eq!(tasks_with_saved_work(&ws), ["t-2", "t-3", "t-4"]);
    let unlanded = ws.orc("log t-2").succeeds();
    unlanded
        .says("worked-42")
        .says("checked-42")
        .omits("pruned");
    let landed = ws.orc("log t-1").succeeds();
    landed.says("has been pruned").omits("worked-42");
    ws.orc("diff t-1").succeeds().says("b/t-1");
    ws.orc("diff ps-1").fails().says("have been pruned");
    ws.orc("doctor").says("none missing");
    ws.orc("report").succeeds().says("Task 1");

    ws.orc("task revert t-1 --reopen").succeeds();
    assert!(!app.has("main", "t-1"));
    ws.worker("touch again; ok").orc("run t-1").succeeds();
}

#[test]
fn the_tasks_of_a_flow_are_pruned_only_once_the_flow_has_landed() {
    let ws = finished_flow();
    let before = tasks_with_saved_work(&ws);
    let_years_pass(&ws, ".orc");
    ws.orc("run --all-repos").succeeds();
    assert_eq!(tasks_with_saved_work(&ws), before);
    ws.orc("log t-1").succeeds().omits("pruned");

    ws.orc("land --yes").succeeds();
    ws.orc("run --all-repos").succeeds();
    assert_eq!(tasks_with_saved_work(&ws), before);

    let_years_pass(&ws, ".orc");
    ws.orc("run --all-repos").succeeds();
    assert!(!before.is_empty() && tasks_with_saved_work(&ws).is_empty());
}

#[test]
fn the_command_of_the_systemd_unit_stops_cleanly_on_sigterm() {
    let ws = tasks(1);
    ws.worker("touch half; raise working; await never");
    let mut run = ws.spawn("run --watch --all-repos");
    run.until("the worker has started", || ws.raised("working"));

    run.signal(Signal::TERM);

    run.wait().exits(3).says("t-1  started").omits("\x1b");
    ws.orc("diff t-1").succeeds().says("b/half");
}
