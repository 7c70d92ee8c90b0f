//! A patch set holds everything that the worker left.

use serde_json::json;

use crate::fixtures::{one_task, tasks};

#[test]
fn every_kind_of_change_lands() {
    let ws = one_task();
    let app = ws.repo("app");
    app.commit(".gitignore", "*.log\n");
    app.commit("deleted", "old");
    ws.worker(
        "echo new > committed; git add committed; git commit -m Some
         echo new > staged; git add staged
         echo unstaged > README.md
         mkdir deep; echo new > 'deep/un tracked é'
         echo new > forced.log; git add --force forced.log
         echo new > ignored.log
         rm deleted; ok",
    );

    ws.orc("run").succeeds();

    let files = [
        ".gitignore",
        "README.md",
        "committed",
        "deep/un tracked é",
        "forced.log",
        "staged",
    ];
    assert_eq!(app.files("main"), files);
    assert_eq!(app.show("main", "README.md"), "unstaged");
}

#[test]
fn modes_links_and_binary_files_land_as_they_are() {
    let ws = one_task();
    ws.worker(r"printf '\000\377' > program; chmod +x program; ln -s README.md link; ok")
        .orc("run")
        .succeeds();
    assert_eq!(
        ws.repo("app")
            .git("ls-tree --format=%(objectmode) main link program"),
        "120000\n100755"
    );
    assert_eq!(std::fs::read(ws.root().join("program")).unwrap(), [0, 255]);
}

#[test]
fn the_files_of_a_nested_repo_land_as_files() {
    let ws = one_task();
    ws.worker(
        "for dir in bare-start with-commit; do git init $dir; echo new > $dir/file; done
         git -C with-commit add file; git -C with-commit commit -m Inner; ok",
    );
    ws.orc("run").succeeds();
    assert_eq!(
        ws.repo("app").files("main"),
        ["README.md", "bare-start/file", "with-commit/file"]
    );
}

#[test]
fn work_on_another_branch_of_the_tree_lands() {
    let ws = one_task();
    ws.worker("git switch -c mine; echo work > feature; git add .; git commit -m Work; ok")
        .orc("run")
        .succeeds();
    assert_eq!(ws.repo("app").show("main", "feature"), "work");
}

#[test]
fn uncommitted_edits_are_the_patch_set() {
    let ws = one_task();
    ws.worker("echo edited > README.md; echo new > untracked; ok")
        .orc("run")
        .succeeds();
    assert_eq!(
        ws.orc("diff t-1 --json").succeeds().json()["files"],
        json!(["README.md", "untracked"])
    );
    assert_eq!(ws.repo("app").show("main", "README.md"), "edited");
}

#[test]
fn a_stale_index_lock_loses_no_edit() {
    let ws = one_task();
    ws.worker(
        r#"echo edited > README.md; echo new > untracked
           touch "$(git rev-parse --git-path index.lock)"
           git commit -am Work || ok"#,
    );
    ws.orc("run").succeeds();
    assert_eq!(
        [ws.read("README.md"), ws.read("untracked")],
        ["edited", "new"]
    );

    ws.orc("task add Next").succeeds();
    ws.worker("echo again > README.md; git commit -am Work; ok")
        .orc("run")
        .succeeds();
    assert_eq!(ws.read("README.md"), "again");
}

#[test]
fn each_worker_pops_its_own_stash() {
    let ws = tasks(2);
    let app = ws.repo("app");
    app.write("README.md", "the user's");
    app.git("stash");
    let users = app.tip("stash");
    // With one stack for both, t-1 would pop what t-2 pushed after it.
    ws.worker(
        r#"echo work > $ORC_TASK.txt
           if [ $ORC_TASK = t-1 ]; then git stash -u; raise first; await second; git stash pop; raise popped
           else await first; git stash -u; raise second; await popped; git stash pop; fi
           ls t-* > "$SCRATCH/$ORC_TASK.has"; ok"#,
    );

    ws.orc("run --workers 2").succeeds();

    assert_eq!(
        [ws.evidence("t-1.has"), ws.evidence("t-2.has")],
        ["t-1.txt", "t-2.txt"]
    );
    assert_eq!(app.git("stash list --format=%H"), users);
}
