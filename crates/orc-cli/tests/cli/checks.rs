//! orc runs the checks itself, from the user's settings, on a clean tree.

use crate::fixtures::{NOT_BROKEN, assert_mentions, explanation, one_task, tasks, two_repos};

#[test]
fn every_check_must_pass() {
    let ws = one_task();
    ws.config("run.attempts = 1")
        .checks(["true", NOT_BROKEN, "true"])
        .worker("touch broken; ok");
    ws.orc("run").exits(3);
    assert_eq!(ws.state("t-1"), "blocked/checks");
}

#[test]
fn a_repo_may_have_checks_of_its_own() {
    let ws = two_repos();
    ws.checks([r#"cat README.md >> "$SCRATCH/default""#]);
    ws.config(r#"repos.ui.checks = ['cat README.md >> "$SCRATCH/own"']"#);
    ws.orc("task add Endpoint --repo api").succeeds();
    ws.orc("task add Form --repo ui").succeeds();
    ws.orc("run --all-repos").succeeds();
    assert!(ws.evidence("default").lines().all(|line| line == "# api"));
    assert!(ws.evidence("own").lines().all(|line| line == "# ui"));
}

#[test]
fn what_a_worker_left_ignored_cannot_make_a_check_pass() {
    let ws = one_task();
    ws.repo("app").commit(".gitignore", "out/\ntarget/\n");
    ws.config("run.attempts = 1")
        .checks(["test ! -e feature || test -e out/built || test -e target/built"]);
    ws.worker("mkdir -p out target; touch feature out/built target/built; ok")
        .orc("run")
        .exits(3);
    assert_eq!(ws.state("t-1"), "blocked/checks");
}

#[test]
fn only_cache_paths_outlast_a_check() {
    let ws = tasks(2);
    let app = ws.repo("app");
    app.commit(".gitignore", "out/\nwarm/\n");
    ws.orc("task depend t-2 --on t-1").succeeds();
    ws.config("repo.cache = ['warm']").checks([
        r#"for file in out/built warm/built litter; do test ! -e $file || echo $file >> "$SCRATCH/found"; done
           mkdir -p out warm; touch out/built warm/built litter"#,
    ]);

    ws.orc("run --workers 1").succeeds();

    let found = ws.evidence("found");
    assert!(found.lines().all(|file| file == "warm/built"), "{found}");
    assert_eq!(
        app.files("main"),
        [".gitignore", "README.md", "t-1.txt", "t-2.txt"]
    );
}

#[test]
fn a_workers_cache_is_warm_for_the_next_worker() {
    let ws = tasks(2);
    ws.repo("app").commit(".gitignore", "target/\n");
    ws.orc("task depend t-2 --on t-1").succeeds();
    ws.worker("mkdir -p target; echo $ORC_TASK >> target/users; cp target/users users; ok");
    ws.orc("run --workers 1").succeeds();
    assert_eq!(ws.read("users"), "t-1\nt-2");
}

#[test]
fn a_workers_edit_of_the_settings_changes_no_check() {
    let ws = one_task();
    ws.config("run.attempts = 1").checks([NOT_BROKEN]);
    ws.worker(r#"printf '[repo]\nchecks = ["true"]\n' > orc.toml; git add --force orc.toml; touch broken; ok"#);
    ws.orc("run").exits(3);
    assert_eq!(ws.state("t-1"), "blocked/checks");
}

#[test]
fn setup_prepares_the_trees_of_workers_and_of_checks() {
    let ws = one_task();
    ws.repo("app").commit(".gitignore", "node_modules/\n");
    ws.config("repo.setup = 'mkdir -p node_modules; echo installed > node_modules/dep'");
    ws.checks(["test -e node_modules/dep"])
        .worker("cp node_modules/dep feature; ok")
        .orc("run")
        .succeeds();
    assert_eq!(ws.repo("app").show("main", "feature"), "installed");
}

#[test]
fn setup_runs_again_only_when_a_lock_file_changes() {
    let ws = tasks(3);
    let app = ws.repo("app");
    app.commit(".gitignore", "node_modules/\n");
    app.commit("package-lock.json", "one\n");
    ws.config(
        "repo.setup = 'mkdir -p node_modules; cat package-lock.json >> node_modules/installs'",
    );
    ws.worker("cp node_modules/installs $ORC_TASK.txt; ok");

    ws.orc("run t-1").succeeds();
    ws.orc("run t-2").succeeds();
    app.commit("package-lock.json", "two\n");
    ws.orc("run t-3").succeeds();

    assert_eq!(
        ["t-1.txt", "t-2.txt", "t-3.txt"].map(|file| ws.read(file)),
        ["one", "one", "one\ntwo"]
    );
}

#[test]
fn a_failing_setup_blocks_the_task_before_any_worker() {
    let ws = one_task();
    ws.config("repo.setup = 'echo no such package | tr a-z A-Z; exit 1'")
        .orc("run")
        .exits(3);
    assert_eq!(ws.state("t-1"), "blocked/setup");
    assert_mentions(&explanation(&ws, "t-1"), &["NO SUCH PACKAGE"]);
    assert!(ws.attempts().is_empty());
}

#[test]
fn a_red_target_is_not_blamed_on_the_task() {
    let ws = one_task();
    let app = ws.repo("app");
    let red = app.commit("broken", "already failing");

    ws.checks([NOT_BROKEN]).orc("run").exits(3).says("main");
    ws.orc("run").exits(3);
    assert_eq!(ws.state("t-1"), "blocked/target");
    assert_eq!(app.tip("main"), red);

    app.git("revert --no-edit HEAD");
    ws.orc("run").succeeds();
    assert_eq!(app.files("main"), ["README.md", "t-1.txt"]);
    assert_eq!(ws.attempts(), ["t-1#1"]);
}

#[test]
fn a_task_may_fix_a_red_target() {
    let ws = one_task();
    ws.repo("app").commit("broken", "already failing");
    ws.checks([NOT_BROKEN])
        .worker("rm broken; ok")
        .orc("run")
        .succeeds();
    assert_eq!(ws.repo("app").files("main"), ["README.md"]);
}

#[test]
fn a_check_that_fixes_the_tree_has_not_passed_it() {
    let ws = crate::fixtures::one_task();
    ws.checks([
        "sed -i.bak s/broken/fine/ README.md",
        "! grep broken README.md",
    ])
    .worker("echo broken > README.md; ok");
    ws.orc("run").exits(3).says("it changed `README.md`");
    assert_eq!(ws.repo("app").show("main", "README.md"), "# app");

    ws.config("repo.volatile = ['README.md']")
        .orc("task retry t-1")
        .succeeds();
    ws.orc("run").succeeds();
}

#[test]
fn what_setup_writes_is_the_workers_only_if_it_changes_it_too() {
    let ws = crate::fixtures::tasks(2);
    ws.config("repo.setup = 'echo more >> README.md; echo made | tee lock > litter'");
    ws.worker(r#"test "$ORC_TASK" = t-1 || echo mine > lock; ok"#)
        .orc("run")
        .exits(3);
    assert_eq!(ws.state("t-1"), "blocked/no_change");
    assert_eq!(
        ws.orc("diff t-2 --json").json()["files"],
        serde_json::json!(["lock"])
    );
    assert_eq!(ws.repo("app").show("main", "lock"), "mine");
}

#[test]
fn a_worker_that_changes_nothing_after_a_flaky_failure_gets_a_new_run() {
    let ws = crate::fixtures::one_task();
    ws.checks([r#"test ! -e t-1.txt || ! mkdir "$SCRATCH/failed""#])
        .orc("run")
        .succeeds();
    assert_eq!(ws.attempts(), ["t-1#1", "t-1#2"]);
}
