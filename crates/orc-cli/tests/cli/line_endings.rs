//! A blob with CRLF under `eol=lf` or `eol=crlf` looks edited to git, although nobody has touched its file.

use orc_testkit::Workspace;

const FILES: [&str; 2] = ["old.txt", "old.bat"];

fn with_phantom_edits() -> Workspace {
    let ws = Workspace::lone();
    let app = ws.repo("app");
    for file in FILES {
        app.commit(file, "one\r\ntwo\r\n");
    }
    app.commit(".gitattributes", "*.txt text eol=lf\n*.bat text eol=crlf\n");
    ws.program("touch", "-d '1 hour ago' old.txt old.bat")
        .run()
        .succeeds();
    assert_eq!(app.status(), " M old.bat\n M old.txt");
    ws
}

#[test]
fn cleanup_removes_a_worktree_that_nobody_edited_and_protects_one_that_somebody_did() {
    let ws = with_phantom_edits();
    ws.orc("start feat").succeeds();
    let worktree = ws.worktree("app", "feat");
    worktree.write("old.txt", "one\r\nTWO\r\n");
    worktree.write("old.bat", "one\r\ntwo\r\n");
    ws.orc("cleanup feat")
        .exits(3)
        .says("old.txt")
        .omits("old.bat");

    worktree.write("old.txt", "one\r\ntwo\r\n");
    ws.orc("cleanup feat").succeeds();
    assert!(!worktree.path().exists());
}

#[test]
fn it_enters_no_patch_set_and_fails_no_check() {
    let ws = with_phantom_edits();
    ws.worker("touch old.txt old.bat; echo new > new.txt; git add --all; git commit -qm Work; ok");
    ws.checks(["touch old.txt old.bat"])
        .orc("task add Work")
        .succeeds();
    ws.orc("run").succeeds();
    assert_eq!(ws.repo("app").git("diff --name-only main^ main"), "new.txt");
}

#[test]
fn it_holds_no_landing_that_changes_the_file_but_a_real_edit_does() {
    let ws = with_phantom_edits();
    let app = ws.repo("app");
    ws.worker("echo three >> old.txt; rm old.bat; ok")
        .orc("task add Work")
        .succeeds();
    app.write("old.txt", "one\r\nmine\r\n");
    ws.orc("run").exits(3).says("old.txt").omits("old.bat");
    assert_eq!(app.read("old.txt"), "one\r\nmine");

    app.write("old.txt", "one\r\ntwo\r\n");
    ws.orc("run").succeeds();
    assert_eq!(
        (app.read("old.txt"), app.status()),
        ("one\ntwo\nthree".into(), String::new())
    );
    assert!(!app.path().join("old.bat").exists());
}
