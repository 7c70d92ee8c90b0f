//! Leases, deadlines, stray processes and floods of output.

#[cfg(target_os = "linux")]
use orc_testkit::{Workspace, wait_until};

use crate::fixtures::{assert_mentions, each, explanation, one_task, text};

/// Starts a process that ignores signals, in a session of its own, and waits until it has said its id.
#[cfg(target_os = "linux")]
const STRAY: &str = r#"export SCRATCH
    (setsid sh -c 'trap "" TERM INT HUP; echo $$ > "$SCRATCH/stray"; : > "$SCRATCH/strayed"
                   while test -d "$SCRATCH"; do sleep 0.1; done' > /dev/null 2>&1 &)
    await strayed"#;

#[cfg(target_os = "linux")]
fn is_alive(ws: &Workspace, name: &str) -> bool {
    ws.program("sh", &format!("-c 'kill -0 {}'", ws.evidence(name)))
        .run()
        .code()
        == Some(0)
}

#[cfg(target_os = "linux")]
#[test]
fn a_stray_process_ends_with_the_attempt_and_its_namesake_does_not() {
    let ws = one_task();
    let mut namesake = ws
        .program("sh", r#"-c 'while test -d "$SCRATCH"; do sleep 0.1; done'"#)
        .spawn();
    ws.worker(&format!("{STRAY}; touch work; ok"))
        .orc("run")
        .succeeds();
    assert!(!is_alive(&ws, "stray"));
    assert_eq!(
        namesake.so_far().to_string().lines().nth(1),
        Some("running")
    );
}

#[cfg(target_os = "linux")]
#[test]
fn the_whole_tree_ends_when_orc_is_killed() {
    let ws = one_task();
    ws.worker(&format!(
        r#"echo $$ > "$SCRATCH/worker"; trap '' TERM; {STRAY}; while test -d "$SCRATCH"; do sleep 0.1; done"#
    ));
    let mut run = ws.spawn("run");
    run.until("the stray runs", || ws.raised("strayed"));
    run.kill();
    wait_until("both have ended", || {
        !is_alive(&ws, "stray") && !is_alive(&ws, "worker")
    });
}

#[test]
fn a_worker_that_asks_and_falls_silent_is_ended_and_quoted() {
    let ws = one_task();
    ws.config("run.silence = '2s'")
        .worker("echo 'Shall I go on?'; touch begun; read answer || await answer");
    ws.orc("run").exits(3).says("silent for 2s");
    assert_eq!(ws.state("t-1"), "blocked/timeout");
    assert_mentions(&explanation(&ws, "t-1"), &["Shall I go on?"]);
    ws.orc("diff t-1").succeeds().says("begun");
}

#[test]
fn a_worker_that_talks_for_ever_meets_the_deadline() {
    let ws = one_task();
    ws.config("run = { timeout = '3s', silence = '2s' }")
        .worker("while echo Thinking >&2; do sleep 0.05; done");
    ws.orc("run").exits(3).says("ran out of time");
    assert_mentions(&explanation(&ws, "t-1"), &["Thinking"]);
}

#[test]
fn eight_runs_make_one_attempt() {
    let ws = one_task();
    for run in [(); 8].map(|()| ws.spawn("run")) {
        run.wait().succeeds();
    }
    assert_eq!(ws.attempts(), ["t-1#1"]);
    assert_eq!(
        ws.repo("app").subjects("main"),
        ["Task 1", "Write README.md"]
    );
}

#[test]
fn a_result_from_a_lost_lease_is_refused() {
    let ws = one_task();
    ws.worker("trap 'ok; raise said; exit' TERM; touch stale; raise begun; set +e; await never");
    let mut run = ws.spawn("run");
    run.until("the worker has begun", || ws.raised("begun"));
    ws.orc("task close t-1").succeeds();
    run.wait().succeeds();
    assert!(ws.raised("said"));
    assert_eq!(ws.state("t-1"), "closed/done");
    assert_eq!(ws.repo("app").files("main"), ["README.md"]);
    assert_eq!(
        each(&ws.orc("restore --all --json").json(), "task"),
        ["t-1"]
    );
}

#[test]
fn a_log_keeps_the_start_and_the_end_of_a_flood() {
    let ws = one_task();
    ws.worker("echo First; head -c 12000000 /dev/zero | tr '\\0' x; echo; touch work; ok Last")
        .orc("run")
        .succeeds();
    let log = std::fs::read_to_string(text(&ws.orc("log t-1 --json").json()["attempts"][0]["log"]))
        .unwrap();
    assert!(log.len() < 9 << 20 && log.starts_with("First\n") && log.ends_with("\"Last\"}\n"));
    assert!(log.contains("bytes of output left out"));
}
