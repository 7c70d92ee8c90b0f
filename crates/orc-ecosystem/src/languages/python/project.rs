//! Gathers what the manifests and the tests of a Python project say.

use serde_json::Value;

use super::manifests::{
    lists_in_pyproject, lists_of_setuptools, nox_requirements, poetry_requirements,
    requirements_files,
};
use super::requirements::{Kind, Requirements, has_package};
use super::tox::Tox;
use crate::propose::{ProjectFolder, matches_globs, strings};

/// How many test files are read to learn how the tests are written.
const FILES_TO_READ: usize = 50;

/// What the manifests and the tests in a folder say.
pub(super) struct PythonProject<'a> {
    pub folder: &'a ProjectFolder<'a>,
    pub pyproject: Value,
    pub tox: Tox,
    pub lists: Vec<Requirements>,
    pub test_files: Vec<&'a str>,
    /// The text of some of the `test_files`.
    pub test_text: String,
}

impl<'a> PythonProject<'a> {
    pub fn read(folder: &'a ProjectFolder<'a>) -> Self {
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

    pub fn is_installable(&self) -> bool {
        let tool = &self.pyproject["tool"];
        let is_described = ["project", "build-system"]
            .iter()
            .any(|key| self.pyproject[key].is_object());
        let is_only_application =
            tool["poetry"]["package-mode"] == false || tool["uv"]["package"] == false;
        (is_described || self.folder.has("setup.py")) && !is_only_application
    }

    pub fn declares_pytest(&self) -> bool {
        self.lists
            .iter()
            .any(|list| has_package(&list.lines, "pytest"))
            || ["pyproject.toml", "setup.cfg", "tox.ini", "uv.lock"]
                .iter()
                .any(|path| self.folder.mentions(path, "pytest"))
    }

    /// Returns the folders of other packages that uv would install, and that pip knows nothing of.
    pub fn source_folders(&self) -> Vec<String> {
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
    pub fn local_paths(&self) -> Vec<String> {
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
    pub fn prefers_pytest(&self) -> bool {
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
}

/// Tells whether the project at `path` is a member of the uv workspace in `folder`.
pub(super) fn covers(folder: &ProjectFolder, path: &str) -> bool {
    let pyproject = folder.toml("pyproject.toml");
    let workspace = &pyproject["tool"]["uv"]["workspace"];
    matches_globs(&strings(&workspace["members"]), path)
        && !matches_globs(&strings(&workspace["exclude"]), path)
}
