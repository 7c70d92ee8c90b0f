//! Patch sets that wait for a person, and `orc decide`.

use orc_testkit::Workspace;

use crate::fixtures::{
    NOT_BROKEN, assert_mentions, each, explanation, one_task, tasks, text, two_repos,
};

fn in_review(count: usize) -> Workspace {
    let ws = tasks(count);
    ws.config("gate.approval = 'human'")
        .orc("run")
        .exits(3)
        .says("orc decide");
    ws
}

#[test]
fn human_approval_holds_the_work_until_ship_lands_it() {
    let ws = in_review(2);
    assert_eq!(ws.state("t-1"), "review/decision");
    assert_eq!(ws.repo("app").files("main"), ["README.md"]);

    ws.orc("decide ship t-1 t-2 --json").succeeds().json();

    assert_eq!(
        [ws.state("t-1"), ws.state("t-2")],
        ["closed/landed", "closed/landed"]
    );
    assert_eq!(
        ws.repo("app").files("main"),
        ["README.md", "t-1.txt", "t-2.txt"]
    );
}

#[test]
fn a_repo_with_no_checks_never_ships_by_itself() {
    let ws = two_repos();
    ws.config("repos.ui.checks = []")
        .orc("task add Form --repo ui")
        .succeeds();
    ws.orc("run --all-repos").exits(3);
    assert_eq!(ws.state("t-1"), "review/decision");
    ws.orc("decide ship t-1").succeeds();
    assert!(ws.repo("ui").has("main", "t-1.txt"));
}

#[test]
fn a_protected_path_waits_for_a_person() {
    let ws = Workspace::lone();
    let paths = [
        "migrations/1.sql",
        ".github/workflows/ci.yml",
        ".envrc",
        "src/lib.rs",
    ];
    for path in paths {
        ws.orc(&format!("task add {path}")).succeeds();
    }
    ws.config("gate.protected = ['migrations/**']");
    ws.worker("mkdir -p $(dirname $ORC_TASK_TITLE); echo work > $ORC_TASK_TITLE; ok")
        .orc("run")
        .exits(3);

    for (id, path) in ["t-1", "t-2", "t-3"].into_iter().zip(paths) {
        assert_eq!(ws.state(id), "review/decision");
        assert_mentions(&explanation(&ws, id), &[path]);
    }
    assert_eq!(ws.repo("app").files("main"), ["README.md", "src/lib.rs"]);
}

#[test]
fn iterate_reopens_the_task_with_the_reason_and_the_work() {
    let ws = in_review(1);
    ws.orc("decide iterate t-1 -m 'Give it a better name'")
        .succeeds();
    assert_eq!(ws.state("t-1"), "open");

    ws.worker("mv t-1.txt better.txt; ok").orc("run").exits(3);
    assert_mentions(&ws.prompt("t-1"), &["Give it a better name"]);
    ws.orc("decide ship t-1").succeeds();
    assert_eq!(ws.repo("app").files("main"), ["README.md", "better.txt"]);
}

#[test]
fn a_decision_holds_for_one_patch_set_only() {
    let ws = in_review(1);
    ws.orc("decide iterate ps-1 -m Again").succeeds();
    ws.worker("echo second > t-1.txt; ok").orc("run").exits(3);

    ws.orc("decide ship ps-1").fails();
    assert_eq!(ws.state("t-1"), "review/decision");
    ws.orc("decide ship ps-2").succeeds();
    assert_eq!(ws.read("t-1.txt"), "second");
}

#[test]
fn reject_closes_the_task_and_saves_its_work() {
    let ws = in_review(1);
    ws.orc("decide reject t-1 -m 'Not needed'").succeeds();
    assert_eq!(ws.state("t-1"), "closed/rejected");
    assert_eq!(ws.repo("app").files("main"), ["README.md"]);

    assert!(each(&ws.orc("restore --json").succeeds().json(), "task").contains(&"t-1"));
    let restored = ws.orc("restore t-1 --json").succeeds().json();
    assert_eq!(
        ws.repo_at(text(&restored["path"])).read("t-1.txt"),
        "Task 1"
    );
}

#[test]
fn a_dependent_of_a_rejected_task_does_not_start_and_says_why() {
    let ws = in_review(1);
    ws.orc("task add Next --depends-on t-1").succeeds();
    ws.orc("decide reject t-1").succeeds();
    ws.orc("run").exits(3);
    assert_eq!(ws.state("t-2"), "open/dependency");
    assert_mentions(&explanation(&ws, "t-2"), &["t-1"]);
    assert_eq!(ws.attempts(), ["t-1#1"]);
}

#[test]
fn ship_does_not_overrule_the_checks() {
    let ws = one_task();
    ws.config("run.attempts = 1")
        .checks([NOT_BROKEN])
        .worker("touch broken; ok")
        .orc("run")
        .exits(3);
    ws.orc("decide ship t-1").fails();
    assert_eq!(ws.repo("app").files("main"), ["README.md"]);
}

#[test]
fn ship_checks_the_work_against_the_target_as_it_is_now() {
    let ws = one_task();
    ws.config("gate.approval = 'human'")
        .checks(["test ! -e t-1.txt || test ! -e rival"])
        .orc("run")
        .exits(3);
    let moved = ws.repo("app").commit("rival", "");
    ws.orc("decide ship t-1").fails();
    assert_eq!(ws.repo("app").tip("main"), moved);
    assert_ne!(ws.task("t-1")["status"], "closed");
}

#[test]
fn a_task_with_no_patch_set_cannot_be_decided() {
    let ws = one_task();
    ws.orc("decide ship t-1").fails().says("t-1");
    assert_eq!(ws.state("t-1"), "open");
}
