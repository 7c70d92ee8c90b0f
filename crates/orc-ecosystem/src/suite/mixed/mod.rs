//! Mixes the files in which only a part belongs to the suite, such as a manifest or Rust source.

mod cargo_toml;
pub mod document;
mod gradle;
mod ini;
mod make;
mod members;
pub mod mix;
mod package_json;
mod pom;
mod pyproject;
mod python;
pub mod rust;
mod vite;

use std::collections::BTreeSet;

use self::mix::Mix;
use super::commands::Reached;
use super::configuration::Configured;
use super::tree::Sides;
use super::usage::{self, Reader};
use super::{names, paths};

pub struct Mixer<'a> {
    sides: Sides<'a>,
    reached: &'a Reached,
    configured: &'a Configured,
    /// The suite files that only the code's side has, which the mixed tree lacks.
    removed: BTreeSet<&'a str>,
    makefiles: Vec<make::Makefiles>,
    rust_conditions: rust::Conditions,
}

impl<'a> Mixer<'a> {
    /// `whole` lists the changed files that belong to the suite as a whole.
    pub fn new(
        sides: Sides<'a>,
        reached: &'a Reached,
        configured: &'a Configured,
        whole: &[&'a String],
    ) -> Self {
        Self {
            sides,
            reached,
            configured,
            removed: whole
                .iter()
                .map(|path| path.as_str())
                .filter(|path| sides.is_added(path))
                .collect(),
            makefiles: reached
                .make_goals
                .iter()
                .map(|(run, goals)| make::Makefiles::read(sides, run, goals))
                .collect(),
            rust_conditions: rust::conditions_in_changed_files(sides),
        }
    }

    pub fn mix(&self, path: &str) -> Mix {
        let sides = self.sides;
        let runs = self
            .makefiles
            .iter()
            .filter(|makefiles| makefiles.has(path));
        if let Some(makefiles) = runs.max_by_key(|makefiles| makefiles.test_target_count()) {
            return makefiles.mix(sides, path);
        }
        match (paths::file_name(path), paths::extension(path)) {
            (_, "rs") => rust::mix(sides, path, &self.rust_conditions),
            ("Cargo.toml", _) => cargo_toml::mix(sides, path, &self.removed),
            ("package.json", _) => package_json::mix(sides, path, self.reached),
            ("pnpm-workspace.yaml", _) => package_json::mix_pnpm_workspace(sides, path),
            ("pyproject.toml", _) => pyproject::mix(sides, path),
            ("setup.cfg" | "tox.ini", _) => ini::mix(sides, path),
            ("setup.py", _) if self.differs_in_lines(path, "pytest11") => Mix::Suite,
            (_, "py") => python::mix(sides, path, self.reached.programs.contains(path), || {
                self.runs_doctests(path)
            }),
            ("pom.xml", _) => pom::mix(sides, path),
            ("gradle.properties", _) => gradle::mix_properties(sides, path),
            (name, _) if name.ends_with(".gradle") || name.ends_with(".gradle.kts") => {
                gradle::mix(sides, path)
            }
            ("go.mod", _) if self.differs_in_lines(path, "ignore") => Mix::Suite,
            (name, _) if name.starts_with("vite.config.") => vite::mix(sides, path),
            (_, extension) if names::is_document(path) || extension == "txt" => {
                self.mix_document(path)
            }
            _ => Mix::Code,
        }
    }

    /// Tells whether a file that both sides have differs in the lines that hold `word`.
    fn differs_in_lines(&self, path: &str, word: &str) -> bool {
        let (suite, code) = self.sides.texts(path);
        let has_word = |line: &&str| paths::path_like_words(line).any(|other| other == word);
        self.sides.suite.has(path)
            && !suite
                .lines()
                .filter(has_word)
                .eq(code.lines().filter(has_word))
    }

    fn runs_doctests(&self, path: &str) -> bool {
        let is_not_python = |file: &str| paths::extension(file) != "py";
        self.reached.mentions_doctests
            || self.configured.mentions_doctests
            || usage::any_line(
                self.sides.suite,
                Reader::Tests,
                path,
                is_not_python,
                |line| line.contains("doctest"),
            )
    }

    /// A document holds no code, so it belongs to the suite as a whole if examples that are run differ.
    fn mix_document(&self, path: &str) -> Mix {
        let (suite, code) = self.sides.texts(path);
        let is_run_by_cargo = rust::docs::examples(&suite) != rust::docs::examples(&code)
            && rust::docs::is_included(self.sides.suite, path);
        let is_run_by_python =
            python::examples(&suite) != python::examples(&code) && self.runs_doctests(path);
        if is_run_by_cargo || is_run_by_python {
            Mix::Suite
        } else {
            Mix::Code
        }
    }
}
