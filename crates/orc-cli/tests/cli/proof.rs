//! The checks are proved before a worker is paid. The real runners are tested in `real/installed_copies.rs`.

use orc_testkit::{HttpServer, Workspace};

use crate::evidence::calculator;
use crate::fixtures::{assert_mentions, explanation, two_repos};
use crate::mcp_client::{Mcp, merge};

/// Tests the `add` of the file that `$LIBRARY` names.
const TEST: &str = r#"echo run >>"$SCRATCH/runs"; . "$LIBRARY"; test "$(add 2 2)" = 4"#;
const LIBRARY: &str = "add() { echo $(($1 + $2)); }\n";
const ON_SOURCES: &str = "LIBRARY=src/calc.sh sh tests/calc.sh";
const ON_COPY: &str = "LIBRARY=node_modules/calc.sh sh tests/calc.sh";
const COPIES_ONCE: &str = "repo.setup = 'mkdir -p node_modules; cp src/calc.sh node_modules'
                           repo.cache = ['node_modules']";

fn library(check: &str) -> Workspace {
    let ws = Workspace::lone();
    let repo = ws.repo("app");
    repo.write(".gitignore", "node_modules\n");
    repo.write("src/calc.sh", LIBRARY);
    repo.write("tests/calc.sh", TEST);
    repo.git("add .");
    repo.git("commit -m 'Add a library'");
    ws.checks([check]);
    ws
}

fn add_and_run(ws: &Workspace) -> orc_testkit::Output {
    ws.orc("task add Work").succeeds();
    ws.orc("run")
}

/// Returns a command that asks `server` for `path`, and succeeds whatever comes of that.
fn fetch(server: &HttpServer, path: &str) -> String {
    format!("git ls-remote {} || true", server.url(path))
}

fn was_asked(server: &HttpServer, path: &str) -> bool {
    server.requests().iter().any(|it| it.contains(path))
}

#[test]
fn a_missing_tool_stops_its_own_repo_until_the_next_run() {
    let ws = two_repos();
    ws.repo("api").commit("check.sh", "$SCRATCH/tool\n");
    ws.config("repos.api.checks = ['sh check.sh']");
    for repo in ["api", "api", "ui"] {
        ws.orc(&format!("task add Work --repo {repo}")).succeeds();
    }
    ws.orc("run --all-repos")
        .exits(3)
        .says("correct the command")
        .omits("without this task's change");
    assert_eq!(ws.attempts().len(), 1);
    assert_eq!(ws.state("t-3"), "closed/landed");
    assert_mentions(&explanation(&ws, "t-1"), &["tool` was not found"]);
    ws.orc("doctor").exits(1).says("tool` was not found");
    ws.orc("flow 'Add a login' --repos api --yes")
        .exits(3)
        .says("tool` was not found");

    std::os::unix::fs::symlink("/usr/bin/env", ws.scratch().join("tool")).unwrap();
    ws.orc("run --all-repos").succeeds();
    assert_eq!(ws.state("t-1"), "closed/landed");
}

#[test]
fn a_task_may_write_the_script_that_a_check_runs() {
    let ws = Workspace::lone();
    ws.checks(["./new.sh"])
        .worker("echo true >new.sh; chmod +x new.sh; ok");
    ws.orc("doctor").succeeds().says("fails on `main`");
    add_and_run(&ws).succeeds();
    assert_eq!(ws.state("t-1"), "closed/landed");
}

#[test]
fn one_proof_serves_all_tasks_and_later_runs() {
    let ws = library(ON_SOURCES);
    ws.worker("ok").config("run.attempts = 1");
    ws.orc("task add First").succeeds();
    add_and_run(&ws);
    add_and_run(&ws);
    assert_eq!(ws.attempts().len(), 3);
    assert_eq!(ws.evidence("runs"), "run\nrun");
    ws.orc("doctor")
        .succeeds()
        .says("fails when the code is broken");
}

#[test]
fn nothing_lands_on_the_word_of_a_check_that_tests_a_copy() {
    let ws = library(ON_COPY);
    ws.config(COPIES_ONCE);
    let cause = "`node_modules/calc.sh` is an old copy of `src/calc.sh`";
    add_and_run(&ws).exits(3).says(cause);
    assert!(ws.attempts().is_empty());

    let tip = ws.repo("app").tip("main");
    ws.orc("start feat").succeeds();
    ws.worktree("app", "feat").commit("notes", "");
    ws.orc("land feat").exits(3).says(cause);
    let mut client = Mcp::start(&ws, "");
    let tree = client.changed("notes");
    let decision = client.judged(&tree);
    let id = client.begin("gate_merge", merge(&tree, &decision));
    assert!(client.outcome(id).unwrap_err().to_string().contains(cause));
    assert_eq!(ws.repo("app").tip("main"), tip);
}

#[test]
fn a_copy_that_setup_makes_again_is_as_good_as_the_sources() {
    let ws = library(ON_COPY);
    ws.config(COPIES_ONCE.lines().next().unwrap());
    add_and_run(&ws).succeeds();
}

#[test]
fn a_first_test_that_ignores_the_code_is_found_at_the_gate() {
    let ws = Workspace::lone();
    ws.checks(["sh tests/calc.sh"])
        .worker("mkdir src tests; echo 'add() { :; }' >src/calc.sh; echo true >tests/calc.sh; ok");
    add_and_run(&ws).exits(3).says("still passes");
    assert!(!ws.repo("app").has("main", "src/calc.sh"));
}

#[test]
fn known_failures_are_accepted_and_no_others() {
    let ws = calculator("echo $ORC_TASK >notes; test $ORC_TASK = t-1 || echo 7 >product; ok");
    ws.repo("app").commit("sum", "5\n");
    ws.orc("doctor").succeeds().says("fails: adds");

    ws.config("repo.known_failures = ['adds']\nrun.attempts = 1");
    add_and_run(&ws).succeeds();
    ws.orc("log t-1")
        .says("1 passed, 0 new, 0 lost, 1 known failure");
    add_and_run(&ws).exits(3).says("in `multiplies`");

    ws.checks(["sh run.sh && true"]);
    ws.orc("doctor").says("commands after its tests");
}

#[test]
fn hosts_are_learned_only_from_code_that_the_user_handed_over() {
    let (mirror, other) = (HttpServer::remote(""), HttpServer::remote(""));
    let ws = Workspace::lone();
    let repo = ws.repo("app");
    repo.commit("install.sh", &fetch(&mirror, "/setup"));
    ws.config("repo.setup = 'sh install.sh'").worker(&format!(
        "{}; echo '; {}' >>install.sh; ok",
        fetch(&mirror, "/worker"),
        fetch(&other, "/landed"),
    ));
    add_and_run(&ws).succeeds();
    assert!(was_asked(&mirror, "/worker"));

    repo.commit("notes", "A commit of the user's on top.\n");
    std::fs::remove_dir_all(repo.path().join(".git/orc")).unwrap();
    ws.orc("doctor")
        .succeeds()
        .says(&format!("{}, reached by `sh install.sh`", mirror.address))
        .omits(&other.address.to_string());
    assert!(other.requests().is_empty());
}

#[test]
fn a_host_that_the_repo_names_needs_no_run() {
    let mirror = HttpServer::remote("");
    let ws = Workspace::lone();
    let settings = format!("registry={}\n", mirror.url("/"));
    ws.repo("app").commit(".npmrc", &settings);
    ws.worker(&format!("{}; touch done; ok", fetch(&mirror, "/worker")));
    add_and_run(&ws).succeeds();
    assert!(was_asked(&mirror, "/worker"));
    ws.orc("doctor").says("named in .npmrc");
}

#[test]
fn the_run_on_spoiled_sources_reaches_the_hosts_that_were_just_learned() {
    let mirror = HttpServer::remote("");
    let ws = library(ON_SOURCES);
    // A `setup` that writes outside the caches runs again on the spoiled sources.
    ws.config(&format!(
        "repo.setup = 'curl -fsS {} >downloaded'",
        mirror.url("/")
    ));
    ws.orc("doctor").says("and fails when the code is broken");
}

#[test]
fn a_port_on_the_loopback_is_learned_only_from_the_settings_at_the_top() {
    let (mirror, other) = (HttpServer::local(""), HttpServer::local(""));
    let ws = Workspace::lone();
    for (file, server) in [(".npmrc", &mirror), ("fixtures/.npmrc", &other)] {
        ws.repo("app")
            .commit(file, &format!("registry={}\n", server.url("/")));
    }
    let setup = format!("{}; {}", fetch(&mirror, "/setup"), fetch(&other, "/setup"));
    ws.config(&format!("repo.setup = '{setup}'"));
    ws.orc("doctor").succeeds().says("named in .npmrc");
    assert!(was_asked(&mirror, "/setup"));
    assert!(other.requests().is_empty());
}

#[test]
fn a_pipe_does_not_hide_a_missing_tool() {
    let ws = Workspace::lone();
    ws.checks(["nosuchtool test | cat"]);
    add_and_run(&ws).exits(3).says("`nosuchtool` was not found");
    assert!(ws.attempts().is_empty());
}

#[test]
fn a_tool_that_the_gate_lacks_pays_no_worker() {
    let ws = Workspace::lone();
    ws.config("gate.checks = ['nosuchtool test']");
    let cause = "`nosuchtool` was not found";
    ws.orc("doctor").exits(1).says(cause);
    add_and_run(&ws).exits(3).says(cause);
    assert!(ws.attempts().is_empty());

    ws.config("gate.checks = ['true']").orc("run").succeeds();
    assert_eq!(ws.state("t-1"), "closed/landed");
}
