//! The description that each language fills in.

use orc_model::patch_lint::LeftoverRule;

use crate::propose::{Candidate, ProjectFolder};

/// All that orc knows about one language or build tool.
pub(crate) struct Ecosystem {
    /// The name that messages give to a project of this kind.
    pub name: &'static str,
    /// The names of the files that make a subfolder a project.
    pub manifests: &'static [&'static str],
    /// Returns the ways to test the project in a folder, the most likely first. A candidate without
    /// tests only tells a task runner how to install the project.
    pub detect: fn(&ProjectFolder) -> Vec<Candidate>,
    /// Tells whether the tests of the project in a folder include those of one at a path inside it.
    pub covers: fn(&ProjectFolder, &str) -> bool,
    /// The names of manifests and lock files. A name may begin or end with `*`.
    pub dependency_files: &'static [&'static str],
    /// The names of the large folders into which dependencies are installed. orc does not search
    /// them for the files of `.worktreeinclude`, unless a pattern names them.
    pub dependency_folders: &'static [&'static str],
    /// The folders that a tree keeps between jobs, unless the repo's `cache` setting is given.
    pub default_cache: &'static [&'static str],
    /// The names of files that tools look for beside a manifest without being told to. A name may
    /// begin or end with `*`.
    pub config_files: &'static [&'static str],
    /// The names of files that hold commands. A name may begin or end with `*`.
    pub script_files: &'static [&'static str],
    /// The paths of tests, written as in `.gitignore`.
    pub tests: &'static [&'static str],
    /// The paths that tools write and that no reviewer reads, written as in `.gitignore`.
    pub generated: &'static [&'static str],
    /// What the tools leave in a checkout, and nobody should commit.
    pub leftovers: &'static [LeftoverRule],
}

impl Ecosystem {
    /// The defaults for the fields that a language leaves out.
    pub const EMPTY: Self = Self {
        name: "",
        manifests: &[],
        detect: |_| Vec::new(),
        covers: |_, _| false,
        dependency_files: &[],
        dependency_folders: &[],
        default_cache: &[],
        config_files: &[],
        script_files: &[],
        tests: &[],
        generated: &[],
        leftovers: &[],
    };
}
