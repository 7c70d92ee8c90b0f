//! Proposes the commands that run a Node project's tests.

use super::managers::Manager;
use super::package::Package;
use super::tools::{TEST_RUNNERS, is_for_members};
use crate::propose::ProjectFolder;
use crate::propose::commands::{has_word, is_one_of, is_unsuitable, needs_service, quote};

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
    const FILES_TO_READ: usize = 20;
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
    let in_script = package.commands("test").into_iter().find(|words| {
        let has_only_plain_words = words.iter().all(|word| !word.contains('$'));
        is_one_of(&words[0], TEST_RUNNERS)
            && has_only_plain_words
            && !is_unsuitable(words)
            && !needs_service(words)
    });
    if let Some(words) = in_script {
        // Globs are left for the shell, as the script leaves them.
        let is_glob = |word: &str| {
            word.contains('*') && !word.contains("**") && !word.contains([' ', '(', '{'])
        };
        let words = words.iter().map(|word| {
            if is_glob(word) {
                word.clone()
            } else {
                quote(word)
            }
        });
        return Some(format!(
            "{} {}",
            manager.exec(),
            Vec::from_iter(words).join(" ")
        ));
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
    let sample = folder
        .test_files()
        .find(|path| path.ends_with("js") || path.ends_with("ts"))?;
    if folder.mentions(sample, "bun:test") {
        return (manager.name == "bun").then(|| format!("{} test", manager.command));
    }
    folder
        .mentions(sample, "node:test")
        .then(|| "node --test".to_owned())
}
