use orc_ecosystem::test_text::SourceFile;
use orc_model::evidence::TargetTests;
use orc_model::names::Branch;
use orc_model::test_results::{TestCase, TestId, TestResults};

use super::*;
use crate::evidence::report;

/// Builds the result of a check from words such as `a`, `!b` (failed) and `~c` (skipped).
fn check(command: &str, tests: &str) -> CheckResult {
    let mut cases = Vec::new();
    for word in tests.split_whitespace() {
        let status = match word.chars().next() {
            Some('!') => TestStatus::Failed,
            Some('~') => TestStatus::Skipped,
            _ => TestStatus::Passed,
        };
        let name = word.trim_start_matches(['!', '~']).to_owned();
        cases.push(TestCase {
            id: TestId { name, file: None },
            status,
            output: String::new(),
        });
    }
    let passed = !tests.contains('!');
    CheckResult {
        command: command.into(),
        passed,
        flaky: false,
        end: CheckEnd::Exited(i32::from(!passed)),
        seconds: 0.0,
        output: String::new(),
        failed_tests: Vec::new(),
        flaky_tests: Vec::new(),
        known_failures: Vec::new(),
        denials: Vec::new(),
        connections: Vec::new(),
        log: Default::default(),
        report: TestReport::Counted(TestResults {
            cases,
            ..TestResults::default()
        }),
    }
}

fn tests(tests: &str) -> CheckResult {
    check("make test", tests)
}

fn uncounted(command: &str) -> CheckResult {
    CheckResult {
        report: TestReport::NoRunner,
        ..check(command, "")
    }
}

fn exiting(code: i32, result: CheckResult) -> CheckResult {
    CheckResult {
        passed: code == 0,
        end: CheckEnd::Exited(code),
        ..result
    }
}

fn with(edit: fn(&mut TestResults), mut result: CheckResult) -> CheckResult {
    if let TestReport::Counted(results) = &mut result.report {
        edit(results);
    }
    result
}

fn edit_of(path: &str, before: &str, after: &str) -> SuiteEdits {
    let file = |text: &str| SourceFile {
        path: path.into(),
        text: text.into(),
    };
    SuiteEdits {
        before: vec![file(before)],
        after: vec![file(after)],
        target_has_test_files: true,
        goes_beyond_test_code: !orc_ecosystem::is_test_code(path),
        ..SuiteEdits::default()
    }
}

fn some_test_edit() -> SuiteEdits {
    edit_of("test_a.py", "one", "two")
}

/// Returns the findings as the engine would get them: with the target's run only if the rules ask for it.
fn findings(
    edits: &SuiteEdits,
    target: &[CheckResult],
    old_suite: &[CheckResult],
    own: &[CheckResult],
) -> Vec<String> {
    let mut comparison = Comparison {
        own,
        old_suite: (!edits.is_empty()).then_some(old_suite),
        target: None,
        edits,
    };
    if comparison.needs_target() {
        comparison.target = Some(target);
    }
    let describe = |finding: &Finding| format!("{:?} {}", finding.kind, finding.subject());
    comparison.findings().iter().map(describe).collect()
}

fn after_edit(target: &str, old_suite: &str, own: &str) -> Vec<String> {
    findings(
        &some_test_edit(),
        &[tests(target)],
        &[tests(old_suite)],
        &[tests(own)],
    )
}

fn with_same_suite(target: CheckResult, own: CheckResult) -> Vec<String> {
    findings(&SuiteEdits::default(), &[target], &[], &[own])
}

#[test]
fn added_renamed_and_moved_tests_are_no_finding() {
    for own in ["a b c", "a c", "x::a x::b", "a b ~c"] {
        assert_eq!(after_edit("a b", "a b", own), [""; 0], "{own}");
    }
}

#[test]
fn an_old_test_that_fails_is_a_finding_whether_or_not_it_passed_on_the_target() {
    assert_eq!(after_edit("a b", "a !b", "a b"), ["Fails b"]);
    assert_eq!(after_edit("a !b", "a !b", "a"), ["Fails b"]);
}

#[test]
fn protection_does_not_shrink_unseen() {
    assert_eq!(after_edit("a b", "a b", "a ~b c"), ["Skipped b"]);
    assert_eq!(after_edit("a b", "a b", "a ~x::b c"), ["Skipped b"]);
    assert_eq!(after_edit("a b", "a b", "a"), ["Lost b"]);
    assert_eq!(after_edit("a b", "a b", "a ~c"), ["Lost b"]);
    assert_eq!(after_edit("a ~b", "a ~b", "a"), [""; 0]);
}

#[test]
fn the_code_cannot_skip_a_test_or_end_the_run() {
    assert_eq!(with_same_suite(tests("a b"), tests("a ~b")), ["Skipped b"]);
    assert_eq!(with_same_suite(tests("a ~b"), tests("a ~b")), [""; 0]);
    assert_eq!(
        with_same_suite(tests("a b"), tests("")),
        ["NoTests make test"]
    );
    let cut_short = with(|results| results.is_cut_short = true, tests("a"));
    assert_eq!(
        with_same_suite(tests("a b"), cut_short),
        ["CutShort make test"]
    );
}

#[test]
fn a_failure_behind_exit_code_0_counts_unless_the_target_has_it_too() {
    let hidden = || exiting(0, tests("a !b"));
    assert_eq!(with_same_suite(tests("a b"), hidden()), ["FailureHidden b"]);
    assert_eq!(with_same_suite(hidden(), hidden()), [""; 0]);
}

#[test]
fn a_project_without_tests_has_nothing_to_protect() {
    assert_eq!(with_same_suite(tests(""), tests("")), [""; 0]);
    let placeholder = [exiting(1, uncounted("make test"))];
    let first_tests = SuiteEdits {
        target_has_test_files: false,
        ..edit_of("package.json", "one", "two")
    };
    assert_eq!(
        findings(&first_tests, &placeholder, &placeholder, &[tests("a")]),
        [""; 0]
    );
}

#[test]
fn a_check_may_lose_its_tests_only_to_another_check() {
    let before = [tests("a"), check("make slow", "b")];
    let outcome = |own: &[CheckResult]| findings(&some_test_edit(), &before, &before, own);
    assert_eq!(outcome(&[tests("a b"), check("make slow", "")]), [""; 0]);
    assert_eq!(
        outcome(&[tests("a"), uncounted("make slow")]),
        ["NotCounted make slow"]
    );
}

#[test]
fn a_healthy_run_needs_no_run_on_the_target() {
    let (edits, old_suite, own) = (some_test_edit(), [tests("a")], [tests("a b")]);
    let comparison = Comparison {
        own: &own,
        old_suite: Some(&old_suite),
        target: None,
        edits: &edits,
    };
    assert!(!comparison.needs_target());
}

#[test]
fn without_names_the_exit_code_counts() {
    let (passes, fails) = ([uncounted("sh t.sh")], [exiting(1, uncounted("sh t.sh"))]);
    assert_eq!(
        findings(&some_test_edit(), &passes, &fails, &passes),
        ["Fails sh t.sh"]
    );
    assert_eq!(
        findings(&some_test_edit(), &passes, &passes, &passes),
        [""; 0]
    );
}

#[test]
fn beside_counted_tests_a_lint_does_not_count_but_an_edited_script_does() {
    let outcome = |edits: SuiteEdits, other: &str| {
        let passes = [uncounted(other), tests("a")];
        let fails = [exiting(1, uncounted(other)), tests("a")];
        findings(&edits, &passes, &fails, &passes)
    };
    let script = || edit_of("e2e.sh", "one", "two");
    assert_eq!(outcome(some_test_edit(), "sh house-rules.sh"), [""; 0]);
    assert_eq!(outcome(script(), "ruff check"), [""; 0]);
    assert_eq!(outcome(script(), "sh e2e.sh"), ["Fails sh e2e.sh"]);
}

#[test]
fn a_failure_after_the_counted_tests_counts_if_a_script_of_assertions_was_edited() {
    let outcome = |path: &str, before: &str| {
        let (passes, fails) = ([tests("test_a")], [exiting(2, tests("test_a"))]);
        findings(&edit_of(path, before, ""), &passes, &fails, &passes)
    };
    let (script, test) = ("assert add(1, 2) == 3", "def test_a():\n    assert 1\n");
    assert_eq!(outcome("tests/smoke.py", script), ["Fails make test"]);
    assert_eq!(outcome("tests/test_a.py", test), [""; 0]);
}

#[test]
fn tests_that_no_longer_build_have_to_keep_their_expected_values() {
    let outcome = |call: &str| {
        let source = |call: &str| format!("#[test]\nfn doubles() {{ assert_eq!({call}); }}\n");
        let edits = edit_of("tests/mul.rs", &source("mul(2, 3), 6"), &source(call));
        let unbuilt = exiting(101, with(|results| results.build_failed = true, tests("")));
        findings(&edits, &[tests("doubles")], &[unbuilt], &[tests("doubles")])
    };
    assert_eq!(outcome("times(&2, &3), 6"), [""; 0]);
    assert_eq!(outcome("times(&2, &3), 5"), ["ExpectationChanged doubles"]);
}

#[test]
fn tests_that_a_crash_keeps_from_running_are_findings_only_if_they_have_changed() {
    let outcome = |product: u32, own: &str| {
        let source = |product: u32| {
            format!(
                "package calc\nfunc TestMul(t *testing.T) {{ assert.Equal(t, {product}, Mul(2, 3)) }}\n"
            )
        };
        let edits = edit_of("calc_test.go", &source(6), &source(product));
        findings(
            &edits,
            &[tests("TestDiv TestMul")],
            &[tests("!TestDiv")],
            &[tests(own)],
        )
    };
    assert_eq!(outcome(6, "TestDiv TestMul"), ["Fails TestDiv"]);
    assert_eq!(
        outcome(5, "TestDiv TestMul"),
        ["Fails TestDiv", "ExpectationChanged TestMul"]
    );
    assert_eq!(
        outcome(6, "TestDiv TestNew"),
        ["Fails TestDiv", "Lost TestMul"]
    );
}

#[test]
fn a_changed_test_that_no_longer_builds_comes_with_the_compilers_errors() {
    let source = |call: &str| format!("#[test]\nfn doubles() {{ assert_eq!({call}); }}\n");
    let edits = edit_of(
        "tests/mul.rs",
        &source("mul(2, 3), 6"),
        &source("times(2, 3), 5"),
    );
    let mut unbuilt = exiting(101, with(|results| results.build_failed = true, tests("")));
    unbuilt.output = "cannot find function `mul`".into();
    let comparison = Comparison {
        own: &[tests("doubles")],
        old_suite: Some(&[unbuilt]),
        target: Some(&[tests("doubles")]),
        edits: &edits,
    };
    assert_eq!(
        comparison.findings()[0].output,
        "cannot find function `mul`"
    );
}

#[test]
fn the_line_speaks_of_comparing_text_only_if_a_test_of_the_target_did_not_run() {
    let edits = SuiteEdits {
        leaves_tests_out: true,
        ..some_test_edit()
    };
    let target_tests = |old_suite: &str| {
        let comparison = Comparison {
            own: &[tests("a b")],
            old_suite: Some(&[tests(old_suite)]),
            target: Some(&[tests("a b")]),
            edits: &edits,
        };
        report::of_comparison(&Branch::new("main"), &comparison).target_tests
    };
    assert_eq!(target_tests("a"), TargetTests::Compared);
    assert_eq!(
        target_tests("a b"),
        TargetTests::Counted {
            passed: 2,
            total: 2
        }
    );
}
