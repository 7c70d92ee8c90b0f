//! Stories in which a teammate acts on a flow's pull requests. Each runs on any forge.

use orc_testkit::forge::{By, TestForge};
use orc_testkit::{Repo, Workspace, wait_until};

/// Calls a macro with the names of all the stories.
macro_rules! each_story {
    ($make_tests:ident) => {
        $make_tests!(
            a_review_fix_stays_on_the_bottom_when_the_next_one_needs_the_top,
            a_teammates_commit_stays_on_its_layer,
            a_top_layer_merged_into_its_parent_counts_as_merged,
            a_middle_layer_squashed_into_its_parent_counts_as_merged,
            a_file_pushed_out_of_a_pull_request_is_not_put_back,
            a_fix_pushed_out_of_a_layer_is_not_put_back,
            a_retargeted_pull_request_is_followed_only_when_the_user_says_so,
            a_retargeted_layer_is_not_moved_back,
            an_updated_branch_is_kept_and_holds_nothing_up,
            a_closed_layer_is_opened_again_only_when_the_user_says_so
        );
    };
}
pub(crate) use each_story;

pub const BOTTOM: &str = "feat/x-01-one";
pub const SECOND: &str = "feat/x-02-two";
pub const THIRD: &str = "feat/x-03-three";

/// The flow `feat/x` of the repo `app`, whose slices add `t-1.txt`, `t-2.txt` and so on.
pub struct Scene<'a> {
    pub ws: Workspace,
    pub forge: &'a dyn TestForge,
}

impl<'a> Scene<'a> {
    pub fn finished(forge: &'a dyn TestForge, slices: usize) -> Self {
        let ws = Workspace::lone();
        forge.host(&ws, "app");
        let mut plan = String::from("# Steps\n");
        for (number, title) in (1..=slices).zip(["One", "Two", "Three"]) {
            plan += &format!("### Slice {number}: {title}\n- repo: app\n");
            if number > 1 {
                plan += &format!("- depends_on: [{}]\n", number - 1);
            }
        }
        ws.config("ship.poll = '50ms'")
            .write("../plan.md", &plan)
            .orc("start feat/x --plan ../plan.md")
            .succeeds();
        ws.orc("run").succeeds();
        Self { ws, forge }
    }

    pub fn single(forge: &'a dyn TestForge, slices: usize) -> Self {
        let scene = Self::finished(forge, slices);
        scene.ws.orc("ship --yes").succeeds();
        scene
    }

    pub fn stacked(forge: &'a dyn TestForge, slices: usize) -> Self {
        let scene = Self::finished(forge, slices);
        scene.ws.orc("stack-pr --yes").succeeds();
        scene
    }

    pub fn worktree(&self) -> Repo {
        self.ws.worktree("app", "feat/x")
    }

    pub fn tip(&self, branch: &str) -> String {
        self.forge.tip("app", branch)
    }

    /// The user's checkout, with all that the forge has.
    pub fn fetched(&self) -> Repo {
        let app = self.ws.repo("app");
        app.git("fetch origin");
        app
    }

    /// The files of a branch on the forge, apart from the README.
    pub fn files(&self, branch: &str) -> Vec<String> {
        self.fetched().files(&self.tip(branch)).split_off(1)
    }

    pub fn holds(&self, branch: &str, commit: &str) -> bool {
        self.fetched().contains(&self.tip(branch), commit)
    }

    pub fn states(&self) -> Vec<&'static str> {
        self.forge
            .pulls("app")
            .iter()
            .map(|pull| pull.state)
            .collect()
    }

    /// Comments on the first pull request, so that the next `address` runs `script`.
    pub fn ask_for(&self, script: &str) {
        self.ws.worker(&format!("{script}; ok"));
        self.forge
            .comment("app", 1, By::Writer, "t-1.txt", 1, "Please change this");
    }

    /// A teammate changes `branch` with these git commands, and force-pushes it.
    pub fn rewrite(&self, branch: &str, commands: &[&str]) {
        let clone = self.forge.clone_at("app", branch);
        for command in commands {
            clone.git(command);
        }
        clone.git("push --force origin HEAD");
    }

    /// Gitea takes a moment to show a push in its pull requests, and refuses to merge them until then.
    pub fn settle(&self) {
        wait_until("the pull requests show their branches", || {
            let pulls = self.forge.pulls("app");
            pulls
                .iter()
                .all(|pull| pull.state != "open" || pull.head == self.tip(&pull.head_branch))
        });
    }

    #[track_caller]
    pub fn lands(&self, files: &[&str]) {
        self.ws.orc("land").succeeds();
        assert_eq!(self.files("main"), files);
        self.ws.orc("cleanup").succeeds();
        assert_eq!(self.ws.repo("app").branches(), ["main"]);
    }
}

pub fn a_review_fix_stays_on_the_bottom_when_the_next_one_needs_the_top(forge: &dyn TestForge) {
    let scene = Scene::stacked(forge, 2);
    scene.ask_for("echo first > first-fix");
    scene.ws.orc("address --yes").succeeds();
    let with_first_fix = scene.tip(BOTTOM);
    assert_eq!(scene.files(BOTTOM), ["first-fix", "t-1.txt"]);

    scene.ask_for("echo second >> t-1.txt; echo second >> t-2.txt");
    scene.ws.orc("address --yes").succeeds();
    assert_eq!(scene.tip(BOTTOM), with_first_fix);
    assert_eq!(
        scene.fetched().show(&scene.tip(SECOND), "t-2.txt"),
        "Two\nsecond"
    );
    assert_eq!(
        forge
            .comments("app", 1)
            .iter()
            .filter(|text| text.contains("The change is in #2"))
            .count(),
        1
    );

    scene.ask_for("echo third > third-fix");
    scene.ws.orc("address --yes").succeeds();
    assert!(scene.holds(BOTTOM, &with_first_fix));
    assert_eq!(scene.files(BOTTOM), ["first-fix", "t-1.txt", "third-fix"]);
    scene.lands(&["first-fix", "t-1.txt", "t-2.txt", "third-fix"]);
}

pub fn a_teammates_commit_stays_on_its_layer(forge: &dyn TestForge) {
    let scene = Scene::stacked(forge, 3);
    let on_bottom = forge.commit_on("app", BOTTOM, "theirs", "x\n");
    let on_middle = forge.commit_on("app", SECOND, "t-2.txt", "A suggestion, applied\n");
    scene.ws.orc("land --json").exits(3).error("remote_ahead");
    scene.fetched();
    for commit in [&on_bottom, &on_middle] {
        scene.worktree().git(&format!("merge --no-edit {commit}"));
    }
    scene.ws.orc("ship --yes").succeeds();
    assert_eq!(scene.tip(BOTTOM), on_bottom);
    assert!(scene.holds(SECOND, &on_middle) && scene.holds(THIRD, &scene.tip(SECOND)));

    scene.ask_for("echo fix > fix");
    scene.ws.orc("address --yes").succeeds();
    assert!(scene.holds(BOTTOM, &on_bottom) && scene.holds(SECOND, &on_middle));
    assert_eq!(scene.files(BOTTOM), ["fix", "t-1.txt", "theirs"]);
    scene.ws.config("repos.app.strategy = 'squash'");
    scene.lands(&["fix", "t-1.txt", "t-2.txt", "t-3.txt", "theirs"]);
    assert_eq!(
        scene.fetched().show("origin/main~", "t-2.txt"),
        "A suggestion, applied"
    );
}

pub fn a_top_layer_merged_into_its_parent_counts_as_merged(forge: &dyn TestForge) {
    let scene = Scene::stacked(forge, 2);
    forge.merge("app", 2, "merge");
    let merge = scene.tip(BOTTOM);
    let status = scene.ws.orc("status --json").succeeds().json();
    assert_eq!(status["flows"][0]["status"], "in_progress");
    assert_eq!(status["flows"][0]["pulls"][1]["state"], "merged");
    scene
        .ws
        .orc("cleanup feat/x")
        .exits(3)
        .says("has not landed");
    scene.ws.orc("ship --yes").succeeds();
    assert_eq!(
        (scene.states(), scene.tip(BOTTOM)),
        (vec!["open", "merged"], merge.clone())
    );

    scene.ask_for("echo more >> t-2.txt");
    scene.ws.orc("address --yes").succeeds();
    assert!(scene.holds(BOTTOM, &merge));
    scene.lands(&["t-1.txt", "t-2.txt"]);
    assert_eq!(
        (scene.states(), forge.branches("app")),
        (vec!["merged"; 2], vec!["main".to_owned()])
    );
}

pub fn a_middle_layer_squashed_into_its_parent_counts_as_merged(forge: &dyn TestForge) {
    let scene = Scene::stacked(forge, 3);
    forge.merge("app", 2, "squash");
    let squash = scene.tip(BOTTOM);
    scene.lands(&["t-1.txt", "t-2.txt", "t-3.txt"]);
    assert_eq!(scene.states(), ["merged"; 3]);
    assert_eq!(forge.pulls("app")[0].head, squash);
}

pub fn a_file_pushed_out_of_a_pull_request_is_not_put_back(forge: &dyn TestForge) {
    let scene = Scene::single(forge, 1);
    scene.ask_for("echo secret > key; echo fine > notes");
    scene.ws.orc("address --yes").succeeds();
    let leak = scene.tip("feat/x");
    scene.rewrite("feat/x", &["rm key", "commit --amend --no-edit"]);
    let cleaned = scene.tip("feat/x");
    scene.settle();

    scene.ask_for("echo fix > fix");
    for command in ["ship --yes", "land", "address --yes"] {
        scene
            .ws
            .orc(command)
            .exits(3)
            .says(&leak[..7])
            .says("orc replay");
        assert_eq!(scene.tip("feat/x"), cleaned);
    }
    scene.ws.orc("replay").succeeds();
    scene.ws.orc("address --yes").succeeds();
    assert!(scene.holds("feat/x", &cleaned) && !scene.holds("feat/x", &leak));
    scene.lands(&["fix", "notes", "t-1.txt"]);
}

pub fn a_fix_pushed_out_of_a_layer_is_not_put_back(forge: &dyn TestForge) {
    let scene = Scene::stacked(forge, 2);
    scene.ask_for("echo secret > key; echo fine > notes");
    scene.ws.orc("address --yes").succeeds();
    let leak = scene.tip(BOTTOM);
    scene.rewrite(BOTTOM, &["rm key", "commit --amend --no-edit"]);
    let cleaned = scene.tip(BOTTOM);
    for command in ["ship --yes", "land"] {
        scene
            .ws
            .orc(command)
            .exits(3)
            .says("Address a review comment")
            .says("orc replay");
    }

    scene.ws.orc("replay").succeeds();
    scene.ws.orc("ship --yes").succeeds();
    assert_eq!(scene.tip(BOTTOM), cleaned);
    assert!(!scene.holds(SECOND, &leak));
    scene.lands(&["notes", "t-1.txt", "t-2.txt"]);
}

pub fn a_retargeted_pull_request_is_followed_only_when_the_user_says_so(forge: &dyn TestForge) {
    let scene = Scene::single(forge, 1);
    let main = scene.tip("main");
    forge
        .clone_at("app", "main")
        .git("push origin main:release");
    forge.commit_on("app", "release", "rival", "x\n");
    forge.retarget("app", 1, "release");
    for command in ["land", "ship --yes"] {
        scene
            .ws
            .orc(&format!("{command} --json"))
            .exits(3)
            .error("retargeted")
            .says("--follow-base");
    }
    assert_eq!(
        (forge.pulls("app")[0].base.as_str(), scene.states()),
        ("release", vec!["open"])
    );

    scene
        .ws
        .checks(["test ! -e rival || test ! -e t-1.txt"])
        .orc("ship --yes --follow-base")
        .fails()
        .says("rival");
    scene.ws.orc("land").fails().says("rival");
    scene.ws.checks(["true"]).orc("land").succeeds();
    assert_eq!(scene.files("release"), ["rival", "t-1.txt"]);
    assert_eq!(scene.tip("main"), main);
    scene.ws.orc("cleanup").succeeds();
}

pub fn a_retargeted_layer_is_not_moved_back(forge: &dyn TestForge) {
    let scene = Scene::stacked(forge, 2);
    forge.retarget("app", 2, "main");
    scene.ws.orc("land --json").exits(3).error("retargeted");
    scene.ask_for("echo fix > fix");
    scene
        .ws
        .orc("address --yes --json")
        .exits(3)
        .error("retargeted");
    assert_eq!(
        (forge.pulls("app")[1].base.as_str(), scene.states()),
        ("main", vec!["open"; 2])
    );

    // This is also how a forge leaves the layer when the one below is merged and its branch is deleted.
    forge.merge("app", 1, "squash");
    scene.ws.orc("ship --yes").succeeds();
    scene.lands(&["fix", "t-1.txt", "t-2.txt"]);
}

pub fn an_updated_branch_is_kept_and_holds_nothing_up(forge: &dyn TestForge) {
    let scene = Scene::single(forge, 1);
    let before_rebase = scene.tip("feat/x");
    for (how, file) in [("rebase", "a"), ("merge", "b")] {
        forge.commit_on("app", "main", file, "x\n");
        forge.update_branch("app", 1, how);
        let updated = scene.tip("feat/x");
        scene.ws.orc("ship --yes").succeeds();
        assert_eq!(scene.tip("feat/x"), updated);

        scene.settle();
        scene.ask_for(&format!("echo fix > fix-{file}"));
        scene.ws.orc("address --yes").succeeds();
        assert!(scene.holds("feat/x", &updated) && !scene.holds("feat/x", &before_rebase));
    }
    forge.commit_on("app", "main", "c", "x\n");
    forge.update_branch("app", 1, "merge");
    let updated = scene.tip("feat/x");
    scene.lands(&["a", "b", "c", "fix-a", "fix-b", "t-1.txt"]);
    assert_eq!(forge.pulls("app")[0].head, updated);
}

pub fn a_closed_layer_is_opened_again_only_when_the_user_says_so(forge: &dyn TestForge) {
    let scene = Scene::stacked(forge, 3);
    forge.close("app", 2);
    for command in ["ship --yes", "land"] {
        scene
            .ws
            .orc(&format!("{command} --json"))
            .exits(3)
            .error("pull_closed")
            .says("app#2");
    }
    scene.ask_for("echo fix > fix");
    scene
        .ws
        .orc("address --yes --json")
        .exits(3)
        .error("pull_closed");
    assert_eq!(scene.states(), ["open", "closed", "open"]);

    scene.ws.orc("ship --yes --reopen").succeeds();
    assert_eq!(scene.states(), ["open", "closed", "open", "open"]);
    scene.lands(&["fix", "t-1.txt", "t-2.txt", "t-3.txt"]);
}
