//! Commits that a teammate has force-pushed away never come back by orc's doing.

use orc_testkit::{Repo, Workspace};

use crate::fixtures::{assert_mentions, explanation};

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
        Self { ws, app, origin, commit }
    }

    /// The teammate resets the remote's `main` to before the leak.
    fn rewind(&self) {
        self.origin.git(&format!("update-ref refs/heads/main {}~", self.commit));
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
        self.ws.orc(command).exits(3).says(&self.commit[..7]).says("Write leaked").says("orc replay");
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
    leak.ws.orc("land --push --json").exits(3).error("withdrawn").says("Write leaked");
}

#[test]
fn a_task_does_not_merge_a_withdrawn_commit_back() {
    let leak = Leak::in_flow_and_base();
    leak.withdraw();
    leak.ws.orc("task add Other").succeeds();
    leak.ws.orc("run t-2").exits(3);
    assert_eq!((leak.ws.state("t-2"), leak.app.tip("main")), ("blocked/sync".into(), leak.commit.clone()));
    assert_mentions(&explanation(&leak.ws, "t-2"), &["Write leaked", "orc replay"]);
}
