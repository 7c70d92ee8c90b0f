//! Every decision and every landing follows the configuration that is on disk at that moment.

use orc_testkit::{Running, Workspace};
use serde_json::json;

use crate::fixtures::{finished_flow, one_task};
use crate::landing_queue::paused_at;
use crate::mcp_client::{Mcp, merge};

/// Each is a stricter rule, with the state in which it leaves a task that writes `t-N.txt`.
const STRICTER: [(&str, &str); 4] = [
    (
        "repos.app.checks = ['! ls t-*.txt | grep -v t-0']",
        "blocked/checks",
    ),
    ("gate.approval = 'human'", "review/decision"),
    ("gate.protected = ['t-*.txt']", "review/decision"),
    ("run.autonomy = 'L2'", "review/decision"),
];

#[track_caller]
fn wait_for_state(run: &mut Running, ws: &Workspace, id: &str, state: &str) {
    run.until(&format!("{id} is {state}"), || ws.state(id) == state);
}

#[track_caller]
fn wait_for_notice(run: &mut Running, notice: &str) {
    orc_testkit::wait_until(notice, || run.so_far().stderr.contains(notice));
}

#[test]
fn a_watching_run_holds_later_tasks_to_the_new_rules() {
    for (rule, state) in STRICTER {
        let ws = one_task();
        ws.config("run.attempts = 1")
            .worker("case $ORC_TASK in t-1) touch first;; *) touch $ORC_TASK.txt;; esac; ok");
        let mut run = ws.spawn("run --watch");
        wait_for_state(&mut run, &ws, "t-1", "closed/landed");

        ws.config(rule).orc("task add Later").succeeds();

        wait_for_state(&mut run, &ws, "t-2", state);
        run.interrupt();
        assert_eq!(
            ws.repo("app").files("main"),
            ["README.md", "first"],
            "{rule}"
        );
    }
}

#[test]
fn a_rule_that_comes_while_a_worker_runs_holds_for_its_work_at_no_cost() {
    for (rule, state) in STRICTER {
        let ws = one_task();
        ws.config("run.attempts = 1")
            .worker("raise begun; await go; touch t-1.txt; ok");
        let mut run = ws.spawn("run");
        run.until("the worker has begun", || ws.raised("begun"));

        ws.config(rule).raise("go");

        run.wait().exits(3);
        assert_eq!(ws.state("t-1"), state, "{rule}");
        assert_eq!(ws.attempts(), ["t-1#1"]);
    }
}

#[test]
fn a_rule_that_comes_while_the_gate_checks_stops_the_landing() {
    for (rule, state) in STRICTER
        .into_iter()
        .chain([("gate.approval = 'agent'", "review/decision")])
    {
        let ws = one_task();
        ws.config(&format!(
            "run.attempts = 1\ngate.checks = ['''{}''']",
            paused_at("app/t-1.txt")
        ));
        let mut run = ws.spawn("run");
        run.until("the gate checks", || ws.raised("checking"));

        ws.config(rule).raise("go");

        run.wait().exits(3);
        assert_eq!(ws.state("t-1"), state, "{rule}");
        assert_eq!(ws.repo("app").files("main"), ["README.md"], "{rule}");
    }
}

#[test]
fn nothing_lands_while_the_file_is_invalid_and_the_run_goes_on_once_it_is_fixed() {
    let ws = one_task();
    ws.worker("raise begun; await go; touch work; ok");
    let mut run = ws.spawn("run --watch");
    run.until("the worker has begun", || ws.raised("begun"));

    ws.write("orc.toml", "[gate]\naproval = 'human'\n")
        .raise("go");

    wait_for_notice(&mut run, "orc.toml, line 2: unknown key `aproval`");
    wait_for_notice(&mut run, "orc.toml has changed");
    assert_eq!(ws.repo("app").files("main"), ["README.md"]);

    ws.config("");
    wait_for_state(&mut run, &ws, "t-1", "closed/landed");
    run.interrupt();
    assert_eq!(ws.attempts(), ["t-1#1"]);
}

#[test]
fn a_run_whose_file_has_gone_stops_and_says_why() {
    let ws = one_task();
    ws.worker("raise begun; await go; touch work; ok");
    let mut run = ws.spawn("run --json");
    run.until("the worker has begun", || ws.raised("begun"));

    std::fs::remove_file(ws.root().join("orc.toml")).unwrap();
    ws.raise("go");

    assert_eq!(
        run.wait().exits(3).json()["stopped"]["code"],
        "config_missing"
    );
    assert_eq!(ws.repo("app").files("main"), ["README.md"]);
}

#[test]
fn a_check_that_a_member_gains_while_a_flow_lands_has_to_pass() {
    let ws = finished_flow();
    ws.config(&format!(
        "gate.checks = ['''{}''']",
        paused_at("api/t-1.txt")
    ));
    let mut land = ws.spawn("land --json");
    land.until("the gate checks", || ws.raised("checking"));

    ws.write("api/orc.toml", "repo.checks = ['test ! -e t-1.txt']")
        .raise("go");

    land.wait().exits(1).error("checks");
    assert_eq!(ws.repo("api").files("main"), ["README.md"]);
}

#[test]
fn an_mcp_server_follows_rules_that_are_newer_than_a_decision() {
    let ws = Workspace::lone();
    let mut mcp = Mcp::start(&ws, "");
    let tree = mcp.changed("work");
    let decision = mcp.judged(&tree);

    ws.write("orc.toml", "[gate\n");
    let call = mcp.begin("gate_merge", merge(&tree, &decision));
    assert_eq!(mcp.outcome(call).unwrap_err()["code"], json!("config"));
    ws.config("run.autonomy = 'L2'");
    mcp.refused("gate_merge", merge(&tree, &decision), "not_permitted");
    ws.config("run.autonomy = 'L3'\ngate.approval = 'human'");
    mcp.refused("gate_merge", merge(&tree, &decision), "decision");

    assert_eq!(ws.repo("app").files("main"), ["README.md"]);
}

#[test]
fn an_mcp_call_is_repeated_under_rules_that_come_while_it_runs() {
    let ws = Workspace::lone();
    let mut mcp = Mcp::start(&ws, "");
    let tree = mcp.changed("work");
    let decision = mcp.judged(&tree);
    ws.config(&format!("repos.app.checks = ['''{}''']", paused_at("work")));
    let call = mcp.begin("gate_merge", merge(&tree, &decision));
    orc_testkit::wait_until("the gate checks", || ws.raised("checking"));

    ws.config("gate.approval = 'human'").raise("go");

    assert_eq!(mcp.outcome(call).unwrap_err()["code"], json!("decision"));
    assert_eq!(ws.repo("app").files("main"), ["README.md"]);
}
