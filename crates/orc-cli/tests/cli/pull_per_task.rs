//! `landing = "pr"`: a base that takes only pull requests.

use orc_testkit::Workspace;
use orc_testkit::forge::{FakeGithub, TestForge};

use crate::fixtures::{assert_mentions, tasks};
use crate::ship::{host, states};

fn backlog() -> (Workspace, FakeGithub) {
    let ws = tasks(2);
    let github = host(&ws, &["app"]);
    ws.config("[repos.app]\nlanding = 'pr'");
    (ws, github)
}

#[test]
fn each_task_gets_a_pull_request_and_the_local_base_stays_out_of_it() {
    let (ws, github) = backlog();
    let app = ws.repo("app");
    let private = app.commit("private", "x");
    ws.orc("run --ship").succeeds();
    assert_eq!(states(&github, "app"), ["open", "open"]);
    for pull in github.pulls("app") {
        assert_eq!(
            app.subjects(&format!("origin/main..{}", pull.head)).len(),
            1
        );
        assert!(!app.has(&pull.head, "private"));
        ws.orc(&format!("land {}", pull.head_branch)).succeeds();
    }
    ws.orc("cleanup").succeeds();
    assert_eq!(app.tip("main"), private);
    assert_eq!(github.branches("app"), ["main"]);
}

#[test]
fn a_dependent_task_waits_for_the_merge() {
    let (ws, github) = backlog();
    ws.orc("task depend t-2 --on t-1").succeeds();
    ws.orc("run --ship").says("app#1");
    assert_eq!(ws.attempts(), ["t-1#1"]);
    github.merge("app", 1, "squash");
    ws.orc("run --ship").succeeds();
    assert!(ws.repo("app").has(&github.pulls("app")[1].head, "t-1.txt"));
}

#[test]
fn init_proposes_it_for_a_forges_url() {
    let ws = Workspace::lone().unconfigured();
    ws.repo("app")
        .git("remote add origin https://github.com/acme/app.git");
    // Were git to try the remote, it would be refused before any connection.
    ws.env("GIT_ALLOW_PROTOCOL", "file")
        .orc("init --yes")
        .succeeds();
    assert_mentions(&ws.read("orc.toml"), &["\nlanding = \"pr\""]);
}
