//! `land --push` publishes no commit of the user's without naming it and asking.

use orc_testkit::{Repo, Workspace};

use crate::landing_queue::paused_at;

fn with_origin() -> (Workspace, Repo, Repo) {
    let ws = Workspace::lone();
    let app = ws.repo("app");
    let origin = app.add_origin();
    (ws, app, origin)
}

fn finish_flow(ws: &Workspace, name: &str) {
    ws.orc(&format!("start {name}")).succeeds();
    // Two commits of one second with the same subject would look like a commit and its rebased copy.
    ws.orc(&format!("task add 'Work on {name}' --flow {name}"))
        .succeeds();
    ws.orc(&format!("run --flow {name}")).succeeds();
}

#[track_caller]
fn assert_asks(ws: &Workspace, origin: &Repo, command: &str) {
    let before = origin.tip("main");
    ws.orc(&format!("{command} --json"))
        .exits(3)
        .error("local_commits")
        .says("Write private");
    assert_eq!(origin.tip("main"), before);
}

#[test]
fn a_private_commit_on_the_base_needs_its_own_flag() {
    let (ws, app, origin) = with_origin();
    finish_flow(&ws, "feat/x");
    let private = app.commit("private", "");
    assert_asks(&ws, &origin, "land --push");
    assert_asks(&ws, &origin, "land --push --yes");

    ws.orc("land --push --with-local-commits")
        .succeeds()
        .says(&private[..7]);
    assert!(origin.contains("main", &private));
}

#[test]
fn on_a_terminal_the_commits_are_named_and_the_user_is_asked() {
    let (ws, app, origin) = with_origin();
    finish_flow(&ws, "feat/x");
    app.commit("private", "");
    ws.terminal("land --push")
        .expect("Write private")
        .expect("Publish those")
        .send("n")
        .wait()
        .exits(3);
    assert!(!origin.has("main", "private"));
    ws.terminal("land --push")
        .expect("Publish those")
        .send("y")
        .wait()
        .succeeds();
    assert!(origin.has("main", "private"));
}

#[test]
fn a_flow_that_was_cut_from_a_private_commit_asks_even_when_the_base_has_dropped_it() {
    let (ws, app, origin) = with_origin();
    app.commit("private", "");
    finish_flow(&ws, "feat/x");
    app.git("reset --hard origin/main");
    for strategy in ["squash", "rebase", "merge"] {
        ws.config(&format!("repo.strategy = '{strategy}'"));
        assert_asks(&ws, &origin, "land --push");
    }
    ws.orc("land").succeeds();
    assert_asks(&ws, &origin, "land --push");
}

#[test]
fn a_private_commit_that_a_local_landing_has_rewritten_still_needs_the_flag() {
    for strategy in ["squash", "rebase"] {
        let (ws, app, origin) = with_origin();
        ws.config(&format!("repo.strategy = '{strategy}'"));
        app.commit("private", "");
        finish_flow(&ws, "feat/x");
        origin.commit_on("main", "theirs", "");
        app.git("fetch origin");
        app.git("reset --hard origin/main");
        ws.orc("land feat/x").succeeds();
        assert_asks(&ws, &origin, "land feat/x --push");

        finish_flow(&ws, "feat/y");
        assert_asks(&ws, &origin, "land feat/y --push");
        ws.orc("land feat/y --push --with-local-commits").succeeds();
        finish_flow(&ws, "feat/z");
        ws.orc("land feat/z --push").succeeds();
    }
}

#[test]
fn what_orc_landed_earlier_goes_out_without_a_question_even_after_a_rebase() {
    let (ws, app, origin) = with_origin();
    ws.orc("task add Aside").succeeds();
    ws.orc("run").succeeds();
    finish_flow(&ws, "feat/a");
    app.commit_on("feat/a", "by-hand", "part of the flow");
    ws.orc("land feat/a").succeeds();
    origin.commit_on("main", "theirs", "");
    app.git("pull --rebase");
    origin.commit_on("main", "more", "");
    finish_flow(&ws, "feat/b");

    ws.orc("land feat/b --push")
        .succeeds()
        .says("3 commits that orc landed");

    assert!(
        origin.has("main", "t-1.txt")
            && origin.has("main", "by-hand")
            && origin.has("main", "t-3.txt")
    );
}

#[test]
fn a_commit_of_orcs_that_the_user_has_amended_is_theirs() {
    let (ws, app, origin) = with_origin();
    ws.orc("task add 'Write private'").succeeds();
    ws.orc("run").succeeds();
    app.write("t-1.txt", "private");
    app.git("commit --all --amend --no-edit");
    finish_flow(&ws, "feat/x");
    assert_asks(&ws, &origin, "land --push");
}

#[test]
fn a_revert_that_has_to_be_pushed_asks_too() {
    let (ws, app, origin) = with_origin();
    finish_flow(&ws, "feat/x");
    ws.orc("land --push").succeeds();
    app.commit("private", "");
    assert_asks(&ws, &origin, "land --revert");
}

#[test]
fn the_consent_does_not_cover_a_commit_that_is_made_during_the_checks() {
    let (ws, app, origin) = with_origin();
    finish_flow(&ws, "feat/x");
    app.commit("agreed", "");
    let mut landing = ws
        .checks([&*paused_at("t-1.txt")])
        .spawn("land --push --with-local-commits");
    landing.until("the checks run", || ws.raised("checking"));
    app.commit("private", "");
    ws.raise("go");
    landing.wait().exits(3).says("Write private");
    assert!(!origin.has("main", "private"));
}
