//! A run may be stopped at any moment, and the next one carries on.

use orc_testkit::{Running, Signal, Workspace};

use crate::fixtures::{NOT_BROKEN, one_task, text};

/// A run whose worker has done half of `t-1` and hangs. The next worker finishes it.
fn half_way(ws: &Workspace) -> Running {
    ws.worker(
        r#"if raised half-way; then cat committed untracked > whole; ok; exit; fi
           echo one > committed; git add .; git commit -m Half; echo two > untracked
           echo $$ > "$SCRATCH/pid"; raise half-way; await never"#,
    );
    let mut run = ws.spawn("run --json");
    run.until("the worker is half way", || ws.raised("half-way"));
    run
}

#[track_caller]
fn assert_carries_on(ws: &Workspace) {
    ws.config("run.attempts = 1").orc("run").succeeds();
    assert_eq!(ws.attempts(), ["t-1#1", "t-1#1"]);
    assert_eq!(ws.repo("app").show("main", "whole"), "one\ntwo");
}

#[test]
fn ctrl_c_stops_the_worker_keeps_its_work_and_costs_no_attempt() {
    let ws = one_task();
    let run = half_way(&ws).interrupt().exits(3).json();
    assert_eq!(run["interrupted"], true);
    assert_eq!(ws.state("t-1"), "open");
    ws.program("sh", &format!("-c 'kill -0 {}'", ws.evidence("pid")))
        .run()
        .fails();
    assert_carries_on(&ws);
}

#[test]
fn sigterm_does_what_ctrl_c_does() {
    let ws = one_task();
    let mut run = half_way(&ws);
    run.signal(Signal::TERM);
    run.wait().exits(3);
    assert_carries_on(&ws);
}

#[test]
fn sigkill_loses_no_work_and_costs_no_attempt() {
    let ws = one_task();
    half_way(&ws).kill();
    assert_carries_on(&ws);
}

#[test]
fn after_sigkill_another_task_does_not_overwrite_the_work() {
    let ws = one_task();
    half_way(&ws).kill();
    ws.agent("quick", "touch other; ok")
        .orc("task add Other --agent quick")
        .succeeds();
    ws.orc("run t-2").succeeds();
    assert_eq!(ws.repo("app").files("main"), ["README.md", "other"]);

    ws.orc("run").succeeds();
    assert_eq!(ws.repo("app").show("main", "whole"), "one\ntwo");
}

#[test]
fn interrupted_work_can_be_restored() {
    let ws = one_task();
    half_way(&ws).interrupt().exits(3);
    let restored = ws.orc("restore t-1 --json").succeeds().json();
    assert_eq!(ws.repo_at(text(&restored["path"])).read("untracked"), "two");
}

#[test]
fn a_check_that_was_cut_short_neither_passes_nor_fails() {
    for stop in [Running::interrupt, Running::kill] {
        let ws = one_task();
        ws.config("run.attempts = 1")
            .checks([r#"test -e "$SCRATCH/checking" && exit
            touch "$SCRATCH/checking"; while test -d "$SCRATCH"; do sleep 0.1; done"#]);
        let mut run = ws.spawn("run");
        run.until("the check runs", || ws.raised("checking"));
        stop(run);
        assert_eq!(ws.repo("app").files("main"), ["README.md"]);

        ws.orc("run").succeeds();
        assert_eq!(
            ws.repo("app").subjects("main"),
            ["Task 1", "Write README.md"]
        );
        assert!(ws.attempts().iter().all(|attempt| attempt == "t-1#1"));
    }
}

#[test]
fn the_count_of_attempts_survives_a_restart() {
    let ws = one_task();
    ws.config("run.attempts = 3").checks([NOT_BROKEN]).worker(
        "echo more >> broken
         if [ $ORC_ATTEMPT = 2 ] && ! raised second; then raise second; await never; fi; ok",
    );
    let mut run = ws.spawn("run");
    run.until("the second attempt starts", || ws.raised("second"));
    run.kill();

    ws.orc("run").exits(3);
    ws.orc("run").exits(3);

    assert_eq!(ws.attempts(), ["t-1#1", "t-1#2", "t-1#2", "t-1#3"]);
    assert_eq!(ws.state("t-1"), "blocked/checks");
}

#[test]
fn an_interrupted_worker_finds_its_stash_and_one_left_over_stays_listed() {
    let ws = one_task();
    ws.worker(
        "if raised begun; then git stash pop; ok; exit; fi
         for file in spare kept; do touch $file; git stash -u; done; raise begun; await never",
    );
    let mut run = ws.spawn("run");
    run.until("it has stashed", || ws.raised("begun"));
    run.interrupt().exits(3);
    ws.orc("run").succeeds();
    assert_eq!(ws.repo("app").files("main"), ["README.md", "kept"]);
    ws.orc("restore").succeeds().says("with stashes");
}
