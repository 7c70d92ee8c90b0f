//! A flow that lacks a task, because that was rejected or given up, is never called done.

use orc_testkit::Workspace;

use crate::fixtures::{each, planned_flow, two_repos};

/// The flow `feat/sso`, whose second task has been rejected.
pub fn with_rejected_task() -> Workspace {
    let ws = planned_flow();
    ws.orc("run t-1").succeeds();
    ws.worker("touch .envrc; ok").orc("run").exits(3);
    ws.orc("decide reject t-2 -m 'not like this'");
    assert_eq!(ws.state("t-2"), "closed/rejected");
    ws
}

#[test]
fn status_and_run_say_what_is_missing_and_land_asks() {
    let ws = with_rejected_task();
    let missing = "t-2 (Login form), which was rejected";
    ws.orc("status")
        .succeeds()
        .says(missing)
        .says("orc task retry t-2");
    assert_eq!(
        each(
            &ws.orc("status --json").json()["flows"][0]["missing"],
            "task"
        ),
        ["t-2"]
    );
    ws.orc("run --flow feat/sso")
        .says(missing)
        .omits("All tasks");
    ws.orc("land --json")
        .exits(3)
        .error("incomplete")
        .says(missing);

    ws.orc("task retry t-2").succeeds();
    ws.worker("rm -f .envrc; touch form; ok")
        .orc("run")
        .succeeds()
        .says("All tasks");
    ws.orc("status").succeeds().omits("missing");
    ws.orc("land").succeeds();
}

#[test]
fn a_task_that_was_given_up_is_missing_and_one_that_was_done_elsewhere_is_not() {
    let ws = planned_flow();
    ws.orc("task close t-2").succeeds();
    let missing = "t-2 (Login form), which was given up";
    ws.orc("run").succeeds().says(missing).omits("All tasks");
    ws.orc("land").exits(3).says(missing);
    ws.orc("task close t-2 --done").succeeds();
    ws.orc("land").succeeds();
}

#[test]
fn the_end_of_a_flow_does_not_call_it_ready() {
    let ws = two_repos();
    ws.write("plan.md", crate::fixtures::PLAN)
        .worker("test $ORC_TASK = t-1 || { error; exit; }; touch token; ok");
    ws.orc("flow --plan plan.md --branch feat/sso --all-repos --yes")
        .exits(3);
    ws.orc("task close t-2").succeeds();
    ws.orc("resume")
        .says("t-2 (Login form), which was given up")
        .omits("Next, one of");
}

#[test]
fn ship_asks_before_it_opens_pull_requests_for_a_part_of_the_change() {
    let ws = with_rejected_task();
    let github = crate::ship::host(&ws, &["api", "ui"]);
    ws.orc("ship --json")
        .exits(3)
        .error("incomplete")
        .says("t-2 (Login form)");
    ws.orc("run --flow feat/sso --ship --yes")
        .exits(3)
        .says("was not shipped")
        .says("t-2 (Login form)");
    assert!(crate::ship::states(&github, "api").is_empty());
    ws.orc("ship --yes").succeeds().says("t-2 (Login form)");
    assert_eq!(crate::ship::states(&github, "api"), ["open"]);
}
