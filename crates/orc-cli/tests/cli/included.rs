//! The ignored files that `.worktreeinclude` names reach every tree and no commit.

use orc_testkit::Workspace;

use crate::fixtures::{one_task, text};

fn with_env() -> Workspace {
    let ws = one_task();
    ws.repo("app")
        .commit(".gitignore", ".env*\nlocal/\nnode_modules/\n");
    ws.write(
        ".worktreeinclude",
        "# secrets\r\n.env*\r\n!.env.prod\r\n*.pem\r\n",
    )
    .write(".env", "secret");
    ws.write("local/tls/key.pem", "key")
        .write("local/other", "")
        .write(".env.prod", "")
        .write("public.pem", "");
    ws.write("node_modules/dep/.env", "");
    ws
}

const AS_LISTED: &str = "grep -q secret .env && test ! -L .env && test -f local/tls/key.pem \
    && ! ls local/other && ! ls .env.prod && ! ls public.pem && ! ls node_modules";

#[test]
fn included_files_reach_every_kind_of_tree() {
    let ws = with_env();
    ws.checks([AS_LISTED]).worker(&format!(
        "{AS_LISTED} || exit 1; echo mine > .env; touch made; ok"
    ));
    ws.orc("run").succeeds();
    assert_eq!(ws.read(".env"), "secret");

    ws.orc("start feat/x").succeeds();
    let restored = ws.orc("restore t-1 --json").succeeds().json();
    for tree in [
        ws.worktree("app", "feat/x"),
        ws.repo_at(text(&restored["path"])),
    ] {
        ws.program("sh", "-c")
            .arg(AS_LISTED)
            .dir(tree.path())
            .run()
            .succeeds();
    }
    ws.orc("cleanup feat/x").succeeds();
}

#[test]
fn they_reach_no_commit_whatever_the_worker_does() {
    for script in [
        "git add --force .env local; git commit -qm Oops",
        ": > .gitignore; git add --all",
    ] {
        let ws = with_env();
        ws.worker(&format!("touch made; {script}; ok"))
            .orc("run")
            .succeeds();
        assert!(ws.repo("app").has("main", "made"));
        assert_eq!(
            ws.repo("app")
                .git("log --all --full-history --oneline -- .env local"),
            ""
        );
    }
}

#[test]
fn a_changed_file_voids_the_result_of_the_checks() {
    let ws = with_env();
    ws.config("gate.approval = 'human'")
        .checks(["cat .env >> \"$SCRATCH/seen\""])
        .orc("run")
        .exits(3);
    ws.write(".env", ", changed")
        .orc("decide ship t-1")
        .succeeds();
    ws.orc("run").succeeds();
    assert_eq!(ws.evidence("seen"), "secret, changed");
}

#[test]
fn an_edit_in_the_flows_worktree_stops_cleanup_and_is_restored() {
    let ws = with_env();
    ws.orc("start feat/x").succeeds();
    let tree = ws.worktree("app", "feat/x");
    tree.write(".env", "edited");
    tree.write(".env.new", "added");
    ws.orc("cleanup feat/x")
        .exits(3)
        .says("`.env`")
        .says(".env.new");
    ws.orc("cleanup feat/x --force")
        .succeeds()
        .says("orc restore sv-1");

    let back = ws.repo_at(text(
        &ws.orc("restore sv-1 --json").succeeds().json()["path"],
    ));
    assert_eq!(
        [back.read(".env"), back.read(".env.new"), ws.read(".env")],
        ["edited", "added", "secret"]
    );
    assert!(!back.has("HEAD", ".env"));
}
