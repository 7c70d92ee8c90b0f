//! `needs`: the repos that lie beside a tree.

use orc_testkit::Workspace;
use orc_testkit::forge::TestForge;

use crate::fixtures::{each, planned_flow, two_repos};
use crate::ship::host;

/// The workers and checks of `ui` write down which `../api/version` they see.
fn watch_sibling(ws: &Workspace) {
    ws.config(
        r#"repos.ui = { needs = ["api"], checks = ['cat ../api/version >> "$SCRATCH/checked"'] }"#,
    )
    .worker(
        r#"if [ $ORC_REPO = api ]; then echo new > version; else cp ../api/version seen; fi
           ok"#,
    );
}

#[test]
fn workers_and_checks_find_the_sibling_at_the_flows_branch() {
    let ws = planned_flow();
    watch_sibling(&ws);
    ws.orc("run").succeeds();

    assert!(!ws.repo("api").has("main", "version"));
    assert_eq!(ws.repo("ui").show("feat/sso", "seen"), "new");
    assert_eq!(ws.evidence("checked"), "new");
    assert!(ws.prompt("t-2").contains("`../api`"));

    // The check passes only beside the `api` that is about to land.
    ws.worktree("ui", "feat/sso").commit("by-hand", "");
    ws.orc("land").succeeds();
    assert_eq!(ws.evidence("checked"), "new\nnew");
}

#[test]
fn outside_a_flow_the_sibling_is_at_its_base_without_the_users_edits() {
    let ws = two_repos();
    watch_sibling(&ws);
    ws.repo("api").commit("version", "committed\n");
    ws.repo("api").write("version", "edited\n");
    ws.orc("task add Look --repo ui").succeeds();
    ws.orc("run t-1").succeeds();

    assert_eq!(
        [ws.repo("ui").read("seen"), ws.evidence("checked")],
        ["committed"; 2]
    );
}

#[test]
fn what_a_worker_does_to_the_sibling_reaches_neither_the_checks_nor_the_repo() {
    let ws = two_repos();
    watch_sibling(&ws);
    let before = ws.repo("api").commit("version", "committed\n");
    ws.worker("echo forged > ../api/version || true; touch done; ok");
    ws.orc("task add Look --repo ui").succeeds();
    ws.orc("run t-1").succeeds();

    assert_eq!(ws.evidence("checked"), "committed");
    assert_eq!(
        [ws.repo("api").tip("main"), ws.repo("api").status()],
        [before.as_str(), ""]
    );
}

#[test]
fn only_needed_repos_lie_beside_the_tree() {
    let ws = two_repos();
    ws.checks(["test ! -e ../api"])
        .worker("test ! -e ../api; touch done; ok");
    ws.orc("task add Look --repo ui").succeeds();
    ws.orc("run t-1").succeeds();
}

#[test]
fn a_needed_repo_lands_first_unless_the_plan_says_otherwise() {
    for (needs, stated, expected) in [
        ("api.needs = ['ui']", None, ["ui", "api", "web"]),
        (
            "api.needs = ['web']",
            Some("Merge order: ui → api"),
            ["ui", "web", "api"],
        ),
        (
            "api.needs = ['ui']",
            Some("Merge order: api → ui"),
            ["api", "ui", "web"],
        ),
        (
            "api.needs = ['ui']\nui.needs = ['api', 'web']",
            Some(""),
            ["web", "api", "ui"],
        ),
    ] {
        let ws = Workspace::with_repos(["api", "ui", "web"]);
        ws.config(&format!("[repos]\n{needs}"));
        ws.write(
            "plan.md",
            &format!(
                "# Plan\n{}\n### Slice 1: One\n- repo: api\n",
                stated.unwrap_or_default()
            ),
        );
        ws.orc(&format!(
            "start f --all-repos {}",
            stated.map_or("", |_| "--plan plan.md")
        ))
        .succeeds();
        ws.orc("run --flow f").succeeds();
        expected
            .iter()
            .for_each(|repo| _ = ws.worktree(repo, "f").commit("by-hand", ""));
        assert_eq!(
            each(&ws.orc("land --json").succeeds().json()["repos"], "repo"),
            expected,
            "{needs}"
        );
    }
}

#[test]
fn a_repo_lands_after_those_that_its_slices_depend_on_unless_it_is_needed() {
    let slice = |number, repo, after| {
        format!("### Slice {number}: Part\n- repo: {repo}\n- depends_on: [{after}]\n")
    };
    for (needs, expected) in [
        ("", ["web", "ui", "api"]),
        ("repos.ui.needs = ['api']", ["web", "api", "ui"]),
    ] {
        let ws = Workspace::with_repos(["api", "ui", "web"]);
        ws.config(needs).write(
            "plan.md",
            &[
                slice(1, "web", ""),
                slice(2, "ui", "1"),
                slice(3, "api", "2"),
            ]
            .concat(),
        );
        ws.orc("start f --all-repos --plan plan.md").succeeds();
        ws.orc("run").succeeds();
        assert_eq!(
            each(&ws.orc("land --json").succeeds().json()["repos"], "repo"),
            expected,
            "{needs}"
        );
        ws.orc("ship").exits(2).says("`f` has landed");
    }
}

#[test]
fn the_pull_request_of_a_needed_repo_merges_first() {
    let ws = two_repos();
    let github = host(&ws, &["api", "ui"]);
    ws.config("repos.api.needs = ['ui']")
        .orc("start f --all-repos")
        .succeeds();
    let [api, _] = ["api", "ui"].map(|repo| ws.worktree(repo, "f").commit("by-hand", ""));
    ws.orc("ship --yes").succeeds();
    assert_eq!(github.statuses("api", &api)["orc/merge-order"], "pending");
    assert!(
        !github.pulls("api")[0].body.contains("Merge order"),
        "only a plan's order is written"
    );
    assert_eq!(
        each(&ws.orc("land --json").succeeds().json()["repos"], "repo"),
        ["ui", "api"]
    );
}

/// A flow whose first slice changes the `version` of `api`, which the checks of `ui` compare with
/// its client. The worker of the second slice, in `ui`, gets that wrong at first.
fn flow_that_changes_the_api() -> Workspace {
    let ws = two_repos();
    ws.repo("api").commit("version", "old\n");
    ws.repo("ui").commit("src/client.py", "old\n");
    ws.config("repos.ui = { needs = ['api'], checks = ['cat src/*.py | diff - ../api/version'] }")
        .worker(
            r#"case $ORC_TASK#$ORC_ATTEMPT in
             t-1#*) echo new > version ;;
             t-2#1) echo typo > src/client.py ;;
             t-2#*) echo new > src/client.py ;;
             *) touch unrelated ;;
           esac
           ok"#,
        )
        .write("plan.md", crate::fixtures::PLAN)
        .orc("start feat/sso --plan plan.md --all-repos")
        .succeeds();
    ws.orc("run t-1").succeeds();
    ws
}

#[test]
fn the_consumer_of_a_changed_api_gets_its_attempts_while_other_tasks_wait() {
    let ws = flow_that_changes_the_api();
    ws.orc("task add Unrelated --flow feat/sso --repo ui")
        .succeeds();
    ws.orc("run t-3").exits(3);
    assert_eq!(ws.state("t-3"), "blocked/target");
    ws.orc("land feat/sso --yes").fails();

    ws.orc("run").succeeds();
    assert_eq!(ws.attempts(), ["t-1#1", "t-3#1", "t-2#1", "t-2#2"]);
    assert!(ws.prompt("t-2").contains("< typo"));
    assert!(ws.prompt("t-2").contains("since this flow changed `api`"));
    ws.orc("land feat/sso").succeeds();
    assert_eq!(ws.repo("ui").read("src/client.py"), "new");
}

#[test]
fn another_task_need_not_adapt_while_the_consumer_waits_for_more_of_the_api() {
    let ws = flow_that_changes_the_api();
    ws.orc("task add More --flow feat/sso --repo api")
        .succeeds();
    ws.orc("task depend t-2 --on t-3").succeeds();
    ws.orc("task add Unrelated --flow feat/sso --repo ui")
        .succeeds();
    ws.orc("run t-4").exits(3);
    assert_eq!(ws.state("t-4"), "blocked/target");
    assert_eq!(ws.attempts(), ["t-1#1", "t-4#1"]);
}

#[test]
fn a_consumer_spends_no_attempts_on_checks_that_fail_beside_the_old_api_too() {
    let ws = flow_that_changes_the_api();
    ws.worktree("ui", "feat/sso")
        .commit("src/client.py", "broken\n");
    ws.orc("run").exits(3);
    assert_eq!(ws.state("t-2"), "blocked/target");
    assert_eq!(ws.attempts(), ["t-1#1", "t-2#1"]);
}
