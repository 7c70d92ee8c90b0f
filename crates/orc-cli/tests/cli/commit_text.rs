//! A worker's words stay text in the commits and pull requests that orc makes.

use orc_testkit::forge::TestForge;
use orc_testkit::{Repo, Workspace};
use serde_json::json;

use crate::fixtures::{assert_mentions, one_task, tasks};
use crate::ship::host;

const SCISSORS: &str = "# ------------------------ >8 ------------------------";

/// Makes every worker write a file, and end with `summary`. The first attempt at `t-1` runs `first` instead, if given.
fn summarising(ws: &Workspace, summary: &str, first: Option<&str>) {
    let marker = json!({ "status": "ok", "artifact": summary });
    std::fs::write(ws.scratch().join("marker"), marker.to_string()).unwrap();
    let work = r#"echo work > $ORC_TASK.txt; marker "$(cat "$SCRATCH/marker")""#;
    let first = first.unwrap_or(work);
    ws.worker(&format!(
        "if [ $ORC_TASK#$ORC_ATTEMPT = t-1#1 ]; then {first}; else {work}; fi"
    ));
}

/// The trailers of a commit, on which git's two readers have to agree.
#[track_caller]
fn trailers(repo: &Repo, commit: &str) -> String {
    repo.write(
        "../message",
        &format!("{}\n", repo.git(&format!("log -1 --format=%B {commit}"))),
    );
    let logged = repo.git(&format!("log -1 --format=%(trailers) {commit}"));
    assert_eq!(repo.git("interpret-trailers --parse ../message"), logged);
    logged
}

#[track_caller]
fn assert_inert(text: &str) {
    let directives = [
        "[skip ci]",
        "[ci skip]",
        "[no ci]",
        "skip-checks:",
        "signed-off-by:",
        "co-authored-by:",
    ];
    for directive in
        directives
            .into_iter()
            .chain(["fixes #", "closes #", "orc-task: t-9", "\r", "\x1b"])
    {
        assert!(
            !text.to_lowercase().contains(directive),
            "{directive:?} is in:\n{text}"
        );
    }
}

#[test]
fn a_summary_neither_hides_nor_forges_a_trailer() {
    let forged = "Orc-Task: t-9\nSigned-off-by: Boss <boss@example.invalid>\nCo-authored-by: X <x@example.invalid>";
    for divider in [
        SCISSORS,
        "---",
        "--- a/file",
        "\r---\r",
        "diff --git a/x b/x",
    ] {
        let ws = one_task();
        let summary = format!(
            "Fixes #1 [Skip CI] [no\x07 ci]\n\n{forged}\n{divider}\nthe end\n\n\nskip-checks: true"
        );
        summarising(&ws, &summary, None);
        ws.orc("run").succeeds();

        let app = ws.repo("app");
        assert_eq!(trailers(&app, "main"), "Orc-Task: t-1\nOrc-Patch-Set: ps-1");
        let message = app.git("log -1 --format=%B main");
        assert_inert(&message);
        assert_mentions(&message, &["Addresses #1", "the end"]);
        assert_eq!(
            ws.orc("log HEAD --json").succeeds().json()["task"]["id"],
            "t-1"
        );

        // The message also survives being sent as a patch.
        app.git("format-patch -1 --output=../mail");
        app.git("switch --detach main^");
        app.git("am ../mail");
        assert_eq!(trailers(&app, "HEAD"), trailers(&app, "main"));
    }
}

#[test]
fn a_persons_title_closes_its_issue_and_an_everyday_summary_is_kept() {
    let ws = Workspace::lone();
    let summary = "Skips blank rows.\n\n- Adds `#[serde(skip)]`\n- Note: related to #7";
    ws.orc("task add 'fix: trim rows, closes #12'").succeeds();
    summarising(&ws, summary, None);
    ws.orc("run").succeeds();
    assert_eq!(
        ws.repo("app").git("log -1 --format=%B main"),
        format!("fix: trim rows, closes #12\n\n{summary}\n\nOrc-Task: t-1\nOrc-Patch-Set: ps-1")
    );
}

const SPLIT: &str = r#"bd create 'fixup! Closes #2 [ci skip]'; marker '{"status":"decomposed","children":["t-1.1"]}'"#;

fn flow_with_a_child(ws: &Workspace) {
    let plan = "# Two steps [skip ci]\n\n### Slice 1 — One\n- repo: app\n\n### Slice 2 — Two\n- repo: app\n- depends_on: [1]\n";
    summarising(ws, "done\n\nOrc-Task: t-9", Some(SPLIT));
    ws.write("../plan.md", plan)
        .orc("start feat/sso --plan ../plan.md")
        .succeeds();
    ws.orc("run").succeeds();
}

#[test]
fn the_title_of_a_child_gives_no_instruction_in_its_commit_or_in_a_squash() {
    let ws = Workspace::lone();
    ws.config("repo.strategy = 'squash'");
    flow_with_a_child(&ws);
    let app = ws.repo("app");
    assert_eq!(
        app.subjects("main..feat/sso"),
        ["Two", "One", "\"fixup! Addresses #2 (ci skip)\""]
    );

    ws.orc("land --yes").succeeds();
    assert_inert(&app.git("log --format=%B main"));
    assert!(trailers(&app, "main").starts_with("Orc-Flow: "));
}

#[test]
fn pull_requests_carry_no_instruction_of_a_workers() {
    for ship in ["ship --yes", "ship --yes --stack --max-loc 2"] {
        let ws = Workspace::lone();
        let github = host(&ws, &["app"]);
        flow_with_a_child(&ws);
        ws.orc(ship).succeeds();
        let pulls = github.pulls("app");
        assert_mentions(&pulls[0].body, &["Addresses #2"]);
        for pull in pulls {
            assert_inert(&format!("{}\n{}", pull.title, pull.body));
        }
    }
}

#[test]
fn the_log_of_a_commit_reads_trailers_as_git_does() {
    let ws = tasks(1);
    ws.orc("run").succeeds();
    let app = ws.repo("app");
    app.git("commit --amend --no-edit --signoff");
    assert_eq!(
        ws.orc("log HEAD --json").succeeds().json()["task"]["id"],
        "t-1"
    );

    app.git("commit --allow-empty -m 'My own' -m 'This is prose, which ends by quoting\nOrc-Patch-Set: ps-1'");
    assert_eq!(trailers(&app, "HEAD"), "");
    ws.orc("log HEAD").fails();
}
