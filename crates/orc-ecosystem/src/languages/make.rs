//! The task runners `make` and `just`, over any ecosystem or none.

use crate::ecosystem::Ecosystem;
use crate::propose::commands::{has_word, is_unsuitable, needs_service, simple_commands};
use crate::propose::{Candidate, Project, ProjectFolder};

pub(super) const ECOSYSTEM: Ecosystem = Ecosystem {
    manifests: &["GNUmakefile", "Makefile", "justfile", "Justfile"],
    script_files: &["Makefile", "justfile"],
    ..Ecosystem::EMPTY
};

/// Each program, with the files that it looks for in order.
const RUNNERS: &[(&str, &[&str])] = &[
    ("make", &["GNUmakefile", "makefile", "Makefile"]),
    ("just", &["justfile", "Justfile", ".justfile"]),
];

const TEST_TARGETS: &[&str] = &[
    "test",
    "tests",
    "check",
    "test-unit",
    "unit-test",
    "unittest",
];

/// The names that are tried only where nothing else runs tests, since they often run just a part.
const RARER_TEST_TARGETS: &[&str] = &[
    "run-tests",
    "run_tests",
    "runtests",
    "runtest",
    "test-all",
    "unit-tests",
    "unittests",
    "unit",
    "spec",
    "selftest",
    "smoke",
    "smoke-test",
    "smoketest",
];

const LINT_TARGETS: &[&str] = &["lint", "vet", "fmt-check", "format-check"];
const TYPE_TARGETS: &[&str] = &["typecheck", "type-check", "typing", "mypy"];

/// Adds the test targets of `folder` to the candidates of its project, with that project's `setup`.
/// They become a project of their own if the folder has none.
pub(crate) fn add_task_runner(folder: &ProjectFolder, projects: &mut Vec<Project>) {
    let has_tests = |project: &Project| project.candidates.iter().any(|one| !one.tests.is_empty());
    // A target cannot stand in for one of several projects, since it may need them all installed.
    if projects.iter().filter(|project| has_tests(project)).count() > 1 {
        return;
    }
    for (program, file_names) in RUNNERS {
        let Some(file) = file_names.iter().find(|name| folder.has(name)) else {
            continue;
        };
        let text = folder.text(file);
        let is_alone = !projects.iter().any(has_tests);
        let is_usable = |target: &&str| {
            recipe(&text, target).is_some_and(|commands| {
                let is_plain = !commands.iter().any(|words| needs_service(words));
                !commands.iter().any(|words| is_unsuitable(words)) && (is_plain || is_alone)
            })
        };
        let mut targets: Vec<&str> = TEST_TARGETS.iter().copied().filter(is_usable).collect();
        if targets.is_empty() && is_alone {
            targets.extend(RARER_TEST_TARGETS.iter().copied().filter(is_usable));
        }
        if targets.is_empty() {
            continue;
        }
        if projects.is_empty() {
            projects.push(Project {
                folder: folder.path.to_owned(),
                ecosystem: program,
                candidates: Vec::new(),
            });
        }
        let index = projects.iter().position(has_tests).unwrap_or(0);
        let project = &mut projects[index];
        let runnable = project
            .candidates
            .iter()
            .find(|one| one.missing_programs.is_empty());
        let mut base = runnable
            .or(project.candidates.first())
            .cloned()
            .unwrap_or_default();
        if project.ecosystem == "make" {
            base = Candidate::default();
        }
        base.missing_programs
            .extend(Candidate::using(folder, &[program]).missing_programs);
        let activation = base.activation.map(|command| format!("{command} && "));
        let run =
            |target: &str| format!("{}{program} {target}", activation.as_deref().unwrap_or(""));
        if base.lints.is_empty() {
            base.lints
                .extend(LINT_TARGETS.iter().copied().filter(is_usable).map(run));
        }
        if base.type_checks.is_empty() {
            base.type_checks
                .extend(TYPE_TARGETS.iter().copied().filter(is_usable).map(run));
        }

        let mut next_at_front = 0;
        for target in targets {
            let candidate = base.clone().with_test(run(target));
            let commands = recipe(&text, target).unwrap_or_default();
            // `check` often only lints, and a recipe that installs would do so on every run.
            let is_preferred = target != "check"
                && folder.ci_runs(&[program, target])
                && !commands
                    .iter()
                    .any(|words| has_word(words, "install tox nox"));
            if is_preferred {
                project.candidates.insert(next_at_front, candidate);
                next_at_front += 1;
            } else {
                project.candidates.push(candidate);
            }
        }
    }
}

/// Returns the commands of `target` and of its prerequisites, or `None` if there is no such target.
fn recipe(text: &str, target: &str) -> Option<Vec<Vec<String>>> {
    text.lines().find_map(|line| prerequisites(line, target))?;
    let mut targets = vec![target];
    let mut commands = Vec::new();
    let mut next = 0;
    while let Some(&current) = targets.get(next) {
        next += 1;
        let mut is_in_recipe = false;
        for line in text.lines() {
            if let Some(names) = prerequisites(line, current) {
                is_in_recipe = true;
                for name in names.split_whitespace() {
                    if !targets.contains(&name) {
                        targets.push(name);
                    }
                }
            } else if line.starts_with([' ', '\t']) {
                if is_in_recipe {
                    commands.extend(simple_commands(
                        line.trim_start_matches([' ', '\t', '@', '-']),
                    ));
                }
            } else if !line.is_empty() && !line.starts_with('#') {
                is_in_recipe = false;
            }
        }
    }
    commands.retain(|words| words[0] != "echo");
    Some(commands)
}

/// Returns what `target` depends on, if `line` defines it.
fn prerequisites<'a>(line: &'a str, target: &str) -> Option<&'a str> {
    let (names, rest) = line.split_once(':')?;
    let is_recipe_or_comment = line.starts_with([' ', '\t', '#']);
    let is_assignment = rest.trim_start_matches(':').starts_with('=')
        || names.contains(" =")
        || names.contains("?=");
    let has_target = names
        .trim_start_matches('@')
        .split(' ')
        .any(|name| name == target);
    if is_recipe_or_comment || is_assignment || !has_target {
        return None;
    }
    rest.split('#').next()
}
