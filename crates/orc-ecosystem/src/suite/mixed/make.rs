//! The rules and variables of a Makefile or justfile that decide how the tests run.
//!
//! The mixed file is the code's, with each such entry replaced by the suite's. An entry keeps the
//! code's source files and libraries, because the new code does not build without them.

use std::collections::BTreeSet;

use super::mix::Mix;
use crate::suite::commands::MakeRun;
use crate::suite::makefile::{DEFAULT_GOAL, Entry, Makefile, Statement, referenced_variables};
use crate::suite::tree::Sides;
use crate::suite::{names, paths, sources};

/// Variables that reach `make`, the shell or a runner although no rule names them.
const IMPLICIT_VARIABLES: &[&str] = &[
    "SHELL",
    "PATH",
    "ENV",
    "BASH_ENV",
    "CI",
    "HOME",
    "LD_PRELOAD",
    "GNUMAKEFLAGS",
    "MFLAGS",
    "GOFLAGS",
    "CC",
    "CXX",
];
const IMPLICIT_PREFIXES: &[&str] = &[
    ".",
    "MAKE",
    "PYTHON",
    "PYTEST_",
    "NODE_",
    "npm_config",
    "CARGO_",
    "RUST",
    "JAVA_",
    "MAVEN_",
    "GRADLE_",
    "ORC_",
];

const COMPILER_OPTIONS: &[&str] = &[
    "CFLAGS", "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "LDLIBS", "LIBS", "INCLUDES",
];

/// The special targets that can hide a failure or stand in for a rule.
const SPECIAL_TARGETS: &[&str] = &[
    ".IGNORE",
    ".ONESHELL",
    ".POSIX",
    ".DEFAULT",
    ".EXPORT_ALL_VARIABLES",
    ".SECONDEXPANSION",
    "%",
];

/// Both versions of the files that one run of `make` reads.
pub struct Makefiles {
    run: MakeRun,
    suite: Makefile,
    code: Makefile,
    uses_default_goal: bool,
    test_targets: BTreeSet<String>,
    test_variables: BTreeSet<String>,
    build_targets: BTreeSet<String>,
}

impl Makefiles {
    pub fn read(sides: Sides, run: &MakeRun, goals: &BTreeSet<String>) -> Self {
        let suite = Makefile::read(sides.suite, &run.file, &run.folder);
        let code = Makefile::read(sides.code, &run.file, &run.folder);
        let test_targets = &suite.test_targets(goals) | &code.test_targets(goals);
        let mut makefiles = Self {
            run: run.clone(),
            uses_default_goal: goals.contains(DEFAULT_GOAL),
            build_targets: &(&suite.build_targets() | &code.build_targets()) - &test_targets,
            test_targets,
            test_variables: BTreeSet::new(),
            suite,
            code,
        };
        while let Some(found) = makefiles.more_test_variables() {
            makefiles.test_variables.extend(found);
        }
        makefiles
    }

    fn more_test_variables(&self) -> Option<Vec<String>> {
        let entries = self
            .suite
            .files
            .values()
            .flatten()
            .filter(|entry| self.is_for_tests(&self.suite, entry));
        let referenced = entries
            .flat_map(|entry| &entry.lines)
            .flat_map(|line| referenced_variables(line));
        let found: Vec<String> = referenced
            .filter(|name| !self.test_variables.contains(*name))
            .map(str::to_owned)
            .collect();
        (!found.is_empty()).then_some(found)
    }

    pub fn has(&self, path: &str) -> bool {
        self.suite.files.contains_key(path) || self.code.files.contains_key(path)
    }

    pub fn test_target_count(&self) -> usize {
        self.test_targets.len()
    }

    pub fn mix(&self, sides: Sides, path: &str) -> Mix {
        let old_entries = self.suite.files.get(path).into_iter().flatten();
        let mut old: Vec<&Entry> = old_entries
            .filter(|entry| self.is_for_tests(&self.suite, entry) || is_include(entry))
            .collect();
        let Some(new) = self.code.files.get(path) else {
            return if old.is_empty() {
                Mix::Code
            } else {
                Mix::Suite
            };
        };

        let mut lines: Vec<String> = Vec::new();
        for entry in new {
            let counterpart = old
                .iter()
                .position(|old| key(old) == key(entry))
                .map(|index| old.remove(index));
            match counterpart {
                Some(old) => lines.extend(self.adopt(old, entry)),
                None if self.is_addition_for_tests(sides, entry) => {}
                None => lines.extend(entry.lines.iter().cloned()),
            }
        }
        // Variables have to be set before the rules that use them, and a rule must not become the first.
        old.retain(|entry| {
            !self.only_lists_sources(&self.suite, entry) || !self.is_still_set(entry)
        });
        let (rules, others): (Vec<&Entry>, Vec<&Entry>) = old
            .into_iter()
            .partition(|entry| has_rule(entry) || is_appending(entry));
        let lines_of = |entries: Vec<&Entry>| -> Vec<String> {
            entries
                .into_iter()
                .flat_map(|entry| entry.lines.clone())
                .collect()
        };
        let mut lines = [lines_of(others), lines, lines_of(rules)].concat();
        if path == self.run.file && !self.suite.is_justfile {
            lines.extend(self.restored_declarations());
        }

        let words = |lines: &[String]| -> Vec<String> {
            lines
                .iter()
                .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "))
                .collect()
        };
        if words(&lines) == words(&lines_of(new.iter().collect())) {
            Mix::Code
        } else {
            Mix::Both(lines.concat())
        }
    }

    /// Returns the lines that bring back the suite's default goal and its phony targets.
    fn restored_declarations(&self) -> Vec<String> {
        let mut lines = Vec::new();
        let no_longer_phony = &self.suite.phony_targets() - &self.code.phony_targets();
        for target in no_longer_phony.intersection(&self.test_targets) {
            lines.push(format!(".PHONY: {target}\n"));
        }
        if let Some(goal) = self.suite.default_goal()
            && self.uses_default_goal
            && self.test_targets.contains(&goal)
            && self.code.default_goal().as_ref() != Some(&goal)
        {
            lines.push(format!(".DEFAULT_GOAL := {goal}\n"));
        }
        lines
    }

    fn is_for_tests(&self, makefile: &Makefile, entry: &Entry) -> bool {
        entry.statements.iter().any(|statement| match statement {
            Statement::Rule(rule) => makefile.words(&rule.targets).iter().any(|target| {
                self.test_targets.contains(target)
                    || SPECIAL_TARGETS.contains(&target.as_str())
                    || self.has(&paths::child(&self.run.folder, target))
            }),
            Statement::Variable {
                name,
                operator,
                value,
                is_exported,
            } => {
                let is_implicit = IMPLICIT_VARIABLES.contains(&name.as_str())
                    || COMPILER_OPTIONS.contains(&name.as_str())
                    || IMPLICIT_PREFIXES
                        .iter()
                        .any(|start| name.starts_with(start));
                let is_needed = (*is_exported || is_implicit || self.test_variables.contains(name))
                    && !paths::has_word(name, &["version"])
                    && (name != ".DEFAULT_GOAL" || self.uses_default_goal);
                let runs_command = operator == "!=" || value.contains("$(shell");
                is_needed
                    || name.contains('$')
                    || value.contains("$(eval")
                    || (runs_command && names::mentions_tests(value) && !value.contains("find "))
            }
            Statement::Include(_) => false,
            Statement::Other(line) => !line.starts_with("vpath") && !line.starts_with("alias"),
        })
    }

    /// Tells whether an entry that only the code has could change how the tests run.
    fn is_addition_for_tests(&self, sides: Sides, entry: &Entry) -> bool {
        // A new file is mixed like this one, but a file that has not changed would be taken as it is.
        let includes_old_file = entry.statements.iter().any(|statement| match statement {
            Statement::Include(files) => self
                .code
                .included_files(sides.code, files, &self.run.folder)
                .iter()
                .any(|file| !sides.changed.contains(file) && !self.suite.files.contains_key(file)),
            _ => false,
        });
        let replaces_value = |statement: &Statement| match statement {
            Statement::Variable { name, operator, .. } if operator != "+=" => {
                let old = self.suite.value_of(name);
                old.is_some_and(|value| !self.are_build_words(name, value, &self.suite))
            }
            _ => false,
        };
        let only_adds_sources = self.only_lists_sources(&self.code, entry)
            && !entry.statements.iter().any(replaces_value);
        includes_old_file || (self.is_for_tests(&self.code, entry) && !only_adds_sources)
    }

    fn only_lists_sources(&self, makefile: &Makefile, entry: &Entry) -> bool {
        entry.statements.iter().all(|statement| match statement {
            Statement::Variable { name, value, .. } => self.are_build_words(name, value, makefile),
            Statement::Rule(rule) => {
                rule.recipe.is_empty() && self.are_build_words("", &rule.prerequisites, makefile)
            }
            _ => false,
        })
    }

    /// Tells whether the code's files define all the variables that an entry of the suite does.
    fn is_still_set(&self, entry: &Entry) -> bool {
        entry.statements.iter().all(|statement| match statement {
            Statement::Variable { name, .. } => self.code.value_of(name).is_some(),
            _ => true,
        })
    }

    fn are_build_words(&self, variable: &str, value: &str, makefile: &Makefile) -> bool {
        let words = makefile.words(value);
        !words.is_empty() && words.iter().all(|word| self.is_build_word(variable, word))
    }

    /// Tells whether a word only serves to build the code. `variable` is empty for a prerequisite.
    fn is_build_word(&self, variable: &str, word: &str) -> bool {
        if IMPLICIT_VARIABLES.contains(&variable) {
            return false;
        }
        if word.starts_with("$(") && word.ends_with(')') {
            return [&self.suite, &self.code].iter().any(|makefile| {
                let words = makefile.words(word);
                !words.is_empty()
                    && words
                        .iter()
                        .all(|word| !word.contains('$') && self.is_build_word(variable, word))
            });
        }
        let lists_targets = variable.is_empty()
            || paths::has_word(
                variable,
                &[
                    "bins", "targets", "programs", "progs", "apps", "binaries", "tools",
                ],
            );
        sources::is_source_file(word)
            || (COMPILER_OPTIONS.contains(&variable) && sources::is_harmless_option(word))
            || (lists_targets && self.build_targets.contains(word))
    }

    /// Returns the lines of the suite's entry, with the source files of the code's.
    fn adopt(&self, old: &Entry, new: &Entry) -> Vec<String> {
        let variable = match old.statements.first() {
            Some(Statement::Variable { name, .. }) => name.as_str(),
            Some(Statement::Rule(_)) if old.statements.len() == 1 => "",
            _ => return old.lines.clone(),
        };
        if old.statements.len() > 1 || old.lines.len() > 1 && !variable.is_empty() {
            let only_builds = self.only_lists_sources(&self.suite, old)
                && self.only_lists_sources(&self.code, new);
            return if only_builds {
                new.lines.clone()
            } else {
                old.lines.clone()
            };
        }
        // The first word of a value may follow the operator without a space.
        let spaced = |line: &str| {
            if variable.is_empty() {
                line.to_owned()
            } else {
                line.replacen('=', "= ", 1)
            }
        };
        let first = sources::adopt_words(&spaced(&old.lines[0]), &spaced(&new.lines[0]), &|word| {
            self.is_build_word(variable, word)
        });
        let first = if first == spaced(&new.lines[0]) {
            new.lines[0].clone()
        } else {
            first
        };
        let is_build_word = |word: &str| self.is_build_word("CFLAGS", word);
        [
            vec![first],
            sources::adopt_in_commands(&old.lines[1..], &new.lines[1..], &is_build_word),
        ]
        .concat()
    }
}

/// Returns what an entry defines, by which its two versions are paired.
fn key(entry: &Entry) -> String {
    match entry.statements.first() {
        Some(Statement::Variable { name, .. }) => format!("{name} ="),
        Some(Statement::Rule(rule)) => format!("{}:", rule.targets),
        Some(Statement::Include(line) | Statement::Other(line)) => line.clone(),
        None => String::new(),
    }
}

fn has_rule(entry: &Entry) -> bool {
    entry
        .statements
        .iter()
        .any(|statement| matches!(statement, Statement::Rule(_)))
}

fn is_include(entry: &Entry) -> bool {
    entry
        .statements
        .iter()
        .any(|statement| matches!(statement, Statement::Include(_)))
}

fn is_appending(entry: &Entry) -> bool {
    entry.statements.iter().any(
        |statement| matches!(statement, Statement::Variable { operator, .. } if operator == "+="),
    )
}
