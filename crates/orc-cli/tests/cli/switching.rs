//! The user changes branch, commits or starts a rebase at the very moment when orc lands.

use std::os::unix::fs::PermissionsExt;

use orc_testkit::{Repo, Workspace};

use crate::fixtures::{one_task, tasks};

/// The git commands of orc's between which a landing on a checked-out branch can be interrupted.
const STEPS: [&str; 3] = [
    " status --porcelain ",
    " read-tree -m -u ",
    " update-ref --no-deref -m orc refs/heads/main ",
];

fn write_script(path: &std::path::Path, script: &str) {
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, format!("#!/bin/sh\n{script}\n")).unwrap();
    std::fs::set_permissions(path, std::fs::Permissions::from_mode(0o755)).unwrap();
}

/// Has the user run `script` in their checkout, just before the first git command of orc's there that contains `step`.
fn interleave(ws: &Workspace, step: &str, script: &str) {
    let (path, scratch, root) = (
        std::env::var("PATH").unwrap(),
        ws.scratch(),
        ws.root().display(),
    );
    let wrapper = format!(
        r#"PATH='{path}' SCRATCH='{}'
        case "$GIT_DIR $*" in '{root}/.git '*'{step}'*)
            if mkdir "$SCRATCH/interleaved" 2>/dev/null; then
                (unset GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE; cd '{root}'; {script}) >"$SCRATCH/user.log" 2>&1 </dev/null
            fi
        esac
        exec git "$@""#,
        scratch.display()
    );
    write_script(&scratch.join("bin/git"), &wrapper);
    ws.env("PATH", format!("{}:{path}", scratch.join("bin").display()));
}

/// One task that edits a file and adds another in a new folder, and a branch `side` with a commit of its own.
fn task_and_side_branch() -> (Workspace, Repo) {
    let ws = one_task();
    ws.worker("echo more >> README.md; mkdir new; echo new > new/file; ok");
    let app = ws.repo("app");
    app.git("branch side");
    app.commit_on("side", "theirs", "side");
    (ws, app)
}

#[track_caller]
fn assert_landed_on_main_alone(ws: &Workspace, app: &Repo, case: &str) {
    assert_eq!(
        (ws.state("t-1"), app.status()),
        ("closed/landed".into(), String::new()),
        "{case}"
    );
    assert!(app.has("main", "new/file"), "{case}");
    for branch in app.branches().into_iter().filter(|branch| branch != "main") {
        assert!(!app.has(&branch, "new/file"), "{case}");
    }
    assert_eq!(
        app.path().join("new").exists(),
        app.has("HEAD", "new/file"),
        "{case}"
    );
    assert!(!app.path().join(".git/index.lock").exists(), "{case}");
}

#[test]
fn a_switch_at_any_step_leaves_the_work_on_the_target_alone() {
    for command in [
        "git switch side",
        "git switch -c mine",
        "git switch --detach",
    ] {
        for step in STEPS {
            let (ws, app) = task_and_side_branch();
            interleave(&ws, step, command);
            ws.orc("run").succeeds();
            assert!(ws.raised("interleaved"));
            assert_landed_on_main_alone(&ws, &app, &format!("`{command}` before{step}"));
        }
    }
}

#[test]
fn a_switch_to_the_target_stages_no_reverse_change() {
    let (ws, app) = task_and_side_branch();
    app.git("switch side");
    interleave(&ws, STEPS[2], "git switch main");
    ws.orc("run").succeeds();
    assert!(ws.raised("interleaved"));
    assert_landed_on_main_alone(&ws, &app, "");
}

#[test]
fn a_commit_that_gets_in_first_is_built_on() {
    let (ws, app) = task_and_side_branch();
    // This is the last step of a `git commit`, which by then has released the index.
    interleave(
        &ws,
        STEPS[2],
        "git update-ref HEAD $(git commit-tree -p HEAD -m Mine HEAD^{tree})",
    );
    ws.orc("run").succeeds();
    assert_eq!(app.subjects("main")[..2], ["Task 1", "Mine"]);
    assert_landed_on_main_alone(&ws, &app, "");
}

#[test]
fn a_bisection_that_starts_during_the_move_makes_the_task_wait() {
    let (ws, app) = task_and_side_branch();
    let before = app.tip("main");
    interleave(&ws, STEPS[2], "git bisect start");
    ws.orc("run").exits(3);
    assert_eq!(
        (ws.state("t-1"), app.tip("main"), app.status()),
        ("queued/checkout".into(), before, String::new())
    );

    app.git("bisect reset");
    ws.orc("run").succeeds();
    assert_landed_on_main_alone(&ws, &app, "");
}

#[test]
fn a_rebase_that_starts_during_the_move_makes_the_task_wait() {
    let (ws, app) = task_and_side_branch();
    let before = app.commit("mine", "mine");
    // The rebase stays in its editor, where it has noted the old tip and has not yet touched the index.
    let editor = r#"touch "$SCRATCH/editing"; while test -d "$SCRATCH" && ! test -e "$SCRATCH/go"; do sleep 0.02; done"#;
    write_script(&ws.scratch().join("editor"), editor);
    let rebase = r#"(GIT_SEQUENCE_EDITOR="$SCRATCH/editor" git rebase -i side; touch "$SCRATCH/rebased") &
        until test -e "$SCRATCH/editing" || test -e "$SCRATCH/rebased"; do sleep 0.02; done"#;
    interleave(&ws, STEPS[1], rebase);
    ws.orc("run").exits(3);
    assert_eq!(
        (ws.state("t-1"), app.tip("main"), app.status()),
        ("queued/checkout".into(), before, String::new())
    );

    ws.raise("go");
    orc_testkit::wait_until("the rebase has ended", || ws.raised("rebased"));
    ws.orc("run").succeeds();
    assert_eq!(
        app.subjects("main")[..3],
        ["Task 1", "Write mine", "Write theirs"]
    );
    assert_landed_on_main_alone(&ws, &app, "");
}

#[test]
fn tasks_land_on_the_target_while_the_user_switches_without_pause() {
    let ws = tasks(12);
    let app = ws.repo("app");
    app.git("branch side");
    let side = app.commit_on("side", "theirs", "side");
    let script = r#"while test -d "$SCRATCH" && ! test -e "$SCRATCH/stop"; do
        git switch -q side; git switch -q main; git switch -q --detach; git switch -q main
    done 2>/dev/null; true"#;
    let switching = ws.program("sh", "-c").arg(script).spawn();

    let first = ws.orc("run --workers 1");
    ws.raise("stop");
    switching.wait().succeeds();

    assert_eq!(
        (app.tip("side"), app.status()),
        (side, String::new()),
        "{first}"
    );
    // On a busy machine orc may have found the index locked for too long, and then a task has waited.
    ws.orc("run").succeeds();
    assert!((1..=12).all(|number| app.has("main", &format!("t-{number}.txt"))));
}

#[test]
fn a_lock_in_a_checkout_of_another_branch_holds_nothing_up() {
    let (ws, app) = task_and_side_branch();
    app.git("switch side");
    ws.write(".git/index.lock", "theirs").orc("run").succeeds();
    assert_eq!(
        (ws.read(".git/index.lock"), app.has("main", "new/file")),
        ("theirs".into(), true)
    );
}

#[test]
fn a_file_that_was_only_touched_is_updated() {
    let (ws, app) = task_and_side_branch();
    ws.program("touch", "-t 200001010000 README.md")
        .run()
        .succeeds();
    ws.orc("run").succeeds();
    assert_landed_on_main_alone(&ws, &app, "");
}

#[test]
fn an_ignored_file_in_a_folder_that_becomes_a_file_is_kept() {
    let ws = one_task();
    let app = ws.repo("app");
    app.commit(".gitignore", "*.log\n");
    app.commit("notes/old", "old");
    app.write("notes/mine.log", "mine");
    ws.worker("rm -r notes; echo file > notes; ok")
        .orc("run")
        .exits(3)
        .says("notes/mine.log");
    assert_eq!(app.read("notes/mine.log"), "mine");
}
