//! Follows the checks through scripts, Makefiles and `package.json` to the runners that they start.

use std::collections::{BTreeMap, BTreeSet};

use orc_model::config::CommandLine;
use serde_json::Value;

use super::makefile::{DEFAULT_GOAL, JUSTFILES, MAKEFILES, Makefile};
use super::scripts::{self, Start};
use super::shell::{self, Command};
use super::tree::Sides;
use super::{names, paths};

/// At most this many commands are followed, because loops multiply them.
const MAX_COMMANDS: usize = 20_000;

/// Scripts, loops and `sh -c` may nest this deep. The limit protects the stack.
const MAX_DEPTH: usize = 32;

/// Words after which a command begins.
const KEYWORDS: &[&str] = &[
    "if", "then", "elif", "else", "do", "while", "until", "!", "{", "exec", "eval", "export",
    "local", "readonly",
];

/// Programs that run the rest of their command line, after options of their own.
const WRAPPERS: &[&str] = &[
    "env",
    "time",
    "timeout",
    "nice",
    "nohup",
    "sudo",
    "stdbuf",
    "xargs",
    "xvfb-run",
    "flock",
    "valgrind",
    "npx",
    "bunx",
    "pnpx",
    "corepack",
    "cross-env",
    "dotenv",
    "c8",
    "nyc",
    "uv",
    "uvx",
    "poetry",
    "pipenv",
    "pdm",
    "hatch",
    "rye",
    "pixi",
    "conda",
    "micromamba",
    "mise",
    "bundle",
    "rustup",
];

const SHELLS: &[&str] = &["sh", "bash", "dash", "zsh", "ksh", ".", "source"];
const INTERPRETERS: &[&str] = &[
    "python", "pypy", "coverage", "node", "tsx", "ts-node", "deno", "ruby", "perl", "php", "lua",
];
const PACKAGE_MANAGERS: &[&str] = &[
    "npm",
    "pnpm",
    "yarn",
    "bun",
    "turbo",
    "lerna",
    "nx",
    "run-s",
    "run-p",
    "npm-run-all",
    "concurrently",
];
const BUILD_TOOLS: &[&str] = &[
    "make", "gmake", "just", "cargo", "go", "mvn", "mvnw", "gradle", "gradlew",
];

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

/// A run of `make` or `just`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct MakeRun {
    pub file: String,
    pub folder: String,
}

/// What the checks lead to.
#[derive(Debug, Default)]
pub struct Reached {
    /// The scripts, tests and other files of the suite that commands name.
    pub files: BTreeSet<String>,
    /// The files that commands start, but that are code.
    pub programs: BTreeSet<String>,
    /// The configuration files that a runner is given.
    pub configurations: BTreeSet<String>,
    /// The patterns for the names of test files that a runner is given.
    pub file_patterns: BTreeSet<String>,
    /// The scripts of each `package.json`.
    pub package_scripts: BTreeMap<String, BTreeSet<String>>,
    pub make_goals: BTreeMap<MakeRun, BTreeSet<String>>,
    /// The folders in which Python looks for modules first.
    pub python_folders: BTreeSet<String>,
    /// Whether a Makefile or a `package.json` has a command for tests.
    pub has_test_commands: bool,
    pub has_readable_runner: bool,
    pub mentions_doctests: bool,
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

/// The state of one shell.
#[derive(Clone)]
struct Shell {
    folder: String,
    /// The folder of the running script, which it often finds through `$0`.
    script_folder: String,
    variables: BTreeMap<String, String>,
    start: Start,
}

impl Shell {
    fn new(folder: &str, start: Start) -> Self {
        Self {
            folder: folder.to_owned(),
            script_folder: folder.to_owned(),
            variables: BTreeMap::new(),
            start,
        }
    }

    fn expand(&self, word: &str) -> Vec<String> {
        let expanded = shell::expand(word, |name| self.variables.get(name).map(String::as_str));
        if word.starts_with('$') {
            expanded.split_whitespace().map(str::to_owned).collect()
        } else {
            vec![expanded]
        }
    }

    /// Returns the paths that a word may stand for, the likeliest first.
    fn candidates(&self, word: &str) -> Vec<String> {
        let (folders, relative) = match word.rsplit_once("$_") {
            Some((_, rest)) if rest.starts_with('/') => {
                ([&self.script_folder, &self.folder, ""], &rest[1..])
            }
            Some(_) => return Vec::new(),
            None => ([&self.folder, &self.script_folder, ""], word),
        };
        folders
            .iter()
            .filter_map(|folder: &&str| paths::join(folder, relative))
            .collect()
    }
}

struct Follower<'a> {
    sides: Sides<'a>,
    reached: Reached,
    commands: usize,
    depth: usize,
}

impl Follower<'_> {
    fn follow_text(&mut self, text: &str, shell: &mut Shell) {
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

    fn follow_words(&mut self, words: &[String], shell: &mut Shell) {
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
    fn files(&self, word: &str, shell: &Shell) -> Vec<String> {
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

    fn folders(&self, word: &str, shell: &Shell) -> Vec<String> {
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
    fn modules(&self, word: &str, shell: &Shell) -> Vec<String> {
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
    fn follow_file(&mut self, word: &str, arguments: &[String], shell: &Shell) -> bool {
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

    fn follow_wrapped(&mut self, arguments: &[String], shell: &Shell) {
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

    fn follow_interpreter(&mut self, arguments: &[String], shell: &Shell) {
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

    fn follow_runner(&mut self, runner: &str, arguments: &[String], shell: &Shell) {
        self.reached.has_readable_runner |=
            names::is_readable_runner(runner) || matches!(runner, "tox" | "nox" | "gotestsum");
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
    fn follow_options(&mut self, arguments: &[String], shell: &Shell) {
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
    fn follow_comparison(&mut self, arguments: &[String], shell: &Shell) {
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

    fn follow_build_tool(&mut self, program: &str, arguments: &[String], shell: &Shell) {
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

    fn follow_make(&mut self, file_names: &[&str], arguments: &[String], shell: &Shell) {
        let mut shell = shell.clone();
        let mut file = None;
        let mut goals = BTreeSet::new();
        let mut words = arguments.iter().map(String::as_str);
        while let Some(word) = words.next() {
            let attached = ["--directory=", "-C", "--file=", "-f"]
                .iter()
                .find_map(|option| word.strip_prefix(option));
            let mut value = || {
                attached
                    .filter(|value| !value.is_empty())
                    .or_else(|| words.next())
                    .unwrap_or_default()
            };
            if word.starts_with("-C") || word.starts_with("--directory") {
                let Some(folder) = self.folders(value(), &shell).pop() else {
                    return;
                };
                shell.folder = folder;
            } else if word.starts_with("-f") || word.starts_with("--file") || word == "--justfile" {
                file = Some(value());
            } else if !word.starts_with(['-', '$'])
                && !word.contains('=')
                && word.parse::<u32>().is_err()
            {
                goals.insert(word.to_owned());
            }
        }
        if goals.is_empty() {
            goals.insert(DEFAULT_GOAL.to_owned());
        }
        let mut candidates: Vec<String> = match file {
            Some(file) => shell.candidates(file),
            None => file_names
                .iter()
                .map(|name| paths::child(&shell.folder, name))
                .collect(),
        };
        let Some(found) = candidates
            .iter()
            .position(|path| self.sides.suite.has(path))
        else {
            return;
        };
        let run = MakeRun {
            file: candidates.remove(found),
            folder: shell.folder,
        };
        // A file with one of the other names would be read instead.
        self.reached.files.extend(
            candidates
                .into_iter()
                .filter(|path| self.sides.is_added(path)),
        );
        self.follow_goals(run, goals);
    }

    fn follow_goals(&mut self, run: MakeRun, goals: BTreeSet<String>) {
        let known = self.reached.make_goals.entry(run.clone()).or_default();
        if known.is_superset(&goals) {
            return;
        }
        known.extend(goals.iter().cloned());
        let makefile = Makefile::read(self.sides.suite, &run.file, &run.folder);
        let test_targets = makefile.test_targets(&goals);
        self.reached.has_test_commands |= !test_targets.is_empty();
        for rule in makefile.rules_for(&goals) {
            let is_for_tests = makefile
                .words(&rule.targets)
                .iter()
                .any(|target| test_targets.contains(target));
            let shell = Shell::new(
                &run.folder,
                if is_for_tests {
                    Start::AsResult
                } else {
                    Start::ForOutput
                },
            );
            for command in makefile.commands(rule) {
                self.follow_text(&command, &mut shell.clone());
            }
        }
        // A file with the name of a target makes that target count as done.
        for target in &test_targets - &makefile.phony_targets() {
            let path = paths::child(&run.folder, &target);
            if !self.sides.suite.has(&path)
                && !self.sides.suite.has_folder(&path)
                && !makefile.is_justfile
            {
                self.reached
                    .files
                    .extend(self.sides.code.below(&path).map(str::to_owned));
                self.reached.files.insert(path);
            }
        }
    }

    fn follow_package_manager(&mut self, program: &str, arguments: &[String], shell: &Shell) {
        let mut folder = shell.folder.clone();
        let mut covers_workspaces = matches!(program, "turbo" | "lerna" | "nx");
        let mut scripts = Vec::new();
        let mut words = arguments.iter().enumerate();
        while let Some((index, word)) = words.next() {
            let (option, value) = word
                .split_once('=')
                .map_or((word.as_str(), None), |(option, value)| {
                    (option, Some(value))
                });
            match option {
                "--prefix" | "--cwd" | "--dir" | "-C" => {
                    let value = value
                        .or_else(|| words.next().map(|(_, word)| word.as_str()))
                        .unwrap_or_default();
                    folder = self.folders(value, shell).pop().unwrap_or(folder);
                }
                "--workspaces" | "-ws" | "--ws" | "--workspace" | "-w" | "-r" | "--recursive"
                | "--filter" | "-F" | "workspace" | "workspaces" => covers_workspaces = true,
                "--" => {
                    self.follow_options(&arguments[index..], shell);
                    break;
                }
                "install" | "add" | "ci"
                    if scripts.is_empty() && index == 0 && program == "npm" =>
                {
                    return;
                }
                "exec" | "dlx" => return self.follow_wrapped(&arguments[index + 1..], shell),
                "t" | "tst" => scripts.push("test"),
                _ if names::is_runner(word) => {
                    self.follow_words(&arguments[index..], &mut shell.clone());
                    scripts.push(word);
                }
                _ if word.contains(' ') => self.follow_text(word, &mut shell.clone()),
                _ => scripts.push(word.trim_start_matches("npm:")),
            }
        }
        let mut folders = vec![folder.clone()];
        if covers_workspaces {
            let manifests =
                self.sides.suite.below(&folder).filter(|path| {
                    path.ends_with("/package.json") && !path.contains("node_modules/")
                });
            folders.extend(manifests.map(|path| paths::folder(path).to_owned()));
        }
        for folder in &folders {
            for script in &scripts {
                self.follow_package_script(folder, script);
            }
        }
    }

    /// Follows the scripts that `pattern` names, with their hooks, in the package around `folder`.
    fn follow_package_script(&mut self, folder: &str, pattern: &str) {
        let inside = paths::child(folder, "package.json");
        let mut manifests =
            paths::ancestors(&inside).map(|folder| paths::child(folder, "package.json"));
        let Some(path) = manifests.find(|path| self.sides.suite.has(path)) else {
            return;
        };
        let package: Value =
            serde_json::from_str(&self.sides.suite.text(&path).unwrap_or_default())
                .unwrap_or_default();
        let mut wanted = vec![pattern.to_owned()];
        if let Some((prefix, _)) = pattern.split_once('*') {
            wanted.clear();
            let added: Value =
                serde_json::from_str(&self.sides.code.text(&path).unwrap_or_default())
                    .unwrap_or_default();
            for scripts in [&package, &added]
                .into_iter()
                .filter_map(|package| package["scripts"].as_object())
            {
                wanted.extend(
                    scripts
                        .keys()
                        .filter(|name| name.starts_with(prefix))
                        .cloned(),
                );
            }
        } else if !package["scripts"][pattern].is_string() {
            return;
        }
        for script in wanted {
            for name in [
                format!("pre{script}"),
                script.clone(),
                format!("post{script}"),
            ] {
                let is_new = self
                    .reached
                    .package_scripts
                    .entry(path.clone())
                    .or_default()
                    .insert(name.clone());
                if is_new && let Some(command) = package["scripts"][&name].as_str() {
                    // `npm init` writes a `test` script that only fails.
                    self.reached.has_test_commands |= !command.contains("no test specified");
                    let start = if names::is_for_building(&name) {
                        Start::ForOutput
                    } else {
                        Start::AsResult
                    };
                    self.follow_text(command, &mut Shell::new(paths::folder(&path), start));
                }
            }
        }
    }
}

/// Returns the name of a program without its folder and version, as `python` for `.venv/bin/python3.12`.
fn program_name(word: &str) -> &str {
    let name = paths::file_name(word);
    if word.contains("node_modules/") {
        return paths::stem(name);
    }
    match ["python", "pypy"].into_iter().find(|language| {
        name.strip_prefix(language)
            .is_some_and(|version| !version.contains(char::is_alphabetic))
    }) {
        Some(language) => language,
        None => name.split('@').next().unwrap_or(name),
    }
}

fn is_known_program(program: &str) -> bool {
    let lists = [
        WRAPPERS,
        SHELLS,
        INTERPRETERS,
        PACKAGE_MANAGERS,
        BUILD_TOOLS,
    ];
    program != "."
        && (names::is_runner(program) || lists.iter().any(|list| list.contains(&program)))
}
