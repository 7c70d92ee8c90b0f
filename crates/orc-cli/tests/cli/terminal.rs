//! What `orc run` shows, on a terminal and off it.

use orc_testkit::wait_until;

use crate::fixtures::{one_task, tasks};

#[test]
fn each_worker_has_a_live_line_with_its_last_output() {
    let ws = tasks(2);
    ws.worker(
        r#"echo "reading part ${ORC_TASK#t-}"; await more; echo "writing part ${ORC_TASK#t-}"; await go
           touch $ORC_TASK.txt; ok"#,
    );
    let mut terminal = ws.terminal("run --workers 2");
    let shows = |id, output| {
        terminal
            .text()
            .lines()
            .any(|line| line.contains(id) && line.contains(output))
    };

    wait_until("both lines show", || {
        shows("t-1", "reading part 1") && shows("t-2", "reading part 2")
    });
    ws.raise("more");
    wait_until("both lines follow", || {
        shows("t-1", "writing part 1") && shows("t-2", "writing part 2")
    });
    ws.raise("go");
    terminal.wait().succeeds().says("landed");
}

#[test]
fn the_summary_gives_the_command_for_each_task_that_waits() {
    let ws = tasks(3);
    ws.worker(
        "case $ORC_TASK in t-1) touch feature; ok;; t-2) touch .envrc; ok;; t-3) error;; esac",
    );
    ws.terminal("run")
        .wait()
        .exits(3)
        .says("landed")
        .says("orc decide ship t-2")
        .says("orc task retry t-3");
}

#[test]
fn ctrl_c_at_the_keyboard_ends_the_run_in_order() {
    let ws = one_task();
    ws.worker("echo 'still going'; await never");
    ws.terminal("run")
        .expect("still going")
        .send("\x03")
        .wait()
        .exits(3);
    assert_eq!(ws.state("t-1"), "open");
}

#[test]
fn a_worker_cannot_write_escape_sequences_to_the_terminal() {
    let ws = one_task();
    ws.worker(r"printf '\033]0;new title\007still going\n'; await go; touch feature; ok");
    let mut terminal = ws.terminal("run");
    terminal.expect("still going");
    ws.raise("go");
    terminal.wait().succeeds();
    assert!(!terminal.raw().contains("\x1b]0;"));
}

#[test]
fn off_a_terminal_progress_is_plain_text_on_stderr() {
    let ws = one_task();
    let run = ws.orc("run").succeeds().omits("\x1b").omits("\r");
    assert!(run.stderr.contains("t-1"), "{run}");
}

#[test]
fn no_color_is_honoured() {
    let ws = one_task();
    let mut terminal = ws
        .command("task list")
        .env("NO_COLOR", "1")
        .terminal(80, 24);
    terminal.wait().succeeds().says("Task 1");
    assert!(!terminal.raw().contains('\x1b'));
}
