//! orc reads each test's result from the real `cargo test` and nextest.

use orc_model::test_results::TestStatus::{self, Failed, Passed, Skipped};

use crate::checked::Project;
use crate::programs::installed;

const LIB: &str = r#"
/// ```
/// assert_eq!(calc::add(1, 2), 3);
/// ```
/// ```
/// assert_eq!(calc::add(1, 2), 4);
/// ```
pub fn add(a: u32, b: u32) -> u32 { a + b }

#[test] fn wrong() { assert_eq!(add(1, 1), 3, "the sum is wrong"); }
#[test] #[ignore] fn later() {}
#[test] #[should_panic] fn panics() { print!("no line break"); panic!() }
"#;

const CARGO_TESTS: &[(&str, TestStatus)] = &[
    ("calc::wrong", Failed),
    ("calc::later", Skipped),
    ("calc::panics", Passed),
    ("it::adds", Passed),
    ("calc/src/lib.rs - add", Passed),
    ("calc/src/lib.rs - add #2", Failed),
];

fn workspace() -> Project {
    let files = [
        (
            "Cargo.toml",
            "[workspace]\nmembers = ['calc']\nresolver = '3'",
        ),
        (
            "calc/Cargo.toml",
            "[package]\nname = 'calc'\nedition = '2024'",
        ),
        ("calc/src/lib.rs", LIB),
        (
            "calc/tests/it.rs",
            "#[test] fn adds() { assert_eq!(calc::add(1, 1), 2) }",
        ),
        (".gitignore", "target\nCargo.lock"),
    ];
    Project::new(&[installed("nextest")], &files)
}

#[test]
#[ignore = "compiles a project"]
fn cargo_test_is_read_in_each_form() {
    let project = workspace();
    for command in [
        "cargo test --color always -- --color always",
        "cargo test -- --nocapture --test-threads 1",
        "cargo test 2>/dev/null | tail -n 1",
        "cargo test --lib; cargo test",
        &format!("{} test --no-fail-fast", env!("CARGO")),
    ] {
        let checked = project.check_all_tests(command);
        checked.has(CARGO_TESTS);
        assert!(
            checked
                .output_of("calc::wrong")
                .contains("the sum is wrong"),
            "{command}"
        );
        assert!(!checked.results().is_cut_short, "{command}");
    }
    let quiet = project.check_all_tests("cargo test -q");
    assert!(!quiet.has(CARGO_TESTS).log.contains("... ok"));
    project
        .check_only("cargo test", "it::adds")
        .passes()
        .has(&[("it::adds", Passed)]);
}

#[test]
#[ignore = "needs nextest"]
fn nextest_is_read_without_a_longer_log() {
    let project = workspace();
    let command = "cargo nextest run --fail-fast --status-level fail --retries 1";
    let checked = project.check_all_tests(command);
    checked.has(&[
        ("calc wrong", Failed),
        ("calc later", Skipped),
        ("calc panics", Passed),
        ("calc::it adds", Passed),
    ]);
    assert!(checked.output_of("calc wrong").contains("the sum is wrong"));
    assert!(!checked.log.contains("no line break"), "{}", checked.log);
    assert!(!checked.results().is_cut_short);
    project.check_only(command, "calc::it adds").passes();
}

#[test]
#[ignore = "needs nextest"]
fn an_early_exit_and_a_failed_build_are_noticed() {
    let project = workspace();
    let commands = ["cargo test", "cargo nextest run"];
    let exits = "pub fn add(_: u32, _: u32) -> u32 { std::process::exit(0) }";
    project.commit(&[("calc/src/lib.rs", exits)]);
    for command in commands {
        project.check(command).is_cut_short();
    }
    project.commit(&[("calc/src/lib.rs", "pub fn add() {}")]);
    for command in commands {
        assert!(project.check(command).has(&[]).results().build_failed);
    }
}

#[test]
#[ignore = "compiles a project"]
fn neither_a_long_log_nor_a_process_that_stays_behind_hides_a_test() {
    let project = workspace();
    let test = r#"#[test] fn loud() {
        std::process::Command::new("sleep").arg("86400").spawn().unwrap();
        for _ in 0..100_000 { println!("{:100}", "") }
    }"#;
    project.commit(&[("calc/tests/it.rs", test)]);
    let checked = project.check("cargo test --test it -- --nocapture; seq 100000");
    checked.passes().has(&[("it::loud", Passed)]);
    assert!(!checked.log.contains("test result"));
}
