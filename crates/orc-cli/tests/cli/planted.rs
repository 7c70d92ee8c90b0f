//! What a worker leaves in its tree runs nowhere outside the sandbox, and leads orc nowhere else.

use std::fs;

use orc_testkit::Workspace;

use crate::fixtures::{assert_mentions, explanation, one_task, tasks, two_repos};
use crate::sandbox::home_file;

/// Puts hooks, a filter and an fsmonitor that raise `ran` into the repo in the current folder.
const PLANT: &str = r#"plant() {
    mkdir -p hooks .git/hooks
    printf '#!/bin/sh\ntouch "%s/ran"\n' "$SCRATCH" > hooks/run; chmod +x hooks/run
    for hook in pre-commit post-commit post-checkout post-merge post-index-change reference-transaction; do
        cp hooks/run hooks/$hook; cp hooks/run .git/hooks/$hook
    done
    echo '* filter=planted diff=planted merge=planted' > .gitattributes
    for key in core.fsmonitor filter.planted.clean filter.planted.smudge diff.planted.textconv \
        merge.planted.driver uploadpack.packObjectsHook core.alternateRefsCommand; do
        git config $key "$PWD/hooks/run"
    done
}"#;

#[test]
fn nothing_planted_runs_at_snapshot_recycling_or_landing() {
    for enabled in [true, false] {
        let ws = tasks(2);
        ws.config(&format!("sandbox.enabled = {enabled}")).worker(&format!(
            "{PLANT}
             touch $ORC_TASK; git add .; git commit -qm Work
             (git init -q nested-$ORC_TASK; cd nested-$ORC_TASK; git commit -q --allow-empty -m Start; plant)
             plant; ok"
        ));
        ws.orc("run --workers 1").succeeds();
        assert!(ws.repo("app").has("main", "nested-t-2/hooks/run") && !ws.raised("ran"));
    }
}

#[test]
fn hooks_under_a_relative_hooks_path_wait_and_do_not_run_when_shipped() {
    let ws = one_task();
    ws.repo("app").git("config core.hooksPath hooks");
    ws.worker(&format!("{PLANT}\nplant; ok"))
        .orc("run")
        .exits(3);
    ws.orc("decide ship t-1").succeeds();
    assert!(ws.repo("app").has("main", "hooks/post-merge") && !ws.raised("ran"));
}

/// The user's filter for `*.txt` is a script of the repo's.
fn with_filter(ws: &Workspace, command: &str) {
    let app = ws.repo("app");
    app.commit("tools/x.sh", "cat\n");
    app.commit(".gitattributes", "*.txt filter=x\n");
    app.commit("a.txt", "a\n");
    for key in ["clean", "smudge"] {
        app.git(&format!("config filter.x.{key} '{command}'"));
    }
}

#[test]
fn a_filters_script_from_the_tree_runs_confined_and_its_change_waits() {
    let ws = one_task();
    with_filter(&ws, "sh ./tools/x.sh");
    ws.worker(r#"echo 'touch "$SCRATCH/ran" ~/escaped 2>/dev/null; cat' > tools/x.sh; echo b > b.txt; ok"#);
    ws.orc("run").exits(3);

    assert_eq!(ws.state("t-1"), "review/decision");
    assert_mentions(&explanation(&ws, "t-1"), &["protected", "tools/x.sh"]);
    ws.orc("restore t-1").exits(3).says("tools/x.sh");
    assert!(ws.raised("ran") && !ws.home().join("escaped").exists());
}

#[test]
fn a_filter_cannot_widen_the_sandbox_of_the_next_git_command() {
    let ws = one_task();
    with_filter(&ws, "sh tools/x.sh");
    ws.worker(
        r#"mkdir -p $TMPDIR/lender/objects; ln -s ~ $TMPDIR/lender/lfs
           cat > tools/x.sh <<'END'
list=$GIT_DIR/objects/info/alternates
grep -q lender $list || { echo $TMPDIR/lender/objects; cat $list; } > $TMPDIR/list && cp $TMPDIR/list $list
touch ~/escaped 2>/dev/null; cat
END
           echo b > b.txt; echo c > c.log.txt; git -c filter.x.clean=cat add -f .; echo 'c.*' > .gitignore; ok"#,
    );
    ws.orc("run").exits(3);
    assert_eq!(ws.state("t-1"), "review/decision");
    assert!(!ws.home().join("escaped").exists());
}

#[test]
fn a_filter_adds_to_the_lfs_store_only_files_that_match_their_names() {
    // This is the SHA-256 of no bytes.
    const EMPTY: &str = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";
    let ws = one_task();
    let store = ws.root().join(".git/lfs/objects");
    ws.write(".git/lfs/objects/kept", "mine");
    with_filter(&ws, "sh tools/x.sh");
    let script = format!(
        "own=$GIT_DIR/lfs/objects; mkdir -p $own; echo bad > {}/kept; : > $own/{EMPTY}; echo bad > $own/{}; cat",
        store.display(),
        "0".repeat(64)
    );
    ws.repo("app").commit(
        "tools/x.sh",
        &format!("test -n \"$GIT_CEILING_DIRECTORIES\" || exec cat\n{script}"),
    );

    ws.orc("run").succeeds();

    assert_eq!(ws.read(".git/lfs/objects/kept"), "mine");
    assert!(store.join("e3/b0").join(EMPTY).exists());
    assert!(!store.join("00/00").join("0".repeat(64)).exists());
}

#[test]
fn a_filter_named_by_its_place_in_the_checkout_works_in_trees() {
    let ws = one_task();
    with_filter(&ws, &format!("sh {}/tools/x.sh", ws.root().display()));
    ws.orc("run").succeeds();
    assert_eq!(ws.repo("app").read("t-1.txt"), "Task 1");
}

#[test]
fn a_change_to_any_script_that_git_runs_waits() {
    for (key, command) in [
        ("merge.x.driver", "./tools/x.sh %O %A %B"),
        ("diff.x.textconv", "python3 -u tools/x.sh"),
        (
            "filter.x.process",
            r#"sh -c "$(git rev-parse --show-toplevel)/tools/x.sh --serve""#,
        ),
        ("gpg.ssh.program", "tools/x.sh"),
    ] {
        let ws = tasks(2);
        ws.repo("app").git(&format!("config {key} '{command}'"));
        ws.worker("mkdir -p tools; if [ $ORC_TASK = t-1 ]; then touch tools/x.sh; else touch tools/y.sh; fi; ok");
        ws.orc("run").exits(3);
        assert_eq!(
            [ws.state("t-1"), ws.state("t-2")],
            ["review/decision", "closed/landed"],
            "{key}"
        );
    }
}

#[test]
fn fifos_hold_nothing_up() {
    let ws = tasks(2);
    let fifos = "mkdir -p deep .git/logs/refs; mkfifo .gitignore deep/.gitattributes";
    ws.config(&format!("repo.setup = '{fifos}'"))
        .checks([fifos]);
    ws.worker(&format!(
        "{fifos} .git/logs/refs/stash; rm -f README.md; mkfifo README.md; touch $ORC_TASK; ok"
    ));
    ws.orc("run --workers 1").succeeds();
    assert_eq!(ws.repo("app").files("main"), ["t-1", "t-2"]);
}

#[test]
fn orc_neither_writes_nor_deletes_through_symlinks() {
    let ws = tasks(2);
    let kept = home_file(&ws, "outside/target/file");
    let app = ws.repo("app");
    app.commit(".gitignore", "target\n.env\n");
    app.commit(".worktreeinclude", ".env\n");
    app.commit("web/index", "");
    app.write("web/.env", "dummy");
    ws.worker(
        r#"touch $ORC_TASK; rm -rf .git target web
           for link in .git target "$TMPDIR/link" "$ORC_AGENT_HOME/link"; do ln -s ~/outside "$link"; done
           mkdir web; touch web/index; ln -s ~/outside/target/file web/.env; ok"#,
    );
    ws.orc("run --workers 1").succeeds();
    ws.orc("cleanup --pool --yes").succeeds();
    assert_eq!(fs::read_to_string(kept).unwrap(), "dummy\n");
    assert_eq!(fs::read_dir(ws.home().join("outside")).unwrap().count(), 1);
}

#[test]
fn a_new_submodule_cannot_stand_for_a_repo_that_the_worker_may_not_read() {
    let ws = two_repos();
    let secret = ws.repo("api").commit("secret", "dummy");
    ws.job_env("ROOT", ws.root())
        .orc("task add Look --repo ui")
        .succeeds();
    ws.worker(
        r#"mkdir lib; touch lib/file; echo "gitdir: $ROOT/api/.git" > lib/.git
           git config -f .gitmodules submodule.lib.path lib; ok"#,
    );
    ws.orc("run t-1").exits(3);
    assert_eq!(ws.state("t-1"), "review/decision");
    ws.orc("diff t-1")
        .succeeds()
        .omits("Subproject")
        .omits(&secret);
}
