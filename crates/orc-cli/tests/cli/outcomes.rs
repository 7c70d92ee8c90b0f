//! What becomes of a task, for each way in which its worker can end.

use orc_testkit::Workspace;

use crate::fixtures::{NOT_BROKEN, assert_mentions, each, explanation, one_task, tasks, two_repos};

/// Runs `t-1` twice: it must stop in `state` with nothing landed, and stay there.
#[track_caller]
fn assert_stops(ws: &Workspace, state: &str) {
    let before = ws.repo("app").tip("main");
    ws.orc("run").exits(3).says("t-1");
    assert_eq!(ws.state("t-1"), state);
    let attempts = ws.attempts();
    ws.orc("run").exits(3);
    assert_eq!((ws.state("t-1").as_str(), ws.attempts()), (state, attempts));
    assert_eq!(ws.repo("app").tip("main"), before);
}

#[test]
fn a_task_lands_as_one_commit_that_names_it() {
    let ws = one_task();
    ws.worker(
        "for file in a b; do echo $file > $file; git add $file; git commit -m $file; done; ok",
    );

    let run = ws.orc("run --json").succeeds().json();

    assert_eq!(each(&run["closed"], "id"), ["t-1"]);
    assert!(each(&run["waiting"], "id").is_empty());
    assert_eq!(run["interrupted"], false);
    assert_eq!(ws.state("t-1"), "closed/landed");
    let app = ws.repo("app");
    assert_eq!(app.subjects("main"), ["Task 1", "Write README.md"]);
    assert_eq!(
        app.git("log -1 --format=%(trailers:key=Orc-Task,valueonly) main"),
        "t-1"
    );
    assert_eq!([app.read("a"), app.read("b"), app.status()], ["a", "b", ""]);
}

#[test]
fn ok_with_no_change_does_not_close() {
    let ws = one_task();
    ws.worker("git commit --allow-empty -m Nothing; ok");
    assert_stops(&ws, "blocked/no_change");
}

#[test]
fn a_task_with_no_repo_closes_on_ok() {
    let ws = two_repos();
    ws.worker("ok").orc("task add Think").succeeds();
    ws.orc("run t-1").succeeds();
    assert_eq!(ws.state("t-1"), "closed/done");
    assert_eq!(ws.attempts(), ["t-1#1"]);
}

#[test]
fn failing_checks_send_the_work_back_with_their_output() {
    let ws = one_task();
    ws.checks([NOT_BROKEN]).worker(
        "if [ $ORC_ATTEMPT = 1 ]; then echo kept > feature; echo 'expected 2, got 3' > broken; else rm broken; fi; ok",
    );
    ws.orc("run").succeeds();
    assert_eq!(ws.attempts(), ["t-1#1", "t-1#2"]);
    assert_mentions(&ws.prompt("t-1"), &["expected 2, got 3"]);
    assert_eq!(ws.repo("app").files("main"), ["README.md", "feature"]);
    assert_eq!(
        ws.repo("app").subjects("main"),
        ["Task 1", "Write README.md"]
    );
}

#[test]
fn the_last_failed_attempt_blocks_the_task() {
    let ws = one_task();
    ws.config("run.attempts = 2")
        .checks([NOT_BROKEN])
        .worker("echo $ORC_ATTEMPT > broken; ok");
    assert_stops(&ws, "blocked/checks");
    assert_eq!(ws.attempts(), ["t-1#1", "t-1#2"]);

    ws.worker("rm -f broken; echo fixed > feature; ok")
        .orc("task retry t-1")
        .succeeds();
    ws.orc("run").succeeds();
    assert_eq!(ws.repo("app").show("main", "feature"), "fixed");
}

#[test]
fn an_error_blocks_the_task_and_is_never_retried_by_itself() {
    let ws = one_task();
    ws.worker("echo half > feature; error 'the schema is missing'");
    assert_stops(&ws, "blocked/worker");
    assert_eq!(ws.attempts(), ["t-1#1"]);
    assert_mentions(&explanation(&ws, "t-1"), &["the schema is missing"]);
}

#[test]
fn a_missing_or_malformed_marker_waits_for_a_retry() {
    for ending in [
        "echo All done",
        "exit 7",
        "echo ===RESULT===",
        "marker '{\"status\": '",
        "marker '{\"notes\": \"no status\"}'",
        "marker '{\"status\": \"great\"}'",
    ] {
        let ws = one_task();
        ws.worker(&format!("echo work > feature; {ending}"));
        assert_stops(&ws, "open/malformed");
        assert!(
            each(&ws.orc("task ready --json").succeeds().json(), "id").is_empty(),
            "{ending}"
        );
    }
}

#[test]
fn retry_dispatches_stopped_tasks_again() {
    let ws = tasks(2);
    ws.worker("if [ $ORC_TASK = t-1 ]; then error; fi")
        .orc("run")
        .exits(3);
    ws.worker("echo work > $ORC_TASK.txt; ok")
        .orc("task retry t-1 t-2")
        .succeeds();
    assert_eq!([ws.state("t-1"), ws.state("t-2")], ["open", "open"]);
    ws.orc("run").succeeds();
    assert_eq!(
        ws.repo("app").files("main"),
        ["README.md", "t-1.txt", "t-2.txt"]
    );
}

#[test]
fn the_deadline_ends_a_worker_that_waits() {
    let ws = one_task();
    ws.config("run.timeout = '1s'")
        .worker("await an-answer; ok");
    assert_stops(&ws, "blocked/timeout");
}

#[test]
fn a_task_that_waits_holds_back_only_its_dependents() {
    let ws = tasks(3);
    ws.orc("task depend t-2 --on t-1").succeeds();
    ws.worker("if [ $ORC_TASK = t-1 ]; then error; else echo work > $ORC_TASK.txt; ok; fi");

    let run = ws.orc("run --json").exits(3).json();

    assert_eq!(each(&run["closed"], "id"), ["t-3"]);
    assert!(each(&run["waiting"], "id").contains(&"t-1"));
    assert_eq!(ws.task("t-2")["status"], "open");
    assert!(!ws.attempts().contains(&"t-2#1".into()));
}

#[test]
fn the_marker_is_read_in_every_form() {
    let forms = [
        r#"===RESULT=== {"status":"ok"}\n"#,
        r#"===RESULT===\n{"status":"ok"}"#,
        r#"===RESULT===\n{\n  "status": "ok",\n  "notes": "a } in a string"\n}\n"#,
        r#"===RESULT===\n```json\n{"status":"ok"}\n```\n"#,
        r#"\033[1m===RESULT===\033[0m\r\n\033[32m{"status":"ok"}\033[0m\r\n"#,
        r#"not UTF-8: \377\376\n===RESULT===\n{"status":"ok"}\n"#,
        r#"===RESULT===\n{"status":"error"}\nOn second thought:\n===RESULT===\n{"status":"ok"}\n"#,
    ];
    let ws = tasks(forms.len());
    let cases: String = (1..)
        .zip(forms)
        .map(|(number, form)| format!("t-{number}) printf '{form}';;\n"))
        .collect();
    ws.worker(&format!(
        "echo work > $ORC_TASK.txt\ncase $ORC_TASK in\n{cases}esac"
    ));
    ws.orc("run").succeeds();
    assert_eq!(ws.repo("app").subjects("main").len(), 1 + forms.len());
}

#[test]
fn a_later_error_overrules_an_earlier_ok() {
    let ws = one_task();
    ws.worker("echo work > feature; ok; error");
    assert_stops(&ws, "blocked/worker");
}

#[test]
fn an_echo_of_the_prompt_is_not_a_result() {
    let ws = one_task();
    ws.worker(r#"echo work > feature; cat "$PROMPT""#);
    assert_stops(&ws, "open/malformed");
    assert_mentions(&ws.prompt("t-1"), &["===RESULT==="]);
}

#[test]
fn a_result_after_an_echo_of_the_prompt_counts() {
    let ws = one_task();
    ws.worker(r#"echo work > feature; cat "$PROMPT"; echo; ok"#)
        .orc("run")
        .succeeds();
    assert_eq!(ws.state("t-1"), "closed/landed");
}
