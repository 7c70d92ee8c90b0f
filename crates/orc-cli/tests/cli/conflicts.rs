//! Tasks that collide: turns, what a rework is shown, and changelogs.

use crate::fixtures::{assert_mentions, explanation, one_task, tasks};

/// Appends the task's id to the one line of `line`.
const EDIT_LINE: &str = r#"echo "$(cat line) $ORC_TASK" > line; ok"#;

#[test]
fn ten_tasks_on_one_line_take_turns_across_two_processes() {
    let ws = tasks(10);
    ws.repo("app").commit("line", "start\n");
    ws.config("run.workers = 3\nrun.attempts = 1")
        .worker(EDIT_LINE);

    let (one, other) = (ws.spawn("run"), ws.spawn("run"));
    one.wait().succeeds();
    other.wait().succeeds();

    assert_eq!(ws.read("line").split(' ').count(), 11);
    let attempts = ws.attempts();
    assert!(
        attempts.iter().all(|it| !it.ends_with("#3")),
        "{attempts:?}"
    );
    assert!((11..=19).contains(&attempts.len()), "{attempts:?}");
}

#[test]
fn a_turn_holds_back_the_same_files_only_and_ends_with_its_process() {
    let ws = tasks(4);
    ws.repo("app").commit("line", "start\n");
    ws.config("gate.approval = 'human'").worker(&format!(
        "if [ $ORC_TASK = t-4 ]; then touch other; ok; exit; fi
         if [ $ORC_ATTEMPT = 2 ]; then raise reworking; await go; fi; {EDIT_LINE}"
    ));
    ws.orc("run").exits(3);
    ws.orc("decide ship t-1 t-2").exits(3);
    let mut run = ws.spawn("run t-2");
    run.until("t-2 is reworked", || ws.raised("reworking"));
    assert_mentions(
        &ws.prompt("t-2"),
        &[
            "(task t-1): Task 1",
            "what has landed\nstart t-1",
            "start t-2",
        ],
    );

    ws.orc("decide ship t-3 t-4").exits(3);
    assert_eq!(
        [ws.state("t-3"), ws.state("t-4")],
        ["queued", "closed/landed"]
    );
    ws.orc("task show t-3").says("its turn comes after t-2");
    ws.orc("status").says("its turn comes after t-2");
    assert_eq!(ws.task("t-3")["waits_for_turn"]["files"][0], "line");

    run.kill();
    assert!(ws.task("t-3")["waits_for_turn"].is_null());
}

/// Returns a workspace in which the approved work of `t-1` conflicts with `main` in `line`. Its
/// later workers run `rework`.
fn conflicting_task(rework: &str) -> orc_testkit::Workspace {
    let ws = one_task();
    ws.repo("app").commit("line", "start\n");
    ws.config("gate.approval = 'human'").worker(&format!(
        "if [ $ORC_ATTEMPT = 1 ]; then touch feature; {EDIT_LINE}; exit; fi; {rework}"
    ));
    ws.orc("run").exits(3);
    ws.repo("app").commit("line", "user\n");
    ws.orc("decide ship t-1").exits(3);
    ws
}

#[test]
fn a_rework_that_fails_halfway_leaves_the_next_worker_the_whole_work() {
    let ws = conflicting_task(
        "if [ $ORC_ATTEMPT = 2 ]; then echo half > line; error
         else git checkout orc/previous -- feature; ok; fi",
    );
    ws.orc("run").exits(3);
    assert_eq!(ws.state("t-1"), "blocked/worker");

    ws.orc("task retry t-1").succeeds();
    ws.orc("run").exits(3);

    assert_mentions(&ws.prompt("t-1"), &["whatever is still missing"]);
    ws.orc("diff t-1").says("feature").says("+half");
}

#[test]
fn an_answer_or_an_edit_gets_a_worker_even_if_the_conflict_is_gone() {
    for step in ["task answer t-1 -m Rename", "task edit t-1 -d Rename"] {
        let ws = conflicting_task(
            r#"if grep -q Rename "$PROMPT"; then touch renamed; ok; else ask Whose; fi"#,
        );
        if step.contains("answer") {
            ws.orc("run").exits(3);
        }
        ws.repo("app").commit("line", "start\n");

        ws.orc(step).succeeds();
        ws.orc("run").exits(3);

        ws.orc("diff t-1").says("renamed");
    }
}

#[test]
fn a_task_that_people_keep_overtaking_waits_after_five_reworks() {
    let ws = one_task();
    ws.worker("raise at$ORC_ATTEMPT; await go$ORC_ATTEMPT; echo worker > README.md; ok");
    let mut run = ws.spawn("run");
    for attempt in 1..=6 {
        run.until("a worker starts", || ws.raised(&format!("at{attempt}")));
        ws.repo("app")
            .commit("README.md", &format!("user {attempt}\n"));
        ws.raise(&format!("go{attempt}"));
    }
    run.wait().exits(3);
    assert_eq!(ws.state("t-1"), "blocked/conflict");
    assert_mentions(
        &explanation(&ws, "t-1"),
        &["5 earlier conflicts", "README.md"],
    );
}

#[test]
fn ten_tasks_that_create_one_changelog_need_ten_workers() {
    let ws = tasks(10);
    ws.config("gate.approval = 'human'").worker(
        r"mkdir docs; printf '# Log\n\n## Unreleased\n\n- %s\n' $ORC_TASK > docs/Changes.md; ok",
    );
    ws.orc("run").exits(3);
    let ids: Vec<String> = (1..=10).map(|number| format!("t-{number}")).collect();

    ws.orc(&format!("decide ship {}", ids.join(" "))).succeeds();

    let expected = format!("# Log\n\n## Unreleased\n\n- {}", ids.join("\n- "));
    assert_eq!(
        (ws.read("docs/Changes.md"), ws.attempts().len()),
        (expected, 10)
    );
    ws.repo("app").git("fsck --strict");
}

#[test]
fn an_entry_stays_out_of_a_release_although_git_sees_no_conflict() {
    let ws = one_task();
    let app = ws.repo("app");
    app.commit("NEWS", "## Unreleased\n\n- old\n");
    ws.worker("raise started; await go; echo '- new' >> NEWS; ok");
    let mut run = ws.spawn("run");
    run.until("the worker starts", || ws.raised("started"));
    app.commit("NEWS", "## 1.0\n\n- old\n");
    ws.raise("go");

    run.wait().succeeds();

    assert_eq!(ws.attempts(), ["t-1#1", "t-1#2"]);
    assert_mentions(
        &ws.prompt("t-1"),
        &["release has been cut", "+## 1.0", "+- new"],
    );
}

#[test]
fn a_flow_lands_beside_an_entry_that_its_base_has_gained() {
    let ws = orc_testkit::Workspace::lone();
    let app = ws.repo("app");
    app.commit("NEWS", "- old\n");
    ws.orc("start feat/x").succeeds();
    ws.worktree("app", "feat/x")
        .commit("NEWS", "- flow\n- old\n");
    app.commit("NEWS", "- base\n- old\n");

    ws.orc("land feat/x").succeeds();

    assert_eq!(app.show("main", "NEWS"), "- base\n- flow\n- old");
}
