//! Python, with pip, uv, Poetry or PDM, and with what tox, nox and Hatch are told to do.

mod ini;
mod install;
mod manifests;
mod project;
mod requirements;
mod selection;
mod static_checks;
mod test_commands;
mod tox;

use orc_model::patch_lint::{LeftoverKind, LeftoverRule};

use self::install::{ACTIVATE, Environment};
use self::project::{PythonProject, covers};
use self::requirements::has_package;
use crate::ecosystem::Ecosystem;
use crate::propose::{Candidate, ProjectFolder};

pub(super) const ECOSYSTEM: Ecosystem = Ecosystem {
    name: "Python",
    manifests: MANIFESTS,
    detect,
    covers,
    dependency_files: &[
        "pyproject.toml",
        "requirements*",
        "*requirements.txt",
        "setup.cfg",
        "setup.py",
    ],
    default_cache: &[".venv"],
    config_files: &["*setup.py"],
    script_files: &["setup.py"],
    tests: &["test_*"],
    generated: &["*.ambr", "*_pb2.py"],
    leftovers: &[
        LeftoverRule::Folders(LeftoverKind::InstalledPackages, &["site-packages"]),
        LeftoverRule::Folders(VIRTUAL_ENVIRONMENT, &[".venv", ".tox", ".nox"]),
        LeftoverRule::FolderWith(VIRTUAL_ENVIRONMENT, &["pyvenv.cfg"]),
        LeftoverRule::Folders(
            LeftoverKind::ToolOutput,
            &[
                "__pycache__",
                ".pytest_cache",
                ".mypy_cache",
                ".ruff_cache",
                ".hypothesis",
                ".ipynb_checkpoints",
                "*.egg-info",
                "htmlcov",
            ],
        ),
        LeftoverRule::Files(LeftoverKind::History, &[".python_history"]),
        LeftoverRule::Files(LeftoverKind::CompilerOutput, &["*.py[co]"]),
        LeftoverRule::Files(LeftoverKind::ToolOutput, &[".coverage"]),
    ],
    ..Ecosystem::EMPTY
};

const VIRTUAL_ENVIRONMENT: LeftoverKind = LeftoverKind::Other("a Python virtual environment");

const MANIFESTS: &[&str] = &[
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "requirements.txt",
    "manage.py",
    "tox.ini",
];

fn detect(folder: &ProjectFolder) -> Vec<Candidate> {
    let project = PythonProject::read(folder);
    let has_python_tests = !project.test_files.is_empty()
        || folder.has_any(&["pytest.ini", "conftest.py"])
        || (folder.has_any(MANIFESTS)
            && (project.declares_pytest() || !project.tox.commands.is_empty()));
    // Other ecosystems have helper scripts and end-to-end tests in Python.
    let is_other_project = !folder.has_any(MANIFESTS)
        && !folder.has_any(&["pytest.ini", "conftest.py", "tests/conftest.py"])
        && (folder.has_any(&[
            "Cargo.toml",
            "go.mod",
            "package.json",
            "pom.xml",
            "CMakeLists.txt",
        ]) || project
            .test_files
            .iter()
            .all(|path| path.contains('/') && !path.starts_with("test")));
    if !has_python_tests || is_other_project {
        return Vec::new();
    }

    let test_lists = project.test_commands();
    let mut candidates = Vec::new();
    for Environment { mut base, packages } in project.environments() {
        base = project.tidy_after_install(base);
        base.activation = Some(ACTIVATE);
        base.warm.push(".venv".into());
        base.needs = folder.siblings(project.local_paths());
        project.add_static_checks(&mut base, &packages);
        for tests in &test_lists {
            let uses_pytest = tests.iter().any(|test| test.contains("-m pytest"));
            if !uses_pytest || has_package(&packages, "pytest") {
                let tests = tests.iter().map(|test| as_check(test, &packages));
                candidates.push(base.clone().with_tests(tests.collect()));
            }
        }
    }
    candidates
}

/// Returns the check that runs `test` in an environment with `packages`.
fn as_check(test: &str, packages: &[String]) -> String {
    // The plugin would repeat each benchmark for a second. With this option, each runs once.
    let runs_benchmarks = test.contains("-m pytest")
        && !test.contains("--benchmark")
        && has_package(packages, "pytest-benchmark");
    let option = if runs_benchmarks {
        " --benchmark-disable"
    } else {
        ""
    };
    format!("{ACTIVATE} && {test}{option}")
}
