//! Proposes the commands that fill `.venv`.

use super::manifests::poetry_requirements;
use super::project::PythonProject;
use super::requirements::{Kind, Requirements, has_package, pip_argument};
use crate::propose::commands::{quote, unique};
use crate::propose::{Candidate, keys, strings};

/// Tests may start the project's own programs by name, and another environment may be active.
pub(super) const ACTIVATE: &str = ". .venv/bin/activate";

/// A way to fill `.venv`, and the requirements that it is known to install.
pub(super) struct Environment {
    pub base: Candidate,
    pub packages: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Installer {
    Pip,
    Uv,
}

impl PythonProject<'_> {
    /// Returns the ways to install, those that follow the project's lock file first.
    pub fn environments(&self) -> Vec<Environment> {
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
                    "uv sync --locked{scope}{}{}{}",
                    options(Kind::Extra, "--extra"),
                    options(Kind::Group, "--group"),
                    self.uv_rebuild_options()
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

    /// Returns the options that make uv build the repo's own packages.
    ///
    /// Otherwise it takes an earlier build from its cache, and a new tree lacks what the build
    /// writes beside the sources, such as a compiled extension or a file with the version.
    fn uv_rebuild_options(&self) -> String {
        let mut manifests = vec![self.pyproject.clone()];
        for path in self.source_folders() {
            let path = path.trim_start_matches("./");
            manifests.push(self.folder.toml(&format!("{path}/pyproject.toml")));
        }
        let names = manifests
            .iter()
            .filter_map(|it| it["project"]["name"].as_str());
        let options = unique(names).into_iter();
        options
            .map(|name| format!(" --reinstall-package {}", quote(name)))
            .collect()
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

    /// Keeps what an install writes into the tree out of patch sets, and out of the way of reuse.
    pub fn tidy_after_install(&self, mut candidate: Candidate) -> Candidate {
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
