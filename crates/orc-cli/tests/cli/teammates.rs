//! What people do to a flow's pull requests stays done. The stories run here on the fake GitHub, and in the `real`
//! tests on Gitea.

mod stories;

use orc_testkit::Workspace;
use orc_testkit::forge::{FakeGithub, TestForge};

use self::stories::{BOTTOM, SECOND, Scene, THIRD};

macro_rules! on_the_fake {
    ($($story:ident),*) => {$(
        #[test]
        fn $story() {
            stories::$story(&FakeGithub::start());
        }
    )*};
}

stories::each_story!(on_the_fake);

#[test]
fn a_deleted_branch_is_not_pushed_again_unasked() {
    let github = FakeGithub::start();
    let scene = Scene::single(&github, 1);
    github.clone_at("app", "main").git("push origin :feat/x");
    scene
        .ws
        .orc("ship --yes")
        .exits(3)
        .says("was deleted")
        .says("--reopen");
    assert_eq!(github.branches("app"), ["main"]);
    let mut terminal = scene.ws.terminal("ship");
    terminal
        .expect("Open a new one?")
        .send("y")
        .expect("these pull requests?")
        .send("y");
    terminal.wait().succeeds();
    assert_eq!(scene.states(), ["closed", "open"]);
}

#[test]
fn a_layer_that_the_forge_closed_along_with_its_merged_base_is_opened_again() {
    let github = FakeGithub::start();
    let scene = Scene::stacked(&github, 2);
    github.merge("app", 1, "squash");
    github
        .clone_at("app", "main")
        .git(&format!("push origin :{BOTTOM}"));
    scene.ws.orc("ship --yes").succeeds();
    assert_eq!(scene.states(), ["merged", "closed", "open"]);
}

#[test]
fn a_commit_pushed_out_of_a_layer_that_then_merged_does_not_return_in_the_next() {
    let github = FakeGithub::start();
    let scene = Scene::stacked(&github, 2);
    scene.ask_for("echo secret > key");
    scene.ws.orc("address --yes").succeeds();
    scene.rewrite(BOTTOM, &["reset --hard HEAD~"]);
    github.merge("app", 1, "merge");
    scene.ws.orc("land --json").exits(3).error("withdrawn");
    scene.ws.orc("replay").succeeds();
    scene.ws.orc("ship --yes").succeeds();
    scene.lands(&["t-1.txt", "t-2.txt"]);
}

#[test]
fn a_layer_whose_merge_into_its_parent_was_pushed_away_is_not_put_back() {
    let github = FakeGithub::start();
    let scene = Scene::stacked(&github, 2);
    github.merge("app", 2, "squash");
    scene.rewrite(BOTTOM, &["reset --hard HEAD~"]);
    scene
        .ws
        .orc("land --json")
        .exits(3)
        .error("withdrawn")
        .says("Two");
    assert_eq!(
        (scene.files(BOTTOM), scene.states()),
        (vec!["t-1.txt".to_owned()], vec!["open", "merged"])
    );
}

#[test]
fn a_teammates_own_commit_that_they_take_back_is_not_pushed_again() {
    let github = FakeGithub::start();
    let scene = Scene::single(&github, 1);
    let theirs = github.commit_on("app", "feat/x", "key", "secret\n");
    scene.fetched();
    scene.worktree().git(&format!("merge {theirs}"));
    scene.rewrite("feat/x", &["reset --hard HEAD~"]);
    scene
        .ws
        .orc("ship --yes")
        .exits(3)
        .says(&theirs[..7])
        .says("orc replay");
    assert_eq!(scene.files("feat/x"), ["t-1.txt"]);
}

#[test]
fn a_force_push_while_the_question_is_open_stops_the_push() {
    let github = FakeGithub::start();
    let scene = Scene::single(&github, 2);
    scene.worktree().commit("late", "x");
    let mut terminal = scene.ws.terminal("ship");
    terminal.expect("these pull requests?");
    scene.rewrite("feat/x", &["reset --hard HEAD~"]);
    terminal.send("y\r").wait().exits(3).says("in the meantime");
    assert_eq!(scene.files("feat/x"), ["t-1.txt"]);
}

#[test]
fn a_commit_that_the_base_has_withdrawn_is_not_published_through_a_pull_request() {
    for ship in ["ship --yes", "stack-pr --yes"] {
        let github = FakeGithub::start();
        let scene = Scene::finished(&github, 2);
        let leak = github.commit_on("app", "main", "key", "secret\n");
        scene.fetched();
        scene.worktree().git("rebase origin/main");
        scene.ws.orc(ship).succeeds();
        scene.rewrite("main", &["reset --hard HEAD~"]);
        for command in ["ship --yes", "land"] {
            scene
                .ws
                .orc(command)
                .exits(3)
                .says(&leak[..7])
                .says("orc replay");
        }
        scene.ws.orc("replay").succeeds();
        scene.ws.orc("ship --yes").succeeds();
        scene.lands(&["t-1.txt", "t-2.txt"]);
        assert!(!scene.holds("main", &leak));
    }
}

#[test]
fn the_user_may_rewrite_a_stack_and_each_commit_keeps_its_layer() {
    let github = FakeGithub::start();
    let scene = Scene::stacked(&github, 3);
    let theirs = github.commit_on("app", BOTTOM, "theirs", "x\n");
    github.commit_on("app", "main", "newer", "x\n");
    scene.fetched();
    scene.worktree().git(&format!("cherry-pick {theirs}"));
    scene.ws.orc("ship --yes").succeeds();
    scene.worktree().git("rebase origin/main");
    scene.ws.orc("ship --yes").succeeds();
    assert_eq!(scene.files(BOTTOM), ["newer", "t-1.txt", "theirs"]);

    scene.worktree().git("reset --hard HEAD~");
    scene.ws.orc("ship --yes").succeeds();
    assert_eq!(scene.files(SECOND), ["newer", "t-1.txt", "t-2.txt"]);
    assert_eq!(
        scene.files(THIRD),
        ["newer", "t-1.txt", "t-2.txt", "t-3.txt"]
    );
}

#[test]
fn a_layer_whose_commits_are_copies_can_be_merged_into_the_flow() {
    let github = FakeGithub::start();
    let scene = Scene::stacked(&github, 2);
    scene.ask_for("echo fix > fix");
    scene.ws.orc("address --yes").succeeds();
    let theirs = github.commit_on("app", SECOND, "theirs", "x\n");
    let bottom = scene.tip(BOTTOM);
    scene.fetched();
    scene.worktree().git(&format!("merge --no-edit {theirs}"));
    scene.ws.orc("ship --yes").succeeds();
    assert_eq!([scene.tip(BOTTOM), scene.tip(SECOND)], [bottom, theirs]);
    scene.ws.config("repos.app.strategy = 'rebase'");
    scene.lands(&["fix", "t-1.txt", "t-2.txt", "theirs"]);
}

#[test]
fn a_fix_that_deletes_a_higher_layers_file_goes_into_that_layer() {
    let github = FakeGithub::start();
    let scene = Scene::stacked(&github, 3);
    scene.ask_for("rm t-2.txt; touch instead");
    scene.ws.orc("address --yes").succeeds();
    assert_eq!(scene.files(BOTTOM), ["t-1.txt"]);
    assert_eq!(scene.files(SECOND), ["instead", "t-1.txt"]);
}

#[test]
fn an_update_of_the_bottom_layer_is_kept() {
    let github = FakeGithub::start();
    let scene = Scene::stacked(&github, 2);
    for (how, file) in [("rebase", "a"), ("merge", "b")] {
        github.commit_on("app", "main", file, "x\n");
        github.update_branch("app", 1, how);
        let updated = scene.tip(BOTTOM);
        scene.ws.orc("ship --yes").succeeds();
        assert!(scene.tip(BOTTOM) == updated && scene.holds(SECOND, &updated));
    }
    scene.lands(&["a", "b", "t-1.txt", "t-2.txt"]);
}

#[test]
fn following_a_new_base_takes_nothing_of_the_old_one_along() {
    let github = FakeGithub::start();
    let scene = Scene::finished(&github, 1);
    github
        .clone_at("app", "main")
        .git("push origin main:release");
    github.commit_on("app", "main", "unreleased", "x\n");
    scene.fetched();
    scene.worktree().git("rebase origin/main");
    scene.ws.orc("ship --yes").succeeds();
    github.retarget("app", 1, "release");
    scene
        .ws
        .orc("ship --yes --follow-base")
        .exits(3)
        .says("Write unreleased")
        .says("git rebase --onto");
    scene
        .worktree()
        .git("rebase --onto origin/release origin/main");
    scene.ws.orc("ship --yes --follow-base").succeeds();
    scene.ws.orc("land").succeeds();
    assert_eq!(scene.files("release"), ["t-1.txt"]);
}

#[test]
fn later_work_is_replayed_on_the_teammates_version_of_a_fix() {
    let github = FakeGithub::start();
    let scene = Scene::stacked(&github, 2);
    scene.ask_for("echo secret > key; echo fine > notes");
    scene.ws.orc("address --yes").succeeds();
    scene.worktree().commit("notes", "fine\nand more\n");
    scene.rewrite(BOTTOM, &["rm key", "commit --amend --no-edit"]);
    let cleaned = scene.tip(BOTTOM);

    let mut terminal = scene.ws.terminal("ship");
    terminal
        .expect("Replay the work")
        .send("y")
        .expect("these pull requests?")
        .send("y");
    terminal.wait().succeeds();
    assert!(scene.holds(BOTTOM, &cleaned));
    assert_eq!(scene.files(SECOND), ["notes", "t-1.txt", "t-2.txt"]);
    assert_eq!(
        scene.fetched().show(&scene.tip(SECOND), "notes"),
        "fine\nand more"
    );
}

#[test]
fn the_user_can_put_a_withdrawn_fix_back_on_purpose() {
    let github = FakeGithub::start();
    let scene = Scene::stacked(&github, 2);
    scene.ask_for("echo fix > fix");
    scene.ws.orc("address --yes").succeeds();
    scene.rewrite(BOTTOM, &["reset --hard HEAD~"]);
    scene.ws.orc("replay --keep").succeeds();
    scene.ws.orc("ship --yes").succeeds();
    assert_eq!(scene.files(BOTTOM), ["fix", "t-1.txt"]);
}

#[test]
fn a_commit_pushed_out_of_a_forks_branch_is_not_put_back() {
    let github = FakeGithub::start();
    let scene = Scene::finished(&github, 2);
    github.fork(&scene.ws, "app");
    scene
        .ws
        .config("repos.app.push_remote = 'fork'")
        .orc("ship --yes")
        .succeeds();
    scene
        .ws
        .repo_at(scene.ws.scratch().join("forker/app.git"))
        .git("update-ref refs/heads/feat/x feat/x~");
    scene
        .ws
        .orc("ship --yes --json")
        .exits(3)
        .error("withdrawn");
    scene.ws.orc("land --replay").exits(3).says("orc ship");
    scene.ws.orc("ship --yes").succeeds();
    scene.lands(&["t-1.txt"]);
}

#[test]
fn a_private_commit_of_the_local_base_is_published_only_by_name() {
    let (ws, github) = (Workspace::lone(), FakeGithub::start());
    github.host(&ws, "app");
    let private = ws.repo("app").commit("diary", "x");
    ws.orc("start feat/x").succeeds();
    ws.orc("task add Work --flow feat/x").succeeds();
    ws.orc("run --flow feat/x --ship").says("Write diary");
    ws.orc("ship --yes --json")
        .exits(3)
        .error("local_commits")
        .says(&private[..7])
        .says("--with-local-commits");
    assert_eq!(github.branches("app"), ["main"]);

    ws.orc("ship --yes --with-local-commits")
        .succeeds()
        .says("Write diary");
    ws.worktree("app", "feat/x").commit("more", "x");
    ws.orc("ship --yes").succeeds().omits("your local");
    assert!(
        ws.repo("app")
            .contains(&github.tip("app", "feat/x"), &private)
    );
}

#[test]
fn a_private_commit_that_the_flow_does_not_have_holds_nothing_up() {
    let github = FakeGithub::start();
    let scene = Scene::finished(&github, 1);
    scene.ws.repo("app").commit("diary", "x");
    scene.ws.orc("ship --yes").succeeds();
    assert_eq!(scene.files("feat/x"), ["t-1.txt"]);
}

#[test]
fn a_crash_between_the_pushes_of_a_stack_is_not_taken_for_a_teammates_push() {
    let github = FakeGithub::start();
    let scene = Scene::stacked(&github, 2);
    let theirs = github.commit_on("app", BOTTOM, "theirs", "x\n");
    scene.fetched();
    scene.worktree().git(&format!("merge --no-edit {theirs}"));
    scene.worktree().commit("t-1.txt", "Mine\n");
    for place in 1.. {
        let output = scene
            .ws
            .command("ship --yes")
            .env("ORC_CRASH_AT", place.to_string())
            .run();
        if output.code().is_some() {
            output.succeeds();
            assert!(place > 2, "orc was not killed after each push");
            break;
        }
    }
    assert!(scene.holds(BOTTOM, &theirs));
    assert_eq!(
        scene
            .fetched()
            .subjects(&format!("origin/{BOTTOM}..origin/{SECOND}")),
        ["Two"]
    );
    assert_eq!(scene.fetched().show(&scene.tip(SECOND), "t-1.txt"), "Mine");
}
