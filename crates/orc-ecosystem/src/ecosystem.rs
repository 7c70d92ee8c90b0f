//! The description that each language fills in.

use orc_model::patch_lint::LeftoverRule;

/// All that orc knows about one language or build tool.
pub(crate) struct Ecosystem {
    /// Returns the commands that test a repo, or `None` if the repo has no tests of this kind.
    pub detect: fn(&RepoFiles) -> Option<Commands>,
    /// Whether the commands are proposed only when no other ecosystem proposes any.
    pub is_fallback: bool,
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
        detect: |_| None,
        is_fallback: false,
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

/// A check, and the setup command that it needs.
pub(crate) struct Commands {
    pub check: String,
    pub setup: Option<&'static str>,
}

impl Commands {
    pub fn check(check: impl Into<String>) -> Self {
        Self {
            check: check.into(),
            setup: None,
        }
    }

    pub fn with_setup(mut self, setup: &'static str) -> Self {
        self.setup = Some(setup);
        self
    }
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

/// The files of a repo, read through a function that the caller supplies.
pub(crate) struct RepoFiles<'a> {
    pub read: &'a dyn Fn(&str) -> Option<Vec<u8>>,
}

impl RepoFiles<'_> {
    pub fn bytes(&self, path: &str) -> Option<Vec<u8>> {
        (self.read)(path)
    }

    /// Returns a file's content for a search for ASCII keywords, which works in any 8-bit encoding.
    pub fn searchable_text(&self, path: &str) -> Option<String> {
        Some(String::from_utf8_lossy(&self.bytes(path)?).into_owned())
    }

    pub fn has(&self, path: &str) -> bool {
        self.bytes(path).is_some()
    }

    pub fn has_any(&self, paths: &[&str]) -> bool {
        paths.iter().any(|path| self.has(path))
    }

    pub fn mentions(&self, path: &str, keyword: &str) -> bool {
        self.searchable_text(path)
            .is_some_and(|text| text.contains(keyword))
    }
}
