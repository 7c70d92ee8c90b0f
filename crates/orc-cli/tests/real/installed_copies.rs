//! No work lands where the real runners test an installed copy of the code instead of the tree.

use std::env::{join_paths, split_paths, var_os};
use std::fs;
use std::path::{Path, PathBuf};

use orc_testkit::Workspace;

use crate::programs::installed;

const CALC_PY: &str = "def add(a, b):\n    return a + b\n";
const TEST_PY: &str = "import unittest\nimport calc\n\nclass Calc(unittest.TestCase):\n    def test_add(self):\n        self.assertEqual(calc.add(1, 2), 3)\n";
const UNITTEST: &str = "python3 -m unittest discover -s tests";
const CALC_JS: &str = "exports.add = (a, b) => a + b;\n";
const TEST_JS: &str = "const { add } = require('calc');\nrequire('node:test')('adds', () => require('node:assert').equal(add(1, 2), 3));\n";

/// Returns a repo of `files` with one task, whose checks find `programs` first.
fn project(programs: &[PathBuf], files: &[(&str, &str)]) -> Workspace {
    let ws = Workspace::lone();
    put_on_path(&ws, programs);
    let repo = ws.repo("app");
    repo.write(".gitignore", "node_modules\n__pycache__\n");
    for (path, content) in files {
        repo.write(path, content);
    }
    repo.git("add .");
    repo.git("commit -m 'Add a calculator'");
    ws.orc("task add Work").succeeds();
    ws
}

fn put_on_path(ws: &Workspace, programs: &[PathBuf]) {
    let inherited = var_os("PATH").unwrap_or_default();
    let inherited = split_paths(&inherited).filter(|folder| !folder.ends_with("shims"));
    let folders = programs.iter().cloned().chain(inherited);
    ws.env("PATH", join_paths(folders).unwrap());
}

/// Returns a project with a `src` layout, and the `site-packages` of its active virtual environment.
fn python_project() -> (Workspace, PathBuf) {
    let files = [
        ("src/calc/__init__.py", CALC_PY),
        ("tests/test_calc.py", TEST_PY),
    ];
    let ws = project(&[], &files);
    let environment = ws.home().join("env");
    let arguments = format!("-m venv --without-pip {}", environment.display());
    let python = installed("python").join("python");
    ws.program(python, &arguments).run().succeeds();
    put_on_path(&ws, &[environment.join("bin")]);
    ws.checks([UNITTEST]);
    let version = fs::read_dir(environment.join("lib")).unwrap().next();
    (ws, version.unwrap().unwrap().path().join("site-packages"))
}

fn node_project(script: &str) -> Workspace {
    let package = format!(r#"{{"name": "app", "scripts": {{"test": "{script}"}}}}"#);
    let files = [
        ("package.json", package.as_str()),
        ("src/index.js", CALC_JS),
        ("test/calc.test.js", TEST_JS),
    ];
    let ws = project(&[installed("bin")], &files);
    ws.checks(["npm test"])
        .config("repo.setup = 'mkdir -p node_modules; cp -r src node_modules/calc'");
    ws
}

#[track_caller]
fn starts_no_worker(ws: &Workspace, cause: &str) {
    ws.orc("run").exits(3).says(cause);
    assert!(ws.attempts().is_empty());
}

fn install_copy(site_packages: &Path) {
    fs::create_dir(site_packages.join("calc")).unwrap();
    fs::write(site_packages.join("calc/__init__.py"), CALC_PY).unwrap();
}

#[test]
#[ignore = "needs Python"]
fn a_copy_in_a_virtual_environment_is_named() {
    let (ws, site_packages) = python_project();
    starts_no_worker(&ws, "own package `calc` cannot be imported");
    install_copy(&site_packages);
    starts_no_worker(&ws, "site-packages/calc");

    // The first command fails on a spoiled source, and the tests still load the copy.
    let after_lint = format!("python3 src/calc/__init__.py && {UNITTEST}");
    ws.checks([after_lint.as_str()]);
    starts_no_worker(&ws, "site-packages/calc");

    ws.checks([format!("PYTHONPATH=src {UNITTEST}").as_str()]);
    ws.orc("doctor").succeeds().says("1 test passes in");
    ws.orc("run").succeeds();
}

#[test]
#[ignore = "needs Python"]
fn an_editable_install_of_the_checkout_is_named() {
    let (ws, site_packages) = python_project();
    let sources = ws.root().join("src").display().to_string();
    fs::write(site_packages.join("__editable__.calc-1.pth"), sources).unwrap();
    starts_no_worker(&ws, "points at your own checkout");
    ws.config("sandbox.enabled = false");
    starts_no_worker(&ws, "points at your own checkout");
}

#[test]
#[ignore = "needs Python"]
fn a_runner_that_is_not_installed_is_named() {
    let (ws, _) = python_project();
    ws.checks(["python3 -m pytest"]);
    starts_no_worker(&ws, "the package `pytest` is not installed");
}

#[test]
#[ignore = "needs Node"]
fn a_copy_in_node_modules_is_named_unless_setup_renews_it() {
    let ws = node_project("node --check src/index.js && node --test");
    ws.config("repo.cache = ['node_modules']");
    starts_no_worker(&ws, "`node_modules/calc/index.js` is an old copy");

    let ws = node_project("node --test");
    ws.worker("echo 'a syntax error' >>src/index.js; ok")
        .config("run.attempts = 1");
    ws.orc("run").exits(3).says("`npm test` failed");
    assert_eq!(ws.attempts().len(), 1);
}

#[test]
#[ignore = "needs Node"]
fn a_tool_that_a_script_lacks_is_named() {
    let ws = node_project("nosuchrunner --all");
    starts_no_worker(&ws, "the program `nosuchrunner` was not found");
}

#[test]
#[ignore = "needs pytest"]
fn a_known_failure_hides_no_test_behind_fail_fast() {
    let tests =
        "import calc\ndef test_old(): assert False\ndef test_add(): assert calc.add(1, 2) == 3\n";
    let files = [("calc.py", CALC_PY), ("test_calc.py", tests)];
    let ws = project(&[installed("python")], &files);
    ws.checks(["pytest -x"])
        .config("repo.known_failures = ['test_calc.py::test_old']\nrun.attempts = 1");
    ws.orc("run").succeeds();
    ws.worker("echo 'def add(a, b): return 0' >calc.py; ok");
    ws.orc("task add Break").succeeds();
    ws.orc("run").exits(3).says("test_calc.py::test_add");
}
