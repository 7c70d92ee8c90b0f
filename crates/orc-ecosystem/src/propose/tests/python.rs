//! Python.

use super::*;

const TEST: (&str, &str) = ("tests/test_a.py", "def test_a(): ...");
const PYTEST: &str = ". .venv/bin/activate && python -m pytest";

#[track_caller]
fn installs(files: Files, arguments: &str) {
    let setup = first(files).setup.unwrap();
    assert!(
        setup
            .split(" && ")
            .any(|step| step.ends_with(&format!("pip install {arguments}"))),
        "{setup}"
    );
}

#[test]
fn a_src_layout_is_installed_editable_into_the_tree() {
    proposes(
        &[
            ("pyproject.toml", "[project]\nname = 'a'"),
            ("src/a/__init__.py", ""),
            TEST,
        ],
        &[PYTEST],
        Some(
            "python3 -m venv .venv && .venv/bin/python -m pip install -e . pytest && rm -rf *.egg-info src/*.egg-info",
        ),
    );
}

#[test]
fn test_dependencies_are_found_wherever_they_are_declared() {
    let extras = "\u{feff}[project.optional-dependencies]\r\ntest = ['pytest'] # ours\r\ndocs = ['sphinx']\r\nyaml = ['pyyaml']";
    installs(&[("pyproject.toml", extras), TEST], "-e '.[test]'");
    let ci = workflow(&["pip install -e .[yaml,docs]"]);
    installs(
        &[("pyproject.toml", extras), TEST, (CI, &ci)],
        "-e '.[test,yaml]'",
    );
    installs(
        &[
            (
                "pyproject.toml",
                "[project]\n[dependency-groups]\ndev = ['pytest']",
            ),
            TEST,
        ],
        "-e . --group dev",
    );
    installs(
        &[
            ("requirements.txt", "a"),
            ("requirements-dev.txt", "pytest==8"),
            TEST,
        ],
        "-r requirements-dev.txt -r requirements.txt",
    );
    installs(
        &[
            ("setup.py", "setup(extras_require={'tests': ['pytest']})"),
            TEST,
        ],
        "--use-pep517 -e '.[tests]'",
    );
    installs(
        &[
            (
                "noxfile.py",
                "\ndef tests(s):\n  s.install('-e', '.', 'pytest', 'mock')",
            ),
            TEST,
        ],
        "pytest mock",
    );
    installs(
        &[
            (
                "pyproject.toml",
                "[tool.hatch.envs.test]\ndependencies = ['pytest<9']",
            ),
            TEST,
        ],
        "'pytest<9'",
    );
}

#[test]
fn what_lives_only_in_tox_is_run_without_it() {
    let tox = "[testenv]\r\n# note\r\ndeps =\r\n  pytest  # runner\r\n  py27: mock\r\n  -r{toxinidir}/more.txt\r\nsetenv =\r\n  TZ = UTC\r\ncommands =\r\n  coverage run -m pytest --cov a --basetemp={envtmpdir} \\\r\n    {posargs:checks}\r\n  coverage report\r\n[testenv:docs]\r\ndeps = sphinx\r\n";
    installs(&[("tox.ini", tox)], "pytest -r ./more.txt");
    assert_eq!(
        first(&[("tox.ini", tox)]).tests,
        [". .venv/bin/activate && TZ=UTC python -m pytest checks"]
    );
}

#[test]
fn a_lock_file_picks_its_tool_and_pip_stands_in() {
    let uv = [
        (
            "pyproject.toml",
            "[dependency-groups]\ntests = ['pytest']\ntyping = ['mypy']",
        ),
        ("uv.lock", ""),
    ];
    proposes(
        &uv,
        &[PYTEST],
        Some("uv sync --locked --group tests --group typing"),
    );
    assert_eq!(first(&uv).type_checks, [".venv/bin/mypy ."]);

    let poetry = [(
        "pyproject.toml",
        "[tool.poetry.dev-dependencies]\npytest = '^7.1'",
    )];
    proposes(
        &poetry,
        &[PYTEST],
        Some("python3 -m venv .venv && . .venv/bin/activate && poetry install --no-interaction"),
    );
    let stand_in = projects_without("poetry", &poetry)
        .remove(0)
        .candidates
        .remove(0);
    assert!(
        stand_in
            .setup
            .unwrap()
            .ends_with("pip install 'pytest>=7.1,<8'")
    );
}

#[test]
fn unittest_is_never_proposed_where_it_would_skip_tests() {
    let case = ("tests/test_b.py", "class B(unittest.TestCase): ...");
    assert_eq!(
        first(&[case]).tests,
        [". .venv/bin/activate && python -m unittest discover -s tests"]
    );
    let ci = workflow(&["python -m unittest"]);
    for candidate in &projects(&[case, TEST, (CI, &ci)])[0].candidates {
        assert!(candidate.tests[0].starts_with(PYTEST));
    }
}

#[test]
fn django_runs_its_own_tests() {
    let found = first(&[
        ("manage.py", ""),
        ("shop/tests.py", "class A(TestCase): ..."),
    ]);
    assert_eq!(
        found.tests,
        [". .venv/bin/activate && python manage.py test"]
    );
}

#[test]
fn committed_metadata_may_be_rewritten_and_is_not_removed() {
    let found = first(&[
        ("setup.py", ""),
        ("a.egg-info/PKG-INFO", ""),
        TEST,
        (".gitignore", ""),
    ]);
    assert_eq!(found.volatile, ["**/*.egg-info"]);
    let setup = found.setup.unwrap();
    assert!(
        setup.ends_with("echo '*' > .venv/.gitignore") && !setup.contains("rm "),
        "{setup}"
    );
}

#[test]
fn benchmarks_run_only_once() {
    let found = first(&[("requirements.txt", "pytest-benchmark>=4"), TEST]);
    assert_eq!(found.tests, [format!("{PYTEST} --benchmark-disable")]);
}

#[test]
fn uv_never_takes_the_repos_own_packages_from_its_cache() {
    let top = "[project]\nname = 'shop'\n[dependency-groups]\ndev = ['pytest']\n\
               [tool.uv.workspace]\nmembers = ['libs/*']";
    let found = first(&[
        ("pyproject.toml", top),
        ("libs/cart/pyproject.toml", "[project]\nname = 'cart'"),
        ("uv.lock", ""),
        TEST,
    ]);
    let setup = found.setup.unwrap();
    assert!(
        setup.contains(" --reinstall-package shop --reinstall-package cart"),
        "{setup}"
    );
}
