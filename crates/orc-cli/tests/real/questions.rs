//! Each built-in agent asks a question, and gets the answer in the same conversation.

use orc_testkit::Workspace;
use orc_testkit::model::{INPUT_TOKENS, Reply, ScriptedModel};
use serde_json::json;

use crate::programs::{use_claude, use_codex, use_gemini, use_opencode};

/// The model finishes only if the request has the result of the first run's command, which no
/// prompt repeats. Before the answer, another task lands and the pool drops the first tree.
fn asks_and_goes_on(agent: &str, set_up: fn(&Workspace, &ScriptedModel)) {
    let model = ScriptedModel::start(|conversation| {
        let is_answered = conversation.prompt.contains("> Postgres");
        match (is_answered, conversation.tool_results) {
            (false, 0) => Reply::Shell("touch first-half && echo quince".into()),
            (false, _) => {
                let marker = json!({"status": "question", "notes": "Which database?"});
                Reply::Text(format!("===RESULT===\n{marker}"))
            }
            (true, 1) if conversation.last_result.contains("quince") => {
                Reply::Shell("cp first-half second-half && test -e other".into())
            }
            (true, 2) => Reply::done(),
            (true, _) => Reply::Text("I remember nothing.".into()),
        }
    });
    let ws = Workspace::lone();
    set_up(&ws, &model);
    ws.agent("other", "touch other; ok").config(&format!(
        "run = {{ agent = '{agent}', attempts = 1 }}\npool.max_size = '1 kB'"
    ));
    ws.orc("task add 'Store it'").succeeds();
    ws.orc("task add Other --agent other").succeeds();

    ws.orc("run --workers 1").exits(3).says("Which database?");
    ws.orc("task answer t-1 -m Postgres").succeeds();
    ws.orc("run").succeeds();

    let log = ws.orc("log t-1 --json").json();
    assert_eq!(log["attempts"].as_array().unwrap().len(), 2, "{log:#}");
    assert_eq!(log["attempts"][0]["session"], log["attempts"][1]["session"]);
    assert_eq!(log["task"]["usage"]["input_tokens"], 4 * INPUT_TOKENS);
    assert!(ws.repo("app").has("main", "second-half"));
}

#[test]
#[ignore = "needs .ci/install-programs"]
fn claude_gets_the_answer_in_its_conversation() {
    asks_and_goes_on("claude", use_claude);
}

#[test]
#[ignore = "needs .ci/install-programs"]
fn codex_gets_the_answer_in_its_conversation() {
    asks_and_goes_on("codex", use_codex);
}

#[test]
#[ignore = "needs .ci/install-programs"]
fn gemini_gets_the_answer_in_its_conversation() {
    asks_and_goes_on("gemini", use_gemini);
}

#[test]
#[ignore = "needs .ci/install-programs"]
fn opencode_gets_the_answer_in_its_conversation() {
    asks_and_goes_on("opencode", use_opencode);
}
