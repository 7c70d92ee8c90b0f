//! A pass stands in for a run of the checks only when all that they can see is the same.

use std::os::unix::fs::PermissionsExt;

use orc_testkit::Workspace;

use crate::fixtures::one_task;

const NO_WIP_COMMITS: &str = "! git log --format=%s origin/main..HEAD | grep WIP";

/// A lone repo with the flow `feat`, on which a person has committed `content`.
fn flow_with_a_commit(check: &str, content: &str) -> Workspace {
    let ws = Workspace::lone();
    ws.checks([check]).orc("start feat").succeeds();
    ws.worktree("app", "feat").commit("notes", content);
    ws
}

#[test]
fn a_tasks_pass_against_the_flows_branch_is_no_pass_against_the_base() {
    let ws = flow_with_a_commit("git diff --check origin/main", "trailing blanks  \n");
    ws.orc("land --json").exits(1).error("checks");
    ws.orc("task add Harmless --flow feat").succeeds();
    ws.orc("run").succeeds();

    ws.orc("land --json").exits(1).error("checks");

    assert_eq!(ws.repo("app").files("main"), ["README.md"]);
}

#[test]
fn a_pass_does_not_hold_for_other_commits_with_the_same_files() {
    let rewrites: [&[&str]; 2] = [
        &["commit --amend -m WIP"],
        &[
            "reset --soft main",
            "commit --only --allow-empty -m WIP",
            "commit -C ORIG_HEAD",
        ],
    ];
    for rewrite in rewrites {
        let ws = flow_with_a_commit(NO_WIP_COMMITS, "fine\n");
        ws.orc("qa").succeeds();
        for command in rewrite {
            ws.worktree("app", "feat").git(command);
        }
        ws.orc("land --json").exits(1).error("checks");
    }
}

#[test]
fn the_checks_of_a_task_see_the_commit_as_it_will_land_and_run_once() {
    let ws = one_task();
    ws.checks([r#"git log -1 --format='%an <%ae>%n%B' >> "$SCRATCH/seen""#])
        .orc("run")
        .succeeds();
    let landed = ws.repo("app").git("log -1 '--format=%an <%ae>%n%B' main");
    assert_eq!(ws.evidence("seen").trim_end(), landed.trim_end());
}

#[test]
fn a_pass_does_not_hold_in_another_environment() {
    let ws = flow_with_a_commit(
        r#"echo run >> "$SCRATCH/runs"; test -z "$STRICT""#,
        "fine\n",
    );
    ws.config("sandbox.env = ['SCRATCH', 'STRICT']");
    ws.orc("qa").succeeds();
    ws.command("land --json")
        .env("STRICT", "1")
        .run()
        .exits(1)
        .error("target");
    let runs = ws.evidence("runs");

    ws.command("land")
        .env("SHLVL", "3")
        .env("OLDPWD", "/")
        .run()
        .succeeds();

    assert_eq!(ws.evidence("runs"), runs);
}

#[test]
fn a_pass_does_not_hold_once_a_program_that_the_check_starts_has_changed() {
    let ws = flow_with_a_commit("true && lint notes", "fine\n");
    let lint = ws.scratch().join("lint");
    ws.env(
        "PATH",
        format!(
            "{}:{}",
            ws.scratch().display(),
            std::env::var("PATH").unwrap()
        ),
    );
    let install = |script: &str| {
        std::fs::write(&lint, script).unwrap();
        std::fs::set_permissions(&lint, std::fs::Permissions::from_mode(0o755)).unwrap();
    };
    install("#!/bin/sh\n");
    ws.orc("qa").succeeds();

    install("#!/bin/sh\ntest ! -e \"$1\"\n");

    ws.orc("land --json").exits(1).error("checks");
}
