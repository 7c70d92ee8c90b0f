//! A flow's part as a stack of pull requests.

use orc_testkit::Workspace;
use orc_testkit::forge::{FakeGithub, TestForge};

use crate::ship::{host, linked, states};

const PLAN: &str = "# Three steps

### Slice 1 — One
- repo: app

### Slice 2 — Two
- repo: app
- depends_on: [1]

### Slice 3 — Three
- repo: app
- depends_on: [2]
";

fn stacked() -> (Workspace, FakeGithub) {
    let ws = Workspace::lone();
    let github = host(&ws, &["app"]);
    ws.write("../plan.md", PLAN)
        .orc("start feat/sso --plan ../plan.md")
        .succeeds();
    ws.orc("run").succeeds();
    ws.orc("ship --yes --stack --max-loc 2").succeeds();
    (ws, github)
}

#[track_caller]
fn assert_all_landed(ws: &Workspace) {
    ws.orc("cleanup").succeeds();
    ws.repo("app").git("fetch origin");
    assert!(
        ["t-1.txt", "t-2.txt", "t-3.txt"]
            .iter()
            .all(|file| ws.repo("app").has("origin/main", file))
    );
}

#[test]
fn a_stack_keeps_its_id_and_follows_a_persons_squash() {
    let (ws, github) = stacked();
    let (before, pulls) = (linked(&ws), github.pulls("app"));
    assert_eq!(
        [&pulls[1].base, &pulls[2].base],
        [&pulls[0].head_branch, &pulls[1].head_branch]
    );
    assert!(before[0]["stackId"].is_string() && before[0]["stackedOn"].is_null());
    assert_eq!(
        (&before[1]["stackPosition"], &before[1]["stackedOn"]),
        (&2.into(), &before[0]["url"])
    );
    ws.orc("stack-pr --yes").succeeds();
    assert_eq!(github.pulls("app"), pulls);

    github.merge("app", 1, "squash");
    ws.orc("cleanup --per-repo").succeeds();
    ws.orc("ship --yes").succeeds();
    let second = &github.pulls("app")[1];
    assert_eq!(states(&github, "app"), ["merged", "open", "open"]);
    assert_eq!(second.base, "main");
    assert_eq!(
        ws.repo("app").tip(&format!("{}~", second.head)),
        github.tip("app", "main")
    );
    assert_eq!(linked(&ws), before);
}

#[test]
fn a_plan_can_ask_for_a_stack_and_a_reason_overrules_it() {
    for (flags, pulls) in [("", 3), ("--reason whole", 1)] {
        let ws = Workspace::lone();
        let github = host(&ws, &["app"]);
        ws.write("../plan.md", &format!("{PLAN}- ships_as_stack: true\n"));
        ws.orc("start feat/sso --plan ../plan.md").succeeds();
        ws.orc("run").succeeds();
        ws.orc(&format!("ship --yes {flags}")).succeeds();
        ws.orc("ship --yes").succeeds();
        assert_eq!(github.pulls("app").len(), pulls);
    }
}

#[test]
fn land_takes_a_stack_in_by_any_strategy() {
    for strategy in ["squash", "merge", "rebase"] {
        let (ws, github) = stacked();
        ws.config(&format!("[repos.app]\nstrategy = '{strategy}'"))
            .orc("land")
            .succeeds();
        assert_eq!(states(&github, "app"), ["merged"; 3]);
        assert_all_landed(&ws);
        assert_eq!(github.branches("app"), ["main"]);
    }
}

#[test]
fn a_layer_merged_into_a_branch_that_has_already_gone_in_has_not_landed() {
    let (ws, github) = stacked();
    (1..=3).for_each(|number| github.merge("app", number, "merge"));
    ws.orc("cleanup").exits(3).says("has not landed");
    ws.orc("ship --yes").succeeds();
    ws.orc("land").succeeds();
    assert_all_landed(&ws);
}

#[test]
fn a_stack_merged_from_the_top_down_has_landed() {
    let (ws, github) = stacked();
    (1..=3)
        .rev()
        .for_each(|number| github.merge("app", number, "squash"));
    assert_all_landed(&ws);
}

#[test]
fn someones_commit_on_a_layer_goes_out_once_it_is_picked() {
    let (ws, github) = stacked();
    let theirs = github.commit_on("app", &github.pulls("app")[0].head_branch, "theirs", "x");
    ws.orc("ship --yes").exits(3).says("cherry-pick");
    ws.worktree("app", "feat/sso")
        .git(&format!("cherry-pick {theirs}"));
    ws.orc("ship --yes").succeeds();
    assert!(ws.repo("app").has(&github.pulls("app")[2].head, "theirs"));
}

#[test]
fn an_edit_inside_a_merge_commit_is_not_dropped() {
    let (ws, github) = stacked();
    github.merge("app", 1, "squash");
    let worktree = ws.worktree("app", "feat/sso");
    worktree.git("fetch origin");
    worktree.git("merge --no-commit origin/main");
    worktree.write("by-hand", "x");
    worktree.git("add by-hand");
    worktree.git("commit --no-edit");
    ws.orc("ship --yes")
        .exits(3)
        .says("any edit that a merge holds");
}

#[test]
fn a_stack_does_not_replace_a_pull_request_that_someone_has_added_to() {
    let ws = Workspace::lone();
    let github = host(&ws, &["app"]);
    ws.write("../plan.md", PLAN)
        .orc("start feat/sso --plan ../plan.md")
        .succeeds();
    ws.orc("run --flow feat/sso --ship").succeeds();
    github.commit_on("app", "feat/sso", "theirs", "x");
    ws.orc("stack-pr --yes --json")
        .exits(3)
        .error("remote_ahead");
    assert_eq!(states(&github, "app"), ["open"]);
}

#[test]
fn ci_that_is_not_required_gets_time_to_report_on_a_new_head() {
    let (ws, github) = stacked();
    let top = &github.pulls("app")[2];
    github.check_run("app", &top.head, "ci", Some("success"), "");
    github.commit_on("app", "main", "theirs", "x");
    ws.orc("land")
        .succeeds()
        .says("CI has not reported on the new head of app#3");
    assert_eq!(states(&github, "app"), ["merged"; 3]);
}

#[test]
fn a_retargeted_layer_gets_its_ci() {
    for requires_up_to_date in [false, true] {
        let (ws, github) = stacked();
        github.protect("app", 0, &["ci"]);
        github.check_run(
            "app",
            &github.pulls("app")[0].head,
            "ci",
            Some("success"),
            "",
        );
        github.configure("app", |repo| {
            repo.job_on_push = Some("ci");
            repo.requires_up_to_date = requires_up_to_date;
        });
        github.commit_on("app", "main", "theirs", "x");
        ws.config("run.timeout = '2m'").orc("land").succeeds();
        assert_eq!(states(&github, "app"), ["merged"; 3]);
        assert_all_landed(&ws);
    }
}
