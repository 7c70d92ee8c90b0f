//! `orc mcp` on the wire: plain requests, tools, errors, progress and cancelling.

use orc_testkit::{Signal, Workspace};
use serde_json::{Value, json};

use crate::fixtures::{assert_mentions, each, one_task, text};
use crate::mcp_client::{Mcp, merge};

/// Passes at once, unless the flag `slow` is up: then it waits for `go`.
const SLOW: &str = r#"test -e "$SCRATCH/slow" || exit 0; echo compiling; touch "$SCRATCH/checking"
until test -e "$SCRATCH/go"; do test -d "$SCRATCH" || exit 1; sleep 0.02; done"#;

/// Sends a request with no `jsonrpc` and no `id` to a server that gets nothing else.
#[track_caller]
fn bare(ws: &Workspace, request: Value) -> Value {
    let mut peer = ws.command("mcp").peer();
    peer.write(request);
    let [mut answer] = peer.finish().try_into().unwrap();
    assert_eq!(answer.get("id"), Some(&Value::Null));
    assert!(answer["result"].is_object(), "{answer}");
    answer["result"].take()
}

#[test]
fn the_five_plain_requests_need_only_a_method() {
    let ws = Workspace::lone();
    let tree = bare(
        &ws,
        json!({"method": "slate.create_worktree", "params": {"task_id": "optional-task-reference"}}),
    );
    let (id, day) = (text(&tree["id"]), &text(&tree["created_at"])[..10]);
    assert_eq!(
        id.strip_prefix(&format!("wt-{day}-")).map(str::len),
        Some(6)
    );
    assert_eq!(
        [text(&tree["branch"]), text(&tree["status"])],
        [&format!("slate/{id}"), "active"]
    );
    let got = bare(
        &ws,
        json!({"method": "slate.get_worktree", "params": {"worktree_id": id}}),
    );
    assert_eq!(got["path"], tree["path"]);
    assert_eq!(
        each(
            &bare(&ws, json!({"method": "slate.list_worktrees"}))["worktrees"],
            "id"
        ),
        [id]
    );

    ws.repo_at(text(&tree["path"])).write("new.txt", "work");
    let decision = Mcp::start(&ws, "").judged(&tree);
    assert!(text(&decision["id"]).starts_with("sd-"));
    let merged = bare(
        &ws,
        json!({"method": "slate.gate_merge", "params": merge(&tree, &decision)}),
    );
    assert_eq!(
        [text(&merged["status"]), text(&merged["commit"])],
        ["merged", &ws.repo("app").tip("main")]
    );
    let cleaned = bare(
        &ws,
        json!({"method": "slate.cleanup_worktree", "params": {"worktree_id": id}}),
    );
    assert_eq!(cleaned["status"], "cleaned");
}

#[test]
fn all_that_is_piped_in_is_answered_and_in_order_where_ids_do_not_tell() {
    for id in [Value::Null, json!(7)] {
        let ws = one_task();
        let mut peer = ws.command("mcp").peer();
        for method in [
            "slate.create_worktree",
            "slate.list_worktrees",
            "slate.list_tasks",
        ] {
            peer.write(json!({"id": id, "method": method}));
        }
        let [created, listed, tasks] = peer.finish().try_into().unwrap();
        assert_eq!(
            each(&listed["result"]["worktrees"], "id"),
            [text(&created["result"]["id"])]
        );
        assert_eq!(tasks["result"], ws.orc("task list --json").json());
    }
}

#[test]
fn each_tool_describes_itself_and_refuses_what_it_does_not_take() {
    let ws = Workspace::lone();
    let mut mcp = Mcp::start(&ws, "--reviewer");
    let tools = mcp.0.request("tools/list", json!({}))["result"]["tools"].take();
    assert_eq!(tools.as_array().unwrap().len(), 22);
    for tool in tools.as_array().unwrap() {
        let (name, input) = (text(&tool["name"]), &tool["inputSchema"]);
        assert_eq!(
            [&input["type"], &tool["outputSchema"]["type"]],
            ["object"; 2],
            "{name}"
        );
        assert_eq!(input["additionalProperties"], false, "{name}");
        assert!(
            tool["description"].is_string() && tool["annotations"]["readOnlyHint"].is_boolean(),
            "{name}"
        );
        assert!(
            input["properties"]
                .as_object()
                .unwrap()
                .values()
                .all(|it| it["description"].is_string()),
            "{name}"
        );
        mcp.refused(name, json!({"autonomy": "L3"}), "invalid_params");
        let plain = mcp
            .0
            .request(&format!("slate.{name}"), json!({"autonomy": "L3"}));
        assert_eq!(plain["error"]["code"], -32602, "{plain}");
    }
    assert_eq!(
        mcp.0.request("slate.push", json!({}))["error"]["code"],
        -32601
    );
    assert_eq!(
        mcp.0.request("tools/call", json!({"name": "push"}))["error"]["data"]["code"],
        "unknown_method"
    );
}

#[test]
fn tasks_and_status_are_those_of_the_commands() {
    let ws = one_task();
    let mut mcp = Mcp::start(&ws, "");
    let added = mcp.call(
        "add_task",
        json!({"title": "Second", "depends_on": ["t-1"], "acceptance": ["works"]}),
    );
    assert_eq!(added, ws.task("t-2"));
    mcp.refused(
        "add_task",
        json!({"title": "Third", "priority": 9}),
        "bad_priority",
    );
    assert_eq!(
        mcp.call("list_tasks", json!({}))["tasks"],
        ws.orc("task list --json").json()
    );
    assert_eq!(
        mcp.call("status", json!({})),
        ws.orc("status --json").json()
    );
}

#[test]
fn an_error_names_the_worktree_the_operation_and_the_next_step() {
    let ws = Workspace::lone();
    let mut mcp = Mcp::start(&ws, "");
    let error = mcp.refused(
        "get_worktree",
        json!({"worktree_id": "wt-1"}),
        "unknown_worktree",
    );
    assert_eq!(error["worktree"], "wt-1");
    assert_mentions(text(&error["hint"]), &["list_worktrees"]);
    assert_eq!(
        mcp.0
            .request("slate.get_worktree", json!({"worktree_id": "wt-1"}))["error"]["data"],
        error
    );

    let tree = mcp.changed("one");
    let first = mcp.on("submit_patch_set", &tree);
    mcp.write(&tree, "two", "");
    mcp.on("submit_patch_set", &tree);
    assert_eq!(
        mcp.refused(
            "evaluate",
            json!({"patch_set_id": first["id"]}),
            "superseded"
        )["worktree"],
        tree["id"]
    );
}

#[test]
fn a_malformed_request_gets_an_error_and_swallows_no_other() {
    let ws = Workspace::lone();
    let mut peer = ws.command("mcp").peer();
    let malformed = [
        "nonsense",
        "[]",
        "3",
        "{}",
        r#"{"method": "slate.sta"#,
        r#"{"method": "slate.status""#,
        r#"{"method": "slate.status","#,
        r#"{"id": {}, "method": "slate.status"}"#,
        r#"{"jsonrpc": "1.0", "method": "slate.status"}"#,
        r#"{"method": "slate.status", "params": 3}"#,
        r#"{"method": "tools/call", "params": {"name": 3}}"#,
    ];
    for request in malformed {
        peer.write(request)
            .write(r#"{"method": "slate.list_worktrees"}"#);
    }
    let answers = peer.finish();
    assert_eq!(answers.len(), 2 * malformed.len(), "{answers:?}");
    for (request, pair) in malformed.iter().zip(answers.chunks(2)) {
        assert!(
            pair[0]["error"]["data"]["hint"].is_string(),
            "{request}: {pair:?}"
        );
        assert_eq!(pair[1]["result"], json!({"worktrees": []}), "{request}");
    }
}

#[test]
fn an_oversized_request_is_refused_by_its_id() {
    let ws = Workspace::lone();
    let mut peer = ws.command("mcp").peer();
    peer.write(format!(
        r#"{{"method":"slate.write_file","params":{{"content":"{}"}},"id":9}}"#,
        "x".repeat(8 << 20)
    ));
    let error = peer.answer(9)["error"]["data"].take();
    assert_eq!(
        [&error["code"], &error["operation"]],
        ["too_large", "write_file"]
    );
    assert_eq!(
        peer.request("slate.list_worktrees", json!({}))["result"],
        json!({"worktrees": []})
    );
}

#[test]
fn a_silent_check_goes_on_reporting_and_outlasts_the_input() {
    let ws = Workspace::lone();
    let mut mcp = Mcp::start(ws.checks([SLOW]), "");
    let tree = mcp.changed("new.txt");
    ws.raise("slow");
    let id = mcp.begin("submit_patch_set", json!({"worktree_id": tree["id"]}));
    let said = |message: &Value| message["params"]["message"] == "compiling";
    let first = mcp.0.message("the output is reported", said)["params"]["progress"].as_f64();
    mcp.0.message("a heartbeat", |message| {
        said(message) && message["params"]["progress"].as_f64() > first
    });
    assert_eq!(
        mcp.call("list_worktrees", json!({}))["worktrees"][0]["id"],
        tree["id"]
    );

    let server = mcp.0.hang_up();
    ws.raise("go");
    server
        .wait()
        .succeeds()
        .says(&format!(r#""id":{id},"result""#))
        .says(r#""passed":true"#);
}

#[test]
fn a_cancelled_merge_lands_nothing_until_it_is_asked_for_again() {
    let ws = Workspace::lone();
    let mut mcp = Mcp::start(ws.checks([SLOW]), "");
    let tree = mcp.changed("new.txt");
    let decision = mcp.judged(&tree);
    let moved = ws.repo("app").commit("other.txt", "theirs");
    ws.raise("slow");
    let id = mcp.begin("gate_merge", merge(&tree, &decision));
    mcp.0
        .process
        .until("the check runs", || ws.raised("checking"));
    mcp.0.write(
        json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}}),
    );
    assert!(mcp.0.finish().iter().all(|message| message["id"] != id));

    ws.raise("go");
    ws.orc("run");
    assert_eq!(
        (ws.state("t-1"), ws.repo("app").tip("main")),
        ("in_progress".into(), moved)
    );
    assert_eq!(
        Mcp::start(&ws, "").call("gate_merge", merge(&tree, &decision))["status"],
        "merged"
    );
}

#[test]
fn sigterm_cancels_what_is_under_way_and_keeps_the_work() {
    let ws = Workspace::lone();
    let mut mcp = Mcp::start(ws.checks([SLOW]), "");
    let tree = mcp.changed("new.txt");
    ws.raise("slow");
    let id = mcp.begin("submit_patch_set", json!({"worktree_id": tree["id"]}));
    mcp.0
        .process
        .until("the check runs", || ws.raised("checking"));
    mcp.0.process.signal(Signal::TERM);
    assert_eq!(mcp.outcome(id).unwrap_err()["code"], "interrupted");
    mcp.0.process.wait().succeeds();

    ws.raise("go");
    Mcp::start(&ws, "").land(&tree);
    assert!(ws.repo("app").has("main", "new.txt"));
}

#[test]
fn a_notice_reaches_the_caller() {
    let ws = Workspace::lone();
    let tree = Mcp::start(ws.config("repo.setup = 'echo no compiler; exit 1'"), "").create();
    assert_mentions(text(&tree["notices"][0]), &["setup", "no compiler"]);
}

#[test]
fn a_tracked_configuration_is_accepted_by_a_flag_and_never_on_stdin() {
    let ws = Workspace::lone();
    ws.repo("app").commit("orc.toml", &ws.read("orc.toml"));
    assert_eq!(ws.orc("mcp").exits(3).says("--yes").stdout, "");
    ws.terminal("mcp").wait().exits(3);
    ws.orc("mcp --yes").succeeds();
    let mut mcp = Mcp::start(&ws, "");
    mcp.create();

    ws.repo("app").commit(
        "orc.toml",
        &ws.config("sandbox.enabled = false").read("orc.toml"),
    );
    mcp.refused("create_worktree", json!({}), "untrusted_config");
}
