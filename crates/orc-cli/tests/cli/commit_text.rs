//! A worker's commit messages land, and its words stay text in commits and pull requests.

use orc_testkit::forge::TestForge;
use orc_testkit::{Repo, Workspace};
use serde_json::json;

use crate::fixtures::{assert_mentions, one_task, tasks};
use crate::mcp_client::Mcp;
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

fn landed_message(ws: &Workspace) -> String {
    ws.repo("app").git("log -1 --format=%B main")
}

#[test]
fn a_workers_message_lands_with_its_loose_edits_and_without_its_chat() {
    let ws = one_task();
    ws.worker(
        r#"touch a; git add a; git commit -qm wip
           printf 'feat: caf\351\033[2J\n\n# Why\n\nCloses #42\nRefs: #7\nOrc-Task: t-9\n' > "$TMPDIR/message"
           git commit -q --allow-empty --signoff -F "$TMPDIR/message"
           touch loose; marker '{"status":"ok","artifact":"Done!","notes":"Chat"}'"#,
    );
    ws.orc("run").succeeds();
    assert_eq!(
        landed_message(&ws),
        "feat: café\n\n# Why\n\nCloses #42\n\nRefs: #7\nOrc-Task: t-1\nOrc-Patch-Set: ps-1"
    );
    assert!(ws.repo("app").has("main", "loose"));
    assert_mentions(
        &ws.prompt("t-1"),
        &["git commit", "\n    Write README.md\n"],
    );
}

#[test]
fn a_worker_that_wrote_no_message_lands_under_the_title_without_its_notes() {
    let ws = one_task();
    ws.worker(
        r#"touch a; git add a; git commit -q --amend --no-edit
        marker '{"status":"ok","artifact":"Adds a.","notes":"Chat"}'"#,
    );
    ws.orc("run").succeeds();
    assert!(landed_message(&ws).starts_with("Task 1\n\nAdds a.\n\nOrc-Task"));
}

#[test]
fn a_second_attempt_keeps_adds_to_or_replaces_the_first_message() {
    let first = "feat: a\n\nCloses #42";
    for (second, expected) in [
        ("git commit -q --amend --no-edit", first),
        ("git commit -q --amend -m 'feat: both'", "feat: both"),
        (
            "git commit -qm 'fix: b'",
            "Task 1\n\n* feat: a\n\nCloses #42\n\n* fix: b",
        ),
    ] {
        let ws = one_task();
        ws.checks(["test ! -e a || test -e b"]).worker(&format!(
            "if [ -e a ]; then touch b; git add b; {second}
             else touch a; git add a; git commit -qm '{first}'; fi; ok"
        ));
        ws.orc("run").succeeds();
        assert_eq!(
            landed_message(&ws),
            format!("{expected}\n\nOrc-Task: t-1\nOrc-Patch-Set: ps-2")
        );
    }
}

#[test]
fn a_message_outlasts_the_rework_of_a_conflict() {
    let ws = one_task();
    ws.config("gate.on_conflict = 'rework'").worker(
        "if raised working; then
           git cherry-pick orc/previous || true; echo both > README.md; git commit -qa --no-edit || true
         else
           echo mine > README.md; git commit -qam 'docs: mine'; raise working; await moved
         fi; ok",
    );
    let mut run = ws.spawn("run");
    run.until("the worker has committed", || ws.raised("working"));
    ws.repo("app").commit("README.md", "theirs");
    ws.raise("moved");
    run.wait().succeeds();
    assert!(landed_message(&ws).starts_with("docs: mine\n\nOrc-Task"));
}

#[test]
fn a_squash_and_a_pull_request_close_the_issues_of_the_flows_commits() {
    for command in ["land --yes", "ship --yes"] {
        let ws = Workspace::lone();
        let github = command.starts_with("ship").then(|| host(&ws, &["app"]));
        ws.config("repo.strategy = 'squash'")
            .worker("touch a; git add a; git commit -qm 'feat: a' -m 'Why. Closes #42'; ok");
        ws.write("../plan.md", "# A\n\n### Slice 1 — One\n- repo: app\n");
        ws.orc("start feat/a --plan ../plan.md").succeeds();
        ws.orc("run").succeeds();
        ws.orc(command).succeeds();
        let text = match github {
            Some(github) => github.pulls("app")[0].body.clone(),
            None => landed_message(&ws),
        };
        assert_mentions(&text, &["\n\nCloses #42\n"]);
    }
}

#[test]
fn a_clients_message_counts_even_if_it_commits_after_submitting() {
    let ws = Workspace::lone();
    let mut mcp = Mcp::start(&ws, "");
    let tree = mcp.changed("file");
    mcp.on("submit_patch_set", &tree);
    let message = "feat: file\n\nCloses #42";
    mcp.call(
        "commit",
        json!({"worktree_id": tree["id"], "message": message}),
    );
    mcp.run(
        &tree,
        "git commit --amend -m 'feat: a file' -m 'Closes #43'",
    );
    mcp.land(&tree);
    assert!(landed_message(&ws).starts_with("feat: a file\n\nCloses #43\n\nOrc-Task"));
}
