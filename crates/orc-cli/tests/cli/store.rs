//! Where the store lives, and which stores orc will open.

use std::fs;

use orc_testkit::Workspace;

use crate::fixtures::{each, one_task, two_repos};

#[test]
fn a_store_from_a_newer_orc_is_refused_untouched() {
    const USER_VERSION: std::ops::Range<usize> = 60..64;
    for (ws, path) in [
        (two_repos(), ".orc/orc.db"),
        (Workspace::lone(), ".git/orc/orc.db"),
    ] {
        ws.orc("task add Work").succeeds();
        let path = ws.root().join(path);
        let mut store = fs::read(&path).unwrap();
        store[USER_VERSION].copy_from_slice(&9999_u32.to_be_bytes());
        fs::write(&path, &store).unwrap();

        for args in ["status", "task add More", "run --all-repos"] {
            ws.orc(args).fails().says("newer");
        }
        assert!(
            fs::read(&path).unwrap() == store,
            "the store was written to"
        );
    }
}

#[test]
fn git_clean_in_a_lone_repo_loses_no_task() {
    let ws = one_task();
    ws.repo("app").git("clean -fdx");
    assert_eq!(ws.task("t-1")["title"], "Task 1");
}

#[test]
fn git_clean_in_a_repo_around_the_workspace_loses_nothing() {
    let ws = two_repos();
    let outer = ws.repo_at("..");
    outer.git("init");
    outer.commit(".gitignore", "/*/\n!/myapp/\napi/\nui/\n");
    ws.orc("start f --all-repos").succeeds();
    ws.orc("task add Work --flow f --repo api").succeeds();
    ws.write(".orc/f/files/notes.md", "mine");
    outer.git("add --all");
    assert_eq!(outer.status(), "A  myapp/orc.toml");

    outer.git("clean -fdx myapp");
    assert_eq!(ws.read(".orc/f/files/notes.md"), "mine");
    ws.orc_in(".orc/f/files", "run --yes").succeeds();
    ws.orc("land").succeeds();
    assert!(ws.repo("api").has("main", "t-1.txt"));

    outer.write("myapp/.gitignore", "!.orc/\n");
    outer.git("add --all");
}

#[test]
fn commands_that_start_together_share_a_new_store() {
    let ws = Workspace::lone();
    for adding in [(); 6].map(|()| ws.spawn("task add Work")) {
        adding.wait().succeeds();
    }
    assert_eq!(
        each(&ws.orc("task list --json").succeeds().json(), "id"),
        ["t-1", "t-2", "t-3", "t-4", "t-5", "t-6"]
    );
}
