//! `orc fan-out`.

use orc_testkit::Workspace;

use crate::fixtures::NOT_BROKEN;

const BUMP: &str = "fan-out Bump --branch deps --land --exec 'test ! -e stuck && { test ! -e dep || echo 2 >>dep; }'";

/// `docs` has no dependency, and there is no agent.
fn repos() -> Workspace {
    let ws = Workspace::with_repos(["api", "docs", "ui"]);
    ["api", "ui"]
        .iter()
        .for_each(|repo| drop(ws.repo(repo).commit("dep", "1\n")));
    ws.config("agents.absent.command = ['no-such-agent']\nrun.agent = 'absent'")
        .checks([NOT_BROKEN]);
    ws
}

#[test]
fn a_command_lands_where_it_changes_something() {
    let ws = repos();
    let report = ws
        .orc(&format!("{BUMP} --all-repos --json"))
        .succeeds()
        .json();
    assert_eq!(report["unchanged"], serde_json::json!(["docs"]));
    for repo in ["api", "ui"].map(|name| ws.repo(name)) {
        assert_eq!(
            [repo.read("dep"), repo.subjects("main")[0].clone()],
            ["1\n2", "Bump"]
        );
    }
    assert_eq!(
        (
            ws.repo("docs").subjects("main").len(),
            ws.repo("docs").branches().len()
        ),
        (1, 1)
    );
}

#[test]
fn one_failure_holds_the_landing_until_the_set_is_narrowed() {
    let ws = repos();
    ws.repo("ui").commit("stuck", "");
    ws.orc(&format!("{BUMP} --all-repos"))
        .exits(3)
        .says("exit code 1")
        .says("orc task close t-3");
    ws.orc("land").exits(3);
    assert_eq!(
        [
            ws.repo("api").show("deps", "dep"),
            ws.repo("api").read("dep")
        ],
        ["1\n2", "1"]
    );
    ws.orc(&format!("{BUMP} --repos api,docs"))
        .succeeds()
        .says("Nothing to change in `docs`.");
    assert_eq!(
        [ws.repo("api").read("dep"), ws.repo("ui").read("dep")],
        ["1\n2", "1"]
    );
}

#[test]
fn a_fixed_command_runs_again_only_where_it_failed_and_on_a_clean_tree() {
    let ws = repos();
    let failing = "echo 2 >>dep; if test $ORC_REPO = ui; then touch broken; fi";
    ws.orc(&format!(
        "fan-out --branch deps --repos api,ui --land --exec '{failing}'"
    ))
    .exits(3);
    assert_eq!(
        (
            ws.task("t-2")["attention"]["code"].as_str(),
            ws.task("t-2")["attempts"].as_u64()
        ),
        (Some("checks"), Some(1))
    );
    ws.orc("fan-out --branch deps --repos api,ui --exec 'echo 3 >>dep'")
        .succeeds();
    assert_eq!(
        [ws.repo("api").read("dep"), ws.repo("ui").read("dep")],
        ["1\n2", "1\n3"]
    );
}

#[test]
fn a_prompt_goes_to_an_agent_in_each_repo() {
    let ws = repos();
    ws.worker(r#"grep 'Bump dep' "$PROMPT"; if test -e dep; then echo 2 >dep; fi; ok"#)
        .config("run.agent = 'scripted'");
    ws.orc("fan-out 'Bump dep' --branch deps --all-repos")
        .succeeds()
        .says("`docs`")
        .says("orc ship deps");
    assert_eq!(
        [ws.repo("ui").show("deps", "dep"), ws.repo("ui").read("dep")],
        ["2", "1"]
    );
}

#[test]
fn a_second_fan_out_does_what_it_says_or_is_refused() {
    let ws = repos();
    ws.repo("api").git("checkout -qb deps");
    ws.repo("api").commit("mine", "");
    ws.repo("api").git("checkout -q main");
    ws.orc("fan-out --branch deps --on-collision suffix-all --repos api,ui --exec 'test $ORC_REPO = api'").exits(3);
    let again = |rest: &str| ws.orc(&format!("fan-out --branch deps-2 {rest}"));
    again("--repos api --exec 'test $ORC_REPO = api'")
        .succeeds()
        .says("Left out: `ui`.")
        .says("nothing to land");
    let report = again("--repos api,ui --exec 'echo 2 >>dep' --json")
        .succeeds()
        .json();
    assert_eq!(
        [&report["unchanged"], &report["left_out"]],
        [&serde_json::json!([]); 2]
    );
    again("--repos api --exec 'echo 2 >>dep' --land")
        .exits(2)
        .says("changes in `ui`");
    again("--repos api,ui --exec 'echo 3 >>dep' --land")
        .exits(2)
        .says("there is nothing to run");
    for repo in ["api", "ui"].map(|name| ws.repo(name)) {
        assert_eq!(
            [repo.show("deps-2", "dep"), repo.read("dep")],
            ["1\n2", "1"]
        );
    }
}
