//! Follows shell commands and the scripts that they start. The other files add the kinds of program.

use std::collections::BTreeSet;

use orc_model::config::CommandLine;

use super::programs::{
    BUILD_TOOLS, INTERPRETERS, PACKAGE_MANAGERS, SHELLS, WRAPPERS, is_known_program, program_name,
};
use super::reached::Reached;
use super::shell_state::Shell;
use crate::suite::makefile::{JUSTFILES, MAKEFILES};
use crate::suite::scripts::{self, Start};
use crate::suite::shell::{self, Command};
use crate::suite::tree::{Sides, Tree};
use crate::suite::{names, paths};

/// At most this many commands are followed, because loops multiply them.
const MAX_COMMANDS: usize = 20_000;

/// Scripts, loops and `sh -c` may nest this deep. The limit protects the stack.
const MAX_DEPTH: usize = 32;

/// A longer value of a variable is dropped, because assignments can double it again and again.
const MAX_VALUE_LENGTH: usize = 10_000;

/// Words after which a command begins.
const KEYWORDS: &[&str] = &[
    "if", "then", "elif", "else", "do", "while", "until", "!", "{", "exec", "eval", "export",
    "local", "readonly",
];

/// Commands that decide nothing about a check when they follow its tests.
const CANNOT_FAIL: &[&str] = &["echo", "printf", "fi", "}"];

/// Tells whether a program only shows or stores what a test runner prints into a pipe.
fn is_formatter(program: &str) -> bool {
    program.starts_with("tap-") || matches!(program, "faucet" | "gotestfmt" | "tee" | "tparse")
}

/// Follows the checks through the files on the side of the suite.
pub fn follow(sides: Sides, checks: &[CommandLine]) -> Reached {
    let mut follower = Follower {
        sides,
        reached: Reached::default(),
        commands: 0,
        depth: 0,
    };
    for check in checks {
        follower.follow_words(&check.argv(&[]), &mut Shell::new("", Start::AsResult));
    }
    follower.reached
}

/// Follows the checks through the files of one commit.
pub fn follow_in(tree: Tree, checks: &[CommandLine]) -> Reached {
    let sides = Sides {
        suite: tree,
        code: tree,
        changed: &[],
    };
    follow(sides, checks)
}

pub(super) struct Follower<'a> {
    pub sides: Sides<'a>,
    pub reached: Reached,
    commands: usize,
    depth: usize,
}

impl Follower<'_> {
    pub(super) fn follow_text(&mut self, text: &str, shell: &mut Shell) {
        self.follow_commands(&shell::parse(text), shell);
    }

    fn follow_commands(&mut self, commands: &[Command], shell: &mut Shell) {
        if self.depth >= MAX_DEPTH {
            return;
        }
        self.depth += 1;
        let mut outer_folders = Vec::new();
        for (index, command) in commands.iter().enumerate() {
            self.commands += 1;
            if self.commands > MAX_COMMANDS {
                break;
            }
            let words = command
                .words
                .iter()
                .skip_while(|word| KEYWORDS.contains(&word.as_str()));
            let words: Vec<String> = words.flat_map(|word| shell.expand(word)).collect();
            match &words[..] {
                [bracket] if bracket == "(" => outer_folders.push(shell.folder.clone()),
                [bracket] if bracket == ")" => {
                    shell.folder = outer_folders.pop().unwrap_or(shell.folder.clone())
                }
                [keyword, name, _, values @ ..] if keyword == "for" => {
                    self.follow_loop(name, values, &commands[index + 1..], shell)
                }
                _ if command.is_output_used => {
                    self.follow_words(
                        &words,
                        &mut Shell {
                            start: Start::ForOutput,
                            ..shell.clone()
                        },
                    );
                }
                _ => self.follow_words(&words, shell),
            }
        }
        self.depth -= 1;
    }

    fn follow_loop(&mut self, name: &str, values: &[String], rest: &[Command], shell: &Shell) {
        let length = rest
            .iter()
            .position(|command| command.words[0] == "done")
            .unwrap_or(rest.len());
        for value in values {
            let mut matches = Vec::new();
            if paths::is_glob(value) {
                matches.extend(self.files(value, shell));
                matches.extend(self.folders(value, shell));
            }
            // The matches are paths from the top, which is among the places where words are looked up.
            for value in matches.into_iter().chain([value.clone()]) {
                let mut inner = shell.clone();
                inner.variables.insert(name.to_owned(), value);
                self.follow_commands(&rest[..length], &mut inner);
            }
        }
    }

    pub(super) fn follow_words(&mut self, words: &[String], shell: &mut Shell) {
        let assignments: Vec<_> = words
            .iter()
            .map_while(|word| shell::assignment(word))
            .collect();
        for (name, value) in &assignments {
            self.assign(name, value, shell);
        }
        let Some((first, arguments)) = words[assignments.len()..].split_first() else {
            return;
        };
        self.reached.mentions_doctests |= words.iter().any(|word| word.contains("doctest"));
        let program = program_name(first);
        let has_had_tests = self.reached.has_readable_runner || self.reached.has_runner;
        self.reached.runs_more_after_tests |=
            has_had_tests && !CANNOT_FAIL.contains(&program) && !is_formatter(program);
        if first.contains('/')
            && self.follow_file(first, arguments, shell)
            && !BUILD_TOOLS.contains(&program)
        {
            return;
        }
        match program {
            "cd" | "pushd" => {
                let folder = arguments
                    .last()
                    .and_then(|word| self.folders(word, shell).pop());
                shell.folder = folder.unwrap_or(shell.folder.clone());
            }
            "make" | "gmake" => self.follow_make(MAKEFILES, arguments, shell),
            "just" => self.follow_make(JUSTFILES, arguments, shell),
            "task" | "rake" => {
                let files = ["Taskfile.yml", "Taskfile.yaml", "Rakefile"];
                self.reached
                    .files
                    .extend(files.map(|name| paths::child(&shell.folder, name)));
            }
            "diff" | "cmp" => self.follow_comparison(arguments, shell),
            _ if WRAPPERS.contains(&program) => self.follow_wrapped(arguments, shell),
            _ if SHELLS.contains(&program) => self.follow_shell(arguments, shell),
            _ if INTERPRETERS.contains(&program) => self.follow_interpreter(arguments, shell),
            _ if PACKAGE_MANAGERS.contains(&program) => {
                self.follow_package_manager(program, arguments, shell)
            }
            _ if BUILD_TOOLS.contains(&program) => {
                self.follow_build_tool(program, arguments, shell)
            }
            _ if names::is_runner(program) => self.follow_runner(program, arguments, shell),
            "react-scripts" => {
                self.reached.has_readable_runner |= arguments.iter().any(|word| word == "test")
            }
            _ => {}
        }
    }

    fn assign(&mut self, name: &str, value: &str, shell: &mut Shell) {
        if value.len() > MAX_VALUE_LENGTH {
            return;
        }
        shell.variables.insert(name.to_owned(), value.to_owned());
        self.reached.mentions_doctests |= value.contains("doctest");
        if name == "PYTHONPATH" {
            for word in value.split(':') {
                self.reached
                    .python_folders
                    .extend(self.folders(word, shell));
            }
        } else if name == "PATH" {
            // A program that is added to one of these folders would replace the real one.
            let folders: Vec<String> = value
                .split(':')
                .flat_map(|word| shell.candidates(word).into_iter().take(1))
                .collect();
            for path in self.sides.changed {
                if folders.iter().any(|folder| folder == paths::folder(path))
                    && is_known_program(program_name(path))
                {
                    self.reached.files.insert(path.clone());
                }
            }
        } else if name == "NODE_OPTIONS" || name == "PYTEST_ADDOPTS" {
            self.follow_options(
                &value
                    .split_whitespace()
                    .map(str::to_owned)
                    .collect::<Vec<_>>(),
                shell,
            );
        }
    }

    /// Returns the files on either side that a word or a pattern names.
    pub(super) fn files(&self, word: &str, shell: &Shell) -> Vec<String> {
        for candidate in shell.candidates(word) {
            let mut found = BTreeSet::new();
            for tree in [self.sides.suite, self.sides.code] {
                if tree.has(&candidate) {
                    found.insert(candidate.clone());
                } else if paths::is_glob(word) {
                    found.extend(
                        tree.glob(&candidate)
                            .into_iter()
                            .filter(|path| tree.has(path))
                            .map(str::to_owned),
                    );
                }
            }
            if !found.is_empty() {
                return found.into_iter().collect();
            }
        }
        Vec::new()
    }

    pub(super) fn folders(&self, word: &str, shell: &Shell) -> Vec<String> {
        let tree = self.sides.suite;
        if word == "$_" {
            return vec![shell.script_folder.clone()];
        }
        for candidate in shell.candidates(word) {
            if paths::is_glob(word) {
                return tree
                    .glob(&candidate)
                    .into_iter()
                    .filter(|path| !tree.has(path))
                    .map(str::to_owned)
                    .collect();
            } else if tree.has_folder(&candidate) {
                return vec![candidate];
            }
        }
        Vec::new()
    }

    /// Returns the files that a word names, which may be the name of a Python or JavaScript module.
    pub(super) fn modules(&self, word: &str, shell: &Shell) -> Vec<String> {
        let word = word.split("::").next().unwrap_or_default();
        let dotted = word.replace('.', "/");
        let mut spellings = vec![
            word.to_owned(),
            format!("{word}.js"),
            format!("{dotted}/__main__.py"),
        ];
        // A name for unittest may go on to a class and a method.
        for module in std::iter::once(dotted.as_str()).chain(paths::ancestors(&dotted).take(2)) {
            spellings.extend([format!("{module}.py"), format!("src/{module}.py")]);
        }
        let mut found = spellings.iter().map(|spelling| self.files(spelling, shell));
        found.find(|files| !files.is_empty()).unwrap_or_default()
    }

    /// Follows a file that a command starts. Returns whether the repo has it.
    pub(super) fn follow_file(&mut self, word: &str, arguments: &[String], shell: &Shell) -> bool {
        let files = self.files(word, shell);
        for path in &files {
            let text = self.sides.suite.text(path).unwrap_or_default();
            let has_input = arguments.iter().any(|word| !word.starts_with("$_"));
            let start = if shell.start == Start::AsResult && has_input {
                Start::AsStep
            } else {
                shell.start
            };
            if scripts::belongs_to_suite(self.sides.suite, path, &text, start) {
                self.follow_script(path, &text, shell);
            } else if self.reached.programs.insert(path.clone()) {
                self.reached.mentions_doctests |= text.contains("doctest");
            }
        }
        // A script may be a wrapper too.
        if !files.is_empty()
            && arguments
                .first()
                .is_some_and(|word| is_known_program(program_name(word)))
        {
            self.follow_words(arguments, &mut shell.clone());
        }
        !files.is_empty()
    }

    fn follow_script(&mut self, path: &str, text: &str, shell: &Shell) {
        if !self.reached.files.insert(path.to_owned()) {
            return;
        }
        self.reached
            .files
            .extend(self.sides.suite.real_path(path).map(str::to_owned));
        self.reached.mentions_doctests |= text.contains("doctest");
        let mut inner = Shell {
            script_folder: paths::folder(path).to_owned(),
            start: Start::AsStep,
            ..shell.clone()
        };
        if matches!(paths::file_name(path), "mvnw" | "gradlew") {
            return;
        }
        if scripts::is_shell(path, text) {
            return self.follow_text(text, &mut inner);
        }
        // In other languages a command is a string, or a list of strings on one line.
        self.reached
            .python_folders
            .insert(inner.script_folder.clone());
        self.reached.has_readable_runner |= ["unittest", "pytest", "node:test"]
            .iter()
            .any(|runner| text.contains(runner));
        for line in text.lines() {
            let line = line
                .replace("sys.executable", "'python'")
                .replace("process.execPath", "'node'");
            let strings: Vec<&str> = line.split(['"', '\'', '`']).skip(1).step_by(2).collect();
            let command = strings.join(" ");
            if command
                .split_whitespace()
                .next()
                .is_some_and(|word| is_known_program(program_name(word)))
            {
                self.follow_text(&command, &mut inner.clone());
            }
        }
    }

    pub(super) fn follow_wrapped(&mut self, arguments: &[String], shell: &Shell) {
        let mut shell = shell.clone();
        for (index, word) in arguments.iter().enumerate() {
            let option = index
                .checked_sub(1)
                .map_or("", |before| arguments[before].as_str());
            if matches!(word.as_str(), "install" | "add" | "sync") {
                return;
            } else if matches!(option, "--directory" | "--project" | "-C") {
                shell.folder = self.folders(word, &shell).pop().unwrap_or(shell.folder);
            } else if let Some((name, value)) = shell::assignment(word) {
                self.assign(name, value, &mut shell);
            } else if matches!(
                option,
                "--with" | "--group" | "--extra" | "--python" | "--from" | "-p"
            ) {
                continue;
            } else if is_known_program(program_name(word)) {
                return self.follow_words(&arguments[index..], &mut shell);
            } else if (word.contains('/') || names::is_source(word))
                && self.follow_file(word, &arguments[index + 1..], &shell)
            {
                return;
            }
        }
    }

    fn follow_shell(&mut self, arguments: &[String], shell: &Shell) {
        let Some(index) = arguments
            .iter()
            .position(|word| !word.starts_with('-') && word != "pipefail")
        else {
            return;
        };
        let has_option = |letter| {
            arguments[..index].iter().any(|word| {
                !word.starts_with("--") && word.starts_with('-') && word.contains(letter)
            })
        };
        if has_option('c') {
            self.follow_text(&arguments[index], &mut shell.clone());
        } else if !has_option('n') {
            self.follow_file(&arguments[index], &arguments[index + 1..], shell);
        }
    }
}
