//! Commits that a teammate has force-pushed away never come back by orc's doing.

use orc_testkit::{Repo, Workspace};

use crate::fixtures::{assert_mentions, explanation, text};

/// A lone repo whose remote has a leaked key, and the flow `feat/x` with one finished task on top of that.
struct Leak {
    ws: Workspace,
    app: Repo,
    origin: Repo,
    commit: String,
}

impl Leak {
    fn in_flow() -> Self {
        Self::new(|_| {})
    }

    fn in_flow_and_base() -> Self {
        Self::new(|app| drop(app.git("pull")))
    }

    fn new(before_start: impl FnOnce(&Repo)) -> Self {
        let ws = Workspace::lone();
        let app = ws.repo("app");
        let origin = app.add_origin();
        let commit = origin.commit_on("main", "leaked", "secret\n");
        before_start(&app);
        ws.orc("start feat/x").succeeds();
        ws.orc("task add Work --flow feat/x").succeeds();
        ws.orc("run").succeeds();
        Self {
            ws,
            app,
            origin,
            commit,
        }
    }

    /// The teammate resets the remote's `main` to before the leak.
    fn rewind(&self) {
        self.origin
            .git(&format!("update-ref refs/heads/main {}~", self.commit));
    }

    /// The teammate takes the leak away, and goes on working.
    fn withdraw(&self) {
        self.rewind();
        self.origin.commit_on("main", "later", "theirs\n");
    }

    #[track_caller]
    fn assert_refused(&self, command: &str) {
        let tips = || [self.app.tip("main"), self.origin.tip("main")];
        let before = tips();
        self.ws
            .orc(command)
            .exits(3)
            .says(&self.commit[..7])
            .says("Write leaked")
            .says("orc replay");
        assert_eq!(tips(), before);
    }
}

#[test]
fn no_strategy_lands_a_withdrawn_commit_of_the_flows_branch() {
    let leak = Leak::in_flow();
    leak.withdraw();
    for strategy in ["merge", "squash", "rebase"] {
        leak.ws.config(&format!("repo.strategy = '{strategy}'"));
        leak.assert_refused("land --push --yes");
        leak.assert_refused("land");
    }
}

#[test]
fn a_rewind_is_noticed_though_the_user_fetched_it_first_and_the_reflog_is_gone() {
    let leak = Leak::in_flow_and_base();
    leak.rewind();
    leak.app.git("fetch");
    leak.app.git("reflog expire --expire=now --all");
    leak.assert_refused("land --push");
}

#[test]
fn a_rebased_copy_of_a_withdrawn_commit_is_refused_too() {
    let leak = Leak::in_flow();
    leak.withdraw();
    let tree = leak.ws.worktree("app", "feat/x");
    tree.git("fetch");
    tree.git("rebase origin/main");
    leak.ws
        .orc("land --push --json")
        .exits(3)
        .error("withdrawn")
        .says("Write leaked");
}

#[test]
fn a_task_does_not_merge_a_withdrawn_commit_back() {
    let leak = Leak::in_flow_and_base();
    leak.withdraw();
    leak.ws.orc("task add Other").succeeds();
    leak.ws.orc("run t-2").exits(3);
    assert_eq!(
        (leak.ws.state("t-2"), leak.app.tip("main")),
        ("blocked/sync".into(), leak.commit.clone())
    );
    assert_mentions(
        &explanation(&leak.ws, "t-2"),
        &["Write leaked", "orc replay"],
    );
}

impl Leak {
    /// The remote has the flow's work, and none of its commits has ever held the key.
    #[track_caller]
    fn assert_published_without_the_key(&self) {
        assert!(self.origin.has("main", "t-1.txt"));
        self.assert_clean();
    }

    #[track_caller]
    fn assert_clean(&self) {
        assert_eq!(
            self.origin
                .git("log --full-history --format=%s main -- leaked"),
            ""
        );
        assert_eq!(
            (self.app.tip("main"), self.app.status()),
            (self.origin.tip("main"), String::new())
        );
    }
}

#[test]
fn the_replay_lands_the_work_without_the_key_and_saves_the_old_branches() {
    for (strategy, is_landed_locally) in [
        ("merge", false),
        ("rebase", false),
        ("merge", true),
        ("squash", true),
    ] {
        let leak = Leak::in_flow();
        leak.ws.config(&format!("repo.strategy = '{strategy}'"));
        if is_landed_locally {
            leak.ws.orc("land").succeeds();
        }
        let old = leak.app.tip("feat/x");
        leak.withdraw();
        leak.assert_refused("land --push");

        let report = leak.ws.orc("land --push --replay --json").succeeds().json();

        leak.assert_published_without_the_key();
        let tree = leak.ws.worktree("app", "feat/x");
        assert!(tree.status().is_empty() && !tree.path().join("leaked").exists());
        let saved = text(&report["replayed"].as_array().unwrap().last().unwrap()["saved"]);
        assert_eq!(
            leak.ws
                .orc(&format!("restore {saved} --json"))
                .succeeds()
                .json()["commit"],
            old
        );
        leak.ws.orc("cleanup feat/x").succeeds();
    }
}

#[test]
fn on_a_terminal_the_replay_is_offered() {
    let leak = Leak::in_flow_and_base();
    leak.withdraw();
    leak.ws
        .terminal("land --push")
        .expect("Write leaked")
        .expect("Replay the work")
        .send("y")
        .wait()
        .succeeds();
    leak.assert_published_without_the_key();
}

#[test]
fn a_replay_that_fails_the_checks_or_conflicts_moves_nothing() {
    let leak = Leak::in_flow();
    leak.withdraw();
    let before = leak.app.tip("feat/x");
    leak.ws
        .checks(["test ! -e t-1.txt || test -e leaked"])
        .orc("replay --json")
        .exits(1)
        .error("checks");
    assert_eq!(leak.app.tip("feat/x"), before);

    let edited = leak.app.commit_on("feat/x", "leaked", "secret\nmore\n");
    leak.ws
        .orc("replay")
        .exits(3)
        .says("conflicts without them in `leaked`")
        .says("git rebase");
    assert_eq!(leak.app.tip("feat/x"), edited);
}

#[test]
fn a_replay_keeps_the_users_commits_and_merges_and_frees_the_tasks() {
    let leak = Leak::in_flow_and_base();
    leak.app.commit("mine", "mine");
    leak.withdraw();
    leak.app.git("fetch");
    leak.app.git("merge --no-commit origin/main");
    leak.app.write("in-merge", "edited");
    leak.app.git("add in-merge");
    leak.app.git("commit -m Merge");
    leak.ws.orc("task add Other").succeeds();
    leak.ws.orc("run t-2").exits(3);

    leak.ws
        .orc("replay")
        .succeeds()
        .says("Replayed `main`")
        .says("Replayed `feat/x`")
        .says("Write leaked");
    leak.ws.orc("run t-2").succeeds();

    assert_eq!(
        leak.app.files("main"),
        ["README.md", "in-merge", "later", "mine", "t-2.txt"]
    );
    assert!(!leak.app.contains("main", &leak.commit) && leak.app.status().is_empty());
    leak.ws.orc("replay").succeeds().says("No branch has");
}

#[test]
fn a_revert_is_replayed_and_names_the_commits_as_the_remote_has_them_now() {
    let leak = Leak::in_flow();
    leak.ws.orc("land --push").succeeds();
    let teammate = leak.origin.add_worktree("main");
    teammate.git(&format!("rebase --onto {0}~ {0}", leak.commit));
    let rebased = teammate.tip("main");
    leak.origin
        .git(&format!("worktree remove {}", teammate.path().display()));
    leak.assert_refused("land --revert");

    leak.ws.orc("land --revert --replay").succeeds();

    leak.assert_clean();
    assert_eq!(leak.origin.files("main"), ["README.md"]);
    assert_mentions(
        &leak.origin.git("log -1 --format=%b main"),
        &[&format!("This reverts commit {rebased}.")],
    );
}

#[test]
fn a_squash_that_the_remote_has_withdrawn_is_not_made_again() {
    let leak = Leak::in_flow();
    leak.app.commit_on("feat/x", "second", "");
    leak.ws
        .config("repo.strategy = 'squash'")
        .orc("land --push")
        .succeeds();
    leak.origin.git("update-ref refs/heads/main main~");
    leak.ws
        .orc("land feat/x --push --replay --json")
        .exits(3)
        .error("landing_withdrawn");
    assert!(!leak.origin.has("main", "t-1.txt"));

    let tree = leak.ws.worktree("app", "feat/x");
    tree.write("t-1.txt", "without the secret");
    tree.git("commit --all --amend --no-edit");
    leak.ws.orc("land feat/x --push").succeeds();
    assert_eq!(leak.origin.show("main", "t-1.txt"), "without the secret");
}

#[test]
fn a_reworded_commit_holds_nothing_up_and_its_old_message_stays_away() {
    let leak = Leak::in_flow_and_base();
    leak.app.commit_on("feat/x", "leaked", "secret\nmore\n");
    let teammate = leak.origin.add_worktree("main");
    teammate.git("commit --amend -m Reworded");
    leak.origin
        .git(&format!("worktree remove {}", teammate.path().display()));
    leak.ws.orc("task add Other").succeeds();
    leak.ws.orc("run t-2").succeeds();

    leak.ws.orc("land --push").succeeds();

    assert!(!leak.origin.contains("main", &leak.commit));
    assert_eq!(
        leak.origin.files("main"),
        ["README.md", "leaked", "t-1.txt", "t-2.txt"]
    );
}

#[test]
fn the_user_can_keep_a_withdrawn_commit_which_then_counts_as_their_own() {
    let leak = Leak::in_flow_and_base();
    leak.withdraw();
    leak.ws
        .orc("replay --keep")
        .succeeds()
        .says("Kept on `main`");
    leak.ws.orc("land").succeeds();
    leak.ws
        .orc("land --push --json")
        .exits(3)
        .error("local_commits")
        .says("Write leaked");
}
