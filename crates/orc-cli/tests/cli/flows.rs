//! `orc start`, and a flow from its plan to its end.

use orc_testkit::Workspace;
use serde_json::json;

use crate::fixtures::{PLAN, each, flow_status, planned_flow, text, two_repos};

#[test]
fn a_plan_across_two_repos_goes_in_and_verified_work_lands() {
    let ws = planned_flow();
    let work = [
        ("api", "t-1.txt", "Token endpoint"),
        ("ui", "t-2.txt", "Login form"),
    ];

    ws.orc("run").succeeds();
    for (repo, file, title) in work {
        assert_eq!(ws.repo(repo).subjects("main..feat/sso"), [title]);
        assert_eq!(ws.worktree(repo, "feat/sso").read(file), title);
    }

    ws.orc("land").succeeds();
    ws.orc("cleanup feat/sso").succeeds();
    for (repo, file, title) in work {
        assert_eq!(
            [ws.repo(repo).read(file), ws.repo(repo).status()],
            [title, ""]
        );
        assert_eq!(ws.repo(repo).branches(), ["main"]);
    }
    assert_eq!(flow_status(&ws), "completed");
}

#[test]
fn a_lone_repo_takes_the_same_path_with_no_flag() {
    let ws = Workspace::lone();
    let app = ws.repo("app");
    let plan = ws.scratch().join("plan.md");
    std::fs::write(
        &plan,
        "# Search\n\n### Slice 1 — Index\n\n### Slice 2 — Query\n",
    )
    .unwrap();
    ws.worker(r#"echo "$ORC_TASK_TITLE" >> done; ok"#);

    let flow = ws
        .command("start feat/search --json --plan")
        .arg(plan)
        .run()
        .succeeds()
        .json();
    assert_eq!(flow["repos"], json!(["app"]));
    assert_eq!(app.status(), "");
    ws.orc("run").succeeds();
    assert_eq!(app.subjects("main..feat/search"), ["Query", "Index"]);
    ws.orc("status").succeeds().says("feat/search");
    ws.orc("land").succeeds();
    ws.orc("cleanup feat/search").succeeds();

    assert_eq!([app.read("done"), app.status()], ["Index\nQuery", ""]);
    assert_eq!(app.branches(), ["main"]);
}

#[test]
fn start_makes_a_branch_and_a_worktree_in_each_repo_and_a_task_of_each_slice() {
    let ws = two_repos();
    let flow = ws
        .write("plan.md", PLAN)
        .orc("start feat/sso --plan plan.md --all-repos --json")
        .succeeds()
        .json();

    assert_eq!(
        [&flow["branch"], &flow["status"]],
        ["feat/sso", "in_progress"]
    );
    assert_eq!(
        each(&flow["tasks"], "title"),
        ["Token endpoint", "Login form"]
    );
    assert_eq!(each(&flow["tasks"], "repo"), ["api", "ui"]);
    assert_eq!(flow["tasks"][1]["depends_on"], json!(["t-1"]));
    assert!(flow["tasks"][0]["flow"].is_string());
    for name in ["api", "ui"] {
        let repo = ws.repo(name);
        assert!(flow["repos"].as_array().unwrap().contains(&json!(name)));
        assert_eq!(repo.tip("feat/sso"), repo.tip("main"));
        assert_eq!(
            ws.worktree(name, "feat/sso").git("branch --show-current"),
            "feat/sso"
        );
        assert_eq!(
            [repo.git("branch --show-current"), repo.status()],
            ["main", ""]
        );
    }
}

#[test]
fn start_touches_only_the_repos_that_were_chosen() {
    let ws = Workspace::with_repos(["api", "docs", "ui"]);
    ws.orc("start feat/sso").exits(3).says("--all-repos");
    ws.orc("start feat/sso --yes --json")
        .exits(3)
        .error("choose_repos");
    ws.orc("start feat/sso --repos api,web")
        .exits(2)
        .says("web");
    assert_eq!(ws.repo("api").branches(), ["main"]);

    let flow = ws
        .orc("start feat/sso --repo api --repo ui --json")
        .succeeds()
        .json();
    assert_eq!(flow["repos"], json!(["api", "ui"]));
    assert_eq!(ws.repo("docs").branches(), ["main"]);
}

#[test]
fn a_faulty_plan_starts_nothing() {
    let ws = two_repos();
    for (plan, complaint) in [
        (PLAN.replace("repo: ui", "repo: web"), "web"),
        (PLAN.replace("[1]", "[7]"), "7"),
        (
            PLAN.replace("- repo: api", "- repo: api\n- depends_on: [2]"),
            "cycle",
        ),
    ] {
        ws.write("plan.md", &plan)
            .orc("start feat/sso --plan plan.md --all-repos --json")
            .exits(2)
            .says(complaint);
    }
    assert_eq!(ws.repo("api").branches(), ["main"]);
    assert_eq!(
        ws.orc("task list --all --json").succeeds().json(),
        json!([])
    );
}

#[test]
fn a_branch_with_commits_of_its_own_is_never_taken_silently() {
    let ws = two_repos();
    ws.repo("ui").git("branch feat/sso");
    let earlier = ws.repo("ui").commit_on("feat/sso", "earlier", "");
    ws.orc("start feat/sso --all-repos --yes")
        .exits(3)
        .says("ui");
    assert_eq!(ws.repo("ui").tip("feat/sso"), earlier);
    assert_eq!(ws.repo("api").branches(), ["main"]);
}

#[test]
fn status_counts_the_tasks_and_lists_the_flows() {
    let ws = planned_flow();
    ws.orc("run t-1").succeeds();
    let status = ws.orc("status --json").succeeds().json();
    assert_eq!(
        [&status["tasks"]["closed"], &status["tasks"]["open"]],
        [1, 1]
    );
    assert_eq!(each(&status["flows"], "branch"), ["feat/sso"]);
    assert!(status["flows"][0]["phase"].is_string());
    ws.orc(&format!("status {}", text(&status["flows"][0]["id"])))
        .succeeds()
        .says("feat/sso");
    ws.orc("status feat/other").fails().says("feat/other");
}

#[test]
fn each_repo_has_its_own_base_and_the_flow_remembers_it() {
    let ws = two_repos();
    let (api, ui) = (ws.repo("api"), ws.repo("ui"));
    api.git("branch --move trunk");
    let stale = ui.tip("main");
    ui.git("switch -c develop");
    ui.commit("newer", "");
    ui.add_origin();
    ui.git("switch main");

    ws.write("plan.md", PLAN)
        .orc("start feat/sso --plan plan.md --all-repos")
        .succeeds();
    assert!(ui.has("feat/sso", "newer"));
    api.git("switch -c main");
    ws.orc("run").succeeds();
    let landed = ws.orc("land --json").succeeds().json();

    assert_eq!(each(&landed["repos"], "branch"), ["develop", "trunk"]);
    assert!(api.has("trunk", "t-1.txt") && !api.has("main", "t-1.txt"));
    assert!(ui.has("develop", "t-2.txt"));
    assert_eq!(ui.tip("main"), stale);
}

#[test]
fn a_configured_base_wins_and_is_the_one_a_worker_sees() {
    let ws = two_repos();
    let ui = ws.repo("ui");
    ui.git("branch release");
    ws.config("repos.ui.base = 'release'")
        .worker("git fetch origin; git rebase origin/release; touch feature; ok");
    ws.orc("task add Form --repo ui").succeeds();
    ws.orc("run --repo ui").succeeds();
    assert!(ui.has("release", "feature") && !ui.has("main", "feature"));
}
