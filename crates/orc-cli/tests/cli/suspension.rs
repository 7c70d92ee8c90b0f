//! The time in which orc is stopped counts towards no deadline.

#![cfg(target_os = "linux")]

use std::time::Duration;

use orc_testkit::{Running, Signal, Workspace, wait_until};

use crate::fixtures::one_task;

/// Longer than the deadlines below. Sleeping longer, as on a busy machine, changes no outcome.
const STOP: Duration = Duration::from_secs(6);

/// Tells whether the process whose id is in the scratch file `name` is stopped.
fn is_stopped(ws: &Workspace, name: &str) -> bool {
    let path = format!("/proc/{}/status", ws.evidence(name).trim());
    let status = std::fs::read_to_string(path).unwrap_or_default();
    status.contains("State:\tT")
}

/// Starts a run whose worker has a child in a session of its own, and waits for the flag `go`.
fn run_with_waiting_worker(ws: &Workspace) -> Running {
    ws.worker(
        r#"setsid sleep 120 > /dev/null 2>&1 & echo $! > "$SCRATCH/child"
           raise begun; await go; touch work; ok"#,
    );
    let mut run = ws.spawn("run");
    run.until("the worker has begun", || ws.raised("begun"));
    run
}

#[test]
fn ctrl_z_stops_the_worker_and_fg_continues_it_with_its_time_left() {
    let ws = one_task();
    let mut run = run_with_waiting_worker(ws.config("run = { timeout = '5s', silence = '5s' }"));
    run.signal(Signal::TSTP);
    run.until("the worker is stopped", || is_stopped(&ws, "child"));
    std::thread::sleep(STOP);
    assert!(is_stopped(&ws, "child"));
    ws.raise("go");
    run.signal(Signal::CONT);
    run.wait().succeeds();
    assert_eq!(ws.attempts(), ["t-1#1"]);
}

#[test]
fn a_stopped_worker_ends_when_orc_is_killed() {
    let ws = one_task();
    let mut run = run_with_waiting_worker(&ws);
    run.signal(Signal::TSTP);
    run.until("the worker is stopped", || is_stopped(&ws, "child"));
    run.kill();
    let child = format!("/proc/{}", ws.evidence("child").trim());
    wait_until("it has ended", || !std::path::Path::new(&child).exists());
}

#[test]
fn a_check_that_finishes_while_orc_is_stopped_has_passed() {
    let ws = one_task();
    ws.config("run.timeout = '5s'")
        .worker("touch work; ok")
        .checks([r#"test -e work || exit 0; echo >> "$SCRATCH/checking"
            while test -d "$SCRATCH" -a ! -e "$SCRATCH/go"; do sleep 0.05; done
            echo passed; : > "$SCRATCH/checked""#]);
    let mut run = ws.spawn("run");
    run.until("the check runs", || ws.raised("checking"));
    run.signal(Signal::STOP);
    ws.raise("go");
    run.until("the check has finished", || ws.raised("checked"));
    std::thread::sleep(STOP);
    run.signal(Signal::CONT);
    run.wait().succeeds();
    assert_eq!(ws.attempts(), ["t-1#1"]);
    ws.orc("log t-1").succeeds().omits("flaky");
}
