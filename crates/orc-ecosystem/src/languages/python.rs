//! Python, with pip, uv, Poetry or PDM, and with what tox, nox and Hatch are told to do.

use orc_model::patch_lint::{LeftoverKind, LeftoverRule};
use serde_json::Value;

use crate::ecosystem::Ecosystem;
use crate::propose::commands::{
    command_line, has_word, is_one_of, is_unsuitable, option_values, quote, simple_commands, unique,
};
use crate::propose::{Candidate, ProjectFolder, keys, matches_globs, strings};

pub(super) const ECOSYSTEM: Ecosystem = Ecosystem {
    name: "Python",
    manifests: MANIFESTS,
    detect,
    covers,
    dependency_files: &[
        "pyproject.toml",
        "requirements*",
        "*requirements.txt",
        "setup.cfg",
        "setup.py",
    ],
    default_cache: &[".venv"],
    config_files: &["*setup.py"],
    script_files: &["setup.py"],
    tests: &["test_*"],
    generated: &["*.ambr", "*_pb2.py"],
    leftovers: &[
        LeftoverRule::Folders(LeftoverKind::InstalledPackages, &["site-packages"]),
        LeftoverRule::Folders(VIRTUAL_ENVIRONMENT, &[".venv", ".tox", ".nox"]),
        LeftoverRule::FolderWith(VIRTUAL_ENVIRONMENT, &["pyvenv.cfg"]),
        LeftoverRule::Folders(
            LeftoverKind::ToolOutput,
            &[
                "__pycache__",
                ".pytest_cache",
                ".mypy_cache",
                ".ruff_cache",
                ".hypothesis",
                ".ipynb_checkpoints",
                "*.egg-info",
                "htmlcov",
            ],
        ),
        LeftoverRule::Files(LeftoverKind::History, &[".python_history"]),
        LeftoverRule::Files(LeftoverKind::CompilerOutput, &["*.py[co]"]),
        LeftoverRule::Files(LeftoverKind::ToolOutput, &[".coverage"]),
    ],
    ..Ecosystem::EMPTY
};

const VIRTUAL_ENVIRONMENT: LeftoverKind = LeftoverKind::Other("a Python virtual environment");

const MANIFESTS: &[&str] = &[
    "pyproject.toml",
    "setup.py",
    "setup.cfg",
    "requirements.txt",
    "manage.py",
    "tox.ini",
];

/// Tests may start the project's own programs by name, and another environment may be active.
const ACTIVATE: &str = ". .venv/bin/activate";

/// The words in the names of extras, groups and requirements files, by what they are for.
const TEST_WORDS: &str = "test tests testing pytest";
const LINT_WORDS: &str = "lint linting mypy style type types typecheck typing";
const DEVELOPMENT_WORDS: &str = "dev devel develop development local";

/// How many test files are read to learn how the tests are written.
const FILES_TO_READ: usize = 50;

fn detect(folder: &ProjectFolder) -> Vec<Candidate> {
    let project = PythonProject::read(folder);
    let has_python_tests = !project.test_files.is_empty()
        || folder.has_any(&["pytest.ini", "conftest.py"])
        || (folder.has_any(MANIFESTS)
            && (project.declares_pytest() || !project.tox.commands.is_empty()));
    // Other ecosystems have helper scripts and end-to-end tests in Python.
    let is_other_project = !folder.has_any(MANIFESTS)
        && !folder.has_any(&["pytest.ini", "conftest.py", "tests/conftest.py"])
        && (folder.has_any(&[
            "Cargo.toml",
            "go.mod",
            "package.json",
            "pom.xml",
            "CMakeLists.txt",
        ]) || project
            .test_files
            .iter()
            .all(|path| path.contains('/') && !path.starts_with("test")));
    if !has_python_tests || is_other_project {
        return Vec::new();
    }

    let test_lists = project.test_commands();
    let mut candidates = Vec::new();
    for Environment { mut base, packages } in project.environments() {
        base = project.tidy_after_install(base);
        base.activation = Some(ACTIVATE);
        base.warm.push(".venv".into());
        base.needs = folder.siblings(project.local_paths());
        project.add_static_checks(&mut base, &packages);
        for tests in &test_lists {
            let uses_pytest = tests.iter().any(|test| test.contains("-m pytest"));
            if !uses_pytest || has_package(&packages, "pytest") {
                let tests = tests.iter().map(|test| format!("{ACTIVATE} && {test}"));
                candidates.push(base.clone().with_tests(tests.collect()));
            }
        }
    }
    candidates
}

/// Tells whether the project at `path` is a member of the uv workspace in `folder`.
fn covers(folder: &ProjectFolder, path: &str) -> bool {
    let pyproject = folder.toml("pyproject.toml");
    let workspace = &pyproject["tool"]["uv"]["workspace"];
    matches_globs(&strings(&workspace["members"]), path)
        && !matches_globs(&strings(&workspace["exclude"]), path)
}

/// A way to fill `.venv`, and the requirements that it is known to install.
struct Environment {
    base: Candidate,
    packages: Vec<String>,
}

/// A named list of requirements.
#[derive(Clone, PartialEq)]
struct Requirements {
    kind: Kind,
    name: String,
    lines: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Extra,
    /// A group of PEP 735.
    Group,
    File,
    /// A list that only another tool reads, so that pip has to be given its lines.
    Inline,
}

impl Requirements {
    fn new(kind: Kind, name: &str, lines: Vec<String>) -> Self {
        Self {
            kind,
            name: name.to_owned(),
            lines,
        }
    }

    fn is_for(&self, purpose: &str) -> bool {
        self.name
            .split(['-', '_', '.', '/'])
            .any(|word| is_one_of(word, purpose))
    }

    /// Tells whether the project needs these to run at all.
    fn is_basic(&self) -> bool {
        is_one_of(
            &self.name,
            "requirements.txt requirements/base.txt requirements/common.txt",
        )
    }
}

/// What the manifests and the tests in a folder say.
struct PythonProject<'a> {
    folder: &'a ProjectFolder<'a>,
    pyproject: Value,
    tox: Tox,
    lists: Vec<Requirements>,
    test_files: Vec<&'a str>,
    /// The text of some of the `test_files`.
    test_text: String,
}

impl<'a> PythonProject<'a> {
    fn read(folder: &'a ProjectFolder<'a>) -> Self {
        let pyproject = folder.toml("pyproject.toml");
        let tox = Tox::read(folder, &pyproject);
        let mut lists = lists_in_pyproject(&pyproject);
        lists.extend(lists_of_setuptools(folder));
        lists.extend(requirements_files(folder));
        lists.push(Requirements::new(
            Kind::Inline,
            "tox-test",
            tox.requirements.clone(),
        ));
        lists.push(Requirements::new(
            Kind::Inline,
            "nox-test",
            nox_requirements(folder),
        ));
        lists.retain(|list| list.kind != Kind::Inline || !list.lines.is_empty());
        let test_files: Vec<&str> = folder
            .test_files()
            .filter(|path| path.ends_with(".py"))
            .collect();
        let test_text = test_files
            .iter()
            .take(FILES_TO_READ)
            .map(|path| format!("\n{}", folder.text(path)))
            .collect();
        Self {
            folder,
            pyproject,
            tox,
            lists,
            test_files,
            test_text,
        }
    }

    fn is_installable(&self) -> bool {
        let tool = &self.pyproject["tool"];
        let is_described = ["project", "build-system"]
            .iter()
            .any(|key| self.pyproject[key].is_object());
        let is_only_application =
            tool["poetry"]["package-mode"] == false || tool["uv"]["package"] == false;
        (is_described || self.folder.has("setup.py")) && !is_only_application
    }

    fn declares_pytest(&self) -> bool {
        self.lists
            .iter()
            .any(|list| has_package(&list.lines, "pytest"))
            || ["pyproject.toml", "setup.cfg", "tox.ini", "uv.lock"]
                .iter()
                .any(|path| self.folder.mentions(path, "pytest"))
    }

    /// Tells whether CI or tox installs this list.
    fn is_asked_for(&self, list: &Requirements) -> bool {
        let mut installs = self
            .folder
            .ci_commands()
            .filter(|words| has_word(words, "install sync run"));
        let name = list.name.as_str();
        let is_in_ci = installs.any(|words| match list.kind {
            Kind::Extra => {
                let in_brackets = words
                    .iter()
                    .filter_map(|word| word.strip_prefix(".[")?.strip_suffix(']'));
                let mut named = in_brackets.chain(option_values(words, "--extra --extras -E"));
                has_word(words, "--all-extras")
                    || named.any(|names| names.split([',', ' ']).any(|one| one == name))
            }
            Kind::Group | Kind::Inline => option_values(words, "--group --with -G").contains(&name),
            Kind::File => option_values(words, "-r --requirement").contains(&name),
        });
        let is_in_tox = list.kind != Kind::File && self.tox.extras_and_groups.contains(&list.name);
        (is_in_ci || is_in_tox)
            && !list.is_for("doc docs release build publish pre min minimum oldest")
    }

    /// Returns the sets of lists to try: the likely one, a wider one, and ever smaller ones.
    fn selections(&self) -> Vec<Vec<&Requirements>> {
        let select = |is_wanted: &dyn Fn(&Requirements) -> bool| -> Vec<&Requirements> {
            self.lists
                .iter()
                .filter(|list| list.is_basic() || is_wanted(list))
                .collect()
        };
        let is_for_tests = |list: &Requirements| self.is_plain_test_list(list);
        let has_test_list = self.lists.iter().any(is_for_tests);
        let is_needed = |list: &Requirements| {
            is_for_tests(list) || (!has_test_list && list.is_for(DEVELOPMENT_WORDS))
        };
        unique([
            select(&|list| is_needed(list) || list.is_for(LINT_WORDS) || self.is_asked_for(list)),
            select(&|list| {
                is_needed(list)
                    || list.is_for(DEVELOPMENT_WORDS)
                    || (list.kind == Kind::Extra && !list.is_for("doc docs"))
            }),
            select(&is_needed),
            select(&|_| false),
        ])
    }

    /// Tells `tests` from a variant such as `tests-random`, which counts only if it is alone.
    fn is_plain_test_list(&self, list: &Requirements) -> bool {
        let is_variant_of = |other: &Requirements| {
            other.kind == list.kind
                && other.is_for(TEST_WORDS)
                && other.name.len() < list.name.len()
        };
        list.is_for(TEST_WORDS)
            && (list.kind == Kind::Inline || !self.lists.iter().any(is_variant_of))
    }

    /// Returns the ways to install, those that follow the project's lock file first.
    fn environments(&self) -> Vec<Environment> {
        let folder = self.folder;
        let selections = self.selections();
        let mut environments = Vec::new();
        for lists in selections.iter().take(2) {
            environments.extend(self.with_own_tool(lists));
        }
        let is_installable = self.is_installable();
        for lists in &selections {
            environments.push(self.with_pip(lists, is_installable, Installer::Pip));
        }
        // Debian's Python cannot make an environment without a further package, while uv can.
        if folder.is_installed("uv") {
            environments.push(self.with_pip(&selections[0], is_installable, Installer::Uv));
        }
        if is_installable {
            // An application may have a manifest from which no package can be built.
            environments.push(self.with_pip(&selections[0], false, Installer::Pip));
        }
        environments
    }

    /// Installs with uv, Poetry or PDM, if the project uses one.
    fn with_own_tool(&self, lists: &[&Requirements]) -> Option<Environment> {
        let folder = self.folder;
        let options = |kind: Kind, option: &str| -> String {
            let names = lists.iter().filter(|list| list.kind == kind);
            names
                .map(|list| format!(" {option} {}", quote(&list.name)))
                .collect()
        };
        // Poetry and PDM install into the active environment.
        let enter = format!("python3 -m venv .venv && {ACTIVATE}");
        let (programs, setup): (&[&str], _) = if folder.has("uv.lock") {
            let is_workspace = self.pyproject["tool"]["uv"]["workspace"].is_object();
            let scope = if is_workspace { " --all-packages" } else { "" };
            (
                &["uv"],
                format!(
                    "uv sync --locked{scope}{}{}",
                    options(Kind::Extra, "--extra"),
                    options(Kind::Group, "--group")
                ),
            )
        } else if folder.has("poetry.lock") || self.pyproject["tool"]["poetry"].is_object() {
            let mut groups = keys(&self.pyproject["tool"]["poetry"]["group"]);
            groups.retain(|name| lists.iter().any(|list| list.name == *name));
            let groups =
                String::from_iter(groups.iter().map(|name| format!(" --with {}", quote(name))));
            (
                &["poetry", "python3"],
                format!(
                    "{enter} && poetry install --no-interaction{}{groups}",
                    options(Kind::Extra, "--extras")
                ),
            )
        } else if folder.has("pdm.lock") {
            (
                &["pdm", "python3"],
                format!("{enter} && pdm sync{}", options(Kind::Extra, "--group")),
            )
        } else {
            return None;
        };
        // Each of these tools installs the development group unasked.
        let by_default = self
            .lists
            .iter()
            .filter(|list| list.name == "dev" && list.kind != Kind::Extra);
        let installed = lists
            .iter()
            .copied()
            .chain(by_default)
            .filter(|list| list.kind != Kind::File);
        let mut packages = strings(&self.pyproject["project"]["dependencies"]);
        packages.extend(installed.flat_map(|list| list.lines.clone()));
        let base = Candidate::using(folder, programs).with_setup(setup);
        Some(Environment { base, packages })
    }

    /// Installs `lists` with pip's commands. An install of the project itself is editable, so that
    /// the tests import the tree.
    fn with_pip(
        &self,
        lists: &[&Requirements],
        installs_project: bool,
        installer: Installer,
    ) -> Environment {
        let mut arguments = Vec::new();
        let mut packages = strings(&self.pyproject["project"]["dependencies"]);
        if installs_project {
            let extras = lists.iter().filter(|list| list.kind == Kind::Extra);
            let extras = Vec::from_iter(extras.map(|list| list.name.as_str())).join(",");
            let target = if extras.is_empty() {
                ".".into()
            } else {
                format!(".[{extras}]")
            };
            arguments.push(format!("-e {}", quote(&target)));
        } else {
            packages.extend(poetry_requirements(
                &self.pyproject["tool"]["poetry"]["dependencies"],
            ));
            arguments.extend(packages.iter().map(|line| pip_argument(line)));
        }
        for path in self.source_folders() {
            arguments.push(format!("-e {}", quote(&path)));
        }
        for list in lists {
            packages.extend(list.lines.iter().cloned());
            match list.kind {
                Kind::Extra if installs_project => {}
                Kind::Group => arguments.push(format!("--group {}", quote(&list.name))),
                Kind::File => arguments.push(format!("-r {}", quote(&list.name))),
                Kind::Extra | Kind::Inline => {
                    arguments.extend(list.lines.iter().map(|line| pip_argument(line)))
                }
            }
        }
        let is_last_resort = lists.iter().all(|list| list.is_basic());
        for package in self.test_tools(is_last_resort) {
            if !has_package(&packages, package) {
                arguments.push(package.into());
                packages.push(package.into());
            }
        }

        let mut base = match installer {
            Installer::Pip => {
                Candidate::using(self.folder, &["python3"]).with_setup("python3 -m venv .venv")
            }
            Installer::Uv => {
                Candidate::using(self.folder, &["uv"]).with_setup("uv venv --allow-existing .venv")
            }
        };
        let install = match installer {
            // Without this option, an older pip installs in a way that needs `*.egg-info` to stay.
            Installer::Pip if installs_project && !self.folder.has("pyproject.toml") => {
                ".venv/bin/python -m pip install --use-pep517"
            }
            Installer::Pip => ".venv/bin/python -m pip install",
            Installer::Uv => "uv pip install --python .venv",
        };
        if installer == Installer::Pip && lists.iter().any(|list| list.kind == Kind::Group) {
            base = base.with_setup(format!("{install} 'pip>=25.1'"));
        }
        if !arguments.is_empty() {
            base = base.with_setup(format!("{install} {}", unique(arguments).join(" ")));
        }
        Environment { base, packages }
    }

    /// Returns the packages that the test commands need, whether or not the project lists them.
    fn test_tools(&self, is_last_resort: bool) -> Vec<&'static str> {
        if !self.prefers_pytest() && !is_last_resort {
            return Vec::new();
        }
        let files = [
            "pyproject.toml",
            "setup.cfg",
            "tox.ini",
            "pytest.ini",
            ".pytest.ini",
        ];
        let settings = String::from_iter(files.map(|path| self.folder.text(path)));
        let mut tools = vec!["pytest"];
        for (package, is_used) in [
            (
                "pytest-cov",
                settings.contains("addopts") && settings.contains("--cov"),
            ),
            (
                "pytest-asyncio",
                self.test_text.contains("mark.asyncio") || settings.contains("asyncio_mode"),
            ),
            ("pytest-mock", self.test_text.contains("mocker.")),
            ("hypothesis", self.test_text.contains("\nfrom hypothesis")),
        ] {
            if is_used {
                tools.push(package);
            }
        }
        tools
    }

    /// Returns the folders of other packages that uv would install, and that pip knows nothing of.
    fn source_folders(&self) -> Vec<String> {
        let sources = self.pyproject["tool"]["uv"]["sources"]
            .as_object()
            .into_iter()
            .flatten();
        let mut paths: Vec<String> = sources
            .filter_map(|(_, source)| source["path"].as_str().map(String::from))
            .collect();
        paths.retain(|path| !path.ends_with(".whl") && !path.ends_with(".tar.gz"));
        for manifest in self.folder.files_named("pyproject.toml") {
            if let Some(path) = manifest.strip_suffix("/pyproject.toml")
                && covers(self.folder, path)
            {
                paths.push(format!("./{path}"));
            }
        }
        paths
    }

    /// Returns the paths from which any dependency comes.
    fn local_paths(&self) -> Vec<String> {
        let mut lines = strings(&self.pyproject["project"]["dependencies"]);
        lines.extend(poetry_requirements(
            &self.pyproject["tool"]["poetry"]["dependencies"],
        ));
        lines.extend(self.lists.iter().flat_map(|list| list.lines.clone()));
        let mut paths = self.source_folders();
        for line in lines {
            if let Some(start) = line.find("../")
                && !line.starts_with("-r")
                && !line.starts_with("-c")
            {
                paths.extend(
                    line[start..]
                        .split([' ', '[', '#', ';'])
                        .next()
                        .map(String::from),
                );
            }
        }
        paths
    }

    /// pytest also runs the tests of `unittest`, which in turn skips plain test functions.
    fn prefers_pytest(&self) -> bool {
        self.declares_pytest()
            || self
                .folder
                .has_any(&["pytest.ini", ".pytest.ini", "pytest.toml"])
            || !self.folder.files_named("conftest.py").is_empty()
            || self.folder.ci_runs(&["pytest"])
            || ["import pytest", "\ndef test", "\nasync def test"]
                .iter()
                .any(|sign| self.test_text.contains(sign))
            || !self.test_text.contains("TestCase")
    }

    /// Returns the lists of commands that may run the tests in an active environment.
    fn test_commands(&self) -> Vec<Vec<String>> {
        let folder = self.folder;
        let variables = &self.tox.variables;
        let from_tox = self
            .tox
            .commands
            .iter()
            .filter_map(|words| test_command(folder, words));
        let from_tox = unique(from_tox.map(|command| format!("{variables}{command}")));
        let from_ci = unique(
            folder
                .ci_commands()
                .filter_map(|words| test_command(folder, words)),
        );

        // Neither runner finds files such as `tests.py` or `tests/parser.py` by itself.
        let is_found = |path: &&str| {
            let name = path.rsplit('/').next().unwrap_or(path);
            name.starts_with("test_") || name.ends_with("_test.py")
        };
        let mut pytest = format!("{variables}python -m pytest");
        if !self.test_files.is_empty() && !self.test_files.iter().any(is_found) {
            pytest.push_str(" -o 'python_files=test*.py *tests.py tests/*.py test/*.py'");
        }
        let test_folder = ["tests", "test"]
            .into_iter()
            .find(|name| folder.has_folder(name));
        let unittest = match test_folder {
            Some(name) if !folder.has(&format!("{name}/__init__.py")) => {
                format!("python -m unittest discover -s {name}")
            }
            _ => "python -m unittest discover".to_owned(),
        };

        let mut lists = vec![from_tox];
        let has_django_plugin = self
            .lists
            .iter()
            .any(|list| has_package(&list.lines, "pytest-django"));
        if folder.has("manage.py") && !has_django_plugin {
            lists.push(vec!["python manage.py test".into()]);
        }
        for script in ["runtests.py", "tests/runtests.py"] {
            if folder.has(script) && !self.declares_pytest() {
                lists.push(vec![format!("python {script}")]);
            }
        }
        if self.prefers_pytest() {
            // A command of `unittest` would pass without running the test functions.
            lists.retain(|list| !list.iter().any(|test| test.contains("-m unittest")));
            lists.push(vec![pytest.clone()]);
            lists.extend(test_folder.map(|name| vec![format!("{pytest} {name}")]));
            lists.push(
                from_ci
                    .into_iter()
                    .filter(|test| !test.contains("-m unittest"))
                    .collect(),
            );
        } else {
            lists.extend([vec![unittest], from_ci, vec![pytest]]);
        }
        lists.retain(|list| !list.is_empty());
        unique(lists)
    }

    /// Adds the linters and type checkers that are among the installed `packages`.
    fn add_static_checks(&self, candidate: &mut Candidate, packages: &[String]) {
        let folder = self.folder;
        let is_installed = |name: &str| has_package(packages, name);
        if is_installed("ruff") {
            // A project's settings can make ruff fix what it finds.
            candidate
                .lints
                .push(".venv/bin/ruff check --no-fix .".into());
            if folder.ci_runs(&["ruff", "format"]) {
                candidate
                    .lints
                    .push(".venv/bin/ruff format --check .".into());
            }
        }
        if is_installed("flake8") {
            candidate
                .lints
                .push(".venv/bin/flake8 --extend-exclude .venv".into());
        }
        if is_installed("black") && folder.ci_runs(&["black"]) {
            candidate.lints.push(".venv/bin/black --check .".into());
        }
        if is_installed("mypy") {
            let in_ci = folder.ci_commands().find_map(|words| {
                let start = words.iter().position(|word| word == "mypy")?;
                let is_plain =
                    !has_word(words, "install add") && !words.iter().any(|word| word.contains('$'));
                is_plain.then(|| command_line(&words[start..]))
            });
            let usual = if !self.pyproject["tool"]["mypy"]["files"].is_null() {
                "mypy"
            } else if folder.has_folder("src") {
                "mypy src"
            } else {
                "mypy ."
            };
            candidate
                .type_checks
                .push(format!(".venv/bin/{}", in_ci.as_deref().unwrap_or(usual)));
        }
        if is_installed("pyright") && folder.ci_runs(&["pyright"]) {
            candidate
                .type_checks
                .push(".venv/bin/pyright --pythonpath .venv/bin/python".into());
        }
    }

    /// Keeps what an install writes into the tree out of patch sets, and out of the way of reuse.
    fn tidy_after_install(&self, mut candidate: Candidate) -> Candidate {
        let backend = self.pyproject["build-system"]["build-backend"].as_str();
        let uses_setuptools =
            self.is_installable() && backend.is_none_or(|name| name.starts_with("setuptools"));
        if self.folder.files().any(|path| path.contains(".egg-info/")) {
            candidate.volatile.push("**/*.egg-info".into());
        } else if uses_setuptools {
            // The metadata is in `.venv` too. A `setup` that leaves files elsewhere runs for each job.
            let in_src = if self.folder.has_folder("src") {
                " src/*.egg-info"
            } else {
                ""
            };
            candidate = candidate.with_setup(format!("rm -rf *.egg-info{in_src}"));
        }
        candidate.ignoring(self.folder, ".venv")
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Installer {
    Pip,
    Uv,
}

/// Tells whether one of the requirements in `lines` is `package`, or a plugin that brings it along.
fn has_package(lines: &[String], package: &str) -> bool {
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
fn pip_argument(line: &str) -> String {
    for option in ["-r", "-c", "-e"] {
        if let Some(path) = line.strip_prefix(option) {
            return format!("{option} {}", quote(path.trim()));
        }
    }
    quote(line)
}

/// Returns a command of tox or CI as a check, if it starts a known test runner.
///
/// Options that measure coverage or depend on a variable are left out.
fn test_command(folder: &ProjectFolder, words: &[String]) -> Option<String> {
    if has_word(words, "install add echo") || is_unsuitable(words) {
        return None;
    }
    let is_script = |word: &str| {
        let path = word.trim_start_matches("./");
        path.ends_with(".py")
            && folder.has(path)
            && (path.contains("test") || path.ends_with("manage.py"))
    };
    let is_runner = |word: &str| is_one_of(word, "pytest py.test unittest django django-admin");
    let start = words
        .iter()
        .position(|word| is_runner(word) || is_script(word))?;
    let is_started = start == 0
        || words[0].starts_with("python")
        || is_one_of(&words[0], "coverage uv poetry pdm pipenv");
    let runner = words[start].as_str();
    let is_django = runner.starts_with("django") || runner.ends_with("manage.py");
    if !is_started
        || (is_django && !has_word(words, "test"))
        || has_word(&words[..start], "mypy ruff flake8 pylint")
    {
        return None;
    }
    let mut command: Vec<String> = match runner {
        "pytest" | "py.test" => vec!["-m".into(), "pytest".into()],
        "unittest" => vec!["-m".into(), "unittest".into()],
        "django" | "django-admin" => vec!["-m".into(), "django".into()],
        script => vec![script.into()],
    };
    let mut arguments = words[start + 1..].iter().peekable();
    while let Some(word) = arguments.next() {
        let is_unknown = |word: &str| word.contains(['$', '{']);
        let is_report = word.starts_with("--cov") || word.starts_with("--junit");
        let may_take_value = word.starts_with('-') && !word.contains('=');
        let value = arguments
            .peek()
            .filter(|next| may_take_value && !next.starts_with('-'));
        if value.is_some_and(|value| {
            is_unknown(value) || (is_report && word != "--cov-branch" && word != "--cov-append")
        }) {
            arguments.next();
        } else if !is_report && !is_unknown(word) {
            command.push(word.clone());
        }
    }
    Some(format!("python {}", command_line(&command)))
}

fn lists_in_pyproject(pyproject: &Value) -> Vec<Requirements> {
    let tool = &pyproject["tool"];
    let mut lists = Vec::new();
    for (kind, table) in [
        (Kind::Extra, &pyproject["project"]["optional-dependencies"]),
        (Kind::Extra, &tool["poetry"]["extras"]),
        (Kind::Extra, &tool["flit"]["metadata"]["requires-extra"]),
        (Kind::Inline, &tool["pdm"]["dev-dependencies"]),
    ] {
        for name in keys(table) {
            lists.push(Requirements::new(kind, &name, strings(&table[&name])));
        }
    }
    let groups = &pyproject["dependency-groups"];
    for name in keys(groups) {
        let mut lines = strings(&groups[&name]);
        for entry in groups[&name].as_array().into_iter().flatten() {
            lines.extend(strings(
                &groups[entry["include-group"].as_str().unwrap_or_default()],
            ));
        }
        lists.push(Requirements::new(Kind::Group, &name, lines));
    }
    for name in keys(&tool["poetry"]["group"]) {
        let lines = poetry_requirements(&tool["poetry"]["group"][&name]["dependencies"]);
        lists.push(Requirements::new(Kind::Inline, &name, lines));
    }
    for lines in [
        poetry_requirements(&tool["poetry"]["dev-dependencies"]),
        strings(&tool["uv"]["dev-dependencies"]),
    ] {
        lists.push(Requirements::new(Kind::Inline, "dev", lines));
    }
    for name in keys(&tool["hatch"]["envs"]) {
        let environment = &tool["hatch"]["envs"][&name];
        let lines = [
            strings(&environment["dependencies"]),
            strings(&environment["extra-dependencies"]),
        ]
        .concat();
        lists.push(Requirements::new(
            Kind::Inline,
            if name == "default" { "dev" } else { &name },
            lines,
        ));
    }
    lists
}

/// Returns a table of Poetry's dependencies as requirements that pip reads.
fn poetry_requirements(table: &Value) -> Vec<String> {
    let mut lines = Vec::new();
    for (name, entry) in table.as_object().into_iter().flatten() {
        if let Some(path) = entry["path"].as_str() {
            lines.push(format!("-e {path}"));
        } else if name != "python" && entry["optional"] != true && entry["python"].is_null() {
            let version = entry
                .as_str()
                .or(entry["version"].as_str())
                .unwrap_or_default();
            let extras = strings(&entry["extras"]).join(",");
            let extras = if extras.is_empty() {
                extras
            } else {
                format!("[{extras}]")
            };
            lines.push(format!("{name}{extras}{}", pip_version(version)));
        }
    }
    lines
}

/// Translates one of Poetry's version constraints. It drops one that pip has no form for.
fn pip_version(constraint: &str) -> String {
    if constraint.contains('|') || constraint == "*" {
        return String::new();
    }
    if let Some(version) = constraint.strip_prefix('^') {
        return match version
            .split('.')
            .next()
            .and_then(|major| major.parse::<u32>().ok())
        {
            Some(major) => format!(">={version},<{}", major.saturating_add(1)),
            None => String::new(),
        };
    }
    match constraint.chars().next() {
        Some('0'..='9') => format!("=={constraint}"),
        Some('~') if !constraint.starts_with("~=") => format!(">={}", &constraint[1..]),
        _ => constraint.to_owned(),
    }
}

/// Returns the extras and the test requirements in `setup.cfg` and `setup.py`.
fn lists_of_setuptools(folder: &ProjectFolder) -> Vec<Requirements> {
    let mut lists = Vec::new();
    for (name, lines) in ini_section(&folder.text("setup.cfg"), "options.extras_require") {
        lists.push(Requirements::new(Kind::Extra, &name, lines));
    }
    let script = folder.text("setup.py");
    if let Some((_, extras)) = script.split_once("extras_require") {
        let extras = extras.split('}').next().unwrap_or_default();
        for name in TEST_WORDS.split(' ').chain(DEVELOPMENT_WORDS.split(' ')) {
            let keys = [
                format!("\"{name}\":"),
                format!("'{name}':"),
                format!(" {name}="),
            ];
            if let Some((_, rest)) = keys.iter().find_map(|key| extras.split_once(key.as_str())) {
                lists.push(Requirements::new(Kind::Extra, name, leading_list(rest)));
            }
        }
    }
    let declared = script.split("tests_require").skip(1).flat_map(leading_list);
    lists.push(Requirements::new(Kind::Inline, "test", declared.collect()));
    lists
}

/// Returns the strings in the list with which some Python `code` starts, after any `=`.
fn leading_list(code: &str) -> Vec<String> {
    let list = code.trim_start_matches([' ', '=']).strip_prefix('[');
    string_literals(list.unwrap_or_default(), ']')
}

/// Returns the string literals in Python `code`, up to the bracket `end`.
fn string_literals(code: &str, end: char) -> Vec<String> {
    let mut literals = Vec::new();
    let mut letters = code.chars();
    while let Some(letter) = letters.next() {
        if letter == end {
            break;
        } else if letter == '#' {
            letters.find(|next| *next == '\n');
        } else if letter == '"' || letter == '\'' {
            literals.push(
                letters
                    .by_ref()
                    .take_while(|next| *next != letter)
                    .collect(),
            );
        }
    }
    literals
}

fn requirements_files(folder: &ProjectFolder) -> Vec<Requirements> {
    let mut lists = Vec::new();
    for path in folder.files() {
        let (parent, _) = path.rsplit_once('/').unwrap_or_default();
        let is_in_usual_place = parent.is_empty() || is_one_of(parent, "requirements tests test");
        if is_in_usual_place && path.contains("requirements") && path.ends_with(".txt") {
            let text = folder.text(path);
            let lines = text
                .lines()
                .map(str::trim)
                .filter(|line| !line.starts_with('#'));
            lists.push(Requirements::new(
                Kind::File,
                path,
                lines.map(String::from).collect(),
            ));
        }
    }
    lists
}

/// Returns what the test session of `noxfile.py` installs, as far as it is written out.
fn nox_requirements(folder: &ProjectFolder) -> Vec<String> {
    let script = folder.text("noxfile.py");
    let mut functions = script.split("\ndef ");
    let session = functions.find(|code| code.starts_with("test") || code.starts_with("unit"));
    let mut lines = Vec::new();
    for call in session.unwrap_or_default().split(".install(").skip(1) {
        if !call.trim_start().starts_with(['"', '\'']) {
            continue;
        }
        let mut arguments = string_literals(call, ')').into_iter();
        while let Some(argument) = arguments.next() {
            if argument == "-r" || argument == "-c" {
                lines.extend(arguments.next().map(|path| format!("{argument} {path}")));
            } else if !argument.starts_with(['-', '.']) && !argument.contains('{') {
                lines.push(argument);
            }
        }
    }
    lines
}

/// What tox's default environment installs and runs.
///
/// orc runs the commands itself, since tox would install a copy of the project for each check.
#[derive(Default)]
struct Tox {
    requirements: Vec<String>,
    extras_and_groups: Vec<String>,
    commands: Vec<Vec<String>>,
    /// The assignments to put before each command, each with a space after it.
    variables: String,
}

impl Tox {
    fn read(folder: &ProjectFolder, pyproject: &Value) -> Self {
        let in_pyproject = &pyproject["tool"]["tox"];
        let embedded = in_pyproject["legacy_tox_ini"].as_str().unwrap_or_default();
        let ini = [&folder.text("tox.ini"), &folder.text("setup.cfg"), embedded].join("\n");
        let mut settings = ini_section(&ini, "testenv");
        for table in [
            &in_pyproject["env_run_base"],
            &folder.toml("tox.toml")["env_run_base"],
        ] {
            for key in ["deps", "extras", "dependency_groups"] {
                settings.push((key.into(), strings(&table[key])));
            }
            let commands = table["commands"].as_array().into_iter().flatten();
            settings.push((
                "commands".into(),
                commands
                    .map(|words| command_line(&strings(words)))
                    .collect(),
            ));
        }
        let mut tox = Self::default();
        for (key, lines) in settings {
            for line in lines.iter().filter_map(|line| plain_tox_line(line)) {
                tox.add(&key, line);
            }
        }
        tox
    }

    fn add(&mut self, key: &str, line: String) {
        match key {
            "commands" => self.commands.extend(simple_commands(&line)),
            _ if line.contains('{') => {}
            // tox installs the project by itself, and a second install would be a copy.
            "deps" if line.starts_with(".[") => {
                let names = line.trim_matches(['.', '[', ']']).split(',');
                self.extras_and_groups
                    .extend(names.map(|name| name.trim().to_owned()));
            }
            "deps" if line != "." && !line.starts_with("--") => self.requirements.push(line),
            "extras" | "dependency_groups" => {
                self.extras_and_groups
                    .extend(line.split(',').map(|name| name.trim().to_owned()));
            }
            "setenv" | "set_env" => {
                if let Some((name, value)) = line.split_once('=')
                    && is_one_of(name.trim(), "DJANGO_SETTINGS_MODULE PYTHONPATH TZ")
                {
                    self.variables
                        .push_str(&format!("{}={} ", name.trim(), quote(value.trim())));
                }
            }
            _ => {}
        }
    }
}

/// Fills in the placeholders of tox that orc knows. Returns `None` for a line such as
/// `py38: mock`, which is only for some environments.
fn plain_tox_line(line: &str) -> Option<String> {
    let mut line = line;
    if let Some((condition, rest)) = line.split_once(": ")
        && !condition.contains([' ', '='])
    {
        if !condition.starts_with('!') && !is_one_of(condition, TEST_WORDS) {
            return None;
        }
        line = rest.trim();
    }
    let mut line = line
        .replace("{/}", "/")
        .replace("[]", "")
        .replace("{envbindir}/", "");
    for (names, value) in [
        (["{toxinidir}", "{tox_root}"], "."),
        (["{envpython}", "{env_python}"], "python"),
    ] {
        line = line.replace(names[0], value).replace(names[1], value);
    }
    if let Some((before, rest)) = line.split_once("{posargs")
        && let Some((default, after)) = rest.split_once('}')
    {
        return Some(format!(
            "{before}{}{after}",
            default.trim_start_matches(':')
        ));
    }
    Some(line)
}

/// Returns the keys of one section of an INI file, each with the lines of its value.
fn ini_section(text: &str, name: &str) -> Vec<(String, Vec<String>)> {
    let header = format!("[{name}]");
    let mut entries: Vec<(String, Vec<String>)> = Vec::new();
    let mut header_indent = None;
    for line in text.replace("\\\n", " ").lines() {
        let content = line.split(" #").next().unwrap_or_default().trim();
        let indent = line.len() - line.trim_start().len();
        if content.is_empty() || content.starts_with(['#', ';']) {
            continue;
        }
        if content.starts_with('[') && content.ends_with(']') {
            header_indent = (content == header).then_some(indent);
        } else if header_indent.is_some_and(|start| indent > start) {
            if let Some((_, lines)) = entries.last_mut() {
                lines.push(content.to_owned());
            }
        } else if header_indent.is_some()
            && let Some((key, value)) = content.split_once('=')
        {
            let first_line = (!value.trim().is_empty()).then(|| value.trim().to_owned());
            entries.push((key.trim().to_owned(), Vec::from_iter(first_line)));
        }
    }
    entries
}
