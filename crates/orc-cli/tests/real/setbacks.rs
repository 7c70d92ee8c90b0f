//! The real agents when they are interrupted, limited, refused or out of money.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use orc_testkit::model::{Conversation, INPUT_TOKENS, Reply, ScriptedModel};
use orc_testkit::{HttpServer, Workspace};

use crate::programs::{use_claude, use_codex, use_gemini, use_opencode, write_home};

type SetUp = fn(&Workspace, &ScriptedModel);

const BUILT_IN_AGENTS: [(&str, SetUp); 4] = [
    ("claude", use_claude),
    ("codex", use_codex),
    ("gemini", use_gemini),
    ("opencode", use_opencode),
];

fn one_task(agent: &str, set_up: SetUp, model: &ScriptedModel) -> Workspace {
    let ws = Workspace::lone();
    set_up(&ws, model);
    ws.config(&format!(
        "run = {{ agent = '{agent}', attempts = 1, backoff = '10ms' }}"
    ));
    ws.orc("task add 'Say hello'").succeeds();
    ws
}

fn says_hello(conversation: &Conversation) -> Reply {
    if conversation.tool_results == 0 {
        Reply::Shell("touch hello".into())
    } else {
        Reply::done()
    }
}

fn continues(agent: &str, set_up: SetUp) {
    let interrupted = Arc::new(AtomicBool::new(false));
    let is_later = Arc::clone(&interrupted);
    let model = ScriptedModel::start(move |conversation| {
        match (is_later.load(Ordering::SeqCst), conversation.tool_results) {
            (false, 0) => Reply::Shell("touch half && bd note t-1 Halfway".into()),
            (false, _) => Reply::Shell(
                r#"touch "$SCRATCH/waits"; while test -d "$SCRATCH"; do sleep 0.1; done"#.into(),
            ),
            (true, 0) => Reply::Text("I remember nothing.".into()),
            (true, _) => Reply::done(),
        }
    });
    let ws = one_task(agent, set_up, &model);
    let mut run = ws.spawn("run");
    run.until("the second command runs", || ws.raised("waits"));
    run.interrupt().exits(3);
    interrupted.store(true, Ordering::SeqCst);

    ws.orc("run").succeeds();

    let log = ws.orc("log t-1 --json").json();
    assert_eq!(log["attempts"].as_array().unwrap().len(), 2, "{log:#}");
    assert_eq!(log["attempts"][0]["session"], log["attempts"][1]["session"]);
    assert_eq!(log["task"]["notes"][0]["text"], "Halfway");
    assert!(ws.repo("app").has("main", "half") && model.was_told("You were interrupted"));
}

#[test]
#[ignore = "needs .ci/install-programs"]
fn claude_continues() {
    continues("claude", use_claude);
}

#[test]
#[ignore = "needs .ci/install-programs"]
fn codex_continues() {
    continues("codex", use_codex);
}

#[test]
#[ignore = "needs .ci/install-programs"]
fn gemini_continues() {
    continues("gemini", use_gemini);
}

#[test]
#[ignore = "needs .ci/install-programs"]
fn opencode_continues() {
    continues("opencode", use_opencode);
}

#[test]
#[ignore = "needs .ci/install-programs"]
fn a_rate_limit_costs_no_attempt() {
    for (agent, set_up) in [("claude", use_claude as SetUp), ("codex", use_codex)] {
        let mut refusals = 0..2;
        let model = ScriptedModel::start(move |conversation| {
            if refusals.next().is_some() {
                Reply::Error(429)
            } else {
                says_hello(conversation)
            }
        });
        let ws = one_task(agent, set_up, &model);
        ws.env("CLAUDE_CODE_MAX_RETRIES", "0")
            .orc("run")
            .succeeds()
            .says("rate limit")
            .says("again in 10ms");
        assert_eq!(ws.task("t-1")["attempts"], 1);
    }
}

#[test]
#[ignore = "needs .ci/install-programs"]
fn a_bad_key_stops_the_run_once() {
    for (agent, set_up) in BUILT_IN_AGENTS {
        let model = ScriptedModel::start(|_| Reply::Error(401));
        let ws = one_task(agent, set_up, &model);
        ws.orc("task add Another").succeeds();
        let run = ws.orc("run --workers 1 --json").exits(3).json();
        assert_eq!(run["stopped"]["code"], "agent_auth", "{run:#}");
        assert_eq!([ws.state("t-1"), ws.state("t-2")], ["open"; 2]);
        assert!(!model.was_told("Another"));
    }
}

#[test]
#[ignore = "needs .ci/install-programs"]
fn an_unknown_model_stops_the_run_once() {
    for (agent, set_up) in BUILT_IN_AGENTS {
        let model = ScriptedModel::start(|_| Reply::Error(404));
        let ws = one_task(agent, set_up, &model);
        let run = ws.orc("run --json").exits(3).json();
        assert_eq!(run["stopped"]["code"], "agent_model", "{agent}: {run:#}");
        assert_eq!(ws.state("t-1"), "open");
    }
}

#[test]
#[ignore = "needs .ci/install-programs"]
fn claude_stops_at_the_budget_and_goes_on_after_each_reset() {
    let model = ScriptedModel::start(|conversation| match conversation.tool_results {
        0..8 => Reply::Shell("touch hello".into()),
        _ => Reply::done(),
    });
    let ws = one_task("claude", use_claude, &model);
    ws.config("run.budget_usd = 0.000001")
        .orc("run")
        .exits(3)
        .says("budget is used up");
    let first = ws.task("t-1")["usage"].clone();
    assert_eq!(first["input_tokens"], INPUT_TOKENS);
    let request = first["cost_usd"].as_f64().unwrap();

    ws.config(&format!("run.budget_usd = {}", 2.5 * request));
    for requests in [4.0, 7.0] {
        ws.orc("run --reset-budget")
            .exits(3)
            .says("budget is used up");
        let task = ws.task("t-1");
        assert_eq!(
            (task["usage"]["cost_usd"].as_f64().unwrap() / request).round(),
            requests,
            "{task:#}"
        );
    }
    ws.config("run.budget_usd = 100").orc("run").succeeds();
}

#[test]
#[ignore = "needs .ci/install-programs"]
fn codex_does_not_retry_a_refused_endpoint_for_ever() {
    let model = ScriptedModel::start(says_hello);
    let unknown = HttpServer::remote("");
    let ws = one_task("codex", use_codex, &model);
    // orc does not see what a wrapper adds to the command line.
    let wrapper = format!(
        r#"exec codex "$@" -c model_providers.scripted.base_url=https://{}"#,
        unknown.address
    );
    write_home(&ws, "wrapper.sh", wrapper);
    ws.config("agents.codex.command = 'sh ~/wrapper.sh'");

    ws.orc("run").exits(3).says(&unknown.address.to_string());

    assert_eq!(unknown.requests(), [""; 0]);
    assert_eq!(ws.task("t-1")["attempts"], 0);
}
