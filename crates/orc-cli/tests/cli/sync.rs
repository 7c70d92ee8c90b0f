//! Bringing a task's starting point up to date with the upstream.

use orc_testkit::Workspace;

use crate::fixtures::{assert_mentions, each, explanation, one_task, tasks};

#[test]
fn parallel_tasks_of_a_repo_share_one_fetch() {
    let ws = tasks(4);
    let app = ws.repo("app");
    app.add_origin();
    app.git(
        r#"config remote.origin.uploadpack 'echo fetch >> "$SCRATCH/fetches"; git upload-pack'"#,
    );
    ws.worker("git fetch origin; raise $ORC_TASK; await go; echo work > $ORC_TASK.txt; ok");

    let mut run = ws.spawn("run --workers 4");
    run.until("all four have started", || {
        ["t-1", "t-2", "t-3", "t-4"].iter().all(|id| ws.raised(id))
    });
    assert_eq!(ws.evidence("fetches"), "fetch");
    ws.raise("go");
    run.wait().succeeds();
}

#[test]
fn a_failed_fetch_blocks_the_task_before_any_worker() {
    let ws = one_task();
    let origin = ws.repo("app").add_origin();
    let away = ws.scratch().join("away");
    std::fs::rename(origin.path(), &away).unwrap();

    ws.orc("run").exits(3);
    assert_eq!(ws.state("t-1"), "blocked/sync");
    assert_mentions(&each(&ws.task("t-1")["notes"], "text").concat(), &["fetch"]);
    assert!(ws.attempts().is_empty());

    std::fs::rename(&away, origin.path()).unwrap();
    ws.orc("task retry t-1").succeeds();
    ws.orc("run").succeeds();
    assert_eq!(ws.attempts(), ["t-1#1"]);
}

#[test]
fn a_tree_that_is_laid_during_the_fetch_gets_what_the_fetch_brings() {
    let ws = tasks(3);
    let origin = ws.repo("app").add_origin();
    ws.orc("run t-1").succeeds();
    origin.commit_on("main", "theirs", "upstream");

    ws.worker("test -e t-1.txt; git show origin/main:theirs | cmp - theirs; touch $ORC_TASK; ok");
    ws.orc("run t-2").succeeds();

    std::fs::rename(origin.path(), ws.scratch().join("away")).unwrap();
    ws.orc("run t-3").exits(3);
    assert_eq!(
        (ws.state("t-3").as_str(), ws.attempts().len()),
        ("blocked/sync", 2)
    );
}

#[test]
fn a_task_starts_from_an_upstream_that_is_ahead_and_pushes_nothing() {
    let ws = one_task();
    let app = ws.repo("app");
    let origin = app.add_origin();
    let theirs = origin.commit_on("main", "theirs", "upstream");

    ws.worker("cp theirs copy; ok").orc("run").succeeds();

    assert_eq!(app.tip("main~"), theirs);
    assert_eq!([app.read("copy"), app.status()], ["upstream", ""]);
    assert_eq!(origin.tip("main"), theirs);
}

#[test]
fn a_diverged_upstream_is_merged_and_no_local_commit_is_rewritten() {
    let ws = one_task();
    let app = ws.repo("app");
    let theirs = app.add_origin().commit_on("main", "theirs", "upstream\n");
    let ours = app.commit("ours", "local\n");

    ws.worker("cat ours theirs > both; ok")
        .orc("run")
        .succeeds();

    assert_eq!(app.show("main", "both"), "local\nupstream");
    assert!(app.contains("main", &ours) && app.contains("main", &theirs));
}

#[test]
fn the_merge_with_the_upstream_does_not_land_without_the_task() {
    let ws = one_task();
    let app = ws.repo("app");
    app.add_origin().commit_on("main", "theirs", "upstream");
    let ours = app.commit("ours", "local");
    ws.worker("error").orc("run").exits(3);
    assert_eq!(app.tip("main"), ours);
}

#[test]
fn a_conflict_with_the_upstream_blocks_the_task_before_any_worker() {
    let ws = one_task();
    let app = ws.repo("app");
    app.add_origin().commit_on("main", "README.md", "upstream");
    let ours = app.commit("README.md", "local");

    ws.orc("run").exits(3);

    assert_eq!(ws.state("t-1"), "blocked/sync");
    assert_mentions(&explanation(&ws, "t-1"), &["README.md"]);
    assert!(!each(&ws.task("t-1")["notes"], "text").is_empty());
    assert!(ws.attempts().is_empty());
    assert_eq!((app.tip("main"), app.status()), (ours, String::new()));
}

#[test]
fn the_remote_need_not_be_called_origin() {
    let ws = one_task();
    let app = ws.repo("app");
    app.add_origin().commit_on("main", "theirs", "upstream");
    app.git("remote rename origin company");
    ws.worker("cp theirs copy; ok").orc("run").succeeds();
    assert_eq!(app.show("main", "copy"), "upstream");
}

#[test]
fn each_repo_answers_for_its_own_remote_or_lack_of_commits() {
    let ws = Workspace::with_repos(["local", "offline"]);
    std::fs::remove_dir_all(ws.repo("offline").add_origin().path()).unwrap();
    ws.init_repo("unborn");
    for repo in ["local", "offline", "unborn"] {
        ws.orc(&format!("task add Work --repo {repo}")).succeeds();
    }

    ws.orc("run --all-repos").exits(3);

    assert_eq!(
        ["t-1", "t-2", "t-3"].map(|id| ws.state(id)),
        ["closed/landed", "blocked/sync", "blocked/sync"]
    );
    assert_eq!(ws.attempts(), ["t-1#1"]);
    assert_mentions(&explanation(&ws, "t-2"), &["fetch"]);
    assert_mentions(&explanation(&ws, "t-3"), &["commit"]);
}

#[test]
fn a_flow_does_not_start_in_a_repo_with_no_commit() {
    let ws = Workspace::with_repos(["api"]);
    ws.init_repo("unborn");
    ws.orc("start feat/sso --all-repos --json")
        .fails()
        .error("no_commits")
        .says("unborn");
    assert_eq!(ws.repo("api").branches(), ["main"]);
}
