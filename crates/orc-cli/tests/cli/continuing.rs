//! An interrupted agent carries on its own conversation.

use orc_testkit::{Running, Workspace};

use crate::fixtures::{NOT_BROKEN, one_task};

/// Claude Code's events. `answer` is one request to the model, and `finish USD` gives the conversation's whole cost.
const CLAUDE: &str = r#"echo "$*" >> "$SCRATCH/arguments"
    begin() { echo '{"type":"system","subtype":"init","session_id":"talk-1"}'; }
    answer() { echo '{"type":"assistant","message":{"content":[],"usage":{"input_tokens":100,"output_tokens":20}}}'; }
    finish() {
        printf '{"type":"result","total_cost_usd":%s,"result":"%s"}\n' "$1" '===RESULT=== {\"status\":\"ok\"}'
    }"#;

/// Makes a shell script the program of the built-in agent `claude`.
pub fn fake_claude(ws: &Workspace, script: &str) {
    ws.agent("claude", &format!("{CLAUDE}\n{script}"))
        .config("run.agent = 'claude'");
}

pub fn wait_for_tokens(ws: &Workspace, run: &mut Running) {
    run.until("orc has heard the agent", || {
        ws.task("t-1")["usage"]["input_tokens"] == 100
    });
}

fn resumes(ws: &Workspace) -> Vec<bool> {
    ws.evidence("arguments")
        .lines()
        .map(|line| line.ends_with("--resume talk-1"))
        .collect()
}

#[test]
fn an_interrupted_agent_resumes_in_the_same_tree_with_its_history() {
    for stop in [Running::interrupt, Running::kill] {
        let ws = one_task();
        fake_claude(
            &ws,
            r#"if raised begun; then test "$PWD" = "$(cat "$CLAUDE_CONFIG_DIR/history")"; begin; answer; finish 1; exit; fi
               echo "$PWD" > "$CLAUDE_CONFIG_DIR/history"; touch half; raise begun; begin; answer; await never"#,
        );
        let mut run = ws.spawn("run");
        wait_for_tokens(&ws, &mut run);
        stop(run);
        ws.orc("run").succeeds();
        assert_eq!(resumes(&ws), [false, true]);
        assert!(
            ws.repo("app").has("main", "half") && ws.prompt("t-1").contains("You were interrupted")
        );
        assert_eq!(ws.task("t-1")["usage"]["input_tokens"], 200);
    }
}

#[test]
fn a_conversation_that_cannot_be_resumed_starts_afresh_at_no_cost() {
    let ws = one_task();
    fake_claude(
        &ws,
        r#"case "$*" in *--resume*) echo 'No conversation found' >&2; exit 1;; esac
           if raised begun; then finish 1; else touch half; raise begun; begin; answer; await never; fi"#,
    );
    let mut run = ws.spawn("run");
    wait_for_tokens(&ws, &mut run);
    run.interrupt();
    ws.orc("run").succeeds();
    assert_eq!(resumes(&ws), [false, true, false]);
    assert_eq!(ws.attempts(), ["t-1#1"; 3]);
}

#[test]
fn work_that_is_sent_back_gets_a_new_conversation() {
    let ws = one_task();
    fake_claude(
        ws.checks([NOT_BROKEN]),
        "begin; touch work; rm broken || touch broken; finish 1",
    );
    ws.orc("run").succeeds();
    assert_eq!(resumes(&ws), [false, false]);
}

#[test]
fn any_other_agent_keeps_its_folder_across_an_interruption() {
    let ws = one_task();
    ws.worker(
        r#"if raised begun; then cp "$ORC_AGENT_HOME/memory" .; ok; exit; fi
           touch "$ORC_AGENT_HOME/memory"; raise begun; await never"#,
    );
    let mut run = ws.spawn("run");
    run.until("it has begun", || ws.raised("begun"));
    run.interrupt();
    ws.orc("run").succeeds();
}
