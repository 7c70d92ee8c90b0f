//! Merge, squash and rebase: landing, reverting, landing again, and tracing a commit afterwards.

use orc_testkit::{Repo, Workspace};

use crate::fixtures::{finished_flow, one_task};
use crate::landing_remotes::{landed, with_remotes};

/// Runs a story under each strategy, on a thread whose name tells which one failed.
fn each_strategy(story: impl Fn(&Workspace, &[Repo; 2], &str) + Sync) {
    for strategy in ["merge", "squash", "rebase"] {
        let run = || {
            let (ws, remotes) = with_remotes();
            story(
                ws.config(&format!("repo.strategy = '{strategy}'")),
                &remotes,
                strategy,
            );
        };
        std::thread::scope(|scope| {
            drop(
                std::thread::Builder::new()
                    .name(strategy.into())
                    .spawn_scoped(scope, run)
                    .unwrap(),
            )
        });
    }
}

#[test]
fn each_strategy_leaves_its_own_history_which_log_and_cleanup_can_read() {
    each_strategy(|ws, remotes, strategy| {
        let (api, tree) = (ws.repo("api"), ws.worktree("api", "feat/sso"));
        tree.git("commit --allow-empty --only -m Empty");
        tree.write("by-hand", "");
        tree.git("add by-hand");
        tree.git("commit -m 'By hand' --author 'Ada <ada@example.invalid>'");
        let meanwhile = api.commit("meanwhile", "");

        ws.orc("land --push --with-local-commits").succeeds();

        let history = api.git(&format!(
            "log --first-parent --format=%s/%an {meanwhile}..main"
        ));
        let expected = match strategy {
            "merge" => "Merge Single sign-on/Test",
            "squash" => "Single sign-on/Test",
            _ => "By hand/Ada\nToken endpoint/Test",
        };
        assert_eq!((&*history, landed(ws, remotes)), (expected, [true; 2]));
        ws.orc("cleanup feat/sso").succeeds();
        ws.orc(&format!("log {}", api.tip("main")))
            .succeeds()
            .says("Landed on main of api")
            .says("✓ true");
        ws.orc(&format!("log {meanwhile}")).exits(2);
    });
}

#[test]
fn a_revert_keeps_later_work_and_the_flow_lands_again() {
    each_strategy(|ws, remotes, _| {
        ws.orc("land --push").succeeds();
        remotes[1].commit_on("main", "later", "");
        for _ in 0..2 {
            ws.orc("land --revert").succeeds();
            assert_eq!(remotes[1].files("main"), ["README.md", "later"]);
            ws.orc("cleanup feat/sso").fails();
            ws.orc("land --push").succeeds();
            assert_eq!(landed(ws, remotes), [true; 2]);
        }
        ws.orc("cleanup feat/sso").succeeds();
    });
}

#[test]
fn after_a_revert_a_worker_still_finds_the_work_to_fix() {
    each_strategy(|ws, remotes, _| {
        ws.orc("land --push").succeeds();
        ws.orc("land --revert").succeeds();
        ws.orc("task add Fix --flow feat/sso --repo api").succeeds();
        ws.worker("echo fixed >> t-1.txt; ok").orc("run").succeeds();
        ws.orc("land --push").succeeds();
        assert_eq!(remotes[1].show("main", "t-1.txt"), "Token endpoint\nfixed");
        ws.orc("cleanup feat/sso").succeeds();
    });
}

#[test]
fn a_commit_dropped_from_the_branch_after_a_revert_stays_out() {
    each_strategy(|ws, remotes, _| {
        let tree = ws.worktree("api", "feat/sso");
        tree.commit("mistake", "");
        ws.orc("land --push").succeeds();
        ws.orc("land --revert").succeeds();
        tree.git("reset --hard HEAD~");
        ws.orc("land --push").succeeds();
        assert_eq!(remotes[1].files("main"), ["README.md", "t-1.txt"]);
        ws.orc("cleanup feat/sso").succeeds();
    });
}

#[test]
fn a_revert_that_later_work_conflicts_with_is_settled_in_the_worktree() {
    each_strategy(|ws, _, _| {
        let (api, tree) = (ws.repo("api"), ws.worktree("api", "feat/sso"));
        ws.orc("land").succeeds();
        ws.orc("land --revert").succeeds();
        api.commit("t-1.txt", "theirs\n");
        ws.orc("land").exits(3).says("merge `main`");
        tree.git("merge --no-edit -X theirs main");
        ws.orc("land").exits(3).says("brings it back");
        tree.commit("t-1.txt", "both\n");
        ws.orc("land").succeeds();
        assert_eq!(api.read("t-1.txt"), "both");
    });
}

#[test]
fn a_flow_lands_a_second_time_on_later_edits_and_is_reverted_as_a_whole() {
    each_strategy(|ws, _, _| {
        let (api, tree) = (ws.repo("api"), ws.worktree("api", "feat/sso"));
        ws.orc("land").succeeds();
        tree.commit("t-1.txt", "second\n");
        ws.orc("land feat/sso").succeeds();
        assert_eq!(api.read("t-1.txt"), "second");
        ws.orc("land --revert").succeeds();
        assert_eq!(api.files("main"), ["README.md"]);
    });
}

#[test]
fn merging_the_base_settles_a_conflict_after_a_squash() {
    let ws = finished_flow();
    let (api, tree) = (ws.repo("api"), ws.worktree("api", "feat/sso"));
    ws.config("repo.strategy = 'squash'").orc("land").succeeds();
    api.commit("t-1.txt", "theirs\n");
    tree.commit("t-1.txt", "ours\n");
    ws.orc("land feat/sso").exits(3).says("merge `main`");
    tree.git("merge --no-edit -X ours main");
    ws.orc("land feat/sso").succeeds();
    assert_eq!(api.read("t-1.txt"), "ours");
}

#[test]
fn cleanup_keeps_a_branch_whose_landing_was_reset_away() {
    each_strategy(|ws, _, _| {
        ws.orc("land").succeeds();
        ws.repo("api").git("reset --hard origin/main");
        ws.orc("cleanup feat/sso").fails().says("Token endpoint");
        assert!(ws.repo("api").has("feat/sso", "t-1.txt"));
    });
}

#[test]
fn a_revert_that_conflicts_or_fails_its_checks_moves_nothing() {
    let ws = finished_flow();
    let (api, ui) = (ws.repo("api"), ws.repo("ui"));
    ws.orc("land").succeeds();
    ws.checks(["test -e t-1.txt || test -e t-2.txt"])
        .orc("land --revert")
        .exits(1)
        .says("is taken out");
    ui.commit("t-2.txt", "built on");
    ws.checks(["true"])
        .orc("land --revert")
        .exits(3)
        .says("t-2.txt");
    assert!(api.has("main", "t-1.txt"));
}

#[test]
fn log_traces_a_commit_to_its_task_attempt_decision_and_checks() {
    let ws = one_task();
    ws.orc("run").succeeds();
    let commit = ws.repo("app").tip("main");
    let log = ws.orc("log HEAD --json").succeeds().json();
    let landing = &log["landing"];
    assert_eq!(
        [
            &log["task"]["id"],
            &landing["commit"],
            &landing["decision"]["decision"]
        ],
        ["t-1", &commit, "ship"]
    );
    assert_eq!(
        [&landing["attempt"], &landing["checks"][0]["passed"]],
        [&log["attempts"][0]["id"], &true.into()]
    );
    ws.orc(&format!("log {}", &commit[..8]))
        .succeeds()
        .says("Landed on main of app");
}

#[test]
fn log_finds_a_flow_by_the_patch_set_that_landed_it() {
    let ws = finished_flow();
    ws.orc("land").succeeds();
    ws.orc("log ps-3").succeeds().says("Landed on main of api");
}
