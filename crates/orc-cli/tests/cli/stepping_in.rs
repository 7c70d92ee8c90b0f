//! The user edits, stops, takes over and reverts tasks.

use orc_testkit::{Repo, Workspace};
use serde_json::json;

use crate::mcp_client::Mcp;

/// Each worker adds a file that is named after its task. The checks fail while `bad` exists.
fn workspace() -> Workspace {
    let ws = Workspace::lone();
    ws.checks(["test ! -e bad"])
        .config("run.attempts = 1")
        .worker("echo work >$ORC_TASK; ok");
    ws
}

/// `t-1` is blocked, with the files `t-1` and `bad` as its work.
fn blocked_task() -> Workspace {
    let ws = workspace();
    ws.worker("echo work >t-1; if ! raised good; then touch bad; fi; ok");
    ws.orc("task add First").succeeds();
    ws.orc("run").exits(3);
    ws
}

fn worktree_from(ws: &Workspace, command: &str) -> Repo {
    let printed = ws.orc(&format!("{command} --json")).succeeds().json();
    ws.repo_at(printed["path"].as_str().unwrap())
}

#[test]
fn an_edit_changes_only_the_given_fields_and_is_checked_like_a_new_task() {
    let ws = workspace();
    ws.orc("task add First -d Why --acceptance a -p 1")
        .succeeds();
    ws.orc("task add Second --depends-on t-1").succeeds();

    ws.orc("task edit t-1 Renamed --clear acceptance")
        .succeeds();
    ws.orc("task edit t-1 --title X --depends-on t-2 --json")
        .error("cycle");
    ws.orc("task edit t-1 --agent nobody --json")
        .error("unknown_agent");
    ws.orc("task edit t-1 --json").error("usage");
    let task = ws.task("t-1");
    assert_eq!(
        json!([
            task["title"],
            task["description"],
            task["acceptance"],
            task["priority"]
        ]),
        json!(["Renamed", "Why", [], 1])
    );

    let mut mcp = Mcp::start(&ws, "");
    mcp.refused(
        "edit_task",
        json!({"task_id": "t-1", "description": ""}),
        "not_permitted",
    );
    mcp.call("edit_task", json!({"task_id": "t-1", "acceptance": ["b"]}));
    ws.orc("start feat").succeeds();
    ws.orc("task edit t-1 --flow feat").succeeds();
    ws.orc("run t-1").succeeds();
    assert_eq!(ws.repo("app").subjects("main..feat"), ["Renamed"]);
    ws.orc("task edit t-1 Late --json").error("wrong_state");
}

#[test]
fn a_stopped_task_waits_and_then_goes_on_from_its_work() {
    let ws = workspace();
    ws.worker(
        "if test -e half; then touch whole; ok; else touch half; raise started; await never; fi",
    );
    ws.orc("task add First").succeeds();
    let mut run = ws.spawn("run");
    run.until("the worker starts", || ws.raised("started"));
    ws.orc("task edit t-1 -d Other")
        .exits(2)
        .says("orc task stop t-1");

    let stopped = ws.orc("task stop t-1 --json").succeeds().json();
    assert_eq!(stopped[0]["patch_set"], "ps-1");
    run.wait().exits(3);
    assert_eq!(ws.state("t-1"), "blocked/stopped");

    ws.orc("task add Second").succeeds();
    ws.orc("task take t-2").succeeds();
    let report = ws.orc("task retry --all --json").succeeds().json();
    assert_eq!(report["retried"][0]["id"], "t-1");
    assert_eq!(report["left"][0]["id"], "t-2");
    ws.orc("run").exits(3);
    assert_eq!(ws.attempts(), ["t-1#1", "t-1#1"]);
    assert!(ws.repo("app").has("main", "whole"));
}

#[test]
fn the_users_commits_land_with_their_author_once_they_pass() {
    let ws = blocked_task();
    let tree = worktree_from(&ws, "task take t-1");
    assert_eq!(worktree_from(&ws, "task take t-1").path(), tree.path());
    tree.write("mine", "1");
    ws.orc("task submit t-1")
        .exits(3)
        .says("uncommitted changes");
    tree.git("add mine");
    tree.git("commit -m 'Add mine' -m 'Closes #4' --author 'Ann <ann@example.com>'");
    ws.orc("task retry t-1")
        .exits(3)
        .says("orc task submit t-1");

    ws.orc("task submit t-1").exits(3).says("test ! -e bad");
    assert_eq!(ws.state("t-1"), "blocked/taken");
    tree.git("rm bad");
    tree.git("commit -m 'Drop bad'");
    ws.orc_in(tree.path(), "task submit t-1")
        .succeeds()
        .says("has been removed; run `cd ");

    let app = ws.repo("app");
    let commit = app.git("log -1 --format=%an%n%B main");
    assert!(commit.starts_with("Ann\nFirst\n"), "{commit}");
    assert!(
        commit.contains("* Add mine\n\nCloses #4\n\n* Drop bad"),
        "{commit}"
    );
    assert!(app.has("main", "t-1") && app.has("main", "mine"));
    assert!(!tree.path().exists());
    assert_eq!(app.branches(), ["main"]);
    assert_eq!(ws.attempts(), ["t-1#1"]);
}

#[test]
fn the_user_resolves_a_conflict_in_the_worktree() {
    let ws = blocked_task();
    ws.repo("app").commit("t-1", "theirs\n");
    let tree = worktree_from(&ws, "task take t-1");
    assert!(tree.read("t-1").contains("<<<<<<<"));
    ws.orc("task retry t-1").succeeds();
    assert!(!tree.path().exists());
    ws.orc("task take t-1").succeeds();
    ws.orc("task submit t-1")
        .fails()
        .says("resolve the conflict");
    tree.git("rm -f bad");
    tree.commit("t-1", "both\n");

    ws.orc("task close t-1").succeeds().says("stays in");
    ws.orc("cleanup").succeeds();
    ws.orc("task submit t-1").succeeds();
    assert_eq!(ws.repo("app").read("t-1"), "both");
}

#[test]
fn commits_on_a_restored_branch_are_submitted_or_handed_to_a_worker() {
    for by_worker in [false, true] {
        let ws = blocked_task();
        let tree = worktree_from(&ws, "restore t-1");
        tree.git("rm bad");
        tree.git("commit -m 'Drop bad'");
        tree.commit("mine", "1");
        ws.orc("task retry t-1").exits(3).says("--with-commits");
        if by_worker {
            ws.raise("good");
            ws.orc("task retry t-1 --with-commits").succeeds();
            ws.orc("run").succeeds();
        } else {
            ws.orc("task submit t-1").succeeds();
        }
        assert!(ws.repo("app").has("main", "mine"));
        assert!(!tree.path().exists());
    }
}

#[test]
fn a_revert_passes_the_checks_and_a_reopened_task_lands_again() {
    let ws = workspace();
    ws.checks(["test -e t-1 || test ! -e t-2"]);
    ws.orc("task add First").succeeds();
    ws.orc("task add Second --depends-on t-1").succeeds();
    ws.orc("run").succeeds();
    let app = ws.repo("app");

    ws.orc("task revert t-1")
        .exits(1)
        .says("have landed: `t-2`");
    assert_eq!(ws.state("t-1"), "closed/landed");
    ws.orc("task add Third --depends-on t-2").succeeds();
    ws.orc("task revert t-2").succeeds();
    ws.orc("task revert t-2 --json").error("not_landed");
    assert_eq!(ws.state("t-2"), "closed/reverted");
    assert_eq!(ws.state("t-3"), "open/dependency");

    ws.orc("task revert t-1 --reopen -m 'It was slow'")
        .succeeds();
    assert_eq!(app.files("main"), ["README.md"]);
    ws.orc("task revert t-1 --reopen")
        .exits(2)
        .says("has been reverted already");
    ws.orc("task retry t-2").succeeds();
    ws.orc("run").succeeds();
    assert!(ws.prompt("t-1").contains("It was slow"));
    app.commit("t-3", "later");
    ws.orc("task revert t-3 --json").error("conflict");
}

#[test]
fn a_task_is_reverted_on_its_flows_branch_or_on_the_base_that_it_was_pushed_to() {
    let ws = workspace();
    ws.config("repos.app.strategy = 'squash'");
    let app = ws.repo("app");
    let origin = app.add_origin();
    ws.orc("start feat").succeeds();
    for title in ["First", "Second", "Third"] {
        ws.orc(&format!("task add {title} --flow feat")).succeeds();
    }
    ws.orc("run").succeeds();
    ws.orc("task revert t-1").succeeds().says("on `feat`");
    ws.orc("land feat --push").succeeds();
    ws.orc("cleanup feat").succeeds();

    ws.orc("task revert t-2 --reopen").succeeds().says("pushed");
    assert_eq!(origin.files("main"), ["README.md", "t-3"]);
    ws.orc("run").succeeds();
    assert_eq!(app.files("main"), ["README.md", "t-2", "t-3"]);
    assert_eq!(ws.state("t-1"), "closed/reverted");
}

#[test]
fn a_revert_takes_a_changelog_entry_from_between_later_ones() {
    let ws = workspace();
    let app = ws.repo("app");
    app.commit("CHANGELOG.md", "## Unreleased\n\n- old\n");
    ws.worker("echo \"- $ORC_TASK\" >>CHANGELOG.md; ok");
    ws.orc("task add First").succeeds();
    ws.orc("run").succeeds();
    app.commit("CHANGELOG.md", "## Unreleased\n\n- old\n- t-1\n- later\n");

    ws.orc("task revert t-1").succeeds();
    assert_eq!(app.read("CHANGELOG.md"), "## Unreleased\n\n- old\n- later");
    ws.orc("status")
        .says("1 task reverted")
        .says("reverted on `main`");
}
