//! What differs between the oldest git that orc supports and the newest: hooks in the configuration, and reftable.

use std::env::{join_paths, split_paths, var_os};
use std::fs;

use orc_testkit::Workspace;

use crate::programs::installed;

/// A lone repo, with the pinned git of `version` on the `PATH` of this workspace alone.
fn lone_repo(version: &str, init_flags: &str) -> Workspace {
    let ws = Workspace::empty();
    let git = installed(&format!("git-{version}")).canonicalize().unwrap();
    fs::create_dir(ws.scratch().join("bin")).unwrap();
    std::os::unix::fs::symlink(git, ws.scratch().join("bin/git")).unwrap();
    let inherited = var_os("PATH").unwrap_or_default();
    ws.env(
        "PATH",
        join_paths(
            [ws.scratch().join("bin")]
                .into_iter()
                .chain(split_paths(&inherited)),
        )
        .unwrap(),
    );
    let app = ws.repo_at(".");
    assert!(app.git("version").contains(version));
    app.git(&format!("init {init_flags}"));
    app.write(".git/info/exclude", "/orc.toml\n");
    app.commit("README.md", "# app\n");
    ws.config("");
    ws
}

#[test]
#[ignore = "needs .ci/install-programs"]
fn hooks_in_the_configuration_do_not_run_in_orcs_own_commands() {
    for version in ["2.54", "2.56"] {
        let ws = lone_repo(version, "");
        let app = ws.repo_at(".");
        let origin = app.add_origin();
        // The remote shares this home folder, and a push rightly runs the hooks of the remote's own git.
        origin.git("config hook.mine.enabled false");
        let command = format!("'echo >> {}/ran; true'", ws.scratch().display());
        for (scope, name) in [("--global", "mine"), ("--local", "a=b")] {
            app.git(&format!("config {scope} hook.{name}.command {command}"));
            for event in [
                "reference-transaction",
                "post-index-change",
                "post-checkout",
                "post-merge",
            ] {
                app.git(&format!("config {scope} --add hook.{name}.event {event}"));
            }
        }
        for args in [
            "start feat",
            "task add Work --flow feat",
            "run",
            "land feat --push --yes",
            "cleanup feat",
        ] {
            ws.orc(args).succeeds();
            assert!(
                !ws.raised("ran"),
                "git {version} ran a hook for `orc {args}`"
            );
        }
        app.git("branch by-hand");
        assert!(ws.raised("ran"));
    }
}

#[test]
#[ignore = "needs .ci/install-programs"]
fn every_version_merges_under_the_attributes_of_the_target() {
    for version in ["2.38", "2.56"] {
        let ws = lone_repo(version, "");
        let app = ws.repo_at(".");
        app.git("branch side");
        app.commit("docs/log", "start\n");
        app.commit(".gitattributes", "log merge=union\n");
        app.git("switch side");
        ws.worker(r#"echo "$ORC_TASK" >> docs/log; raise "$ORC_TASK"; await t-1; await t-2; ok"#);
        ws.config("repo.base = 'main'\ngate.on_conflict = 'block'\nrun.workers = 2");
        for args in ["task add One", "task add Two", "run"] {
            ws.orc(args).succeeds();
        }
        assert_eq!(app.show("main", "docs/log").lines().count(), 3);
        app.git("fsck --strict");
    }
}

#[test]
#[ignore = "needs .ci/install-programs"]
fn with_reftable_a_worktree_is_registered_again_on_its_branch() {
    let ws = lone_repo("2.56", "--ref-format=reftable");
    ws.orc("start feat").succeeds();
    let worktree = ws.worktree("myapp", "feat");
    worktree.write("draft.txt", "precious");
    fs::remove_dir_all(ws.root().join(".git/worktrees")).unwrap();

    ws.orc("cleanup feat")
        .exits(3)
        .says("draft.txt")
        .omits("README.md");
    assert_eq!(worktree.git("branch --show-current"), "feat");
    ws.orc("cleanup feat --force").succeeds();
    assert_eq!(
        ws.repo_at(".")
            .git("show --format= --name-only --glob=refs/orc/saved"),
        "draft.txt"
    );
}

#[test]
#[ignore = "needs .ci/install-programs"]
fn with_reftable_a_landing_waits_for_an_unfinished_cherry_pick() {
    let ws = lone_repo("2.56", "--ref-format=reftable");
    let app = ws.repo_at(".");
    app.git("branch side");
    app.commit_on("side", "README.md", "theirs");
    app.commit("README.md", "mine");
    app.try_git("cherry-pick side").fails();
    app.git("checkout HEAD -- README.md");
    ws.orc("task add Work").succeeds();
    ws.orc("run").exits(3).says("unfinished");

    app.git("cherry-pick --abort");
    ws.orc("run").succeeds();
    assert_eq!(app.read("t-1.txt"), "Work");
}

#[test]
#[ignore = "needs .ci/install-programs"]
fn with_reftable_the_lock_of_a_killed_run_is_cleared() {
    let ws = lone_repo("2.56", "--ref-format=reftable");
    let (wrapper, lock) = (
        ws.scratch().join("bin/git"),
        ws.root().join(".git/reftable/tables.list.lock"),
    );
    let git = wrapper.canonicalize().unwrap();
    let script = format!(
        "#!/bin/sh\ncase \"$*\" in *update-ref*) if mkdir '{}/killed' 2>/dev/null; then : > '{}'; kill -9 $PPID $$; fi;; esac\n\
         exec '{}' \"$@\"\n",
        ws.scratch().display(),
        lock.display(),
        git.display()
    );
    fs::remove_file(&wrapper).unwrap();
    fs::write(&wrapper, script).unwrap();
    ws.program("chmod", "+x").arg(&wrapper).run().succeeds();
    ws.orc("task add Work").succeeds();
    assert_eq!(ws.orc("run").code(), None);
    ws.orc("doctor").says("tables.list.lock");

    ws.orc("run").succeeds();
    assert!(!lock.exists() && ws.repo_at(".").has("main", "t-1.txt"));
}
