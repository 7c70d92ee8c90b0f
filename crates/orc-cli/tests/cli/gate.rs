//! Landing a task while the target and the user's checkout keep changing.

use crate::fixtures::{assert_mentions, explanation, one_task, tasks, text};

#[test]
fn the_tree_that_lands_is_one_that_was_checked() {
    let ws = one_task();
    let app = ws.repo("app");
    ws.checks([r#"echo $(LC_ALL=C ls) >> "$SCRATCH/checked""#])
        .worker("raise started; await go; touch feature; ok");
    let mut run = ws.spawn("run");
    run.until("the worker starts", || ws.raised("started"));
    let meanwhile = app.commit("meanwhile", "");
    ws.raise("go");

    run.wait().succeeds();

    assert_eq!(app.tip("main~"), meanwhile);
    assert_eq!(app.files("main"), ["README.md", "feature", "meanwhile"]);
    assert_mentions(&ws.evidence("checked"), &["README.md feature meanwhile"]);
}

#[test]
fn a_conflict_blocks_the_task_and_keeps_its_work() {
    let ws = one_task();
    let app = ws.repo("app");
    ws.config("gate.on_conflict = 'block'")
        .worker("raise started; await go; echo worker > README.md; ok");
    let mut run = ws.spawn("run");
    run.until("the worker starts", || ws.raised("started"));
    let users = app.commit("README.md", "user");
    ws.raise("go");

    run.wait().exits(3);

    assert_eq!(ws.state("t-1"), "blocked/conflict");
    assert_mentions(&explanation(&ws, "t-1"), &["README.md"]);
    assert_eq!((app.tip("main"), app.status()), (users, String::new()));
    let restored = ws.orc("restore t-1 --json").succeeds().json();
    assert_eq!(app.show(text(&restored["branch"]), "README.md"), "worker");
}

#[test]
fn no_hook_runs_in_the_users_checkout() {
    let ws = one_task();
    for hook in [
        "post-merge",
        "post-checkout",
        "post-index-change",
        "reference-transaction",
    ] {
        let path = format!(".git/hooks/{hook}");
        let script = format!(
            "#!/bin/sh\ntest ! . -ef '{}' || touch \"$SCRATCH/hooked\"\n",
            ws.root().display()
        );
        ws.write(&path, &script)
            .program("chmod", "+x")
            .arg(path)
            .run()
            .succeeds();
    }
    ws.orc("run").succeeds();
    assert!(!ws.raised("hooked"));
}

#[test]
fn branch_index_and_files_move_together_and_unrelated_edits_stay() {
    let ws = one_task();
    let app = ws.repo("app");
    app.write("README.md", "unstaged");
    app.write("staged", "staged");
    app.git("add staged");
    app.write("untracked", "untracked");
    let edits = app.status();

    ws.orc("run").succeeds();

    assert_eq!(app.files("main"), ["README.md", "t-1.txt"]);
    assert_eq!(
        [app.read("t-1.txt"), app.read("README.md")],
        ["Task 1", "unstaged"]
    );
    assert_eq!(app.status(), edits);
}

#[test]
fn a_clashing_edit_makes_the_landing_wait() {
    for (path, out_of_the_way) in [
        ("README.md", "restore README.md"),
        ("untracked", "clean -f untracked"),
    ] {
        let ws = one_task();
        let app = ws.repo("app");
        let before = app.tip("main");
        app.write(path, "user");

        ws.worker(&format!("echo worker > {path}; ok"))
            .orc("run")
            .exits(3)
            .says(path);
        assert_eq!(ws.state("t-1"), "queued/checkout");
        assert_eq!((app.tip("main"), app.read(path)), (before, "user".into()));

        app.git(out_of_the_way);
        ws.orc("run").succeeds();
        assert_eq!([app.read(path), app.status()], ["worker", ""]);
        assert_eq!(ws.attempts(), ["t-1#1"]);
    }
}

#[test]
fn a_target_in_another_worktree_moves_with_the_files_there() {
    let ws = one_task();
    let app = ws.repo("app");
    app.git("switch -c mine");
    let elsewhere = app.add_worktree("main");

    ws.orc("run").succeeds();

    assert_eq!(
        [elsewhere.read("t-1.txt"), elsewhere.status()],
        ["Task 1", ""]
    );
    assert_eq!(
        [app.git("branch --show-current"), app.status()],
        ["mine", ""]
    );
    assert!(!app.has("mine", "t-1.txt"));
}

#[test]
fn a_target_that_is_not_checked_out_moves_alone() {
    let ws = one_task();
    let app = ws.repo("app");
    app.git("switch -c mine");
    app.write("t-1.txt", "user");
    ws.orc("run").succeeds();
    assert_eq!(
        [app.show("main", "t-1.txt"), app.read("t-1.txt")],
        ["Task 1", "user"]
    );
}

#[test]
fn of_two_changes_that_fail_together_one_lands_and_one_goes_back() {
    let ws = tasks(2);
    ws.checks(["test ! -e t-1.port || test ! -e t-2.port || { cat *.port; exit 1; }"]).worker(
        "if [ $ORC_ATTEMPT = 1 ]; then echo 'port 80 is taken' > $ORC_TASK.port; raise $ORC_TASK; await t-1; await t-2
         else mv $ORC_TASK.port fixed; fi; ok",
    );

    ws.orc("run --workers 2").succeeds();

    let attempts = ws.attempts();
    assert_eq!(attempts.len(), 3, "{attempts:?}");
    assert_mentions(
        &ws.prompt(attempts[2].trim_end_matches("#2")),
        &["port 80 is taken"],
    );
    let app = ws.repo("app");
    assert!(app.has("main", "fixed"));
    for commit in app
        .git("log --walk-reflogs --format=%H main")
        .lines()
        .chain(app.git("rev-list main").lines())
    {
        assert!(
            !(app.has(commit, "t-1.port") && app.has(commit, "t-2.port")),
            "main was red at {commit}"
        );
    }
}
