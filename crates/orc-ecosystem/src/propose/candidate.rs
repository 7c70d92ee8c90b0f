//! One way to install and to check a project.

use super::ProjectFolder;
use super::commands::{quote, sequence};

/// In a [`Proposal`](super::Proposal), its commands and paths start at the top of the repo.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Candidate {
    /// It installs into the tree. Candidates that share it can be tried in one warm tree.
    pub setup: Option<String>,
    /// The checks that run the code. All of them are needed.
    pub tests: Vec<String>,
    /// Each is worth keeping only if it passes on the base.
    pub lints: Vec<String>,
    /// Each is worth keeping only if it passes on the base.
    pub type_checks: Vec<String>,
    /// The folders that are safe to keep between jobs. The default of `cache` covers them all.
    pub warm: Vec<String>,
    /// Tracked paths that the commands rewrite, for the `volatile` setting.
    pub volatile: Vec<String>,
    /// The names of the folders beside the repo that its manifests refer to.
    pub needs: Vec<String>,
    /// The programs that the commands start and that are not installed.
    pub missing_programs: Vec<String>,
    /// The command that puts what `setup` installed on the `PATH` of a task runner.
    pub(crate) activation: Option<&'static str>,
}

impl Candidate {
    /// Returns a candidate with no commands yet, which is going to start `programs`.
    pub(crate) fn using(folder: &ProjectFolder, programs: &[&str]) -> Self {
        let missing = programs.iter().filter(|name| !folder.is_installed(name));
        Self {
            missing_programs: missing.map(ToString::to_string).collect(),
            ..Self::default()
        }
    }

    pub(crate) fn with_test(self, test: impl Into<String>) -> Self {
        self.with_tests(vec![test.into()])
    }

    pub(crate) fn with_tests(mut self, tests: Vec<String>) -> Self {
        self.tests = tests;
        self
    }

    /// Adds a command to the end of `setup`.
    pub(crate) fn with_setup(mut self, command: impl Into<String>) -> Self {
        self.setup = sequence(self.setup.take().into_iter().chain([command.into()]));
        self
    }

    /// Has `setup` make git ignore the folder `name`, unless the repo does so already.
    ///
    /// Otherwise what a worker's tools write there would be in its patch set.
    pub(crate) fn ignoring(self, folder: &ProjectFolder, name: &str) -> Self {
        if folder.ignores(name) || folder.has_folder(name) {
            return self;
        }
        let name = quote(name);
        self.with_setup(format!("mkdir -p {name} && echo '*' > {name}/.gitignore"))
    }

    /// Notes that tools write to the folder `name`, and that it is safe to keep.
    pub(crate) fn keeping_warm(mut self, folder: &ProjectFolder, name: &str) -> Self {
        self.warm.push(name.to_owned());
        self.ignoring(folder, name)
    }

    /// Rewrites commands and paths that start in `folder` so that they start at the repo's top.
    pub(super) fn run_from_top(mut self, folder: &ProjectFolder) -> Self {
        if folder.is_top() {
            return self;
        }
        let enter = format!("cd {}", quote(folder.path));
        self.setup = self.setup.map(|setup| format!("({enter} && {setup})"));
        for checks in [&mut self.tests, &mut self.lints, &mut self.type_checks] {
            for check in checks {
                *check = format!("{enter} && {check}");
            }
        }
        for path in self.warm.iter_mut().chain(&mut self.volatile) {
            *path = folder.full_path(path);
        }
        self
    }
}

/// Returns the `setup` of a repo, given the candidate that was chosen for each of its projects.
pub fn joint_setup<'a>(chosen: impl IntoIterator<Item = &'a Candidate>) -> Option<String> {
    sequence(chosen.into_iter().filter_map(|one| one.setup.clone()))
}
