//! Every tree has its submodules, and work that is made only in one is never lost.

use std::fs;

use orc_testkit::forge::TestForge;
use orc_testkit::{Output, Repo, Workspace};

use crate::fixtures::{assert_mentions, explanation, text, two_repos};
use crate::ship::host;

const HAS_BOTH: &str = "test -f lib/code && test -f lib/deep/data";

fn upstream(ws: &Workspace, name: &str, file: &str) -> Repo {
    let repo = ws.init_repo(ws.scratch().join(name).to_str().unwrap());
    repo.commit(file, "one");
    repo
}

fn add_submodule(repo: &Repo, url: &str, path: &str) {
    repo.git(&format!("submodule add {url} {path}"));
    repo.git("submodule update --init --recursive");
    repo.git("commit -m Submodule");
}

fn give_submodules(ws: &Workspace, repo: &Repo) {
    repo.git("config --global protocol.file.allow always");
    upstream(ws, "deep", "data");
    let lib = upstream(ws, "lib", "code");
    add_submodule(&lib, "../deep", "deep");
    add_submodule(repo, lib.path().to_str().unwrap(), "lib");
}

/// A lone repo with the submodule `lib`, which has the submodule `deep`.
fn nested() -> Workspace {
    let ws = Workspace::lone();
    give_submodules(&ws, &ws.repo("app"));
    ws.checks([HAS_BOTH]);
    ws
}

fn go_offline(ws: &Workspace) {
    ["lib", "deep"]
        .iter()
        .for_each(|name| fs::remove_dir_all(ws.scratch().join(name)).unwrap());
}

fn forget_submodules(ws: &Workspace) {
    ws.repo("app").git("submodule deinit --all");
    fs::remove_dir_all(ws.root().join(".git/modules")).unwrap();
}

fn restored(ws: &Workspace, id: &str) -> Repo {
    ws.repo_at(text(
        &ws.orc(&format!("restore {id} --json")).succeeds().json()["path"],
    ))
}

#[test]
fn every_tree_has_its_submodules_without_their_remotes() {
    let ws = nested();
    go_offline(&ws);
    ws.orc("start feat/x").succeeds();
    let tree = ws.worktree("app", "feat/x");
    assert_eq!(
        (tree.read("lib/deep/data"), tree.status()),
        ("one".into(), String::new())
    );

    ws.orc("task add Copy --flow feat/x").succeeds();
    ws.worker("test -z \"$(git status --porcelain)\"; cp lib/deep/data copy; ok")
        .orc("run")
        .succeeds();
    ws.orc("land").succeeds();
    ws.orc("cleanup").succeeds();
    assert_eq!(
        (ws.read("copy"), ws.repo("app").status()),
        ("one".into(), String::new())
    );
}

#[test]
fn a_needed_repo_has_its_submodules() {
    let ws = two_repos();
    give_submodules(&ws, &ws.repo("api"));
    ws.config("repos.ui.needs = ['api']")
        .orc("task add Copy --repo ui")
        .succeeds();
    ws.worker("cp ../api/lib/deep/data copy; ok")
        .orc("run --all-repos")
        .succeeds();
    assert_eq!(ws.read("ui/copy"), "one");
}

#[test]
fn a_submodule_that_the_user_lacks_is_fetched_once() {
    let ws = nested();
    forget_submodules(&ws);
    let config = ws.read(".git/config");
    ws.orc("start feat/x").succeeds();
    go_offline(&ws);
    ws.orc("task add Work --flow feat/x").succeeds();
    ws.orc("run").succeeds();
    ws.orc("land").succeeds();
    ws.orc("cleanup").succeeds();
    assert_eq!(ws.read(".git/config"), config);
}

#[test]
fn a_submodule_that_cannot_be_had_is_named_unless_it_is_not_wanted() {
    let ws = nested();
    forget_submodules(&ws);
    go_offline(&ws);
    ws.orc("start feat/x")
        .fails()
        .says("app/lib")
        .says("git submodule update");
    assert_eq!(ws.repo("app").branches(), ["main"]);

    ws.repo("app")
        .git("config --file .gitmodules submodule.lib.update none");
    ws.repo("app").git("commit -am Optional");
    ws.orc("start feat/x").succeeds();
    ws.orc("task add Work --flow feat/x").succeeds();
    ws.checks(["test ! -e lib/code"]).orc("run").succeeds();
}

#[test]
fn work_in_a_submodule_waits_for_a_person_and_outlives_the_tree() {
    let ws = nested();
    ws.orc("task add Inner").succeeds();
    ws.worker(
        "cd lib; echo two > code; git commit -qam Mine; echo three > deep/data; touch new; ok",
    );
    ws.orc("run").exits(3);
    assert_eq!(ws.state("t-1"), "review/decision");
    assert_mentions(&explanation(&ws, "t-1"), &["submodule", "lib"]);

    ws.orc("task add Next").succeeds();
    ws.worker("test ! -e lib/new; cat lib/code lib/deep/data > seen; ok")
        .orc("run t-2")
        .succeeds();
    assert_eq!(ws.read("seen"), "oneone");
    for path in ["lib", "lib/deep"] {
        ws.repo_at(path).git("gc --prune=now");
        assert_eq!(ws.repo_at(path).status(), "");
    }
    let back = restored(&ws, "t-1");
    assert_eq!(
        [back.read("lib/code"), back.read("lib/deep/data")],
        ["two", "three"]
    );
    assert!(
        ws.repo_at(back.path().join("lib"))
            .subjects("HEAD")
            .contains(&"Mine".into())
    );
}

#[test]
fn the_flows_worktree_follows_a_submodule_that_a_task_moved() {
    let ws = nested();
    ws.orc("start feat/x").succeeds();
    ws.orc("task add Inner --flow feat/x").succeeds();
    ws.worker("echo two > lib/deep/data; ok")
        .orc("run")
        .exits(3);
    ws.orc("decide ship t-1").succeeds();
    ws.orc("run").succeeds();
    let tree = ws.worktree("app", "feat/x");
    assert_eq!(
        (tree.read("lib/deep/data"), tree.status()),
        ("two".into(), String::new())
    );

    ws.orc("land").succeeds();
    ws.orc("cleanup").succeeds();
    ws.repo("app").git("submodule update --recursive");
    assert_eq!(ws.read("lib/deep/data"), "two");
}

#[test]
fn a_submodule_that_a_worker_adds_is_a_gitlink_and_one_that_it_removes_is_gone() {
    let ws = nested();
    upstream(&ws, "extra", "more");
    ws.orc("task add Swap").succeeds();
    ws.worker(
        "git submodule -q add \"$SCRATCH/extra\" extra; echo two > extra/more; git rm -q lib; ok",
    );
    ws.checks(["grep two extra/more"]).orc("run").exits(3);
    assert_eq!(ws.state("t-1"), "review/decision");
    let back = restored(&ws, "t-1");
    assert_eq!(back.files("HEAD"), [".gitmodules", "README.md", "extra"]);
    assert_eq!(back.read("extra/more"), "two");
}

#[test]
fn orc_runs_nothing_that_a_submodules_configuration_names() {
    let ws = nested();
    ws.orc("task add Configure").succeeds();
    ws.orc("task add Next").succeeds();
    ws.worker(
        r#"for folder in lib lib/deep; do (
            cd $folder; echo '* filter=mark' > .gitattributes
            git config filter.mark.clean "touch $SCRATCH/ran; cat"; git config core.fsmonitor "touch $SCRATCH/ran"
        ) done; ok"#,
    );
    ws.orc("run t-1").exits(3);
    ws.orc("run t-2").exits(3);
    assert_eq!([ws.state("t-1"), ws.state("t-2")], ["review/decision"; 2]);
    assert!(!ws.raised("ran"));
}

#[test]
fn what_setup_makes_in_a_submodule_does_not_move_it() {
    let ws = nested();
    ws.config("repo.setup = 'touch lib/deep/built'")
        .checks(["test -e lib/deep/built"]);
    ws.orc("task add Work").succeeds();
    ws.orc("run").succeeds();
}

#[test]
fn cleanup_refuses_work_that_only_a_submodule_has() {
    let ws = nested();
    ws.orc("start feat/x").succeeds();
    let tree = ws.worktree("app", "feat/x");
    let lib = ws.repo_at(tree.path().join("lib"));
    lib.write("code", "two");
    ws.orc("cleanup feat/x --force")
        .exits(3)
        .says("lib")
        .says("code");
    lib.git("commit -am Mine");
    tree.git("commit -am Moved");
    ws.orc("cleanup feat/x --force").exits(3).says("Mine");

    lib.git("push origin HEAD:refs/heads/mine");
    ws.orc("cleanup feat/x --force").succeeds();
    assert_eq!(restored(&ws, "sv-1").read("lib/code"), "two");
}

#[test]
fn a_persons_commit_in_a_nested_submodule_is_checked_and_kept() {
    let ws = nested();
    ws.orc("start feat/x").succeeds();
    let tree = ws.worktree("app", "feat/x");
    ws.repo_at(tree.path().join("lib/deep"))
        .commit("data", "two");
    ws.repo_at(tree.path().join("lib")).git("commit -am Moved");
    tree.git("commit -am Moved");
    ws.checks(["grep two lib/deep/data"]).orc("land").succeeds();
    ws.orc("cleanup").succeeds();
    ws.repo("app").git("submodule update --recursive");
    assert_eq!(ws.read("lib/deep/data"), "two");
}

#[test]
fn cleanup_refuses_a_submodule_that_was_put_away_and_an_ignored_clone() {
    let ws = nested();
    ws.repo("app").commit(".gitignore", "vendor/\n");
    ws.orc("start feat/x").succeeds();
    let tree = ws.worktree("app", "feat/x");
    let clone = ws.init_repo(tree.path().join("vendor/tool").to_str().unwrap());
    clone.commit("patch", "mine");
    ws.orc("cleanup feat/x --force")
        .exits(3)
        .says("vendor/tool");
    fs::remove_dir_all(clone.path()).unwrap();

    ws.repo_at(tree.path().join("lib")).commit("code", "two");
    fs::remove_dir_all(tree.path()).unwrap();
    ws.orc("cleanup feat/x --force").exits(3).says("Write code");
}

/// Runs the commands that a refusal gives.
fn push_as_told(ws: &Workspace, refusal: &Output) -> usize {
    let commands: Vec<_> = refusal
        .stderr
        .lines()
        .filter_map(|line| line.trim().strip_prefix("git "))
        .collect();
    commands
        .iter()
        .for_each(|args| _ = ws.repo("app").git(args));
    commands.len()
}

#[test]
fn nothing_is_pushed_that_names_a_submodule_commit_which_no_remote_has() {
    for has_own_copy in [true, false] {
        let ws = nested();
        let origin = ws.repo("app").add_origin();
        if !has_own_copy {
            forget_submodules(&ws);
        }
        ws.orc("start feat/x").succeeds();
        ws.orc("task add Inner --flow feat/x").succeeds();
        ws.worker("echo two > lib/deep/data; ok")
            .orc("run")
            .exits(3);
        ws.orc("decide ship t-1").succeeds();

        let before = origin.tip("main");
        let refusal = ws
            .orc("land --push")
            .exits(3)
            .says("`app/lib`")
            .says("`app/lib/deep`");
        assert_eq!(
            [origin.tip("main"), ws.repo("app").tip("main")],
            [before.as_str(); 2]
        );
        assert_eq!(push_as_told(&ws, &refusal), 2);
        ws.orc("land --push").succeeds();
        ws.repo("app").git(&format!(
            "clone --recursive {} ../scratch/clone",
            origin.path().display()
        ));
        assert_eq!(ws.evidence("clone/lib/deep/data"), "two");
    }
}

#[test]
fn no_pull_request_has_a_commit_that_names_an_unpushed_one() {
    let ws = nested();
    let github = host(&ws, &["app"]);
    ws.orc("start feat/x").succeeds();
    let tree = ws.worktree("app", "feat/x");
    let lib = ws.repo_at(tree.path().join("lib"));
    let dropped = lib.commit("code", "two");
    tree.git("commit -am Moved");
    lib.git("reset --hard HEAD^");
    lib.commit("code", "three");
    lib.git("push origin HEAD:refs/heads/mine");
    tree.git("commit -am Again");

    let refusal = ws.orc("ship --yes").exits(3).says(&dropped);
    assert_eq!(github.branches("app"), ["main"]);
    assert_eq!(push_as_told(&ws, &refusal), 1);
    ws.orc("ship --yes").succeeds();
}
