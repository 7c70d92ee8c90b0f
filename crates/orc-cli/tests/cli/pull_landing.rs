//! `land`, `status` and `cleanup` on a flow with pull requests.

use orc_forge::Edit;
use orc_model::names::Branch;
use orc_testkit::forge::{FakeGithub, Fault, TestForge};

use crate::fixtures::{each, flow_status};
use crate::github::edit_by_hand;
use crate::ship::{shipped, states};

const ORDER: &str = "orc/merge-order";

fn both(github: &FakeGithub) -> [&'static str; 2] {
    ["ui", "api"].map(|repo| states(github, repo)[0])
}

#[test]
fn nothing_merges_until_all_are_green_and_approved() {
    let (ws, github) = shipped();
    let head = github.tip("api", "feat/sso");
    github.protect("api", 1, &["ci", ORDER]);
    ws.orc("land --no-wait")
        .exits(3)
        .says("api#1 runs `ci`")
        .says("api#1 needs approval");
    github.set_status("api", &head, "ci", "failure");
    ws.orc("land").exits(3).says("has failed `ci`");
    ws.orc("status")
        .succeeds()
        .says("checks failed: ci")
        .says("review awaited");
    assert_eq!(both(&github), ["open", "open"]);

    github.set_status("api", &head, "ci", "pending");
    let asked = github.count("GET", "/api/pulls/1");
    let mut land = ws.spawn("land");
    land.until("it asks again", || {
        github.count("GET", "/api/pulls/1") > asked + 3
    });
    github.set_status("api", &head, "ci", "success");
    github.review("api", 1, true, "");
    land.wait().succeeds();
    assert_eq!(both(&github), ["merged", "merged"]);
}

#[test]
fn they_merge_in_order_without_ci_and_despite_a_5xx() {
    let (ws, github) = shipped();
    let order = |repo| github.statuses(repo, &github.tip(repo, "feat/sso"))[ORDER].clone();
    assert_eq!([order("ui"), order("api")], ["success", "pending"]);
    github.fail_next("PUT", "/merge", Fault::After(502));
    let landed = ws.orc("land --json").succeeds().json();
    assert_eq!(each(&landed["repos"], "repo"), ["ui", "api"]);
    assert_eq!(
        each(&landed["repos"], "to"),
        [github.tip("ui", "main"), github.tip("api", "main")]
    );
    assert_eq!(order("api"), "success");
    assert_eq!(landed["flow"]["status"], "completed");
    ws.orc("cleanup").succeeds();
    assert_eq!(
        [github.branches("api"), ws.repo("api").branches()],
        [["main"], ["main"]]
    );
}

#[test]
fn the_checks_meet_the_base_as_it_is_now() {
    let (ws, github) = shipped();
    github.commit_on("api", "main", "rival", "x");
    ws.checks(["test ! -e t-1.txt || test ! -e rival"])
        .orc("land")
        .fails()
        .says("api");
    assert_eq!(both(&github), ["open", "open"]);
}

#[test]
fn a_head_that_moves_at_the_last_moment_is_not_merged() {
    let (ws, github) = shipped();
    let mut pushed = false;
    github.on_request(move |github, request| {
        if request.method == "PUT" && !std::mem::replace(&mut pushed, true) {
            github.commit_on("api", "feat/sso", "unchecked", "x");
        }
    });
    ws.orc("land")
        .exits(3)
        .says("the flow lacks")
        .says("partly landed");
    assert_eq!(both(&github), ["merged", "open"]);
}

#[test]
fn peoples_merges_complete_the_flow_and_cleanup_waits_for_all() {
    let (ws, github) = shipped();
    github.merge("ui", 1, "squash");
    ws.orc("cleanup").exits(3).says("which is open");
    assert_eq!(github.branches("ui"), ["feat/sso", "main"]);
    ws.orc("cleanup --per-repo").succeeds();
    assert_eq!(github.branches("ui"), ["main"]);
    assert_eq!(github.branches("api"), ["feat/sso", "main"]);
    github.merge("api", 1, "squash");
    assert_eq!(flow_status(&ws), "completed");
    ws.orc("cleanup").succeeds();
    assert_eq!(github.branches("api"), ["main"]);
}

#[test]
fn a_commit_that_was_left_out_of_the_merge_is_not_cleaned_away() {
    let (ws, github) = shipped();
    ws.worktree("api", "feat/sso").commit("late", "x");
    ws.orc("ship --yes").succeeds();
    ws.repo("api")
        .git("push --force origin feat/sso~:refs/heads/feat/sso");
    github.merge("ui", 1, "squash");
    github.merge("api", 1, "squash");
    ws.orc("cleanup").exits(3).says("has not landed");
    assert!(ws.repo("api").has("feat/sso", "late"));
}

#[test]
fn a_merge_into_another_branch_is_no_landing() {
    let (ws, github) = shipped();
    ws.repo("api")
        .git("push origin origin/main:refs/heads/release");
    edit_by_hand(
        &ws,
        &github,
        &Edit {
            base: Some(&Branch::new("release")),
            ..Edit::default()
        },
    );
    ["ui", "api"]
        .iter()
        .for_each(|repo| github.merge(repo, 1, "merge"));
    ws.orc("cleanup").exits(3).says("has not landed");
}
