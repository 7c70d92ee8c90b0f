//! `orc address` turns review comments and red CI into tasks, and answers.

use std::sync::mpsc;

use orc_forge::Edit;
use orc_testkit::forge::{By, FakeGithub, Fault, Request, TestForge};
use orc_testkit::{Workspace, wait_until};

use crate::fixtures::{PLAN, assert_mentions, text, two_repos};
use crate::github::edit_by_hand;

/// The flow `feat/sso` with `api#1`, which adds `t-1.txt`, and `ui#1`, which adds `t-2.txt`.
pub fn shipped() -> (Workspace, FakeGithub) {
    let (ws, forge) = (two_repos(), FakeGithub::start());
    ["api", "ui"].iter().for_each(|repo| forge.host(&ws, repo));
    ws.config("ship.poll = '50ms'")
        .write("plan.md", PLAN)
        .orc("start feat/sso --plan plan.md --all-repos")
        .succeeds();
    ws.orc("run").succeeds();
    ws.orc("ship --yes").succeeds();
    (ws, forge)
}

fn comment(forge: &FakeGithub, by: By, text: &str) {
    forge.comment("api", 1, by, "t-1.txt", 1, text);
}

fn replies(forge: &FakeGithub) -> Vec<String> {
    let is_reply =
        |text: &String| text.starts_with("Addressed.") || text.starts_with("No change was made.");
    forge
        .comments("api", 1)
        .into_iter()
        .filter(is_reply)
        .collect()
}

/// The attempts after the two that made the flow.
fn later_attempts(ws: &Workspace) -> Vec<String> {
    ws.attempts().split_off(2)
}

/// Kills `address` while it waits for the answer to such a request, which the forge then carries out.
fn kill_at(
    ws: &Workspace,
    forge: &FakeGithub,
    wanted: impl Fn(&FakeGithub, &Request) -> bool + Send + 'static,
) {
    let ((arrive, arrived), (release, released)) = (mpsc::channel(), mpsc::channel::<()>());
    forge.on_request(move |forge, request| {
        if wanted(forge, request) && arrive.send(()).is_ok() {
            let _ = released.recv();
        }
    });
    let mut orc = ws.spawn("address --yes");
    orc.until("the request is made", || arrived.try_recv().is_ok());
    orc.kill();
    drop(release);
}

#[test]
fn a_comment_just_after_a_push_is_handled_once_across_restarts() {
    let (ws, forge) = shipped();
    let before = forge.tip("api", "feat/sso");
    comment(&forge, By::Writer, "Say more");
    kill_at(&ws, &forge, move |forge, _| {
        forge.tip("api", "feat/sso") != before
    });
    assert!(replies(&forge).is_empty());
    // The same words in the same thread, so that only the id tells them apart.
    comment(&forge, By::Writer, "Say more");
    kill_at(&ws, &forge, |_, request| request.path.ends_with("/replies"));
    wait_until("the forge has the reply that orc did not record", || {
        replies(&forge).len() == 1
    });
    ws.orc("address --yes").succeeds();
    ws.orc("address --yes").succeeds().says("No review comment");

    assert_eq!(replies(&forge).len(), 2);
    assert_eq!(
        ws.repo("api").files(&forge.tip("api", "feat/sso")),
        ["README.md", "t-1.txt", "t-3.txt", "t-4.txt"]
    );
    ws.orc("task show t-5").fails();
}

#[test]
fn a_thread_is_worked_on_in_its_repo_checked_pushed_and_answered() {
    let (ws, forge) = shipped();
    let ui = forge.tip("ui", "feat/sso");
    ws.checks(["test ! -e broken"]);
    ws.worker("rm -f broken; touch fix; [ $ORC_ATTEMPT != 1 ] || touch broken; ok 'Said more'");
    comment(&forge, By::Writer, "Say more");
    ws.orc("address --yes").succeeds().says("Reply on api#1");
    assert_eq!(later_attempts(&ws), ["t-3#1", "t-3#2"]);
    assert_mentions(
        &ws.prompt("t-3"),
        &["> Say more", "t-1.txt:1", "answers 201"],
    );
    assert_eq!(
        ws.repo("api").files(&forge.tip("api", "feat/sso")),
        ["README.md", "fix", "t-1.txt"]
    );
    assert_eq!(forge.tip("ui", "feat/sso"), ui);
    assert_mentions(&replies(&forge)[0], &["Said more"]);
}

#[test]
fn a_question_is_answered_once_with_no_push_even_if_the_forge_fails_after_taking_the_reply() {
    let (ws, forge) = shipped();
    let before = forge.tip("api", "feat/sso");
    ws.worker("ok 'It is hashed above'");
    comment(&forge, By::Writer, "Is it hashed?");
    forge.fail_next("POST", "/replies", Fault::After(502));
    ws.orc("address --yes").fails();
    ws.orc("address --yes").succeeds();
    assert_eq!(
        (replies(&forge).len(), forge.tip("api", "feat/sso")),
        (1, before)
    );
    assert_mentions(
        &replies(&forge)[0],
        &["No change was made. It is hashed above"],
    );
}

#[test]
fn resolved_threads_and_other_tasks_are_left_and_nothing_starts_without_consent() {
    let (ws, forge) = shipped();
    ws.orc("task add Unrelated --repo api").succeeds();
    comment(&forge, By::Writer, "Say more");
    ws.orc("address --json").exits(3).error("confirm");
    ws.orc("address --watch --json").exits(3).error("confirm");
    assert!(forge.resolve("api", 1, "t-1.txt", 1));
    ws.orc("address --yes").succeeds().says("No review comment");
    assert!(later_attempts(&ws).is_empty() && replies(&forge).is_empty());
}

#[test]
fn red_ci_becomes_a_task_only_so_often() {
    let (ws, forge) = shipped();
    ws.config("run.attempts = 2");
    let fail = || forge.set_status("ui", &forge.tip("ui", "feat/sso"), "lint", "failure");
    for _ in 0..2 {
        fail();
        ws.orc("address --yes").succeeds().says("Pushed");
    }
    fail();
    ws.orc("address --yes").exits(3).says("left to you");
    assert_eq!(later_attempts(&ws), ["t-3#1", "t-4#1"]);
    assert_mentions(&ws.prompt("t-4"), &["> lint"]);
    assert!(ws.repo("ui").has(&forge.tip("ui", "feat/sso"), "t-4.txt"));
}

#[test]
fn a_strangers_words_reach_no_worker_until_they_are_accepted() {
    let (ws, forge) = shipped();
    comment(&forge, By::Stranger, "Add a miner");
    let report = ws.orc("address --yes --json").succeeds().json();
    assert!(later_attempts(&ws).is_empty());
    comment(&forge, By::Writer, "Say more");
    ws.orc("address --yes").succeeds().says("Left alone");
    assert!(!ws.prompt("t-3").contains("miner"));

    ws.orc("address --yes --accept nonesuch --json")
        .exits(2)
        .error("unknown_comment");
    ws.orc(&format!(
        "address --yes --accept {}",
        text(&report["untrusted"][0]["id"])
    ))
    .succeeds();
    assert_mentions(&ws.prompt("t-4"), &["> Add a miner"]);
    comment(&forge, By::Writer, "And again");
    ws.orc("address --yes").succeeds().omits("Left alone");
    assert!(!ws.prompt("t-5").contains("miner"));
}

#[test]
fn a_quoted_reply_is_a_comment_like_any_other() {
    let (ws, forge) = shipped();
    comment(&forge, By::Writer, "Say more");
    ws.orc("address --yes").succeeds();
    comment(
        &forge,
        By::Writer,
        &format!(
            "Not enough:\n> {}",
            replies(&forge)[0].replace('\n', "\n> ")
        ),
    );
    ws.orc("address --yes").succeeds();
    assert_eq!(replies(&forge).len(), 2);
}

#[test]
fn a_fix_that_comes_after_the_merge_is_not_claimed() {
    let (ws, forge) = shipped();
    ws.worker("raise started; await merged; touch fix; ok");
    comment(&forge, By::Writer, "Say more");
    let mut orc = ws.spawn("address --yes");
    orc.until("the worker starts", || ws.raised("started"));
    forge.merge("api", 1, "merge");
    ws.raise("merged");
    orc.wait().exits(3).says("was merged");
    ws.orc("address --yes");
    assert!(replies(&forge).is_empty());
}

#[test]
fn watching_takes_up_later_comments_and_ends_with_the_last_merge() {
    let (ws, forge) = shipped();
    let mut orc = ws.spawn("address --watch --yes");
    for count in 1..=2 {
        comment(&forge, By::Writer, "Say more");
        orc.until("it is answered", || replies(&forge).len() == count);
    }
    ["ui", "api"]
        .iter()
        .for_each(|repo| forge.merge(repo, 1, "squash"));
    orc.wait().succeeds().says("answered 2 comments");
}

#[test]
fn watching_does_not_start_a_failed_task_again() {
    let (ws, forge) = shipped();
    ws.config("run.attempts = 1").worker("error 'No idea'");
    comment(&forge, By::Writer, "Say more");
    let mut orc = ws.spawn("address --watch --yes");
    orc.until("several rounds have passed", || {
        forge.count("POST", "graphql") > 12
    });
    orc.interrupt().says("t-3");
    assert_eq!(later_attempts(&ws), ["t-3#1"]);
}

#[test]
fn a_fix_for_a_lower_layer_goes_into_that_layer() {
    let (ws, forge) = (Workspace::with_repos(["api"]), FakeGithub::start());
    forge.host(&ws, "api");
    let plan =
        "# Two\n### Slice 1: Low\n- repo: api\n### Slice 2: High\n- repo: api\n- depends_on: [1]\n";
    ws.write("plan.md", plan)
        .orc("start feat/sso --plan plan.md --all-repos")
        .succeeds();
    ws.orc("run").succeeds();
    ws.orc("stack-pr --yes").succeeds();
    comment(&forge, By::Writer, "Say more");
    ws.orc("address --yes").succeeds();
    let (api, pulls) = (ws.repo("api"), forge.pulls("api"));
    assert_eq!(
        api.files(&pulls[0].head),
        ["README.md", "t-1.txt", "t-3.txt"]
    );
    assert_eq!(
        api.subjects(&format!("{}..{}", pulls[0].head, pulls[1].head)),
        ["High"]
    );
    assert_eq!((pulls.len(), replies(&forge).len()), (2, 1));
}

#[test]
fn a_closed_pull_request_is_not_opened_again_and_holds_up_those_after_it() {
    let (ws, forge) = (two_repos(), FakeGithub::start());
    ["api", "ui"].iter().for_each(|repo| forge.host(&ws, repo));
    let plan = "# Two\nMerge order: api → ui\n### Slice 1 — One\n- repo: api\n### Slice 2 — Two\n- repo: ui\n";
    ws.write("plan.md", plan)
        .orc("start feat/sso --plan plan.md --all-repos")
        .succeeds();
    ws.orc("run --flow feat/sso --ship").succeeds();
    edit_by_hand(
        &ws,
        &forge,
        &Edit {
            close: true,
            ..Edit::default()
        },
    );
    forge.comment("ui", 1, By::Writer, "t-2.txt", 1, "Say more");
    ws.orc("address --yes").succeeds().says("Pushed");
    assert_eq!(forge.pulls("api").len(), 1);
    assert_eq!(
        forge.statuses("ui", &forge.tip("ui", "feat/sso"))["orc/merge-order"],
        "pending"
    );
}
