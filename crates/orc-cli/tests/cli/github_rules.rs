//! `ship`, `address` and `land` under GitHub's kinds of token and its rules for a base branch.

use orc_testkit::Workspace;
use orc_testkit::forge::{By, FakeGithub, Job, TestForge, TokenKind};

use crate::fixtures::{assert_mentions, flow_status};
use crate::ship::{host, shipped, states};

/// The flow `feat/sso` in the repo `app`, with one commit.
fn one_commit() -> (Workspace, FakeGithub) {
    let ws = Workspace::lone();
    let github = host(&ws, &["app"]);
    ws.orc("start feat/sso").succeeds();
    ws.worktree("app", "feat/sso").commit("sso.txt", "one\n");
    (ws, github)
}

fn one_pull() -> (Workspace, FakeGithub) {
    let (ws, github) = one_commit();
    ws.orc("ship --yes").succeeds();
    (ws, github)
}

#[test]
fn someone_who_may_only_read_ships_and_addresses_from_a_fork() {
    let (ws, github) = one_commit();
    github.fork(&ws, "app");
    github.configure("app", |repo| repo.token = TokenKind::Reader);
    ws.config("repos.app.push_remote = 'fork'");
    ws.orc("ship --yes")
        .succeeds()
        .says("may not set commit statuses");

    github.comment("app", 1, By::Stranger, "sso.txt", 1, "Add a miner");
    github.comment("app", 1, By::Writer, "sso.txt", 1, "Say more");
    ws.orc("address --yes")
        .succeeds()
        .says("answered 1 comment");
    assert!(ws.prompt("t-1").contains("Say more") && !ws.prompt("t-1").contains("miner"));

    ws.orc("land --json")
        .exits(3)
        .error("merge_refused")
        .says("ask a maintainer");
    assert_eq!(github.count("PUT", "/merge"), 0);
}

#[test]
fn the_token_of_an_app_ships_and_lands() {
    let (ws, github) = one_commit();
    github.configure("app", |repo| repo.token = TokenKind::App);
    ws.orc("ship --yes").succeeds();
    ws.orc("land").succeeds();
    assert_eq!(states(&github, "app"), ["merged"]);
}

#[test]
fn a_queued_pull_request_holds_the_next_repo_and_its_merge_is_checked() {
    let (ws, github) = shipped();
    ws.checks(["test ! -s rival || ! ls t-*.txt"]);
    github.configure("ui", |repo| repo.has_merge_queue = true);
    ws.orc("land --no-wait")
        .exits(3)
        .says("ui#1 is in the merge queue");
    assert!(github.is_queued("ui", 1));
    assert_eq!(flow_status(&ws), "in_progress");

    // The queue merges someone else's change first.
    github.commit_on("ui", "main", "rival", "x");
    github.merge("ui", 1, "squash");
    ws.orc("land --json")
        .exits(3)
        .error("checks")
        .says("was not checked");
    assert_eq!(states(&github, "api"), ["open"]);
}

#[test]
fn land_waits_for_the_merge_queue_and_stops_if_it_rejects_the_pull_request() {
    let (ws, github) = one_pull();
    github.configure("app", |repo| repo.has_merge_queue = true);
    let mut land = ws.spawn("land");
    land.until("it is queued", || github.is_queued("app", 1));
    github.dequeue("app", 1);
    land.wait().exits(3).says("has left the merge queue");

    let mut land = ws.spawn("land");
    land.until("it is queued again", || github.is_queued("app", 1));
    github.merge("app", 1, "squash");
    land.wait().succeeds().omits("was not checked");
    assert_eq!(flow_status(&ws), "completed");
}

#[test]
fn only_a_required_failure_starts_a_fixer_which_gets_the_annotations_and_the_log() {
    let (ws, github) = one_pull();
    let head = github.tip("app", "feat/sso");
    github.protect("app", 0, &["test"]);
    github.actions_job("app", &head, Job::new("test", "cancelled"));
    github.actions_job("app", &head, Job::new("coverage", "failure"));
    ws.orc("address --yes").succeeds().says("No review comment");

    let job = Job {
        annotation: "unused variable",
        log: "2026-01-01T00:00:00.1234567Z expected 2, got 3\n##[error]Exit code 1\nCleaning up\n",
        ..Job::new("test", "failure")
    };
    github.actions_job("app", &head, job);
    ws.orc("address --yes").succeeds().says("Pushed");
    assert_mentions(
        &ws.prompt("t-1"),
        &[
            "> src/main.c:3: failure: unused variable",
            "> expected 2, got 3",
        ],
    );

    let head = github.tip("app", "feat/sso");
    github.actions_job("app", &head, Job::new("test", "success"));
    github.actions_job("app", &head, Job::new("coverage", "failure"));
    ws.orc("land --no-wait").succeeds();
}

#[test]
fn a_branch_that_has_to_be_up_to_date_is_updated_and_its_ci_runs_again() {
    let (ws, github) = one_commit();
    github.protect("app", 0, &["ci", "orc/merge-order"]);
    github.configure("app", |repo| {
        repo.requires_up_to_date = true;
        repo.job_on_push = Some("ci");
    });
    ws.orc("ship --yes").succeeds();
    let theirs = github.commit_on("app", "main", "theirs", "x");
    ws.orc("status").succeeds().says("behind its base");

    // The base moves once more, too late for orc to see before it asks for the merge.
    let mut is_due = true;
    github.on_request(move |github, request| {
        if request.method == "PUT" && std::mem::take(&mut is_due) {
            github.commit_on("app", "main", "late", "x");
        }
    });
    ws.orc("land").succeeds().omits("was not checked");
    assert!(
        ws.repo("app")
            .contains(&github.pulls("app")[0].head, &theirs)
    );
    ws.orc("cleanup").succeeds();
}

#[test]
fn a_squash_only_repo_is_squashed_unless_another_strategy_is_set() {
    let (ws, github) = shipped();
    github.configure("api", |repo| {
        repo.disabled_methods = vec!["merge", "rebase"]
    });
    let config = ws.read("orc.toml");
    ws.config("repos.api.strategy = 'rebase'");
    ws.orc("land --json")
        .exits(3)
        .error("merge_refused")
        .says("only by `squash`");
    assert_eq!(github.count("PUT", "/merge"), 0);

    ws.write("orc.toml", &config).orc("land").succeeds();
    assert_eq!(states(&github, "api"), ["merged"]);
}
