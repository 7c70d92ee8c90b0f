//! Proposes the commands that run a Python project's tests.

use super::project::PythonProject;
use super::requirements::has_package;
use crate::propose::ProjectFolder;
use crate::propose::commands::{command_line, has_word, is_one_of, is_unsuitable, unique};

impl PythonProject<'_> {
    /// Returns the lists of commands that may run the tests in an active environment.
    pub fn test_commands(&self) -> Vec<Vec<String>> {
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
