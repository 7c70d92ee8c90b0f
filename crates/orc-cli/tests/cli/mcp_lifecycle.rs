//! An MCP worktree from its making to its cleanup: only verified work lands, and none is lost.

use std::path::Path;

use orc_testkit::{Repo, Workspace};
use serde_json::{Value, json};

use crate::fixtures::{NOT_BROKEN, assert_mentions, each, one_task, planned_flow, text, two_repos};
use crate::mcp_client::{Mcp, merge};

#[track_caller]
fn restored(ws: &Workspace, cleaned: &Value) -> Repo {
    ws.repo_at(text(
        &ws.orc(&format!("restore {} --json", text(&cleaned["saved"])))
            .succeeds()
            .json()["path"],
    ))
}

#[test]
fn committed_and_loose_work_lands_once_as_one_commit() {
    let ws = Workspace::lone();
    let mut mcp = Mcp::start(&ws, "");
    let tree = mcp.changed("committed");
    mcp.call(
        "commit",
        json!({"worktree_id": tree["id"], "message": "Add things"}),
    );
    mcp.run(
        &tree,
        "touch staged untracked; git add staged; echo more >> README.md",
    );
    let patch_set = mcp.call(
        "submit_patch_set",
        json!({"worktree_id": tree["id"], "summary": "They were missing."}),
    );
    assert_eq!(
        patch_set["files_changed"],
        json!(["README.md", "committed", "staged", "untracked"])
    );
    assert_mentions(text(&patch_set["diff"]), &["+more", "+work"]);
    let decision = mcp.judged(&tree);
    assert_eq!(ws.repo("app").files("main"), ["README.md"]);

    let merged = mcp.call("gate_merge", merge(&tree, &decision));
    assert_eq!(mcp.call("gate_merge", merge(&tree, &decision)), merged);
    mcp.refused(
        "run_command",
        json!({"worktree_id": tree["id"], "command": "true"}),
        "wrong_state",
    );
    assert_eq!(mcp.on("cleanup_worktree", &tree)["saved"], Value::Null);
    assert_eq!(
        mcp.call("gate_merge", merge(&tree, &decision))["commit"],
        merged["commit"]
    );

    let app = ws.repo("app");
    assert_eq!(app.subjects("main"), ["Add things", "Write README.md"]);
    assert_mentions(&app.git("log -1 --format=%b"), &["They were missing."]);
    assert_eq!((app.files("main").len(), app.status()), (4, String::new()));
}

#[test]
fn the_four_states_survive_a_crash_and_show_in_the_status() {
    let ws = Workspace::lone();
    let mut mcp = Mcp::start(&ws, "--reviewer");
    let [active, merged, rejected, cleaned] = ["a", "b", "c", "d"].map(|path| mcp.changed(path));
    mcp.land(&merged);
    let patch_set = mcp.on("submit_patch_set", &rejected);
    mcp.decide(&patch_set["id"], "reject");
    mcp.on("cleanup_worktree", &cleaned);
    mcp.0.process.kill();

    let mut mcp = Mcp::start(&ws, "");
    let listed = mcp.call("list_worktrees", json!({}))["worktrees"].take();
    assert_eq!(
        each(&listed, "status"),
        ["active", "merged", "rejected", "cleaned"]
    );
    assert_eq!(ws.orc("status --json").json()["worktrees"], listed);
    ws.orc("status").says(text(&active["id"])).says("rejected");
    ws.orc("cleanup --pool");
    mcp.land(&active);
    assert_eq!(ws.repo("app").files("main"), ["README.md", "a", "b"]);
    assert_eq!(
        restored(&ws, &mcp.on("cleanup_worktree", &rejected)).read("c"),
        "work"
    );
}

#[test]
fn the_gate_refuses_any_decision_but_a_ship_on_the_present_content() {
    let ws = Workspace::lone();
    let mut mcp = Mcp::start(ws.checks([NOT_BROKEN]), "--reviewer");
    let (broken, good) = (mcp.changed("broken"), mcp.changed("good"));
    let (iterate, ship) = (mcp.judged(&broken), mcp.judged(&good));
    assert_eq!(
        [&iterate["decision"], &ship["decision"]],
        ["iterate", "ship"]
    );
    assert_mentions(text(&iterate["blocking_issues"][0]), &["work"]);

    mcp.refused(
        "gate_merge",
        merge(&good, &json!({"id": "sd-99"})),
        "unknown_decision",
    );
    mcp.refused("gate_merge", merge(&broken, &iterate), "not_ship");
    mcp.refused("gate_merge", merge(&broken, &ship), "wrong_worktree");
    ws.repo_at(text(&good["path"])).write("later", "");
    mcp.refused("gate_merge", merge(&good, &ship), "stale_decision");
    mcp.refused("gate_merge", merge(&good, &ship), "stale_decision");
    let overtaken = mcp.judged(&good);
    mcp.decide(&overtaken["patch_set_id"], "iterate");
    mcp.refused("gate_merge", merge(&good, &overtaken), "stale_decision");
    let against_the_checks = mcp.decide(&iterate["patch_set_id"], "ship");
    mcp.refused(
        "gate_merge",
        merge(&broken, &against_the_checks),
        "not_merged",
    );
    assert_eq!(ws.repo("app").files("main"), ["README.md"]);
}

#[test]
fn work_that_fails_only_once_merged_does_not_land() {
    let ws = Workspace::lone();
    let mut mcp = Mcp::start(ws.checks(["! test -e a || ! test -e b"]), "");
    let (a, b) = (mcp.changed("a"), mcp.changed("b"));
    let decision = mcp.judged(&b);
    mcp.land(&a);
    mcp.refused("gate_merge", merge(&b, &decision), "not_merged");
    assert!(!ws.repo("app").has("main", "b"));
}

#[test]
fn a_change_that_the_target_has_counts_as_merged_and_a_closed_task_does_not() {
    let ws = Workspace::lone();
    let mut mcp = Mcp::start(&ws, "");
    let [first, twin, closed] = ["a", "a", "b"].map(|path| mcp.changed(path));
    mcp.land(&first);
    let merged = mcp.land(&twin);
    assert_eq!(
        (text(&merged["status"]), &merged["commit"]),
        ("merged", &Value::Null)
    );
    let decision = mcp.judged(&closed);
    ws.orc("task close t-3").succeeds();
    mcp.refused("gate_merge", merge(&closed, &decision), "wrong_state");
    assert_eq!(mcp.on("get_worktree", &closed)["status"], "rejected");
}

#[test]
fn a_merge_waits_rather_than_overwrite_the_users_edit() {
    let ws = Workspace::lone();
    let mut mcp = Mcp::start(&ws, "");
    let tree = mcp.changed("README.md");
    let decision = mcp.judged(&tree);
    ws.write("README.md", "mine");
    mcp.refused("gate_merge", merge(&tree, &decision), "checkout");
    assert_eq!(ws.read("README.md"), "mine");
    ws.repo("app").git("stash");
    mcp.call("gate_merge", merge(&tree, &decision));
    assert_eq!(ws.read("README.md"), "work");
}

#[test]
fn cleanup_saves_what_has_not_landed() {
    let ws = Workspace::lone();
    let mut mcp = Mcp::start(&ws, "");
    let tree = mcp.changed("draft");
    let cleaned = mcp.on("cleanup_worktree", &tree);
    assert!(!Path::new(text(&tree["path"])).exists());
    assert_eq!(mcp.on("cleanup_worktree", &tree), cleaned);
    assert_eq!(restored(&ws, &cleaned).read("draft"), "work");
    mcp.refused(
        "read_file",
        json!({"worktree_id": tree["id"], "path": "draft"}),
        "wrong_state",
    );

    let next = mcp.changed("landed");
    assert_eq!(mcp.land(&next)["status"], "merged");
    assert_eq!(ws.repo("app").files("main"), ["README.md", "landed"]);
    ws.repo_at(text(&next["path"]))
        .write("afterthought", "more");
    assert_eq!(
        restored(&ws, &mcp.on("cleanup_worktree", &next)).read("afterthought"),
        "more"
    );
}

#[test]
fn cleanup_saves_a_stash_in_a_tree_that_looks_untouched() {
    let ws = Workspace::lone();
    let tree = Mcp::start(&ws, "--autonomy L1").create();
    let files = ws.repo_at(text(&tree["path"]));
    files.write("README.md", "stashed");
    files.git("stash");
    let stash = files.tip("stash");
    let cleaned = Mcp::start(&ws, "--autonomy L1").on("cleanup_worktree", &tree);
    assert!(restored(&ws, &cleaned).contains("HEAD", &stash));
}

#[test]
fn a_named_task_is_the_worktrees_until_it_closes_with_the_merge() {
    let ws = one_task();
    ws.orc("task add Next --depends-on t-1").succeeds();
    let mut mcp = Mcp::start(&ws, "");
    mcp.refused(
        "create_worktree",
        json!({"task_id": "t-2"}),
        "task_not_ready",
    );
    let tree = mcp.call("create_worktree", json!({"task_id": "t-1"}));
    mcp.refused(
        "create_worktree",
        json!({"task_id": "t-1"}),
        "task_not_ready",
    );
    mcp.write(&tree, "new.txt", "work");

    ws.orc("run");
    assert_eq!(
        (ws.state("t-1"), ws.attempts().len()),
        ("in_progress".into(), 0)
    );
    mcp.land(&tree);
    assert_eq!(
        [ws.state("t-1"), ws.repo("app").subjects("main").remove(0)],
        ["closed/landed", "Task 1"]
    );
    ws.orc("run").succeeds();
    assert_eq!(ws.attempts(), ["t-2#1"]);
}

#[test]
fn a_task_that_is_given_up_goes_to_a_worker_with_its_work() {
    let ws = one_task();
    let mut mcp = Mcp::start(&ws, "");
    let tree = mcp.call("create_worktree", json!({"task_id": "t-1"}));
    mcp.write(&tree, "half.txt", "work");
    mcp.on("cleanup_worktree", &tree);
    ws.orc("run").succeeds();
    assert_eq!(
        ws.repo("app").files("main"),
        ["README.md", "half.txt", "t-1.txt"]
    );
}

#[test]
fn a_flows_task_lands_on_the_flows_branch() {
    let ws = planned_flow();
    let mut mcp = Mcp::start(&ws, "");
    let tree = mcp.call("create_worktree", json!({"task_id": "t-1"}));
    mcp.write(&tree, "token.rs", "work");
    mcp.land(&tree);
    assert!(ws.repo("api").has("feat/sso", "token.rs") && !ws.repo("api").has("main", "token.rs"));
}

#[test]
fn among_several_repos_one_is_named_and_freshly_fetched() {
    let ws = two_repos();
    let origin = ws.repo("ui").add_origin();
    let mut mcp = Mcp::start(&ws, "");
    mcp.refused("create_worktree", json!({}), "choose_repos");
    for content in ["one", "two"] {
        let pushed = origin.commit_on("main", "theirs", content);
        assert_eq!(
            mcp.call("create_worktree", json!({"repo": "ui"}))["base"],
            pushed
        );
    }
}

#[test]
fn a_conflict_is_resolved_after_an_update() {
    let ws = Workspace::lone();
    let mut mcp = Mcp::start(&ws, "");
    let tree = mcp.changed("README.md");
    mcp.write(&tree, "other", "kept");
    let decision = mcp.judged(&tree);
    ws.repo("app").commit("README.md", "theirs\n");
    let error = mcp.refused("gate_merge", merge(&tree, &decision), "conflict");
    assert_mentions(text(&error["hint"]), &["update_worktree"]);

    for _ in 0..2 {
        assert_eq!(
            mcp.on("update_worktree", &tree)["conflicts"],
            json!(["README.md"])
        );
    }
    mcp.refused("gate_merge", merge(&tree, &decision), "stale_decision");
    assert_mentions(
        text(&mcp.run(&tree, "git cherry-pick --no-commit orc/previous")["stdout"]),
        &["CONFLICT"],
    );
    mcp.write(&tree, "README.md", "both");
    mcp.land(&tree);
    assert_eq!([ws.read("README.md"), ws.read("other")], ["both", "kept"]);
}

#[test]
fn an_update_keeps_loose_work_and_voids_the_decision() {
    let ws = Workspace::lone();
    let mut mcp = Mcp::start(&ws, "");
    let tree = mcp.changed("mine");
    let decision = mcp.judged(&tree);
    let moved = ws.repo("app").commit("theirs", "");
    mcp.write(&tree, "loose", "");
    assert_eq!(mcp.on("update_worktree", &tree)["base"], moved);
    mcp.refused("gate_merge", merge(&tree, &decision), "stale_decision");
    let patch_set = mcp.call(
        "submit_patch_set",
        json!({"worktree_id": tree["id"], "summary": "Said late."}),
    );
    assert_eq!(patch_set["files_changed"], json!(["loose", "mine"]));
    mcp.land(&tree);
    assert_mentions(&ws.repo("app").git("log -1 --format=%b"), &["Said late."]);
}
