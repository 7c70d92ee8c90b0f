//! MCP calls that are sent without waiting, or cancelled.

use orc_testkit::Workspace;
use serde_json::{Value, json};

use crate::fixtures::{each, one_task, text};
use crate::mcp_client::{Mcp, merge};

/// Says that it runs, and then waits for the flag `go`.
fn pause(ws: &Workspace) -> String {
    let scratch = ws.scratch();
    format!(
        "cd {}; touch running; until test -e go; do test -e running || exit 1; sleep 0.02; done",
        scratch.display()
    )
}

/// Keeps `tree` busy until the flag `go` is raised. Gives the id of the call.
fn occupy(ws: &Workspace, mcp: &mut Mcp, tree: &Value) -> u64 {
    let id = mcp.begin(
        "run_command",
        json!({"worktree_id": tree["id"], "command": pause(ws), "timeout_seconds": 600}),
    );
    mcp.0
        .process
        .until("the command runs", || ws.raised("running"));
    id
}

/// Returns once the server has read the cancellation.
fn cancel(mcp: &mut Mcp, id: u64) {
    mcp.0.write(
        json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}}),
    );
    mcp.call("list_worktrees", json!({}));
}

#[test]
fn writes_to_one_path_take_effect_in_the_order_sent() {
    let ws = Workspace::lone();
    let mut mcp = Mcp::start(&ws, "");
    let tree = mcp.create();
    let mut reads = Vec::new();
    // This is more calls than the server takes in at once.
    for round in 0..30 {
        for write in 0..9 {
            let content = format!("{round}.{write}");
            mcp.0.send(
                "slate.write_file",
                json!({"worktree_id": tree["id"], "path": "file", "content": content}),
            );
        }
        reads.push(mcp.0.send(
            "slate.read_file",
            json!({"worktree_id": tree["id"], "path": "file"}),
        ));
    }
    let answers = mcp.0.finish();
    for (round, id) in reads.into_iter().enumerate() {
        let answer = answers.iter().find(|answer| answer["id"] == id).unwrap();
        assert_eq!(answer["result"]["content"], format!("{round}.8"));
    }
}

#[test]
fn a_call_that_names_a_patch_set_keeps_its_place_and_other_worktrees_go_on() {
    let ws = Workspace::lone();
    let mut mcp = Mcp::start(&ws, "");
    let (tree, other) = (mcp.changed("one"), mcp.create());
    let first = mcp.on("submit_patch_set", &tree);
    occupy(&ws, &mut mcp, &tree);
    mcp.begin(
        "write_file",
        json!({"worktree_id": tree["id"], "path": "two", "content": ""}),
    );
    mcp.begin("submit_patch_set", json!({"worktree_id": tree["id"]}));
    let outdated = mcp.begin("evaluate", json!({"patch_set_id": first["id"]}));
    mcp.write(&other, "elsewhere", "");

    let not_yet_made = mcp.begin("evaluate", json!({"patch_set_id": "ps-2"}));
    ws.raise("go");
    assert_eq!(mcp.outcome(outdated).unwrap_err()["code"], "superseded");
    assert_eq!(mcp.outcome(not_yet_made).unwrap()["decision"], "ship");
}

#[test]
fn a_call_that_is_cancelled_while_it_waits_changes_nothing() {
    // The worktree is busy first in the same server, and then in another.
    for is_same_server in [true, false] {
        let ws = Workspace::lone();
        let (mut mcp, mut second) = (Mcp::start(&ws, "--reviewer"), Mcp::start(&ws, ""));
        let tree = mcp.changed("file");
        let decision = mcp.judged(&tree);
        let moved = ws.repo("app").commit("later", "");
        let before = (mcp.on("get_worktree", &tree), ws.task("t-1"));
        occupy(
            &ws,
            if is_same_server {
                &mut mcp
            } else {
                &mut second
            },
            &tree,
        );

        let (id, diff) = (
            &tree["id"],
            "--- /dev/null\n+++ b/new\n@@ -0,0 +1 @@\n+new\n",
        );
        let mut calls = vec![
            (
                "write_file",
                json!({"worktree_id": id, "path": "file", "content": "overwritten"}),
            ),
            (
                "run_command",
                json!({"worktree_id": id, "command": "rm file"}),
            ),
            ("commit", json!({"worktree_id": id, "message": "Renamed"})),
            ("propose_diff", json!({"worktree_id": id, "diff": diff})),
            ("update_worktree", json!({"worktree_id": id})),
            (
                "submit_patch_set",
                json!({"worktree_id": id, "summary": "changed"}),
            ),
            ("gate_merge", merge(&tree, &decision)),
            ("cleanup_worktree", json!({"worktree_id": id})),
        ];
        if is_same_server {
            calls.push((
                "decide",
                json!({"patch_set_id": "ps-1", "decision": "reject", "rationale": "no"}),
            ));
        }
        for (tool, arguments) in calls {
            let call = mcp.begin(tool, arguments);
            mcp.call("list_worktrees", json!({}));
            cancel(&mut mcp, call);
        }
        ws.raise("go");

        assert_eq!((mcp.on("get_worktree", &tree), ws.task("t-1")), before);
        assert_eq!(ws.repo_at(text(&tree["path"])).read("file"), "work");
        assert_eq!(ws.repo("app").tip("main"), moved);
    }
}

#[test]
fn a_cancelled_create_leaves_its_task_ready_and_makes_none() {
    for arguments in [json!({"task_id": "t-1"}), json!({})] {
        let ws = one_task();
        let mut mcp = Mcp::start(ws.config(&format!("repo.setup = '{}'", pause(&ws))), "");
        let id = mcp.begin("create_worktree", arguments);
        mcp.0
            .process
            .until("the setup runs", || ws.raised("running"));
        cancel(&mut mcp, id);
        mcp.0.finish();

        assert_eq!(
            each(&ws.orc("task list --all --json").json(), "status"),
            ["open"]
        );
        assert_eq!(ws.orc("status --json").json()["worktrees"], json!([]));
        ws.raise("go");
        ws.orc("run").succeeds();
    }
}

#[test]
fn tasks_are_added_in_the_order_sent() {
    let ws = Workspace::lone();
    let mut mcp = Mcp::start(&ws, "");
    let titles: Vec<_> = (1..=12).map(|number| format!("Task {number}")).collect();
    for title in &titles {
        mcp.begin("add_task", json!({"title": title}));
    }
    mcp.0.finish();
    assert_eq!(each(&ws.orc("task list --json").json(), "title"), titles);
}
