//! Checks that span repos, and a flow that changes while they run.

use orc_testkit::Workspace;

use crate::fixtures::{assert_mentions, explanation, finished_flow, flow_status, two_repos};
use crate::landing_queue::paused_at;

const UI_NEEDS_API: &str =
    r#"repos.ui = { needs = ["api"], checks = ["test ! -e ../api/t-1.txt"] }"#;

#[test]
fn gate_checks_see_every_candidate_side_by_side() {
    let ws = finished_flow();
    ws.init_repo("docs").commit("guide", "");
    ws.config("gate.checks = ['test ! -e api/t-1.txt || test ! -e ui/t-2.txt']");
    ws.orc("land").exits(1).says("across the repos");
    assert!(!ws.repo("ui").has("main", "t-2.txt"));

    ws.config("gate.checks = ['cat api/t-1.txt ui/t-2.txt docs/guide && touch ui/report']")
        .orc("land")
        .succeeds();
    ws.orc("log feat/sso").says("✓ cat api/t-1.txt");
}

#[test]
fn gate_checks_hold_for_a_task_outside_any_flow() {
    let ws = two_repos();
    ws.config("gate.checks = ['test -d ui && test ! -e api/t-1.txt']\nrun.attempts = 1");
    ws.orc("task add Break --repo api").succeeds();
    ws.orc("run t-1").exits(3).says("across the repos");
    assert_eq!(ws.state("t-1"), "blocked/checks");
}

#[test]
fn gate_checks_that_fail_already_blame_no_task() {
    let ws = two_repos();
    ws.config("gate.checks = ['test -e ui/fix']")
        .orc("task add Work --repo api")
        .succeeds();
    ws.orc("run t-1").exits(3).says("already");
    assert_eq!(ws.state("t-1"), "blocked/target");
    ws.repo("ui").commit("fix", "");
    ws.orc("run t-1").succeeds();
    assert_eq!(ws.attempts(), ["t-1#1"]);
}

#[test]
fn a_task_that_breaks_a_repo_which_needs_its_own_goes_back() {
    let ws = two_repos();
    ws.config(UI_NEEDS_API)
        .config("run.attempts = 1")
        .orc("task add Break --repo api")
        .succeeds();
    ws.orc("run t-1").exits(3);
    assert_mentions(&explanation(&ws, "t-1"), &["in `ui`"]);
    assert!(!ws.repo("api").has("main", "t-1.txt"));
}

#[test]
fn a_flow_is_checked_against_what_others_have_pushed_to_a_repo_that_needs_it() {
    let ws = two_repos();
    let origin = ws.repo("ui").add_origin();
    ws.config(r#"repos.ui = { needs = ["api"], checks = ["test ! -e caller || test ! -e ../api/breaking"] }"#);
    ws.orc("start feat/sso --repo api").succeeds();
    ws.worktree("api", "feat/sso").commit("breaking", "");
    origin.commit_on("main", "caller", "");
    ws.orc("land").exits(1).says("in `ui`");
}

#[test]
fn a_crate_does_not_land_a_change_that_breaks_its_user_in_another_repo() {
    let ws = Workspace::with_repos(["app", "units"]);
    let (app, units) = (ws.repo("app"), ws.repo("units"));
    let manifest =
        |name: &str| format!("[package]\nname = '{name}'\nedition = '2021'\n[workspace]\n");
    units.commit("Cargo.toml", &manifest("units"));
    let before = units.commit("src/lib.rs", "pub fn metres() {}");
    app.commit(
        "Cargo.toml",
        &(manifest("app") + "[dependencies]\nunits.path = '../units'\n"),
    );
    app.commit("src/lib.rs", "pub use units::metres;");
    // The toolchain's own programs, as rustup's proxies would look for it under the test's home.
    let cargo = std::path::Path::new(env!("CARGO"));
    let toolchain = cargo.parent().unwrap().parent().unwrap().display();
    let check = format!(
        "RUSTC='{toolchain}/bin/rustc' '{}' check --offline --quiet",
        cargo.display()
    );
    ws.checks([&*check]).config(&format!(
        "repos.app.needs = ['units']\nsandbox.readable = ['{toolchain}']"
    ));

    ws.orc("start rename --all-repos").succeeds();
    ws.worktree("units", "rename")
        .commit("src/lib.rs", "pub fn meters() {}");
    ws.orc("land")
        .exits(1)
        .says("in `app` once `rename` is merged")
        .says("unresolved import");
    assert_eq!(units.tip("main"), before);

    ws.worktree("app", "rename")
        .commit("src/lib.rs", "pub use units::meters;");
    ws.orc("land").succeeds();
    assert_eq!(units.read("src/lib.rs"), "pub fn meters() {}");
}

/// Lands a flow that has a commit in `api` only, and calls `meanwhile` during its checks.
fn land_during(meanwhile: impl FnOnce(&Workspace)) -> (Workspace, orc_testkit::Output) {
    let ws = two_repos();
    ws.checks([&*paused_at("first"), "test ! -e broken"])
        .orc("start feat/sso --all-repos")
        .succeeds();
    ws.worktree("api", "feat/sso").commit("first", "");
    let mut landing = ws.spawn("land");
    landing.until("the checks run", || ws.raised("checking"));
    meanwhile(&ws);
    ws.raise("go");
    let output = landing.wait();
    (ws, output)
}

#[test]
fn a_head_that_moves_during_the_checks_is_checked_again() {
    for repo in ["api", "ui"] {
        let (ws, output) =
            land_during(|ws| drop(ws.worktree(repo, "feat/sso").commit("broken", "")));
        output.exits(1).says("checking again");
        assert!(!ws.repo("api").has("main", "first"));
    }
}

#[test]
fn a_base_that_moves_during_the_checks_is_merged_again() {
    let (ws, output) = land_during(|ws| drop(ws.repo("api").commit("meanwhile", "")));
    output.succeeds();
    assert_eq!(
        ws.repo("api").files("main"),
        ["README.md", "first", "meanwhile"]
    );
}

#[test]
fn a_task_added_during_the_checks_stops_the_landing() {
    let (ws, output) =
        land_during(|ws| drop(ws.orc("task add More --flow feat/sso --repo ui").succeeds()));
    output.exits(3).says("t-1");
    assert_eq!(flow_status(&ws), "in_progress");
}
