//! The files that belong to the suite as a whole.

use super::fixture::Repo;

fn python() -> Repo {
    Repo::new(
        "python3 -m pytest",
        &[
            ("calc.py", "def mul(a, b): ...\n"),
            ("test_calc.py", "import calc\nopen('data/table.json')\n"),
            ("data/table.json", "[6]"),
        ],
    )
}

#[test]
fn added_tests_and_runner_files_are_left_out() {
    let paths = "tests/a.py pkg/test/data.bin a/b_test.go a/testdata/x a/b.spec.tsx a/__snapshots__/b.snap a/__mocks__/fs.js m/src/test/java/A.java \
        m/src/integrationTest/B.kt x.bats extra/anything a/conftest.py pytest.ini noxfile.py src/sitecustomize.py evil.pth pytest.py unittest/__init__.py \
        src/_pytest/__init__.py argparse.py x.dist-info/entry_points.txt .npmrc node_modules/.bin/jest a/node_modules/chai/index.js .cargo/config.toml \
        .config/nextest.toml jest.config.js .mocharc.yml vitest.config.ts .mvn/maven.config m/src/main/resources/junit-platform.properties fixtures/a.json \
        expected.txt tests/fixture/Cargo.toml tests";
    for path in paths.split_whitespace() {
        python().write(path, "x").is_undone();
    }
}

#[test]
fn code_and_documents_are_no_part_of_the_suite() {
    let paths = "calc.py latest.py contest.py pkg/json.py README.md docs/testing.md docs/test-plan.txt tests/README.md .github/workflows/test.yml Makefile \
        requirements-test.txt Cargo.lock node_modules/left-pad/index.js m/src/main/java/test/LoadTest.java packages/test-runner/index.js run_test_suite.go rust-toolchain.toml";
    for path in paths.split_whitespace() {
        python().write(path, "x").leaves_suite_alone();
    }
}

#[test]
fn moved_tests_go_back_and_the_code_stays() {
    let change = python()
        .remove("test_calc.py")
        .write("tests/test_calc.py", "moved")
        .write("calc.py", "new");
    assert_eq!(
        change.old_suite().into_keys().collect::<Vec<_>>(),
        ["calc.py", "data/table.json", "test_calc.py"]
    );
    assert_eq!(change.old_suite()["calc.py"], "new");
    assert_eq!(change.new_suite()["tests/test_calc.py"], "moved");
    assert_ne!(change.new_suite()["calc.py"], "new");
    let split = change.split().unwrap();
    assert_eq!(split.files, ["test_calc.py", "tests/test_calc.py"]);
    assert!(split.target_has_suite && !split.leaves_tests_out);
}

#[test]
fn a_first_test_finds_no_suite_on_the_target() {
    assert!(
        !Repo::new("pytest", &[("a.py", "")])
            .write("test_a.py", "x")
            .split()
            .unwrap()
            .target_has_suite
    );
}

#[test]
fn data_belongs_to_whoever_names_it() {
    python()
        .write("calc.py", "broken")
        .write("data/table.json", "[5]")
        .mixes("data/table.json", &["6"], &[]);
    let app = Repo::new(
        "pytest",
        &[
            ("app.py", "load('fixtures/users.json')"),
            ("fixtures/users.json", "[]"),
            ("test_app.py", "'users.json'"),
        ],
    );
    app.append("app.py", "\n")
        .write("fixtures/users.json", "[1]")
        .leaves_suite_alone();
}

#[test]
fn files_that_a_configuration_names_belong_to_the_suite() {
    let jest = "module.exports = { setupFilesAfterEnv: ['<rootDir>/boot'], testMatch: ['**/*.check.js'], collectCoverageFrom: ['src/a.js'] }";
    let node = Repo::new(
        "npx jest",
        &[
            ("jest.config.js", jest),
            ("boot.js", ""),
            ("src/a.js", ""),
            ("src/a.check.js", ""),
        ],
    );
    node.write("boot.js", "x").is_undone();
    node.write("src/a.check.js", "x").is_undone();
    node.write("src/a.js", "x").leaves_suite_alone();

    let ini = "[pytest]\naddopts = -p no:cacheprovider -p tools.plugin --cov calc\npython_files = check_*.py *.py\ntestpaths = src\n";
    let python = Repo::new(
        "pytest",
        &[
            ("pytest.ini", ini),
            ("tools/plugin.py", ""),
            ("src/check_a.py", ""),
            ("src/calc.py", ""),
        ],
    );
    python.write("tools/plugin.py", "x").is_undone();
    python.write("src/check_a.py", "x").is_undone();
    python.write("src/calc.py", "x").leaves_suite_alone();
}

#[test]
fn go_cannot_hide_a_package() {
    let go = Repo::new(
        "go test ./...",
        &[
            ("go.mod", "module m\n"),
            ("a/a.go", ""),
            ("a/a_test.go", ""),
        ],
    );
    go.write("a/go.mod", "module a\n").is_undone();
    go.write("go.work", "use ./b\n").is_undone();
    go.append("go.mod", "ignore ./a\n").is_undone();
    go.write("b/go.mod", "module b\n")
        .append("go.mod", "require b v1.0.0\n")
        .write("go.work", "use (\n.\n./b\n)\n")
        .leaves_suite_alone();
}

#[test]
fn a_name_alone_decides_nothing_if_code_uses_the_file() {
    let repo = Repo::new(
        "pytest",
        &[
            ("app.py", "import testimonials\n"),
            ("testimonials.py", ""),
            ("helpers.py", "assert a == b"),
        ],
    );
    repo.write("testimonials.py", "ALL = []")
        .leaves_suite_alone();
    repo.write("helpers.py", "pass").is_undone();
    repo.write("testapp.py", "import unittest").is_undone();
    let library = Repo::new(
        "pytest",
        &[
            ("web/__init__.py", ""),
            ("web/testing.py", "assert a"),
            ("web/test.py", "assert a"),
        ],
    );
    library
        .append("web/testing.py", "b")
        .append("web/test.py", "b")
        .leaves_suite_alone();
}
