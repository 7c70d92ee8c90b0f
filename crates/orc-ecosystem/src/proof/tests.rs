//! Tests of the rules of the proof, on repos in memory.

use std::path::PathBuf;

use orc_model::config::{CommandLine, Config, RepoSettings};
use orc_model::names::{Oid, RepoName};
use orc_model::proof::{CopyKind, InstalledCopy, Missing, Problem};
use orc_model::records::{CheckEnd, CheckResult};
use orc_model::test_results::{TestCase, TestId, TestReport, TestResults, TestStatus};
use serde_json::json;

use super::*;
use crate::suite::{Blobs, File, Files, Tree};

const PYTHON: &[(&str, &str)] = &[
    (
        "pyproject.toml",
        "name = 'fresh'\ndependencies = ['PyYAML']",
    ),
    ("src/calc/__init__.py", ""),
    ("tests/test_calc.py", ""),
    ("run.sh", ""),
];

const MONOREPO: &[(&str, &str)] = &[
    ("api/pyproject.toml", ""),
    ("api/calc.py", ""),
    ("api/tests/test_calc.py", ""),
    ("web/package.json", "{}"),
    ("web/index.js", ""),
    ("web/index.test.js", ""),
];

fn with_tree<T>(texts: &[(&str, &str)], question: impl Fn(Tree) -> T) -> T {
    let (mut files, mut blobs) = (Files::new(), Blobs::default());
    for (path, text) in texts {
        let (mode, id) = (0o100_644, Oid::new(*path));
        blobs.insert(id.clone(), text.as_bytes().to_vec());
        files.insert(path.to_string(), File { mode, id });
    }
    question(Tree {
        files: &files,
        blobs: &blobs,
    })
}

fn shell(text: &str) -> CommandLine {
    CommandLine::Shell(text.into())
}

fn survey(texts: &[(&str, &str)], checks: &[&str]) -> Survey {
    let settings = RepoSettings {
        checks: checks.iter().copied().map(shell).collect(),
        ..Config::default().repo(&RepoName::new("app"))
    };
    with_tree(texts, |tree| Survey::of(tree, &settings))
}

/// Returns a result with the tests in `tests`, of which those that begin with `!` have failed.
fn result(command: &str, code: i32, tests: &str, output: &str) -> CheckResult {
    let case = |name: &str| TestCase {
        id: TestId {
            name: name.trim_start_matches('!').into(),
            file: None,
        },
        status: match name.starts_with('!') {
            true => TestStatus::Failed,
            false => TestStatus::Passed,
        },
        output: String::new(),
    };
    let fields = json!({
        "command": command, "passed": code == 0, "flaky": false, "end": CheckEnd::Exited(code),
        "seconds": 0, "output": output, "log": "",
    });
    let mut result: CheckResult = serde_json::from_value(fields).unwrap();
    if !tests.is_empty() {
        result.report = TestReport::Counted(TestResults {
            cases: tests.split(' ').map(case).collect(),
            ..TestResults::default()
        });
    }
    result
}

/// Returns the checks at fault, if each has passed the tests `a b` on the base.
fn at_fault(texts: &[(&str, &str)], spoiled: &[CheckResult], copy_of: Option<&str>) -> Vec<String> {
    let checks: Vec<&str> = spoiled.iter().map(|it| it.command.as_str()).collect();
    let base: Vec<_> = checks.iter().map(|it| result(it, 0, "a b", "")).collect();
    let copies = Vec::from_iter(copy_of.map(|source| InstalledCopy {
        kind: CopyKind::Installed,
        path: "/env".into(),
        source: source.into(),
    }));
    let runs = Runs {
        base: &base,
        spoiled,
        copies: &copies,
    };
    match judge(&survey(texts, &checks), &runs).problem {
        Some(Problem::StillPasses { checks, .. }) => checks,
        _ => Vec::new(),
    }
}

#[test]
fn only_standard_tools_on_granted_paths_are_plain() {
    let surroundings = Surroundings {
        variable: &|name| (name == "OUT").then_some("/granted"),
        writable: &[PathBuf::from("/granted")],
    };
    for (check, expected) in [
        ("test ! -e a || { echo $(ls) >>\"$OUT/x\"; exit 1; }", true),
        ("! git log | grep x ../api/y", true),
        ("LC_COLLATE=C TZ=UTC ls -l", true),
        ("PATH=bin ls", false),
        ("GIT_EXTERNAL_DIFF=tool git diff", false),
        ("TZ=$(./tool) ls", false),
        ("nosuchtool test", false),
        ("echo $(./tool)", false),
        ("git fetch", false),
        ("test -n \"$TOKEN\"", false),
        ("cat ~/data", false),
        ("echo >/elsewhere", false),
        ("cat $OUT/../x", false),
    ] {
        assert_eq!(is_plain(&shell(check), &surroundings), expected, "{check}");
    }
}

#[test]
fn a_tool_is_missing_but_what_a_task_could_write_is_not() {
    let program = |name: &str| Some(Missing::Program(name.into()));
    let package = |name: &str| Some(Missing::Package(name.into()));
    let own_package = Some(Missing::OwnPackage("calc".into()));
    let permission = Some(Missing::Permission("./run.sh".into()));
    let no_file = "No such file or directory";
    for (code, output, expected) in [
        (127, "sh: 1: jest: not found", program("jest")),
        (1, "ci.sh: line 3: go: command not found", program("go")),
        (2, &format!("make: tox: {no_file}"), program("tox")),
        (
            127,
            &format!("orc: cannot run `x`: {no_file} (os error 2)"),
            program("x"),
        ),
        (
            127,
            "sh: 1: .venv/bin/tox: not found",
            program(".venv/bin/tox"),
        ),
        (126, "sh: 1: ./run.sh: Permission denied", permission),
        (127, "", Some(Missing::UnnamedProgram)),
        (1, "/bin/python3: No module named pytest", package("pytest")),
        (1, "Error: No module named 'yaml'", package("yaml")),
        (1, "Error: No module named 'calc'", own_package),
        (1, "Error: No module named 'fresh'", None),
        (1, "Error: No module named 'calc.new'", None),
        (127, "sh: 1: ./new.sh: not found", None),
        (127, &format!("bash: new.sh: {no_file}"), None),
        (1, &format!("cat: done: {no_file}"), None),
        (1, "error: user: not found", None),
    ] {
        let failed = result("check", code, "", output);
        let found = with_tree(PYTHON, |tree| find_missing(&failed, tree));
        assert_eq!(found, expected, "{output}");
    }
}

#[test]
fn a_failed_install_or_a_wrong_command_cannot_run() {
    let script = Some(Missing::Script("tset".into()));
    let argument = Some(Missing::Argument("--cov".into()));
    for (output, expected) in [
        ("npm error code E401", Some(Missing::Login)),
        (
            "error: no matching package named `itoa` found",
            Some(Missing::Download),
        ),
        ("npm error Missing script: \"tset\"", script.clone()),
        ("make: *** No rule to make target 'tset'.  Stop.", script),
        (
            "make: *** No rule to make target 'a.c', needed by 'a'.  Stop.",
            None,
        ),
        ("pytest: error: unrecognized arguments: --cov", argument),
        ("app.py: error: unrecognized arguments: --new", None),
        ("expected 200, got 401 Unauthorized", None),
    ] {
        let failed = result("check", 1, "", output);
        let found = with_tree(PYTHON, |tree| find_missing(&failed, tree));
        assert_eq!(found, expected, "{output}");
    }
    let in_new_repo = result("npm test", 1, "", "npm error Missing script: \"test\"");
    assert_eq!(
        with_tree(&[], |tree| find_missing(&in_new_repo, tree)),
        None
    );
    let mut endless = result("vitest", 1, "a", "");
    endless.end = CheckEnd::TimedOut { limit: "1h".into() };
    assert_eq!(
        with_tree(PYTHON, |tree| find_missing(&endless, tree)),
        Some(Missing::Time)
    );
    let in_a_test = result("npm test", 1, "!a", "npm error code E404");
    assert_eq!(
        with_tree(PYTHON, |tree| find_missing(&in_a_test, tree)),
        None
    );
}

#[test]
fn test_commands_claim_to_run_the_code_and_lints_do_not() {
    let claims = |check: &&str| survey(PYTHON, &[check]).has_test_command();
    let tests = ["pytest", "make test", "ctest", "python tests/test_calc.py"];
    assert!(tests.iter().all(claims));
    let others = ["test -e x", "ruff check tests", "sh run.sh", "go vet"];
    assert!(!others.iter().any(claims));
}

#[test]
fn tests_manifests_and_build_files_are_no_sources() {
    let paths = "a.py setup.py conftest.py tests/b.py vite.config.ts x.d.ts dist/x.js go.mod";
    let texts: Vec<_> = paths.split(' ').map(|path| (path, "")).collect();
    let sources = survey(&texts, &["pytest"]).sources;
    assert_eq!(Vec::from_iter(sources.iter().map(|it| &it.path)), ["a.py"]);
}

#[test]
fn a_spoiled_program_fails_before_it_can_exit() {
    let text = "import sys\nif __name__ == '__main__':\n    sys.exit(0)\n";
    let spoiled = String::from_utf8(spoil("a.py", "", text.as_bytes()).unwrap()).unwrap();
    assert!(spoiled.starts_with("import sys\nraise RuntimeError('spoiled"));
    assert_eq!(spoil("a.py", "", b"\0encrypted"), None);
}

#[test]
fn each_part_of_a_monorepo_needs_a_check_that_fails() {
    let (api, web) = ("cd api && pytest", "npm test --prefix web");
    let passes = |check| result(check, 0, "a b", "");
    let fails = |check| result(check, 1, "!a !b", "");
    assert!(at_fault(MONOREPO, &[fails(api), fails(web)], None).is_empty());
    assert_eq!(at_fault(MONOREPO, &[passes(api), fails(web)], None), [api]);

    let only_web = [result(
        "make test",
        1,
        "a !b",
        "Error: spoiled by orc in web.",
    )];
    assert!(at_fault(MONOREPO, &only_web, Some("web/index.js")).is_empty());
    assert!(!at_fault(MONOREPO, &only_web, Some("api/calc.py")).is_empty());
}

#[test]
fn another_check_of_the_same_code_excuses_one_that_loads_no_copy() {
    let results = [
        result("pytest -k docs", 0, "a b", ""),
        result("pytest", 1, "!a b", ""),
    ];
    assert!(at_fault(PYTHON, &results, None).is_empty());
    let copy = Some("src/calc/__init__.py");
    assert_eq!(at_fault(PYTHON, &results, copy), ["pytest -k docs"]);
}

#[test]
fn a_failing_type_check_does_not_stand_in_for_the_tests() {
    let results = [result("pytest && mypy .", 1, "a b", "")];
    assert!(!at_fault(PYTHON, &results, None).is_empty());
    let no_sources = &PYTHON[2..];
    assert!(at_fault(no_sources, &[result("pytest", 0, "a b", "")], None).is_empty());
}

#[test]
fn a_crash_or_another_failure_is_no_known_failure() {
    let is_known =
        |code, tests| fails_only_in_known_tests(&result("", code, tests, ""), &["a".into()]);
    assert!(is_known(1, "!a b"));
    assert!(!is_known(1, "!a !b") && !is_known(139, "!a b") && !is_known(1, "a b"));
}

#[test]
fn known_failures_need_the_tests_to_come_last() {
    let scripts = r#"{"scripts": {"test": "tsc && jest", "all": "jest && eslint ."}}"#;
    for (check, expected) in [
        ("cd . && pytest -x", true),
        ("npm test", true),
        ("npm run all", false),
        ("tape test/*.js | tap-spec", true),
        ("tape test/*.js | tap-spec && eslint .", false),
        ("pytest | grep -v slow", false),
        ("pytest && mypy .", false),
        ("pytest; ./e2e.sh", false),
    ] {
        let ends = with_tree(&[("package.json", scripts)], |tree| {
            ends_with_its_tests(tree, &shell(check))
        });
        assert_eq!(ends, expected, "{check}");
    }
}

#[test]
fn a_file_that_declares_no_test_is_not_missed() {
    let texts = [
        ("a_test.go", "package a\nfunc TestAdd(t *testing.T) {}"),
        ("b_test.go", "package a\nfunc TestSub(t *testing.T) {}"),
        ("export_test.go", "package a\nvar Add = add"),
        ("main_test.go", "package a\nfunc TestMain(m *testing.M) {}"),
        (
            "speed_test.go",
            "package a\nfunc BenchmarkA(b *testing.B) {}",
        ),
        ("shown_test.go", "package a\nfunc ExampleAdd() {}"),
        (
            "run_test.go",
            "package a\nfunc Example() {\n// Output: 1\n}",
        ),
        ("test_helpers.py", "def make_user(): ..."),
        ("test_sum.py", "def test_sum(): ..."),
        ("test-setup.js", "export const port = 1"),
        ("sum.test.js", "it.each([1])('sums', () => {})"),
        ("sum.test-d.ts", "expectType<number>(sum(1))"),
    ];
    let results = [result("go test", 0, "TestAdd", "")];
    let survey = survey(&texts, &["go test"]);
    assert_eq!(
        with_tree(&texts, |tree| survey.files_not_run(tree, &results)),
        ["b_test.go", "run_test.go", "sum.test.js", "test_sum.py"]
    );
}

#[test]
fn a_build_script_that_bun_runs_is_not_spoiled() {
    let scripts = r#"{"scripts": {"build": "bun build.ts", "test": "bun test"}}"#;
    let texts = [("package.json", scripts), ("build.ts", ""), ("sum.ts", "")];
    let sources = survey(&texts, &["bun run build && bun run test"]).sources;
    assert_eq!(
        Vec::from_iter(sources.iter().map(|it| &it.path)),
        ["sum.ts"]
    );
}

#[test]
fn a_missing_module_is_told_from_one_that_is_not_built() {
    let unbuilt = "Cannot find module '/app/node_modules/@shop/cart/dist/index.js'";
    assert!(mentions_missing_package("Cannot find module '@shop/cart'"));
    assert!(!mentions_missing_package("Cannot find module '../lib'"));
    assert!(!mentions_missing_package(unbuilt));
    let missing = with_tree(MONOREPO, |tree| {
        find_missing(&result("npm test", 1, "", unbuilt), tree)
    });
    assert_eq!(missing, Some(Missing::Package("@shop/cart".into())));
}

#[test]
fn a_pinned_toolchain_that_rustup_cannot_install_is_named() {
    let missing = |then: &str| {
        let output = format!("info: syncing channel updates for '1.80'\n{then}");
        with_tree(PYTHON, |tree| {
            find_missing(&result("cargo test", 1, "", &output), tree)
        })
    };
    assert_eq!(
        missing("error: could not create temp file"),
        Some(Missing::RustToolchain("1.80".into()))
    );
    assert_eq!(missing("info: done\nerror: could not compile"), None);
}
