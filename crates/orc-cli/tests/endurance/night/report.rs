//! Checks that `orc report` and `orc status` tell what has really happened.

use orc_testkit::Workspace;
use serde_json::{Value, json};

use super::backlog::{Backlog, Kind, Task, sorted_ids};

/// What `worker.sh` reports for each run that does not end at the usage limit.
const OUTPUT_TOKENS_OF_A_RUN: usize = 100;

pub fn assert_agrees_at_dawn(ws: &Workspace, backlog: &Backlog) {
    let report = read(ws);
    let good = backlog.good_tasks();
    assert_lists_landed(ws, &report, &good);
    assert_eq!(report["closed"], json!([]));
    assert_eq!(
        report["after_other_tasks"],
        backlog.of_kind(Kind::BuildsOnAnswer).len()
    );

    let markdown = ws.orc("report").succeeds().stdout;
    let status = ws.orc("status").says("is-flaky").stdout;
    let mut waiting = Vec::new();
    for task in &backlog.tasks {
        let Some(expected) = task.expected_wait() else {
            continue;
        };
        let entry = waiting_entry(&report, task);
        assert_eq!(entry["code"], expected.code, "{entry:#}");
        assert!(
            text(&entry["reason"]).contains(&expected.reason),
            "{entry:#}"
        );
        assert!(status.contains(&expected.reason), "{entry:#}\n{status}");
        assert!(
            status.contains(text(&entry["next_step"])),
            "{entry:#}\n{status}"
        );
        assert!(markdown.contains(&format!("**{}**", task.id)), "{markdown}");
        waiting.push(task);
    }
    assert_eq!(ids(&report["waiting"]), sorted_ids(&waiting));

    let headline = format!(
        "{} tasks landed, {} waiting for you",
        good.len(),
        waiting.len()
    );
    assert!(markdown.contains(&headline), "{markdown}");
    assert!(status.contains(&headline), "{status}");
}

pub fn assert_agrees_after_morning(ws: &Workspace, backlog: &Backlog) {
    let report = read(ws);
    assert_lists_landed(ws, &report, &backlog.tasks_with_a_change());
    assert_eq!(
        ids(&report["closed"]),
        sorted_ids(&backlog.of_kind(Kind::ChangesNothing))
    );
    assert_eq!(report["waiting"], json!([]));
    assert_eq!(report["after_other_tasks"], 0);
}

/// Returns what the report now tells the user to do about a task that waits.
pub fn next_step(ws: &Workspace, task: &Task) -> String {
    text(&waiting_entry(&read(ws), task)["next_step"]).to_owned()
}

/// Asserts that the report is of one run that is idle, and has exactly `tasks` as landed, each with
/// its commit and its evidence, and has every token that a worker has used.
fn assert_lists_landed(ws: &Workspace, report: &Value, tasks: &[&Task]) {
    assert_eq!(items(&report["runs"]).len(), 1, "{:#}", report["runs"]);
    assert_eq!(report["runs"][0]["state"], "running");
    assert_eq!(
        (&report["running"], &report["ready"]),
        (&json!([]), &json!(0))
    );

    assert_eq!(ids(&report["landed"]), sorted_ids(tasks));
    let log = ws
        .repo("app")
        .git("log '--format=%H %(trailers:key=Orc-Task,valueonly)' main");
    for entry in items(&report["landed"]) {
        let landing = &entry["landing"];
        let commit = format!("{} {}", text(&landing["commit"]), text(&entry["id"]));
        assert!(log.lines().any(|line| line == commit), "{entry:#}");
        assert!(text(&landing["evidence"]).contains(" passed"), "{entry:#}");
    }

    let finished_runs = ws.attempts().len() - 1;
    assert_eq!(
        report["usage"]["output_tokens"],
        finished_runs * OUTPUT_TOKENS_OF_A_RUN
    );
}

fn read(ws: &Workspace) -> Value {
    ws.orc("report --json").succeeds().json()
}

fn waiting_entry<'a>(report: &'a Value, task: &Task) -> &'a Value {
    let waiting = items(&report["waiting"]);
    let entry = waiting.iter().find(|entry| entry["id"] == task.id);
    entry.unwrap_or_else(|| panic!("{} does not wait: {waiting:#?}", task.id))
}

fn ids(entries: &Value) -> Vec<&str> {
    let mut ids: Vec<&str> = items(entries)
        .iter()
        .map(|entry| text(&entry["id"]))
        .collect();
    ids.sort_unstable();
    ids
}

fn items(json: &Value) -> &[Value] {
    json.as_array().expect("a list")
}

fn text(json: &Value) -> &str {
    json.as_str().unwrap_or_default()
}
