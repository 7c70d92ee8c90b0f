//! Describes a project's lists of requirements, and reads their lines.

use crate::propose::commands::{is_one_of, quote};

/// The words in the names of extras, groups and requirements files, by what they are for.
pub(super) const TEST_WORDS: &str = "test tests testing pytest";
pub(super) const LINT_WORDS: &str = "lint linting mypy style type types typecheck typing";
pub(super) const DEVELOPMENT_WORDS: &str = "dev devel develop development local";

/// A named list of requirements.
#[derive(Clone, PartialEq)]
pub(super) struct Requirements {
    pub kind: Kind,
    pub name: String,
    pub lines: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Extra,
    /// A group of PEP 735.
    Group,
    File,
    /// A list that only another tool reads, so that pip has to be given its lines.
    Inline,
}

impl Requirements {
    pub fn new(kind: Kind, name: &str, lines: Vec<String>) -> Self {
        Self {
            kind,
            name: name.to_owned(),
            lines,
        }
    }

    pub fn is_for(&self, purpose: &str) -> bool {
        self.name
            .split(['-', '_', '.', '/'])
            .any(|word| is_one_of(word, purpose))
    }

    /// Tells whether the project needs these to run at all.
    pub fn is_basic(&self) -> bool {
        is_one_of(
            &self.name,
            "requirements.txt requirements/base.txt requirements/common.txt",
        )
    }
}

/// Tells whether one of the requirements in `lines` is `package`, or a plugin that brings it along.
pub(super) fn has_package(lines: &[String], package: &str) -> bool {
    lines.iter().any(|line| {
        let is_in_name = |letter: char| letter.is_ascii_alphanumeric() || "-_.".contains(letter);
        let name = line
            .split(|letter| !is_in_name(letter))
            .next()
            .unwrap_or_default();
        let name = name.to_lowercase().replace('_', "-");
        name == package
            || (package == "pytest" && name.starts_with("pytest-") && name != "pytest-runner")
    })
}

/// Returns a line of a requirements file as arguments of pip.
pub(super) fn pip_argument(line: &str) -> String {
    for option in ["-r", "-c", "-e"] {
        if let Some(path) = line.strip_prefix(option) {
            return format!("{option} {}", quote(path.trim()));
        }
    }
    quote(line)
}
