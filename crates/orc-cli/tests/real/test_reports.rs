//! orc reads the reports that `test_report` names, but only those that the check has just written.

use orc_model::test_results::TestStatus::{Failed, Passed};
use orc_model::test_results::{TestReport, TestSelection};

use crate::checked::{Checked, Project};

const PASSING: &str = "<testsuite name='s'><testcase name='a'/></testsuite>";

fn project() -> Project {
    let project = Project::new(&[], &[("out/committed.xml", PASSING)]);
    project.ws.config("repo.test_report = 'out'");
    project
}

#[track_caller]
fn reason(checked: &Checked) -> &str {
    match &checked.result.report {
        TestReport::Unreadable(reason) => reason,
        other => panic!("{other:?}"),
    }
}

#[test]
fn each_check_gets_the_reports_that_it_wrote() {
    let checks = [
        "printf '1..1\\nnot ok 1 b\\n' >out/b.tap; false",
        "cp out/committed.xml out/a.xml",
        "true",
    ];
    let results = project().run(&checks, TestSelection::All);
    results[0].has(&[("b", Failed)]);
    results[1].has(&[("s::a", Passed)]);
    assert_eq!(results[2].result.report, TestReport::NoRunner);
}

#[test]
fn a_bad_report_is_never_a_pass() {
    let project = project();
    for (command, expected) in [
        ("true", "no check wrote"),
        ("echo '<testsuite>' >out/a.xml", "is malformed"),
        ("ln -s committed.xml out/a.xml", "not a regular file"),
        ("truncate -s 129M out/a.xml", "limit of 128 MiB"),
    ] {
        let checked = project.check(command);
        assert!(reason(&checked).contains(expected), "{command}");
    }
}

#[test]
fn a_check_cannot_change_the_hooks_of_the_next() {
    let hook = "\"$PYTHONPATH/sitecustomize.py\"";
    let tamper = format!("echo tampered >{hook}; touch \"$PYTHONPATH/extra.py\"");
    let inspect = format!("grep -q import {hook} && ! ls \"$PYTHONPATH/extra.py\"");
    // A command that mentions the variable would keep orc from setting it.
    let files = [("tamper.txt", &*tamper), ("inspect.txt", &*inspect)];
    let checks = ["sh -e tamper.txt", "sh -e inspect.txt"];
    for checked in Project::new(&[], &files).run(&checks, TestSelection::All) {
        assert!(checked.result.passed, "{}", checked.log);
    }
}

#[test]
fn nothing_is_injected_or_read_when_the_guard_is_off() {
    let project = project();
    project.ws.config("gate.tests = 'off'");
    let checked = project.check("! env | grep -e ORC_TEST -e test-hooks");
    assert!(checked.result.passed, "{}", checked.log);
    assert_eq!(checked.result.report, TestReport::NoRunner);
}
