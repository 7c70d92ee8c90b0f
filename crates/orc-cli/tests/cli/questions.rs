//! A worker asks a question, and goes on once it is answered.

use orc_testkit::Workspace;
use serde_json::json;

use crate::continuing::fake_claude;
use crate::fixtures::{assert_mentions, each, one_task, planned_flow, tasks, text};
use crate::mcp_client::Mcp;

/// The worker of `t-1` asks until its prompt has the answer `Postgres`. The others just work.
const ASKS: &str = r#"if test "$ORC_TASK" != t-1; then touch "$ORC_TASK"; ok
    elif grep -q '^> Postgres' "$PROMPT"; then touch second-half; ok
    else echo mine > first-half; ask 'Which database?\nBoth would work.'; fi"#;

fn outcomes(ws: &Workspace) -> Vec<String> {
    let log = ws.orc("log t-1 --json").succeeds().json();
    let outcomes = each(&log["attempts"], "outcome");
    outcomes.into_iter().map(Into::into).collect()
}

#[test]
fn a_question_waits_whole_while_the_others_land_and_costs_no_attempt() {
    let ws = tasks(2);
    ws.worker(ASKS).config(
        r#"run.attempts = 1
           hooks.notify = 'echo "$ORC_MESSAGE" >> "$SCRATCH/notices"'"#,
    );
    let whole = [
        "Which database?",
        "Both would work.",
        "orc task answer t-1 -m TEXT",
    ];

    assert_mentions(&ws.orc("run").exits(3).stdout, &whole);
    assert_eq!(ws.state("t-1"), "blocked/question");
    assert_eq!(ws.state("t-2"), "closed/landed");
    assert_mentions(&ws.orc("status").stdout, &whole);
    assert_mentions(&ws.orc("task show t-1").stdout, &whole);
    assert_mentions(&ws.evidence("notices"), &whole);
    ws.orc("diff t-1").succeeds().says("first-half");

    ws.orc("task retry t-1")
        .exits(2)
        .says("orc task answer t-1");
    ws.orc("task answer t-1 -m ' '").exits(2).says("is empty");
    ws.orc("task answer t-2 -m Yes")
        .exits(2)
        .says("asked nothing");
    assert_eq!(ws.state("t-1"), "blocked/question");

    ws.orc("task answer t-1 -m '- Either'")
        .succeeds()
        .says("orc run t-1");
    ws.orc("task answer t-1 -m Again")
        .exits(2)
        .says("has answered");
    ws.orc("run").exits(3);
    let answered = ws.orc("task answer t-1 -m Postgres --json").json();
    assert_eq!(
        [&answered["status"], &answered["attempts"]],
        [&json!("open"), &json!(0)]
    );
    ws.orc("run").succeeds();

    assert_eq!(outcomes(&ws), ["question", "question", "ok"]);
    assert_eq!(ws.task("t-1")["attempts"], 1);
    assert!(ws.repo("app").has("main", "first-half") && ws.repo("app").has("main", "second-half"));
    let prompt = ws.prompt("t-1");
    assert_eq!(prompt.matches("Which database?").count(), 2, "{prompt}");
    assert!(prompt.contains("> - Either") && !prompt.contains("You were interrupted"));
}

#[test]
fn an_answer_over_mcp_wakes_a_run_that_watches() {
    let ws = one_task();
    let mut run = ws.worker(ASKS).spawn("run --watch");
    run.until("it asks", || ws.state("t-1") == "blocked/question");
    let answer = json!({"task_id": "t-1", "message": "Postgres"});
    Mcp::start(&ws, "--autonomy L2").call("answer_task", answer);
    run.until("it lands", || ws.state("t-1") == "closed/landed");
    assert_mentions(&ws.prompt("t-1"), &["Answer from an MCP client"]);
}

#[test]
fn a_flow_goes_on_after_the_answer_even_if_the_work_conflicts_by_then() {
    let ws = planned_flow();
    ws.worker(ASKS).orc("run").exits(3);
    ws.worktree("api", "feat/sso")
        .commit("first-half", "theirs");
    ws.orc("task answer t-1 -m Postgres")
        .succeeds()
        .says("orc resume feat/sso");
    ws.orc("resume feat/sso").succeeds();
    assert_eq!(ws.state("t-2"), "closed/landed");
    assert_mentions(&ws.prompt("t-1"), &["orc/previous"]);
}

#[test]
fn the_answer_goes_to_the_agent_that_asked() {
    let ws = one_task();
    ws.worker("error").agent("spare", ASKS);
    ws.orc("run --agent spare").exits(3);
    ws.orc("task answer t-1 -m Postgres").succeeds();
    ws.orc("run").succeeds();
    let log = ws.orc("log t-1 --json").json();
    assert_eq!(each(&log["attempts"], "agent"), ["spare", "spare"]);
}

#[test]
fn a_question_with_no_text_is_malformed() {
    let ws = one_task();
    ws.worker("ask ' '").orc("run").exits(3);
    assert_eq!(ws.state("t-1"), "open/malformed");
    assert_mentions(
        text(&ws.task("t-1")["attention"]["message"]),
        &["no question"],
    );
}

/// A Claude Code that lists whose conversations it finds, and asks once for each task.
const REMEMBERS: &str = r#"history="$CLAUDE_CONFIG_DIR/history"
    echo "$ORC_TASK finds $(cat "$history" 2> /dev/null)." >> "$SCRATCH/found"
    case "$*" in *--resume*) test -e "$history";; esac
    printf %s "$ORC_TASK" > "$history"; begin; answer; touch "$ORC_TASK"
    if raised "$ORC_TASK.asked"; then finish 1; exit; fi
    raise "$ORC_TASK.asked"
    printf '{"type":"result","result":"%s"}\n' '===RESULT=== {\"status\":\"question\",\"notes\":\"Which?\"}'"#;

fn found(ws: &Workspace) -> Vec<String> {
    ws.evidence("found").lines().map(Into::into).collect()
}

#[test]
fn a_conversation_outlives_other_tasks_and_a_full_pool() {
    let ws = tasks(2);
    fake_claude(ws.config("pool.max_size = '1 kB'"), REMEMBERS);
    ws.orc("run --workers 1").exits(3);
    assert_eq!(ws.orc("status --json").json()["pool"]["slots"], 0);
    ws.orc("task answer t-2 -m This").succeeds();
    ws.orc("run t-2").succeeds();
    ws.orc("task answer t-1 -m That").succeeds();
    ws.orc("run").succeeds();
    assert_eq!(
        found(&ws),
        [
            "t-1 finds .",
            "t-2 finds .",
            "t-2 finds t-2.",
            "t-1 finds t-1."
        ]
    );
}

#[test]
fn a_task_that_is_reopened_does_not_get_the_conversation_of_another() {
    let ws = tasks(2);
    fake_claude(&ws, REMEMBERS);
    ws.orc("run t-1").exits(3);
    ws.orc("task close t-1").succeeds();
    ws.orc("run t-2").exits(3);
    ws.orc("task retry t-1").succeeds();
    ws.orc("run t-1").succeeds();
    ws.orc("task answer t-2 -m This").succeeds();
    ws.orc("run").succeeds();
    assert_eq!(
        found(&ws),
        [
            "t-1 finds .",
            "t-2 finds .",
            "t-1 finds .",
            "t-2 finds t-2."
        ]
    );
    assert_mentions(&ws.prompt("t-1"), &["> Which?", "It got no answer"]);
}
