//! Which workspace a folder belongs to.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use orc_testkit::Workspace;
use serde_json::json;

use crate::fixtures::{each, two_repos};

#[track_caller]
fn assert_place(
    ws: &Workspace,
    from: impl AsRef<Path>,
    context: &str,
    root: &Path,
    repos: &[&str],
) {
    let found = ws
        .command("context --json -C")
        .arg(from.as_ref())
        .run()
        .succeeds()
        .json();
    assert_eq!(
        json!([found["context"], found["workspace_root"], found["repos"]]),
        json!([context, root, repos])
    );
}

#[test]
fn two_child_repos_make_a_workspace_and_fewer_do_not() {
    let ws = Workspace::empty();
    for name in ["api", ".hidden", "deeper/down", "ui"] {
        ws.orc("context --json")
            .exits(2)
            .error("loose")
            .says("cd into");
        ws.init_repo(name);
    }
    assert_place(&ws, ".", "workspace", ws.root(), &["api", "ui"]);
}

#[test]
fn a_repo_is_on_its_own_until_the_folder_above_is_used_as_a_workspace() {
    let ws = two_repos().unconfigured();
    assert_place(&ws, "api", "repo", ws.repo("api").path(), &["api"]);
    ws.orc("task add Work --repo ui").succeeds();
    assert_place(&ws, "api", "repo", ws.root(), &["api", "ui"]);
}

#[test]
fn the_workspace_is_found_from_subfolders_members_and_worktrees() {
    let ws = two_repos();
    ws.write("docs/deep/notes.md", "")
        .write("api/src/deep/lib.rs", "");
    ws.orc("start feat/sso --all-repos").succeeds();
    let (worktree, elsewhere) = (
        ws.worktree("ui", "feat/sso"),
        ws.repo("api").add_worktree("--detach"),
    );
    worktree.write("src/form.ts", "");

    for folder in ["docs/deep", ".orc/.worktrees"] {
        assert_place(&ws, folder, "workspace", ws.root(), &["api", "ui"]);
    }
    for folder in [
        Path::new("api/src/deep"),
        &worktree.path().join("src"),
        elsewhere.path(),
    ] {
        assert_place(&ws, folder, "repo", ws.root(), &["api", "ui"]);
    }
    assert_eq!(
        ws.orc_in(worktree.path(), "task add Work --json")
            .succeeds()
            .json()["repo"],
        "ui"
    );
}

#[test]
fn a_lone_repo_is_found_from_the_worktree_of_its_flow() {
    let ws = Workspace::lone();
    ws.orc("start feat/sso").succeeds();
    assert_place(
        &ws,
        ws.worktree("app", "feat/sso").path(),
        "repo",
        ws.root(),
        &["app"],
    );
}

#[test]
fn a_symlink_to_the_workspace_or_into_it_leads_to_the_same_place() {
    let ws = two_repos();
    symlink(ws.root(), ws.home().join("whole")).unwrap();
    symlink(ws.repo("api").path(), ws.home().join("part")).unwrap();
    assert_place(
        &ws,
        ws.home().join("whole"),
        "workspace",
        ws.root(),
        &["api", "ui"],
    );
    assert_place(
        &ws,
        ws.home().join("part"),
        "repo",
        ws.root(),
        &["api", "ui"],
    );
}

#[test]
fn a_member_may_be_a_symlink_to_a_repo_elsewhere() {
    let ws = two_repos();
    let real = ws.home().join("frontend");
    fs::rename(ws.root().join("ui"), &real).unwrap();
    symlink(&real, ws.root().join("ui")).unwrap();
    ws.orc("start feat/sso --all-repos").succeeds();

    for folder in [Path::new("ui"), &real, ws.worktree("ui", "feat/sso").path()] {
        assert_place(&ws, folder, "repo", ws.root(), &["api", "ui"]);
    }
    assert_eq!(
        ws.orc_in("ui", "task add Work --json").succeeds().json()["repo"],
        "ui"
    );
}

#[test]
fn a_second_name_for_a_member_is_no_second_member() {
    let ws = two_repos();
    symlink("api", ws.root().join("alias")).unwrap();
    assert_place(&ws, ".", "workspace", ws.root(), &["api", "ui"]);
}

#[test]
fn init_makes_a_workspace_inside_a_home_folder_under_git() {
    let ws = Workspace::empty();
    let (home, root) = (ws.repo_at(ws.home()), ws.home().join("work"));
    home.git("init");
    home.commit(".profile", "");
    for name in ["api", "ui"] {
        ws.init_repo(root.join(name).to_str().unwrap())
            .commit("README.md", "");
    }
    assert_place(&ws, &root, "repo", home.path(), &["home"]);

    ws.orc_in(&root, "init --workspace").succeeds();
    assert_place(&ws, &root, "workspace", &root, &["api", "ui"]);
    ws.orc_in(&root, "start feat/sso --all-repos").succeeds();
    for folder in ["api", ".orc/.worktrees/ui/feat-sso"] {
        assert_place(&ws, root.join(folder), "repo", &root, &["api", "ui"]);
    }
    assert_eq!(home.branches(), ["main"]);
}

#[test]
fn init_makes_a_workspace_of_one_repo_but_not_of_none() {
    let ws = Workspace::empty();
    ws.orc("init --workspace --json").exits(2).error("loose");
    ws.init_repo("api");
    ws.orc("init --workspace").succeeds();
    assert_place(&ws, ".", "workspace", ws.root(), &["api"]);
}

#[test]
fn a_repo_with_settings_and_child_repos_is_a_workspace() {
    let ws = two_repos();
    ws.repo_at(".").git("init");
    assert_place(&ws, ".", "workspace", ws.root(), &["api", "ui"]);
    assert_place(&ws, "ui", "repo", ws.root(), &["api", "ui"]);
}

#[test]
fn a_repo_in_use_stays_lone_when_others_are_cloned_into_it() {
    let ws = Workspace::lone();
    ws.orc("task add Work").succeeds();
    ws.init_repo("one");
    ws.init_repo("two");
    assert_place(&ws, ".", "repo", ws.root(), &["app"]);
}

#[test]
fn submodules_are_no_members() {
    let ws = Workspace::lone();
    let library = ws.init_repo(ws.home().join("library").to_str().unwrap());
    library.commit("lib.c", "");
    for name in ["one", "two"] {
        ws.repo("app").git(&format!(
            "-c protocol.file.allow=always submodule add '{}' {name}",
            library.path().display()
        ));
    }
    assert_place(&ws, ".", "repo", ws.root(), &["app"]);
    assert_place(&ws, "one", "repo", &ws.root().join("one"), &["one"]);
}

#[test]
fn a_member_finishes_the_work_in_its_own_store_before_it_joins() {
    let ws = two_repos().unconfigured();
    ws.orc_in("api", "task add Earlier").succeeds();
    ws.config("");

    ws.orc("start feat/sso --all-repos --json")
        .exits(3)
        .error("own_store")
        .says("api");
    assert_eq!(ws.repo("ui").branches(), ["main"]);
    assert_eq!(
        each(
            &ws.orc_in("api", "task list --json").succeeds().json(),
            "title"
        ),
        ["Earlier"]
    );

    ws.orc_in("api", "task close t-1").succeeds();
    assert_place(&ws, "api", "repo", ws.root(), &["api", "ui"]);
    ws.orc("start feat/sso --all-repos").succeeds();
}
