//! Follows the command lines of interpreters, test runners and build tools.

use super::follower::Follower;
use super::programs::program_name;
use super::shell_state::Shell;
use crate::suite::{names, paths, scripts};

/// Options whose value is a file that sets a runner up.
const SETUP_OPTIONS: &[&str] = &[
    "-c",
    "--config",
    "--config-file",
    "--rcfile",
    "-r",
    "--require",
    "--import",
    "--loader",
    "--file",
    "-p",
    "--reporter",
    "--test-reporter",
    "--test-global-setup",
    "--env-file",
];

/// The same for cargo, Maven and Gradle, whose short options have other meanings.
const BUILD_TOOL_OPTIONS: &[&str] = &[
    "--config",
    "--config-file",
    "--init-script",
    "-I",
    "-s",
    "--settings",
];

/// Options whose value is code that is measured or left out, and no test.
const OTHER_OPTIONS: &[&str] = &[
    "--cov",
    "--ignore",
    "--deselect",
    "--exclude",
    "--include",
    "--source",
    "--rootdir",
    "-k",
    "-m",
    "-t",
];

impl Follower<'_> {
    pub(super) fn follow_interpreter(&mut self, arguments: &[String], shell: &Shell) {
        self.reached.python_folders.insert(shell.folder.clone());
        if arguments.iter().any(|word| word == "--test") {
            self.reached.has_readable_runner = true;
            return self.follow_runner("node", arguments, shell);
        }
        for (index, word) in arguments.iter().enumerate() {
            let option = index
                .checked_sub(1)
                .map_or("", |before| arguments[before].as_str());
            let rest = &arguments[index + 1..];
            let module = if option == "-m" {
                Some(word.as_str())
            } else {
                word.strip_prefix("-m").filter(|name| !name.is_empty())
            };
            if matches!(word.as_str(), "-c" | "-e" | "--check" | "--eval") {
                return;
            } else if option == "--run" {
                return self.follow_package_script(&shell.folder, word);
            } else if names::is_runner(program_name(module.unwrap_or(word)))
                || module == Some("coverage")
            {
                let words = [&[module.unwrap_or(program_name(word)).to_owned()], rest].concat();
                return self.follow_words(&words, &mut shell.clone());
            } else if word.starts_with('-')
                || SETUP_OPTIONS.contains(&option)
                || OTHER_OPTIONS.contains(&option) && module.is_none()
            {
                continue;
            } else if let Some(file) = self.modules(word, shell).pop() {
                self.follow_options(&arguments[..index], shell);
                self.follow_file(&file, rest, shell);
                return;
            } else if module.is_some() {
                return;
            }
        }
    }

    pub(super) fn follow_runner(&mut self, runner: &str, arguments: &[String], shell: &Shell) {
        self.reached.python_folders.insert(shell.folder.clone());
        self.follow_options(arguments, shell);
        if runner == "tox" {
            let text = self
                .sides
                .suite
                .text(&paths::child(&shell.folder, "tox.ini"))
                .unwrap_or_default();
            let commands = text.lines().map(|line| {
                line.trim_start_matches("commands")
                    .trim_start_matches([' ', '='])
            });
            for command in commands.filter(|line| line.contains(' ') && !line.contains("tox")) {
                self.follow_text(command, &mut shell.clone());
            }
        }
        // This comes after tox's own commands, which would otherwise count as following the tests.
        self.reached.has_readable_runner |=
            names::is_readable_runner(runner) || matches!(runner, "tox" | "nox" | "gotestsum");
        self.reached.has_runner |= runner != "doctest";
        let runs_doctests =
            runner == "doctest" || arguments.iter().any(|word| word.contains("doctest"));
        for (index, word) in arguments.iter().enumerate() {
            let option = index
                .checked_sub(1)
                .map_or("", |before| arguments[before].as_str());
            if runner == "unittest" && matches!(option, "-p" | "--pattern") {
                self.reached.file_patterns.insert(word.clone());
            } else if !word.starts_with('-') && !OTHER_OPTIONS.contains(&option) {
                self.follow_tests(runner, word, runs_doctests, shell);
            }
        }
    }

    /// Notes the files that a runner is told to run.
    fn follow_tests(&mut self, runner: &str, word: &str, runs_doctests: bool, shell: &Shell) {
        // To the other runners a word such as `calc` is a filter for the names of tests.
        let takes_modules =
            runner == "unittest" || word.contains("::") || names::is_for_checking(word);
        let mut files = if takes_modules {
            self.modules(word, shell)
        } else {
            self.files(word, shell)
        };
        for folder in self.folders(word, shell) {
            if names::is_for_checking(paths::file_name(&folder)) {
                let inside = self
                    .sides
                    .suite
                    .below(&folder)
                    .chain(self.sides.code.below(&folder));
                self.reached.files.extend(inside.map(str::to_owned));
            }
        }
        files.retain(|path| !names::is_test_file(path));
        for path in files {
            let text = self.sides.suite.text(&path).unwrap_or_default();
            let stands_alone = paths::extension(&path) == "py"
                && !scripts::uses_other_code(self.sides.suite, &path, &text);
            let holds_code = !names::is_for_checking(&path)
                && (runs_doctests || paths::is_glob(word) || stands_alone);
            if holds_code || names::is_document(&path) {
                self.reached.programs.insert(path);
            } else {
                self.reached.files.insert(path);
            }
        }
    }

    /// Notes the configuration and set-up files that options name.
    pub(super) fn follow_options(&mut self, arguments: &[String], shell: &Shell) {
        for (index, word) in arguments.iter().enumerate() {
            let next = arguments.get(index + 1).map_or("", String::as_str);
            let (option, value) = word.split_once('=').unwrap_or((word, next));
            if SETUP_OPTIONS.contains(&option) && !value.is_empty() {
                let files = self.modules(value, shell);
                self.reached.configurations.extend(files);
            }
        }
    }

    /// Notes the data that a command's output is compared with.
    pub(super) fn follow_comparison(&mut self, arguments: &[String], shell: &Shell) {
        let mut files: Vec<String> = arguments
            .iter()
            .flat_map(|word| self.files(word, shell))
            .collect();
        // Of two tracked files, either may be the one under test.
        if let Some(path) = files.pop()
            && files.is_empty()
            && !names::is_source(&path)
            && !names::is_document(&path)
        {
            self.reached.files.insert(path);
        }
    }

    pub(super) fn follow_build_tool(&mut self, program: &str, arguments: &[String], shell: &Shell) {
        let goals: &[&str] = match program {
            "cargo" => &["test", "t", "nextest", "llvm-cov"],
            "go" => &["test"],
            _ => &["test", "check", "build", "verify", "package", "install"],
        };
        self.reached.has_readable_runner |= arguments
            .iter()
            .any(|word| goals.contains(&word.rsplit(':').next().unwrap_or_default()));
        for pair in arguments.windows(2) {
            if BUILD_TOOL_OPTIONS.contains(&pair[0].as_str()) {
                self.reached
                    .configurations
                    .extend(self.files(&pair[1], shell));
            }
        }
    }
}
