//! `orc init` finds and proves the checks of published projects, and of small ones made for a case.

use std::env::{join_paths, split_paths, var_os};
use std::path::Path;

use orc_testkit::Workspace;
use serde_json::{Value, json};

use crate::programs::{installed, write_home};

const ADDS: &str = "test('adds', () => assert.equal(sum(1, 2), 3));";

/// Returns a repo with no `orc.toml`, whose user has the pinned toolchains and an agent that adds
/// each task's title as a line to `source`.
fn new_user(source: &str) -> Workspace {
    let ws = Workspace::lone().unconfigured();
    let cargo_folder = Path::new(env!("CARGO")).parent().unwrap().to_owned();
    let pinned = [installed("python"), cargo_folder];
    let inherited = var_os("PATH").unwrap_or_default();
    let folders = pinned.into_iter().chain(split_paths(&inherited));
    ws.env("PATH", join_paths(folders).unwrap());
    let wheels = installed("wheels").canonicalize().unwrap();
    ws.env("PIP_NO_INDEX", "1").env("PIP_FIND_LINKS", &wheels);
    let config = format!(
        r#"
        run.agent = "script"
        run.attempts = 1
        sandbox.readable = [{wheels:?}]
        agents.script.command = ["sh", "-c", """
        echo "$ORC_TASK_TITLE" >>{source}
        printf '===RESULT===\n{{"status":"ok"}}\n'
        """]
        "#
    );
    write_home(&ws, ".config/orc/config.toml", config);
    ws
}

fn commit_all(ws: &Workspace) {
    ws.repo("app").git("add --all");
    ws.repo("app").git("commit -m Import");
}

/// Runs a task whose agent adds `line`, and asserts that the proof of `init` is reused.
fn add_line(ws: &Workspace, line: &str) {
    ws.orc(&format!("task add '{line}'")).succeeds();
    let run = ws.orc("run");
    assert!(!run.stderr.contains("proving"), "{}", run.stderr);
}

/// Runs `init` on a published project, then a `harmless` and a `breaking` change of `source`.
/// Returns what `init` has reported of the repo.
fn try_project(name: &str, source: &str, harmless: &str, breaking: &str) -> Value {
    let ws = new_user(source);
    ws.program("cp", "-R")
        .arg(installed(&format!("projects/{name}")).join("."))
        .arg(ws.root())
        .run()
        .succeeds();
    commit_all(&ws);

    let report = ws.orc("init --json").succeeds().json()["repos"][0].take();
    assert_eq!(report["proved"], true, "{report:#}");
    add_line(&ws, harmless);
    assert_eq!(ws.state("t-1"), "closed/landed");
    add_line(&ws, breaking);
    assert!(ws.read(source).ends_with(harmless));
    assert!(ws.orc("log t-2").succeeds().stdout.contains("exit code"));
    report
}

#[test]
#[ignore = "needs the pinned projects"]
fn a_python_package_with_a_src_layout_and_tox() {
    let source = "src/cachetools/keys.py";
    let report = try_project("cachetools", source, "# Harmless", "hashkey = None");
    assert!(report["setup"].as_str().unwrap().contains("-e ."));
    assert!(report["tests_passed"].as_u64().unwrap() > 200);
}

#[test]
#[ignore = "needs the pinned projects"]
fn a_rust_crate() {
    let report = try_project("strsim", "src/lib.rs", "// Harmless", "fn jaro() {}");
    assert!(report["tests_passed"].as_u64().unwrap() > 80);
}

/// Returns a repo with these npm scripts and tests.
fn node_project(scripts: &str, tests: &str) -> Workspace {
    let ws = new_user("sum.js");
    let imports = "const test = require('node:test'), assert = require('node:assert');";
    ws.write("package.json", &format!(r#"{{"scripts": {{{scripts}}}}}"#))
        .write("sum.js", "module.exports = (a, b) => a + b;\n")
        .write(
            "test/sum.test.js",
            &format!("{imports}\nconst sum = require('../sum');\n{tests}\n"),
        );
    commit_all(&ws);
    ws
}

#[test]
#[ignore = "needs Node"]
fn a_command_that_cannot_run_gives_way_and_only_lints_that_pass_are_kept() {
    let scripts = r#""test": "nosuchtool", "lint": "exit 1", "typecheck": "node --check sum.js""#;
    let ws = node_project(scripts, ADDS);

    let report = ws.orc("init --json").succeeds().json();

    let repo = &report["repos"][0];
    assert_eq!(repo["checks"], json!(["node --test", "npm run typecheck"]));
    assert_eq!(repo["dropped_checks"], json!(["npm run lint"]));
    add_line(&ws, "// Harmless");
    assert_eq!(ws.state("t-1"), "closed/landed");
}

#[test]
#[ignore = "needs Node"]
fn a_command_that_cannot_fail_gives_way() {
    let ws = node_project(r#""test": "node --version""#, ADDS);
    let report = ws.orc("init --json").succeeds().json();
    assert_eq!(report["repos"][0]["checks"], json!(["node --test"]));
}

#[test]
#[ignore = "needs Node"]
fn a_subfolder_that_cannot_be_checked_is_protected() {
    let ws = node_project(r#""test": "node --test""#, ADDS);
    let manifest = r#"{"scripts": {"test": "nosuchtool"}}"#;
    ws.repo("app").commit("web/package.json", manifest);
    ws.orc("init").succeeds().says("app: 1 test passes");
    assert!(ws.read("orc.toml").contains(r#"protected = ["/web"]"#));
}

#[test]
#[ignore = "needs Node"]
fn tests_that_already_fail_are_recorded_only_with_consent() {
    let tests = format!("{ADDS} test('joins', () => assert.equal(sum(1, 2), 12));");
    let ws = node_project(r#""test": "node --test""#, &tests);

    ws.orc("init").succeeds().says("known_failures = [");
    assert!(!ws.read("orc.toml").contains("known_failures"));

    std::fs::remove_file(ws.root().join("orc.toml")).unwrap();
    ws.orc("init --yes").succeeds().says("known failure: ");
    add_line(&ws, "// Harmless");
    assert_eq!(ws.state("t-1"), "closed/landed");
}
