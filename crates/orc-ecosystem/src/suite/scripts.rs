//! Tells a script that checks the code from the program that is being checked.

use super::tree::Tree;
use super::{names, paths};

/// How a command starts a file of the repo.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    /// A check, a test rule or a package's script runs it with no arguments, so its exit code is the result.
    AsResult,
    /// It gets arguments, or a script runs or sources it.
    AsStep,
    /// Its output is used, or a rule runs it to build something.
    ForOutput,
}

pub fn is_shell(path: &str, text: &str) -> bool {
    let first_line = text.lines().next().unwrap_or_default();
    if first_line.starts_with("#!") {
        return paths::has_word(first_line, &["sh", "bash", "dash", "zsh", "ksh", "bats"]);
    }
    matches!(paths::extension(path), "" | "sh" | "bash")
}

/// Tells whether a file that a command starts belongs to the suite.
pub fn belongs_to_suite(tree: Tree, path: &str, text: &str, start: Start) -> bool {
    let name = paths::file_name(path);
    let is_shell = is_shell(path, text);
    let is_in_folder = |folders: &[&str]| {
        paths::folder(path)
            .split('/')
            .any(|folder| folders.contains(&folder))
    };
    if names::is_test_file(path)
        || matches!(name, "mvnw" | "gradlew" | "manage.py")
        || is_in_folder(&["ci", ".ci", "checks"])
    {
        return true;
    }
    if names::is_for_checking(name) {
        return is_shell || !is_in_folder(&["src", "lib"]);
    }
    if start == Start::ForOutput {
        return false;
    }
    if is_shell && names::mentions_tests(text) {
        return true;
    }
    if names::is_for_building(name) {
        return false;
    }
    if is_in_folder(&["scripts", "script", "tools", "hack"])
        && (start == Start::AsResult || !is_under_test(text))
    {
        return true;
    }
    if is_shell {
        // A script may source a file of local settings if there is one.
        let is_settings = paths::has_word(name, &["local", "env", "override"]);
        return start == Start::AsResult || is_settings || paths::has_word(text, &["assert"]);
    }
    // A file that has assertions but gets its code from nowhere else is a program with tests in it.
    let has_assertions = paths::has_word(text, &["assert", "unittest", "pytest"]);
    let is_driver = paths::has_word(name, &["run", "runner", "validate", "compare", "grade"]);
    start == Start::AsResult && (has_assertions || is_driver) && uses_other_code(tree, path, text)
}

/// Tells whether a script takes input and reports no verdict, as a repo's own tools do.
fn is_under_test(text: &str) -> bool {
    !names::mentions_tests(text)
        && !paths::has_word(text, &["assert", "fail", "failed", "expected"])
}

/// Tells whether a Python or JavaScript file imports another file of the repo or starts a program.
pub fn uses_other_code(tree: Tree, path: &str, text: &str) -> bool {
    let is_local_module = |module: &str| {
        let module = module.split(['.', ',']).next().unwrap_or_default();
        [paths::folder(path), "", "src"].iter().any(|folder| {
            let module = paths::child(folder, module);
            tree.has(&format!("{module}.py")) || tree.has_folder(&module)
        })
    };
    let imports_module =
        text.lines().any(
            |line| match line.split_whitespace().collect::<Vec<_>>()[..] {
                ["import" | "from", module, ..] => is_local_module(module),
                _ => false,
            },
        );
    imports_module
        || [
            "'./",
            "\"./",
            "'../",
            "\"../",
            "subprocess",
            "child_process",
        ]
        .iter()
        .any(|sign| text.contains(sign))
}
