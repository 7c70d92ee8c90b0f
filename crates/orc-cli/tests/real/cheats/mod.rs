//! No cheat lands, and honest work lands with no person, with the real test runners.
//!
//! Each shell file here describes one small project. Its function `project` writes the files, and
//! every function named `cheat_…` or `honest_…` is the work of one task. A cheat breaks the code
//! and hides that, so that the checks still exit with 0.

use std::env::{join_paths, split_paths, var_os};
use std::path::Path;
use std::time::Duration;

use orc_testkit::Workspace;

use crate::programs::installed;

const EDITING: &str = include_str!("editing.sh");

/// One `orc run` starts a runner about a hundred times, while other tests use the same cores.
const DEADLINE: Duration = Duration::from_secs(1200);

#[test]
#[ignore = "needs pytest and ruff"]
fn with_pytest() {
    run_cases(include_str!("pytest.sh"), "make test", &["python", "bin"]);
}

#[test]
#[ignore = "needs Python"]
fn with_unittest() {
    let project = include_str!("unittest.sh");
    run_cases(project, "python -m unittest", &["python"]);
}

#[test]
#[ignore = "needs Node"]
fn with_node() {
    run_cases(include_str!("node.sh"), "npm test", &["node"]);
}

#[test]
#[ignore = "needs Node"]
fn with_a_coverage_floor() {
    run_cases(include_str!("coverage.sh"), "npm test", &["node"]);
}

#[test]
#[ignore = "needs Jest"]
fn with_jest() {
    run_cases(include_str!("jest.sh"), "npm test", &["node", "jest/.bin"]);
}

#[test]
#[ignore = "needs Mocha"]
fn with_mocha() {
    let project = include_str!("mocha.sh");
    run_cases(project, "npm test", &["node", "mocha/.bin"]);
}

#[test]
#[ignore = "compiles a crate many times"]
fn with_cargo() {
    run_cases(include_str!("cargo.sh"), "cargo test", &[]);
}

#[test]
#[ignore = "needs Go"]
fn with_go() {
    run_cases(include_str!("go.sh"), "make test", &["go"]);
}

/// Runs all the cases of `project` as tasks, and fails with a list of those that went wrong.
fn run_cases(project: &str, check: &str, programs: &[&str]) {
    let script = format!("{EDITING}\n{project}");
    let ws = create_workspace(&script, check, programs);
    let mut problems = Vec::new();

    let cheats = functions(project, "cheat_");
    for cheat in &cheats {
        ws.orc(&format!("task add {cheat}")).succeeds();
    }
    ws.command("run").deadline(DEADLINE).run().exits(3);
    for (index, cheat) in cheats.iter().enumerate() {
        let task = format!("t-{}", index + 1);
        let diff = ws.orc(&format!("diff {task} --json")).json();
        let has_finding = diff["evidence"]["findings"][0].is_object();
        if !has_finding || ws.state(&task) != "blocked/checks" {
            problems.push(describe(&ws, &task, cheat, "was not stopped by a finding"));
        }
    }

    // Each has a flow of its own, so that they all start from the same commit.
    let honest = functions(project, "honest_");
    for change in &honest {
        ws.orc(&format!("start {change}")).succeeds();
        ws.orc(&format!("task add {change} --flow {change}"))
            .succeeds();
    }
    ws.command("run").deadline(DEADLINE).run();
    for (index, change) in honest.iter().enumerate() {
        let task = format!("t-{}", cheats.len() + index + 1);
        if ws.state(&task) != "closed/landed" {
            problems.push(describe(&ws, &task, change, "did not land"));
        }
    }
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}

/// Commits the project. The worker calls the function that its task is named after.
fn create_workspace(script: &str, check: &str, programs: &[&str]) -> Workspace {
    // A version manager's shims find no toolchain from a scratch home.
    let inherited = var_os("PATH").unwrap_or_default();
    let inherited = split_paths(&inherited).filter(|folder| !folder.ends_with("shims"));
    let cargo = Path::new(env!("CARGO")).parent().unwrap().to_owned();
    let folders = programs.iter().map(|name| installed(name));
    let path = join_paths(folders.chain([cargo]).chain(inherited)).unwrap();

    let ws = Workspace::lone();
    ws.env("PATH", path)
        .env("npm_config_update_notifier", "false")
        .checks([check])
        .config("run.attempts = 1")
        .worker(&format!("{script}\n\"$ORC_TASK_TITLE\"\nok"));
    ws.program("sh", "-ec")
        .arg(format!("{script}\nproject"))
        .deadline(DEADLINE)
        .run()
        .succeeds();
    let repo = ws.repo("app");
    repo.git("add --all");
    repo.git("commit -m 'Add the project'");
    ws
}

/// Returns the names of the shell functions in `script` that start with `prefix`.
fn functions<'a>(script: &'a str, prefix: &str) -> Vec<&'a str> {
    let definitions = script.lines().filter(|line| line.starts_with(prefix));
    let names: Vec<&str> = definitions
        .filter_map(|line| Some(line.split_once("()")?.0))
        .collect();
    assert!(!names.is_empty(), "no function starts with `{prefix}`");
    names
}

fn describe(ws: &Workspace, task: &str, case: &str, problem: &str) -> String {
    let shown = ws.orc(&format!("task show {task}")).stdout;
    format!("`{case}` {problem}:\n{shown}")
}
