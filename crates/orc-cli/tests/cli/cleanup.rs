//! `orc cleanup` removes what has landed, and `orc restore` brings back the rest.

use orc_testkit::{Repo, Workspace};
use serde_json::json;

use crate::fixtures::{each, finished_flow, flow_status, one_task, planned_flow, text, two_repos};

fn landed_flow() -> Workspace {
    let ws = finished_flow();
    ws.orc("land").succeeds();
    ws
}

/// Commits one file, edits another and leaves a third untracked.
fn leave_work(tree: &Repo) {
    tree.commit("committed", "one");
    tree.write("README.md", "two");
    tree.write("untracked", "three");
}

#[test]
fn a_landed_flow_is_removed_after_a_dry_run_that_removes_nothing() {
    let ws = landed_flow();
    let trees = ["api", "ui"].map(|repo| ws.worktree(repo, "feat/sso"));
    ws.orc("cleanup feat/sso --dry-run")
        .succeeds()
        .says("feat/sso");
    assert!(trees.iter().all(|tree| tree.path().exists()));

    ws.orc("cleanup feat/sso --json").succeeds().json();

    assert!(trees.iter().all(|tree| !tree.path().exists()));
    assert_eq!(ws.repo("api").branches(), ["main"]);
    assert_eq!(ws.repo("api").git("worktree list").lines().count(), 1);
}

#[test]
fn unlanded_commits_edits_and_untracked_files_are_named_and_kept() {
    let ws = two_repos();
    ws.orc("start feat/sso --all-repos").succeeds();
    let tree = ws.worktree("ui", "feat/sso");
    leave_work(&tree);

    ws.orc("cleanup feat/sso --yes")
        .exits(3)
        .says("commit")
        .says("README.md")
        .says("untracked")
        .says("--force");

    assert_eq!(
        ["committed", "README.md", "untracked"].map(|file| tree.read(file)),
        ["one", "two", "three"]
    );
    assert!(ws.worktree("api", "feat/sso").path().exists());
    assert_eq!(flow_status(&ws), "in_progress");
}

#[test]
fn any_one_kind_of_work_done_after_the_landing_stops_cleanup() {
    let ws = landed_flow();
    let tree = ws.worktree("api", "feat/sso");
    tree.write("afterthought", "kept");
    ws.orc("cleanup feat/sso").exits(3).says("afterthought");
    tree.git("add afterthought");
    ws.orc("cleanup feat/sso").exits(3).says("afterthought");
    tree.git("commit -m Afterthought");
    ws.orc("cleanup feat/sso").exits(3).says("api");
    assert_eq!(tree.read("afterthought"), "kept");
}

#[test]
fn force_saves_first_and_prints_the_way_back() {
    for (ws, name) in [(two_repos(), "ui"), (Workspace::lone(), "app")] {
        ws.orc("start feat/sso --all-repos").succeeds();
        let (repo, tree) = (ws.repo(name), ws.worktree(name, "feat/sso"));
        leave_work(&tree);
        let commit = tree.tip("HEAD");

        ws.orc("cleanup feat/sso --force")
            .succeeds()
            .says("orc restore sv-1");
        assert!(!tree.path().exists());
        assert_eq!(repo.branches(), ["main"]);
        assert_eq!(flow_status(&ws), "abandoned");

        repo.git("reflog expire --expire=now --all");
        repo.git("gc --prune=now");
        let saved = ws.orc("restore --json").succeeds().json();
        assert_eq!(
            [each(&saved, "id"), each(&saved, "repo")],
            [["sv-1"], [name]]
        );
        assert_eq!(saved[0]["task"], json!(null));
        assert_eq!(repo.show(text(&saved[0]["commit"]), "untracked"), "three");
        ws.orc("restore")
            .succeeds()
            .says("sv-1")
            .says(text(&saved[0]["reason"]));

        let restored = ws.orc("restore sv-1 --json").succeeds().json();
        let back = ws.repo_at(text(&restored["path"]));
        assert_eq!(
            ["committed", "README.md", "untracked"].map(|file| back.read(file)),
            ["one", "two", "three"]
        );
        assert_eq!(restored["branch"], back.git("branch --show-current"));
        assert!(back.contains("HEAD", &commit));
    }
}

#[test]
fn the_tasks_of_an_abandoned_flow_do_not_run() {
    let ws = planned_flow();
    ws.orc("cleanup feat/sso --force").succeeds();
    ws.orc("run --all-repos").succeeds();
    assert!(ws.attempts().is_empty());
}

#[test]
fn the_work_of_a_failed_worker_outlives_its_tree() {
    let ws = one_task();
    ws.worker("echo half > feature; error").orc("run").exits(3);
    ws.orc("task add Next").succeeds();
    ws.worker("touch other; ok").orc("run t-2").succeeds();
    ws.repo("app").git("gc --prune=now");

    let restored = ws.orc("restore t-1 --json").succeeds().json();
    assert_eq!(ws.repo_at(text(&restored["path"])).read("feature"), "half");
}

#[test]
fn with_nothing_saved_there_is_nothing_to_restore() {
    let ws = one_task();
    assert_eq!(ws.orc("restore --json").succeeds().json(), json!([]));
    ws.orc("restore sv-1").fails().says("sv-1");
    ws.orc("restore t-1").fails().says("t-1");
}

#[test]
fn ignored_files_are_moved_aside_and_caches_are_not() {
    let ws = crate::fixtures::finished_flow();
    let tree = ws.worktree("api", "feat/sso");
    tree.commit(".gitignore", "*.local\ntarget\n");
    tree.write("docs/notes.local", "mine");
    tree.write("target/built", "");
    ws.orc("land").succeeds();
    let report = ws.orc("cleanup --json").succeeds().json();
    let aside = ws.repo_at(crate::fixtures::text(
        &report["removed"][1]["ignored_files"],
    ));
    assert_eq!(aside.read("docs/notes.local"), "mine");
    assert!(!aside.path().join("target").exists());
}

#[test]
fn per_repo_cleans_what_has_landed_and_keeps_the_rest() {
    let ws = crate::fixtures::finished_flow();
    ws.repo("api").git("merge feat/sso");
    ws.orc("cleanup feat/sso").exits(3);
    ws.orc("cleanup feat/sso --per-repo --dry-run")
        .succeeds()
        .says("Would keep");
    assert_eq!(ws.repo("api").branches().len(), 2);
    ws.orc("cleanup feat/sso --per-repo").succeeds();
    assert_eq!(
        [
            ws.repo("api").branches().len(),
            ws.repo("ui").branches().len()
        ],
        [1, 2]
    );
    ws.orc("land").succeeds();
}

#[test]
fn force_gives_up_a_flow_whose_repo_is_gone() {
    let ws = crate::fixtures::finished_flow();
    std::fs::remove_dir_all(ws.repo("ui").path()).unwrap();
    ws.orc("cleanup feat/sso").exits(2).says("--force");
    ws.orc("cleanup feat/sso --force").succeeds();
    assert_eq!(crate::fixtures::flow_status(&ws), "abandoned");
    assert!(
        ws.worktree("ui", "feat/sso")
            .path()
            .join("t-2.txt")
            .exists()
    );
}
