//! What `orc status`, `orc report`, MCP and the `notify` hook say has happened.

use std::fs;

use orc_testkit::Workspace;
use serde_json::{Value, json};

use crate::fixtures::{assert_mentions, each, finished_flow, one_task, tasks, text};
use crate::mcp_client::Mcp;

/// The task `t-2` fails, and each other one lands for half a dollar.
const WORKER: &str = r#"
    if [ $ORC_TASK = t-2 ]; then marker '{"status":"error","notes":"ask @ann <b>\n# No key"}'; exit; fi
    touch $ORC_TASK.txt; marker '{"status":"ok","usage":{"cost_usd":0.5}}'"#;

/// Has the hook append each notice to a file, and keep the file of the last one's report.
fn record_notices(ws: &Workspace) {
    let hook = r#"cp "$ORC_REPORT_FILE" report.md; cat >>notices"#;
    ws.config(&format!("hooks.notify = {}", json!(hook)));
}

fn notices(ws: &Workspace, event: &str) -> Vec<Value> {
    let lines = fs::read_to_string(ws.home().join("notices")).unwrap_or_default();
    let all = lines.lines().flat_map(serde_json::from_str::<Value>);
    all.filter(|notice| notice["event"] == event).collect()
}

#[test]
fn the_news_of_a_night_lasts_until_a_person_has_read_it() {
    let ws = tasks(4);
    ws.worker(WORKER)
        .config("run = { workers = 1, attempts = 1, budget_usd = 1 }");
    record_notices(&ws);
    ws.orc("run").exits(3);
    let night = [
        "2 tasks landed, 1 waiting for you, 1 still to do",
        "the budget is used up",
        "orc run --reset-budget",
        "Spent $1.00. Budget: $1.00 of $1.00 used",
        "Task 3",
        "$0.50; tests not counted",
        "orc task retry t-2",
    ];

    let ended = notices(&ws, "ended").remove(0);
    assert_mentions(text(&ended["report"]), &night);
    let file = fs::read_to_string(ws.home().join("report.md")).unwrap();
    assert_eq!(file, text(&ended["report"]));
    let markdown = ws.orc("report").succeeds().says("`@ann` &lt;b&gt;").stdout;
    assert_mentions(&markdown, &night);

    let news = ws.orc("status --json").json()["since_last_look"].clone();
    assert_eq!(each(&news["landed"], "id"), ["t-1", "t-3"]);
    assert_eq!(each(&news["runs"], "state"), ["budget"]);
    let mut mcp = Mcp::start(&ws, "");
    assert_eq!(mcp.call("status", json!({}))["since_last_look"], news);
    assert_eq!(mcp.call("report", json!({}))["landed"], news["landed"]);

    assert_mentions(&ws.orc("status").succeeds().stdout, &night);
    ws.orc("status")
        .says("nothing landed")
        .says("the budget is used up")
        .says("orc task retry t-2")
        .omits("Task 3");
    ws.orc("report --since 1h").says("Task 3");
    ws.orc("report --since 0s").omits("Task 3");
    ws.orc("report --since soon").exits(2).says("`8h`");

    ws.orc("run --reset-budget").exits(3);
    let report = notices(&ws, "ended").remove(1)["report"].to_string();
    assert!(report.contains("Task 4") && !report.contains("Task 3"));
    ws.orc("status").says("Task 4").omits("used up");
}

#[test]
fn a_watching_run_tells_of_each_backlog_and_its_death_is_noticed() {
    let ws = one_task();
    record_notices(&ws);
    let mut run = ws.spawn("run --watch");
    run.until("the first notice", || notices(&ws, "idle").len() == 1);
    ws.orc("task add Later").succeeds();
    run.until("the second notice", || notices(&ws, "idle").len() == 2);
    let report = notices(&ws, "idle").remove(1)["report"].to_string();
    assert!(report.contains("Later") && !report.contains("Task 1"));
    ws.orc("status").says("is watching for tasks");

    run.kill();
    ws.orc("run").succeeds();
    ws.orc("status").says("died").says("finished at");
    ws.orc("status").omits("died");
}

#[test]
fn a_flow_is_reported_as_waiting_and_then_as_landed() {
    let ws = finished_flow();
    let report = ws.orc("report --json").json();
    assert_eq!(each(&report["waiting_flows"], "branch"), ["feat/sso"]);
    ws.orc("status").says("2 tasks added to a flow's branch");
    ws.orc("land").succeeds();
    ws.orc("status")
        .says("1 flow landed")
        .says("api: on `main`");
    ws.orc("land feat/sso --revert").succeeds();
    ws.orc("status").says("1 flow reverted");
}

#[test]
fn a_new_workspace_has_an_empty_report_and_gets_no_store() {
    let ws = Workspace::lone();
    ws.orc("status").succeeds().says("Nothing yet");
    ws.orc("report").succeeds().says("nothing landed");
    let store = ws.orc("context --json").json()["store_dir"].clone();
    assert!(!std::path::Path::new(text(&store)).join("orc.db").exists());
}

#[test]
fn the_work_of_a_flow_that_was_given_up_has_not_landed() {
    let ws = Workspace::lone();
    ws.checks(["true"]).worker("echo work >$ORC_TASK; ok");
    ws.orc("start feat").succeeds();
    ws.orc("task add First --flow feat").succeeds();
    ws.orc("run").succeeds();
    ws.orc("cleanup feat --force --yes").succeeds();

    ws.orc("status")
        .says("nothing landed, 1 closed without landing")
        .says("given up with its flow `feat`");
}
