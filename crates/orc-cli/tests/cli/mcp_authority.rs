//! What an MCP client may do, and who approves its work.

use orc_testkit::Workspace;
use serde_json::{Value, json};

use crate::fixtures::{assert_mentions, each, one_task, text};
use crate::mcp_client::{Mcp, merge};

#[track_caller]
fn assert_undecided(evaluation: &Value, why: &str) {
    assert_eq!(
        [&evaluation["id"], &evaluation["decision"]],
        [&Value::Null; 2],
        "{evaluation}"
    );
    assert_mentions(text(&evaluation["blocking_issues"][0]), &[why]);
}

#[test]
fn tools_above_the_level_are_neither_listed_nor_callable() {
    let ws = Workspace::lone();
    let steps = [
        ("--autonomy L0", ""),
        (
            "",
            "create_worktree get_worktree list_worktrees read_file propose_diff cleanup_worktree list_tasks status report",
        ),
        (
            "--autonomy L2",
            "write_file run_command update_worktree submit_patch_set evaluate add_task answer_task edit_task stop_task retry_task",
        ),
        ("--autonomy L3", "commit gate_merge"),
        ("--autonomy L3 --reviewer", "decide"),
    ];
    ws.config("run.autonomy = 'L1'");
    for (index, (flags, _)) in steps.iter().enumerate() {
        let tools = |steps: &[(_, &'static str)]| {
            Vec::from_iter(steps.iter().flat_map(|it| it.1.split_whitespace()))
        };
        let mut mcp = Mcp::start(&ws, flags);
        let listed = mcp.0.request("tools/list", json!({}));
        let (mut listed, mut allowed) = (
            each(&listed["result"]["tools"], "name"),
            tools(&steps[..=index]),
        );
        listed.sort();
        allowed.sort();
        assert_eq!(listed, allowed, "{flags}");
        for tool in tools(&steps[index + 1..]) {
            mcp.refused(tool, json!({}), "not_permitted");
            assert_eq!(
                mcp.0.request(&format!("slate.{tool}"), json!({}))["error"]["data"]["code"],
                "not_permitted"
            );
        }
    }
}

#[test]
fn a_proposal_is_neither_applied_nor_checked_until_a_person_ships_it() {
    let ws = Workspace::lone();
    let mut mcp = Mcp::start(ws.checks([r#"touch "$SCRATCH/checked""#]), "--autonomy L1");
    let tree = mcp.create();
    let diff = "--- a/README.md\n+++ b/README.md\n@@ -1 +1 @@\n-# app\n+# App\n";
    let patch_set = mcp.call(
        "propose_diff",
        json!({"worktree_id": tree["id"], "diff": diff}),
    );
    assert_eq!(
        mcp.call(
            "read_file",
            json!({"worktree_id": tree["id"], "path": "README.md"})
        )["content"],
        "# app\n"
    );
    assert_undecided(
        &Mcp::start(&ws, "").call("evaluate", json!({"patch_set_id": patch_set["id"]})),
        "proposal",
    );
    mcp.on("cleanup_worktree", &tree);
    assert!(!ws.raised("checked"));

    ws.orc(&format!("decide ship {}", text(&patch_set["id"])))
        .succeeds();
    assert!(ws.raised("checked") && ws.read("README.md") == "# App");
}

#[test]
fn a_person_decides_where_the_configuration_says_so_even_since_the_start() {
    let ws = Workspace::lone();
    let mut mcp = Mcp::start(&ws, "");
    let tree = mcp.changed("new.txt");
    ws.config("gate.approval = 'human'");
    assert_undecided(&mcp.judged(&tree), "human");
    ws.orc("status").says("orc decide");
    ws.orc("decide iterate t-1 -m 'Say more'").succeeds();
    assert_eq!(mcp.judged(&tree)["blocking_issues"], json!(["Say more"]));

    mcp.write(&tree, "new.txt", "more");
    let waiting = mcp.judged(&tree);
    ws.orc("decide ship t-1").succeeds();
    let decision = mcp.call("evaluate", json!({"patch_set_id": waiting["patch_set_id"]}));
    assert_eq!(
        mcp.call("gate_merge", merge(&tree, &decision))["status"],
        "merged"
    );
    assert_eq!(
        (ws.read("new.txt"), ws.repo("app").subjects("main").len()),
        ("more".into(), 2)
    );
}

#[test]
fn a_protected_path_waits_for_a_person() {
    let ws = Workspace::lone();
    let mut mcp = Mcp::start(&ws, "");
    let tree = mcp.changed(".mcp.json");
    assert_undecided(&mcp.judged(&tree), ".mcp.json");
}

#[test]
fn resubmitting_does_not_get_past_a_reviewer() {
    let ws = Workspace::lone();
    let (mut executor, mut reviewer) = (
        Mcp::start(&ws, ""),
        Mcp::start(&ws, "--reviewer --autonomy L1"),
    );
    let tree = executor.changed("new.txt");
    executor.on("submit_patch_set", &tree);
    let patch_set = reviewer.on("get_worktree", &tree)["patch_set"].take();
    assert_mentions(text(&patch_set["diff"]), &["+work"]);
    let objection = reviewer.decide(&patch_set["id"], "iterate");

    assert_eq!(executor.judged(&tree), objection);
    executor.write(&tree, "new.txt", "work \n");
    let waiting = executor.judged(&tree);
    assert_undecided(&waiting, "reviewer");

    let approval = reviewer.decide(&waiting["patch_set_id"], "ship");
    assert_eq!(executor.on("get_worktree", &tree)["decision"], approval);
    executor.call("gate_merge", merge(&tree, &approval));
    assert!(ws.repo("app").has("main", "new.txt"));
}

#[test]
fn a_server_of_a_higher_level_does_not_ship_what_a_lower_one_wrote() {
    let ws = one_task();
    let (mut low, mut high) = (Mcp::start(&ws, "--autonomy L2"), Mcp::start(&ws, ""));
    let tree = high.create();
    low.write(&tree, "new.txt", "work");
    assert_undecided(&high.judged(&tree), "L2");

    let given_up = low.call("create_worktree", json!({"task_id": "t-1"}));
    low.write(&given_up, "new.txt", "work");
    low.on("cleanup_worktree", &given_up);
    let taken_over = high.call("create_worktree", json!({"task_id": "t-1"}));
    assert_undecided(&high.judged(&taken_over), "L2");
    ws.orc("run").exits(3);
    assert_eq!(ws.repo("app").files("main"), ["README.md"]);
}

#[test]
fn a_reviewer_lands_a_workers_patch_set_only_at_l3() {
    let ws = one_task();
    ws.config("gate.approval = 'human'").orc("run").exits(3);
    let ship = json!({"patch_set_id": ws.task("t-1")["patch_set"], "decision": "ship", "rationale": "fine"});
    Mcp::start(&ws, "--reviewer --autonomy L2").refused("decide", ship.clone(), "not_permitted");
    Mcp::start(&ws, "--reviewer").call("decide", ship);
    assert_eq!(ws.state("t-1"), "closed/landed");
}
