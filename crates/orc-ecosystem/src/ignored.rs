//! Tells what an ignored file is likely to be, and whether code uses it.
//!
//! An ignore rule such as `lib/` covers build output and a new `src/lib/util.js` alike. Only the
//! second is work.

use std::path::Path;

const CACHE_NAMES: &[&str] = &[
    ".DS_Store",
    ".coverage",
    ".dart_tool",
    ".eslintcache",
    ".gradle",
    ".hypothesis",
    ".mypy_cache",
    ".next",
    ".nox",
    ".nuxt",
    ".nyc_output",
    ".parcel-cache",
    ".pytest_cache",
    ".ruff_cache",
    ".svelte-kit",
    ".terraform",
    ".tox",
    ".turbo",
    ".zig-cache",
    "CMakeFiles",
    "__pycache__",
];
const CACHE_EXTENSIONS: &[&str] = &[
    "class",
    "egg-info",
    "gcda",
    "gcno",
    "o",
    "pyc",
    "pyo",
    "swp",
    "tsbuildinfo",
];

/// These names mean a cache only at the top of a project. Further down, they are often sources or
/// fixtures.
const TOP_CACHE_NAMES: &[&str] = &[".cache", ".venv", "node_modules", "target"];
const TOP_OUTPUT_NAMES: &[&str] = &[
    "Cargo.lock",
    "Pods",
    "_build",
    "bin",
    "build",
    "coverage",
    "deps",
    "dist",
    "htmlcov",
    "obj",
    "out",
    "package-lock.json",
    "tmp",
    "vendor",
];
const OUTPUT_EXTENSIONS: &[&str] = &["a", "dll", "dylib", "exe", "map", "so"];

const PROJECT_FILES: &[&str] = &[
    "CMakeLists.txt",
    "Cargo.toml",
    "Gemfile",
    "Makefile",
    "build.gradle",
    "build.gradle.kts",
    "build.sbt",
    "composer.json",
    "go.mod",
    "mix.exs",
    "package.json",
    "pom.xml",
    "project.clj",
    "pyproject.toml",
    "requirements.txt",
    "setup.py",
];

/// The file by which any tool may mark a folder as a cache.
pub const CACHE_TAG: &str = "CACHEDIR.TAG";

/// The files by which a tool shows that it has made the folder that holds them.
pub const CACHE_MARKERS: &[&str] = &[CACHE_TAG, "pyvenv.cfg", "CMakeCache.txt"];

/// The caches that are deleted with a flow's worktree, whatever the repo's `cache` setting says.
const DISPOSABLE_NAMES: &[&str] = &["__pycache__", ".DS_Store"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// Nothing says that a tool made it.
    Work,
    /// A build usually makes it, but a person may write there too.
    Output,
    /// Only a tool makes it.
    Cache,
}

/// Tells whether a folder that holds a file of this name is the top of a project.
pub fn marks_a_project(file_name: &str) -> bool {
    PROJECT_FILES.contains(&file_name) || file_name.ends_with(".csproj")
}

/// Classifies a file or a folder by its name. `is_at_top` says whether it lies at the top of a
/// project.
pub fn kind_of(name: &str, is_at_top: impl Fn() -> bool) -> Kind {
    let extension = name.rsplit_once('.').map_or("", |(_, extension)| extension);
    if CACHE_NAMES.contains(&name) || CACHE_EXTENSIONS.contains(&extension) {
        Kind::Cache
    } else if OUTPUT_EXTENSIONS.contains(&extension) {
        Kind::Output
    } else if TOP_CACHE_NAMES.contains(&name) && is_at_top() {
        Kind::Cache
    } else if (TOP_OUTPUT_NAMES.contains(&name) || extension == "log") && is_at_top() {
        Kind::Output
    } else {
        Kind::Work
    }
}

/// Tells whether the file at `path` looks like build output, given which folders are the top of a
/// project.
pub fn is_output(path: &Path, is_project: impl Fn(&Path) -> bool) -> bool {
    path.ancestors()
        .any(|part| match (part.parent(), part.file_name()) {
            (Some(folder), Some(name)) => {
                kind_of(&name.to_string_lossy(), || is_project(folder)) != Kind::Work
            }
            _ => false,
        })
}

/// Tells whether a file of this name is code or a part of a web page, as a build or a generator
/// writes them. A database or an upload's record never has such a name.
pub fn is_built_code(file_name: &str) -> bool {
    const EXTENSIONS: &[&str] = &[
        "cjs", "css", "go", "html", "jar", "java", "js", "jsx", "mjs", "py", "rs", "ts", "tsx",
        "war", "wasm",
    ];

    let extension = file_name.rsplit_once('.').map_or("", |(_, it)| it);
    [EXTENSIONS, OUTPUT_EXTENSIONS, CACHE_EXTENSIONS]
        .iter()
        .any(|known| known.contains(&extension))
        || file_name.ends_with("manifest.json")
}

/// Tells from its first bytes whether a file is a program that a linker wrote.
pub fn is_compiled(start: &[u8]) -> bool {
    start.starts_with(b"\x7fELF") || start.starts_with(b"\xcf\xfa\xed\xfe")
}

/// Tells whether the name of the ignored file or folder at `path` is enough to delete it unsaved.
pub fn is_disposable(path: &Path) -> bool {
    DISPOSABLE_NAMES.iter().any(|name| path.ends_with(name))
}

/// Tells whether a tool writes a lock file of this name on every run, even in a repo that has
/// chosen to commit none.
pub fn is_unasked_lock_file(file_name: &str) -> bool {
    matches!(file_name, "Cargo.lock" | "Gemfile.lock" | "poetry.lock")
}

/// The lines that a diff adds, without those of ignore files and prose, where naming a file does
/// not use it.
pub fn added_code(diff: &str) -> String {
    let mut code = String::new();
    let mut is_code = true;
    for line in diff.lines() {
        if let Some(file) = line.strip_prefix("+++ ") {
            let file = file.trim_end_matches(['\t', '"']);
            is_code = !file.ends_with("ignore") && !file.ends_with(".md");
        } else if let Some(added) = line.strip_prefix('+')
            && is_code
        {
            code.push_str(added);
            code.push('\n');
        }
    }
    code
}

/// Tells whether `code` refers to the file at `path`, as an import or by its name.
///
/// A hidden file such as `.env` never counts, since code reads such files while they stay out of
/// the repo.
pub fn refers_to(code: &str, path: &Path) -> bool {
    let text =
        |part: Option<&std::ffi::OsStr>| part.map(|part| part.to_string_lossy().into_owned());
    let (Some(name), Some(stem)) = (text(path.file_name()), text(path.file_stem())) else {
        return false;
    };
    if path
        .iter()
        .any(|part| part.as_encoded_bytes().starts_with(b"."))
        || path.extension().is_none()
    {
        return false;
    }
    let mut spellings = vec![name, format!("./{stem}"), format!("mod {stem};")];
    if let Some(folder) = text(path.parent().and_then(Path::file_name)) {
        spellings
            .extend(["/", ".", "::", " import "].map(|between| format!("{folder}{between}{stem}")));
        if ["index", "mod", "__init__"].contains(&stem.as_str()) {
            spellings = vec![
                format!("./{folder}"),
                format!("mod {folder};"),
                format!("{folder} import"),
            ];
        }
    }
    spellings.iter().any(|spelling| has_word(code, spelling))
}

fn has_word(text: &str, word: &str) -> bool {
    let is_in_word = |letter: char| letter.is_alphanumeric() || letter == '_' || letter == '-';
    text.match_indices(word).any(|(start, _)| {
        !text[..start].ends_with(is_in_word) && !text[start + word.len()..].starts_with(is_in_word)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_names_of_output_folders_count_only_at_the_top_of_a_project() {
        for (name, at_top, further_down) in [
            ("lib", Kind::Work, Kind::Work),
            ("build", Kind::Output, Kind::Work),
            ("sample.log", Kind::Output, Kind::Work),
            ("target", Kind::Cache, Kind::Work),
            ("__pycache__", Kind::Cache, Kind::Cache),
            ("main.o", Kind::Cache, Kind::Cache),
        ] {
            assert_eq!(
                (kind_of(name, || true), kind_of(name, || false)),
                (at_top, further_down),
                "{name}"
            );
        }
    }

    #[test]
    fn imports_refer_to_a_file_and_similar_words_do_not() {
        let util = Path::new("src/lib/util.js");
        for code in [
            "require('./lib/util')",
            "from lib.util import f",
            "from .lib import util",
            "<script src=util.js>",
        ] {
            assert!(refers_to(code, util), "{code}");
        }
        for code in [
            "require('util')",
            "stdlib/util",
            "lib/utility",
            "test_util.js",
        ] {
            assert!(!refers_to(code, util), "{code}");
        }
        assert!(refers_to(
            "import x from '../lib'",
            Path::new("src/lib/index.ts")
        ));
        assert!(!refers_to("load('.env.local')", Path::new(".env.local")));
    }

    #[test]
    fn a_new_ignore_rule_is_not_code() {
        let diff = "+++ b/.gitignore\n+lib/util.js\n+++ b/main.js\n-old\n+new\n same\n";
        assert_eq!(added_code(diff), "new\n");
    }
}
