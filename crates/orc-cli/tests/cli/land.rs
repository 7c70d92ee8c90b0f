//! `orc land`: every repo is merged and checked before any of them moves.

use orc_testkit::{Output, Workspace};

use crate::fixtures::{
    NOT_BROKEN, each, finished_flow, flow_status, planned_flow, text, two_repos,
};

fn tips(ws: &Workspace) -> [String; 2] {
    ["ui", "api"].map(|repo| ws.repo(repo).tip("main"))
}

/// Tries to land, which must move nothing. Tests put their obstacle in `api`, the last to merge.
#[track_caller]
fn refused(ws: &Workspace, code: i32) -> Output {
    let before = tips(ws);
    let output = ws.orc("land feat/sso").exits(code);
    assert_eq!(tips(ws), before);
    assert_eq!(flow_status(ws), "in_progress");
    output
}

#[test]
fn repos_land_in_merge_order_and_nothing_is_pushed() {
    let ws = finished_flow();
    let origin = ws.repo("api").add_origin();
    let before = tips(&ws);

    let landed = ws.orc("land --json").succeeds().json();

    assert_eq!(each(&landed["repos"], "repo"), ["ui", "api"]);
    assert_eq!(each(&landed["repos"], "branch"), ["main", "main"]);
    assert_eq!(each(&landed["repos"], "from"), before);
    assert_eq!(each(&landed["repos"], "to"), tips(&ws));
    assert_eq!(landed["flow"]["status"], "completed");
    assert_eq!(origin.tip("main"), before[1]);
}

#[test]
fn peoples_commits_land_with_the_flow_on_a_base_that_has_moved() {
    let ws = finished_flow();
    let api = ws.repo("api");
    ws.worktree("api", "feat/sso").commit("by-hand", "");
    let meanwhile = api.commit("meanwhile", "");
    ws.orc("land").succeeds();
    assert_eq!(
        api.files("main"),
        ["README.md", "by-hand", "meanwhile", "t-1.txt"]
    );
    assert!(api.contains("main", &meanwhile));
    assert_eq!(api.status(), "");
}

#[test]
fn a_repo_with_nothing_to_land_stays_as_it_is() {
    let ws = two_repos();
    ws.orc("start feat/sso --all-repos").succeeds();
    ws.worktree("api", "feat/sso").commit("by-hand", "");
    let before = ws.repo("ui").tip("main");
    ws.orc("land").succeeds();
    assert!(ws.repo("api").has("main", "by-hand"));
    assert_eq!(ws.repo("ui").tip("main"), before);
}

#[test]
fn unfinished_tasks_stop_the_landing() {
    let ws = planned_flow();
    ws.orc("run t-1").succeeds();
    refused(&ws, 3).says("t-2");
}

#[test]
fn a_conflict_in_the_last_repo_moves_none() {
    let ws = finished_flow();
    ws.repo("api").commit("t-1.txt", "theirs");
    refused(&ws, 3).says("api").says("t-1.txt");
}

#[test]
fn failing_checks_in_the_last_repo_move_none() {
    let ws = finished_flow();
    let tree = ws.checks([NOT_BROKEN]).worktree("api", "feat/sso");
    tree.commit("broken", "expected 2, got 3");
    refused(&ws, 1).says("api").says("expected 2, got 3");

    tree.git("revert --no-edit HEAD");
    ws.orc("land").succeeds();
    assert_eq!(ws.repo("api").files("main"), ["README.md", "t-1.txt"]);
}

#[test]
fn a_flow_is_checked_as_merged_with_its_base() {
    let ws = finished_flow();
    ws.checks(["test ! -e t-1.txt || test ! -e rival"])
        .repo("api")
        .commit("rival", "");
    refused(&ws, 1).says("api");
}

#[test]
fn an_edit_in_the_way_in_the_last_repo_moves_none() {
    let ws = finished_flow();
    let api = ws.repo("api");
    api.write("t-1.txt", "user");
    refused(&ws, 3).says("t-1.txt");
    assert_eq!(api.read("t-1.txt"), "user");

    api.git("clean -f t-1.txt");
    ws.orc("land").succeeds();
    assert_eq!(api.read("t-1.txt"), "Token endpoint");
}

#[test]
fn among_several_flows_one_is_named_or_implied_by_the_worktree() {
    let ws = finished_flow();
    let other = ws
        .orc("start feat/other --repo ui --json")
        .succeeds()
        .json();
    ws.worktree("ui", "feat/other").commit("other", "");
    ws.orc("land").fails().says("feat/sso").says("feat/other");

    ws.orc_in(ws.worktree("api", "feat/sso").path(), "land")
        .succeeds();
    assert_eq!(ws.repo("ui").files("main"), ["README.md", "t-2.txt"]);
    ws.orc(&format!("land {}", text(&other["id"]))).succeeds();
    assert_eq!(
        ws.repo("ui").files("main"),
        ["README.md", "other", "t-2.txt"]
    );
}

#[test]
fn half_a_change_lands_only_when_confirmed() {
    let ws = finished_flow();
    ws.orc("cleanup feat/sso --repo api --force").succeeds();
    refused(&ws, 3).says("its work in `api`");
    ws.orc("land --yes").succeeds();
    assert!(ws.repo("ui").has("main", "t-2.txt"));
}

#[test]
fn commits_off_the_flows_branch_are_not_passed_over() {
    let ws = finished_flow();
    ws.worktree("api", "feat/sso").git("switch --detach");
    ws.worktree("api", "feat/sso").commit("adrift", "");
    refused(&ws, 3).says("not on `feat/sso`");
}
