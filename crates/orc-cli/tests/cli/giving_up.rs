//! A task that is given up holds the tasks that depend on it, unless its work was done elsewhere.

use orc_testkit::Workspace;

use crate::fixtures::{PLAN, planned_flow, tasks};

/// `t-2` depends on `t-1`, and `t-3` on `t-2`.
fn chain() -> Workspace {
    let ws = tasks(3);
    ws.orc("task depend t-2 --on t-1").succeeds();
    ws.orc("task depend t-3 --on t-2").succeeds();
    ws
}

#[test]
fn the_dependents_of_a_task_that_was_given_up_do_not_run() {
    let ws = chain();
    ws.orc("task close t-1 -m 'not worth it'")
        .succeeds()
        .says("t-2")
        .says("orc task close --done");
    ws.orc("task add Later --depends-on t-1").succeeds();

    ws.orc("run")
        .exits(3)
        .says("it depends on t-1, which was rejected or given up");

    assert!(ws.attempts().is_empty());
    assert_eq!(
        ["t-2", "t-3", "t-4"].map(|id| ws.state(id)),
        ["open/dependency", "open", "open/dependency"]
    );
    assert_eq!(ws.task("t-1")["given_up"], true);
    ws.orc("task list --all")
        .succeeds()
        .says("closed (given up)");
}

#[test]
fn work_that_was_done_elsewhere_lets_the_dependents_run() {
    for was_given_up_first in [false, true] {
        let ws = chain();
        if was_given_up_first {
            ws.orc("task close t-1").succeeds();
        }
        ws.orc("task close t-1 --done -m 'fixed by hand'")
            .succeeds();
        ws.orc("run").succeeds();
        assert_eq!(ws.attempts(), ["t-2#1", "t-3#1"]);
        assert_eq!(ws.task("t-1")["given_up"], false);
    }
}

#[test]
fn retrying_a_task_that_was_given_up_frees_its_dependents() {
    let ws = chain();
    ws.orc("task close t-1").succeeds();
    ws.orc("task retry t-1").succeeds();
    ws.orc("run").succeeds();
    assert_eq!(ws.attempts(), ["t-1#1", "t-2#1", "t-3#1"]);
}

#[test]
fn a_slice_that_leaves_the_plan_holds_a_task_that_a_person_made_depend_on_it() {
    let ws = planned_flow();
    ws.orc("task add Docs --flow feat/sso --repo ui --depends-on t-2")
        .succeeds();
    let (first_slice, _) = PLAN.split_once("### Slice 2").unwrap();
    ws.write("plan.md", first_slice)
        .orc("resume feat/sso --plan plan.md")
        .exits(3);
    assert_eq!(ws.state("t-3"), "open/dependency");
    assert_eq!(ws.attempts(), ["t-1#1"]);
}

#[test]
fn a_dependent_of_an_abandoned_flow_is_told_how_to_go_on() {
    let ws = Workspace::lone();
    ws.orc("start feat").succeeds();
    ws.orc("task add First --flow feat").succeeds();
    ws.orc("run").succeeds();
    ws.orc("task add Second --depends-on t-1").succeeds();
    ws.orc("cleanup feat --force").succeeds();

    ws.orc("run")
        .exits(3)
        .says("it depends on t-1, whose flow was given up before it landed")
        .says("orc task depend t-2 --on t-1 --remove")
        .omits("retry");

    ws.orc("task depend t-2 --on t-1 --remove").succeeds();
    ws.orc("run").succeeds();
    assert_eq!(ws.state("t-2"), "closed/landed");
}
