//! orc reads each test's result from the real `node --test`, Jest, Vitest, Mocha and tape.

use orc_model::test_results::TestStatus::{Failed, Passed, Skipped};
use orc_model::test_results::{SelectedTests, TestId, TestSelection};

use crate::checked::{Checked, Project};
use crate::programs::installed;

const ADD: &str = "exports.add = (a, b) => (process.env.QUIT ? process.exit(0) : a + b);\n";

/// Tests for each runner that has `describe` and `it`.
const SUITE: &str = r#"
const assert = require("node:assert");
const { add } = require("../add.js");
describe("add", () => {
  it("is wrong", () => assert.strictEqual(add(1, 2), 4));
  it("sums", () => assert.strictEqual(add(1, 2), 3));
  it.skip("waits", () => {});
});
"#;

const GOOD: &str = "it('is good', async () => { require('../add.js').add(1, 2); });\n";
const BROKEN: &str = "require('./missing.js');\n";

/// Returns a project with a failing suite, a passing file and one that cannot be loaded. Each starts with `header`.
fn project(programs: &[std::path::PathBuf], header: &str) -> Project {
    let [suite, good, broken] = [SUITE, GOOD, BROKEN].map(|tests| format!("{header}{tests}"));
    let files = [
        (".gitignore", "node_modules\n"),
        ("package.json", "{}"),
        ("add.js", ADD),
        ("test/add.test.js", &suite),
        ("test/good.test.js", &good),
        ("test/broken.test.js", &broken),
    ];
    Project::new(programs, &files)
}

fn project_with(packages: &str) -> Project {
    let project = project(&[installed("node")], "");
    let packages = installed(packages);
    let packages = packages.display();
    let setup =
        format!("mkdir -p node_modules && ln -sf {packages}/* {packages}/.bin node_modules");
    project.ws.config(&format!("repo.setup = '{setup}'"));
    project
}

fn set_test_script(project: &Project, script: &str) {
    let manifest = serde_json::json!({"scripts": {"test": script}});
    project.commit(&[("package.json", &manifest.to_string())]);
}

#[track_caller]
fn assert_has_every_test(checked: &Checked) {
    checked.has(&[
        ("test/add.test.js > add > is wrong", Failed),
        ("test/add.test.js > add > sums", Passed),
        ("test/add.test.js > add > waits", Skipped),
        ("test/broken.test.js", Failed),
        ("test/good.test.js > is good", Passed),
    ]);
    assert!(!checked.result.passed && !checked.results().is_cut_short);
    let output = checked.output_of("test/add.test.js > add > is wrong");
    assert!(output.contains("test/add.test.js:"), "{output}");
    assert!(
        checked
            .output_of("test/broken.test.js")
            .contains("missing.js")
    );
}

#[track_caller]
fn assert_runs_only_the_selected_file(project: &Project, command: &str) {
    let name = "test/good.test.js > is good";
    let test = TestId {
        name: name.into(),
        file: Some("test/good.test.js".into()),
    };
    let selected = SelectedTests {
        check: command.into(),
        tests: vec![test.clone()],
    };
    let checked = project
        .run(&[command], TestSelection::Only(vec![selected]))
        .remove(0);
    checked.has(&[(name, Passed)]).passes();
    assert_eq!(checked.results().cases[0].id, test);
}

const NODE_TEST: &str = "const { describe, it } = require('node:test');";

#[test]
#[ignore = "needs Node and its runners"]
fn node_test_is_read_from_the_systems_node_and_a_current_one() {
    for programs in [vec![], vec![installed("node")]] {
        let project = project(&programs, NODE_TEST);
        let checked = project.check("node --test --test-reporter=tap --experimental-test-coverage");
        assert_has_every_test(&checked);
        assert!(checked.log.contains("TAP version 13"), "{}", checked.log);
        assert!(
            checked.log.contains("# start of coverage") && !checked.log.contains(".cjs"),
            "{}",
            checked.log
        );
        assert_runs_only_the_selected_file(&project, "node --test");
        project
            .check("QUIT=1 node --test test/good.test.js")
            .is_cut_short();
        let alone = project.check("node test/good.test.js");
        alone
            .has(&[("test/good.test.js > is good", Passed)])
            .passes();
    }
}

#[test]
#[ignore = "needs Node and its runners"]
fn each_workspace_is_read_although_its_script_replaces_the_options() {
    let manifest = |name: &str| {
        format!(
            r#"{{"name": "{name}", "scripts": {{"test": "NODE_OPTIONS=--no-warnings node --test"}}}}"#
        )
    };
    let test = r#"
        require("node:test")("starts a runner", () => {
          require("node:assert").strictEqual(process.env.NODE_OPTIONS, "--no-warnings");
          delete process.env.NODE_TEST_CONTEXT;
          require("node:child_process").execSync("node --test ../../inner.js");
        });
    "#;
    let files = [
        ("Makefile", "test:\n\tnpm test --workspaces\n"),
        ("package.json", r#"{"workspaces": ["packages/*"]}"#),
        ("inner.js", "require('node:test')('inner', () => {});"),
        ("packages/a/package.json", &manifest("a")),
        ("packages/a/x.test.js", test),
        ("packages/b/package.json", &manifest("b")),
        ("packages/b/x.test.js", test),
    ];
    let expected = [
        ("packages/a/x.test.js > starts a runner", Passed),
        ("packages/b/x.test.js > starts a runner", Passed),
    ];
    Project::new(&[], &files)
        .check("make test")
        .has(&expected)
        .passes();
}

#[test]
#[ignore = "needs Node and its runners"]
fn other_programs_run_as_they_would_without_orc() {
    let files = [(
        "plain.js",
        "console.log(process.execArgv, process.argv.slice(2));",
    )];
    let project = Project::new(&[installed("node")], &files);
    for (command, printed) in [
        ("node plain.js --test", "[] [ '--test' ]"),
        ("node --permission -p 6*7", "42"),
        ("echo ${NODE_OPTIONS:-unset}", "unset"),
    ] {
        let checked = project.check(command);
        assert_eq!(checked.log.trim(), printed);
        assert!(checked.result.passed && checked.result.report.results().is_none());
    }
}

#[test]
#[ignore = "needs Node and its runners"]
fn jest_is_read_beside_the_projects_own_reporter() {
    let project = project_with("jest");
    let reporter = "module.exports = class { onRunComplete() { console.log('own reporter'); } };";
    let config = "module.exports = { bail: 1, transform: {}, reporters: ['./reporter.js'] };";
    project.commit(&[("reporter.js", reporter), ("jest.config.js", config)]);
    set_test_script(&project, "NODE_OPTIONS=--experimental-vm-modules jest -i");
    let checked = project.check_all_tests("npm test");
    assert_has_every_test(&checked);
    assert!(checked.log.contains("own reporter"), "{}", checked.log);
    assert_runs_only_the_selected_file(&project, "npm test");
    project.check("QUIT=1 npx jest good").is_cut_short();
    project
        .check("npx jest --passWithNoTests nothing")
        .has(&[])
        .passes();
}

#[test]
#[ignore = "needs Node and its runners"]
fn vitest_is_read_beside_the_projects_own_reporter() {
    let project = project_with("vitest");
    let config = "export default { test: { bail: 1, globals: true, reporters: ['tap'] } };";
    project.commit(&[("vitest.config.mjs", config)]);
    set_test_script(&project, "vitest");
    let checked = project.check_all_tests("npm test");
    assert_has_every_test(&checked);
    assert!(checked.log.contains("TAP version 13"), "{}", checked.log);
    assert_runs_only_the_selected_file(&project, "npm test");
    project
        .check("npx vitest run --passWithNoTests nothing")
        .has(&[])
        .passes();
}

#[test]
#[ignore = "needs Node and its runners"]
fn mocha_is_read_and_goes_on_after_a_file_that_cannot_be_loaded() {
    let project = project_with("mocha");
    set_test_script(&project, "mocha --bail --reporter dot");
    assert_has_every_test(&project.check_all_tests("npm test"));
    project
        .check("npm test")
        .has(&[("test/broken.test.js", Failed)]);
    assert_runs_only_the_selected_file(&project, "npm test");
    // With a flag of Node's, Mocha runs the tests in a second process.
    project
        .check("QUIT=1 npx mocha --no-warnings test/good.test.js")
        .is_cut_short();
}

#[test]
#[ignore = "needs Node and its runners"]
fn tape_is_read_by_test_and_not_by_assertion() {
    let project = project_with("node_modules");
    let tests = r#"
        const test = require("tape");
        test("sums", (t) => {
          t.equal(require("./add.js").add(1, 2), 3);
          t.test("twice", (inner) => { inner.equal(1, 2); inner.end(); });
        });
        test("waits", { skip: true }, () => {});
    "#;
    project.commit(&[("tape.js", tests)]);
    for command in ["npx tape tape.js", "node tape.js"] {
        let checked = project.check(command);
        checked.has(&[
            ("tape.js > sums", Passed),
            ("tape.js > sums > twice", Failed),
            ("tape.js > waits", Skipped),
        ]);
        assert!(
            checked
                .output_of("tape.js > sums > twice")
                .contains("expected: 2")
        );
    }
}
