//! Agents that are missing, at a usage limit, out of credit, or without a price.

use orc_testkit::Workspace;

use crate::continuing::fake_claude;
use crate::fixtures::{each, one_task, tasks};

const WORKS: &str = "touch $ORC_TASK.txt; ok";
const NO_CREDIT: &str = r#"echo '{"type":"result","is_error":true,"api_error_status":400,"result":"Credit balance is too low"}'; exit 1"#;

/// Returns a script in which Claude Code reports a usage limit that ends in `seconds`.
fn usage_limit(seconds: u32) -> String {
    format!(
        r#"printf '{{"type":"rate_limit_event","rate_limit_info":{{"status":"rejected","resetsAt":%s}}}}\n' $(($(date +%s) + {seconds}))
           echo '{{"type":"result","is_error":true,"result":"You have hit your session limit"}}'; exit 1"#
    )
}

fn agents_of(ws: &Workspace, task: &str) -> Vec<String> {
    let log = ws.orc(&format!("log {task} --json")).json();
    let agents = each(&log["attempts"], "agent");
    agents.iter().map(ToString::to_string).collect()
}

#[test]
fn only_the_task_of_a_missing_agent_waits_and_it_goes_on_once_that_is_there() {
    let ws = tasks(0);
    ws.worker(WORKS)
        .config("agents.absent.command = 'not-installed --yes'");
    ws.orc("task add First --agent absent").succeeds();
    ws.orc("task add Second").succeeds();
    ws.orc("run")
        .exits(3)
        .says("`not-installed`, which is not installed")
        .says("orc task edit t-1 --agent");
    assert_eq!(
        [ws.state("t-1"), ws.state("t-2")],
        ["open/agent", "closed/landed"]
    );

    ws.orc("task add Third").succeeds();
    ws.orc("run t-3 --agent absent --json")
        .error("agent_missing");
    assert_eq!(ws.state("t-3"), "open");

    ws.agent("absent", WORKS).orc("run").succeeds();
}

#[test]
fn an_empty_account_stops_the_run_once_and_only_the_tasks_that_need_it() {
    let ws = tasks(2);
    fake_claude(&ws, NO_CREDIT);
    ws.agent("other", WORKS);
    ws.orc("task add Third --agent other").succeeds();
    let run = ws.orc("run --workers 1 --json").exits(3).json();
    assert_eq!(run["stopped"]["code"], "agent_account");
    assert_eq!(
        ["t-1", "t-2", "t-3"].map(|id| ws.state(id)),
        ["open", "open", "closed/landed"]
    );
    assert_eq!(ws.attempts(), ["t-1#1", "t-3#1"]);

    ws.orc("task add Fourth --agent claude").succeeds();
    ws.config("run.fallback = ['other']")
        .orc("run --workers 1")
        .exits(3)
        .says("going on with `other`");
    assert_eq!(
        ["t-1", "t-2", "t-4"].map(|id| ws.state(id)),
        ["closed/landed", "closed/landed", "open/agent"]
    );
}

#[test]
fn a_run_sleeps_until_the_reset_and_keeps_the_work() {
    let ws = one_task();
    let limit = usage_limit(2);
    fake_claude(
        &ws,
        &format!("if [ -e half ]; then finish 1; else touch half; {limit}; fi"),
    );
    ws.config("run = { attempts = 1, backoff = '1s' }")
        .orc("run")
        .succeeds()
        .says("usage limit");
    assert!(ws.repo("app").has("main", "half"));
}

#[test]
fn a_fallback_works_and_reviews_while_the_first_agent_is_at_its_limit() {
    let ws = one_task();
    fake_claude(&ws, &format!("touch half; {}", usage_limit(7200)));
    let mut run = ws.spawn("run");
    orc_testkit::wait_until("it sleeps", || {
        run.so_far().stderr.contains("sleeping until")
    });
    run.interrupt().exits(3);

    ws.agent(
        "spare",
        r#"marker '{"status":"ok","decision":"ship","notes":"fine"}'"#,
    )
    .config("run.fallback = ['spare']\ngate.approval = 'agent'")
    .orc("run")
    .succeeds();
    assert_eq!(
        agents_of(&ws, "t-1"),
        ["claude", "claude", "spare", "spare"]
    );
    assert!(ws.repo("app").has("main", "half"));
}

#[test]
fn a_reviewer_without_credit_stops_the_run_and_the_work_waits_for_it() {
    let ws = one_task();
    fake_claude(&ws, NO_CREDIT);
    ws.agent("writer", WORKS)
        .config("run.agent = 'writer'\ngate = { approval = 'agent', reviewer = 'claude' }");
    let run = ws.orc("run --json").exits(3).json();
    assert_eq!(run["stopped"]["code"], "agent_account");
    assert_eq!(ws.state("t-1"), "open");
    assert_eq!(agents_of(&ws, "t-1"), ["writer", "claude"]);
}

#[test]
fn a_worker_that_is_refused_an_old_token_is_retried_with_the_new_one() {
    let ws = one_task();
    let login = ws.home().join(".claude/.credentials.json");
    std::fs::create_dir_all(login.parent().unwrap()).unwrap();
    let sign_in = |token: &str| {
        let text = format!(r#"{{"claudeAiOauth":{{"accessToken":"{token}"}}}}"#);
        std::fs::write(&login, text).unwrap();
    };
    sign_in("old");
    fake_claude(
        &ws,
        r#"if grep -q new "$CLAUDE_CONFIG_DIR/.credentials.json"; then touch work; finish 1; exit; fi
           raise begun; await refreshed
           echo '{"type":"result","is_error":true,"api_error_status":401,"result":"expired"}'; exit 1"#,
    );
    let mut run = ws.config("run.backoff = '10ms'").spawn("run");
    run.until("it has begun", || ws.raised("begun"));
    sign_in("new");
    ws.raise("refreshed");
    run.wait().succeeds();
    assert_eq!(ws.attempts(), ["t-1#1"; 2]);
}

#[test]
fn a_budget_needs_prices_for_an_agent_without_a_cost_and_then_stops_it() {
    let ws = tasks(2);
    ws.agent(
        "codex",
        r#"touch $ORC_TASK.txt
           printf '{"type":"item.completed","item":{"type":"agent_message","text":"%s"}}\n' '===RESULT=== {\"status\":\"ok\"}'
           echo '{"type":"turn.completed","usage":{"input_tokens":3000000,"cached_input_tokens":2000000,"output_tokens":100000}}'"#,
    );
    ws.config("run = { budget_usd = 4, workers = 1, fallback = ['codex'] }")
        .orc("run")
        .exits(2)
        .says("[agents.codex.prices]");
    assert!(ws.attempts().is_empty());

    ws.config("agents.codex.prices = { input = 2, cached_input = 0.5, output = 10 }")
        .orc("run --agent codex")
        .exits(3)
        .says("$4.00 of $4.00");
    assert_eq!(
        [ws.state("t-1"), ws.state("t-2")],
        ["closed/landed", "open"]
    );
}
