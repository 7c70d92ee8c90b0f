//! Tells from names alone what a file, a script or a target is for.

use std::sync::LazyLock;

use orc_model::config::Patterns;

use super::paths::{self, extension, file_name, has_word};

const TEST_FOLDERS: &[&str] = &[
    "test",
    "tests",
    "Test",
    "Tests",
    "__test__",
    "__tests__",
    "__mocks__",
    "__snapshots__",
    "__image_snapshots__",
    "__fixtures__",
    "testdata",
    "test-data",
    "test_data",
    "test-fixtures",
    "test_fixtures",
    "testsuite",
    "unittests",
    "*-tests",
    "*_tests",
    "*.Tests",
    "tests-*",
    "tests_*",
    "e2e",
    "cypress",
    "tap-snapshots",
    "proptest-regressions",
    "**/src/it",
    "**/src/*Test",
    "**/src/testFixtures",
    "/t",
];

/// These are matched against a file's own name, because a folder such as `test-runner` is often a package.
const TEST_FILES: &[&str] = &[
    "test.*",
    "tests.*",
    "test_*",
    "test-*",
    "*-test.*",
    "*_test.*",
    "*-tests.*",
    "*_tests.*",
    "*.test.*",
    "*.tests.*",
    "*.test-d.*",
    "*.spec.*",
    "*_spec.*",
    "*.cy.*",
    "*.e2e.*",
    "*.e2e-spec.*",
    "*{Test,Tests,IT,TestCase}.{java,kt,scala,groovy,cs,php,swift}",
    "*.bats",
    "*.feature",
    "*.snap",
    "*.snapshot",
    "*.ambr",
    "*.golden",
    "*.expected",
    "*.approved.*",
    "*.doctest",
];

/// The files that a runner or its launcher reads without being told to.
const RUNNER_FILES: &[&str] = &[
    // Python.
    "conftest.py",
    "pytest.ini",
    ".pytest.ini",
    "pytest.toml",
    ".pytest.toml",
    "tox.toml",
    "noxfile.py",
    "toxfile.py",
    "unittest.cfg",
    "nose2.cfg",
    ".noserc",
    ".coveragerc",
    "sitecustomize",
    "sitecustomize.*",
    "usercustomize",
    "usercustomize.*",
    "*.pyc",
    ".venv",
    "**/*.{dist,egg}-info/entry_points.txt",
    // JavaScript.
    ".npmrc",
    ".yarnrc",
    ".yarnrc.yml",
    ".pnpmfile.cjs",
    "bunfig.toml",
    "node.config.json",
    "jest.*",
    "jest-*.{js,cjs,mjs,ts,json}",
    "vitest.*",
    "vitest-*.{js,cjs,mjs,ts,mts}",
    ".mocharc",
    ".mocharc.*",
    "mocha.opts",
    "ava.config.*",
    ".taprc",
    "jasmine.{json,mjs}",
    "karma.conf.*",
    "playwright.config.*",
    "cypress.config.*",
    ".nycrc*",
    "nyc.config.*",
    ".c8rc*",
    "setupTests.*",
    "setup-jest.*",
    ".env.test*",
    "**/node_modules/{.bin,@jest,@vitest,jest,jest-*,vitest,mocha,chai}",
    "**/node_modules/{expect,assert,ava,tap,tape,jasmine,jasmine-core,uvu,should}",
    // Rust.
    ".cargo",
    "**/.config/{nextest.toml,insta.yaml}",
    // The JVM.
    ".mvn",
    "mvnw",
    "gradlew",
    "**/gradle/wrapper/*.jar",
    "junit-platform.properties",
    "testng.xml",
    "**/META-INF/services/org.{junit,testng}.*",
    // Others.
    ".rspec",
    ".shellspec",
    "phpunit.xml*",
];

/// The runners whose results orc can read, as programs or as Python's modules.
const READABLE_RUNNERS: &[&str] = &[
    "pytest",
    "py.test",
    "unittest",
    "jest",
    "vitest",
    "mocha",
    "_mocha",
    "cargo-nextest",
];

const OTHER_RUNNERS: &[&str] = &[
    "doctest",
    "tox",
    "nox",
    "nose2",
    "nosetests",
    "ava",
    "tap",
    "tape",
    "jasmine",
    "uvu",
    "karma",
    "bats",
    "shellspec",
    "prove",
    "rspec",
    "phpunit",
    "ctest",
    "gotestsum",
];

/// The programs that run tests when their next word is `test`.
const TOOLS: &[&str] = &[
    "cargo", "go", "npm", "pnpm", "yarn", "bun", "deno", "run", "make", "just", "mvn", "mvnw",
    "gradle", "gradlew", "dotnet", "mix",
];

const SOURCE_EXTENSIONS: &[&str] = &[
    "py", "js", "jsx", "cjs", "mjs", "ts", "tsx", "cts", "mts", "vue", "svelte", "rs", "go",
    "java", "kt", "scala", "groovy", "c", "h", "cc", "cpp", "hpp", "cs", "rb", "php", "pl", "ex",
    "exs", "swift", "lua", "sh", "bash",
];

pub fn is_source(path: &str) -> bool {
    SOURCE_EXTENSIONS.contains(&extension(path))
}

pub fn is_document(path: &str) -> bool {
    matches!(extension(path), "md" | "mdx" | "rst" | "adoc")
}

/// Tells whether a folder holds tests, or is inside one that does.
pub fn is_test_folder(folder: &str) -> bool {
    static FOLDERS: LazyLock<Patterns> = LazyLock::new(|| Patterns::builtin(TEST_FOLDERS));
    FOLDERS.matches(folder)
}

/// Tells whether a file lists Python's dependencies, and is no fixture.
pub fn is_requirements_file(path: &str) -> bool {
    path.contains("requirements")
        && matches!(extension(path), "txt" | "in")
        && !is_test_folder(paths::folder(paths::folder(path)))
}

/// Tells whether a file is a test, or a test's helper or data, by its language's conventions.
pub fn is_test_file(path: &str) -> bool {
    static FILES: LazyLock<Patterns> = LazyLock::new(|| Patterns::builtin(TEST_FILES));
    // Below these folders the names are those of packages, of pages, or of a forge's jobs.
    let own_part = ["src/main/", "node_modules/", "docs/", ".github/workflows/"]
        .iter()
        .filter_map(|folder| format!("/{path}").find(&format!("/{folder}")))
        .min();
    if let Some(end) = own_part {
        let is_documentation_test = path[end..].starts_with("docs/") && is_source(path);
        if !is_documentation_test {
            return is_test_folder(&path[..end]);
        }
    }
    if is_document(path) {
        let folder = paths::folder(path);
        let describes_folder =
            paths::stem(path) == "README" && !is_test_folder(paths::folder(folder));
        return is_test_folder(folder) && !describes_folder;
    }
    let is_in_folder =
        is_test_folder(paths::folder(path)) || (extension(path).is_empty() && is_test_folder(path));
    // Go only runs files that end in `_test.go`, and compiles all others into the package.
    let is_go_code = extension(path) == "go" && !path.ends_with("_test.go");
    is_in_folder || (FILES.matches(file_name(path)) && !is_go_code)
}

/// Tells whether a file's name or folder is common for a test's helpers and data, but in code too.
/// Returns the name by which code would refer to it.
pub fn possible_test_support(path: &str) -> Option<&str> {
    const FOLDERS: &[&str] = &[
        "spec",
        "specs",
        "testing",
        "fixture",
        "fixtures",
        "golden",
        "goldens",
        "snapshots",
        "expected",
        "mocks",
        "cassettes",
        "testutil",
        "testutils",
        "test-utils",
        "test_utils",
        "testhelper",
        "testhelpers",
        "test-helpers",
        "test_helpers",
        "test-support",
        "test_support",
        "testlib",
        "testcases",
        "test-cases",
        "test_cases",
    ];
    const SOURCE_WORDS: &[&str] = &[
        "expected",
        "fixtures",
        "testing",
        "test",
        "testutil",
        "testutils",
        "asserts",
        "assertions",
    ];
    const DATA_WORDS: &[&str] = &[
        "expected",
        "golden",
        "fixture",
        "fixtures",
        "snapshot",
        "snapshots",
        "cases",
    ];
    if is_document(path)
        || path.starts_with('.')
        || path.contains("node_modules/")
        || path.contains("src/main/")
    {
        return None;
    }
    let folder = paths::folder(path)
        .split('/')
        .find(|folder| FOLDERS.contains(folder));
    let words = if is_source(path) {
        SOURCE_WORDS
    } else {
        DATA_WORDS
    };
    // The other files of a Go package use a file without naming it.
    let is_named = has_word(file_name(path), words) && extension(path) != "go";
    folder.or(is_named.then(|| paths::stem(path)))
}

pub fn is_runner_file(path: &str) -> bool {
    static FILES: LazyLock<Patterns> = LazyLock::new(|| Patterns::builtin(RUNNER_FILES));
    FILES.matches(path) && !is_document(path)
}

pub fn is_readable_runner(program: &str) -> bool {
    READABLE_RUNNERS.contains(&program)
}

pub fn is_runner(program: &str) -> bool {
    is_readable_runner(program) || OTHER_RUNNERS.contains(&program)
}

/// Tells whether the name of a script or a target says that it checks something.
pub fn is_for_checking(name: &str) -> bool {
    const WORDS: &[&str] = &[
        "test",
        "tests",
        "runtests",
        "selftest",
        "unittest",
        "unittests",
        "doctest",
        "pretest",
        "posttest",
        "check",
        "checks",
        "verify",
        "ci",
        "qa",
        "lint",
        "smoke",
        "spec",
        "specs",
        "unit",
        "integration",
        "acceptance",
        "regression",
        "coverage",
        "assert",
        "gate",
    ];
    has_word(name, WORDS) || name.contains("e2e")
}

/// Tells whether the name of a script or a target says that it produces something.
pub fn is_for_building(name: &str) -> bool {
    const WORDS: &[&str] = &[
        "build",
        "prebuild",
        "postbuild",
        "compile",
        "bundle",
        "gen",
        "generate",
        "codegen",
        "configure",
        "install",
        "deps",
        "clean",
        "dist",
        "all",
    ];
    has_word(name, WORDS) && !is_for_checking(name)
}

/// Tells whether commands start a test runner or name a file of the suite.
pub fn mentions_tests(commands: &str) -> bool {
    let mut lines = commands
        .lines()
        .filter(|line| !line.trim_start().starts_with('#'));
    lines.any(|line| {
        let words: Vec<&str> = paths::path_like_words(line).collect();
        let starts_tool = words.windows(2).any(|pair| {
            TOOLS.contains(&file_name(pair[0])) && matches!(pair[1], "test" | "nextest")
        });
        starts_tool || words.into_iter().any(is_runner_or_test)
    })
}

fn is_runner_or_test(word: &str) -> bool {
    let path = word.trim_start_matches("./");
    // A bare `test` is the shell's own command.
    let is_path = word.contains(['/', '.']) || word == "tests";
    word == "--test"
        || is_runner(file_name(word))
        || (is_path && (is_test_file(path) || is_runner_file(path)))
}
