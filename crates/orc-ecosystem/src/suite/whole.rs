//! Decides which files belong to the suite as a whole.

use orc_model::config::Patterns;

use super::commands::Reached;
use super::configuration::Configured;
use super::mixed::rust::modules::{self, Declaration};
use super::tree::{Sides, Tree};
use super::usage::{self, Reader};
use super::{names, paths};
use crate::has_assertions;

/// The modules of Python's test runners and of their libraries.
const RUNNER_MODULES: &[&str] = &[
    "pytest",
    "_pytest",
    "pluggy",
    "iniconfig",
    "py",
    "unittest",
    "doctest",
    "xdist",
    "pytest_cov",
    "hypothesis",
    "nose2",
    "tox",
    "nox",
];

/// Other modules that those runners import. Their names are also common for a project's own modules.
const IMPORTED_MODULES: &[&str] = &[
    "argparse",
    "ast",
    "bdb",
    "cmd",
    "code",
    "collections",
    "configparser",
    "contextlib",
    "copy",
    "coverage",
    "dataclasses",
    "datetime",
    "decimal",
    "difflib",
    "dis",
    "enum",
    "fnmatch",
    "functools",
    "gettext",
    "glob",
    "heapq",
    "importlib",
    "inspect",
    "json",
    "keyword",
    "linecache",
    "locale",
    "logging",
    "operator",
    "packaging",
    "pathlib",
    "pdb",
    "platform",
    "pprint",
    "pygments",
    "random",
    "re",
    "reprlib",
    "runpy",
    "shlex",
    "shutil",
    "signal",
    "string",
    "tempfile",
    "textwrap",
    "threading",
    "token",
    "tokenize",
    "tomllib",
    "traceback",
    "types",
    "typing",
    "uuid",
    "warnings",
    "weakref",
];

const DATA_EXTENSIONS: &[&str] = &[
    "json", "jsonl", "csv", "tsv", "txt", "yaml", "yml", "xml", "toml", "out", "dat",
];

pub struct WholeFiles<'a> {
    pub sides: Sides<'a>,
    pub reached: &'a Reached,
    pub configured: &'a Configured,
    pub test_paths: &'a Patterns,
}

impl WholeFiles<'_> {
    /// Tells whether a changed file belongs to the suite.
    ///
    /// The side of the suite decides for every file that it has. Otherwise a change could pass a
    /// broken file off as part of the suite, and the old tests would run on its old version.
    pub fn contains(&self, path: &str) -> bool {
        let name = paths::file_name(path);
        if self.test_paths.matches(path)
            || self.reached.files.contains(path)
            || names::is_runner_file(path)
        {
            return true;
        }
        if paths::extension(path) == "rs" {
            return self.is_rust_test(path);
        }
        if names::is_requirements_file(path) {
            return false;
        }
        if self.hides_go_tests(path) {
            return true;
        }
        let is_manifest = crate::is_dependency_file(name)
            || matches!(name, "Cargo.toml" | "setup.cfg" | "tox.ini" | "pom.xml");
        if is_manifest {
            return names::is_test_file(path) && !self.is_package_of_tests(path);
        }
        let is_configured =
            self.reached.configurations.contains(path) || self.configured.names(path);
        (names::is_test_file(path) && !self.is_code_with_test_name(path))
            || (is_configured && !name.starts_with("vite.config."))
            || self.shadows_python_module(path)
            || self.changes_toolchain(path)
            || self.is_test_support(path)
            || self.is_unittest_module(path)
            || self.is_test_helper(path)
            || self.is_test_data(path)
    }

    /// Tells whether a manifest stands at the top of a folder of tests, and is no fixture inside one.
    fn is_package_of_tests(&self, path: &str) -> bool {
        let is_fixture = names::is_test_folder(paths::folder(paths::folder(path)));
        self.sides.suite.has(path) && self.sides.code.has(path) && !is_fixture
    }

    fn deciding_tree(&self, path: &str) -> Tree<'_> {
        if self.sides.suite.has(path) {
            self.sides.suite
        } else {
            self.sides.code
        }
    }

    /// Tells whether a file such as `test_runner.py` has no tests in it, and code uses it.
    fn is_code_with_test_name(&self, path: &str) -> bool {
        let is_ambiguous = paths::file_name(path).starts_with("test")
            && names::is_source(path)
            && !names::is_test_folder(paths::folder(path));
        if !is_ambiguous || path.ends_with(".go") {
            return false;
        }
        let tree = self.deciding_tree(path);
        let Some(text) = tree.text(path) else {
            return false;
        };
        // A package may offer its users a module `test`, as web frameworks do.
        if path.ends_with("/test.py") && tree.has(&paths::child(paths::folder(path), "__init__.py"))
        {
            return !has_python_tests(&text);
        }
        let has_tests = has_assertions(&text)
            || ["def test", "test(", "it(", "unittest", "pytest"]
                .iter()
                .any(|sign| text.contains(sign));
        !has_tests && self.is_used_by_code(path, paths::stem(path))
    }

    /// Tells whether a file such as `testcalc.py`, which unittest would load, has tests in it.
    fn is_unittest_module(&self, path: &str) -> bool {
        let is_loaded =
            paths::file_name(path).starts_with("test") && paths::extension(path) == "py";
        is_loaded && has_python_tests(&self.deciding_tree(path).text(path).unwrap_or_default())
    }

    fn is_used_by_code(&self, path: &str, name: &str) -> bool {
        let is_left_out = |file: &str| {
            names::possible_test_support(file).is_some() || self.reached.files.contains(file)
        };
        self.reached.programs.contains(path)
            || usage::any_line(
                self.deciding_tree(path),
                Reader::Code,
                path,
                is_left_out,
                |line| usage::refers_to(line, name),
            )
    }

    /// Tells whether a file such as `helpers.py` has assertions, and no code uses it.
    fn is_test_helper(&self, path: &str) -> bool {
        let is_named = names::is_source(path)
            && !path.ends_with(".go")
            && paths::has_word(paths::stem(path), &["helper", "helpers", "support"]);
        is_named
            && has_assertions(&self.sides.suite.text(path).unwrap_or_default())
            && !self.is_used_by_code(path, paths::stem(path))
    }

    /// In Rust a module's declaration says more than its name does.
    fn is_rust_test(&self, path: &str) -> bool {
        let outside_sources = paths::ancestors(path)
            .filter(|folder| paths::file_name(folder) == "src")
            .last();
        if names::is_test_folder(paths::folder(outside_sources.unwrap_or(path))) {
            return true;
        }
        match modules::declaration(self.deciding_tree(path), path) {
            Declaration::ForTests => true,
            Declaration::Missing => names::is_test_file(path),
            Declaration::Always => {
                let is_named_tests = path
                    .split(['/', '.', '_'])
                    .rev()
                    .nth(1)
                    .is_some_and(|word| word == "tests")
                    || path.contains("/tests/");
                is_named_tests && self.sides.suite.has(path) && self.sides.code.has(path)
            }
        }
    }

    /// Tells whether Python would load an added file in place of a module of the runner.
    fn shadows_python_module(&self, path: &str) -> bool {
        if paths::extension(path) == "pth" {
            // PyTorch's weights have this extension too.
            return !self
                .deciding_tree(path)
                .text(path)
                .unwrap_or_default()
                .contains('\0');
        }
        if !self.sides.is_added(path) || !matches!(paths::extension(path), "py" | "so" | "") {
            return false;
        }
        let suite = self.sides.suite;
        paths::ancestors(path).any(|folder| {
            let inside = path[folder.len()..].trim_start_matches('/');
            let module = inside.split(['/', '.']).next().unwrap_or_default();
            let existing = paths::child(folder, module);
            let is_package = self.sides.code.has(&paths::child(&existing, "__init__.py"));
            if (inside.contains('/') && !is_package)
                || inside == module && self.sides.code.real_path(path).is_some()
            {
                return false;
            }
            let is_new = !suite.has(&paths::child(&existing, "__init__.py"))
                && !suite.has(&format!("{existing}.py"));
            let is_searched = self.reached.python_folders.contains(folder);
            let may_be_searched =
                is_searched || !self.sides.code.has(&paths::child(folder, "__init__.py"));
            is_new
                && ((may_be_searched && RUNNER_MODULES.contains(&module))
                    || (is_searched && IMPORTED_MODULES.contains(&module)))
        })
    }

    /// Tells whether a file has rustup take `cargo` from a folder. A new version is no such change.
    fn changes_toolchain(&self, path: &str) -> bool {
        paths::stem(path) == "rust-toolchain" && self.sides.texts(path).1.contains("path")
    }

    /// Tells whether an added `go.mod` or a changed `go.work` takes tests out of `./...`.
    fn hides_go_tests(&self, path: &str) -> bool {
        let folder = paths::folder(path);
        let suite = self.sides.suite;
        let has_tests = |folder: &str| suite.below(folder).any(|file| file.ends_with("_test.go"));
        match paths::file_name(path) {
            "go.mod" => {
                let is_inside_module =
                    paths::ancestors(folder).any(|outer| suite.has(&paths::child(outer, "go.mod")));
                self.sides.is_added(path) && is_inside_module && has_tests(folder)
            }
            "go.work" => {
                let used = |text: &str| -> Vec<String> {
                    let words = text.lines().flat_map(|line| {
                        line.split("//")
                            .next()
                            .unwrap_or_default()
                            .split_whitespace()
                    });
                    words
                        .filter_map(|word| paths::join(folder, word.trim_matches('"')))
                        .collect()
                };
                let (old, new) = self.sides.texts(path);
                let modules = if suite.has(path) {
                    used(&old)
                } else {
                    vec![folder.to_owned()]
                };
                let is_dropped = |module: &String| {
                    self.sides.code.has(&paths::child(module, "go.mod"))
                        && !used(&new).contains(module)
                };
                modules
                    .iter()
                    .any(|module| is_dropped(module) && has_tests(module))
            }
            _ => false,
        }
    }

    /// Tells whether a file has a name such as `fixtures/` or `expected.json`, and no code uses it.
    fn is_test_support(&self, path: &str) -> bool {
        let Some(name) = names::possible_test_support(path) else {
            return false;
        };
        let tree = self.deciding_tree(path);
        // A package with such a name is the code of a library, whose users import it.
        let is_in_package = paths::ancestors(path).any(|folder| {
            paths::file_name(folder) == "src"
                || (!folder.contains(name) && tree.has(&paths::child(folder, "__init__.py")))
        });
        let says_test = name.to_lowercase().contains("test") && !matches!(name, "test" | "testing");
        if names::is_source(path)
            && is_in_package
            && !says_test
            && !matches!(name, "fixtures" | "mocks" | "spec" | "specs")
        {
            return false;
        }
        !self.is_used_by_code(path, name)
    }

    /// Tells whether a file holds data that tests name and code does not.
    ///
    /// Such a file may also be the product, as a schema is. It is taken for that if no code changes
    /// with it, because there is then no fault that it could hide.
    fn is_test_data(&self, path: &str) -> bool {
        let name = paths::file_name(path);
        let is_data = DATA_EXTENSIONS.contains(&paths::extension(path))
            && !name.starts_with('.')
            && !paths::has_word(name, &["version", "changelog", "config", "tsconfig"]);
        let changes_code = || {
            self.sides
                .changed
                .iter()
                .any(|file| names::is_source(file) && !names::is_test_file(file))
        };
        if !is_data || !self.sides.suite.has(path) || !changes_code() {
            return false;
        }
        let tree = self.sides.suite;
        let is_shell = |file: &str| matches!(paths::extension(file), "sh" | "bash");
        let folder_name = paths::file_name(paths::folder(path));
        let is_named = |line: &str| {
            usage::refers_to(line, paths::stem(path))
                || (!folder_name.is_empty() && usage::refers_to(line, folder_name))
        };
        usage::any_line(tree, Reader::Tests, path, is_shell, |line| {
            line.contains(name)
        }) && !usage::any_line(
            tree,
            Reader::Code,
            path,
            |file| self.reached.files.contains(file),
            is_named,
        )
    }
}

fn has_python_tests(text: &str) -> bool {
    text.lines().map(str::trim_start).any(|line| {
        line.starts_with("def test")
            || line.starts_with("def load_tests")
            || line.starts_with("import unittest")
    })
}
