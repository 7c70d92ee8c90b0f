//! `orc mcp` with real clients: the official TypeScript one, and the agents' CLIs.

use std::collections::BTreeSet;
use std::sync::mpsc;

use orc_testkit::Workspace;
use orc_testkit::model::{Reply, ScriptedModel};
use serde_json::{Value, json};

use crate::programs::{installed, use_claude, use_codex, use_gemini, write_home};

const ORC: &str = env!("CARGO_BIN_EXE_orc");

/// The next call of a lifecycle whose first patch set fails its check, given the results so far.
fn next_call(results: &[Value]) -> Option<(&'static str, Value)> {
    let id = |step: usize| &results[step]["id"];
    let write = |content| {
        (
            "write_file",
            json!({"worktree_id": id(0), "path": "greeting", "content": content}),
        )
    };
    Some(match results.len() {
        0 => ("create_worktree", json!({"title": "Greet"})),
        1 => write("helo"),
        2 | 6 => ("submit_patch_set", json!({"worktree_id": id(0)})),
        step @ (3 | 7) => ("evaluate", json!({"patch_set_id": id(step - 1)})),
        4 => write("hello"),
        5 => (
            "run_command",
            json!({"worktree_id": id(0), "command": "cat greeting"}),
        ),
        8 => (
            "gate_merge",
            json!({"worktree_id": id(0), "ship_decision_id": id(7)}),
        ),
        9 => ("cleanup_worktree", json!({"worktree_id": id(0)})),
        _ => return None,
    })
}

fn workspace() -> Workspace {
    let ws = Workspace::lone();
    ws.checks(["! test -e greeting || grep -x hello greeting"]);
    ws
}

#[track_caller]
fn assert_landed(ws: &Workspace, results: &[Value]) {
    let seen = [
        (3, "decision"),
        (5, "stdout"),
        (7, "decision"),
        (8, "status"),
        (9, "status"),
    ];
    let seen =
        seen.map(|(step, field)| results.get(step).and_then(|result| result[field].as_str()));
    assert_eq!(
        seen,
        ["iterate", "hello", "ship", "merged", "cleaned"].map(Some),
        "{results:#?}"
    );
    assert_eq!(
        ws.repo("app").subjects("main"),
        ["Greet", "Write README.md"]
    );
    assert_eq!(ws.read("greeting"), "hello");
}

#[test]
#[ignore = "needs .ci/install-programs"]
fn the_official_client_accepts_the_result_of_every_tool() {
    let ws = workspace();
    let relay = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/real/relay.mjs");
    let mut client = ws
        .program("node", "")
        .arg(relay)
        .arg(installed("mcp-sdk"))
        .arg(ORC)
        .arg("mcp")
        .arg("--reviewer")
        .peer();
    assert!(
        client.request("getInstructions", json!({}))["result"]
            .as_str()
            .unwrap()
            .contains("gate_merge")
    );
    // From here on, the client checks each result against its tool's output schema.
    let tools = client.request("listTools", json!({}))["result"]["tools"].take();
    let mut uncalled = BTreeSet::from_iter(
        tools
            .as_array()
            .unwrap()
            .iter()
            .map(|tool| tool["name"].as_str().unwrap()),
    );
    let mut call = |name: &str, arguments: Value| {
        uncalled.remove(name);
        let mut answer = client.request("callTool", json!({"name": name, "arguments": arguments}));
        assert_eq!(answer["result"]["isError"], false, "{name}: {answer}");
        answer["result"]["structuredContent"].take()
    };

    let mut results = Vec::new();
    while let Some((name, arguments)) = next_call(&results) {
        results.push(call(name, arguments));
    }
    assert_landed(&ws, &results);

    let id = call("add_task", json!({"title": "Choose"}))["id"].take();
    let edited = call("edit_task", json!({"task_id": id, "priority": 0}));
    assert_eq!(edited["priority"], 0);
    ws.worker("ask 'Which one?'").orc("run").exits(3);
    let answered = call("answer_task", json!({"task_id": id, "message": "Both"}));
    assert_eq!(answered["status"], "open");
    let stopped = call("stop_task", json!({"task_id": id}));
    assert_eq!(stopped["attention"]["code"], "stopped");
    assert_eq!(call("retry_task", json!({"task_id": id}))["status"], "open");

    ws.orc("start feat/x").succeeds();
    let task = call("add_task", json!({"title": "More"}));
    let id = call("create_worktree", json!({"task_id": task["id"]}))["id"].take();
    call(
        "run_command",
        json!({"worktree_id": id, "command": "touch more"}),
    );
    call("commit", json!({"worktree_id": id, "message": "More"}));
    call("update_worktree", json!({"worktree_id": id}));
    call("read_file", json!({"worktree_id": id, "path": "more"}));
    let diff = "--- a/README.md\n+++ b/README.md\n@@ -1 +1 @@\n-# app\n+# App\n";
    let proposal = call("propose_diff", json!({"worktree_id": id, "diff": diff}));
    call("evaluate", json!({"patch_set_id": proposal["id"]}));
    for name in ["status", "report", "list_tasks", "list_worktrees"] {
        call(name, json!({}));
    }
    call(
        "decide",
        json!({"patch_set_id": proposal["id"], "decision": "reject", "rationale": "no"}),
    );
    call("get_worktree", json!({"worktree_id": id}));
    assert_eq!(uncalled, BTreeSet::new());

    let refused = client.request(
        "callTool",
        json!({"name": "get_worktree", "arguments": {"worktree_id": "wt-1"}}),
    );
    assert_eq!(refused["result"]["isError"], true, "{refused}");
    client.finish();
}

#[test]
#[ignore = "needs .ci/install-programs"]
fn claude_code_takes_a_change_from_create_to_cleanup() {
    let ws = workspace();
    let (mut results, (seen, all_seen)) = (Vec::new(), mpsc::channel());
    let model = ScriptedModel::start(move |conversation| {
        if conversation.tool_results > results.len() {
            // Claude Code may add a reminder of its own after the result.
            let result = serde_json::Deserializer::from_str(&conversation.last_result)
                .into_iter::<Value>()
                .next();
            results.push(
                result
                    .and_then(Result::ok)
                    .unwrap_or_else(|| conversation.last_result.as_str().into()),
            );
            seen.send(results[results.len() - 1].clone()).unwrap();
        }
        next_call(&results).map_or(Reply::Text("Merged.".into()), |(name, arguments)| {
            Reply::Tool(format!("mcp__orc__{name}"), arguments)
        })
    });
    use_claude(&ws, &model);
    let hook = json!({"type": "command", "command": format!("'{ORC}' context")});
    write_home(
        &ws,
        ".claude/settings.json",
        json!({"hooks": {"SessionStart": [{"hooks": [hook]}]}}),
    );
    let claude = |args| ws.program(installed("bin/claude"), args);

    claude("mcp add orc --")
        .arg(ORC)
        .arg("mcp")
        .run()
        .succeeds();
    claude("-p 'Add a greeting' --allowedTools mcp__orc")
        .run()
        .succeeds()
        .says("Merged.");

    assert_landed(&ws, &Vec::from_iter(all_seen.try_iter()));
    assert!(
        model.was_told("orc context: repo[app]")
            && model.was_told("You cannot approve your own work")
    );
}

#[test]
#[ignore = "needs .ci/install-programs"]
fn codex_and_gemini_get_the_tools_from_one_line() {
    type SetUp = fn(&Workspace, &ScriptedModel);
    let setups: [(SetUp, _, _, _); 2] = [
        (use_codex, "bin/codex", "mcp add orc --", "exec Hello"),
        // With nobody to ask, Gemini CLI otherwise leaves out the tools that need a confirmation.
        (
            use_gemini,
            "bin/gemini",
            "mcp add --scope user orc",
            "--approval-mode yolo -p Hello",
        ),
    ];
    for (set_up, agent, add, ask) in setups {
        let (ws, model) = (
            workspace(),
            ScriptedModel::start(|_| Reply::Text("Hello.".into())),
        );
        set_up(ws.env("GEMINI_CLI_TRUST_WORKSPACE", "true"), &model);
        ws.program(installed(agent), add)
            .arg(ORC)
            .arg("mcp")
            .run()
            .succeeds();
        let output = ws.program(installed(agent), ask).run().succeeds();
        assert!(model.was_told("ship_decision_id"), "{output}");
    }
}
