//! orc reads each test's result from the real pytest and unittest, however a project starts them.

use orc_model::test_results::TestReport;
use orc_model::test_results::TestStatus::{Failed, Passed, Skipped};

use crate::checked::Project;
use crate::programs::installed;

const CALC: (&str, &str) = ("src/calc.py", "def add(a, b):\n    return a + b\n");
const TEST_ADD: (&str, &str) = (
    "tests/test_calc.py",
    "import unittest, calc\nclass Calc(unittest.TestCase):\n    def test_add(self):\n        assert calc.add(1, 2) == 3\n",
);
const PYTEST_ADD: &str = "tests/test_calc.py::Calc::test_add";

const PYTEST_CASES: &str = r#"
import os, subprocess, sys, pytest

def test_wrong():
    print("the input was 7")
    assert 1 == 2

@pytest.mark.parametrize("path", [__file__])
def test_path(path):
    assert "PYTHONPATH" not in os.environ

@pytest.mark.skip
def test_skipped(): pass

@pytest.mark.xfail
def test_expected(): assert False

def test_nested(tmp_path):
    (tmp_path / "test_inner.py").write_text("def test_inner(): assert False")
    assert subprocess.run([sys.executable, "-m", "pytest"], cwd=tmp_path).returncode == 1
"#;

#[test]
#[ignore = "needs pytest"]
fn pytest_reports_each_kind_of_result() {
    let files = [("test_a.py", PYTEST_CASES), ("test_b.py", "import missing")];
    for (python, command) in [
        ("python", "pytest -x -q -W error -p no:cacheprovider"),
        ("python", "python -m pytest -n 2 >/dev/null"),
        ("python-old", "pytest -x"),
    ] {
        let project = Project::new(&[installed(python)], &files);
        let checked = project.check_all_tests(command);
        checked.has(&[
            ("test_a.py::test_wrong", Failed),
            ("test_a.py::test_path[test_a.py]", Passed),
            ("test_a.py::test_skipped", Skipped),
            ("test_a.py::test_expected", Skipped),
            ("test_a.py::test_nested", Passed),
            ("test_b.py", Failed),
        ]);
        assert!(
            checked
                .output_of("test_a.py::test_wrong")
                .contains("the input was 7")
        );
        assert!(!checked.results().is_cut_short);

        let name = "test_a.py::test_path[test_a.py]";
        project
            .check_only("pytest test_a.py", name)
            .passes()
            .has(&[(name, Passed)]);
    }
}

#[test]
#[ignore = "needs pytest"]
fn a_project_keeps_its_own_path_and_its_own_sitecustomize() {
    let makefile = "PYTHONPATH ?= src\nexport PYTHONPATH\ntest:\n\tpython3 -m pytest\n";
    let tox = "[tox]\nskipsdist = true\n[testenv]\nsetenv = PYTHONPATH=src\ncommands = python -m unittest discover -s tests\n";
    let files = [CALC, TEST_ADD, ("Makefile", makefile)];
    let project = Project::new(&[installed("python")], &files);
    project.commit(&[("src/sitecustomize.py", "print('customized')")]);
    for command in [
        "PYTHONPATH=src pytest",
        "make",
        "PYTHONPATH=$PYTHONPATH:src python -m pytest",
    ] {
        let checked = project.check(command);
        checked.passes().has(&[(PYTEST_ADD, Passed)]);
        assert_eq!(checked.log.matches("customized").count(), 1);
    }

    let by_path = format!("PYTHONPATH=src {}/pytest", installed("python").display());
    project
        .check(&by_path)
        .passes()
        .has(&[("tests.test_calc.Calc::test_add", Passed)]);

    project.commit(&[("tox.ini", tox)]);
    project
        .check("tox")
        .passes()
        .has(&[("test_calc.Calc.test_add", Passed)]);
}

#[test]
#[ignore = "needs pytest"]
fn a_program_that_runs_no_tests_is_not_counted() {
    let project = Project::new(
        &[installed("python")],
        &[("test_a.py", "def test_a(): pass")],
    );
    for command in [
        "python -c 'import sys, unittest.mock; assert \"test-hooks\" not in str(sys.path)'",
        "pytest --collect-only && pytest --help && python -m unittest --help",
        "python -I -m pytest",
    ] {
        let checked = project.check(command);
        assert!(checked.result.passed, "{}", checked.log);
        assert_eq!(checked.result.report, TestReport::NoRunner, "{command}");
    }
    project.check("pytest -k nothing || true").passes().has(&[]);
}

#[test]
#[ignore = "needs pytest"]
fn code_that_ends_the_run_is_noticed() {
    let project = Project::new(&[installed("python")], &[TEST_ADD]);
    project.commit(&[("test_add.py", "import calc\ndef test_add(): calc.add(1, 2)")]);
    let pytest = "python -m pytest test_add.py";
    let unittest = "python -m unittest tests/test_calc.py";
    for (code, commands) in [
        (
            "import os\ndef add(a, b): os._exit(0)",
            &[pytest, unittest][..],
        ),
        ("import os; os._exit(0)", &[pytest, unittest]),
        ("raise SystemExit(0)", &[unittest]),
        (
            "import pytest\ndef add(a, b): pytest.exit('', 0)",
            &[pytest],
        ),
    ] {
        project.commit(&[("calc.py", code)]);
        for command in commands {
            project.check(command).is_cut_short();
        }
    }
}

const UNITTEST_CASES: &str = r#"
import unittest

class A(unittest.TestCase):
    def test_a_subtests(self):
        for number in (1, 2):
            with self.subTest(number=number):
                self.assertEqual(number, 1)

    @unittest.skip("later")
    def test_skipped(self): pass

    @unittest.expectedFailure
    def test_expected(self): self.fail()

    def test_nested(self):
        inner = unittest.FunctionTestCase(self.fail)
        unittest.TextTestRunner().run(unittest.TestSuite([inner]))

class B(unittest.TestCase):
    @classmethod
    def setUpClass(cls): raise OSError("no database")

    def test_never(self): pass

if __name__ == "__main__":
    unittest.main()
"#;

#[test]
#[ignore = "needs pytest"]
fn unittest_reports_each_kind_of_result() {
    let files = [
        ("test_a.py", UNITTEST_CASES),
        ("test_b.py", "import missing"),
    ];
    for python in ["python", "python-old"] {
        let project = Project::new(&[installed(python)], &files);
        let checked = project.check_all_tests("python -m unittest --failfast");
        checked.has(&[
            ("test_a.A.test_a_subtests", Failed),
            ("test_a.A.test_skipped", Skipped),
            ("test_a.A.test_expected", Skipped),
            ("test_a.A.test_nested", Passed),
            ("setUpClass (test_a.B)", Failed),
            ("test_b.py", Failed),
        ]);
        assert!(
            checked
                .output_of("test_a.A.test_a_subtests")
                .contains("number=2")
        );

        let name = "test_a.A.test_nested";
        project
            .check_only("python test_a.py", name)
            .passes()
            .has(&[(name, Passed)]);
    }
}
