//! Long MCP answers come in pages.

use orc_testkit::Workspace;
use serde_json::{Value, json};

use crate::fixtures::{each, text};
use crate::limits::import;
use crate::mcp_client::Mcp;

/// Every page of an answer.
fn pages(mcp: &mut Mcp, tool: &str, mut arguments: Value, next_cursor: &str) -> Vec<Value> {
    let mut pages = Vec::new();
    loop {
        let page = mcp.call(tool, arguments.clone());
        arguments["cursor"] = page.pointer(next_cursor).cloned().unwrap_or_default();
        pages.push(page);
        if arguments["cursor"].is_null() {
            return pages;
        }
    }
}

#[test]
fn long_lists_come_in_pages_with_their_totals() {
    let ws = Workspace::lone();
    import(
        &ws,
        (1..=450).map(
            |number| json!({"id": format!("a-{number}"), "title": "Held", "status": "blocked"}),
        ),
    );
    let all = ws.orc("task list --json").json();
    let mut mcp = Mcp::start(&ws, "");

    let listed = pages(&mut mcp, "list_tasks", json!({}), "/next_cursor");
    assert!(listed.len() == 3 && listed.iter().all(|page| page["total"] == 450));
    assert_eq!(
        listed
            .iter()
            .flat_map(|page| each(&page["tasks"], "id"))
            .collect::<Vec<_>>(),
        each(&all, "id")
    );

    let status = pages(&mut mcp, "status", json!({}), "/next_cursor");
    assert!(status.len() == 3 && status.iter().all(|page| page["totals"]["attention"] == 450));
    assert_eq!(
        status
            .iter()
            .flat_map(|page| each(&page["attention"], "id"))
            .collect::<Vec<_>>(),
        each(&all, "id")
    );

    // A plain request keeps its bare array only where that hides nothing.
    assert_eq!(
        mcp.0.request("slate.list_tasks", json!({}))["result"],
        listed[0]
    );
    assert_eq!(
        each(
            &mcp.0.request("slate.list_tasks", json!({"limit": 2}))["result"],
            "id"
        ),
        ["a-1", "a-2"]
    );

    ws.orc("task close a-1 a-200").succeeds();
    assert_eq!(
        mcp.call("list_tasks", json!({"cursor": listed[0]["next_cursor"]}))["tasks"][0]["id"],
        "a-201"
    );
    for tool in ["list_tasks", "status", "list_worktrees"] {
        mcp.refused(tool, json!({"cursor": "nonsense"}), "invalid_params");
    }
}

#[test]
fn a_page_of_long_items_is_short() {
    let ws = Workspace::lone();
    let description = "x".repeat(100 << 10);
    import(
        &ws,
        (1..=5).map(
            |number| json!({"id": format!("a-{number}"), "title": "T", "description": description}),
        ),
    );
    let mut mcp = Mcp::start(&ws, "");
    let listed = pages(
        &mut mcp,
        "list_tasks",
        json!({"limit": 1_000_000}),
        "/next_cursor",
    );
    assert_eq!(
        listed
            .iter()
            .map(|page| each(&page["tasks"], "id").len())
            .collect::<Vec<_>>(),
        [2, 2, 1]
    );

    let trees = [mcp.create(), mcp.create()];
    let listed = pages(
        &mut mcp,
        "list_worktrees",
        json!({"limit": 1}),
        "/next_cursor",
    );
    assert_eq!(
        listed
            .iter()
            .flat_map(|page| each(&page["worktrees"], "id"))
            .collect::<Vec<_>>(),
        each(&json!(trees), "id")
    );
}

#[test]
fn the_pages_of_a_file_and_of_a_diff_add_up() {
    let ws = Workspace::lone();
    let mut mcp = Mcp::start(&ws, "");
    let (tree, content) = (mcp.create(), "完了".repeat(40_000) + "\n");
    mcp.write(&tree, "long.txt", &content);
    let read = json!({"worktree_id": tree["id"], "path": "long.txt", "limit": 100_000});
    let read = pages(&mut mcp, "read_file", read, "/next_cursor");
    assert_eq!(
        (read.len(), &read[0]["total_bytes"]),
        (3, &json!(content.len()))
    );
    assert!(
        read.iter()
            .map(|page| text(&page["content"]))
            .collect::<String>()
            == content
    );

    let submitted = mcp.on("submit_patch_set", &tree);
    assert_eq!(submitted["diff_truncated"], true);
    let next = json!({"worktree_id": tree["id"], "cursor": submitted["next_cursor"]});
    let rest = pages(
        &mut mcp,
        "get_worktree",
        next.clone(),
        "/patch_set/next_cursor",
    );
    let joined = format!(
        "{}{}",
        text(&submitted["diff"]),
        text(&rest[0]["patch_set"]["diff"])
    );
    assert!(rest.len() == 1 && joined == ws.orc("diff t-1").stdout);

    mcp.write(&tree, "other.txt", "");
    mcp.on("submit_patch_set", &tree);
    mcp.refused("get_worktree", next, "invalid_params");
}
