//! `orc ship`: linked pull requests.

use orc_testkit::Workspace;
use orc_testkit::forge::{FakeGithub, TestForge};
use serde_json::{Value, json};

use crate::fixtures::{NOT_BROKEN, PLAN, assert_mentions, two_repos};

pub fn host(ws: &Workspace, repos: &[&str]) -> FakeGithub {
    let github = FakeGithub::start();
    repos.iter().for_each(|repo| github.host(ws, repo));
    ws.config("[ship]\npoll = '20ms'");
    github
}

/// The flow `feat/sso` with its tasks done. `ui` merges before `api`.
pub fn finished() -> (Workspace, FakeGithub) {
    let ws = two_repos();
    let github = host(&ws, &["api", "ui"]);
    ws.write("plan.md", PLAN)
        .orc("start feat/sso --plan plan.md --all-repos")
        .succeeds();
    ws.orc("run").succeeds();
    (ws, github)
}

pub fn shipped() -> (Workspace, FakeGithub) {
    let (ws, github) = finished();
    ws.orc("ship --yes").succeeds();
    (ws, github)
}

pub fn states(github: &FakeGithub, repo: &str) -> Vec<&'static str> {
    github.pulls(repo).iter().map(|pull| pull.state).collect()
}

fn registry(ws: &Workspace) -> Value {
    serde_json::from_str(&ws.read(".orc/orc.json")).unwrap()
}

pub fn linked(ws: &Workspace) -> Value {
    registry(ws)["sessions"][0]["linkedPRs"].clone()
}

#[track_caller]
fn assert_nothing_sent(github: &FakeGithub) {
    assert_eq!(
        [github.branches("ui"), github.branches("api")],
        [["main"], ["main"]]
    );
    assert_eq!(github.count("POST", "/pulls"), 0);
}

#[test]
fn nothing_is_sent_without_consent_or_before_every_repo_passes() {
    let (ws, github) = finished();
    ws.orc("ship").fails().says("--yes");
    ws.checks([NOT_BROKEN])
        .worktree("api", "feat/sso")
        .commit("broken", "expected 2, got 3");
    ws.orc("ship --yes").fails().says("expected 2, got 3");
    assert_nothing_sent(&github);
}

#[test]
fn shipping_again_updates_the_same_pull_requests_and_keeps_peoples_text() {
    let (ws, github) = finished();
    github.commit_on("api", "main", "pull_request_template.md", "## How tested");
    ws.orc("ship --yes").succeeds();
    let body = github.pulls("api")[0].body.clone();
    assert_mentions(
        &body,
        &[
            "## How tested",
            "acme/api#1 — this PR",
            "acme/ui#1",
            "Merge order: ui → api",
        ],
    );
    let entry = &linked(&ws)[0];
    let url = &entry["url"];
    assert_eq!(
        *entry,
        json!({ "repo": "ui", "url": url, "stackId": null, "stackPosition": null, "stackedOn": null })
    );

    github.edit_body("api", 1, &format!("Mine\n{body}\nAlso mine"));
    let late = ws.worktree("api", "feat/sso").commit("late", "");
    ws.orc("ship --yes --style caveman").succeeds();
    let edits = github.count("PATCH", "/pulls");
    ws.orc("ship --yes").succeeds();
    assert_eq!(github.count("PATCH", "/pulls"), edits);
    let pulls = github.pulls("api");
    assert_eq!((pulls.len(), &pulls[0].head), (1, &late));
    assert_mentions(
        &pulls[0].body,
        &["Mine", "Also mine", "ui#1 · api#1 (this)\norder: ui → api"],
    );
}

#[test]
fn a_fork_takes_the_branch_and_an_unchanged_repo_gets_nothing() {
    let ws = two_repos();
    let github = host(&ws, &["api", "ui"]);
    github.fork(&ws, "api");
    ws.config("[repos.api]\npush_remote = 'fork'")
        .orc("start feat/sso --all-repos")
        .succeeds();
    let head = ws.worktree("api", "feat/sso").commit("by-hand", "");
    ws.orc("ship --yes").succeeds();
    assert_eq!(github.pulls("api")[0].head, head);
    assert_eq!(github.branches("api"), ["main"]);
    assert!(github.pulls("ui").is_empty());
    ws.orc("land").succeeds();
    ws.orc("cleanup").succeeds();
    assert_eq!(ws.repo("api").git("ls-remote fork feat/sso"), "");
}

#[test]
fn someone_elses_push_is_never_overwritten() {
    let (ws, github) = shipped();
    let theirs = github.commit_on("api", "feat/sso", "theirs", "x");
    let before = github.tip("ui", "feat/sso");
    for repo in ["api", "ui"] {
        ws.worktree(repo, "feat/sso").commit("late", "");
    }
    ws.orc("ship --yes").exits(3).says("the flow lacks");
    assert_eq!(
        [github.tip("api", "feat/sso"), github.tip("ui", "feat/sso")],
        [theirs.clone(), before]
    );
    ws.worktree("api", "feat/sso")
        .git(&format!("merge --no-edit {theirs}"));
    ws.orc("ship --yes").succeeds();
}

#[test]
fn an_old_entry_is_read_and_its_head_is_not_taken_for_orcs_own() {
    let (ws, github) = finished();
    ws.repo("api").git("push origin feat/sso");
    let url = crate::github::open_by_hand(&ws, &github).url;
    let theirs = github.commit_on("api", "feat/sso", "theirs", "x");
    let mut registry = registry(&ws);
    registry["sessions"][0]["linkedPRs"] = json!([{ "repo": "api", "url": url }]);
    ws.write(".orc/orc.json", &registry.to_string())
        .orc("status")
        .succeeds()
        .says("api#1");
    ws.orc("ship --yes").exits(3).says("the flow lacks");
    assert_eq!(github.tip("api", "feat/sso"), theirs);
}

#[test]
fn a_merge_while_the_question_is_open_stops_the_push() {
    let (ws, github) = shipped();
    let before = github.tip("ui", "feat/sso");
    ws.worktree("ui", "feat/sso").commit("late", "x");
    let mut terminal = ws.terminal("ship");
    terminal.expect("these pull requests?");
    github.merge("ui", 1, "squash");
    terminal.send("y\r").wait().exits(3).says("in the meantime");
    assert_eq!(github.tip("ui", "feat/sso"), before);
}

#[test]
fn over_the_budget_it_takes_a_reason() {
    let (ws, github) = finished();
    ws.worktree("api", "feat/sso")
        .commit("large", &"line\n".repeat(20));
    ws.orc("ship --yes --max-loc 10")
        .exits(3)
        .says("21 lines in `api`");
    let mut terminal = ws.terminal("ship --max-loc 10");
    terminal.expect("Abort").pick(2).wait().fails();
    assert_nothing_sent(&github);
    ws.orc("ship --yes --max-loc 10 --reason 'one table'")
        .succeeds();
    ws.orc("ship --yes --max-loc 10").succeeds();
    assert_mentions(
        &github.pulls("api")[0].body,
        &["Size-budget-override: one table"],
    );
    assert!(!github.pulls("ui")[0].body.contains("Size-budget"));
}

#[test]
fn the_token_reaches_no_output_file_or_worker() {
    let ws = Workspace::lone();
    let github = host(&ws, &["app"]);
    ws.config("[repos.app]\nlanding = 'pr'")
        .worker("env | tr / _ | tee env.txt; ok")
        .checks(["env"]);
    for command in ["task add One", "run --ship", "status --json", "land"] {
        ws.orc(command).succeeds().omits(&github.token());
    }
    ws.program("grep", &format!("-r {} .orc", github.token()))
        .run()
        .exits(1);
}
