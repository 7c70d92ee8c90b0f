//! Starting a flow whose branch name is already in use.

use orc_testkit::{Terminal, Workspace};
use serde_json::json;

use crate::fixtures::{PLAN, each, two_repos};

const START: &str = "start feat/sso --all-repos";

/// `feat/sso` has a commit of its own in `api`, and is free in `ui`.
fn diverged() -> Workspace {
    let ws = two_repos();
    ws.repo("api").git("branch feat/sso");
    ws.repo("api").commit_on("feat/sso", "earlier.txt", "");
    ws
}

fn prompt(ws: &Workspace) -> Terminal {
    let mut terminal = ws.terminal(START);
    terminal
        .expect("⛔ Gate — branch collision")
        .expect("api")
        .expect("Abort");
    terminal
}

/// Starts the flow, and gives its branch in each repo.
#[track_caller]
fn branches(ws: &Workspace, args: &str) -> Vec<String> {
    each(
        &ws.orc(&format!("{args} --json")).succeeds().json()["worktrees"],
        "branch",
    )
    .into_iter()
    .map(Into::into)
    .collect()
}

/// The refs, worktrees and files of both repos, and the flows and tasks.
fn everything(ws: &Workspace) -> Vec<String> {
    let looks = [
        "for-each-ref refs/heads refs/orc",
        "worktree list",
        "status --porcelain --ignored",
        "config --local -l",
    ];
    let repos = ["api", "ui"]
        .into_iter()
        .flat_map(|repo| looks.map(|look| ws.repo(repo).git(look)));
    let worktrees = ws.root().join(".orc/.worktrees").exists().to_string();
    repos
        .chain([worktrees, ws.orc("status --json").succeeds().stdout])
        .collect()
}

#[test]
fn a_branch_that_is_only_on_the_remote_is_fetched_and_continued() {
    let ws = two_repos();
    let origin = ws.repo("api").add_origin();
    origin.git("branch feat/sso");
    let theirs = origin.commit_on("feat/sso", "theirs.txt", "");
    ws.orc(START).succeeds();
    assert_eq!(ws.worktree("api", "feat/sso").tip("HEAD"), theirs);
    assert_eq!(
        ws.worktree("ui", "feat/sso").tip("HEAD"),
        ws.repo("ui").tip("main")
    );
}

#[test]
fn a_branch_at_the_base_or_behind_it_is_taken_up_at_the_base() {
    let ws = two_repos();
    ws.repo("api").git("branch feat/sso");
    ws.repo("ui").git("branch feat/sso");
    ws.repo("ui").commit("later.txt", "");
    ws.orc(START).succeeds().omits("collision");
    for repo in ["api", "ui"] {
        assert_eq!(
            ws.worktree(repo, "feat/sso").tip("HEAD"),
            ws.repo(repo).tip("main")
        );
    }
}

#[test]
fn with_no_terminal_every_collision_is_named_and_yes_settles_none() {
    let ws = diverged();
    ws.repo("ui").git("switch -c feat/sso");
    let before = everything(&ws);
    let stopped = ws
        .orc(&format!("{START} --yes"))
        .exits(3)
        .says("⛔ Gate — branch collision")
        .says("--on-collision");
    stopped
        .says("api: `feat/sso` has 1 commit")
        .says("ui: `feat/sso` is checked out");
    ws.orc(&format!("{START} --on-collision abort --json"))
        .exits(3)
        .error("aborted");
    assert_eq!(everything(&ws), before);
}

#[test]
fn a_branch_that_is_checked_out_elsewhere_cannot_be_adopted() {
    let ws = two_repos();
    ws.repo("api").git("branch feat/sso");
    let theirs = ws.repo("api").add_worktree("feat/sso");
    ws.orc(&format!("{START} --on-collision adopt"))
        .exits(3)
        .says(theirs.path().to_str().unwrap());
    prompt(&ws).press("\x1b").wait().exits(3).omits("Adopt");
    assert_eq!(
        branches(&ws, &format!("{START} --on-collision suffix-conflicting")),
        ["feat/sso-api", "feat/sso"]
    );
}

#[test]
fn feat_is_in_the_way_of_feat_x_whatever_the_suffix() {
    let ws = two_repos();
    ws.repo("api").git("branch feat");
    let before = everything(&ws);
    ws.orc(START).exits(3).says("beside the branch `feat`");
    for choice in ["suffix-all", "suffix-conflicting", "adopt"] {
        ws.orc(&format!("{START} --on-collision {choice}"))
            .exits(3)
            .says("another name");
    }
    prompt(&ws).pick(1).wait().exits(3).omits("Suffix");
    assert_eq!(everything(&ws), before);
}

#[test]
fn feat_x_is_in_the_way_of_feat_until_it_has_a_suffix() {
    let ws = diverged();
    ws.orc("start feat --all-repos")
        .exits(3)
        .says("beside the branch `feat/sso`");
    assert_eq!(
        branches(&ws, "start feat --all-repos --on-collision suffix-all"),
        ["feat-2", "feat-2"]
    );
}

#[test]
fn branches_with_the_same_sanitised_name_get_a_folder_each() {
    let ws = two_repos();
    let names = ["feat/sso", "feat-sso", "feat+sso"];
    let flows = names.map(|name| {
        ws.orc(&format!("start {name} --all-repos --json"))
            .succeeds()
            .json()
    });
    for (name, flow) in names.iter().zip(&flows) {
        for path in each(&flow["worktrees"], "path") {
            assert_eq!(ws.repo_at(path).git("branch --show-current"), *name);
        }
    }
}

#[test]
fn a_suffix_passes_over_names_that_any_repo_or_remote_has() {
    let ws = diverged();
    ws.repo("ui").git("branch feat/sso-2");
    ws.repo("ui").add_origin().git("branch feat/sso-3");
    assert_eq!(
        branches(&ws, &format!("{START} --on-collision suffix-all")),
        ["feat/sso-4", "feat/sso-4"]
    );
}

#[test]
fn a_recovery_that_is_not_needed_is_not_used() {
    assert_eq!(
        branches(&two_repos(), &format!("{START} --on-collision suffix-all")),
        ["feat/sso", "feat/sso"]
    );
}

#[test]
fn the_prompt_suffixes_all_repos() {
    let ws = diverged();
    prompt(&ws).pick(0).wait().succeeds();
    assert_eq!(
        ws.repo("api").branches(),
        ["feat/sso", "feat/sso-2", "main"]
    );
    assert_eq!(ws.repo("ui").branches(), ["feat/sso-2", "main"]);
}

#[test]
fn the_prompt_suffixes_the_conflicting_repos_and_work_follows_the_override() {
    let ws = diverged();
    let (api, earlier) = (ws.repo("api"), ws.repo("api").tip("feat/sso"));
    ws.write("plan.md", PLAN)
        .terminal(&format!("{START} --plan plan.md"))
        .expect("Abort")
        .pick(1)
        .wait()
        .succeeds();
    ws.orc("run --flow feat/sso").succeeds();
    assert!(api.has("feat/sso-api", "t-1.txt") && ws.repo("ui").has("feat/sso", "t-2.txt"));
    assert_eq!(api.tip("feat/sso"), earlier);
}

#[test]
fn the_prompt_shows_the_commits_before_it_adopts_them() {
    let ws = diverged();
    let before = everything(&ws);
    prompt(&ws)
        .pick(2)
        .expect("Write earlier.txt")
        .expect("part of the flow?")
        .press("n")
        .wait()
        .exits(3);
    assert_eq!(everything(&ws), before);
    prompt(&ws)
        .pick(2)
        .expect("Write earlier.txt")
        .expect("part of the flow?")
        .press("y")
        .wait()
        .succeeds();
    assert!(ws.worktree("api", "feat/sso").has("HEAD", "earlier.txt"));
}

#[test]
fn adopting_by_flag_shows_the_commits_too() {
    let ws = diverged();
    let earlier = ws.repo("api").tip("feat/sso");
    ws.orc(&format!("{START} --on-collision adopt"))
        .succeeds()
        .says(&format!("{} Write earlier.txt", &earlier[..8]));
    assert_eq!(ws.worktree("api", "feat/sso").tip("HEAD"), earlier);
}

#[test]
fn the_prompt_asks_for_another_name_until_one_will_do() {
    let ws = diverged();
    let mut terminal = prompt(&ws);
    terminal
        .pick(3)
        .expect("New branch name")
        .press("two words\r")
        .expect("cannot be a branch name");
    terminal
        .expect("New branch name")
        .press("feat/sso\r")
        .expect("⛔ Gate")
        .expect("Abort");
    terminal
        .pick(3)
        .expect("New branch name")
        .press("feat/login\r")
        .wait()
        .succeeds();
    assert_eq!(ws.repo("ui").branches(), ["feat/login", "main"]);
}

#[test]
fn every_way_out_of_the_prompt_leaves_nothing() {
    let ws = diverged();
    let before = everything(&ws);
    for keys in ["jjjj\r", "\x1b", "\x03"] {
        prompt(&ws).press(keys).wait().exits(3).says("nothing was");
    }
    for keys in ["\r", "\x03"] {
        prompt(&ws)
            .pick(3)
            .expect("New branch name")
            .press(keys)
            .wait()
            .exits(3)
            .says("nothing was");
    }
    ws.terminal(&format!("{START} --yes"))
        .expect("Abort")
        .press("\x1b")
        .wait()
        .exits(3);
    assert_eq!(everything(&ws), before);
    assert!(!ws.root().join(".orc").exists());
}

#[test]
fn an_abort_does_not_tie_a_symlinked_member_to_the_workspace() {
    let ws = diverged();
    let real = ws.home().join("ui");
    std::fs::rename(ws.root().join("ui"), &real).unwrap();
    std::os::unix::fs::symlink(&real, ws.root().join("ui")).unwrap();
    ws.orc(&format!("{START} --on-collision abort")).exits(3);
    assert_eq!(
        ws.orc_in(&real, "context --json").succeeds().json()["repos"],
        json!(["ui"])
    );
}

#[test]
fn a_failure_in_one_repo_undoes_the_others() {
    for behind in [false, true] {
        let ws = two_repos();
        if behind {
            ws.repo("api").git("branch feat/sso");
            ws.repo("api").commit("later.txt", "");
        }
        ws.write("plan.md", PLAN)
            .write("ui/.git/refs/heads/feat/sso.lock", "");
        let before = everything(&ws);
        ws.orc(&format!("{START} --plan plan.md"))
            .exits(1)
            .says("Nothing was started");
        assert_eq!(everything(&ws), before);
        assert_eq!(ws.orc("task list --json").succeeds().json(), json!([]));

        std::fs::remove_file(ws.root().join("ui/.git/refs/heads/feat/sso.lock")).unwrap();
        assert_eq!(branches(&ws, START), ["feat/sso", "feat/sso"]);
    }
}
