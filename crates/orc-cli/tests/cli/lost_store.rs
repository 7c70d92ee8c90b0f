//! Saved work is found from git alone when the store has been deleted or damaged.

use std::fs;
use std::path::PathBuf;

use orc_testkit::Workspace;

use crate::fixtures::{each, one_task, text, two_repos};

/// A lone repo whose one task has failed after it wrote `draft.txt`.
fn with_saved_work() -> (Workspace, PathBuf) {
    let ws = one_task();
    ws.worker("echo precious > draft.txt; error");
    ws.orc("run").exits(3);
    let store = ws.root().join(".git/orc/orc.db");
    (ws, store)
}

/// Restores the only saved work, and gives its file `draft.txt`.
#[track_caller]
fn restored_draft(ws: &Workspace) -> String {
    let listed = ws.orc("restore --json").succeeds().json();
    let [id] = each(&listed, "id")[..] else {
        panic!("not exactly one: {listed}")
    };
    let restored = ws.orc(&format!("restore {id} --json")).succeeds().json();
    ws.repo_at(text(&restored["path"])).read("draft.txt")
}

#[test]
fn saved_work_outlasts_a_deleted_store_and_the_next_one() {
    let (ws, store) = with_saved_work();
    fs::remove_dir_all(store.parent().unwrap()).unwrap();
    ws.orc("status")
        .succeeds()
        .says("orc.db is missing")
        .says("orc restore");
    ws.orc("doctor").says("the store is missing");
    ws.orc("restore")
        .succeeds()
        .says("orc.db is missing")
        .says("Task 1");
    assert_eq!(restored_draft(&ws), "precious");

    ws.orc("task add Next").succeeds();
    ws.orc("status").succeeds().omits("orc.db");
    let listed = ws
        .orc("restore --json")
        .succeeds()
        .says("has been replaced")
        .json();
    ws.orc(&format!("restore {} --drop", each(&listed, "id")[0]))
        .succeeds();
    ws.orc("restore")
        .succeeds()
        .says("No saved work")
        .omits("orc.db");
    assert_eq!(ws.repo("app").git("for-each-ref refs/orc/saved"), "");
}

#[test]
fn a_workspace_finds_the_saved_work_of_its_members() {
    let ws = two_repos();
    ws.worker("echo precious > draft.txt; error")
        .orc("task add Work --repo ui")
        .succeeds();
    ws.orc("run --all-repos").exits(3);
    fs::remove_dir_all(ws.root().join(".orc")).unwrap();
    assert_eq!(restored_draft(&ws), "precious");
}

#[test]
fn a_damaged_store_is_named_and_left_untouched() {
    let (ws, store) = with_saved_work();
    let sound = fs::read(&store).unwrap();
    let later_pages_garbled = [&sound[..4096], &vec![0x5a; sound.len() - 4096]].concat();
    let damages = [
        Vec::new(),
        b"x".to_vec(),
        vec![0x5a; 8192],
        sound[..8192].to_vec(),
        sound[..9000].to_vec(),
        later_pages_garbled,
    ];
    for content in &damages {
        fs::write(&store, content).unwrap();
        for args in ["status", "task add More", "run", "doctor"] {
            ws.orc(args)
                .exits(1)
                .says("orc.db is damaged")
                .omits("has space");
        }
        ws.orc("restore").succeeds().says("orc.db is damaged");
        assert_eq!(restored_draft(&ws), "precious");
        assert!(
            fs::read(&store).unwrap() == *content,
            "the store was written to"
        );
    }

    let said = ws.orc("status").fails().stderr;
    ws.program("sh", "-c")
        .arg(said.split('`').nth(1).unwrap())
        .run()
        .succeeds();
    ws.worker("echo more > more.txt; ok")
        .orc("task add More")
        .succeeds();
    ws.orc("run").succeeds();
    assert_eq!(restored_draft(&ws), "precious");
}

#[test]
fn work_that_lay_only_in_a_pooled_tree_is_saved_once() {
    let ws = one_task();
    ws.worker("echo precious > draft.txt; raise written; await never");
    let mut run = ws.spawn("run");
    run.until("the worker has written", || ws.raised("written"));
    run.kill();
    // The log of the killed run stays behind, and must not be applied to the next store.
    fs::remove_file(ws.root().join(".git/orc/orc.db")).unwrap();
    assert_eq!(
        ws.orc("task add Next --json").succeeds().json()["id"],
        "t-1"
    );

    assert_eq!(restored_draft(&ws), "precious");
    let listed = ws.orc("restore --json").succeeds().json();
    ws.orc(&format!("restore {} --drop", each(&listed, "id")[0]))
        .succeeds();
    ws.orc("restore").succeeds().says("No saved work");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs GNU touch")]
fn a_tree_that_could_not_be_saved_is_saved_once_that_is_possible() {
    let ws = one_task();
    let app = ws.repo("app");
    app.commit(".gitattributes", "draft.txt filter=picky\n");
    app.git(&format!(
        "config filter.picky.clean 'test -e {}/repaired && cat'",
        ws.scratch().display()
    ));
    app.git("config filter.picky.smudge cat");
    // Git reads a file again if it is as new as the index, which would hide a file that was staged unfiltered.
    ws.worker("echo precious > draft.txt; touch -d '1 hour ago' draft.txt; ok")
        .orc("run")
        .exits(3);
    ws.orc("task close t-1").succeeds();
    ws.orc("restore").succeeds().says("t-1: cannot save");

    ws.raise("repaired");
    assert_eq!(restored_draft(&ws), "precious");
}
