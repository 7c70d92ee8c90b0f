//! Flows' worktrees after people, other tools and other orcs have been at them.

use std::fs;
use std::os::unix::fs::symlink;

use orc_testkit::{Repo, Workspace};

use crate::fixtures::{text, two_repos};

fn started() -> (Workspace, Repo) {
    let ws = Workspace::lone();
    ws.repo("app").commit("docs/guide", "guide");
    ws.repo("app").commit("src/code", "code");
    ws.orc("start feat/x").succeeds();
    let tree = ws.worktree("app", "feat/x");
    (ws, tree)
}

fn forced_and_restored(ws: &Workspace) -> Repo {
    ws.orc("cleanup feat/x --force").succeeds();
    ws.repo_at(text(
        &ws.orc("restore sv-1 --json").succeeds().json()["path"],
    ))
}

#[test]
fn a_symlink_to_a_folder_elsewhere_is_only_unlinked() {
    let (ws, tree) = started();
    let elsewhere = ws.init_repo(ws.scratch().join("elsewhere").to_str().unwrap());
    elsewhere.commit("precious", "kept");
    symlink(elsewhere.path(), tree.path().join("link")).unwrap();
    assert!(forced_and_restored(&ws).path().join("link").is_symlink());

    ws.worker(
        "rm -rf src; ln -s \"$SCRATCH/elsewhere\" src; ln -s \"$SCRATCH/elsewhere\" target; error",
    );
    for id in ["t-1", "t-2"] {
        ws.orc("task add Link").succeeds();
        ws.orc(&format!("run {id}")).exits(3);
    }
    ws.orc("cleanup --pool").succeeds();
    assert_eq!(
        (elsewhere.read("precious"), elsewhere.status()),
        ("kept".into(), String::new())
    );
}

#[test]
fn a_lost_git_file_is_put_back_and_the_enclosing_repo_is_untouched() {
    let (ws, tree) = started();
    let main = ws.repo("app").tip("main");
    fs::remove_file(tree.path().join(".git")).unwrap();
    ws.orc_in(tree.path(), "task add Work").succeeds();
    ws.orc_in(tree.path(), "run").succeeds();
    assert_eq!(
        [tree.git("branch --show-current"), tree.read("t-1.txt")],
        ["feat/x", "Work"]
    );
    assert_eq!(
        [ws.repo("app").tip("main"), ws.repo("app").status()],
        [main, String::new()]
    );
}

#[test]
fn a_lost_folder_stops_nothing() {
    let (ws, tree) = started();
    fs::remove_dir_all(tree.path()).unwrap();
    ws.orc("task add Work --flow feat/x").succeeds();
    for command in ["run", "status", "land", "cleanup"] {
        ws.orc(command).succeeds();
    }
    assert_eq!(ws.read("t-1.txt"), "Work");
    assert_eq!(ws.repo("app").git("worktree list").lines().count(), 1);
}

#[test]
fn a_detached_commit_outlives_its_lost_folder() {
    let (ws, tree) = started();
    tree.git("switch --detach");
    tree.commit("idea", "mine");
    fs::remove_dir_all(tree.path()).unwrap();
    ws.orc("cleanup feat/x").exits(3).says("Write idea");
    assert_eq!(forced_and_restored(&ws).read("idea"), "mine");
}

#[test]
fn the_files_of_a_pruned_worktree_are_not_deleted_unsaved() {
    let (ws, tree) = started();
    tree.write("notes", "mine");
    fs::remove_file(tree.path().join(".git")).unwrap();
    ws.repo("app").git("worktree prune");
    ws.orc("cleanup feat/x")
        .exits(3)
        .says("notes")
        .omits("README.md");
    assert_eq!(forced_and_restored(&ws).read("notes"), "mine");
}

#[test]
fn edits_that_git_overlooks_are_seen_and_saved() {
    let (ws, tree) = started();
    for (flag, file) in [
        ("skip-worktree", "README.md"),
        ("assume-unchanged", "src/code"),
    ] {
        tree.git(&format!("update-index --{flag} {file}"));
        tree.write(file, "hidden");
    }
    ws.orc("cleanup feat/x")
        .exits(3)
        .says("README.md")
        .says("src/code");
    let back = forced_and_restored(&ws);
    assert_eq!(
        [back.read("README.md"), back.read("src/code")],
        ["hidden"; 2]
    );
}

#[test]
fn what_a_sparse_checkout_leaves_out_is_not_deleted() {
    for flag in ["--sparse-index", "--no-sparse-index"] {
        let (ws, tree) = started();
        tree.git(&format!("sparse-checkout set --cone {flag} src"));
        tree.write("src/code", "edited");
        tree.write("outside/new", "new");
        ws.orc("cleanup feat/x")
            .exits(3)
            .says("src/code")
            .omits("docs");
        let back = forced_and_restored(&ws);
        assert_eq!(
            ["docs/guide", "src/code", "outside/new"].map(|file| back.read(file)),
            ["guide", "edited", "new"]
        );
    }
}

#[test]
fn a_locked_worktree_stays() {
    let (ws, tree) = started();
    tree.git("worktree lock --reason 'on a stick' .");
    ws.orc("cleanup feat/x --force")
        .exits(3)
        .says("on a stick")
        .says("git worktree unlock");
    ws.orc("cleanup feat/x --force --dry-run")
        .succeeds()
        .says("Would keep");
    tree.git("worktree unlock .");
    ws.orc("cleanup feat/x").succeeds();
}

#[test]
fn twenty_flows_start_at_once_while_the_config_is_locked() {
    let ws = two_repos();
    ws.repo("api").add_origin();
    ws.write("api/.git/config.lock", "");
    let starts: Vec<_> = (1..=20)
        .map(|number| ws.spawn(&format!("start feat/{number} --all-repos")))
        .collect();
    starts
        .into_iter()
        .for_each(|start| drop(start.wait().succeeds()));
    for name in ["api", "ui"] {
        assert_eq!(ws.repo(name).branches().len(), 21);
        assert!((1..=20).all(|number| {
            ws.worktree(name, &format!("feat/{number}"))
                .status()
                .is_empty()
        }));
    }
    assert!(ws.root().join("api/.git/config.lock").exists());
}

#[test]
fn polling_never_fails_a_commit() {
    let (ws, tree) = started();
    let script = "for n in $(seq 30); do for d in . \"$0\"; do echo $n > \"$d/n\"; \
        git -C \"$d\" add n && git -C \"$d\" commit -qm $n || exit 1; done; done";
    let mut commits = ws
        .program("sh", "-c")
        .arg(format!("trap 'touch \"$SCRATCH/done\"' EXIT; {script}"));
    commits = commits.arg(tree.path());
    let mut commits = commits.spawn();
    commits.until("the commits are made", || {
        ws.orc("status").succeeds();
        ws.orc("cleanup feat/x --dry-run").succeeds();
        ws.raised("done")
    });
    commits.wait().succeeds();
}

#[test]
fn a_lock_that_may_be_live_is_never_deleted() {
    let (ws, tree) = started();
    tree.commit("work", "mine");
    ws.write(".git/index.lock", "theirs")
        .orc("land")
        .exits(3)
        .says("index.lock");
    assert_eq!(ws.read(".git/index.lock"), "theirs");
    fs::remove_file(ws.root().join(".git/index.lock")).unwrap();
    ws.orc("land").succeeds();
}

#[test]
fn a_squash_counts_as_landed_and_a_later_commit_does_not() {
    for later in [false, true] {
        let (ws, tree) = started();
        tree.commit("src/code", "first\n");
        tree.commit("src/code", "second\n");
        ws.repo("app").git("merge --squash feat/x");
        ws.repo("app").git("commit -m Squashed");
        ws.repo("app").commit("src/code", "edited since\n");
        if later {
            tree.commit("afterthought", "mine");
            ws.orc("cleanup feat/x")
                .exits(3)
                .says("1 commit")
                .says("afterthought")
                .omits("src/code");
        } else {
            ws.orc("cleanup feat/x").succeeds();
        }
        assert_eq!(tree.path().exists(), later);
    }
}

#[test]
fn a_repo_and_its_own_worktree_count_once() {
    let ws = two_repos();
    ws.repo("api").git("worktree add -b side ../a-side");
    ws.orc("context --env")
        .succeeds()
        .says("api,ui")
        .omits("a-side");
    ws.orc_in("a-side", "start feat/x --all-repos").succeeds();
    assert_eq!(ws.repo("api").branches(), ["feat/x", "main", "side"]);
    assert_eq!(ws.repo("api").git("worktree list").lines().count(), 3);
}

#[test]
fn doctor_names_a_command_that_registers_a_forgotten_worktree_again() {
    let (ws, tree) = started();
    tree.write("notes", "mine");
    fs::remove_dir_all(ws.repo("app").path().join(".git/worktrees")).unwrap();
    ws.orc("doctor").exits(1).says("orc resume feat/x");

    ws.orc("resume feat/x").succeeds().says("registered again");

    ws.orc("doctor").omits("forgotten");
    assert_eq!(tree.git("branch --show-current"), "feat/x");
    assert_eq!(tree.status(), "?? notes");
    ws.orc("cleanup feat/x")
        .exits(3)
        .says("commit or discard the changes in");
}
