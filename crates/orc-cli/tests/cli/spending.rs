//! Usage, budgets, rate limits and refused logins.

use orc_testkit::Workspace;
use serde_json::json;

use crate::continuing::{fake_claude, wait_for_tokens};
use crate::fixtures::{NOT_BROKEN, each, one_task, planned_flow, tasks};

const SPEND: &str = r#"touch $ORC_TASK.txt
    marker '{"status":"ok","usage":{"input_tokens":100,"output_tokens":20,"cost_usd":0.5}}'"#;

fn spenders(count: usize, budget: &str) -> Workspace {
    let ws = tasks(count);
    ws.worker(SPEND)
        .config(&format!("run = {{ workers = 1, {budget} }}"));
    ws
}

#[test]
fn usage_adds_up_by_attempt_task_flow_and_run() {
    let ws = planned_flow();
    ws.checks([NOT_BROKEN]).worker(&format!(
        "rm -f broken; [ $ORC_TASK#$ORC_ATTEMPT != t-1#1 ] || touch broken; {SPEND}"
    ));
    ws.orc("run")
        .succeeds()
        .says("This run used 300 tokens in, 60 out, $1.50");
    ws.orc("task add Chore --repo api").succeeds();
    let run = ws.orc("run t-3 --json").succeeds().json();

    let times = |n: u32| json!({ "input_tokens": 100 * n, "output_tokens": 20 * n, "cost_usd": 0.5 * f64::from(n) });
    let status = ws.orc("status --json").json();
    assert_eq!(run["usage"], times(1));
    assert_eq!(
        ws.orc("log t-1 --json").json()["attempts"][1]["usage"],
        times(1)
    );
    assert_eq!(ws.task("t-1")["usage"], times(2));
    assert_eq!(
        [&status["flows"][0]["usage"], &status["usage"]],
        [&times(3), &times(4)]
    );
    ws.orc("log t-1").says("$0.50");
    ws.orc("task show t-1").says("$1.00");
    ws.orc("status").says("$1.50").says("$2.00");
}

#[test]
fn a_budget_stops_the_run_and_survives_a_restart() {
    for budget in ["budget_usd = 1", "budget_tokens = 240"] {
        let ws = spenders(3, budget);
        let run = ws.orc("run --json").exits(3).json();
        assert_eq!(run["stopped"]["code"], "budget");
        assert_eq!(
            each(&run["closed"], "id"),
            ["t-1", "t-2"],
            "what was paid for lands"
        );
        ws.orc("run").exits(3).says("--reset-budget");
        assert_eq!((ws.attempts().len(), ws.state("t-3")), (2, "open".into()));

        ws.orc("run --reset-budget").succeeds();
        assert_eq!(ws.orc("status --json").json()["usage"]["cost_usd"], 1.5);
    }
}

#[test]
fn what_a_killed_run_had_spent_still_counts() {
    let ws = one_task();
    fake_claude(&ws, "begin; answer; await never");
    let mut run = ws.spawn("run");
    wait_for_tokens(&ws, &mut run);
    run.kill();
    ws.config("run.budget_tokens = 120")
        .orc("run")
        .exits(3)
        .says("120 of 120 tokens");
    assert_eq!(ws.attempts().len(), 1);
}

#[test]
fn a_budget_stops_a_worker_midway_and_a_higher_one_lets_it_go_on() {
    let ws = one_task();
    fake_claude(
        &ws,
        "begin; if [ -e half ]; then finish 1; else touch half; answer; answer; await never; fi",
    );
    ws.config("run.budget_tokens = 200")
        .orc("run")
        .exits(3)
        .says("budget is used up");
    assert_eq!(ws.state("t-1"), "open");
    ws.config("run.budget_tokens = 1000").orc("run").succeeds();
    assert_eq!(ws.attempts(), ["t-1#1", "t-1#1"]);
}

#[test]
fn claude_is_told_what_is_left() {
    let ws = tasks(2);
    fake_claude(&ws, "begin; touch $ORC_TASK; finish 0.75");
    ws.config("run.budget_usd = 1.0")
        .orc("run --workers 1")
        .succeeds();
    assert!(
        ws.evidence("arguments")
            .ends_with("--max-budget-usd 0.2500"),
        "{}",
        ws.evidence("arguments")
    );
}

#[test]
fn a_budget_in_dollars_says_when_it_cannot_see_the_cost() {
    let ws = one_task();
    ws.config("run.budget_usd = 1")
        .worker(r#"touch work; marker '{"status":"ok","usage":{"input_tokens":9}}'"#);
    ws.orc("run")
        .succeeds()
        .says("reports no cost")
        .says("budget_tokens");
    spenders(1, "budget_usd = 1")
        .orc("run")
        .succeeds()
        .omits("reports no cost");
}

#[test]
fn a_rate_limit_is_waited_out_at_no_cost_in_attempts() {
    let ws = one_task();
    ws.config("run = { attempts = 1, backoff = '10ms' }").worker(
        r#"echo try >> tries
           if [ $(wc -l < tries) = 4 ]; then ok; else marker '{"status":"error","retry":"rate_limit"}'; fi"#,
    );
    ws.orc("run")
        .succeeds()
        .says("again in 10ms")
        .says("again in 40ms");
    assert_eq!(ws.attempts(), ["t-1#1"; 4]);
}

#[test]
fn a_pause_ends_at_ctrl_c() {
    let ws = tasks(2);
    ws.config("run.backoff = '1h'")
        .worker(r#"marker '{"status":"error","retry":"rate_limit"}'"#);
    let mut run = ws.spawn("run --workers 1");
    orc_testkit::wait_until("it pauses", || run.so_far().stderr.contains("again in 1h"));
    run.interrupt().exits(3);
    assert_eq!(ws.attempts(), ["t-1#1"]);
}

#[test]
fn a_bad_key_stops_the_run_once_and_blames_no_task() {
    let ws = tasks(3);
    let retry = r#"echo '{"type":"system","subtype":"api_retry","error_status":401}'"#;
    fake_claude(
        &ws,
        &format!(
            "if raised fixed; then touch $ORC_TASK; finish 1; else {retry}; {retry}; await never; fi"
        ),
    );
    let run = ws.orc("run --workers 1 --json").exits(3).json();
    assert_eq!(run["stopped"]["code"], "agent_auth");
    assert_eq!(ws.attempts(), ["t-1#1"]);
    assert_eq!(["t-1", "t-2", "t-3"].map(|id| ws.state(id)), ["open"; 3]);
    ws.raise("fixed");
    ws.orc("run").succeeds();
}
