//! Tells a command that cannot run from one that runs and is merely red.
//!
//! A script or a module that the tree lacks is not missing in this sense, because a task may be
//! there to write it.

use std::ffi::OsStr;

use orc_model::config::CommandLine;
use orc_model::proof::Missing;
use orc_model::records::{CheckEnd, CheckResult};
use orc_model::test_results::TestStatus;
use orc_model::text::plain;

use super::complaints::{failed_install, unknown_argument, unknown_script};
use super::first_program::first_program;
use crate::suite::{Tree, names, paths};
use crate::{is_dependency_file, is_dependency_folder};

/// A shell exits with these if a program cannot be executed, or is not found.
const CANNOT_EXECUTE: i32 = 126;
const NOT_FOUND: i32 = 127;

/// At most this many manifests are searched for the name of a package.
const MAX_MANIFESTS: usize = 50;

/// Returns what a failed command lacks, going by its exit code and its output.
pub fn find_missing(result: &CheckResult, tree: Tree) -> Option<Missing> {
    let code = match result.end {
        CheckEnd::Exited(code) => code,
        CheckEnd::TimedOut { .. } => return Some(Missing::Time),
        _ => return None,
    };
    let is_shell_failure = matches!(code, CANNOT_EXECUTE | NOT_FOUND);
    let mut passed = result.report.with_status(TestStatus::Passed);
    // Where tests have run, a program or a package that some of them lack only fails those.
    if result.passed || (passed.next().is_some() && !is_shell_failure) {
        return None;
    }
    let outputs = result.report.cases().iter().map(|case| &case.output);
    let outputs: Vec<String> = outputs
        .chain([&result.output])
        .map(|output| plain(output))
        .collect();
    // What a test prints about an installer is that test's own failure.
    if result.report.cases().is_empty()
        && let Some(missing) = failed_install(&plain(&result.output))
    {
        return Some(missing);
    }
    let mut lacks_own_script = false;
    for line in outputs.iter().flat_map(|output| output.lines()) {
        match program_named_in(line.trim(), is_shell_failure) {
            Some(Missing::Program(name)) if is_script_to_be_written(&name, line, tree) => {
                lacks_own_script = true;
            }
            Some(missing) => return Some(missing),
            None => {
                let missing = package_named_in(line, tree)
                    .or_else(|| unknown_argument(&result.command, line))
                    .or_else(|| unknown_script(line).filter(|_| has_tests(tree)));
                if missing.is_some() {
                    return missing;
                }
            }
        }
    }
    (is_shell_failure && !lacks_own_script).then_some(Missing::UnnamedProgram)
}

/// Returns the failure of the program that a passed check starts first, if its `log` shows that this
/// was not found. A pipe hides that, as in `jest | tee out`.
pub fn hidden_failure(passed: &CheckResult, log: &str) -> Option<CheckResult> {
    let program = first_program(&CommandLine::Shell(passed.command.clone()))?;
    let missing = Some(Missing::Program(program));
    let complaint = log
        .lines()
        .find(|line| program_named_in(line.trim(), false) == missing)?;
    Some(CheckResult {
        passed: false,
        end: CheckEnd::Exited(NOT_FOUND),
        output: complaint.into(),
        ..passed.clone()
    })
}

/// Tells whether the output of a failed check complains of a package that is not installed.
///
/// A module that is named by a relative path, or lies in `dist`, is more likely not built yet.
pub fn mentions_missing_package(output: &str) -> bool {
    let complaints = [
        "No module named ",
        "Cannot find module '",
        "Cannot find package '",
    ];
    let lacks_plugin = output.contains("fixture '") && output.contains("' not found");
    let names_package = |line: &str| {
        let mut names = complaints.iter().filter_map(|it| line.split_once(it));
        names.any(|(_, name)| !name.starts_with('.') && !name.contains("/dist/"))
    };
    lacks_plugin || output.lines().any(names_package)
}

/// Tells whether the tree has tests. Until it has, a task may be there to add what starts them.
fn has_tests(tree: Tree) -> bool {
    tree.below("").any(names::is_test_file)
}

/// Reads the complaint of a shell, `env`, `make`, cargo or orc itself about a program.
fn program_named_in(line: &str, is_shell_failure: bool) -> Option<Missing> {
    let unquoted = |name: &str| name.trim_matches(['`', '\'', '"', '‘', '’']).to_owned();
    if let Some((_, name)) = line.split_once("error: no such command: ") {
        return Some(Missing::Program(format!("cargo-{}", unquoted(name))));
    }
    if let Some((_, name)) = line.split_once("command not found: ") {
        return Some(Missing::Program(unquoted(name)));
    }
    let line = line.split(" (os error").next()?;
    let (before, complaint) = line.rsplit_once(": ")?;
    let (speaker, name) = before.rsplit_once(": ").unwrap_or(("", before));
    let name = unquoted(name.trim_start_matches("cannot run "));
    // A shell gives the number of the line, as in `sh: 1: jest: not found`.
    let is_from_shell = speaker.ends_with(|c: char| c.is_ascii_digit())
        || ["sh", "exec"].iter().any(|end| speaker.ends_with(end));
    let is_from_launcher = speaker.starts_with("make") || speaker.ends_with("env");
    if name.contains(' ') {
        return None;
    }
    match complaint {
        "command not found" | "Command not found" => Some(Missing::Program(name)),
        "not found" if is_from_shell => Some(Missing::Program(name)),
        "No such file or directory" if is_shell_failure || is_from_launcher => {
            Some(Missing::Program(name))
        }
        "Permission denied" if is_shell_failure || is_from_launcher => {
            Some(Missing::Permission(name))
        }
        _ => None,
    }
}

/// Tells whether `name` is a path in the repo that the tree lacks, and that no installer makes.
fn is_script_to_be_written(name: &str, line: &str, tree: Tree) -> bool {
    let is_argument = line.contains("No such file") && !paths::extension(name).is_empty();
    let is_path = name.contains('/') || is_argument;
    let is_installed = name
        .split('/')
        .any(|part| part.ends_with("venv") || is_dependency_folder(OsStr::new(part)));
    let ending = format!("/{}", name.trim_start_matches("./"));
    let exists = tree
        .below("")
        .any(|path| format!("/{path}").ends_with(&ending));
    is_path && !name.starts_with('/') && !is_installed && !exists
}

/// Reads the complaint of Python or Node about a package that an installer should have provided.
fn package_named_in(line: &str, tree: Tree) -> Option<Missing> {
    if let Some((_, rest)) = line.split_once("No module named ") {
        let module = rest.split_whitespace().next()?;
        // Python leaves the quotes out where the module was to be run with `-m`.
        let was_to_be_run = !module.starts_with('\'');
        let name = module.trim_matches(['\'', '"', ')', ';']);
        if name.contains('.') {
            return None;
        }
        if has_python_package(tree, name) {
            return Some(Missing::OwnPackage(name.into()));
        }
        let is_expected = was_to_be_run || names::is_runner(name) || is_dependency(tree, name);
        return is_expected.then(|| Missing::Package(name.into()));
    }
    let (_, rest) = line
        .split_once("Cannot find module '")
        .or_else(|| line.split_once("Cannot find package '"))?;
    let (specifier, _) = rest.split_once('\'')?;
    if let Some((_, installed)) = specifier.split_once("node_modules/") {
        return Some(Missing::Package(node_package_of(installed)));
    }
    let name = node_package_of(specifier);
    let is_path = specifier.starts_with(['.', '/']);
    (!is_path && is_dependency(tree, &format!("\"{name}\""))).then_some(Missing::Package(name))
}

/// Returns the name of the package that a module belongs to, with its scope.
fn node_package_of(specifier: &str) -> String {
    let parts = if specifier.starts_with('@') { 2 } else { 1 };
    Vec::from_iter(specifier.split('/').take(parts)).join("/")
}

fn has_python_package(tree: Tree, name: &str) -> bool {
    let endings = [format!("/{name}/__init__.py"), format!("/src/{name}.py")];
    let mut sources = tree.below("").filter(|path| !names::is_test_file(path));
    sources.any(|path| {
        let path = format!("/{path}");
        endings.iter().any(|ending| path.ends_with(ending))
    })
}

/// Tells whether a manifest mentions `name`, other than as the name of the project itself.
fn is_dependency(tree: Tree, name: &str) -> bool {
    let normalize = |text: &str| text.to_lowercase().replace('-', "_");
    let name = normalize(name);
    let manifests = tree.below("").filter(|path| {
        let is_lock_file = path.contains("lock");
        names::is_requirements_file(path)
            || (is_dependency_file(paths::file_name(path)) && !is_lock_file)
    });
    let texts: Vec<_> = manifests
        .take(MAX_MANIFESTS)
        .filter_map(|path| tree.text(path))
        .collect();
    let mut lines = texts.iter().flat_map(|text| text.lines());
    lines.any(|line| {
        let key = line.split(['=', ':']).next().unwrap_or_default();
        let is_about_project = matches!(key.trim_matches([' ', '"']), "name" | "description");
        !is_about_project && normalize(line).contains(&name)
    })
}
