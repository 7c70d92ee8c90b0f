//! Rust, Go, the JVM and CMake.

use super::*;

#[test]
fn cargo_fetches_in_setup_if_it_has_dependencies_or_a_lock_file_to_write() {
    proposes(
        &[("Cargo.toml", "[package]")],
        &["cargo test"],
        Some("cargo fetch"),
    );
    proposes(
        &[
            ("Cargo.toml", "[dev-dependencies]\na = '1'"),
            ("Cargo.lock", ""),
        ],
        &["cargo test"],
        Some("cargo fetch"),
    );
}

#[test]
fn cargo_tests_the_features_that_ci_does() {
    let manifest = (
        "Cargo.toml",
        "\u{feff}[package]\r\n[features]\r\nserde = []\r\nnightly = []",
    );
    let ci = workflow(&[
        "cargo test",
        "cargo test --features serde,nightly",
        "cargo clippy",
    ]);
    let found = first(&[manifest, (CI, &ci)]);
    assert_eq!(found.tests, ["cargo test", "cargo test --features serde"]);
    assert_eq!(found.lints, ["cargo clippy --all-targets -- -D warnings"]);
}

#[test]
fn a_workspace_covers_only_its_members() {
    let found = projects(&[
        ("Cargo.toml", "[workspace]\nmembers = ['crates/*']"),
        ("crates/a/Cargo.toml", "[package]"),
        ("apart/Cargo.toml", "[package]"),
    ]);
    assert_eq!(
        Vec::from_iter(found.iter().map(|one| &one.folder)),
        ["", "apart"]
    );
    // The repo ignores only the `target` at its top.
    assert!(
        found[1].candidates[0]
            .setup
            .as_ref()
            .unwrap()
            .contains("> target/.gitignore")
    );
}

#[test]
fn each_go_module_is_tested_and_vetted() {
    let files = [
        ("go.mod", "require a v1"),
        ("v2/go.mod", ""),
        ("v2/a_test.go", ""),
    ];
    proposes(
        &files,
        &["go test ./...", "cd v2 && go test ./..."],
        Some("go mod download"),
    );
    assert_eq!(first(&files).lints, ["go vet ./..."]);
}

#[test]
fn the_jvm_prefers_a_wrapper_and_starts_no_daemon() {
    proposes(&[("pom.xml", ""), ("mvnw", "")], &["./mvnw -B test"], None);
    let files = [
        ("settings.gradle", ""),
        ("gradlew", ""),
        ("core/build.gradle", ""),
    ];
    proposes(&files, &["./gradlew --no-daemon test"], None);
    assert!(
        projects(&files)[0]
            .candidates
            .iter()
            .any(|one| one.tests == ["gradle --no-daemon test"])
    );
}

#[test]
fn cmake_turns_the_tests_on_and_fails_without_any() {
    let text = "project(a)\nOPTION(A_BUILD_TESTS \"Tests\" OFF)\n# option(OLD_TESTS x)\noption(A_NO_TESTS x)\nenable_testing()";
    let test = first(&[("CMakeLists.txt", text)]).tests.remove(0);
    assert!(
        test.starts_with("cmake -S . -B target/cmake -DA_BUILD_TESTS=ON && "),
        "{test}"
    );
    assert!(test.ends_with("--no-tests=error"));
    proposes(&[("CMakeLists.txt", "project(a)")], &[], None);
}
