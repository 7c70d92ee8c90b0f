//! A base that moves between orc's last look and the forge's merge.

use std::sync::mpsc;

use orc_testkit::Workspace;
use orc_testkit::forge::{FakeGithub, TestForge};

use crate::fixtures::flow_status;
use crate::ship::{shipped, states};

/// A check that passes on the flow and on the rival commit, but not on both. It logs each tree that has the rival.
const NO_RIVAL: &str = "test ! -s rival || { echo >> $SCRATCH/saw-rival; ! ls t-*.txt; }";

/// Adds a file to the base of `repo` just as the forge is asked to merge there.
fn race(github: &FakeGithub, repo: &'static str, file: &'static str) {
    let mut is_due = true;
    github.on_request(move |github, request| {
        if is_due && request.method == "PUT" && request.path.contains(&format!("/acme/{repo}/")) {
            is_due = false;
            github.commit_on(repo, "main", file, "x");
        }
    });
}

fn checked() -> (Workspace, FakeGithub) {
    let (ws, github) = shipped();
    ws.checks([NO_RIVAL
        .replace("$SCRATCH", ws.scratch().to_str().unwrap())
        .as_str()]);
    (ws, github)
}

#[test]
fn a_broken_merge_stops_the_next_repo_until_the_base_is_fixed() {
    let (ws, github) = checked();
    race(&github, "ui", "rival");
    for _ in 0..2 {
        ws.orc("land --json")
            .exits(3)
            .error("checks")
            .says("ui#1")
            .says("was not checked");
        assert_eq!(
            [states(&github, "ui"), states(&github, "api")],
            [["merged"], ["open"]]
        );
    }
    github.commit_on("ui", "main", "rival", "");
    ws.orc("land").succeeds().says("passes again");
    assert_eq!(flow_status(&ws), "completed");
}

#[test]
fn a_broken_merge_of_the_last_repo_is_reported_after_a_crash_too() {
    let (ws, github) = checked();
    race(&github, "api", "rival");
    let ((arrive, arrived), (release, released)) = (mpsc::channel(), mpsc::channel::<()>());
    github.on_request(move |github, _| {
        if states(github, "api") == ["merged"] && arrive.send(()).is_ok() {
            let _ = released.recv();
        }
    });
    let mut land = ws.spawn("land");
    land.until("the last repo has merged", || arrived.try_recv().is_ok());
    land.kill();
    drop(release);
    assert!(!ws.raised("saw-rival"));

    assert_eq!(flow_status(&ws), "partly_landed");
    ws.orc("land --json").exits(3).error("checks").says("api#1");
}

#[test]
fn a_harmless_commit_is_checked_and_holds_nothing_up() {
    let (ws, github) = checked();
    race(&github, "ui", "harmless");
    race(&github, "api", "harmless");
    ws.orc("land")
        .succeeds()
        .says("ui#1 into `main`")
        .says("api#1 into `main`");
    assert_eq!(flow_status(&ws), "completed");
}

#[test]
fn a_merge_with_the_cleared_tree_is_not_checked_again() {
    let (ws, _github) = checked();
    ws.config("repo.strategy = 'squash'")
        .orc("land")
        .succeeds()
        .omits("was not checked");
}

#[test]
fn a_retarget_at_the_last_moment_stops_the_next_repo() {
    let (ws, github) = checked();
    ws.repo("ui")
        .git("push origin origin/main:refs/heads/release");
    github.on_request(|github, request| {
        if request.method == "PUT" {
            github.retarget("ui", 1, "release");
        }
    });
    ws.orc("land --json")
        .exits(3)
        .error("retargeted")
        .says("was merged into `release`");
    assert_eq!(states(&github, "api"), ["open"]);
}
