//! C and C++, with CMake or Autotools.

use orc_model::patch_lint::{LeftoverKind, LeftoverRule};

use crate::ecosystem::Ecosystem;
use crate::propose::commands::unique;
use crate::propose::{Candidate, ProjectFolder};

pub(super) const ECOSYSTEM: Ecosystem = Ecosystem {
    name: "CMake",
    manifests: &[MANIFEST],
    detect,
    covers: |_, _| true,
    leftovers: &[
        LeftoverRule::Folders(
            LeftoverKind::ToolOutput,
            &["CMakeFiles", "autom4te.cache", "*.dSYM"],
        ),
        LeftoverRule::FolderWith(LeftoverKind::ToolOutput, &["CMakeCache.txt"]),
        LeftoverRule::Files(LeftoverKind::CoreDump, &["vgcore.[0-9]*"]),
        LeftoverRule::Files(LeftoverKind::CompilerOutput, &["*.o", "a.out"]),
        LeftoverRule::Files(LeftoverKind::ToolOutput, &["*.gcda", "*.gcno", "*.profraw"]),
    ],
    ..Ecosystem::EMPTY
};

const MANIFEST: &str = "CMakeLists.txt";

/// The default of the `cache` setting keeps `target` warm for workers, and empties it for checks.
const BUILD_FOLDER: &str = "target/cmake";

/// The calls, in lower case, by which a project has tests for `ctest`.
const TEST_CALLS: &[&str] = &[
    "enable_testing",
    "include(ctest",
    "add_test",
    "_discover_tests",
];

fn detect(folder: &ProjectFolder) -> Vec<Candidate> {
    let top_text = folder.text(MANIFEST).to_lowercase();
    let mut has_tests = false;
    for path in folder.files_named(MANIFEST) {
        let text = folder.text(path).to_lowercase();
        has_tests |= TEST_CALLS.iter().any(|call| text.contains(call));
    }
    if !has_tests || !top_text.contains("project") {
        return Vec::new();
    }
    let mut base = Candidate::using(folder, &["cmake", "ctest"]).keeping_warm(folder, "target");
    let added_folders = first_arguments(folder, "add_subdirectory");
    base.needs = folder.siblings(added_folders.iter().map(|path| {
        path.trim_start_matches("${CMAKE_CURRENT_SOURCE_DIR}/")
            .trim_start_matches("${CMAKE_SOURCE_DIR}/")
    }));
    let switches = test_switches(folder);
    // CMake 4 refuses a project that asks for a version before 3.5.
    let for_old_project = format!("{switches} -DCMAKE_POLICY_VERSION_MINIMUM=3.5");
    let with_options = |options: String| {
        base.clone().with_test(format!(
            "cmake -S . -B {BUILD_FOLDER}{options} && cmake --build {BUILD_FOLDER} --parallel 4 && \
             ctest --test-dir {BUILD_FOLDER} --output-on-failure --no-tests=error"
        ))
    };
    Vec::from([switches, String::new(), for_old_project].map(with_options))
}

/// Returns the first argument of each call of `command` in the top `CMakeLists.txt`.
fn first_arguments(folder: &ProjectFolder, command: &str) -> Vec<String> {
    let text = folder.text(MANIFEST);
    let code = Vec::from_iter(text.lines().filter_map(|line| line.split('#').next())).join(" ");
    let mut arguments = Vec::new();
    for call in code.split(')') {
        let Some((before, inside)) = call.split_once('(') else {
            continue;
        };
        if before.trim_end().to_lowercase().ends_with(command) {
            let first = inside.split_whitespace().next().unwrap_or_default();
            arguments.push(first.trim_matches('"').to_owned());
        }
    }
    arguments
}

/// Returns the arguments that turn on the project's options for building its tests.
fn test_switches(folder: &ProjectFolder) -> String {
    let mut names = first_arguments(folder, "option");
    names.retain(|name| {
        let name = name.to_uppercase();
        let words: Vec<&str> = name.split('_').collect();
        let is_plain = name
            .chars()
            .all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
        let is_about_tests = ["TEST", "TESTS", "TESTING"]
            .iter()
            .any(|end| name.ends_with(end));
        let is_special = [
            "NO", "DISABLE", "SKIP", "FUZZ", "CUDA", "SYSTEM", "INSTALL", "GTEST",
        ]
        .iter()
        .any(|word| words.contains(word));
        is_plain && is_about_tests && !is_special
    });
    unique(names)
        .iter()
        .map(|name| format!(" -D{name}=ON"))
        .collect()
}
