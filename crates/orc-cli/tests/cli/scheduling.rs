//! Which tasks `orc run` takes, in what order, and how many at once.

use orc_testkit::Workspace;

use crate::fixtures::{each, planned_flow, tasks, two_repos};

fn a_task_in_each_repo() -> Workspace {
    let ws = two_repos();
    ws.orc("task add Endpoint --repo api").succeeds();
    ws.orc("task add Form --repo ui").succeeds();
    ws
}

#[test]
fn one_worker_goes_by_priority_and_then_by_age() {
    let ws = Workspace::lone();
    for priority in [3, 0, 2, 0] {
        ws.orc(&format!("task add Work --priority {priority}"))
            .succeeds();
    }
    ws.orc("run --workers 1").succeeds();
    assert_eq!(ws.attempts(), ["t-2#1", "t-4#1", "t-3#1", "t-1#1"]);
}

#[test]
fn a_task_starts_once_its_dependency_in_another_repo_has_landed() {
    let ws = a_task_in_each_repo();
    ws.orc("task depend t-1 --on t-2").succeeds();
    ws.worker(r#"[ $ORC_TASK = t-2 ] || { raise started; await go; }; echo work > feature; ok"#);

    let mut run = ws.spawn("run --all-repos --workers 2");
    run.until("the dependent starts", || ws.raised("started"));
    assert!(ws.repo("ui").has("main", "feature"));
    assert_eq!(
        [ws.state("t-1"), ws.state("t-2")],
        ["in_progress", "closed/landed"]
    );
    ws.raise("go");
    run.wait().succeeds();
}

#[test]
fn a_dependent_finds_the_work_it_waited_for() {
    let ws = tasks(2);
    ws.orc("task depend t-2 --on t-1").succeeds();
    ws.worker("echo $ORC_TASK >> list; ok")
        .orc("run")
        .succeeds();
    assert_eq!(ws.repo("app").show("main", "list"), "t-1\nt-2");
}

#[test]
fn as_many_workers_as_asked_for_run_at_once_and_no_more() {
    let ws = tasks(4);
    ws.worker("await go; echo work > $ORC_TASK.txt; ok");

    let mut run = ws.spawn("run --workers 3");
    run.until("three workers wait together", || ws.attempts().len() >= 3);
    let counts = &ws.orc("status --json").succeeds().json()["tasks"];
    assert_eq!(
        (counts["in_progress"].as_u64(), counts["open"].as_u64()),
        (Some(3), Some(1))
    );
    ws.raise("go");

    run.wait().succeeds();
    assert_eq!(ws.attempts().len(), 4);
    assert_eq!(
        ws.repo("app").files("main"),
        ["README.md", "t-1.txt", "t-2.txt", "t-3.txt", "t-4.txt"]
    );
}

#[test]
fn a_second_run_leaves_a_leased_task_alone() {
    let ws = tasks(2);
    ws.worker("[ $ORC_TASK = t-2 ] || await go; echo work > $ORC_TASK.txt; ok");
    let mut first = ws.spawn("run t-1");
    first.until("its worker starts", || !ws.attempts().is_empty());
    let mut second = ws.spawn("run");
    second.until("the other task lands", || {
        ws.repo("app").has("main", "t-2.txt")
    });
    ws.raise("go");
    first.wait().succeeds();
    second.wait();
    assert_eq!(ws.attempts(), ["t-1#1", "t-2#1"]);
}

#[test]
fn at_a_workspace_root_run_needs_a_choice_of_repos() {
    let ws = a_task_in_each_repo();
    ws.orc("run").exits(3).says("--all-repos");
    ws.orc("run --yes --json").exits(3).error("choose_repos");
    ws.orc("run --this-repo").fails();
    assert!(ws.attempts().is_empty());
}

#[test]
fn a_run_keeps_to_its_scope() {
    for (dir, args) in [
        (".", "--repo ui"),
        (".", "--repos ui"),
        (".", "t-2"),
        ("ui", "--this-repo"),
        ("ui", ""),
    ] {
        let ws = a_task_in_each_repo();
        let run = ws
            .orc_in(dir, &format!("run {args} --json"))
            .succeeds()
            .json();
        assert_eq!(each(&run["closed"], "id"), ["t-2"], "in {dir}: run {args}");
        assert_eq!(ws.state("t-1"), "open");
    }
}

#[test]
fn a_flow_is_a_choice_of_repos() {
    let ws = planned_flow();
    ws.orc("task add Chore --repo api").succeeds();
    ws.orc("run --json").exits(3).error("choose_repos");
    ws.orc("run --flow feat/sso").succeeds();
    assert_eq!(ws.attempts(), ["t-1#1", "t-2#1"]);
}

#[test]
fn no_agent_starts_while_there_is_nothing_to_do() {
    let ws = Workspace::lone();
    let run = ws.orc("run --json").succeeds().json();
    assert!(each(&run["closed"], "id").is_empty());
    ws.orc("task add Work").succeeds();
    ws.orc("task close t-1").succeeds();
    ws.orc("run").succeeds();
    assert!(ws.attempts().is_empty());
}
