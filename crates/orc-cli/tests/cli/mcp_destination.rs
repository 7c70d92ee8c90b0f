//! `gate_merge` says where the work is, and says `merged` only once the base holds it.

use orc_testkit::Workspace;
use orc_testkit::forge::TestForge;
use serde_json::json;

use crate::fixtures::{assert_mentions, planned_flow, text};
use crate::mcp_client::{Mcp, merge};
use crate::ship::host;

#[test]
fn work_on_the_base_is_merged() {
    let ws = Workspace::lone();
    let mut mcp = Mcp::start(&ws, "");
    let tree = mcp.changed("new.txt");
    let merged = mcp.land(&tree);
    assert_eq!(
        json!([merged["status"], merged["landed_on"], merged["next_step"]]),
        json!(["merged", "main", null])
    );
}

#[test]
fn where_the_base_takes_pull_requests_the_work_is_merged_with_its_pull_request() {
    let ws = Workspace::lone();
    let github = host(&ws, &["app"]);
    let mut mcp = Mcp::start(ws.config("repo.landing = 'pr'"), "");
    let tree = mcp.changed("new.txt");
    let call = merge(&tree, &mcp.judged(&tree));

    let answer = mcp.call("gate_merge", call.clone());
    assert_eq!(
        [&answer["status"], &answer["landed_on"]],
        ["on_branch", "orc/t-1"]
    );
    assert_eq!(text(&answer["commit"]), ws.repo("app").tip("orc/t-1"));
    assert_mentions(text(&answer["next_step"]), &["`main`", "orc ship orc/t-1"]);
    assert_eq!(mcp.call("gate_merge", call.clone()), answer);

    ws.orc("ship orc/t-1 --yes").succeeds();
    assert_mentions(
        text(&mcp.call("gate_merge", call.clone())["next_step"]),
        &["orc land orc/t-1"],
    );
    assert_eq!(mcp.on("get_worktree", &tree)["status"], "on_branch");

    github.merge("app", 1, "squash");
    ws.orc("status").succeeds();
    let answer = mcp.call("gate_merge", call);
    assert_eq!(
        json!([answer["status"], answer["next_step"]]),
        json!(["merged", null])
    );
}

#[test]
fn a_flows_task_is_merged_when_its_flow_has_landed() {
    let ws = planned_flow();
    let mut mcp = Mcp::start(&ws, "");
    let tree = mcp.call("create_worktree", json!({"task_id": "t-1"}));
    mcp.write(&tree, "token.rs", "work");
    let answer = mcp.land(&tree);
    assert_eq!(
        [&answer["status"], &answer["landed_on"]],
        ["on_branch", "feat/sso"]
    );
    assert_mentions(text(&answer["next_step"]), &["1 task", "orc land feat/sso"]);

    ws.orc("run").succeeds();
    assert_eq!(mcp.on("get_worktree", &tree)["status"], "on_branch");
    ws.orc("land --yes").succeeds();
    assert_eq!(mcp.on("get_worktree", &tree)["status"], "merged");
    ws.orc("land feat/sso --revert --yes").succeeds();
    assert_ne!(mcp.on("get_worktree", &tree)["status"], "merged");
}
