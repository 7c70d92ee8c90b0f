//! `orc log --follow`.

use orc_testkit::Running;

use crate::fixtures::{NOT_BROKEN, one_task};

#[track_caller]
fn until_printed(follower: &mut Running, text: &str) {
    orc_testkit::wait_until(text, || follower.so_far().stdout.contains(text));
}

#[test]
fn following_prints_each_line_once_as_it_comes_and_ends_with_the_task() {
    let ws = one_task();
    ws.checks([NOT_BROKEN]).worker(
        r#"echo "early $ORC_ATTEMPT"; await go; echo "late $ORC_ATTEMPT"
           if [ $ORC_ATTEMPT = 1 ]; then touch broken; else mv broken fixed; fi; ok"#,
    );
    let mut follower = ws.spawn("log t-1 --follow");
    until_printed(&mut follower, "Task 1");
    let run = ws.spawn("run");
    until_printed(&mut follower, "early 1");
    follower.so_far().omits("late 1");
    ws.raise("go");
    run.wait().succeeds();

    let followed = follower
        .wait()
        .succeeds()
        .says("late 2")
        .says("landed")
        .stdout;
    assert_eq!(followed, ws.orc("log t-1").succeeds().stdout);
}

#[test]
fn following_ends_when_the_task_waits_for_a_person() {
    let ws = one_task();
    ws.worker("raise started; await go; error 'no such table'");
    let mut run = ws.spawn("run");
    run.until("the worker starts", || ws.raised("started"));
    let mut follower = ws.spawn("log t-1 --follow");
    until_printed(&mut follower, "Task 1");
    ws.raise("go");

    run.wait().exits(3);
    follower
        .wait()
        .succeeds()
        .says("the worker gave up: no such table");
}

#[test]
fn interrupting_a_follower_leaves_the_worker_running() {
    let ws = one_task();
    ws.worker("echo working; await go; touch done; ok");
    let run = ws.spawn("run");
    let mut follower = ws.spawn("log t-1 --follow");
    until_printed(&mut follower, "working");
    follower.interrupt();
    ws.raise("go");

    run.wait().succeeds();
    assert_eq!(ws.attempts(), ["t-1#1"]);
}
