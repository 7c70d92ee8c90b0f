//! What `orc doctor` finds, and that it only looks.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use orc_testkit::Workspace;
use orc_testkit::forge::{FakeGithub, TestForge};

use crate::fixtures::{
    assert_mentions, each, finished_flow, one_task, planned_flow, text, two_repos,
};

/// Where namespaces are refused, `doctor` always warns of what that leaves open.
fn is_about_this_machine(finding: &serde_json::Value) -> bool {
    !orc_testkit::has_namespaces()
        && finding["status"] == "warn"
        && text(&finding["message"]).contains("without namespaces")
}

/// Asserts that these findings, as `status name`, are all that are not `ok`. Gives their messages and hints.
#[track_caller]
fn finds(ws: &Workspace, expected: &[&str]) -> String {
    let ok = !expected.iter().any(|finding| finding.starts_with("fail"));
    let report = ws.orc("doctor --json").exits(i32::from(!ok)).json();
    let amiss = || {
        report["checks"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|finding| finding["status"] != "ok" && !is_about_this_machine(finding))
    };
    let found: Vec<_> = amiss()
        .map(|finding| format!("{} {}", text(&finding["status"]), text(&finding["name"])))
        .collect();
    assert_eq!(found, expected, "{report:#}");
    assert_eq!(report["ok"], ok);
    amiss()
        .map(|finding| {
            format!(
                "{}\n{}\n",
                text(&finding["message"]),
                text(&finding["hint"])
            )
        })
        .collect()
}

fn program(ws: &Workspace, name: &str, script: &str) -> PathBuf {
    let path = ws.scratch().join(name);
    fs::write(&path, format!("#!/bin/sh\n{script}\n")).unwrap();
    fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
    path
}

/// Every path under `folder`, with its content.
fn contents(folder: &Path) -> Vec<(PathBuf, Vec<u8>)> {
    let mut paths: Vec<_> = folder
        .read_dir()
        .into_iter()
        .flatten()
        .map(|entry| entry.unwrap().path())
        .collect();
    paths.sort();
    let with_children = |path: PathBuf| {
        [
            contents(&path),
            vec![(path.clone(), fs::read(path).unwrap_or_default())],
        ]
        .concat()
    };
    paths.into_iter().flat_map(with_children).collect()
}

fn sign_with(ws: &Workspace, script: &str) {
    let repo = ws.repo("api");
    repo.git("config commit.gpgsign true");
    repo.git(&format!(
        "config gpg.program '{}'",
        program(ws, "signer", script).display()
    ));
}

#[test]
fn a_healthy_workspace_passes_and_is_left_as_it_was() {
    for ws in [two_repos(), finished_flow()] {
        ws.repo("api")
            .add_origin()
            .commit_on("main", "unfetched.txt", "");
        sign_with(
            &ws,
            r"cat >/dev/null; printf '\n[GNUPG:] SIG_CREATED \n' >&2; echo signature",
        );
        let before = [contents(ws.root()), contents(&ws.home())];
        finds(&ws, &[]);
        ws.orc("doctor")
            .succeeds()
            .says("works without input")
            .says("`origin` answers")
            .says("0 failures");
        assert!(
            [contents(ws.root()), contents(&ws.home())] == before,
            "a file has changed"
        );
    }
}

#[test]
fn outside_any_repo_git_and_the_agents_are_still_checked() {
    let ws = Workspace::empty();
    ws.env("PATH", ws.scratch());
    assert_mentions(
        &finds(&ws, &["fail git", "warn workspace", "fail agent/claude"]),
        &["install git 2.38"],
    );

    program(&ws, "claude", r#": > "$SCRATCH/ran""#);
    program(&ws, "git", "echo git version 2.9.5");
    assert_mentions(
        &finds(&ws, &["fail git", "warn workspace"]),
        &["2.9.5 is too old"],
    );
    program(&ws, "git", "echo 'git version 2.38.0 (Apple Git-1)'");
    finds(&ws, &["warn workspace"]);
    assert!(!ws.raised("ran"));
}

#[test]
fn a_broken_configuration_is_one_finding_among_the_others() {
    let ws = two_repos();
    ws.write("orc.toml", "[run]\nwrokers = 2\n");
    assert_mentions(&finds(&ws, &["fail config"]), &["line 2", "`workers`"]);
    ws.orc("doctor")
        .exits(1)
        .says("hint: did you mean")
        .says("repo/ui/identity");
}

#[test]
fn a_missing_agent_fails_only_if_it_is_the_default() {
    let ws = Workspace::lone();
    ws.config(
        "agents.a.command = ['absent-one']\nagents.b.command = 'MODE=1 absent-two -p'\nagents.c.command = 'cd x; y'\nagents.c.hosts = []",
    );
    assert_mentions(
        &finds(&ws, &["warn agent/a", "warn agent/b"]),
        &["absent-one", "absent-two"],
    );
    ws.config("run.agent = 'b'");
    finds(&ws, &["fail agent/b", "warn agent/a"]);
}

#[test]
fn a_pool_that_cannot_be_made_is_found() {
    let ws = Workspace::lone();
    fs::write(ws.home().join(".local"), "").unwrap();
    assert_mentions(&finds(&ws, &["fail pool"]), &[".local", "XDG_STATE_HOME"]);
}

#[test]
fn a_newer_or_damaged_store_is_found_and_not_touched() {
    const USER_VERSION: usize = 60;
    const SECOND_PAGE: usize = 4096;
    for (offset, cause) in [
        (USER_VERSION, "newer"),
        (0, "damaged"),
        (SECOND_PAGE, "damaged"),
    ] {
        let ws = one_task();
        let path = ws.root().join(".git/orc/orc.db");
        let mut store = fs::read(&path).unwrap();
        store[offset..offset + 4].fill(0x7f);
        fs::write(&path, &store).unwrap();
        assert_mentions(&finds(&ws, &["fail store"]), &[cause]);
        assert!(
            fs::read(&path).unwrap() == store,
            "the store was written to"
        );
    }
}

#[test]
fn a_lost_saved_ref_is_found_and_the_hint_brings_it_back() {
    let ws = finished_flow();
    ws.orc("cleanup feat/sso --force").succeeds();
    let saved = ws.orc("restore --json").succeeds().json();
    let repo = each(&saved, "repo")[0];
    ws.repo(repo)
        .git(&format!("update-ref -d {}", each(&saved, "ref")[0]));

    let said = finds(&ws, &[&format!("fail repo/{repo}/saved")]);
    ws.repo(repo).git(
        said.lines()
            .find_map(|line| line.strip_prefix("  git "))
            .unwrap(),
    );
    finds(&ws, &[]);
}

#[test]
fn each_repo_has_findings_of_its_own() {
    let ws = two_repos();
    ws.init_repo("new");
    ws.config("repos.api.base = 'develop'\nrepos.ui.checks = []")
        .write("ui/.git/index.lock", "");
    ws.repo("ui").git("config user.name ''");
    let expected = [
        "fail repo/api/base",
        "fail repo/new/commit",
        "warn repo/ui/checks",
        "warn repo/ui/identity",
        "warn repo/ui/index",
    ];
    assert_mentions(
        &finds(&ws, &expected),
        &[
            "`develop`",
            "--allow-empty",
            "user.name",
            "ui/.git/index.lock",
        ],
    );
    assert!(ws.root().join("ui/.git/index.lock").exists());
}

#[test]
fn a_remote_that_is_gone_or_silent_is_found() {
    let ws = two_repos();
    fs::remove_dir_all(ws.repo("api").add_origin().path()).unwrap();
    ws.repo("ui").add_origin();
    ws.repo("ui").git(&format!(
        "config remote.origin.uploadpack '{}'",
        program(&ws, "silent", "cat >/dev/null").display()
    ));
    ws.config("run.git_timeout = '1s'\nrepo.base = 'main'");
    assert_mentions(
        &finds(&ws, &["fail repo/api/remote", "fail repo/ui/remote"]),
        &["no answer", "git fetch origin"],
    );
}

#[test]
fn a_signer_that_fails_or_waits_is_found() {
    let ws = two_repos();
    sign_with(&ws, "exit 2");
    assert_mentions(&finds(&ws, &["fail repo/api/signing"]), &["failed to sign"]);
    sign_with(&ws, "exec tail -f /dev/null");
    ws.config("run.git_timeout = '1s'");
    assert_mentions(
        &finds(&ws, &["fail repo/api/signing"]),
        &["no answer", "unlock"],
    );
}

#[test]
fn a_filter_counts_only_where_a_file_needs_it() {
    let ws = two_repos();
    let api = ws.repo("api");
    api.commit(".gitattributes", "*.md filter=vault\n");
    finds(&ws, &["warn repo/api/filters"]);
    api.git(r#"config --global filter.vault.smudge '"absent-vault" smudge %f'"#);
    assert_mentions(&finds(&ws, &["fail repo/api/filters"]), &["`absent-vault`"]);
    api.git("config --global filter.vault.smudge cat");
    finds(&ws, &[]);
}

#[test]
fn a_worktree_that_is_gone_unlinked_or_off_its_branch_is_found() {
    let ws = planned_flow();
    let (api, ui) = (
        ws.worktree("api", "feat/sso"),
        ws.worktree("ui", "feat/sso"),
    );
    api.git("switch --detach");
    finds(&ws, &["warn repo/api/worktree/feat/sso"]);

    fs::remove_dir_all(api.path()).unwrap();
    fs::remove_file(ui.path().join(".git")).unwrap();
    let said = finds(
        &ws,
        &[
            "fail repo/api/worktree/feat/sso",
            "fail repo/ui/worktree/feat/sso",
        ],
    );
    for (repo, command) in ["api", "ui"]
        .into_iter()
        .zip(said.split('`').filter_map(|part| part.strip_prefix("git ")))
    {
        ws.repo(repo).git(command);
    }
    finds(&ws, &[]);
}

#[test]
fn a_forge_is_asked_about_the_token_once_the_settings_are_trusted() {
    let (ws, github) = (Workspace::lone(), FakeGithub::start());
    github.host(ws.worker("ok").checks(["true"]), "app");
    ws.orc("doctor").succeeds().says("knows the token as `orc`");

    ws.env("GH_TOKEN", "expired-secret");
    let said = finds(&ws, &["fail repo/app/forge"]);
    assert!(
        said.contains("GH_TOKEN") && !said.contains("expired-secret"),
        "{said}"
    );

    ws.repo("app").commit("orc.toml", &ws.read("orc.toml"));
    let before = github.count("GET", "/user");
    finds(&ws, &["warn repo/app/forge"]);
    assert_eq!(github.count("GET", "/user"), before);
}

#[test]
fn what_a_members_own_file_sets_in_vain_is_named() {
    let ws = two_repos();
    ws.repo("api").commit("db", "");
    let heeded = "run.agent = 'scripted'\nrepo.checks = ['true']\ngate.protected = ['db']\nrepos.api.base = 'main'\n";
    ws.write("api/orc.toml", heeded);
    finds(&ws, &[]);

    let rest = "gate.checks = ['test -d api']\nrepo.forge = 'gitea'\nrepos.ui.base = 'x'\nsandbox.hidden = ['~/x']";
    ws.write("api/orc.toml", &format!("{heeded}{rest}"));
    let keys = [
        "`gate.checks`",
        "`repo.forge`",
        "`repos.ui.base`",
        "`sandbox.hidden`",
    ];
    assert_mentions(&finds(&ws, &["warn repo/api/config"]), &keys);
    assert_mentions(&ws.orc("run --all-repos").succeeds().stderr, &keys);

    ws.config("gate.checks = ['true', 'test -d api']\nsandbox.hidden = ['~/x']");
    ws.orc("run --all-repos")
        .says("`repo.forge`")
        .omits("gate.checks")
        .omits("sandbox.hidden");
}
