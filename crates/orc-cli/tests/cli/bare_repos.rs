//! A bare repo that people work on through its linked worktrees.

use std::fs;

use orc_testkit::{Repo, Workspace};
use serde_json::json;

/// Clones a new upstream as the bare repo `git_dir`, with `main` checked out in `worktree`. Gives the upstream.
fn clone_bare(ws: &Workspace, git_dir: &str, worktree: &str) -> Repo {
    let upstream = ws.init_repo(ws.home().join(worktree.replace('/', "-")).to_str().unwrap());
    upstream.commit("Makefile", "test:\n\ttrue\n");
    upstream.git("config receive.denyCurrentBranch updateInstead");
    ws.repo_at(".").git(&format!(
        "clone --bare '{}' {git_dir}",
        upstream.path().display()
    ));
    ws.repo_at(git_dir).git(&format!(
        "worktree add '{}' main",
        ws.root().join(worktree).display()
    ));
    upstream
}

/// Takes a task and a flow through, with the commands run in `folders` in turn.
#[track_caller]
fn work_through(ws: &Workspace, upstream: &Repo, worktree: &str, folders: &[&str]) {
    let mut folders = folders.iter().cycle();
    let mut orc = |args: &str| ws.orc_in(folders.next().unwrap(), args).succeeds();
    let main = ws.repo_at(worktree);
    upstream.commit("theirs.txt", "theirs");
    orc("doctor");
    orc("task add Loose");
    orc("run");
    assert_eq!(
        (main.read("t-1.txt"), main.read("theirs.txt")),
        ("Loose".into(), "theirs".into())
    );

    orc("start feat");
    orc("task add Planned --flow feat");
    orc("run");
    orc("land feat --push --yes");
    orc("cleanup feat");
    orc("doctor");
    assert_eq!(
        (main.read("t-2.txt"), main.status()),
        ("Planned".into(), String::new())
    );
    assert_eq!(upstream.tip("main"), main.tip("HEAD"));
    assert!(!main.branches().contains(&"feat".into()));
}

#[test]
fn a_hidden_bare_repo_works_from_its_top_and_from_any_worktree() {
    for has_git_file in [true, false] {
        let ws = Workspace::empty();
        let upstream = clone_bare(&ws, ".bare", "main");
        if has_git_file {
            ws.write(".git", "gitdir: ./.bare\n");
        }
        ws.repo_at("main").git("worktree add -b another ../another");
        let proposal = ws.orc_in("another", "init --json").succeeds().json();
        assert_eq!(proposal["path"], json!(ws.root().join("orc.toml")));
        assert_eq!(proposal["repos"][0]["checks"], json!(["make test"]));

        ws.config("");
        work_through(&ws, &upstream, "main", &[".", "main", "another", ".bare"]);
        assert_eq!(
            ws.orc("context --json").succeeds().json()["repos"],
            json!(["myapp"])
        );
    }
}

#[test]
fn a_named_bare_repo_works_with_its_worktrees_beside_it_or_inside_it() {
    for (worktree, root) in [("main", "."), ("app.git/main", "app.git")] {
        let ws = Workspace::empty();
        let upstream = clone_bare(&ws, "app.git", worktree);
        ws.orc("init").succeeds();
        ws.config("");
        fs::rename(
            ws.root().join("orc.toml"),
            ws.root().join(root).join("orc.toml"),
        )
        .unwrap();
        work_through(&ws, &upstream, worktree, &[worktree, ".", "app.git"]);
        assert_eq!(
            ws.orc("context --json").succeeds().json()["repos"],
            json!(["app"])
        );
    }
}

#[test]
fn an_orc_toml_in_the_main_worktree_holds_everywhere() {
    let ws = Workspace::empty();
    clone_bare(&ws, ".bare", "main");
    ws.repo_at("main").git("worktree add -b another ../another");
    ws.orc("task add Work").succeeds();
    ws.checks(["test ! -e t-1.txt"]).config("run.attempts = 1");
    fs::rename(ws.root().join("orc.toml"), ws.root().join("main/orc.toml")).unwrap();

    ws.orc_in("another", "run").exits(3);
    assert_eq!(ws.state("t-1"), "blocked/checks");
    assert_eq!(ws.repo_at("main").git("branch --show-current"), "main");
}

#[test]
fn bare_repos_are_members_of_a_workspace_but_a_bare_remote_is_not() {
    let ws = Workspace::with_repos(["docs"]);
    clone_bare(&ws, "api/.bare", "api/main");
    clone_bare(&ws, "ui.git", "ui-main");
    ws.repo_at(".").git("clone --bare docs backup.git");
    for folder in [".", "api", "api/main", "ui.git", "ui-main"] {
        let found = ws.orc_in(folder, "context --json").succeeds().json();
        assert_eq!(
            json!([found["workspace_root"], found["repos"]]),
            json!([ws.root(), ["api", "docs", "ui"]])
        );
    }
    ws.orc("start feat --repos api,ui").succeeds();
    for folder in ["api/main", "ui-main"] {
        ws.orc_in(folder, "task add Work --flow feat").succeeds();
    }
    for args in ["run", "land feat", "cleanup feat", "doctor"] {
        ws.orc(args).succeeds();
    }
    for (folder, file) in [("api/main", "t-1.txt"), ("ui-main", "t-2.txt")] {
        assert_eq!(
            (ws.repo_at(folder).read(file), ws.repo_at(folder).status()),
            ("Work".into(), String::new())
        );
    }
}

#[test]
fn a_fetch_in_a_mirror_overwrites_no_landed_work() {
    let ws = Workspace::empty();
    let upstream = clone_bare(&ws, ".bare", "main");
    let main = ws.repo_at("main");
    main.git("config remote.origin.fetch +refs/*:refs/*");
    main.git("switch --detach");
    ws.config("");
    for name in ["first", "second"] {
        upstream.commit(name, name);
        ws.orc("task add Work").succeeds();
        ws.orc("run").succeeds();
    }
    assert_eq!(
        main.files("main"),
        ["Makefile", "first", "second", "t-1.txt", "t-2.txt"]
    );
}
