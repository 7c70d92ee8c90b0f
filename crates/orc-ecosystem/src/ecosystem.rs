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
    pub package_caches: &'static [PackageCache],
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
        package_caches: &[],
        leftovers: &[],
    };
}

/// The folder in which a package manager keeps its downloads.
pub struct PackageCache {
    /// The programs that use the cache.
    pub programs: &'static [&'static str],
    /// The environment variable that moves the folder.
    pub variable: &'static str,
    /// Where the folder is when the variable is not set, relative to the user's home.
    pub default_folder: &'static str,
    /// The entries of the folder that hold only packages. A sandboxed job may write to them.
    pub entries: &'static [CacheEntry],
}

impl PackageCache {
    /// Describes a cache that lives in the user's common cache folder.
    pub(crate) const fn in_xdg_cache(
        programs: &'static [&'static str],
        entries: &'static [CacheEntry],
    ) -> Self {
        Self {
            programs,
            variable: "XDG_CACHE_HOME",
            default_folder: ".cache",
            entries,
        }
    }
}

/// A path inside the folder of a [`PackageCache`].
#[derive(Clone, Copy)]
pub enum CacheEntry {
    Folder(&'static str),
    File(&'static str),
}

impl CacheEntry {
    pub fn path(self) -> &'static str {
        match self {
            Self::Folder(path) | Self::File(path) => path,
        }
    }
}
