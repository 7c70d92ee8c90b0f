//! Proposes the commands that run a Node project's tests.

use super::managers::Manager;
use super::package::Package;
use super::tools::{TEST_RUNNERS, is_for_members};
use crate::propose::ProjectFolder;
use crate::propose::commands::{has_word, is_one_of, is_unsuitable, needs_service, quote};
use crate::suite::shell;

/// How many test files are read to learn what they import.
const FILES_TO_READ: usize = 20;

/// The programs that only start a test runner, perhaps to measure its coverage.
const RUNNER_WRAPPERS: &str = "bunx c8 npx nyc pnpm yarn";

/// Returns the lists of checks that may run the project's tests, the most complete first.
pub(super) fn test_commands(
    folder: &ProjectFolder,
    package: &Package,
    members: &[(&str, Package)],
    manager: &Manager,
) -> Vec<Vec<String>> {
    let scripts = package.test_scripts();
    let run = |name: &String| manager.run(package, name);
    let whole_suite: Vec<String> = package
        .whole_suite(folder, &scripts)
        .iter()
        .map(run)
        .collect();
    let in_members = manager.run_in_members(members, "test", |member| {
        member.test_scripts().contains(&"test".to_owned())
    });

    let mut lists = Vec::new();
    let reaches_members = package
        .commands("test")
        .iter()
        .any(|words| is_for_members(words) || has_word(words, "jest vitest"));
    if !reaches_members {
        lists.push(Vec::from_iter(
            whole_suite.iter().cloned().chain(in_members.clone()),
        ));
    }
    lists.push(whole_suite);
    lists.extend(scripts.iter().map(|name| vec![run(name)]));
    lists.push(Vec::from_iter(in_members));
    lists.push(Vec::from_iter(direct_test_command(
        folder, package, manager,
    )));
    lists.retain(|list| !list.is_empty());

    let build = match ["build", "compile"]
        .into_iter()
        .find(|name| package.is_usable(name))
    {
        Some(name) if package.reached("test").contains(&name.to_owned()) => None,
        Some(name) => Some(manager.run(package, name)),
        None => manager.run_in_members(members, "build", |member| member.is_usable("build")),
    };
    let Some(build) = build else { return lists };
    // The build is part of the check, so that the tests never see the output of older sources.
    let builds_first = tests_use_build_output(folder, package, members);
    let mut with_builds = Vec::new();
    for plain in lists {
        let mut built = plain.clone();
        built[0] = format!("{build} && {}", built[0]);
        with_builds.extend(if builds_first {
            [built, plain]
        } else {
            [plain, built]
        });
    }
    with_builds
}

fn tests_use_build_output(
    folder: &ProjectFolder,
    package: &Package,
    members: &[(&str, Package)],
) -> bool {
    let names_output = |text: &str| {
        ["./dist", "./build/", " dist/", " build/"]
            .iter()
            .any(|path| text.contains(path))
    };
    let mut test_files = folder.test_files().take(FILES_TO_READ);
    names_output(package.script("test").unwrap_or_default())
        || members.iter().any(|(_, member)| {
            member.0["main"]
                .as_str()
                .is_some_and(|main| main.contains("dist/"))
        })
        || test_files.any(|path| names_output(&folder.text(path)))
}

/// Returns a command that starts the project's test runner without a script.
///
/// It helps where each script watches, needs a browser, or first runs a lint that fails.
fn direct_test_command(
    folder: &ProjectFolder,
    package: &Package,
    manager: &Manager,
) -> Option<String> {
    let has_tests = folder.test_files().next().is_some();
    for name in package.reached("test") {
        for command in shell::parse(package.script(&name).unwrap_or_default()) {
            if let Some(command) = runner_command(&command.words, manager) {
                return Some(command);
            }
        }
    }
    for (runner, command) in [
        ("vitest", "vitest run"),
        ("jest", "jest"),
        ("mocha", "mocha"),
        ("ava", "ava"),
    ] {
        if has_tests && package.depends_on(runner) {
            return Some(format!("{} {command}", manager.exec()));
        }
    }
    let imports = |module: &str| {
        let mut samples = folder.test_files().take(FILES_TO_READ);
        samples.any(|path| folder.mentions(path, module))
    };
    if imports("bun:test") {
        return (manager.name == "bun").then(|| format!("{} test", manager.command));
    }
    imports("node:test").then(|| "node --test".to_owned())
}

/// Returns one command of a script as a check, if it starts a test runner. The check has the
/// command's variables, and lacks any tool around the runner that measures coverage.
fn runner_command(words: &[String], manager: &Manager) -> Option<String> {
    if words.iter().any(|word| word.contains('$')) || is_unsuitable(words) || needs_service(words) {
        return None;
    }
    let mut variables = String::new();
    let mut words = words;
    while let Some((first, rest)) = words.split_first() {
        if let Some((name, value)) = shell::assignment(first) {
            variables += &format!("{name}={} ", quote(value));
        } else if !is_one_of(first, "env cross-env") {
            break;
        }
        words = rest;
    }
    if is_one_of(words.first()?, RUNNER_WRAPPERS) {
        let is_program =
            |word: &String| word == "node" || (word != "--test" && is_one_of(word, TEST_RUNNERS));
        words = &words[words.iter().position(is_program)?..];
    }
    let launcher = match words[0].as_str() {
        "node" if has_word(words, "--test") => String::new(),
        program if is_one_of(program, TEST_RUNNERS) => format!("{} ", manager.exec()),
        _ => return None,
    };
    let arguments = Vec::from_iter(words.iter().map(|word| quote_unless_glob(word)));
    Some(format!("{variables}{launcher}{}", arguments.join(" ")))
}

/// Leaves a simple glob for the shell, as a script does.
fn quote_unless_glob(word: &str) -> String {
    let is_glob = word.contains('*') && !word.contains("**");
    let without_stars = word.replace('*', "x");
    if is_glob && quote(&without_stars) == without_stars {
        word.to_owned()
    } else {
        quote(word)
    }
}
