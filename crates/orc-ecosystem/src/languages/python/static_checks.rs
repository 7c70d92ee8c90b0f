//! Proposes a Python project's lints and type checks.

use super::project::PythonProject;
use super::requirements::has_package;
use crate::propose::Candidate;
use crate::propose::commands::{command_line, has_word};

impl PythonProject<'_> {
    /// Adds the linters and type checkers that are among the installed `packages`.
    pub fn add_static_checks(&self, candidate: &mut Candidate, packages: &[String]) {
        let folder = self.folder;
        let is_installed = |name: &str| has_package(packages, name);
        if is_installed("ruff") {
            // A project's settings can make ruff fix what it finds.
            candidate
                .lints
                .push(".venv/bin/ruff check --no-fix .".into());
            if folder.ci_runs(&["ruff", "format"]) {
                candidate
                    .lints
                    .push(".venv/bin/ruff format --check .".into());
            }
        }
        if is_installed("flake8") {
            candidate
                .lints
                .push(".venv/bin/flake8 --extend-exclude .venv".into());
        }
        if is_installed("black") && folder.ci_runs(&["black"]) {
            candidate.lints.push(".venv/bin/black --check .".into());
        }
        if is_installed("mypy") {
            let in_ci = folder.ci_commands().find_map(|words| {
                let start = words.iter().position(|word| word == "mypy")?;
                let is_plain =
                    !has_word(words, "install add") && !words.iter().any(|word| word.contains('$'));
                is_plain.then(|| command_line(&words[start..]))
            });
            let usual = if !self.pyproject["tool"]["mypy"]["files"].is_null() {
                "mypy"
            } else if folder.has_folder("src") {
                "mypy src"
            } else {
                "mypy ."
            };
            candidate
                .type_checks
                .push(format!(".venv/bin/{}", in_ci.as_deref().unwrap_or(usual)));
        }
        if is_installed("pyright") && folder.ci_runs(&["pyright"]) {
            candidate
                .type_checks
                .push(".venv/bin/pyright --pythonpath .venv/bin/python".into());
        }
    }
}
